"""Reading afresh the objects that a plan is made from. A watch may be behind."""

from collections.abc import Iterable
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import TypeVar

import msgspec

from console.errors import ConsoleError
from console.kube.api import KubeError, Params, Reader, Refused
from console.model.nodes import Node
from console.model.statuses import JobKey, ObjectStatus
from console.model.workloads import DaemonSet, Pod
from console.planning.device_test import PriorityClass
from console.planning.facts import DRAIN_ANNOTATION, Budget, DrainNote, Resident
from console.planning.machines import MACHINES
from console.profiles import Profiles, watched_kinds
from console.sources.kinds import DAEMONSETS, LEASES, NODES, PODS, UNREADABLE, Kind, status_kind
from console.sources.live.listing import PAGE, answer, pages
from console.sources.wire.locks import NODE_LEASES, WireLease
from console.sources.wire.meta import LabelSelector, Wire, WireObject, seconds
from console.sources.wire.nodes import WireNode
from console.sources.wire.statuses import WireStatus
from console.sources.wire.workloads import WireDaemonSet, WirePod

T = TypeVar("T")

BUDGETS = Kind("PodDisruptionBudget", "poddisruptionbudgets", WireObject, "policy")
PRIORITY_CLASSES = Kind("PriorityClass", "priorityclasses", WireObject, "scheduling.k8s.io", namespaced=False)


class BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Wire, frozen=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class WireBudget(WireObject, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()

    def budget(self) -> Budget:
        spec, status = self.spec, self.status
        is_met = 0 < status.desired_healthy <= status.current_healthy
        return Budget(
            self.metadata.namespace,
            self.metadata.name,
            spec.selector.selector() if spec.selector else None,
            status.disruptions_allowed,
            frees_unready=is_met or spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        )


class WirePriorityClass(WireObject, frozen=True):
    value: int = 0
    preemption_policy: str = ""
    global_default: bool = False

    def priority_class(self) -> PriorityClass:
        return PriorityClass(self.metadata.name, self.value, self.preemption_policy != "Never", self.global_default)


async def read_priority_classes(reader: Reader) -> list[PriorityClass] | None:
    try:
        listed = await _list(reader, PRIORITY_CLASSES, "", {})
    except KubeError:
        return None
    return [answer(bytes(raw), WirePriorityClass).priority_class() for raw in listed]


async def read_node(reader: Reader, name: str) -> Node | None:
    wire = await _get(reader, NODES.path(name=name), WireNode)
    return wire.record() if wire else None


async def read_drain_note(reader: Reader, node: str) -> DrainNote | None:
    wire = await _get(reader, NODES.path(name=node), WireNode)
    annotations = (wire and wire.metadata.annotations) or {}
    try:
        return msgspec.json.decode(annotations[DRAIN_ANNOTATION], type=DrainNote)
    except (KeyError, msgspec.DecodeError, RecursionError):
        return None


async def read_nodes(reader: Reader) -> list[Node]:
    return [answer(bytes(raw), WireNode).record() for raw in await _list(reader, NODES, "", {})]


async def read_pod(reader: Reader, pod: Pod) -> Pod | None:
    wire = await _get(reader, PODS.path(pod.namespace, pod.name), WirePod)
    return wire.record() if wire else None


async def read_heartbeat(reader: Reader, node: str) -> float | None:
    """Returns when the kubelet last renewed its Lease, by the node's clock, or None if the Lease cannot be read."""
    try:
        leases = await _list(reader, LEASES, NODE_LEASES, {"fieldSelector": f"metadata.name={node}"})
    except Refused:
        return None
    return seconds(answer(bytes(leases[0]), WireLease).spec.renew_time) if leases else None


async def read_residents(reader: Reader, node: str, namespaces: tuple[str, ...], page: int) -> tuple[Resident, ...]:
    params, residents = {"fieldSelector": f"spec.nodeName={node}"}, []
    for namespace in namespaces or ("",):
        for raw in await _list(reader, PODS, namespace, params, page):
            try:
                residents.append(_resident(msgspec.json.decode(raw, type=WirePod)))
            except UNREADABLE as error:
                raise ConsoleError(f"a pod on {node} cannot be read, so no plan can be trusted: {error}") from None
    return tuple(residents)


async def read_daemonset(reader: Reader, key: str) -> DaemonSet | str | None:
    try:
        wire = await _get(reader, DAEMONSETS.path(*key.split("/")), WireDaemonSet)
    except Refused as error:
        return str(error)
    return wire.record() if wire else None


async def read_budgets(reader: Reader, residents: tuple[Resident, ...]) -> tuple[Budget, ...] | None:
    budgets = []
    try:
        for namespace in sorted({each.pod.namespace for each in residents}):
            budgets += [answer(bytes(raw), WireBudget).budget() for raw in await _list(reader, BUDGETS, namespace, {})]
    except KubeError:
        return None
    return tuple(budgets)


async def read_machines(
    reader: Reader, profiles: Profiles, residents: Iterable[Resident]
) -> dict[JobKey, ObjectStatus]:
    """Reads the virtual machines of the pods. A namespace in which they cannot be read is left out."""
    jobs, machines = {each.pod.job_key for each in residents if each.pod.job_key.kind == "VMI"}, {}
    if (watched := watched_kinds(profiles).get(MACHINES)) is None:
        return {}
    kind = status_kind(watched, "v1", namespaced=True)
    for namespace in sorted({job.namespace for job in jobs}):
        with suppress(KubeError, *UNREADABLE):
            listed = (
                answer(bytes(raw), WireStatus).as_kind(watched) for raw in await _list(reader, kind, namespace, {})
            )
            machines.update({each.job_key: each for each in listed if each.job_key in jobs})
    return machines


async def read_guard(reader: Reader, pod: Pod) -> str:
    """The name of the disruption budget that guards the pod now, or nothing if that cannot be read."""
    try:
        wire = await _get(reader, PODS.path(pod.namespace, pod.name), WirePod)
    except KubeError:
        return ""
    if wire is None:
        return ""
    resident = _resident(wire)
    return next((each.name for each in await read_budgets(reader, (resident,)) or () if each.guards(resident)), "")


async def _get(reader: Reader, path: str, schema: type[T]) -> T | None:
    try:
        return answer(await reader.get(path), schema)
    except Refused as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


async def _list(reader: Reader, kind: Kind, namespace: str, params: Params, size: int = PAGE) -> list[msgspec.Raw]:
    async with aclosing(pages(reader, kind, kind.path(namespace), params, size)) as each_page:
        return [raw async for page in each_page for raw in page.items or ()]


def _resident(wire: WirePod) -> Resident:
    meta = wire.metadata
    owner = meta.controller
    return Resident(
        wire.record(),
        meta.labels or {},
        daemonset=owner is not None and (owner.api_version, owner.kind) == ("apps/v1", "DaemonSet"),
        mirror=meta.annotations is not None and meta.annotations.mirror is not None,
        empty_dir=any(volume.empty_dir is not None for volume in wire.spec.volumes or ()),
        runtime_class=wire.spec.runtime_class_name,
    )
