"""The ledger reads a recording once, and keeps what the state forgets: each count, wait, eviction and source outage."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.devices.facts.expectations import configured
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.node import diagnose_node
from console.diagnosis.now import Now
from console.model.findings import Finding
from console.model.inspections import ProbeReport
from console.model.nodes import Node, ResourceSlice
from console.model.observations import ActionStep, FindingChange, Gap, Gone, SourceState, SourceStatus
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.modes.replay import Playhead
from console.profiles import Profiles
from console.recording.format import Entry, Keyframe, Snapshot
from console.recording.reader import Recording
from console.state.history import History, Sample
from console.state.sources import Source


@dataclass
class Wait:
    """A wait is the period during which one pod could not get its devices."""

    pod: str
    resources: tuple[str, ...]
    since: float
    until: float | None = None
    refused: bool = False
    job: str = ""
    """The name of the pod's job, or empty if the recording has no job for the pod."""
    owner: JobKey | None = None
    """The key of the pod's job, or else of the pod's controller."""


class Eviction(NamedTuple):
    """An eviction records that a console action removed a pod from its node."""

    action: str
    node: str
    pod: str
    job: JobKey


@dataclass
class Spell:
    """A spell is a period during which a data source was not live."""

    source: str
    state: SourceState
    detail: str
    since: float
    until: float | None = None


def _removals(recording: Recording) -> Iterator[tuple[float, str, str, str]]:
    """Yields the time, action id, node and pod of each eviction, from the timeline, which has audited actions too."""
    for moment in recording.timeline:
        match moment.story:
            case ActionStep(stage="progress", nodes=(node,)) as step if step.pod:
                yield moment.at, step.id, node, step.pod


def _unknown_pod(key: str) -> Pod:
    namespace, _, name = key.partition("/")
    return Pod(name=name, namespace=namespace)


class Ledger:
    def __init__(self, recording: Recording, profiles: Profiles) -> None:
        self.counts = defaultdict[str, dict[str, list[Sample]]](dict)
        """Holds the history of device counts by node, and then by resource or DRA driver."""
        self.joined: dict[str, float] = {}
        """Maps each node to the time at which the node was first seen."""
        self.left: dict[str, float] = {}
        self.waits: dict[tuple[str, str], Wait] = {}
        self.spells: list[Spell] = []
        self.first_live: dict[str, float] = {}
        self.evictions: list[Eviction] = []
        self.configured: dict[tuple[str, str], int] = {}
        """Maps a node and resource to the device count expected from an operator, labels, a probe or similar nodes."""
        self.unprobed: set[tuple[str, str, float | None]] = set()
        """Holds (finding id, node, time) for each node that left a finding only because its probe had stopped."""
        self._named: dict[str, tuple[str, ...]] = {}
        self._probed: dict[str, ProbeReport] = {}
        """Maps each node to its last probe report that had a view of the host."""
        self._removals = deque(_removals(recording))
        self._removed_pods = {key: _unknown_pod(key) for _, _, _, key in self._removals}
        """Holds each evicted pod as last seen before terminating, as a pod can be gone before its eviction is noted."""
        self._waiting: dict[str, Wait] = {}
        self._blind: dict[tuple[str, str], Spell] = {}
        self._slice_homes: dict[str, str] = {}
        self._restoring = False
        self._playhead = Playhead(recording, profiles)
        for entry in self._playhead.play(recording.ended):
            self._evict(entry.at)
            self._take(entry)
        self._evict(math.inf)
        self.state = self._playhead.state
        """The cluster's state at the end of the recording."""

    def _take(self, entry: Entry) -> None:
        at, state = entry.at, self._playhead.state
        match entry.record:
            case Pod() as pod:
                self._pod(at, pod)
            case Gone("pod", key):
                self._stop_waiting(at, key)
            case Node(name=name):
                self.joined.setdefault(name, at)
                self.left.pop(name, None)
                self._sample(name, state.seen.histories.get(name, {}))
            case Gone("node", name):
                self._leave(at, name)
            case ResourceSlice(key=key, home=home):
                self._slice_homes[key] = home
                self._sample(home, state.seen.histories.get(home, {}))
            case Gone("resource-slice", key) if home := self._slice_homes.pop(key, ""):
                self._sample(home, state.seen.histories.get(home, {}))
            case FindingChange(change, finding):
                self._finding(at, finding, finding.nodes if finding.alarming and change != "closed" else ())
            case ProbeReport() as report if report.view:
                self._probed[report.name] = report
            case SourceStatus() | Gap():
                self._sources(at, state.sources.each())
            case Keyframe() as keyframe:
                self._restoring = keyframe.after_gap
                if keyframe.after_gap:
                    self._resume(at, keyframe)
            case Snapshot(objects) if self._restoring:
                for each in objects:
                    if isinstance(each, Pod):
                        self._pod(at, each)
                    elif isinstance(each, ResourceSlice):
                        self._slice_homes[each.key] = each.home
                    elif isinstance(each, ProbeReport) and each.view:
                        self._probed[each.name] = each

    def _finding(self, at: float, finding: Finding, nodes: tuple[str, ...]) -> None:
        before, self._named[finding.id] = set(self._named.get(finding.id, ())), nodes
        if finding.traits.loses != "nothing":
            self._expect(at, finding, set(nodes) - before)
        for node in before.difference(nodes) & self._probed.keys():
            if self._needs_probe(at, finding, node):
                self.unprobed.add((finding.id, node, at))

    def _needs_probe(self, at: float, finding: Finding, node: str) -> bool:
        """Whether the node left the finding only because its probe stopped, with no change in the counts since."""
        state, last = self._playhead.state, self._probed[node]
        reports, histories = state.all(ProbeReport), state.seen.histories.get(node, {})
        has_moved = any(histories[name][-1].at > last.at for name in finding.resources if name in histories)
        if has_moved or (actual := reports.get(node)) is None or actual.phase == "running":
            return False
        reports[node] = replace(last, at=at, phase="running")
        findings = diagnose_node(state, self._playhead.profiles, node, Now(at)).findings
        reports[node] = actual
        return any(each.id == finding.id and each.alarming for each in findings)

    def _expect(self, at: float, finding: Finding, nodes: set[str]) -> None:
        state = self._playhead.state
        for node in filter(None, (state.get(Node, name) for name in nodes)):
            facts = NodeFacts(state, self._playhead.profiles, node, Now(at))
            for resource in facts.served_by.keys() & set(finding.resources):
                if number := configured(ResourceFacts(facts, resource, facts.served_by[resource])):
                    self.configured[node.name, resource] = number.devices

    def _evict(self, before: float) -> None:
        while self._removals and self._removals[0][0] < before:
            _, action, node, key = self._removals.popleft()
            if not (pod := self._removed_pods[key]).finished:
                self.evictions.append(Eviction(action, node, key, pod.job_key))

    def _resume(self, at: float, keyframe: Keyframe) -> None:
        """Catches up after a gap in the recording, from the counts and source states that the keyframe remembers."""
        histories = keyframe.memory.histories
        for home in self.counts.keys() - histories.keys() - self.left.keys():
            self._leave(at, home)
        for home, by_resource in histories.items():
            self._sample(home, by_resource)
        for key in list(self._waiting):
            self._stop_waiting(at, key)
        self._sources(at, keyframe.memory.sources)

    def _sample(self, home: str, histories: dict[str, History]) -> None:
        for resource, history in histories.items():
            samples = self.counts[home].setdefault(resource, [])
            joined = self.joined.setdefault(home, history[0].at)
            if not samples and joined < history[0].at:  # the node did not list it at first
                samples.append(Sample(joined, 0, 0))
            if not samples or samples[-1] != history[-1]:
                newest = samples[-1].at if samples else 0
                samples += [sample for sample in history[:-1] if sample.at > newest] + [history[-1]]

    def _leave(self, at: float, node: str) -> None:
        self.left[node] = at
        for samples in self.counts.get(node, {}).values():
            samples.append(Sample(at, 0, 0))

    def _pod(self, at: float, pod: Pod) -> None:
        identity = pod.key, pod.uid
        if (known := self._removed_pods.get(pod.key)) and not (pod.deleted and known.node and known.uid == pod.uid):
            self._removed_pods[pod.key] = pod
        # The scheduler names only the first thing that rules a node out, so a cordon or a taint hides the shortage.
        if (wanted := pod.starved_of) or (pod.is_unscheduled and identity in self.waits):
            job = str(pod.job_key) if pod.job else ""
            wait = self.waits.setdefault(identity, Wait(pod.key, tuple(wanted), at, job=job, owner=pod.job_key))
            if self._waiting.get(pod.key) is not wait:
                self._stop_waiting(at, pod.key)
            wait.until, self._waiting[pod.key] = None, wait
            return
        self._stop_waiting(at, pod.key)
        if pod.refused and pod.requests:
            refusal = Wait(pod.key, tuple(pod.requests), pod.failed_at, pod.failed_at, owner=pod.job_key)
            self.waits.setdefault(identity, refusal).refused = True

    def _stop_waiting(self, at: float, key: str) -> None:
        if wait := self._waiting.pop(key, None):
            wait.until = at

    def _sources(self, at: float, sources: list[Source]) -> None:
        for source in sources:
            scope = source.name, source.namespace
            spell = self._blind.get(scope)
            if spell and spell.state != source.state:
                self._blind.pop(scope).until = at
            if source.state == "live":
                self.first_live.setdefault(source.name, at)
            elif source.state != "not-collected" and scope not in self._blind:
                self._blind[scope] = Spell(source.name, source.state, source.detail, source.since)
                self.spells.append(self._blind[scope])
