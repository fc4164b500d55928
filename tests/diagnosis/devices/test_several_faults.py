"""One fault must not hide another, or pass for several."""

from console.text.phrases import timestamp
from tests.world import GPU, NOW

HAS = {"nvidia.com/gpu.present": "true"}
MIG, MIG3 = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
BOOT = "3f10dbe8-4cbd-5e31-9b1f-af0cb9dda9cf"


def condition(world, node, kind, status, reason, message, ago=600):
    new = {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(NOW - ago),
    }
    return world.with_status(node, conditions=[*node["status"]["conditions"], new], nodeInfo={"bootID": BOOT})


def test_an_old_harmless_xid_does_not_hide_a_dead_plugin(world):
    node = world.node({GPU: "0/0"}, {"cloud.google.com/gke-accelerator": "nvidia-l4"})
    condition(world, node, "XidCriticalError", "True", '{"63":true}', BOOT, ago=5 * 86400)
    world.waits(
        world.plugin("nvidia-gpu-device-plugin", started=NOW - 900),
        "ImagePullBackOff",
        'Back-off pulling image "plugin:v2"',
    )
    world.wait(60, step=10)
    assert "plugin-down" in [each.code for each in world.alarms]


def test_two_xids_on_two_nodes_do_not_get_the_milder_advice(world):
    for name, xid in (("node-1", 94), ("node-2", 95)):
        world.node({GPU: "8/7"}, HAS, name)
        world.log(
            world.plugin("nvidia-device-plugin", node=name),
            f"health.go:185] XidCriticalError: Xid={xid} on Device=GPU-1; marking it unhealthy.",
        )
    (about_node_2,) = [each for each in world.alarms if "node-2" in each.nodes]
    assert "reset" in about_node_2.advice


def test_one_gpu_off_the_bus_under_mixed_mig_is_one_finding(world):
    node = world.node({MIG: "16/14", "nvidia.com/mig-2g.20gb": "8/7", MIG3: "8/7"}, HAS)
    condition(
        world,
        node,
        "SysLogsXIDError",
        "True",
        "SysLogsXIDErrorIsNotHealthy",
        "ErrorCode:79 GPU:3 PCI:0000:18:00.0 fallen off Recommended Action=RESTART_BM;",
    )
    world.plugin("nvidia-device-plugin")
    assert len(world.alarms) == 1
