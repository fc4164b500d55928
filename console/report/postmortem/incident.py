"""This module computes the times, losses and affected jobs of a postmortem, which every output format shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from console.diagnosis.tracker import QUIET
from console.diagnosis.workloads.impact import MOST_WORKLOADS
from console.model.findings import Workload
from console.model.observations import ActionStep, Moment, Note
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.profiles import Profiles, counts_slots
from console.recording.reader import Recording
from console.report.postmortem.episodes import Action, Episode, Span, actions_of, episodes_of
from console.report.postmortem.gaps import Hole, blind_spans, holes_of
from console.report.postmortem.ledger import Eviction, Ledger, Wait
from console.report.postmortem.losses import LONGEST_GRACE, Loss, losses_of
from console.report.postmortem.timeline import rows_of
from console.state.history import History, Sample


class Times(NamedTuple):
    """Holds an incident's milestones as epoch times. None means unknown, or not reached during the recording."""

    began: float | None = None
    detected: float | None = None
    acted: float | None = None
    recovered: float | None = None

    @property
    def to_detect(self) -> float | None:
        return _between(self.began, self.detected)

    @property
    def to_act(self) -> float | None:
        return _between(self.detected, self.acted)

    @property
    def to_recover(self) -> float | None:
        return _between(self.began, self.recovered)


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else max(0, end - start)


class TimedEpisode(NamedTuple):
    episode: Episode
    times: Times


class Impact(NamedTuple):
    """An impact sums up the devices lost of one resource. Devices of different resources are never added up."""

    resource: str
    losses: list[Loss]
    nodes: list[str]
    most_missing: int | None
    """The most devices that were missing at once. None, like `device_hours`, if no node's expected count is known."""
    device_hours: float | None
    blind_device_hours: float
    """The part of `device_hours` that falls in gaps of the recording, and so assumes the last known counts."""
    at_least: bool
    node_hours: float
    """For how long nodes lacked devices, added up over the nodes."""
    is_slots: bool
    """Whether the count is of slots of one shared device, so that device-hours would mean nothing."""


class Series(NamedTuple):
    resource: str
    nodes: int
    affected: bool
    """Whether the resource lost devices. If so, only affected nodes are summed, as a fleet's total hides a loss."""
    history: History


@dataclass
class JobImpact:
    job: JobKey
    devices: int | None = None
    """The number of devices that the whole job holds or wants, or None if no finding named the job."""
    waited: int = 0
    """The number of the job's pods that could not get devices."""
    longest_wait: float | None = None
    evicted: int = 0
    """The number of the job's pods that were evicted through the console."""


class Extract(NamedTuple):
    """An extract is the raw material of a report, for a whole recording or for only some of its incidents."""

    ledger: Ledger
    episodes: list[Episode]
    losses: list[Loss]
    timeline: Sequence[Moment]
    holes: list[Hole]
    blind: list[Span]
    window: tuple[float, float]
    """The start and end of the period that the charts show."""


def extract_of(recording: Recording, profiles: Profiles) -> Extract:
    ledger, episodes = Ledger(recording, profiles), episodes_of(recording.timeline)
    holes, blind = holes_of(recording, ledger), blind_spans(recording, ledger)
    window = recording.header.started, recording.ended
    return Extract(ledger, episodes, losses_of(ledger, episodes), recording.timeline, holes, blind, window)


class Incident:
    """Computes a postmortem's times, losses, jobs and actions from `extract`, or else from the whole recording."""

    def __init__(self, recording: Recording, profiles: Profiles, extract: Extract | None = None) -> None:
        extract = extract or extract_of(recording, profiles)
        self._profiles = profiles
        self.header, self.started, self.ended = recording.header, recording.header.started, recording.ended
        self.ledger, self.episodes, self.losses = extract.ledger, extract.episodes, extract.losses
        self.timeline, self.window = extract.timeline, extract.window
        self.holes, self.blind = extract.holes, extract.blind
        self.actions = actions_of(extract.timeline)
        self.rows = rows_of(extract.timeline)
        self.nodes = sorted({node for episode in self.episodes for node in episode.spans})
        self.knows_nodes = "nodes" in self.ledger.first_live
        self.knows_pods = "pods" in self.ledger.first_live

    @cached_property
    def causes(self) -> list[TimedEpisode]:
        by_episode = defaultdict[Episode, list[Loss]](list)
        for loss in self.losses:
            for episode in loss.episodes:
                by_episode[episode].append(loss)
        return [TimedEpisode(episode, self._times(episode, by_episode[episode])) for episode in self.episodes]

    def _times(self, episode: Episode, losses: Sequence[Loss]) -> Times:
        starts = [loss.since for loss in losses if loss.seen_to_begin]
        # Where a loss was there from the first, only an earlier time from the cluster can be its start.
        first_sight = min((loss.since for loss in losses if not loss.seen_to_begin), default=episode.opened)
        if 0 < episode.since <= first_sight:
            starts.append(episode.since)
        began = min((start for start in starts if start <= first_sight), default=None)
        ends = [loss.until if loss.restored else None for loss in losses if loss.node not in self.ledger.left]
        is_over = episode.closed is not None and not self._unprobed(episode)
        recovered = _last(ends or [episode.closed]) if is_over else None
        remedies = (action.started for action in self.actions if self._answers(action, episode, began))
        return Times(began, episode.opened, next(remedies, None), recovered)

    def _unprobed(self, episode: Episode) -> list[str]:
        """Returns the nodes that left the finding only because a probe stopped, and did not regain devices later."""
        ends = {node: spans[-1].until for node, spans in episode.spans.items()}
        return [
            node
            for node, end in ends.items()
            if (episode.finding.id, node, end) in self.ledger.unprobed
            and not any(
                loss.node == node and episode in loss.episodes and loss.restored and (loss.until or 0) > (end or 0)
                for loss in self.losses
            )
        ]

    @cached_property
    def unconfirmed(self) -> dict[Episode, list[str]]:
        """Maps episodes to the nodes that left the finding only because a probe stopped, and were not named again."""
        last = {(episode.finding.id, node): episode for episode in self.episodes for node in episode.spans}
        lost = {
            episode: [node for node in self._unprobed(episode) if last[episode.finding.id, node] is episode]
            for episode in self.episodes
        }
        return {episode: nodes for episode, nodes in lost.items() if nodes}

    def _answers(self, action: Action, episode: Episode, began: float | None) -> bool:
        timely = (began or episode.opened) <= action.started <= (episode.closed or self.ended)
        return timely and action.is_remedy and any(node in episode.spans for node in action.intent.nodes)

    @cached_property
    def times(self) -> Times:
        """Returns the overall milestones: the earliest start, detection and remedy, and the last recovery."""
        each = [cause.times for cause in self.causes]
        if not each:
            return Times()
        detected = self.episodes[0].opened
        began = min((times.began for times in each if times.began and times.began <= detected), default=None)
        acted = min((times.acted for times in each if times.acted), default=None)
        # A finding that a later probe showed again ends as that later finding does.
        final = (
            cause for cause in self.causes if cause.episode in self.unconfirmed or not self._unprobed(cause.episode)
        )
        return Times(began, detected, acted, _last([cause.times.recovered for cause in final]))

    @cached_property
    def impacts(self) -> list[Impact]:
        by_resource = defaultdict[str, list[Loss]](list)
        for loss in self.losses:
            by_resource[loss.resource].append(loss)
        return [self._impact(resource, losses) for resource, losses in sorted(by_resource.items())]

    def _impact(self, resource: str, losses: list[Loss]) -> Impact:
        known = any(loss.expected is not None for loss in losses)
        steps = Counter[float]()
        for loss in losses:
            for start, stop, missing in loss.shortfalls(self.ended):
                steps[start] += missing
                steps[stop if stop > start else stop + 1] -= missing
        peak = max(accumulate(steps[at] for at in sorted(steps)), default=0)
        return Impact(
            resource,
            losses,
            sorted({loss.node for loss in losses}),
            peak if known else None,
            sum(loss.device_hours(self.ended) for loss in losses) if known else None,
            sum(loss.device_hours(self.ended, self.blind) for loss in losses),
            any(not loss.seen_to_begin or loss.until is None for loss in losses),
            sum((loss.until or self.ended) - loss.since for loss in losses) / 3600,
            counts_slots(self._profiles, resource),
        )

    @cached_property
    def jobs(self) -> list[Workload]:
        """Lists the jobs that the findings named: first jobs with waiting pods, and then by devices, most first."""
        named = (job for episode in self.episodes for job in episode.jobs.values())
        ranked = sorted(named, key=lambda job: (not job.waiting, -job.devices, str(job)))
        first: dict[str, Workload] = {}
        for job in ranked:
            first.setdefault(str(job), job)
        return list(first.values())

    @property
    def notes(self) -> list[tuple[float, Note]]:
        return [(moment.at, moment.story) for moment in self.timeline if isinstance(moment.story, Note)]

    @property
    def departed(self) -> list[str]:
        """Lists the nodes that left the cluster during a finding. Leaving closes the finding, but is no repair."""
        left = self.ledger.left
        spans = ((node, spans[-1]) for episode in self.episodes for node, spans in episode.spans.items())
        return sorted({node for node, span in spans if node in left and left[node] <= (span.until or self.ended)})

    @cached_property
    def evictions(self) -> list[Eviction]:
        """Lists the evictions in this incident's own action steps, as one drain can span several incidents."""
        steps = (moment.story for moment in self.timeline if isinstance(moment.story, ActionStep))
        ours = {(step.id, node) for step in steps if step.stage == "progress" for node in step.nodes}
        return [each for each in self.ledger.evictions if (each.action, each.node) in ours]

    @cached_property
    def job_impacts(self) -> list[JobImpact]:
        """Lists the impact on each job, first for jobs whose pods waited or were evicted, and then by size."""
        keys = {JobKey(job.kind, job.namespace, job.name): job for job in self.jobs}
        impacts = {key: JobImpact(key, job.devices) for key, job in keys.items()}
        for wait in self.starved:
            key = wait.owner or JobKey("Pod", *wait.pod.split("/", 1))
            impact = impacts.setdefault(key, JobImpact(key))
            impact.waited += 1
            if self.waited(wait) > 0:
                impact.longest_wait = max(impact.longest_wait or 0, self.waited(wait))
        # A finding also knows of pods that wait for a claim, about which the scheduler's words say nothing.
        for key, job in keys.items():
            impacts[key].waited = max(impacts[key].waited, job.waiting)
        for eviction in self.evictions:
            impacts.setdefault(eviction.job, JobImpact(eviction.job)).evicted += 1
        return sorted(impacts.values(), key=lambda each: (not (each.waited or each.evicted), -(each.devices or 0)))

    @cached_property
    def knows_jobs(self) -> bool:
        """Whether the recording says which jobs the pods belong to. Recordings of the first release do not."""
        pods = self.ledger.state.all(Pod).values()
        return bool(self.jobs) or (self.knows_pods and not any(pod.requests and not pod.job for pod in pods))

    @cached_property
    def starved(self) -> list[Wait]:
        """Lists the waits that a finding named or that overlap a device loss, and not waits due to a full cluster."""
        named = defaultdict[str, list[Episode]](list)
        for episode in self.episodes:
            for pod in episode.starved:
                named[pod].append(episode)
        windows = defaultdict[str, set[tuple[float, float]]](set)
        for loss in self.losses:
            windows[loss.resource].add((loss.since, loss.until or self.ended))

        explained = {str(job) for job in self.jobs if job.waiting}
        names_all = len(explained) < MOST_WORKLOADS

        unsaid = [loss for loss in self.losses if all(self._was_cut_short(each, loss.node) for each in loss.episodes)]

        def during_loss(wait: Wait) -> bool:
            if names_all and wait.job and wait.job not in explained:
                began = (loss for loss in unsaid if loss.since <= wait.since <= (loss.until or self.ended))
                return any(loss.resource in wait.resources for loss in began)
            spans = (span for resource in wait.resources for span in windows[resource])
            return any(wait.since <= end and start <= (wait.until or self.ended) for start, end in spans)

        def while_named(wait: Wait) -> bool:
            """Whether the wait overlaps a finding that named the pod. A StatefulSet reuses its pods' names."""
            return any(
                wait.since <= (episode.closed or self.ended)
                and (wait.refused or episode.opened - LONGEST_GRACE <= (wait.until or self.ended))
                for episode in named.get(wait.pod, ())
            )

        waits = (wait for wait in self.ledger.waits.values() if while_named(wait) or during_loss(wait))
        return sorted(waits, key=lambda wait: (wait.since, wait.pod))

    def _was_cut_short(self, episode: Episode, node: str) -> bool:
        """Whether the finding closed, or a remedy began on the node, too soon for waiting pods to be named."""
        remedies = (each.started for each in self.actions if each.is_remedy and node in each.intent.nodes)
        return any(0 <= at - episode.opened <= QUIET for at in (episode.closed or self.ended, *remedies))

    def waited(self, wait: Wait) -> float:
        return (wait.until or self.ended) - wait.since

    @cached_property
    def series(self) -> list[Series]:
        """Lists each resource's total device counts over time, for the charts. Affected resources come first."""
        counts, affected = self.ledger.counts, {impact.resource: impact.nodes for impact in self.impacts}
        everywhere = defaultdict[str, list[str]](list)
        for node, by_resource in counts.items():
            for resource in by_resource:
                everywhere[resource].append(node)
        # Until the list of nodes is complete, a total would only show it loading.
        start, end = max(self.ledger.first_live.get("nodes", self.started), self.window[0]), self.window[1]
        series = []
        for resource in sorted(everywhere, key=lambda resource: (resource not in affected, resource)):
            nodes = affected.get(resource) or everywhere[resource]
            history = _total((counts.get(node, {}).get(resource, ()) for node in nodes), start)
            history = tuple(sample for sample in history if sample.at <= end)
            if history and (resource in affected or any(sample.capacity for sample in history)):
                series.append(Series(resource, len(nodes), resource in affected, history))
        return series


def _last(ends: Sequence[float | None]) -> float | None:
    return None if None in ends else max(filter(None, ends), default=None)


def _total(tracks: Iterable[Sequence[Sample]], start: float) -> History:
    capacity, allocatable = Counter[float](), Counter[float]()
    for samples in tracks:
        for before, sample in pairwise([Sample(0, 0, 0), *samples]):
            capacity[max(start, sample.at)] += sample.capacity - before.capacity
            allocatable[max(start, sample.at)] += sample.allocatable - before.allocatable
    times = sorted(capacity)
    capacities, allocatables = accumulate(capacity[at] for at in times), accumulate(allocatable[at] for at in times)
    return tuple(map(Sample, times, capacities, allocatables))
