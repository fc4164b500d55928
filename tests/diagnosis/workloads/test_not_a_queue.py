"""Pods that wait beside free devices: a fault, or only what looks like one."""

import pytest

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, KVM, LONG_AGO, NOW


def why(world, message, ago=3600, **spec):
    pod = objects.waiting_pod("work/train-0", NOW - ago, GPU)
    pod["spec"] |= spec
    pod["status"]["conditions"][0]["message"] = message
    world.put(pod)
    (wait,) = world.session.diagnosis.waits().values()
    return wait


@pytest.mark.parametrize(
    ("taint", "ago", "status"),
    [
        ("node.kubernetes.io/disk-pressure", 3600, "warning"),
        ("node.kubernetes.io/disk-pressure", 100, "info"),
        ("dedicated", 3600, "info"),
    ],
)
def test_a_taint_that_a_sick_node_gets_is_not_to_be_tolerated(world, taint, ago, status):
    world.marked(world.node({GPU: "8/8"}), taints=[{"key": taint, "effect": "NoSchedule"}])
    wait = why(world, "0/1 nodes are available: 1 node(s) had untolerated taint.", ago)
    assert (wait.reason, wait.status) == ("tainted", status)
    assert ("Do not add a toleration" in wait.advice) == (taint != "dedicated")


@pytest.mark.parametrize(
    ("message", "ago", "expected"),
    [
        ("binding rejected: node node-1 has been locked within 5 minutes", 3600, ("bind-failed", "warning")),
        ("binding rejected: node node-1 has been locked within 5 minutes", 30, ("bind-failed", "info")),
        ('running PreBind plugin "VolumeBinding": binding volumes: timed out', 3600, ("rule", "info")),
        ("0/1 nodes are available: 1 NodeUnfitPod.", 3600, ("other-resource", "info")),
    ],
)
def test_what_a_scheduler_of_shared_gpus_says(world, message, ago, expected):
    world.node({GPU: "20/20"})
    wait = why(world, message, ago, schedulerName="hami-scheduler")
    assert (wait.reason, wait.status) == expected


def test_a_claim_for_a_class_that_does_not_exist_names_the_class(world):
    world.node({})
    message = "0/1 nodes are available: request r: device class gpu.nvidia.com does not exist. still not schedulable"
    wait = why(world, message, containers=[{"name": "main"}], resourceClaims=[{"name": "gpu"}])
    assert wait.reason == "not-offered"
    assert "gpu.nvidia.com" in wait.text


@pytest.mark.parametrize(
    ("wanted", "ago", "installed", "alarms"),
    [
        ("gpu.example.com", 3600, False, 1),
        ("gpu.example.com", 100, False, 0),
        ("gpu.example.com", 3600, True, 0),
        ("gpu.exmaple.com", 3600, False, 0),
    ],
)
def test_a_driver_that_publishes_devices_has_lost_its_class(world, wanted, ago, installed, alarms):
    dra, driver = "resource.k8s.io/v1", "gpu.example.com"
    world.node({})
    message = f"0/1 nodes are available: request r: device class {wanted} does not exist"
    why(world, message, ago, containers=[{"name": "main"}], resourceClaims=[{"name": "gpu"}])
    if installed:
        world.put(objects.new(dra, "DeviceClass", driver, NOW, spec={}))
    spec = {"driver": driver, "nodeName": "node-1", "pool": {"name": "node-1"}, "devices": [{"name": "gpu-0"}]}
    world.put(objects.new(dra, "ResourceSlice", "gpus", LONG_AGO, spec=spec))
    assert [each.code for each in world.alarms] == ["pods-waiting"] * alarms


@pytest.mark.parametrize(("created", "tainted"), [(NOW - 60, LONG_AGO), (LONG_AGO, NOW - 60)])
def test_a_node_that_has_only_just_got_its_taint_is_no_alarm(world, created, tainted):
    taint = {"key": "node.kubernetes.io/network-unavailable", "effect": "NoSchedule", "timeAdded": timestamp(tainted)}
    world.marked(world.node({GPU: "8/8"}, created=created), taints=[taint])
    assert why(world, "0/1 nodes are available: 1 node(s) had untolerated taint.").status == "info"


def test_a_conflict_with_a_pod_that_was_just_bound_is_no_alarm(world):
    world.node({GPU: "8/8"})
    world.holder("quicker", GPU, started=NOW - 5)
    assert why(world, "binding rejected: node node-1 has been locked within 5 minutes").status == "info"


def test_every_taint_that_is_in_the_way_is_named(world):
    world.marked(world.node({GPU: "8/8"}), taints=[{"key": key, "effect": "NoSchedule"} for key in ("spot", "team")])
    world.put(objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, objects.plugin_spec(), 0))
    world.marked(
        world.node({GPU: "0/0"}, {"accelerator": "nvidia"}, "node-2"),
        taints=[{"key": key, "effect": "NoSchedule"} for key in ("spot", "team")],
    )
    for text in (why(world, "1 node(s) had untolerated taint.").text, world.row(GPU, "node-2").verdict):
        assert "spot:NoSchedule" in text
        assert "team:NoSchedule" in text


def test_a_queue_is_named_after_the_resource_that_is_short(world):
    world.node({KVM: "110/110"})
    why(world, f"0/1 nodes are available: 1 Insufficient {GPU}.", **objects.workload_spec({KVM: 1, GPU: 1}))
    assert [each.resources for each in world.findings] == [(GPU,)]


@pytest.mark.parametrize(("held", "reason"), [(7, "lost"), (8, "in-use")])
def test_a_loss_explains_only_a_pod_that_lacks_nothing_else(world, held, reason):
    world.node({KVM: "110/0", GPU: "8/8"})
    world.plugin("virt-handler")
    world.holder("trainer", GPU, held)
    message = f"0/1 nodes are available: 1 Insufficient {KVM}."
    assert why(world, message, **objects.workload_spec({KVM: 1, GPU: 1})).reason == reason
