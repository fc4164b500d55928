"""The part of a cluster that decides one job's verdict, for `why`. Reading only that takes a fraction of the time."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import Raw

from console.kube.api import KubeError, Reader
from console.model.nodes import Node
from console.model.statuses import ObjectStatus
from console.model.workloads import Pod
from console.profiles import Profiles, watched_kinds
from console.sources.kinds import NODES, PODS, UNREADABLE, Kind, status_kind
from console.sources.live.discovery import Discovery
from console.sources.live.listing import Page, answer, cached_items
from console.sources.live.reflector import Bare
from console.state.peers import instance_type_of, order_labels

T = TypeVar("T", Node, Pod, ObjectStatus)
MOST_NODES = 32
LIKE_NODES = 8
"""How many other nodes are read, for the rules and the clues that compare with what works."""
JOBS = "jobs.batch"
_OF_A_DEPLOYMENT = "pod-template-hash"


class Focus(NamedTuple):
    namespace: str
    nodes: list[Node]
    pods: list[Pod]
    """The pods of the namespace, of the nodes, and of the operators whose agents run on those nodes."""
    jobs: list[ObjectStatus]
    """The Jobs that were asked about. Of the others, only those with no pod that has succeeded need reading."""

    def has(self, pods: Iterable[Pod]) -> bool:
        """Whether the nodes of all these pods were read."""
        return {pod.node for pod in pods} <= {"", *(node.name for node in self.nodes)}


async def focus_on(reader: Reader, profiles: Profiles, namespace: str, name: str) -> Focus | None:
    """Reads what surrounds the pod or job of that name. Returns None if only the whole cluster can explain it."""
    try:
        namespace = namespace or await _namespace_of(reader, profiles, name)
        is_possible = namespace and JOBS in watched_kinds(profiles)
        return await _surroundings(reader, profiles, namespace, name) if is_possible else None
    except (KubeError, *UNREADABLE):  # the look at the whole cluster reports such a failure
        return None


def _records(kind: Kind, record: type[T], *lists: Iterable[Raw]) -> list[T]:
    return [each for items in lists for raw in items if isinstance(each := kind.read(raw), record)]


async def _namespace_of(reader: Reader, profiles: Profiles, name: str) -> str:
    """Returns the only namespace that has a pod or a job of that name, or "" if there are several or none."""
    discovery, jobs = Discovery(reader), [each for each in watched_kinds(profiles).values() if each.role == "job"]
    kinds = await asyncio.gather(*map(discovery.kind, ("deployments.apps", *(each.resource for each in jobs))))
    lists = await asyncio.gather(
        *(cached_items(reader, kind, "", f"metadata.name={name}") for kind in (PODS, *kinds) if kind)
    )
    found = {answer(bytes(raw), Bare).metadata.namespace for items in lists for raw in items}
    return found.pop() if len(found) == 1 else ""


async def _surroundings(reader: Reader, profiles: Profiles, namespace: str, name: str) -> Focus | None:
    pods = _records(PODS, Pod, await cached_items(reader, PODS, namespace))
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
    lists = await asyncio.gather(*(cached_items(reader, NODES, fields=f"metadata.name={each}") for each in names))
    nodes = _records(NODES, Node, *lists)
    like = await _like(reader, nodes[0]) if nodes else []
    sizes = {frozenset(each.capacity.items()) for each in (*nodes[:1], *like) if any(each.capacity.values())}
    if len(sizes) > 1 and instance_type_of(nodes[0]):
        return None  # a few nodes cannot tell which count is the usual one
    nodes += [each for each in like if each.name not in names]
    lists = await asyncio.gather(*(cached_items(reader, PODS, fields=f"spec.nodeName={each.name}") for each in nodes))
    neighbours = _records(PODS, Pod, *lists)
    others = (pod for pod in neighbours if pod.node in names and pod.uses_devices and pod.job_key not in jobs)
    if not is_well and any(not pod.ready and pod.phase != "Succeeded" for pod in others):
        return None  # whether the node is at fault depends on how those jobs fare elsewhere
    homes = {pod.namespace for pod in neighbours if pod.host}
    lists = await asyncio.gather(*(cached_items(reader, PODS, each, labels=_OF_A_DEPLOYMENT) for each in homes))
    operators, owners = _records(PODS, Pod, *lists), {name, *(pod.workload for pod in own if pod.owner_kind == "Job")}
    return Focus(namespace, nodes, [*pods, *neighbours, *operators], await _jobs(reader, profiles, namespace, owners))


async def _jobs(reader: Reader, profiles: Profiles, namespace: str, names: set[str]) -> list[ObjectStatus]:
    kind = status_kind(watched_kinds(profiles)[JOBS], "v1", namespaced=True)
    lists = (cached_items(reader, kind, namespace, f"metadata.name={name}") for name in sorted(names)[:MOST_NODES])
    return _records(kind, ObjectStatus, *await asyncio.gather(*lists))


async def _like(reader: Reader, node: Node) -> list[Node]:
    """Returns a few nodes of the same instance type and pool."""
    labels = ",".join(f"{key}={value}" for key, value in order_labels(node).items())
    body = await reader.get(NODES.path(), {"labelSelector": labels, "limit": str(LIKE_NODES)})
    return _records(NODES, Node, answer(body, Page).items or ())
