"""Pods and their controllers."""

import re

from console.model.nodes import Counts, Node, Taint, spelled_taints
from console.model.record import Object, Record
from console.model.selectors import Requirement, Selector, matches, spelled
from console.model.statuses import Condition, JobKey, ObjectStatus

# The DaemonSet controller adds tolerations for these to every pod.
_ALWAYS_TOLERATED = {
    f"node.kubernetes.io/{name}"
    for name in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
}
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]+)")
_REFUSALS = ("UnexpectedAdmissionError", "TopologyAffinityError")
# Endings of the labels that every worker has, or that say where it stands.
_NOT_ABOUT_HARDWARE = (
    *(f"kubernetes.io/{name}" for name in ("os", "arch", "role", "region", "zone")),
    *(f"kubernetes.io/{role}" for role in ("worker", "node", "compute", "agent")),
    *(f"kubernetes.azure.com/{name}" for name in ("cluster", "mode", "role")),
    "/compute-type",
)


class Exit(Record, frozen=True):
    code: int = 0
    reason: str = ""
    started: float = 0
    at: float = 0
    message: str = ""


class Container(Record, frozen=True):
    name: str
    running_since: float = 0
    waiting: str = ""
    message: str = ""
    restarts: int = 0
    last_exit: Exit | None = None


class HostAccess(Record, frozen=True):
    """A pod's write access to the kubelet's directories. A pod with such access may be a device plugin."""

    paths: tuple[str, ...]
    containers: tuple[str, ...] = ()
    """The containers that mount one of the paths."""
    labels: tuple[tuple[str, str], ...] = ()
    image: str = ""
    mentions: tuple[str, ...] = ()
    """The container's arguments that have the form of a resource name."""
    config_maps: tuple[str, ...] = ()
    prefix: str = ""
    """The value of the plugin's --resource-prefix argument."""


class Agent(Record, frozen=True):
    """The facts about a DaemonSet's pod by which the pod can be recognised as a part of a driver stack."""

    labels: tuple[tuple[str, str], ...] = ()
    image: str = ""
    startup: int = 0
    """How many seconds the pod's startup probe allows."""


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self._accepts(taint.value))
        )

    def _accepts(self, value: str) -> bool:
        if self.operator in ("Gt", "Lt"):
            return Requirement("value", self.operator, (self.value,)).holds({"value": value})
        return self.value == value


class Placement(Record, frozen=True):
    selector: Selector = ()
    terms: tuple[Selector, ...] = ()
    """Required node affinity, of which one must match. The node's name is the label `metadata.name`."""
    tolerations: tuple[Toleration, ...] = ()

    @property
    def targeted(self) -> bool:
        """Whether the placement asks for particular nodes by label, which suggests that those have devices."""
        return any(
            need.operator in ("In", "Exists") and not need.key.endswith(_NOT_ABOUT_HARDWARE)
            for selector in (self.selector, *self.terms)
            for need in selector
        )

    def selects(self, node: Node) -> bool:
        """Whether the node's labels fit the selector and the affinity. Taints are not considered."""
        return not self.mismatch(node)

    def obstacle(self, node: Node) -> str:
        """Says why a DaemonSet's new pod cannot run on the node, or returns "" if the pod can."""
        if mismatch := self.mismatch(node):
            return mismatch
        taints = [each for each in self.untolerated(node) if each.key not in _ALWAYS_TOLERATED]
        return f"it does not tolerate {spelled_taints(taints)}" if taints else ""

    def untolerated(self, node: Node) -> list[Taint]:
        blocking = (taint for taint in node.taints if taint.effect != "PreferNoSchedule")
        return [taint for taint in blocking if not any(toleration.covers(taint) for toleration in self.tolerations)]

    def mismatch(self, node: Node) -> str:
        """Says which required label the node lacks, or returns "" if the node's labels fit."""
        for need in self.selector:
            if not need.holds(node.labels):
                has = f"{need.key}={node.labels[need.key]}" if need.key in node.labels else "no such label"
                return f"it needs {need}, and the node has {has}"
        if self.terms:
            labels = {**node.labels, "metadata.name": node.name}
            if not any(term and matches(term, labels) for term in self.terms):
                return f"its node affinity needs {' or '.join(map(spelled, self.terms))}"
        return ""


class Job(Record, frozen=True):
    """The job that a pod belongs to, under the kind and the name that its users know."""

    kind: str
    name: str
    queue: str = ""
    labels: tuple[tuple[str, str], ...] = ()
    """The labels that all the job's pods share. One of the labels may name the job's team."""
    containers: tuple[str, ...] = ()
    """The pod's containers that use its devices. The other containers are sidecars."""
    image: str = ""
    runtime_class: str = ""
    scheduler: str = ""


class Scheduling(Record, frozen=True):
    """The scheduling constraints of a device pod. They are kept only for as long as the pod has no node."""

    placement: Placement = Placement()
    scheduler: str = ""
    gates: tuple[str, ...] = ()
    tried: bool = True
    """Whether any scheduler has written the pod's PodScheduled condition."""
    cpu: float = 0
    memory: int = 0
    nominated: str = ""
    """The node on which the scheduler is preempting other pods for this pod."""
    group: str = ""
    """The gang that the pod belongs to, in Kubernetes' own gang scheduling."""
    claims: tuple[str, ...] = ()
    """The ResourceClaims and the ResourceClaimTemplates that the pod's spec names."""


class Pod(Object, frozen=True, tag="pod"):
    uid: str = ""
    node: str = ""
    owner_kind: str = ""
    workload: str = ""
    """The name of the pod's Deployment or other controller, or else the pod's own name."""
    created: float = 0
    deleted: float = 0
    """When the grace period of the pod's deletion ends, or 0 if the pod is not being deleted."""
    phase: str = ""
    reason: str = ""
    message: str = ""
    failed_at: float = 0
    ready: bool = False
    host_network: bool = False
    containers: tuple[Container, ...] = ()
    held_by: Container | None = None
    """The init container that has not finished."""
    requests: Counts | None = None
    unhealthy: tuple[tuple[str, str], ...] = ()
    """The resource and the id of each of the pod's devices that the kubelet calls unhealthy."""
    health_messages: tuple[tuple[str, str], ...] = ()
    """The id of each unhealthy device of which the driver says more, with the driver's words."""
    host: HostAccess | None = None
    agent: Agent | None = None
    ready_changed: float = 0
    """When the pod last became Ready or stopped being Ready. This is kept only for a DaemonSet's pod."""
    elects: bool = False
    """Whether the pod's arguments turn leader election on."""
    has_claims: bool = False
    claims: tuple[str, ...] = ()
    """The names of the pod's ResourceClaims, as far as they have been made."""
    job: Job | None = None
    """`job`, `scheduling` and `placed` are kept only for a pod that uses devices. The first release had none."""
    scheduling: Scheduling | None = None
    placed: float = 0
    """When the pod was scheduled to its node."""
    device_ids: tuple[str, ...] = ()
    """The ids of the devices that the pod holds, where its status or NVSentinel's annotation gives them."""
    ip: str = ""
    """The address of a device pod, by which the logs of its peers name it."""
    networks: tuple[str, ...] = ()
    """The NetworkAttachmentDefinitions that the pod asks Multus for."""
    awaits_networks: bool = False
    """Whether the pod is Pending on a node, and asks Multus for a network, which may need a VF, but no device."""
    is_test: bool = False
    """Whether this is the console's test pod. Such a pod counts only as a holder of devices, and never as a symptom."""

    @property
    def uses_devices(self) -> bool:
        return bool(self.requests or self.has_claims)

    @property
    def job_key(self) -> JobKey:
        if self.job:
            return JobKey(self.job.kind, self.namespace, self.job.name)
        return JobKey(self.owner_kind or "Pod", self.namespace, self.workload or self.name)

    @property
    def claim_keys(self) -> list[str]:
        return [f"{self.namespace}/{name}" for name in self.claims]

    @property
    def is_unscheduled(self) -> bool:
        return not (self.node or self.finished or self.deleted)

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def has_started(self) -> bool:
        """Whether the kubelet admitted the pod and ran one of its containers."""
        return not self.refused and any(each.running_since or each.last_exit for each in self.containers)

    @property
    def refused(self) -> bool:
        if self.phase != "Failed":
            return False
        return self.reason in _REFUSALS or self.reason.removeprefix("OutOf") in (self.requests or ())

    @property
    def starved_of(self) -> list[str]:
        """The pod's resources of which the scheduler says that there are not enough."""
        if self.node or self.finished or not self.requests:
            return []
        lacking = {name.rstrip(".") for name in _INSUFFICIENT.findall(self.message)}
        return [resource for resource in self.requests if resource in lacking]

    def container(self, name: str) -> Container | None:
        return next((each for each in (self.held_by, *self.containers) if each and each.name == name), None)

    @property
    def all_restarts(self) -> int:
        """The restarts of the pod's containers, plus those of the init container that has not finished."""
        return self.restarts + (self.held_by.restarts if self.held_by else 0)

    @property
    def restarts(self) -> int:
        return sum(container.restarts for container in self.containers)


class Controller(Object, frozen=True):
    deleted: float = 0
    desired: int = 0
    ready: int = 0
    updated: int = 0


class Deployment(Controller, frozen=True, tag="deployment"):
    refusal: Condition | None = None
    """The ReplicaFailure condition, while the API server refuses the Deployment's new pods."""
    labels: tuple[tuple[str, str], ...] = ()
    """The labels of the Deployment's pods. They are kept only while no pod is ready."""
    as_job: ObjectStatus | None = None
    """The Deployment as a job, if its pods ask for devices."""


Images = tuple[tuple[str, str], ...]
"""Each container's name and image."""


class DaemonSet(Controller, frozen=True, tag="daemonset"):
    uid: str = ""
    created: float = 0
    selector: Selector = ()
    placement: Placement = Placement()
    host: HostAccess | None = None
    rebooting: tuple[tuple[str, float], ...] = ()
    """The nodes that hold kured's reboot lock on this DaemonSet, each with the time when it took the lock."""
    images: Images = ()
    generation: int = 0
    owner: str = ""
    """The operator's object that owns the DaemonSet, as 'Kind name'. That operator would undo a change by hand."""
    owner_group: str = ""
    """The API group of `owner`."""


class Revision(Record, frozen=True):
    number: int
    at: float
    """When this revision last became the DaemonSet's newest."""
    images: Images = ()
    changed: tuple[str, ...] = ()
    """The names of the fields, other than images, in which its template differs from the revision before."""
    is_rollback: bool = False
    is_restart: bool = False
    """Whether the revision differs from the one before only in the stamp of `kubectl rollout restart`."""


class Revisions(Object, frozen=True, tag="revisions"):
    """A DaemonSet's newest templates, oldest first, from its ControllerRevisions. It has the DaemonSet's name."""

    generation: int = 0
    """The DaemonSet's generation at the time when the revisions were read."""
    revisions: tuple[Revision, ...] = ()
