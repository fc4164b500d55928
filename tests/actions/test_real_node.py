"""Actions on a real kubelet, by a user who has only the roles that `devconsole rbac` prints."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from console.model.observations import ActionStep
from console.modes.live import agree
from console.planning.plan import Request
from console.recording.reader import Recording
from tests.actions.scene import (
    BUDGETS,
    GPU,
    ON_CALL,
    READER,
    Writes,
    audited,
    grant_printed_roles,
    is_cordoned,
    on_terminal,
    pods_on,
    session_on,
)
from tests.cluster import BUSYBOX, DevicePlugin, NodeCluster, until
from tests.command import devconsole

NODE, VF = NodeCluster.node, "intel.com/sriov_net"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NodeCluster]:
    if reason := NodeCluster.why_unavailable():
        pytest.skip(reason)
    with NodeCluster(tmp_path_factory.mktemp("node")) as cluster:
        grant_printed_roles(cluster)
        yield cluster


@pytest.fixture(scope="module")
def nvidia(cluster: NodeCluster) -> DevicePlugin:
    return cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 4, process="nvidia-device-plugin")


@pytest.fixture(scope="module")
def sriov(cluster: NodeCluster) -> DevicePlugin:
    return cluster.add_plugin("sriov-device-plugin", VF, "intel.com_sriov_net.sock", 4, mode="registry")


def add_two(cluster: NodeCluster, plugin: DevicePlugin, resource: str) -> str:
    """Adds devices that the plugin has not seen, and returns what a rescan should report."""
    before, _ = cluster.counts(resource)
    plugin.set_devices(before + 2)
    return f"{resource} went from {before}/{before} to {before + 2}/{before + 2}."


def test_a_rescan_by_signal_finds_added_devices(cluster: NodeCluster, nvidia: DevicePlugin) -> None:
    cluster.run_pod("trainer", {GPU: 2})
    pod, report = nvidia.pod()["metadata"], add_two(cluster, nvidia, GPU)
    writes = Writes(cluster)

    done = devconsole("rescan", NODE, "--resource", GPU, "--yes", ON_CALL, cluster=cluster)

    assert (done.returncode, done.stdout) == (0, f"{NODE}: rescan verified. {report}\n"), done.stderr
    assert done.stderr.index("default/trainer (2)") < done.stderr.index("Sent SIGHUP to process 1.")
    assert writes.targets() == [f"exec {pod['name']}"]
    assert nvidia.pod()["metadata"]["uid"] == pod["uid"]


def test_the_signal_reaches_a_plugin_that_is_not_process_1(cluster: NodeCluster, nvidia: DevicePlugin) -> None:
    old = nvidia.pod()["metadata"]["uid"]
    sidecar = {"name": "config-manager", "image": BUSYBOX}
    patch = {"spec": {"template": {"spec": {"shareProcessNamespace": True, "containers": [sidecar]}}}}
    cluster.kubectl("patch", "daemonset", nvidia.name, "--namespace=kube-system", f"--patch={json.dumps(patch)}")
    until(lambda: (pod := nvidia.pod())["metadata"]["uid"] != old and pod["status"]["phase"] == "Running")
    until(lambda: cluster.counts(GPU)[1])
    report = add_two(cluster, nvidia, GPU)

    done = devconsole("rescan", NODE, "--resource", GPU, "--yes", ON_CALL, cluster=cluster)

    assert (done.returncode, done.stdout) == (0, f"{NODE}: rescan verified. {report}\n"), done.stderr
    assert "Sent SIGHUP to process 1." not in done.stderr
    assert [each["restartCount"] for each in nvidia.pod()["status"]["containerStatuses"]] == [0, 0]


def test_a_rescan_by_restart_finds_added_devices_and_keeps_the_evidence(
    cluster: NodeCluster, sriov: DevicePlugin, tmp_path: Path
) -> None:
    pod, report = sriov.pod()["metadata"], add_two(cluster, sriov, VF)
    sriov.say("pool is short, token=hunter2")
    writes, recording = Writes(cluster), tmp_path / "incident"

    done = devconsole("rescan", NODE, "--resource", VF, "--yes", "--record", recording, ON_CALL, cluster=cluster)

    assert (done.returncode, done.stdout) == (0, f"{NODE}: rescan verified. {report}\n"), done.stderr
    assert "Only a restart makes this plugin scan." in done.stderr
    assert [entry["requestObject"]["preconditions"] for entry in writes.entries()] == [{"uid": pod["uid"]}]
    steps = [moment.story for moment in Recording(recording).timeline if isinstance(moment.story, ActionStep)]
    assert [step.stage for step in steps] == ["intent", "evidence", "evidence", "progress", "progress", "outcome"]
    assert {step.actor for step in steps} == {"on-call"}
    assert json.loads(steps[1].lines[0])["uid"] == pod["uid"]
    assert "pool is short, token=[redacted]" in steps[2].lines
    assert steps[-1].outcome == "verified"


def test_a_restart_succeeds_only_when_the_devices_come_back(cluster: NodeCluster, sriov: DevicePlugin) -> None:
    capacity, _ = cluster.counts(VF)
    restart = ("restart", NODE, "--resource", VF, "--yes", "--no-record", ON_CALL)
    sriov.mute()

    done = devconsole(*restart, "--timeout=25s", cluster=cluster)

    assert done.returncode == 1, done.stderr
    assert done.stdout.startswith(f"{NODE}: restart timed-out. The devices are not back.")
    assert f"{VF} went from {capacity}/{capacity} to {capacity}/0." in done.stdout
    assert f"devconsole --context=test {ON_CALL} logs {NODE} --plugin --resource {VF}" in done.stdout
    assert "journalctl -u kubelet" in done.stdout

    sriov.crash("no VF has a driver")
    sriov.heal(mute=True)  # so that it is our restart, and not the kubelet's, that brings the devices back
    until(lambda: sriov.is_running() and sriov.pod()["status"]["containerStatuses"][0]["restartCount"])
    pod = sriov.pod()["metadata"]["name"]
    until(lambda: "not registering" in cluster.kubectl("-n", sriov.namespace, "logs", pod, check=False))
    sriov.heal()
    done = devconsole(*restart, cluster=cluster)

    assert done.stdout == f"{NODE}: restart verified. {VF} went from {capacity}/0 to {capacity}/{capacity}.\n"
    assert done.returncode == 0
    [previous_log] = [step for step in audited("evidence") if step["text"].startswith("Previous log")]
    assert "no VF has a driver" in previous_log["lines"]
    assert [step["outcome"] for step in audited("outcome")] == ["timed-out", "verified"]


def test_with_a_lost_gpu_a_restart_needs_a_yes_of_its_own(node_cluster: NodeCluster) -> None:
    plugin = node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    plugin.say("XidCriticalError: Xid=79 on Device=dev-1")
    plugin.set_devices(8, unhealthy=["dev-1"])
    until(lambda: node_cluster.counts(GPU) == (8, 7))
    writes = Writes(node_cluster)

    for verb in ("restart", "rescan"):
        done = devconsole(verb, NODE, "--yes", cluster=node_cluster)
        assert (done.returncode, "7 allocatable" in done.stderr, "--accept-loss" in done.stderr) == (2, True, True)
    assert writes.targets() == []

    plugin.set_devices(8)
    done = devconsole("restart", NODE, "--yes", "--accept-loss", cluster=node_cluster)
    assert done.returncode == 0, done.stderr


def test_a_plugin_that_scans_by_itself_is_waited_for_and_a_silent_kubelet_proves_nothing(cluster: NodeCluster) -> None:
    resource = "gpu.intel.com/i915"
    cluster.add_plugin("intel-gpu-plugin", resource, "gpu.intel.com-i915.sock", 2)
    rescan, writes = ("rescan", NODE, "--resource", resource, "--yes", READER), Writes(cluster)

    done = devconsole(*rescan, cluster=cluster)
    assert (done.returncode, done.stdout) == (0, f"{NODE}: rescan verified. {resource}: no change (2/2).\n")

    cluster.pause("kubelet")
    try:
        done = devconsole(*rescan, cluster=cluster)
    finally:
        cluster.resume("kubelet")
    assert done.returncode == 1
    assert "rescan unknown. The kubelet has stopped renewing its Lease" in done.stdout
    assert writes.targets() == []


def test_a_drain_waits_for_a_real_budget(cluster: NodeCluster, nvidia: DevicePlugin) -> None:
    cluster.run_pod("guarded", {GPU: 1})
    cluster.kubectl("label", "pod", "guarded", "app=guarded")
    cluster.kubectl("create", "poddisruptionbudget", "keep-one", "--selector=app=guarded", "--min-available=1")
    until(lambda: cluster.request("GET", f"{BUDGETS}/keep-one")["status"]["currentHealthy"])

    with on_terminal("drain", NODE, "--force", "--ignore-daemonsets", ON_CALL, cluster=cluster) as terminal:
        terminal.expect("evict default/guarded: must wait for the PDB keep-one (allowed disruptions: 0)")
        terminal.answer("Go ahead? [y/N]", "y")
        terminal.expect("default/guarded must wait: Cannot evict pod")
        assert is_cordoned(cluster, NODE)
        cluster.request("DELETE", f"{BUDGETS}/keep-one")
        terminal.expect("drain verified.")
        terminal.expect(f"kube-system/{nvidia.pod()['metadata']['name']}")
        assert terminal.exit_code() == 0

    assert pods_on(cluster, NODE) == set()
    assert devconsole("uncordon", NODE, "--yes", ON_CALL, cluster=cluster).returncode == 0
    assert not is_cordoned(cluster, NODE)


def test_the_read_role_is_enough_to_check_and_to_plan(cluster: NodeCluster, nvidia: DevicePlugin) -> None:
    checked = json.loads(devconsole("check", "-o", "json", "--observe=0", READER, cluster=cluster).stdout)
    assert {source["name"] for source in checked["sources"] if source["state"] == "forbidden"} <= {"kubelet-metrics"}
    assert GPU in [row["resource"] for row in checked["devices"]]

    writes = Writes(cluster)
    for arguments, needs in {
        ("restart", "--resource", GPU): "delete on pods in kube-system",
        ("rescan", "--resource", GPU): "get on pods/exec in kube-system and create on pods/exec in kube-system",
        ("drain", "--ignore-daemonsets", "--pod-selector=app!=guarded,name"): "patch on nodes",
    }.items():
        done = devconsole(*arguments, NODE, "--yes", READER, cluster=cluster)
        assert done.returncode == 1
        flag = "--exec kube-system" if "rescan" in arguments else "--write"
        assert f"RBAC refuses reader: it needs {needs}. `devconsole rbac {flag}` prints the roles." in done.stderr
    assert writes.targets() == []


async def test_a_restart_is_refused_when_the_controller_manager_has_just_stopped(
    cluster: NodeCluster, nvidia: DevicePlugin
) -> None:
    """It comes last, because it leaves the cluster without controllers."""
    refusal = "Nothing would replace the pod: nobody is renewing the Lease of kube-controller-manager."
    writes, steps = Writes(cluster), []
    async with session_on(cluster) as session:
        plan = await session.planner.plan(Request("restart", (NODE,), (GPU,)))
        cluster.stop("controllers")
        outcome, done = await asyncio.gather(
            session.executor.carry_out(plan, agree, steps.append),
            asyncio.to_thread(devconsole, "restart", NODE, "--resource", GPU, "--yes", cluster=cluster),
        )

    assert (outcome, steps[-1].text) == ("failed", f"Nothing was changed here: {NODE}: {refusal}")
    assert done.returncode == 1
    assert refusal in done.stderr
    assert writes.targets() == []
