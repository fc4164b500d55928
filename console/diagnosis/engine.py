"""Keeping the conclusions up to date, by diagnosing again only what has changed or has come due."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from operator import itemgetter

from console.diagnosis.conclusions import Conclusions, JobVerdict, Question
from console.diagnosis.devices.node import diagnose_node
from console.diagnosis.elections.rules import diagnose_elections
from console.diagnosis.merge import merged
from console.diagnosis.now import Now
from console.diagnosis.operators.rules import diagnose_operators
from console.diagnosis.recent_changes import revision_questions
from console.diagnosis.workloads.rules import diagnose_workloads
from console.model.findings import WORST_FIRST, Component, Device, Election, Finding, Wait
from console.model.nodes import Node
from console.model.statuses import JobKey
from console.profiles import Profiles
from console.state.cluster import ELECTIONS, EVERY_NODE, OPERATORS, WAITING, WORKLOADS, Scope, State
from console.state.jobs import Need

# While one of its inputs is stale, a scope keeps its last conclusions: no finding opens or closes on old data.
INPUTS = {
    "node": ("nodes", "pods", "daemonsets", "resourceslices"),
    "workloads": ("nodes", "pods"),
    "elections": ("leases", "pods", "configmaps", "endpoints"),
    "operators": ("pods", "services", "endpointslices", "namespaces", "customresourcedefinitions", "apiservices"),
}
WIDESPREAD = 200
"""A finding on this many nodes is costly to merge."""
_NOTHING = Conclusions()


@dataclass(slots=True)
class Total:
    nodes: int = 0
    faulty: int = 0
    """How many of the nodes have an alarm."""
    expected: int = 0
    uncounted: set[str] = field(default_factory=set)
    """The nodes that have lost devices and do not say how many, so that `expected` lacks them."""
    capacity: int = 0
    allocatable: int = 0
    in_use: int = 0
    usable: int = 0
    gaps: Counter[int] = field(default_factory=Counter)
    """By a number of usable devices, how many nodes have exactly that many."""

    @property
    def largest_fit(self) -> int:
        return max(self.gaps, default=0)


class Diagnosis:
    """The conclusions about the whole cluster. Once settled, they equal those of diagnosing the whole state afresh.

    A scope with a stale input keeps its last conclusions, and a rule that raises costs only its own scope.
    """

    def __init__(self, state: State, profiles: Profiles) -> None:
        self._state, self._profiles = state, profiles
        self.devices: dict[tuple[str, str], Device] = {}
        self.totals: defaultdict[str, Total] = defaultdict(Total)
        self.statuses = Counter[str]()
        self.exporters: dict[str, str] = {}
        """By node, the key of the pod that exports its devices' metrics."""
        self.ranking = 0
        """A counter that rises when rows come, go, or change their status or cause, so that a table must sort again."""
        self.revision = 0
        """A counter that rises when any conclusion changes."""
        self.failures: dict[Scope, str] = {}
        self._conclusions: dict[Scope, Conclusions] = {}
        self._dirty_nodes: set[str] = set()
        self._reblamed: set[str] = set()
        """The nodes to diagnose again, because a finding about pods has begun or ceased to blame them."""
        self._dirty: set[Scope] = set()
        self._deadlines: dict[Scope, float] = {}
        self._schedule: list[tuple[float, Scope]] = []
        self._parts: defaultdict[str, dict[Scope, list[Finding]]] = defaultdict(dict)
        self._merged: dict[str, Finding] = {}
        self._unmerged: set[str] = set()
        self._asking: set[Scope] = set()
        self._undecided: set[Scope] = set()
        self._faults: dict[str, tuple[Device, ...]] = {}

    def invalidate(self, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            if scope[0] == "node":
                self._dirty_nodes.add(scope[1])
            else:
                self._dirty.add(scope)

    @property
    def backlog(self) -> int:
        """How many nodes are waiting to be diagnosed."""
        return len(self._state.all(Node)) if EVERY_NODE in self._dirty else len(self._dirty_nodes)

    def held(self, kind: str) -> bool:
        return self._state.sources.any_in("stale", INPUTS[kind])

    @property
    def lost_sight(self) -> bool:
        """Whether a source that the console could once read is now forbidden or unavailable."""
        return any(
            source.outage and source.state in ("forbidden", "unavailable") for source in self._state.sources.each()
        )

    def advance(self, at: float, *, fleet: bool = True) -> Iterator[None]:
        """Diagnoses what has changed, yielding after each scope. Without `fleet`, cluster-wide scopes wait."""
        while self._schedule and self._schedule[0][0] <= at:
            deadline, scope = heapq.heappop(self._schedule)
            if self._deadlines.get(scope) == deadline:
                self.invalidate([scope])
        yield from self._diagnose_nodes(at, fleet=fleet)
        yield from self._diagnose_whole((WORKLOADS, ELECTIONS) if fleet else (), at)
        # Not through the dirty nodes: in a storm, a second pass over those would hold up the merges.
        while self._reblamed and not self.held("node"):
            self._diagnose(("node", self._reblamed.pop()), at)
            yield
        yield from self._diagnose_whole((OPERATORS,) if fleet else (), at)
        for identity in list(self._unmerged):
            if fleet or identity not in self._merged or len(self._parts.get(identity, ())) < WIDESPREAD:
                self._unmerged.discard(identity)
                before = self._merged.get(identity)
                self._merge(identity)
                self.revision += self._merged.get(identity) != before
                yield

    def _diagnose_whole(self, scopes: Iterable[Scope], at: float) -> Iterator[None]:
        for scope in scopes:
            if scope in self._dirty and not self.held(scope[0]):
                self._dirty.remove(scope)
                self._diagnose(scope, at)
                yield

    def _diagnose_nodes(self, at: float, *, fleet: bool) -> Iterator[None]:
        if (EVERY_NODE in self._dirty or (fleet and WAITING in self._dirty)) and not self.held("node"):
            self._unmerged.update(self._parts)
            if EVERY_NODE in self._dirty:
                known = {name for kind, name in self._conclusions if kind == "node"}
                # While pods load, the row of a node that can wait depends on that node alone.
                self._dirty_nodes |= (self._state.homes() - known) | set(filterfalse(self._state.can_wait, known))
            self._dirty -= {EVERY_NODE, WAITING}
            yield
        # Only as many as are dirty now, or a storm would never let the rest have a turn.
        for _ in range(len(self._dirty_nodes)):
            if not self._dirty_nodes or self.held("node"):
                break
            self._diagnose(("node", self._dirty_nodes.pop()), at)
            yield

    def settle(self, at: float) -> None:
        for _ in self.advance(at):
            pass

    def findings(self) -> list[Finding]:
        """Returns the merged findings, worst first."""
        return sorted(self._merged.values(), key=lambda each: (WORST_FIRST[each.severity], -len(each.nodes), each.id))

    def finding(self, identity: str) -> Finding | None:
        return self._merged.get(identity)

    def devices_on(self, node: str) -> tuple[Device, ...]:
        return self._conclusions.get(("node", node), _NOTHING).devices

    def elections(self) -> tuple[Election, ...]:
        rows = self._conclusions.get(ELECTIONS, _NOTHING).elections
        return tuple(row.unwatched() for row in rows) if self.held("elections") else rows

    def waits(self) -> dict[Need, Wait]:
        return self._conclusions.get(WORKLOADS, _NOTHING).waits

    def jobs(self) -> dict[JobKey, JobVerdict]:
        return self._conclusions.get(WORKLOADS, _NOTHING).jobs

    def components(self) -> tuple[Component, ...]:
        return self._conclusions.get(OPERATORS, _NOTHING).components

    def questions(self) -> list[Question]:
        scopes = (self._conclusions[scope] for scope in sorted(self._asking, key=itemgetter(1)))
        histories = (revision_questions(self._state, self._profiles, finding) for finding in self.findings())
        return [*chain.from_iterable(scope.questions for scope in scopes), *dict.fromkeys(chain(*histories))]

    def pending_decisions(self) -> dict[Scope, float]:
        """Returns the scopes that are within a grace period, each with the time when it will next be diagnosed."""
        return {scope: self._deadlines[scope] for scope in self._undecided if scope in self._deadlines}

    def _diagnose(self, scope: Scope, at: float) -> None:
        now = Now(at)
        self.failures.pop(scope, None)
        try:
            if scope[0] == "node":
                blames = self._conclusions.get(WORKLOADS, _NOTHING).blames
                conclusions = diagnose_node(self._state, self._profiles, scope[1], now, blames.get(scope[1], {}))
            elif scope == WORKLOADS:
                conclusions = diagnose_workloads(self._state, self._profiles, self._faults, now)
            elif scope == ELECTIONS:
                conclusions = diagnose_elections(self._state, self._profiles, now)
            else:
                others = (each for parts in self._parts.values() for own, each in parts.items() if own != OPERATORS)
                conclusions = diagnose_operators(
                    self._state, self._profiles, chain.from_iterable(others), self._faults, now
                )
        except Exception as error:  # a bug in one rule must not cost the SRE the rest of the cluster
            self.failures[scope] = f"A rule failed on {scope[1] or scope[0]}: {error!r}"
            conclusions = self._unjudged(scope)
        if now.deadline == math.inf:
            self._deadlines.pop(scope, None)
        elif self._deadlines.get(scope) != now.deadline:
            self._deadlines[scope] = now.deadline
            heapq.heappush(self._schedule, (now.deadline, scope))
        self._store(scope, conclusions)

    def _unjudged(self, scope: Scope) -> Conclusions:
        """The conclusions for a scope whose rule has raised: the earlier findings stay, and the rows are unknown."""
        node, findings = self._state.get(Node, scope[1]), self._conclusions.get(scope, _NOTHING).findings
        if node is None:
            return Conclusions(findings)
        rows = [
            Device(
                node=node.name,
                resource=resource,
                capacity=capacity,
                allocatable=node.allocatable.get(resource, 0),
                in_use=None,
                status="unknown",
                verdict=self.failures[scope],
                lacks_data=True,
            )
            for resource, capacity in node.capacity.items()
        ]
        return Conclusions(findings, devices=tuple(rows))

    def _store(self, scope: Scope, new: Conclusions) -> None:
        old = self._conclusions.get(scope, _NOTHING)
        if new == old:
            return
        self.revision += 1
        self._conclusions[scope] = new
        if new == _NOTHING:
            del self._conclusions[scope]
        (self._asking.add if new.questions else self._asking.discard)(scope)
        (self._undecided.add if new.undecided else self._undecided.discard)(scope)
        if len(old.devices) != len(new.devices) or _ranks(old) != _ranks(new):
            self.ranking += 1
        for row in old.devices:
            del self.devices[row.key]
            self.exporters.pop(row.node, None)
            self._count(row, -1)
        for row in new.devices:
            self.devices[row.key] = row
            if row.exporter:
                self.exporters[row.node] = row.exporter
            self._count(row, 1)
        if old.waits != new.waits:
            self._unmerged.update(self._parts)
        self._reblamed.update(node for node in old.blames | new.blames if old.blames.get(node) != new.blames.get(node))
        if scope[0] == "node":
            self._note_faults(scope[1], tuple(row for row in new.devices if row.has_own_fault or not row.allocatable))
        if old.findings != new.findings:
            self._regroup(scope, old.findings, new.findings)
            if scope != OPERATORS:  # that scope reports whatever the others leave unexplained
                self._dirty.add(OPERATORS)

    def _note_faults(self, node: str, rows: tuple[Device, ...]) -> None:
        if rows != self._faults.pop(node, ()):
            self._dirty |= {WORKLOADS, OPERATORS}
        if rows:
            self._faults[node] = rows

    def _merge(self, identity: str) -> None:
        by_scope = self._parts.get(identity, {})
        parts = [part for scope in sorted(by_scope, key=itemgetter(1)) for part in by_scope[scope]]
        if not parts:
            self._merged.pop(identity, None)
            return
        try:
            self._merged[identity] = merged(parts, self._state, self._profiles, self.waits())
        except Exception as error:  # as in `_diagnose`
            self.failures[min(by_scope)] = f"A rule failed on {identity}: {error!r}"
            self._merged[identity] = min(parts, key=lambda part: WORST_FIRST[part.severity])

    def _count(self, row: Device, sign: int) -> None:
        self.statuses[row.status] += sign
        total = self.totals[row.resource]
        is_faulty = row.status in ("critical", "warning")
        total.nodes += sign
        total.faulty += sign * is_faulty
        total.expected += sign * (row.expected or 0)
        if is_faulty and row.expected is None:
            (total.uncounted.add if sign > 0 else total.uncounted.remove)(row.node)
        total.capacity += sign * (row.capacity or 0)
        total.allocatable += sign * (row.allocatable or 0)
        total.in_use += sign * (row.in_use or 0)
        total.usable += sign * row.usable
        if row.usable:
            total.gaps[row.usable] += sign
            if not total.gaps[row.usable]:
                del total.gaps[row.usable]
        if not total.nodes:
            del self.totals[row.resource]

    def _regroup(self, scope: Scope, old: tuple[Finding, ...], new: tuple[Finding, ...]) -> None:
        for identity in {finding.id for finding in (*old, *new)}:
            self._unmerged.add(identity)
            if parts := [finding for finding in new if finding.id == identity]:
                self._parts[identity][scope] = parts
            else:
                del self._parts[identity][scope]
                if not self._parts[identity]:
                    del self._parts[identity]


def _ranks(conclusions: Conclusions) -> list[object]:
    return [(row.resource, row.status, row.cause_key) for row in conclusions.devices]
