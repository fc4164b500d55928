"""What a plan is made from. The objects are read afresh; the rows come from the running diagnosis."""

from shlex import join

from msgspec import Struct, field

from console.diagnosis.devices.facts.marks import Mark, marks_on
from console.model.device_tests import DeviceTest
from console.model.findings import Device
from console.model.nodes import Node, SriovNodeState
from console.model.selectors import Selector, matches
from console.model.statuses import JobKey, ObjectStatus
from console.model.workloads import DaemonSet, Pod
from console.profiles import Profiles, built_in
from console.text.address import NO_CLUSTER, Address

DRAIN_ANNOTATION = "devconsole/draining"


class Resident(Struct, frozen=True):
    """A pod on the node, with what only a plan needs to know."""

    pod: Pod
    labels: dict[str, str] = {}
    daemonset: bool = False
    mirror: bool = False
    empty_dir: bool = False
    runtime_class: str = ""


class Budget(Struct, frozen=True):
    namespace: str
    name: str
    selector: Selector | None
    """The budget's pod selector. None selects no pod, and an empty selector selects all pods."""
    allowed: int
    frees_unready: bool = False
    """Whether a pod that is not ready can be evicted even when the budget allows no disruption."""

    def guards(self, resident: Resident) -> bool:
        if self.selector is None or self.namespace != resident.pod.namespace:
            return False
        return matches(self.selector, resident.labels)


class DrainNote(Struct, frozen=True):
    """What a drain writes on its node, so that other consoles can tell that the drain has not finished."""

    by: str
    at: str
    pods: tuple[str, ...]
    """The UIDs of the pods to evict. The note expires as they go, so a console that dies leaves nothing to remove."""


class Facts(Struct, frozen=True, kw_only=True):
    at: float
    kubectl: tuple[str, ...]
    """The start of a kubectl command that reaches the same cluster as the same user."""
    node: Node
    residents: tuple[Resident, ...] = ()
    devices: tuple[Device, ...] = ()
    daemonsets: dict[str, DaemonSet | str | None] = {}
    """The DaemonSets by key, with None for one that does not exist, and the error for one that is unreadable."""
    budgets: tuple[Budget, ...] | None = ()
    sriov: SriovNodeState | None = None
    halted: tuple[str, ...] | None = ()
    """The parts of the control plane that are not renewing their Leases. None if Leases cannot be read."""
    claimants: frozenset[str] = frozenset()
    """The pods that hold DRA devices."""
    profiles: Profiles = field(default_factory=built_in)
    locks: tuple[DaemonSet, ...] = ()
    """The DaemonSets whose reboot lock the node holds."""
    migrations: tuple[str, ...] = ()
    """The virtual machines that are moving to or from the node."""
    machines: dict[JobKey, ObjectStatus] = {}
    """The virtual machines of the node's pods, as far as they can be read."""
    eviction_strategy: str = ""
    """The cluster's eviction strategy for a virtual machine that has none of its own."""
    unread: tuple[str, ...] = ()
    """A sentence for each source of hardware evidence that could not be read."""
    drain: DrainNote | None = None
    """The note of a drain that has not finished."""
    tests: dict[str, DeviceTest] = {}
    """The latest test of each of the node's resources."""
    last_fault: float = 0
    """When an alarm last began on the node, or 0 if the console knows of none."""
    address: Address = NO_CLUSTER

    @property
    def marks(self) -> list[Mark]:
        """The first mark of each actor that is at work on the node."""
        marks = marks_on(self.profiles, self.node, self.sriov, self.locks)
        return [mark for mark in marks if mark is next(each for each in marks if each.work.actor == mark.work.actor)]

    def command(self, *words: str) -> str:
        return join([*self.kubectl, *words])


def other_automation(facts: Facts) -> list[str]:
    """Warnings that something else is working on the node, and may fight us."""
    return [
        f"{mark.work.actor} failed while {mark.work.doing} ({mark})."
        if mark.work.failed
        else f"{mark.work.actor} is {mark.work.doing} ({mark}), and may undo this."
        for mark in facts.marks
    ]
