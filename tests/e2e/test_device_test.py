"""`devconsole test` on the real kubelet and scheduler, with a plugin that hands out real device files."""

import json
import signal
import subprocess

import pytest

from console.actions.journal import audit_path
from tests.cluster import BUSYBOX, PYTHON, until
from tests.command import PROGRAM, devconsole, environment
from tests.e2e.checking import Check
from tests.testpod.stand_ins import GPU_0, GPU_1, build_libraries
from tests.world import GPU

TUN = "devices.kubevirt.io/tun"


def run_test(cluster, *args, image=PYTHON):
    """Returns the exit code and all that was printed, once no pod of the test is left."""
    done = devconsole("test", "real-1", "--yes", "--image", image, *args, cluster=cluster)
    assert pods_of_tests(cluster) == []
    return done.returncode, done.stdout + done.stderr


def pods_of_tests(cluster):
    return cluster.kubectl("get", "pods", "-A", "-l", "app.kubernetes.io/name=devconsole-test", "-oname").split()


def alarms(cluster):
    return [(each["code"], each["action"]) for each in Check(cluster).findings]


@pytest.mark.timeout(400)
def test_a_missing_device_is_a_finding_for_later_runs_until_a_test_passes(node_cluster):
    plugin = node_cluster.add_plugin("virt-handler", TUN, "kubevirt-tun.sock", 4)
    code, output = run_test(node_cluster)
    assert (code, "the container has no /dev/net/tun" in output) == (1, True), output
    assert alarms(node_cluster) == [("test-failed", "cordon")]

    node_cluster.kubectl("cordon", "real-1")
    plan = devconsole("uncordon", "real-1", "--dry-run", cluster=node_cluster).stdout
    assert "No test has passed since the fault" in plan
    code, output = run_test(node_cluster, image="images.test/absent:1")
    assert (code, "cannot be pulled" in output) == (3, True), output
    code, output = run_test(node_cluster, image=BUSYBOX)
    assert (code, "python3" in output) == (3, True), output
    assert alarms(node_cluster) == [("test-failed", "test")]

    plugin.hand_out({"/dev/net/tun": "/dev/no-such-device"})
    code, output = run_test(node_cluster)
    assert (code, "could not start" in output, "no-such-device" in output) == (1, True, True), output

    plugin.hand_out({"/dev/net/tun": "/dev/net/tun"})
    code, output = run_test(node_cluster)
    assert (code, "passed on 1 of 1 device: allocated, started and opens" in output) == (0, True), output
    assert alarms(node_cluster) == []
    assert "tun passed" in devconsole("uncordon", "real-1", "--dry-run", cluster=node_cluster).stdout
    node = json.loads(devconsole("get", "real-1", "-o", "json", cluster=node_cluster).stdout)
    assert [test["result"] for test in node["tests"]] == ["passed"]


@pytest.mark.timeout(400)
def test_own_commands_a_quota_a_full_node_and_ctrl_c(node_cluster):
    plugin = node_cluster.add_plugin("acme-plugin", "acme.example/card", "acme.sock", 3)
    plugin.hand_out({"/dev/card": "/dev/net/tun"})
    node_cluster.run_pod("job", {"acme.example/card": 1})

    code, output = run_test(node_cluster, "--", "sh", "-c", "echo $$ $(ls /dev/card); exit 7", image=BUSYBOX)
    assert (code, "exit code 7: 1 /dev/card" in output) == (1, True), output
    node_cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
    code, output = run_test(node_cluster, "--", "env", "HF_TOKEN=hunter2hunter2", "id", "-u", image=BUSYBOX)
    assert ("HF_TOKEN" in audit_path().read_text(), "hunter2" in audit_path().read_text()) == (True, False)
    assert (code, "passed on 2 of 3 devices" in output, "65534" in output) == (0, True, True), output
    node_cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce-")

    command = [PROGRAM, "test", "real-1", "--yes", "--image", BUSYBOX, "--", "sleep", "999"]
    with subprocess.Popen(
        command, env=environment(node_cluster), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        next(line for line in running.stderr if "started: passed" in line)
        check = Check(node_cluster)
        assert (check.findings, check.json["devices"][0]["inUse"]) == ([], 3)
        running.send_signal(signal.SIGINT)
        assert "test cancelled" in running.communicate()[0]
    assert (running.returncode, pods_of_tests(node_cluster)) == (130, [])

    node_cluster.kubectl("create", "quota", "cards", "--hard=requests.acme.example/card=1")
    until(lambda: node_cluster.get("quota", "cards")["status"].get("used"), what="the quota to count")
    code, output = run_test(node_cluster)
    assert (code, "exceeded quota" in output) == (3, True), output
    node_cluster.kubectl("delete", "quota", "cards")

    node_cluster.run_pod("other-job", {"acme.example/card": 2})
    code, output = run_test(node_cluster)
    assert (code, "Every device is in use" in output, "Created" in output) == (3, True, False), output
    assert alarms(node_cluster) == []


@pytest.mark.timeout(400)
def test_nvidia_steps_pass_fail_and_crash_in_a_real_container(node_cluster):
    plugin = node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 2)
    (libraries := node_cluster.directory / "libraries").mkdir()
    files, mounts = {"/dev/nvidiactl": "/dev/net/tun"}, {"/usr/local/nvidia/lib64": str(build_libraries(libraries))}

    plugin.hand_out(files, mounts, {"FAULT": "cuMemcpyDtoH_v2=214"})
    code, output = run_test(node_cluster)
    assert (code, f'on {GPU_1}: "cuMemcpyDtoH_v2: uncorrectable ECC' in output) == (1, True), output
    assert "needs a reset or a repair" in Check(node_cluster).alarms[0]["advice"]
    plugin.hand_out(files, mounts, {"FAULT": "cuInit=crash"})
    code, output = run_test(node_cluster)
    assert (code, "CUDA context" in output, "exit code 139" in output) == (1, True, True), output
    plugin.hand_out(files, mounts)
    code, output = run_test(node_cluster)
    assert (code, f"2 of 2 devices ({GPU_0} and {GPU_1})" in output) == (0, True), output
