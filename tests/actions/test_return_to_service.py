"""What a plan reads and says before it returns a node or a device to service."""

import pytest

from tests.actions.scene import (
    GPU,
    READER,
    Writes,
    add_budget,
    add_node,
    add_pod,
    allow,
    grant_printed_roles,
    on_terminal,
    owned_by,
)
from tests.cluster import ControlPlane, NodeCluster, until
from tests.command import devconsole
from tests.e2e.test_hardware import add_exporter

FAILED_REMAP = 'DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="0",UUID="GPU-0a0a0a0a"} 1'


@pytest.mark.timeout(300)
def test_a_plan_reads_the_hardware_evidence_or_says_that_it_could_not(node_cluster: NodeCluster) -> None:
    cluster, node = node_cluster, node_cluster.node
    plugin = cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    add_exporter(cluster)
    grant_printed_roles(cluster)
    cluster.kubectl("cordon", node)
    assert "Risks" not in devconsole("uncordon", node, "--dry-run", cluster=cluster).stdout

    cluster.kubectl("exec", "daemonset/nvidia-dcgm-exporter", "--", "sh", "-c", f"echo '{FAILED_REMAP}' >/tmp/metrics")
    for verb in ("uncordon", "restart", "rescan"):
        plan = devconsole(verb, node, "--dry-run", cluster=cluster).stdout
        assert "GPU 0 (GPU-0a0a0a0a), for which the exporter reports DCGM_FI_DEV_ROW_REMAP_FAILURE" in plan, verb

    cluster.kubectl("create", "clusterrolebinding", "reader-writes", "--clusterrole=devconsole-write", "--user=reader")
    for verb in ("uncordon", "restart"):
        plan = devconsole(verb, node, "--dry-run", READER, cluster=cluster).stdout
        assert "A hardware fault may be hidden" in plan, verb
        assert "needs get on pods/proxy" in plan, verb

    plugin.set_devices(8, unhealthy=["dev-1"])
    until(lambda: cluster.counts(GPU) == (8, 7))
    writes = Writes(cluster)
    for verb in ("restart", "rescan"):
        done = devconsole(verb, node, "--yes", cluster=cluster)
        assert (done.returncode, "unhealthy mark" in done.stderr, "--accept-loss" in done.stderr) == (2, True, True)
    assert writes.targets() == []


def test_an_uncordon_says_that_the_exporter_is_down_or_out_of_sight(shared_api: ControlPlane) -> None:
    add_node(shared_api, "dark", {GPU: 8})
    shared_api.kubectl("cordon", "dark")
    add_pod(shared_api, "exporter", "dark", owned_by("DaemonSet", "nvidia-dcgm-exporter"), status={"phase": "Pending"})

    plan = devconsole("uncordon", "dark", "--dry-run", cluster=shared_api).stdout
    assert "the exporter default/exporter is not running" in plan
    plan = devconsole("uncordon", "dark", "--dry-run", "--namespace=kube-system", cluster=shared_api).stdout
    assert "not all pods can be read" in plan


@pytest.mark.parametrize("node", ["open", "cordoned"])
def test_an_uncordon_says_that_another_console_is_draining_the_node(shared_api: ControlPlane, node: str) -> None:
    add_node(shared_api, node)
    add_pod(shared_api, node, node)
    add_budget(shared_api, node, node, 0)
    if node == "cordoned":
        devconsole("cordon", node, "--reason=bad fan", "--yes", cluster=shared_api)

    def uncordon() -> str:
        return devconsole("uncordon", node, "--dry-run", cluster=shared_api).stdout

    with on_terminal("drain", node, "--yes", cluster=shared_api) as terminal:
        terminal.expect("must wait")
        assert "draining" in uncordon()
        allow(shared_api, node, 1)
        assert terminal.exit_code() == 0

    after = uncordon()
    assert ("draining" in after, "bad fan" in after) == (False, node == "cordoned")
    devconsole("uncordon", node, "--yes", cluster=shared_api)
    assert not shared_api.get("node", node)["metadata"].get("annotations")
