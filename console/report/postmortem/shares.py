"""This module divides a recording's findings, losses, actions and notes among its incidents."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from console.diagnosis.recent_changes import BEFORE
from console.model.findings import Account, Finding, NodeDetail
from console.model.observations import ActionStep, Change, FindingChange, Moment, Note
from console.report.postmortem.episodes import Action, Episode, Span, actions_of
from console.report.postmortem.outages import CALM, HANDOVER, Outage

_WORD = re.compile(r"\w[\w./-]*\w|\w")


class Share:
    def __init__(self, outages: Sequence[Outage], ended: float) -> None:
        spans = defaultdict[Episode, dict[str, list[Span]]](dict)
        for outage in outages:
            for each in outage.sightings:
                spans[each.episode].setdefault(outage.node, []).append(each.span)
        parts = {episode: _part(episode, by_node) for episode, by_node in spans.items()}
        self.episodes = sorted(parts.values(), key=lambda episode: episode.opened)
        self.root = parts[min((outage.root for outage in outages), key=lambda root: root.rank).episode]
        self.losses = [
            dataclasses.replace(loss, episodes=[parts[each] for each in loss.episodes if each in parts])
            for outage in outages
            for loss in outage.losses
        ]
        self.losses.sort(key=lambda loss: (loss.since, loss.node, loss.resource))
        self.nodes = {outage.node for outage in outages if outage.node}
        self.resources = {resource for episode in self.episodes for resource in episode.resources}
        self.since = min([self.episodes[0].opened, *(loss.since for loss in self.losses)])
        """The time at which the recording first shows the incident, which may have begun earlier."""
        self.until = max([*(outage.until for outage in outages), *(loss.until or ended for loss in self.losses)])
        self.moments = [moment for episode in self.episodes for moment in episode.moments]
        """The incident's timeline entries, unsorted. `share_out` adds the changes, actions and notes."""

    @cached_property
    def names(self) -> set[str]:
        """Returns the names by which a note could refer to the incident's nodes, resources, jobs and components."""
        names = {*self.nodes, *(node.partition(".")[0] for node in self.nodes), *self.resources}
        for episode in self.episodes:
            names.update(name for job in episode.jobs.values() for name in (job.name, f"{job.namespace}/{job.name}"))
            names.update(word for word in _WORD.findall(episode.finding.title) if "-" in word or "/" in word)
        return names

    @cached_property
    def objects(self) -> set[str]:
        return {name for episode in self.episodes for name in episode.finding.objects}


def _part(episode: Episode, spans: dict[str, list[Span]]) -> Episode:
    """Returns the episode as it would have been shown for only the nodes and periods in `spans`."""
    if sum(map(len, spans.values())) >= sum(map(len, episode.spans.values())):
        return episode
    versions: list[tuple[float, Finding]] = []
    for at, finding in episode.versions:
        nodes = [node for node in finding.nodes if any(_covers(span, at) for span in spans.get(node, ()))]
        if nodes:
            versions.append((at, _narrowed(finding, nodes, versions[-1][1] if versions else None)))
    opened, first = versions[0]
    part = Episode(first, first, opened, moments=[Moment(opened, FindingChange("opened", first))])
    for at, finding in versions:
        part.show(at, finding)
    part.spans = spans
    if all(ends := [span.until or 0 for each in spans.values() for span in each]):
        part.closed = max(ends)
        part.moments.append(Moment(part.closed, FindingChange("closed", part.latest)))
    return part


def _covers(span: Span, at: float) -> bool:
    return span.since == at or (span.since < at and (span.until is None or at < span.until))


def _narrowed(finding: Finding, nodes: Sequence[str], before: Finding | None) -> Finding:
    """Returns the finding with only what concerns `nodes`. `before` is the previous version for these nodes."""
    if not (others := set(finding.nodes).difference(nodes)):
        return finding
    if finding.witness in others:  # a worse node of another incident leads the finding
        known = (*finding.details, *(before.details if before else ()))
        own = next((each for each in known if each.node in nodes), None)
        if before and not own:
            own = NodeDetail(before.witness, before.severity, before.account, before.advice)
        own = own or NodeDetail("", finding.severity, Account(), "")
        finding = replace(finding, witness=own.node, severity=own.severity, account=own.account, advice=own.advice)
        finding = replace(finding, shared="", physical=(), hardware=())
    return replace(
        finding,
        nodes=tuple(nodes),
        details=tuple(each for each in finding.details if each.node in nodes),
        since=0,
        evidence=tuple(each for each in finding.evidence if each.node not in others),
        workloads=tuple(job for job in finding.workloads if job.waiting),
        changes=tuple(change for change in finding.changes if change.undo),
    )


def share_out(timeline: Sequence[Moment], shares: Sequence[Share]) -> list[Moment]:
    """Adds each change, action and note to its incidents' shares. Returns the actions and notes of no incident."""
    on_node = defaultdict[str, list[Share]](list)
    for share in shares:
        for node in share.nodes:
            on_node[node].append(share)
    answered = {action.intent.id: _answered(action, on_node) for action in actions_of(timeline)}
    others = []
    for moment in timeline:
        match moment.story:
            case ActionStep() as step:
                takers = answered[step.id]
                if step.stage in ("evidence", "progress"):
                    takers = [each for each in takers if not each.nodes.isdisjoint(step.nodes)] or takers[:1]
            case Note(text=text):
                takers = _noted(moment.at, text, shares)
            case Change(_, node, happened, about):
                near = on_node[node] if node else [each for each in shares if about in each.objects]
                at = happened or moment.at
                takers = [each for each in near if each.since - BEFORE <= at <= each.until + HANDOVER]
            case _:
                continue
        for share in takers:
            share.moments.append(moment)
        if not takers and not isinstance(moment.story, Change):
            others.append(moment)
    return others


def _current(at: float, shares: Collection[Share]) -> list[Share]:
    """Returns the incidents under way at `at`, or else those just over, as an uncordon or note follows recovery."""
    recent = [each for each in shares if each.since <= at <= each.until + CALM]
    return [each for each in recent if at <= each.until] or recent


def _answered(action: Action, on_node: Mapping[str, list[Share]]) -> list[Share]:
    near = dict.fromkeys(share for node in action.intent.nodes for share in on_node.get(node, ()))
    takers = _current(action.started, near)
    if not action.aims_at_plugin:
        return takers
    # A node can have two plugins, and a restart answers only the fault of its own.
    words = set(_WORD.findall(" ".join([*action.intent.lines, *(result.text for result in action.results)])))
    return [each for each in takers if each.resources & words] or takers


def _noted(at: float, text: str, shares: Sequence[Share]) -> list[Share]:
    words, current = set(_WORD.findall(text)), _current(at, shares)
    return _current(at, [each for each in shares if each.names & words]) or (current if len(current) == 1 else [])
