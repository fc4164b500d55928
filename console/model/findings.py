"""What the diagnosis concludes."""

from collections.abc import Collection
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from console.model.codes import Traits, traits_of
from console.model.hardware import HardwareFault, PhysicalDevice
from console.model.record import Record
from console.text.phrases import count, in_quotes

Severity = Literal["critical", "warning", "info"]
Status = Literal["critical", "warning", "unknown", "settling", "healthy", "info"]
Remedy = Literal["restart", "rescan", "cordon", "drain", "probe", "test"]
Registration = Literal["registered", "not-registered", "unknown"]
SocketState = Literal["present", "stale", "missing", "unknown"]
ElectionState = Literal["healthy", "flapping", "stale", "released", "abandoned", "unknown"]

WORST_FIRST: dict[Status, int] = {"critical": 0, "warning": 1, "unknown": 2, "settling": 3, "healthy": 4, "info": 5}


class Evidence(Record, frozen=True):
    source: str
    at: float
    """When the fact happened or was seen, or 0 if the fact has no time."""
    text: str
    node: str = ""
    """The node that the evidence is from. It is set only in a finding that several nodes share."""

    def __str__(self) -> str:
        return f"{self.node}: {self.text}" if self.node else self.text


class Link(Record, frozen=True):
    """An object in a deadlock, with the objects that it waits for."""

    text: str
    waits_for: tuple["Link", ...] = ()


class Step(Record, frozen=True):
    """One step of a way out, for the SRE to run. Its commands get their context when they are shown."""

    text: str
    commands: tuple[str, ...] = ()
    undo: tuple[str, ...] = ()
    done: bool = False


class Cause(Record, frozen=True):
    """The error of the lowest broken object, in that object's own words."""

    object: str
    """The object, as 'Kind namespace/name'."""
    text: str
    lead: str = ""
    """The words that introduce the quote, such as "The driver keeps crashing". Without them, no sentence is shown."""
    place: str = ""
    """The pod and the container, where `lead` does not name them."""
    meaning: str = ""
    """What the error means, where a profile knows the error."""

    @property
    def sentence(self) -> str:
        place = f" ({self.place})" if self.place else ""
        return f"{self.lead}: {in_quotes(self.text)}{place}. {self.meaning}".strip() if self.lead else ""


class Account(Record, frozen=True):
    """What is wrong in one place, in parts. The texts are whole sentences."""

    text: str = ""
    """The observed fault, such as a count that is too low."""
    cause: Cause | None = None
    impact: tuple[str, ...] = ()
    """What follows from the cause."""
    notes: tuple[str, ...] = ()
    """Other facts about the same place, which are neither cause nor effect."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.text, self.cause.sentence if self.cause else "", *self.impact, *self.notes)))

    def because(self, reason: "Account") -> "Account":
        """Returns the account with a deeper reason in front. The observed fault becomes an impact of that reason."""
        seen = (self.text, self.cause.sentence if self.cause and reason.cause else "", *self.impact)
        impact = (*reason.impact, *filter(None, seen))
        return Account(reason.text, reason.cause or self.cause, impact, (*reason.notes, *self.notes))

    def with_impact(self, sentence: str) -> "Account":
        return replace(self, impact=(*self.impact, sentence)) if sentence else self

    def with_note(self, sentence: str) -> "Account":
        return replace(self, notes=(*self.notes, sentence)) if sentence else self


class NodeDetail(Record, frozen=True):
    """One node's share of a finding."""

    node: str
    severity: Severity
    account: Account
    advice: str


class RecentChange(Record, frozen=True):
    """A change that was made shortly before a finding began. The change is a suspect, and no proof."""

    at: float
    text: str
    undo: str = ""
    """A command that reverses the change. The context's flags are added when the command is shown."""


class Maintenance(Record, frozen=True):
    """Somebody else's work on a node."""

    actor: str
    state: str
    since: float = 0


class Workload(Record, frozen=True):
    """A job that a finding or a plan concerns. The figures are of the whole job, on all nodes."""

    kind: str
    namespace: str
    name: str
    pods: int = 0
    devices: int = 0
    """How many devices the job's unfinished pods hold or want."""
    nodes: int = 0
    waiting: int = 0
    """How many of the job's pods wait because of the finding."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Wait(Record, frozen=True):
    """Why some pods have no node."""

    reason: str
    """A short word that never changes. docs/workloads.md lists them."""
    text: str
    advice: str = ""
    status: Status = "info"
    findings: tuple[str, ...] = ()
    """The ids of the findings whose lost devices explain the wait."""
    nodes: tuple[str, ...] = ()
    """The nodes that should have the pod's devices, where no other finding names them."""


class Finding(Record, frozen=True, kw_only=True):
    """A fault with its cause and next step. Rules give a finding for each node or lock, and equal ids are merged."""

    id: str
    """The code and the cause. The id stays while the cause lasts, whatever the severity, the wording or the nodes."""
    code: str
    severity: Severity
    title: str = ""
    """What is wrong, in words that are true of each of the nodes."""
    account: Account = Account()
    witness: str = field(default="", name="hardware_node")
    """The node that `account`, `hardware` and `physical` describe."""
    details: tuple[NodeDetail, ...] = ()
    """What each of the first nodes shows. It is empty unless several nodes have each been judged."""
    advice: str = ""
    action: Remedy | None = None
    since: float = 0
    nodes: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    starved: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    chain: tuple[Link, ...] = ()
    steps: tuple[Step, ...] = ()
    pod: str = ""
    """The key of the pod whose log tells most."""
    container: str = ""
    """The container of `pod` whose log is meant, where that is known."""
    shared: str = ""
    """What the finding's nodes have that no working node has, in a sentence."""
    log_read: bool = False
    """Whether the blamed pod's log was read. Logs are read for only a few nodes of each cause."""
    workloads: tuple[Workload, ...] = ()
    """The jobs that the finding hits, the largest first. A very long list is cut short."""
    bad_holders: tuple[str, ...] = ()
    """The pods that are known to hold an unhealthy device."""
    hardware: tuple[HardwareFault, ...] = ()
    physical: tuple[PhysicalDevice, ...] = ()
    failed_devices: tuple[str, ...] = ()
    """The ids of the witness's devices on which a test failed."""
    changes: tuple[RecentChange, ...] = ()
    """What changed just before the finding began, the newest change first."""
    shown_summary: str = field(default="", name="summary")
    shown_detail: str = field(default="", name="detail")
    shown_cause: Cause | None = field(default=None, name="cause")
    """The three `shown_` fields are set only in a recording, which keeps the sentences that were on screen."""

    @property
    def cause(self) -> Cause | None:
        return self.account.cause

    @property
    def summary(self) -> str:
        return self.summary_on(self.nodes)

    def summary_on(self, nodes: Collection[str]) -> str:
        place = count(len(nodes), "node") if len(nodes) > 1 else "".join(nodes)
        return f"{self.title} on {place}" if place else self.title

    @property
    def detail(self) -> str:
        witness = f"{self.witness}:" if self.details and str(self.account) else ""
        return " ".join(filter(None, (witness, str(self.account), self.shared)))

    @property
    def traits(self) -> Traits:
        return traits_of(self.code)

    @property
    def alarming(self) -> bool:
        return self.severity != "info"


class Device(Record, frozen=True, kw_only=True):
    """One resource on one node. A count is None where it is unknown, or where the node does not list the resource."""

    node: str
    resource: str
    capacity: int | None
    allocatable: int | None
    in_use: int | None
    status: Status
    verdict: str
    registration: Registration = "unknown"
    socket: SocketState = "unknown"
    socket_observed: bool = False
    plugin: str = ""
    """The key of the plugin's pod on this node."""
    plugin_state: str = ""
    plugin_since: float = 0
    candidates: tuple[str, ...] = ()
    """The keys of the pods that could each be the plugin, where that is ambiguous."""
    profile: str = ""
    was: int | None = None
    """The most that was allocatable before a drop that has not been made good."""
    since: float = 0
    finding: Finding | None = None
    maintenance: Maintenance | None = None
    usable: int = 0
    """How many devices are free, or 0 if the node takes no new pods."""
    broken_link: str = ""
    """The name of the part beneath the plugin that is blamed, or "" if there is none."""
    idle: int = 0
    """How many allocatable devices no pod holds, even if the node takes no new pods."""
    should_have: int = 0
    """How many devices the node should have. This is set only for a row with a loss, and only if a source says."""
    physical: tuple[PhysicalDevice, ...] = ()
    exporter: str = ""
    """The key of the pod that exports the metrics of these devices."""
    brief: str = ""
    """The verdict in a few words, for a table."""
    lacks_data: bool = False
    """The status is unknown because something could not be read, and not because a zero may be meant."""

    @property
    def key(self) -> tuple[str, str]:
        return self.node, self.resource

    @property
    def expected(self) -> int | None:
        """How many devices the node should have, or None if the node has none and nothing says."""
        return max(self.should_have, self.was or 0, self.capacity or 0) or (0 if self.status == "info" else None)

    @property
    def cause_key(self) -> tuple[str, str, str]:
        """A key that is equal for the resources of a node that have the same fault, so that a table can fold them."""
        return self.finding.id if self.finding else self.plugin, self.status, self.brief

    @property
    def only_pods_fail(self) -> bool:
        """The plugin is well, and the row's finding is about the pods on its node."""
        return self.finding is not None and self.finding.traits.about == "pods"

    @property
    def has_own_fault(self) -> bool:
        return self.finding is not None and self.finding.alarming and not self.only_pods_fail

    @property
    def counts(self) -> str:
        return "none" if self.capacity is None else f"{self.capacity}/{self.allocatable}"


class Election(Record, frozen=True, kw_only=True):
    kind: str
    namespace: str
    name: str
    holder: str
    duration: int
    state: ElectionState
    verdict: str
    renewed: float = 0
    """When the lock was last renewed, by the console's clock if the console saw the renewal."""
    renewal_seen: bool = False
    changes: tuple[float, ...] = ()
    pod: str = ""
    node: str = ""
    restarts: int | None = None
    vital: bool = False
    """Whether the election belongs to a device operator or to the control plane."""
    finding: Finding | None = None
    stable_since: float = 0
    """Since when the present leader has held the lock without a loss, or 0 if there is no leader."""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    def unwatched(self) -> "Election":
        return replace(
            self, state="unknown", verdict="The console's watch is down, so renewals cannot be seen.", stable_since=0
        )


class Component(Record, frozen=True, kw_only=True):
    """A row of the Operators screen."""

    kind: str
    name: str
    status: Status
    state: str
    detail: str = ""
    finding: Finding | None = None

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"
