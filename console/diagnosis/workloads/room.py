"""The nodes that could give a pod its devices, and what each has free."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.components import Components, Failing
from console.diagnosis.conclusions import Question, Shortfalls
from console.diagnosis.devices.facts.labels import hardware_of
from console.diagnosis.now import Now
from console.diagnosis.workloads.class_room import ClassCount, counts_of, driver_behind
from console.model.findings import Device, Finding
from console.model.nodes import Node
from console.model.statuses import JobKey
from console.model.workloads import Placement, Pod
from console.profiles import Profiles, profile_named
from console.state.cluster import State

LONGEST_INIT, MOST_STALLED = 600, 20
_HOSTNAME = "kubernetes.io/hostname"
_OF_ONE_NODE = (_HOSTNAME, "metadata.name")


class Offer(NamedTuple):
    node: Node
    free: int
    size: float
    """How many devices the node would have if nothing were wrong, or infinity if no source says."""
    loss: Finding | None = None
    has_hardware: bool = True
    """Whether anything shows that the node has such devices. A plugin may fail on nodes that have none."""


class Alike(NamedTuple):
    """Offers that differ in nothing that matters to a pod, so that the first stands for all."""

    offers: list[Offer]
    besides: frozenset[str] = frozenset()
    """The nodes among the offers that the pod names, and that are therefore judged by themselves."""

    def each(self) -> Iterator[Offer]:
        return (offer for offer in self.offers if offer.node.name not in self.besides)

    @property
    def first(self) -> Offer:
        return next(self.each()) if self.besides else self.offers[0]

    @property
    def nodes(self) -> int:
        return len(self.offers) - len(self.besides)


def most_free_first(offer: Offer) -> tuple[int, str]:
    return -offer.free, offer.node.name


class _Groups:
    """A resource's offers, grouped by the given labels and by all else that a pod can tell apart."""

    def __init__(self, offers: list[Offer], labels: tuple[str, ...], used: Callable[[Node], int]) -> None:
        self._offers = defaultdict[object, list[Offer]](list)
        self._by_name = defaultdict[str, list[tuple[object, Offer]]](list)
        for offer in offers:
            node, loss = offer.node, offer.loss and (offer.loss.id, offer.has_hardware, used(offer.node))
            state = node.taints, node.cordoned, node.ready, node.cpu, node.memory, _HOSTNAME in node.labels
            key = *map(node.labels.get, labels), state, offer.free, offer.size, loss
            self._offers[key].append(offer)
            for name in {node.name, node.labels.get(_HOSTNAME, node.name)}:
                self._by_name[name].append((key, offer))

    def apart_from(self, names: Iterable[str]) -> list[Alike]:
        """Returns the groups, with each named node as a group of its own, the most free devices first."""
        named = defaultdict[object, dict[str, Offer]](dict)
        for key, offer in (each for name in names for each in self._by_name.get(name, ())):
            named[key][offer.node.name] = offer
        groups = [Alike([offer]) for offers in named.values() for offer in offers.values()]
        groups += (Alike(offers, frozenset(named.get(key, ()))) for key, offers in self._offers.items())
        return sorted((each for each in groups if each.nodes), key=lambda each: most_free_first(each.first))


class Room:
    """The free devices of the cluster's nodes, gathered once for each resource."""

    def __init__(self, state: State, profiles: Profiles, faults: Shortfalls, now: Now) -> None:
        self.state, self.profiles, self._faults, self.now = state, profiles, faults, now
        self.causes: dict[str, tuple[Failing, Finding]] = {}
        """The failing components for which pods have been found to wait, by their objects."""
        self.questions: list[Question] = []
        self._offers: dict[str, list[Offer]] = {}
        self._by_class: dict[str, dict[str, ClassCount]] = {}
        self._groups: dict[tuple[str, tuple[str, ...]], _Groups] = {}
        self._rows: dict[str, list[Device]] = {}
        self._lacking: dict[str, list[Node]] = {}

    @cached_property
    def components(self) -> Components:
        return Components(self.state, self.profiles, self.now)

    @cached_property
    def promised(self) -> set[str]:
        """The nodes that the scheduler is clearing for a pod."""
        return {need.scheduling.nominated for need in self.state.jobs.waiting.groups() if need.scheduling}

    def by_class(self, resource: str) -> dict[str, ClassCount]:
        """Returns the counts of the nodes on which a DRA driver, and no device plugin, serves the resource."""
        if resource not in self._by_class:
            driver = driver_behind(self.state, resource)
            counts = counts_of(self.state, driver) if driver else {}
            nodes = ((self.state.get(Node, name), each) for name, each in counts.items())
            self._by_class[resource] = {
                node.name: each for node, each in nodes if node and not node.allocatable.get(resource)
            }
        return self._by_class[resource]

    def free(self, node: Node, resource: str) -> int:
        if counted := self.by_class(resource).get(node.name):
            return counted.free
        return max(0, node.allocatable.get(resource, 0) - self.used(node, resource))

    def used(self, node: Node, resource: str) -> int:
        counted = self.by_class(resource).get(node.name)
        return len(counted.holders) if counted else self.state.jobs.used[resource].get(node.name, 0)

    def holders(self, node: Node, resource: str) -> Counter[JobKey]:
        """Returns how many of the node's devices each job holds."""
        held = Counter[JobKey]()
        if counted := self.by_class(resource).get(node.name):
            return Counter(pod.job_key for key in counted.holders if (pod := self.state.get(Pod, key)))
        for pod in self.state.pods_on[node.name]:
            if pod.requests and resource in pod.requests and not pod.finished:
                held[pod.job_key] += pod.requests[resource]
        return held

    def row(self, node: str, resource: str) -> Device | None:
        """Returns the node's row for a resource that it lacks. A plugin that never registered has one row for all."""
        rows = self._faults.get(node, ())
        if rows and (driver := driver_behind(self.state, resource)):
            rows = (*(replace(row, resource=resource) for row in rows if row.resource == driver), *rows)
        unregistered = (row for row in rows if row.capacity is None)
        stand_ins = (row for row in unregistered if resource in profile_named(self.profiles, row.profile).always)
        return next((row for row in rows if row.resource == resource), None) or next(stand_ins, None)

    def rows(self, resource: str) -> list[Device]:
        if resource not in self._rows:
            self._rows[resource] = list(filter(None, (self.row(node, resource) for node in sorted(self._faults))))
        return self._rows[resource]

    def offers(self, resource: str) -> list[Offer]:
        """Returns each node's offer of the resource, the node with the most free devices first."""
        if resource not in self._offers:
            self._offers[resource] = sorted(self._gather(resource), key=most_free_first)
        return self._offers[resource]

    def alike(self, resource: str, placement: Placement) -> list[Alike]:
        """Returns the offers in groups that the placement cannot tell apart, so that a pod judges each group once."""
        needs = [need for selector in (placement.selector, *placement.terms) for need in selector]
        labels = tuple(sorted({need.key for need in needs}.difference(_OF_ONE_NODE)))
        if (resource, labels) not in self._groups:
            self._groups[resource, labels] = _Groups(
                self.offers(resource), labels, lambda node: self.used(node, resource)
            )
        names = {name for need in needs if need.key in _OF_ONE_NODE for name in need.values}
        return self._groups[resource, labels].apart_from(names)

    def lacking(self, resource: str) -> list[Node]:
        """Returns the nodes that have none of the resource allocatable, by name."""
        if resource not in self._lacking:
            nodes = (node for node in self.state.all(Node).values() if not node.allocatable.get(resource))
            self._lacking[resource] = sorted(nodes, key=lambda node: node.name)
        return self._lacking[resource]

    @cached_property
    def stalled(self) -> list[Pod]:
        """The pods that have held their devices for a long time, and have not got past their init containers."""
        pods = (pod for pod in self.state.jobs.unready[None] if pod.held_by and not pod.finished)
        return [pod for pod in pods if not self.now.before((pod.placed or pod.created) + LONGEST_INIT)][:MOST_STALLED]

    def _gather(self, resource: str) -> list[Offer]:
        used = self.state.jobs.used[resource]
        offers = {
            node.name: Offer(node, max(0, node.allocatable.get(resource, 0) - used.get(node.name, 0)), size)
            for node in self.state.listing.unordered(resource)
            if (size := node.capacity[resource])
        }
        for name, counted in self.by_class(resource).items():
            offers[name] = Offer(self.state.all(Node)[name], counted.free, counted.size)
        largest = max((offer.size for offer in offers.values()), default=math.inf)
        # A node that is cordoned and has none is most likely being worked on, and will have its devices again.
        for idle in self.state.listing.unordered(resource):
            if idle.cordoned and idle.name not in offers:
                history = self.state.seen.histories.get(idle.name, {}).get(resource, ())
                offers[idle.name] = Offer(idle, 0, max((each.capacity for each in history), default=0) or largest)
        for name in self._faults:
            row, node = self.row(name, resource), self.state.get(Node, name)
            if row and row.finding and row.has_own_fault and row.finding.traits.starves and node:
                free = self.free(node, resource) if node.ready is not False and row.status != "critical" else 0
                is_sure = bool(row.should_have or row.capacity is not None or hardware_of(self.profiles, node))
                offers[name] = Offer(node, free, row.should_have or largest, row.finding, is_sure)
        return list(offers.values())
