"""Somebody else's work explains a loss for a time, and is a finding once it has failed or is overdue."""

import pytest

from console.report.check import exit_code
from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, KVM, LONG_AGO, NOW, VF

UPGRADE = "nvidia.com/gpu-driver-upgrade-state"
MCO = "machineconfiguration.openshift.io"


@pytest.fixture
def emptied(world):
    """A GPU node whose plugin is gone, which is critical unless somebody's work explains it."""
    return world.node({GPU: "0/0"}, {"nvidia.com/gpu.present": "true"})


def taint(key, ago, value=""):
    return {"taints": [{"key": key, "value": value, "effect": "NoSchedule", "timeAdded": timestamp(NOW - ago)}]}


@pytest.mark.parametrize(
    ("marks", "actor"),
    [
        (taint("karpenter.sh/disrupted", 60), "Karpenter"),
        (taint("ToBeDeletedByClusterAutoscaler", 60), "autoscaler"),
        (taint("aws-node-termination-handler/spot-itn", 60), "AWS"),
        ({"labels": {UPGRADE: "pod-restart-required"}}, "GPU operator"),
        ({"labels": {"nvidia.com/mig.config.state": "pending"}}, "MIG"),
        ({"labels": {"dgxc.nvidia.com/nvsentinel-state": "remediating"}}, "NVSentinel"),
        ({"annotations": {f"{MCO}/state": "Working"}}, "machine config"),
        ({"annotations": {"weave.works/kured-reboot-in-progress": "2027-01-15T07:59:00Z"}}, "kured"),
    ],
)
def test_an_expected_loss_is_information_that_names_the_actor(world, emptied, marks, actor):
    assert world.alarm.severity == "critical"
    world.marked(emptied, **marks)
    assert [(each.code, each.severity) for each in world.findings] == [("maintenance", "info")]
    assert actor in world.row(GPU).maintenance.actor


@pytest.mark.parametrize(
    "labels",
    [
        {UPGRADE: "upgrade-required"},
        {UPGRADE: "upgrade-done"},
        {UPGRADE: "wait-for-jobs-required"},
        {"nvidia.com/mig.config.state": "success"},
        {"nvsentinel.dgxc.nvidia.com/driver.installed": "true"},
    ],
)
def test_work_that_is_queued_done_or_passive_excuses_nothing(world, emptied, labels):
    world.marked(emptied, labels)
    assert world.alarm.code == "plugin-missing"


def test_overdue_work_is_dated_by_the_clusters_times_and_needs_no_watching(world, snapshot):
    node = objects.node("node-1", LONG_AGO, {GPU: (0, 0)}, {"nvidia.com/gpu.present": "true"})
    world.marked(
        node, taints=[{"key": "ToBeDeletedByClusterAutoscaler", "value": str(NOW - 7200), "effect": "NoSchedule"}]
    )
    assert (world.alarm.code, world.alarm.since) == ("maintenance-stuck", NOW - 7200)
    assert world.wording == snapshot


def test_work_that_nothing_dates_is_stuck_once_we_have_watched_it_for_long(world, emptied):
    world.marked(emptied, {UPGRADE: "validation-required"})
    world.now += 1700
    world.wait(1)
    assert world.alarms == []
    world.wait(120)
    assert world.alarm.code == "maintenance-stuck"


def test_failed_work_is_a_finding_at_once_with_its_reason(world, emptied):
    reason = "failed to drain node: node-1 after 1 hour"
    world.marked(emptied, annotations={f"{MCO}/state": "Degraded", f"{MCO}/reason": reason})
    assert (world.alarm.code, world.alarm.cause.text) == ("maintenance-stuck", reason)


def test_a_failed_mig_change_quotes_its_manager(world, emptied):
    world.marked(emptied, {"nvidia.com/mig.config.state": "failed"})
    error = 'level=fatal msg="selected mig-config not present: all-1g.5gb"'
    world.log(
        world.agent("gpu-operator/nvidia-mig-manager"), 'level=info msg="Updating to MIG config: all-1g.5gb"', error
    )
    assert (world.alarm.code, world.alarm.cause.text) == (
        "maintenance-stuck",
        "selected mig-config not present: all-1g.5gb",
    )


def test_an_upgrade_does_not_excuse_a_driver_that_crashes(world, emptied):
    world.marked(emptied, {UPGRADE: "pod-restart-required"})
    world.crashes(
        world.agent("gpu-operator/nvidia-driver-daemonset", NOW - 100), "ERROR: modpost: GPL-incompatible module"
    )
    assert (world.alarm.code, world.row(GPU).maintenance is None) == ("driver-stack-down", False)


def test_one_vendors_work_does_not_excuse_anothers_plugin(world):
    world.node({KVM: "0/0"}, {UPGRADE: "pod-restart-required"})
    world.plugin("virt-handler")
    assert world.alarm.code == "plugin-not-registered"


def test_an_old_mark_on_a_node_that_works_and_takes_pods_raises_nothing(world):
    world.node({GPU: "8/8"}, {UPGRADE: "uncordon-required"})
    world.put(objects.event("Node", "node-1", LONG_AGO + 60, "GPUDriverUpgrade", "Updated the node's state"))
    world.plugin("nvidia-device-plugin")
    assert (world.row(GPU).status, world.alarms) == ("healthy", [])


def test_work_that_waits_for_its_turn_excuses_no_crash(world):
    world.marked(world.node({VF: "0/0"}), annotations={"sriovnetwork.openshift.io/state": "Drain_Required"})
    world.holder("router", VF)
    world.crashes(world.plugin("sriov-device-plugin"), "panic: nil pointer")
    assert world.alarm.code == "plugin-down"


def test_neither_work_nor_a_sick_driver_hides_a_gpu_that_fell_off_the_bus(world):
    world.node({GPU: "8/7"}, {"nvidia.com/mig.config.state": "pending"})
    world.log(world.plugin("nvidia-device-plugin"), "XidCriticalError: Xid=79 on Device=GPU-1")
    world.ready(world.agent("gpu-operator/nvidia-driver-daemonset"), False, NOW - 30)
    assert (world.alarm.code, world.alarm.action) == ("devices-unhealthy", "cordon")


@pytest.mark.parametrize(
    ("labels", "spec", "code"),
    [({UPGRADE: "pod-restart-required"}, {}, 3), ({}, taint("karpenter.sh/disrupted", 60), 0)],
)
def test_a_strict_check_does_not_pass_work_that_cannot_be_dated(world, labels, spec, code):
    node = objects.node("node-1", LONG_AGO, {GPU: (0, 0)}, {"nvidia.com/gpu.present": "true", **labels})
    world.put({**node, "spec": spec})
    assert [each.code for each in world.findings] == ["maintenance"]
    assert (exit_code(world.session), exit_code(world.session, strict=True)) == (0, code)
