"""Reading afresh the objects that a plan is made from. A watch may be behind."""

from contextlib import aclosing
from http import HTTPStatus

import msgspec

from console.errors import ConsoleError
from console.kube.api import KubeError, Params, Reader, Refused
from console.model.nodes import Node
from console.model.workloads import DaemonSet
from console.planning.facts import Budget, Resident
from console.sources.kinds import DAEMONSETS, NODES, PODS, UNREADABLE, Kind
from console.sources.listing import PAGE, answer, pages
from console.sources.wire.meta import LabelSelector, Wire, WireObject
from console.sources.wire.nodes import WireNode
from console.sources.wire.workloads import WireDaemonSet, WirePod

BUDGETS = Kind("PodDisruptionBudget", "poddisruptionbudgets", WireObject, "policy")


class BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Wire, frozen=True):
    disruptions_allowed: int = 0


class WireBudget(WireObject, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


async def read_node(reader: Reader, name: str) -> Node | None:
    try:
        return answer(await reader.get(NODES.path(name=name)), WireNode).record()
    except Refused as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


async def _list(reader: Reader, kind: Kind, namespace: str, params: Params, size: int = PAGE) -> list[msgspec.Raw]:
    async with aclosing(pages(reader, kind, kind.path(namespace), params, size)) as each_page:
        return [raw async for page in each_page for raw in page.items or ()]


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
        return answer(await reader.get(DAEMONSETS.path(*key.split("/"))), WireDaemonSet).record()
    except Refused as error:
        return None if error.status == HTTPStatus.NOT_FOUND else str(error)


async def read_budgets(reader: Reader, residents: tuple[Resident, ...]) -> tuple[Budget, ...] | None:
    try:
        namespaces = sorted({each.pod.namespace for each in residents})
        found = [
            answer(bytes(raw), WireBudget) for name in namespaces for raw in await _list(reader, BUDGETS, name, {})
        ]
    except KubeError:
        return None
    return tuple(
        Budget(
            each.metadata.namespace,
            each.metadata.name,
            each.spec.selector.selector() if each.spec.selector else None,
            each.status.disruptions_allowed,
        )
        for each in found
    )


def _resident(wire: WirePod) -> Resident:
    meta = wire.metadata
    owner = meta.controller
    return Resident(
        wire.record(),
        meta.labels or {},
        daemonset=owner is not None and (owner.api_version, owner.kind) == ("apps/v1", "DaemonSet"),
        mirror=meta.annotations is not None and meta.annotations.mirror is not None,
        empty_dir=any(volume.empty_dir is not None for volume in wire.spec.volumes or ()),
    )
