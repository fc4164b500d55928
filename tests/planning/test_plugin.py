"""When a restart is refused, what it warns of, and how each plugin is rescanned."""

import pytest
from msgspec.structs import replace

from console.config import load_profiles
from console.model.hardware import HardwareFault
from console.model.nodes import Node, SriovNodeState, Taint
from console.model.selectors import parse_selector
from console.model.workloads import Container, DaemonSet, Placement
from console.planning.cordon import plan_cordon
from console.planning.facts import Resident
from console.planning.plan import Request, Task
from console.planning.plugin import plan_plugin
from tests.planning.samples import GPU, facts, pod, row


def planned(verb: str = "restart", plugin: dict | None = None, resources: tuple[str, ...] = (), **fields) -> Task:
    usual_pod = {"owner_kind": "DaemonSet", "containers": (Container("main", running_since=1),)}
    residents = (Resident(pod("plugin", **usual_pod | (plugin or {}))), *fields.pop("holders", ()))
    usual = {"residents": residents, "devices": (row("8/8"),), "daemonsets": {"ns/plugin": DaemonSet(name="plugin")}}
    [task] = plan_plugin(Request(verb, ("n1",), resources), facts(**usual | fields), load_profiles())
    return task


ELSEWHERE = DaemonSet(name="plugin", placement=Placement(parse_selector("gpu=on")))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"plugin": {"owner_kind": ""}}, "has no controller that would replace it"),
        ({"plugin": {"owner_kind": "Node"}}, "is a static pod"),
        ({"plugin": {"deleted": 5}}, "is already being deleted"),
        ({"daemonsets": {"ns/plugin": None}}, "DaemonSet ns/plugin is gone"),
        ({"daemonsets": {"ns/plugin": ELSEWHERE}}, "it needs gpu=on, and the node has no such label"),
        ({"node": Node(name="n1", taints=(Taint("broken", "", "NoSchedule"),))}, "the taint broken:NoSchedule"),
        ({"node": Node(name="n1", ready=False)}, "NotReady"),
        ({"halted": ("kube-scheduler",)}, "nobody is renewing the Lease of kube-scheduler"),
    ],
)
def test_a_restart_is_refused(fields: dict, words: str) -> None:
    task = planned(**fields)
    assert words in task.refusal
    assert task.method == "nothing"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "A restart clears the unhealthy mark"),
        ({"halted": None}, "Leases cannot be read"),
        ({"daemonsets": {"ns/plugin": "forbidden"}}, "The DaemonSet cannot be read"),
        ({"daemonsets": {}}, "may not put a new pod on this node"),  # another API group's DaemonSet
        ({"devices": (row("8/6", "warning", code="devices-unhealthy"),)}, "may only hide the fault"),
        ({"devices": (row("0/0", "critical", code="plugin-down"),)}, "not likely to help. Fix the driver."),
        ({"sriov": SriovNodeState(name="n1", busy="Draining")}, "SR-IOV operator is draining the node"),
        ({"node": Node(name="n1", labels={"nvidia.com/gpu-driver-upgrade-state": "drain-required"})}, "GPU operator"),
        ({"node": Node(name="n1", labels={"dgxc.nvidia.com/nvsentinel-state": "draining"})}, "NVSentinel"),
    ],
)
def test_a_restart_warns(fields: dict, words: str) -> None:
    task = planned(**fields)
    assert (task.method, task.refusal) == ("replace", "")
    assert words in " ".join(task.risks)


def test_a_finished_driver_upgrade_is_no_risk() -> None:
    node = Node(name="n1", labels={"nvidia.com/gpu-driver-upgrade-state": "upgrade-done"})
    assert planned(node=node).risks == planned().risks


@pytest.mark.parametrize(
    ("fields", "method", "words"),
    [
        ({}, "signal", "Send SIGHUP to nvidia-device-plugin"),
        ({"halted": ("kube-scheduler",)}, "signal", "Send SIGHUP"),
        ({"plugin": {"containers": (Container("main"),)}}, "replace", "The plugin is not running"),
        ({"devices": (row("4/4", profile="sriov"),)}, "replace", "Only a restart"),
        ({"devices": (row("4/4", profile=""),)}, "replace", "Only a restart"),
        ({"devices": (row("4/4", profile="intel"),)}, "wait", "The plugin scans every 5 s"),
        ({"devices": (row("4/4", resource="sgx.intel.com/enclave", profile="intel"),)}, "replace", "Only a restart"),
        (
            {"devices": (row("0/0", profile="intel", registration="not-registered"),)},
            "replace",
            "The kubelet would",
        ),
    ],
)
def test_a_rescan_does_what_works_for_the_plugin(fields: dict, method: str, words: str) -> None:
    task = planned("rescan", **fields)
    assert task.method == method
    assert task.effect.startswith(words)


def test_all_of_a_plugins_resources_are_at_stake() -> None:
    mig = row("7/7", resource="nvidia.com/mig-1g")
    holders = [pod("a", requests={mig.resource: 2}), pod("done", requests={GPU: 1}, phase="Succeeded")]
    task = planned(resources=(GPU,), devices=(row("8/8"), mig), holders=map(Resident, holders))
    assert task.siblings == (mig,)
    assert task.notes == ("The plugin's devices are held by 1 pod: ns/a (2). Running pods keep their devices.",)


@pytest.mark.parametrize(
    "labels",
    [{"nvidia.com/gpu-driver-upgrade-state": "upgrade-required"}, {"nvsentinel.dgxc.nvidia.com/managed": "true"}],
)
def test_queued_work_and_passive_labels_are_no_risk(labels: dict) -> None:
    assert planned(node=Node(name="n1", labels=labels)).risks == planned().risks


def test_an_uncordon_says_that_it_cancels_a_repair() -> None:
    node = Node(name="n1", cordoned=True, labels={"dgxc.nvidia.com/nvsentinel-state": "remediating"})
    assert "cancels NVSentinel's repair" in plan_cordon(facts(node=node), cordon=False).risks[0]


def test_a_dra_drivers_restart_names_the_pods_that_hold_claims() -> None:
    task = planned(
        devices=(row("8/8", resource="gpu.nvidia.com"),), holders=[Resident(pod("train"))], claimants={"ns/train"}
    )
    assert "ns/train" in repr(task)


def test_a_restart_and_an_uncordon_say_what_they_would_return_to_service() -> None:
    sick = row("8/8", "warning", code="hardware-fault")
    fault = HardwareFault(source="EKS", text="", name="xid-109", xid=109, index="3")
    devices = (replace(sick, finding=replace(sick.finding, hardware=(fault,))),)
    uncordon = plan_cordon(facts(node=Node(name="n1", cordoned=True), devices=devices), cordon=False)
    for task in (planned(devices=devices), uncordon):
        assert "GPU 3, for which EKS reports Xid 109" in task.risks[0]


def test_a_resource_may_be_named_without_its_domain_where_that_leaves_no_doubt() -> None:
    assert planned(resources=("gpu",)).devices[0].resource == GPU
    assert planned(resources=("gpu",), devices=(row("8/8"), row("8/8", resource="amd.com/gpu"))).refusal


def with_xids(counts: str, *kinds: str):
    sick = row(counts, "warning", code="devices-unhealthy")
    faults = [HardwareFault(source="EKS", text="", name="xid", kind=kind, index=str(n)) for n, kind in enumerate(kinds)]
    return replace(sick, finding=replace(sick.finding, hardware=tuple(faults)))


@pytest.mark.parametrize("verb", ["restart", "rescan"])
@pytest.mark.parametrize(
    ("devices", "is_dangerous"),
    [
        ((with_xids("8/7"),), True),
        ((with_xids("1/0"),), True),
        ((with_xids("8/7", "fault"),), True),
        ((with_xids("8/6", "harmless"),), True),
        ((row("8/7", "info", code="maintenance"),), True),
        ((row("8/8"), row("7/6", "warning", "nvidia.com/mig-1g", "devices-unhealthy")), True),
        ((with_xids("8/7", "harmless"),), False),
        ((row("8/0", "critical", code="plugin-not-registered"),), False),
        ((row("8/8"),), False),
    ],
)
def test_clearing_the_mark_of_an_unrepaired_device_needs_a_second_yes(verb: str, devices, is_dangerous: bool) -> None:
    assert ("unhealthy mark" in planned(verb, resources=(GPU,), devices=devices).hazard) == is_dangerous


def test_an_uncordon_counts_the_faults_that_it_does_not_name() -> None:
    cordoned = facts(node=Node(name="n1", cordoned=True), devices=(with_xids("8/3", *["fault"] * 5),))
    assert "The node's devices have 2 other faults." in plan_cordon(cordoned, cordon=False).risks
