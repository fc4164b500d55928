"""Nodes, and the objects that say which devices a node has or should have."""

from collections.abc import Iterable

from console.model.device_tests import DeviceTest
from console.model.record import Object, Record
from console.model.statuses import Condition

Counts = dict[str, int]
"""Devices by resource name."""
CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"
"""Every DeviceClass is also a resource, whose name is this prefix and the name of the class."""
HANDOVER_ANNOTATION = "devconsole/cordon"


class Taint(Record, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    added: float = 0

    def __str__(self) -> str:
        return f"{self.key}{'=' + self.value if self.value else ''}:{self.effect}"


def spelled_taints(taints: Iterable[Taint]) -> str:
    return " or ".join(f"the taint {taint}" for taint in taints)


class Handover(Record, frozen=True):
    """The note that this console leaves on a node that it cordons: who cordoned the node, when and why."""

    who: str
    at: float
    why: str = ""


class Node(Object, frozen=True, tag="node"):
    uid: str = ""
    created: float = 0
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: bool | None = True
    """Whether the node is Ready, or None if the node has no Ready condition at all."""
    ready_changed: float = 0
    ready_message: str = ""
    alerts: tuple[str, ...] = ()
    """Conditions other than Ready that read as trouble, with their reasons."""
    capacity: Counts = {}
    allocatable: Counts = {}
    kubelet: str = ""
    kernel: str = ""
    os_image: str = ""
    runtime: str = ""
    deleted: float = 0
    cordoned_at: float = 0
    """When the node was cordoned. A later write by the same client moves this time."""
    annotations: dict[str, str] = {}
    """The annotations in which an upgrade, a reboot or a repair reports its progress. No others are kept."""
    cpu: float = 0
    memory: int = 0
    """`cpu` and `memory` are the allocatable amounts, and 0 if unknown."""
    conditions: tuple[Condition, ...] = ()
    """The node's conditions, apart from those that the kubelet itself sets."""
    boot_id: str = ""
    provider_id: str = ""
    cordoned_by: str = ""
    """The program that cordoned the node, as the managed fields name it."""
    handover: Handover | None = None
    tests: tuple[DeviceTest, ...] = ()
    """The latest test of each resource, as the node's annotations give it."""

    @property
    def cordoned_since(self) -> float:
        """The time in the handover note, or else the time of the cordon itself. 0 means that neither is known."""
        return self.handover.at if self.handover else self.cordoned_at

    @property
    def looks_whole(self) -> bool:
        """Whether the node's own status shows no fault: full device counts, and no bad condition."""
        counts_agree = self.capacity == self.allocatable and all(self.capacity.values())
        return counts_agree and self.ready is not False and not (self.alerts or any(test.fault for test in self.tests))


class SriovNodeState(Object, frozen=True, tag="sriov-node-state"):
    """What the SR-IOV operator wants for a node, and how far it has come. The record has the node's name."""

    pools: Counts = {}
    """VFs by pool name, which is the resource name without its prefix."""
    sync: str = ""
    error: str = ""
    busy: str = ""
    """The drain or reboot that the operator is in the middle of."""


class SliceDevice(Record, frozen=True):
    name: str
    taints: tuple[Taint, ...] = ()
    part_of: str = ""
    """The counter set that the device draws on. A GPU and all its possible partitions share a counter set."""
    is_shared: bool = False
    """Whether several claims can have the device at once."""

    @property
    def unit(self) -> str:
        """A name for the physical device, which all its partitions share."""
        return self.part_of or self.name


class ResourceSlice(Object, frozen=True, tag="resource-slice"):
    driver: str = ""
    node: str = ""
    pool: str = ""
    generation: int = 0
    pool_slices: int = 1
    devices: tuple[SliceDevice, ...] = ()

    @property
    def home(self) -> str:
        """The node under which the devices are listed, or "pool/NAME" if the slice belongs to no single node."""
        return self.node or f"pool/{self.pool}"


class Allocation(Record, frozen=True):
    driver: str
    pool: str
    device: str


class ResourceClaim(Object, frozen=True, tag="resource-claim"):
    node: str = ""
    devices: tuple[Allocation, ...] = ()
    pods: tuple[str, ...] = ()
    deleted: float = 0
    wanted: Counts = {}
    """How many devices the claim asks for, by DeviceClass. Requests for admin access are left out."""


class DeviceClass(Object, frozen=True, tag="device-class"):
    extended_resource: str = ""
    driver: str = ""
    """The DRA driver that the class selects, if its selector names a driver."""


class DeviceTaintRule(Object, frozen=True, tag="device-taint-rule"):
    """A rule that taints DRA devices. An empty driver, pool or device matches all. Without a taint, nothing matches."""

    taint: Taint | None = None
    driver: str = ""
    pool: str = ""
    device: str = ""


class Event(Object, frozen=True, tag="event"):
    about: str = ""
    """The object that the Event is about, as 'Kind namespace/name'."""
    reason: str = ""
    message: str = ""
    component: str = ""
    at: float = 0
    repeats: int = 1
    is_warning: bool = False


class EventList(Object, frozen=True, tag="event-list"):
    """The latest Events of one object, Normal Events too, oldest first. The record has that object's name."""

    kind: str = ""
    at: float = 0
    events: tuple[Event, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class SilentKubelet(Object, frozen=True, tag="silent-kubelet"):
    """Evidence that a kubelet had stopped renewing its Lease. The record has the node's name."""

    at: float = 0
    renewed: float = 0


def physical_devices(slices: Iterable[ResourceSlice]) -> int:
    return len({(piece.pool, device.unit) for piece in slices for device in piece.devices})


class NodeClock(Object, frozen=True, tag="node-clock"):
    """Evidence that a node's clock is ahead: its kubelet wrote a time that was still in the future."""

    ahead: float = 0
    """The clock is ahead by at least this many seconds."""
    newest: float = 0
    """The latest future time that the kubelet wrote, by the node's own clock."""
