"""This module folds a timeline into episodes (a finding from opening to closing) and actions with their results."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from console.actions.table import action_named
from console.diagnosis.recent_changes import WITNESSES
from console.model.findings import Finding, RecentChange, Workload
from console.model.observations import ActionStep, FindingChange, Moment, Outcome


@dataclass
class Span:
    since: float
    until: float | None = None


@dataclass(eq=False)
class Episode:
    """An episode is the history of one finding, from when the finding opened to when it closed."""

    finding: Finding
    """The finding's worst and widest version. Ties go to the last before any remedy, which best shows the fault."""
    latest: Finding
    opened: float
    closed: float | None = None
    since: float = 0
    spans: dict[str, list[Span]] = field(default_factory=dict)
    """Maps each node to the periods during which the finding named that node."""
    resources: set[str] = field(default_factory=set)
    starved: set[str] = field(default_factory=set)
    jobs: dict[str, Workload] = field(default_factory=dict)
    """Maps each affected job's name to the job's record from when the most of its pods were waiting."""
    moments: list[Moment] = field(default_factory=list)
    answered: bool = False
    """Whether a remedy has begun on any of the finding's nodes."""
    versions: list[tuple[float, Finding]] = field(default_factory=list)
    """Every version of the finding, with the time at which that version was shown."""

    @property
    def changes(self) -> tuple[RecentChange, ...]:
        """Returns the cluster changes just before the fault, from all versions, as many are only learnt later."""
        shown = (self.finding, *(finding for _, finding in self.versions))
        best = max(shown, key=lambda each: (bool(each.changes), len(each.nodes), len(each.changes))).changes
        if len(self.spans) > WITNESSES:  # each version then counts the same change on another number of nodes
            return best
        changes = list(best)
        for change in (change for each in shown for change in each.changes):
            # A rollout that we saw is dated a moment later than its revision.
            if not any(change.at == known.at or change.text == known.text for known in changes):
                changes.append(change)
        return tuple(changes)

    def show(self, at: float, finding: Finding) -> None:
        self.latest = finding
        self.versions.append((at, finding))
        tells_more = not self.answered or (finding.cause and not self.finding.cause)
        if _weight(finding) > _weight(self.finding) or (_weight(finding) == _weight(self.finding) and tells_more):
            self.finding = finding
        self.since = min(filter(None, (self.since, finding.since)), default=0)
        self.resources.update(finding.resources)
        self.starved.update(finding.starved)
        for job in finding.workloads:
            self.jobs[str(job)] = max(self.jobs.get(str(job), job), job, key=lambda each: (each.waiting, each.devices))
        self._release(at, self.spans.keys() - set(finding.nodes))
        for node in finding.nodes:
            spans = self.spans.setdefault(node, [])
            if not spans or spans[-1].until is not None:
                spans.append(Span(at))

    def close(self, at: float) -> None:
        self.closed = at
        self._release(at, self.spans)

    def _release(self, at: float, nodes: Iterable[str]) -> None:
        for node in nodes:
            if (span := self.spans[node][-1]).until is None:
                span.until = at


def _weight(finding: Finding) -> tuple[bool, int, bool]:
    return finding.severity == "critical", len(finding.nodes), bool(finding.detail)


def episodes_of(timeline: Iterable[Moment]) -> list[Episode]:
    """Returns an episode for each time that a finding was at warning or above, in the order of opening."""
    episodes, current = [], dict[str, Episode]()
    for moment in timeline:
        match moment.story:
            case FindingChange(change, finding) if change == "closed" or not finding.alarming:
                if episode := current.pop(finding.id, None):
                    episode.close(moment.at)
                    episode.moments.append(moment)
            case FindingChange(_, finding):
                if finding.id not in current:
                    current[finding.id] = Episode(finding, finding, moment.at)
                    episodes.append(current[finding.id])
                current[finding.id].show(moment.at, finding)
                current[finding.id].moments.append(moment)
            case ActionStep(stage="intent") as step if Action(step, moment.at).is_remedy:
                for episode in current.values():
                    episode.answered |= not episode.spans.keys().isdisjoint(step.nodes)
    return episodes


class Result(NamedTuple):
    outcome: Outcome
    text: str
    nodes: list[str]


@dataclass
class Action:
    intent: ActionStep
    started: float
    ended: float | None = None
    """The time of the action's last outcome, or None while any of its nodes has no outcome."""
    results: list[Result] = field(default_factory=list)
    """The action's outcomes. Nodes with the same outcome and text share one result."""
    evidence: list[ActionStep] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        fallback: Outcome = "unknown" if self.ended is None else "verified"
        return next((result.outcome for result in self.results if result.outcome != "verified"), fallback)

    @property
    def is_remedy(self) -> bool:
        known = action_named(self.intent.verb)
        return known is None or known.is_remedy

    @property
    def cordons(self) -> bool:
        known = action_named(self.intent.verb)
        return known is not None and known.cordons

    @property
    def aims_at_plugin(self) -> bool:
        known = action_named(self.intent.verb)
        return known is not None and known.aims_at == "plugin"


def actions_of(timeline: Iterable[Moment]) -> list[Action]:
    actions: dict[str, Action] = {}
    results: dict[tuple[str, Outcome, str], Result] = {}
    pending: dict[str, set[str]] = {}
    for moment in timeline:
        if not isinstance(step := moment.story, ActionStep):
            continue
        if step.id not in actions:
            actions[step.id], pending[step.id] = Action(step, moment.at), set(step.nodes)
        action = actions[step.id]
        if step.stage == "evidence":
            action.evidence.append(step)
        elif step.outcome:
            if (alike := (step.id, step.outcome, step.text)) not in results:
                results[alike] = Result(step.outcome, step.text, [])
                action.results.append(results[alike])
            results[alike].nodes.extend(step.nodes)
            pending[step.id].difference_update(step.nodes)
            action.ended = None if pending[step.id] else moment.at
    return list(actions.values())
