"""An exporter's page and a node's logs through the real API server, and a condition that comes and goes."""

import json
import subprocess

import pytest
import yaml

from tests.actions.scene import READER, grant_printed_roles
from tests.cluster import PYTHON, until
from tests.command import PROGRAM, devconsole, environment
from tests.e2e.checking import GPU, Check
from tests.terminal import Terminal

PAGE = """\
# HELP DCGM_FI_DEV_GPU_TEMP GPU temperature (in C).
DCGM_FI_DEV_GPU_TEMP{gpu="0",UUID="GPU-0a0a0a0a",modelName="NVIDIA H100",pod="train",namespace="default"} 64
DCGM_FI_DEV_XID_ERRORS{gpu="0",UUID="GPU-0a0a0a0a",err_code="79"} 79
"""


def add_exporter(cluster, page=PAGE):
    labels = {"app": "nvidia-dcgm-exporter"}
    script = 'cd /tmp && printf %s "$PAGE" > metrics && exec python3 -m http.server 9400'
    container = {
        "name": "main",
        "image": PYTHON,
        "command": ["sh", "-c", script],
        "env": [{"name": "PAGE", "value": page}],
        "readinessProbe": {"tcpSocket": {"port": 9400}, "periodSeconds": 1},
    }
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "hostNetwork": True}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    cluster.apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": labels["app"]}, "spec": spec})
    until(lambda: cluster.get("daemonset", labels["app"])["status"].get("numberReady"), what="the exporter")


@pytest.mark.timeout(300)
def test_an_exporter_is_read_where_that_is_allowed_and_a_condition_opens_and_closes_a_finding(node_cluster):
    cluster = node_cluster
    cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    cluster.run_pod("train", {GPU: 1})
    add_exporter(cluster)
    grant_printed_roles(cluster)

    (device,) = json.loads(devconsole("get", cluster.node, "-o", "json", cluster=cluster).stdout)["devices"][0][
        "physicalDevices"
    ]
    assert (device["temperature"], device["lastXid"], device["memoryErrors"], device["holders"]) == (
        64,
        79,
        None,
        ["default/train"],
    )
    assert Check(cluster).exit_code == 0
    without = devconsole("get", cluster.node, READER, cluster=cluster)
    assert (without.returncode, "needs get on pods/proxy" in without.stdout) == (0, True)

    def set_condition(status, reason, message):
        patch = {
            "status": {
                "conditions": [
                    {"type": "AcceleratedHardwareReady", "status": status, "reason": reason, "message": message}
                ]
            }
        }
        cluster.request(
            "PATCH", f"/api/v1/nodes/{cluster.node}/status", patch, "application/strategic-merge-patch+json"
        )

    with Terminal(cluster=cluster, size=(160, 40)) as console:
        console.shows("✔", "gpu 8 8 1")
        set_condition("False", "NvidiaXID109Error", "detected XID-109 on GPU 0")
        console.shows("▲", "gpu 8 8 1")
        console.shows("Xid 109 on GPU 0 (GPU-0a0a0a0a)")
        console.press("J")
        console.shows("kubectl --context=test debug node/real-1", "journalctl -u kubelet")
        console.press("\x1b")
        set_condition("True", "NvidiaGPUIsReady", "")
        console.shows("✔", "gpu 8 8 1")


@pytest.mark.timeout(300)
def test_a_failed_row_remap_is_found_on_a_node_whose_counts_are_full(node_cluster, tmp_path):
    cluster = node_cluster
    cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    add_exporter(cluster, 'DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="5",UUID="GPU-0a0a0a0a"} 1\n')
    grant_printed_roles(cluster)
    assert [alarm["code"] for alarm in Check(cluster).alarms] == ["hardware-fault"]
    assert (
        "Not read: 1 of 1 GPU exporter (needs get on pods/proxy" in devconsole("check", READER, cluster=cluster).stdout
    )
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    current = next(each for each in kubeconfig["contexts"] if each["name"] == "test")
    kubeconfig["contexts"].append({**current, "name": "other"})
    cluster.kubeconfig.write_text(yaml.safe_dump(kubeconfig))
    with Terminal(cluster=cluster, size=(160, 40)) as console:
        console.shows("▲", "gpu 8 8 0", "call vendor")
        console.press(":")
        console.shows("Command")
        console.press("context other\r")
        console.shows("other", "● live", timeout=30)
        console.shows("▲", "gpu 8 8 0", "call vendor")

    command = [PROGRAM, "record", tmp_path / "run.jsonl.zst", "--duration=60s", "-o", "json"]
    with subprocess.Popen(command, env=environment(cluster), stdout=subprocess.PIPE) as process:
        try:
            changes = (json.loads(line) for line in process.stdout)
            assert any(each["change"] == "opened" and each["finding"]["code"] == "hardware-fault" for each in changes)
        finally:
            process.kill()
    refused = devconsole("record", tmp_path / "refused.jsonl.zst", "--duration=5s", READER, cluster=cluster)
    assert "Not read: 1 of 1 GPU exporter" in refused.stderr
