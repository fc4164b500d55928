"""This module works out how many devices each node lacked, and for how long.

Only a fall that a finding names counts, because counts also fall on purpose.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from console.diagnosis.devices.facts.stack import JOIN_GRACE
from console.report.postmortem.episodes import Episode, Span
from console.report.postmortem.ledger import Ledger
from console.state.history import Sample

Basis = Literal["earlier-count", "capacity", "later-count", "unknown", "configured"]

LONGEST_GRACE = JOIN_GRACE
"""A finding can open this many seconds after a count falls, and close this many before the devices are back."""


@dataclass(eq=False)
class Loss:
    node: str
    resource: str
    samples: Sequence[Sample]
    expected: int | None
    basis: Basis
    since: float
    seen_to_begin: bool
    until: float | None
    restored: bool
    """Whether the devices came back. If not, the loss goes on, or ended when the node left or the finding closed."""
    episodes: list[Episode] = field(default_factory=list)

    def shortfalls(self, end: float) -> Iterator[tuple[float, float, int]]:
        end = end if self.until is None else self.until
        for index in range(_index_at(self.samples, self.since), len(self.samples)):
            sample = self.samples[index]
            if sample.at > end:
                return
            following = self.samples[index + 1].at if index + 1 < len(self.samples) else end
            if sample.at < end or self.until is None:
                yield max(sample.at, self.since), min(following, end), max(0, (self.expected or 0) - sample.allocatable)

    def most_missing(self, end: float) -> int | None:
        return None if self.expected is None else max((missing for *_, missing in self.shortfalls(end)), default=0)

    def device_hours(self, end: float, within: Sequence[Span] | None = None) -> float:
        """Returns the device-hours lost, counting only the `within` spans if given. `end` is the recording's end."""
        windows = [Span(self.since)] if within is None else within
        return (
            sum(
                missing * max(0, min(stop, window.until or end) - max(start, window.since))
                for start, stop, missing in self.shortfalls(end)
                for window in windows
            )
            / 3600
        )


def losses_of(ledger: Ledger, episodes: Sequence[Episode]) -> list[Loss]:
    """Returns the device losses that the findings name, oldest first. A loss under several findings counts once."""
    found: list[Loss] = []
    for episode in episodes:
        if episode.finding.traits.loses == "nothing":
            continue
        for node, spans in episode.spans.items():
            for resource, samples in _tracks(ledger, episode, node).items():
                for span in spans:
                    if loss := _loss(node, resource, samples, span, episode, ledger):
                        found.append(loss)
    return sorted(_joined(found), key=lambda loss: (loss.since, loss.node, loss.resource))


def _joined(found: Sequence[Loss]) -> list[Loss]:
    """Returns the losses, after merging any that overlap in time on the same node and resource."""
    merged: list[Loss] = []
    for loss in sorted(found, key=lambda loss: (loss.node, loss.resource, loss.since)):
        last = merged[-1] if merged else None
        if last and last.samples is loss.samples and (last.until is None or loss.since < last.until):
            last.episodes += [episode for episode in loss.episodes if episode not in last.episodes]
            if (loss.expected or 0) > (last.expected or 0):
                last.expected, last.basis = loss.expected, loss.basis
            if last.until is not None and (loss.until is None or loss.until > last.until):
                last.until, last.restored = loss.until, loss.restored
        else:
            merged.append(loss)
    return merged


def _tracks(ledger: Ledger, episode: Episode, node: str) -> dict[str, list[Sample]]:
    listed = ledger.counts.get(node, {})
    tracks = {resource: listed[resource] for resource in sorted(episode.resources) if resource in listed}
    never_listed = {
        name: [Sample(ledger.joined.get(node, episode.opened), 0, 0)] for name in sorted(episode.resources)[:1]
    }
    return tracks or never_listed


def _index_at(samples: Sequence[Sample], at: float) -> int:
    return max(0, bisect_right(samples, at, key=lambda sample: sample.at) - 1)


def _is_whole(sample: Sample) -> bool:
    return 0 < sample.allocatable == sample.capacity


def _loss(
    node: str, resource: str, samples: Sequence[Sample], span: Span, episode: Episode, ledger: Ledger
) -> Loss | None:
    left = ledger.left.get(node)
    if (named := _named_sample(samples, span, episode, left)) is None:
        return None
    fall = named
    while fall and not _is_whole(samples[fall - 1]):
        fall -= 1
    first = samples[fall]
    old_news = _is_whole(samples[named]) and samples[named].at < span.since - LONGEST_GRACE

    expected: int | None
    basis: Basis
    if fall and samples[fall - 1].allocatable > samples[named].allocatable and not old_news:
        expected, basis, since = samples[fall - 1].allocatable, "earlier-count", first.at
    else:
        since = max(first.at, episode.since or span.since) if _is_whole(samples[named]) else first.at
        expected, basis = _by_capacity(samples, fall, named)
        # A finding about capacity says how many there should be, and the report must not say otherwise.
        should_have = ledger.configured.get((node, resource), 0)
        lacks_a_number = expected is None or episode.finding.traits.loses == "capacity"
        if lacks_a_number and should_have > (expected or samples[named].allocatable):
            expected, basis = should_have, "configured"
    until, restored = _end(samples, named, span, expected)
    if left is not None and (until is None or left < until):
        until, restored = left, False
    return Loss(node, resource, samples, expected, basis, since, basis == "earlier-count", until, restored, [episode])


def _named_sample(samples: Sequence[Sample], span: Span, episode: Episode, left: float | None) -> int | None:
    """Returns the index of the sample that the finding is about, or None if the counts never fell."""
    named = _index_at(samples, span.since)
    if not (_is_whole(samples[named]) and episode.finding.traits.loses == "allocatable"):
        return named
    # A plugin can be found down before the node's counts follow.
    during = range(named, len(samples) if span.until is None else _index_at(samples, span.until) + 1)
    return next((index for index in during if not _is_whole(samples[index]) and samples[index].at != left), None)


def _by_capacity(samples: Sequence[Sample], fall: int, named: int) -> tuple[int | None, Basis]:
    """Returns the expected device count and its basis, going by capacity, for a loss whose fall was not seen."""
    left = samples[named].allocatable
    if (capacity := max(sample.capacity for sample in samples[fall : named + 1])) > left:
        return capacity, "capacity"
    later = next((each.capacity for each in samples[named:] if each.capacity > left), None)
    return later, "unknown" if later is None else "later-count"


def _end(samples: Sequence[Sample], named: int, span: Span, expected: int | None) -> tuple[float | None, bool]:
    """Returns when the loss ended, and whether the devices came back for good. If not, the end is `span.until`."""
    closing = len(samples) - 1 if span.until is None else max(named, _index_at(samples, span.until))
    back = [expected is not None and sample.allocatable >= expected for sample in samples[named:]]
    index = closing - named
    while back[index] and index and back[index - 1]:
        index -= 1
    returned = next((samples[named + later].at for later in range(index, len(back)) if back[later]), None)
    if returned is not None and (span.until is None or returned <= span.until + LONGEST_GRACE):
        return returned, True
    return span.until, False
