"""The nodes that could give a pod its devices, and what each has free."""

import math
from collections import Counter, defaultdict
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
from console.model.workloads import Pod
from console.profiles import Profiles, profile_named
from console.state.cluster import State


class Offer(NamedTuple):
    node: Node
    free: int
    size: float
    """How many devices the node would have if nothing were wrong, or infinity if no source says."""
    loss: Finding | None = None
    has_hardware: bool = True
    """Whether anything shows that the node has such devices. A plugin may fail on nodes that have none."""


class Room:
    """The free devices of the cluster's nodes, gathered once for each resource."""

    def __init__(self, state: State, profiles: Profiles, faults: Shortfalls, now: Now) -> None:
        self.state, self.profiles, self._faults, self.now = state, profiles, faults, now
        self.causes: dict[str, tuple[Failing, Finding]] = {}
        """The failing components for which pods have been found to wait, by their objects."""
        self.questions: list[Question] = []
        self._offers: dict[str, list[Offer]] = {}
        self._by_class: dict[str, dict[str, ClassCount]] = {}
        self._alike: dict[tuple[str, tuple[str, ...]], list[list[Offer]]] = {}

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
        return list(filter(None, (self.row(node, resource) for node in sorted(self._faults))))

    def offers(self, resource: str) -> list[Offer]:
        """Returns each node's offer of the resource, the node with the most free devices first."""
        if resource not in self._offers:
            self._offers[resource] = sorted(self._gather(resource), key=lambda each: (-each.free, each.node.name))
        return self._offers[resource]

    def alike(self, resource: str, labels: tuple[str, ...]) -> list[list[Offer]]:
        """Groups the offers by the given labels and their nodes' taints and state, so a pod judges each group once."""
        if (resource, labels) not in self._alike:
            groups = defaultdict[object, list[Offer]](list)
            for offer in self.offers(resource):
                node = offer.node
                name = node.name if "metadata.name" in labels else ""
                groups[
                    *map(node.labels.get, labels), name, node.taints, node.cordoned, node.ready, node.cpu, node.memory
                ].append(offer)
            self._alike[resource, labels] = list(groups.values())
        return self._alike[resource, labels]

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
