"""The part of a cluster that decides one job's verdict, for `why`. Reading only that takes a fraction of the time."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import Raw

from console.kube.api import KubeError, Reader
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import Profiles, watched_kinds
from console.sources.kinds import NODES, PODS, UNREADABLE, Kind
from console.sources.live.discovery import Discovery
from console.sources.live.listing import Page, answer
from console.sources.live.reflector import Bare
from console.state.peers import INSTANCE_TYPE

T = TypeVar("T", Node, Pod)
MOST_NODES = 32
LIKE_NODES = 8
"""How many other nodes are read, for the rules and the clues that compare with what works."""
_OF_A_DEPLOYMENT = "pod-template-hash"


class Focus(NamedTuple):
    namespace: str
    nodes: list[Node]
    pods: list[Pod]
    """The pods of the namespace, of the nodes, and of the operators whose agents run on those nodes."""


async def focus_on(reader: Reader, profiles: Profiles, namespace: str, name: str) -> Focus | None:
    """Reads what surrounds the pod or job of that name. Returns None if only the whole cluster can explain it."""
    try:
        namespace = namespace or await _namespace_of(reader, profiles, name)
        return await _surroundings(reader, namespace, name) if namespace else None
    except (KubeError, *UNREADABLE):  # the look at the whole cluster reports such a failure
        return None


async def _items(reader: Reader, kind: Kind, namespace: str = "", fields: str = "", labels: str = "") -> list[Raw]:
    # Version 0 is answered from the server's cache, where a selector costs little.
    query = {"resourceVersion": "0", "fieldSelector": fields, "labelSelector": labels}
    body = await reader.get(kind.path(namespace), {name: value for name, value in query.items() if value})
    return answer(body, Page).items or []


def _records(kind: Kind, record: type[T], *lists: Iterable[Raw]) -> list[T]:
    return [each for items in lists for raw in items if isinstance(each := kind.read(raw), record)]


async def _namespace_of(reader: Reader, profiles: Profiles, name: str) -> str:
    """Returns the only namespace that has a pod or a job of that name, or "" if there are several or none."""
    discovery, jobs = Discovery(reader), [each for each in watched_kinds(profiles).values() if each.role == "job"]
    kinds = await asyncio.gather(*map(discovery.kind, ("deployments.apps", *(each.resource for each in jobs))))
    lists = await asyncio.gather(
        *(_items(reader, kind, "", f"metadata.name={name}") for kind in (PODS, *kinds) if kind)
    )
    found = {answer(bytes(raw), Bare).metadata.namespace for items in lists for raw in items}
    return found.pop() if len(found) == 1 else ""


async def _surroundings(reader: Reader, namespace: str, name: str) -> Focus | None:
    pods = _records(PODS, Pod, await _items(reader, PODS, namespace))
    named = [pod for pod in pods if name in (pod.name, pod.workload, pod.job_key.name)]
    jobs = {pod.job_key for pod in named}
    own = [pod for pod in pods if pod.job_key in jobs]
    if any(pod.is_unscheduled and not (pod.scheduling and pod.scheduling.gates) for pod in named):
        return None  # such a pod competes for every node
    # The ranks of a job that fails explain each other.
    is_well = all(pod.ready or pod.phase == "Succeeded" for pod in own)
    names = {pod.node for pod in (named if is_well else own) if pod.node}
    if len(names) > MOST_NODES:
        return None
    lists = await asyncio.gather(*(_items(reader, NODES, fields=f"metadata.name={each}") for each in names))
    nodes = _records(NODES, Node, *lists)
    nodes += [each for each in await _like(reader, nodes[0]) if each.name not in names] if nodes else []
    lists = await asyncio.gather(*(_items(reader, PODS, fields=f"spec.nodeName={each.name}") for each in nodes))
    neighbours = _records(PODS, Pod, *lists)
    others = (pod for pod in neighbours if pod.node in names and pod.uses_devices and pod.job_key not in jobs)
    if not is_well and any(not pod.ready and pod.phase != "Succeeded" for pod in others):
        return None  # whether the node is at fault depends on how those jobs fare elsewhere
    homes = {pod.namespace for pod in neighbours if pod.host}
    lists = await asyncio.gather(*(_items(reader, PODS, each, labels=_OF_A_DEPLOYMENT) for each in homes))
    return Focus(namespace, nodes, [*pods, *neighbours, *_records(PODS, Pod, *lists)])


async def _like(reader: Reader, node: Node) -> list[Node]:
    """Returns a few nodes of the same instance type, or any few if the node has none."""
    labels = f"{INSTANCE_TYPE}={node.labels[INSTANCE_TYPE]}" if INSTANCE_TYPE in node.labels else ""
    body = await reader.get(NODES.path(), {"labelSelector": labels, "limit": str(LIKE_NODES)})
    return _records(NODES, Node, answer(body, Page).items or ())
