"""Planning a test: which devices a pod can have without taking any from a job, and how the pod must ask."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from shlex import join
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.devices.facts.plugins import dra_driver
from console.model.device_tests import TEST_ANNOTATION
from console.model.findings import Device
from console.model.nodes import DeviceClass
from console.model.workloads import Pod
from console.planning.facts import Facts, other_automation
from console.planning.plan import Fate, Permission, PodOrder, Request, Task
from console.planning.plugin_choice import rows_named
from console.profiles import family_of, like, profile_named, selected
from console.profiles.device_tests import KnownTest, OwnCommand
from console.text.phrases import listing

MOST_CLAIMED = 32
"""A ResourceClaim can hold this many devices."""
OWN_COMMAND_TIME = 1500
"""The seconds that a user's own command gets beyond the action's default."""
LEFT_BEHIND_AFTER = 120

_UNKNOWN = KnownTest()


class PriorityClass(NamedTuple):
    name: str
    value: int
    preempts: bool
    is_default: bool


class Setting(NamedTuple):
    """What the configuration and the cluster say about any test pod, whatever its node."""

    namespace: str
    image: str
    commands: Mapping[str, OwnCommand]
    """The user's own commands, by a pattern for the resource."""
    priority_classes: Sequence[PriorityClass] | None
    """The cluster's PriorityClasses, or None if they cannot be read."""
    device_classes: Sequence[DeviceClass]
    working: Sequence[Pod]
    """A Ready pod of each job that uses devices, on any node."""
    with_files: Collection[str]
    """The resources for which an earlier test, on any node, has opened a device file."""


def plan_tests(request: Request, facts: Facts, setting: Setting) -> list[Task]:
    """Returns a task for each resource. Unless resources are named, those that a profile can test are preferred."""
    node, rows = facts.node, rows_named(facts.devices, request.resources)
    if not rows:
        has = listing([row.resource for row in facts.devices], 6)
        refusal = f"The node has no {listing(request.resources)}. It has {has}." if has else "The node has no devices."
        return [Task(node=node.name, node_uid=node.uid, refusal=refusal)]
    if not request.resources:
        rows = [row for row in rows if row.status != "info" or row.allocatable] or rows
        known = [row for row in rows if _known_test(facts, row) is not _UNKNOWN]
        rows = known if any(row.allocatable for row in known) else rows
    return [_task(facts, row, _order(request, facts, row, setting), setting) for row in rows]


def _known_test(facts: Facts, row: Device) -> KnownTest:
    family = family_of(facts.profiles, row.resource, profile_named(facts.profiles, row.profile))
    entries = (each for profile in family for each in profile.test if like(row.resource, each.resources))
    return next(
        (each for each in entries if not each.node_labels or selected(facts.node.labels, each.node_labels)), _UNKNOWN
    )


def _order(request: Request, facts: Facts, row: Device, setting: Setting) -> PodOrder:
    known, is_claimed = _known_test(facts, row), "/" not in row.resource
    if known is _UNKNOWN and row.resource in setting.with_files:
        known = KnownTest(files=(".*",))
    configured = next((each for name, each in setting.commands.items() if like(row.resource, [name])), known)
    own = request.own if request.own.image else replace(configured, command=request.own.command or configured.command)
    if is_claimed:
        free = min(row.idle, MOST_CLAIMED)
    else:
        held = sum((each.pod.requests or {}).get(row.resource, 0) for each in facts.residents if not each.pod.finished)
        free = max(0, facts.node.allocatable.get(row.resource, 0) - held)
    classes = [each.name for each in setting.device_classes if is_claimed and each.driver == row.resource]
    return PodOrder(
        resource=row.resource,
        amount=free if known.asks == "all" else min(free, 1),
        total=1 if known.asks == "slot" else row.capacity or 0,
        namespace=setting.namespace,
        image=own.image or setting.image,
        command=own.command,
        known=known,
        device_class=min(classes, key=lambda name: (name != row.resource, name), default=""),
        runtime_class=_runtime_class(facts, row, setting.working),
        priority_class=_humblest(setting.priority_classes or ()),
    )


def _runtime_class(facts: Facts, row: Device, working: Sequence[Pod]) -> str:
    """Returns the RuntimeClass of the node's working device pods, or else of other nodes', or else of the plugin."""
    for pods in ([each.pod for each in facts.residents if each.pod.ready], working):
        users = (pod for pod in pods if _uses(pod, row.resource) and not (pod.is_test or pod.agent))
        if classes := Counter(pod.job.runtime_class for pod in users if pod.job):
            return classes.most_common(1)[0][0]
    return next((each.runtime_class for each in facts.residents if each.pod.key == row.plugin), "")


def _uses(pod: Pod, resource: str) -> bool:
    return resource in (pod.requests or ()) if "/" in resource else pod.has_claims


def _humblest(classes: Sequence[PriorityClass]) -> str:
    """Returns a PriorityClass with which the pod can preempt no other pod, or "" if a pod without a class cannot."""
    lowest = min(classes, key=lambda each: each.value, default=None)
    if lowest is None or (lowest.value >= 0 and not any(each.is_default for each in classes)):
        return ""
    if lowest.value <= 0:
        return lowest.name
    return min(classes, key=lambda each: (each.preempts, each.value)).name


def _obstacle(facts: Facts, row: Device, order: PodOrder, setting: Setting) -> str:
    """Says why no pod may be started now, or returns "" if one may."""
    if facts.node.ready is False:
        return "The node is not Ready."
    if not row.allocatable:
        return "No device is allocatable."
    if not order.amount:
        return "Every device is in use, and a test takes none from a job. Cordon the node, and wait or drain it."
    if "/" not in row.resource and not (
        order.device_class and dra_driver(facts.profiles, row.resource)[1].replaces_plugin
    ):
        return "No DeviceClass gives a plain claim these devices."
    if facts.node.cordoned:
        return ""
    if setting.priority_classes is None:
        return "PriorityClasses cannot be read, so the pod might preempt a job. Cordon the node first."
    schedulers = {pod.job.scheduler for pod in setting.working if pod.job and _uses(pod, row.resource)}
    if others := sorted(schedulers - {"", "default-scheduler"}):
        return f"{listing(others)} could give a job the same devices at the same moment. Cordon the node first."
    return ""


def _task(facts: Facts, row: Device, order: PodOrder, setting: Setting) -> Task:
    task = Task(node=facts.node.name, node_uid=facts.node.uid, order=order, devices=(row,))
    if obstacle := _obstacle(facts, row, order, setting):
        return replace(task, method="skip", effect=obstacle)
    work = f"runs {join(order.command)}" if order.command else "tries to use what it gets"
    through = f" through the DeviceClass {order.device_class}" if order.device_class else ""
    left = _left_behind(facts, order.namespace)
    notes = (
        "The pod has no capabilities and no token. It is removed when the test ends or is stopped.",
        f"The pod takes the RuntimeClass {order.runtime_class}, as the pods that work do." * bool(order.runtime_class),
        f"The pod takes the PriorityClass {order.priority_class}, to preempt no job." * bool(order.priority_class),
        "New jobs wait for these devices until the test ends." * (not facts.node.cordoned),
        f"A pass or a failure is written to the node, in an annotation under {TEST_ANNOTATION}.",
        f"This also removes what earlier tests left: {listing([fate.pod.key for fate in left])}." * bool(left),
    )
    return replace(
        task,
        method="test",
        effect=f"Run a pod of {order.image} in {order.namespace} that asks for {order.amount} of "
        f"{row.capacity} {row.resource}{through}, and {work}.",
        risks=tuple(other_automation(facts)),
        notes=tuple(filter(None, notes)),
        period=OWN_COMMAND_TIME if order.command else 0,
        fates=left,
        permissions=(
            *(Permission(verb, "pods", order.namespace) for verb in ("create", "get", "delete")),
            Permission("get", "pods/log", order.namespace),
            *[Permission("create", "resourceclaims.resource.k8s.io", order.namespace)] * bool(order.device_class),
        ),
    )


def _left_behind(facts: Facts, namespace: str) -> tuple[Fate, ...]:
    """The ended test pods of a console that was killed before it could remove them."""
    ours = (each.pod for each in facts.residents if each.pod.is_test and each.pod.namespace == namespace)
    ends = (
        (pod, max([pod.created, *(each.last_exit.at for each in pod.containers if each.last_exit)])) for pod in ours
    )
    return tuple(Fate(pod, "evict") for pod, at in ends if pod.finished and at < facts.at - LEFT_BEHIND_AFTER)
