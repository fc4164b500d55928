"""This module groups findings into incidents. docs/reports.md gives the rules.

One finding can name nodes whose faults have nothing to do with each other, so the work begins node by node.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from console.model import codes
from console.report.postmortem.episodes import Episode, Span
from console.report.postmortem.losses import LONGEST_GRACE, Loss

HANDOVER = 60
"""A finding can close this many seconds before the next finding opens for the same fault."""
CALM = 1800
"""A fault that comes back after this many seconds is a new incident."""

_LOWEST_FIRST = (
    codes.HARDWARE_FAULT,
    codes.MAINTENANCE_STUCK,
    codes.DRIVER_STACK_DOWN,
    codes.PLUGIN_MISSING,
    codes.PLUGIN_DOWN,
    codes.NODE_NOT_READY,
    codes.PLUGIN_NOT_REGISTERED,
    codes.CONFIG_STALE,
    codes.DEVICES_UNDISCOVERED,
    codes.DEVICES_LOST,
    codes.DEVICES_UNHEALTHY,
    codes.LEADER_FLAPPING,
    codes.LEADER_STALE,
    codes.WEBHOOK_DOWN,
    codes.APISERVICE_DOWN,
    codes.DELETION_STUCK,
)
"""Orders finding codes from cause to effect: each can cause later codes. An unlisted code counts as an effect."""
_OF_ONE_MACHINE = (codes.HARDWARE_FAULT, codes.DEVICES_UNHEALTHY, codes.DEVICES_LOST, codes.NODE_NOT_READY)
"""These codes name a symptom and no cause, so nodes that get the same code hours apart have separate faults."""


class Sighting(NamedTuple):
    """A sighting is one unbroken period during which a finding named a node."""

    episode: Episode
    span: Span
    until: float
    """The time at which the sighting ended, or the recording's end if the finding still named the node."""

    @property
    def length(self) -> float:
        return self.until - self.span.since

    def may_explain(self, at: float) -> bool:
        """Whether this finding began early enough to cause a fault at `at`. Hardware faults, reported late, all do."""
        return self.episode.since <= at + HANDOVER or self.episode.finding.code == codes.HARDWARE_FAULT

    @property
    def rank(self) -> tuple[int, float]:
        code = self.episode.finding.code
        return _LOWEST_FIRST.index(code) if code in _LOWEST_FIRST else len(_LOWEST_FIRST), self.span.since


@dataclass(eq=False)
class Outage:
    """An outage is one fault on one node, through all its findings. A finding with no node is its own outage."""

    node: str
    sightings: list[Sighting]
    losses: list[Loss] = field(default_factory=list)

    @property
    def since(self) -> float:
        return self.sightings[0].span.since

    @property
    def until(self) -> float:
        return max(each.until for each in self.sightings)

    @property
    def root(self) -> Sighting:
        """Returns the root cause: the lowest-level fault of the first minutes. A repair may cause later faults."""
        faults = [each for each in self.sightings if each.episode.finding.traits.about != "pods"] or self.sightings
        first = faults[0].span.since
        early = (each for each in faults[1:] if each.span.since <= first + LONGEST_GRACE and each.may_explain(first))
        return min((faults[0], *early), key=lambda each: each.rank)

    def goes_on_as(self, later: Sighting) -> bool:
        if later.span.since > self.until + HANDOVER:
            return False
        # A NotReady node or a failing pod names all its resources, and would tie their faults together.
        episodes = [each.episode for each in self.sightings]
        specific = [each for each in episodes if each.finding.traits.about == "plugin"] or episodes
        return any(each is later.episode or each.resources & later.episode.resources for each in specific)


def incidents_of(episodes: Sequence[Episode], losses: Sequence[Loss], ended: float) -> list[list[Outage]]:
    """Returns the outages, grouped by incident. Each finding on each node, and each loss, is in exactly one group."""
    outages = sorted(_outages(episodes, losses, ended), key=lambda outage: outage.since)
    groups = {outage: [outage] for outage in outages}
    for one, other in (*_same_cause(outages), *_left_waiting(outages)):
        small, large = sorted((groups[one], groups[other]), key=len)
        if small is not large:
            large += small
            groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())


def _outages(episodes: Sequence[Episode], losses: Sequence[Loss], ended: float) -> Iterator[Outage]:
    seen, lost = defaultdict[str, list[Sighting]](list), defaultdict[str, list[Loss]](list)
    for episode in episodes:
        if not episode.spans:
            yield Outage("", [Sighting(episode, Span(episode.opened, episode.closed), episode.closed or ended)])
        for node, spans in episode.spans.items():
            seen[node] += [Sighting(episode, span, span.until or ended) for span in spans]
    for loss in losses:
        lost[loss.node].append(loss)
    for node, sightings in seen.items():
        yield from _on_one_node(node, sightings, lost[node], ended)


def _on_one_node(node: str, sightings: list[Sighting], losses: list[Loss], ended: float) -> list[Outage]:
    outages: list[Outage] = []
    owners: dict[Loss, Outage] = {}
    for sighting in sorted(sightings, key=lambda each: (each.span.since, each.rank)):
        own = [
            loss
            for loss in losses
            if sighting.episode in loss.episodes
            and loss.since <= sighting.until
            and sighting.span.since <= (loss.until or ended) + HANDOVER
        ]
        # While the devices have not come back it is the same outage, however long no finding was shown.
        outage = next((owners[loss] for loss in own if loss in owners), None)
        outage = outage or next((each for each in reversed(outages) if each.goes_on_as(sighting)), None)
        if outage is None:
            outages.append(outage := Outage(node, []))
        outage.sightings.append(sighting)
        owners = dict.fromkeys(own, outage) | owners
    for loss in losses:
        # A finding can be shown after its devices are back.
        fallback = (each for each in outages if any(one.episode in loss.episodes for one in each.sightings))
        (owners.get(loss) or min(fallback, key=lambda each: abs(each.since - loss.since))).losses.append(loss)
    return outages


def _same_cause(outages: Sequence[Outage]) -> Iterator[tuple[Outage, Outage]]:
    """Yields pairs of outages that share a cause and are at most CALM apart. `outages` must be sorted by start."""
    causes = _causes(outages)
    marks = {episode: list(_marks(episode)) for episode in set(causes.values())}
    reach: dict[Hashable, tuple[float, Outage]] = {}
    for outage in outages:
        cause = causes[outage]
        ends = (each.until for each in outage.sightings if each.episode.finding.id == cause.finding.id)
        end = max(ends, default=outage.until)
        lasts = dict.fromkeys(marks[cause], outage.since if cause.finding.code in _OF_ONE_MACHINE else end)
        lasts[cause.finding.id, outage.node] = end
        for mark, until in lasts.items():
            known, earlier = reach.get(mark, (0, None))
            if earlier and outage.since <= known + CALM:
                yield earlier, outage
            if until >= known:
                reach[mark] = until, outage


def _marks(cause: Episode) -> Iterator[Hashable]:
    yield cause.finding.id
    if cause.finding.code not in _OF_ONE_MACHINE:
        # A reboot or a kubelet restart comes before every fault of its node, related or not.
        yield from (change for change in cause.changes if change.text.startswith(("DaemonSet ", "ConfigMap ")))
    if not cause.spans:
        yield from {name for _, finding in cause.versions for name in finding.objects}


def _causes(outages: Sequence[Outage]) -> dict[Outage, Episode]:
    """Maps each outage to its root finding, or, if most nodes only passed through that finding, to their root."""
    causes = {outage: outage.root.episode for outage in outages}
    outcomes = defaultdict[Episode, Counter[Episode]](Counter)
    longest = defaultdict[tuple[Episode, Episode], float](float)
    for outage, cause in causes.items():
        for each in outage.sightings:
            outcomes[each.episode][cause] += 1
            longest[each.episode, cause] = max(longest[each.episode, cause], each.length)
    for outage, stage in causes.items():
        ((usual, number),) = outcomes[stage].most_common(1)
        if 2 * number > outcomes[stage].total() and outage.root.length <= longest[stage, usual] + HANDOVER:
            causes[outage] = usual
    return causes


def _left_waiting(outages: Sequence[Outage]) -> Iterator[tuple[Outage, Outage]]:
    """Pairs an outage with the later "pods waiting" finding about jobs that the outage starved and that still wait."""
    for queue in outages:
        if (waiting := queue.root.episode).finding.code != codes.PODS_WAITING:
            continue
        for outage in outages:
            if outage.node and outage.since <= queue.since <= outage.until + LONGEST_GRACE:
                starved = (name for each in outage.sightings for name, job in each.episode.jobs.items() if job.waiting)
                if not waiting.jobs.keys().isdisjoint(starved):
                    yield outage, queue
                    break
