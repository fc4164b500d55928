"""This module finds the gaps in a recording: the times, nodes and sources for which data is missing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from console.model.observations import Gap, Trouble
from console.recording.reader import Recording
from console.report.postmortem.episodes import Span
from console.report.postmortem.ledger import Ledger, Spell
from console.state.chronicle import MAIN_SOURCES
from console.text.phrases import listing
from console.views.moments import line_of

TOGETHER = 15
"""Sources that fail in the same way within this many seconds are reported as one gap."""


class Hole(NamedTuple):
    text: str
    since: float | None = None
    until: float | None = None


def holes_of(recording: Recording, ledger: Ledger) -> list[Hole]:
    header = recording.header
    holes = [Hole(f"The recording is incomplete. {warning}") for warning in recording.warnings]
    if header.selector:
        holes.append(Hole(f"Only the nodes that match {header.selector} were watched."))
    if only := ledger.state.sources.namespaces("pods"):
        holes.append(Hole(f"Pods were watched only in {listing(only)}, so others may have starved."))
    # A gap makes every source stale, and needs saying only once.
    gaps = {moment.story.since for moment in recording.timeline if isinstance(moment.story, Gap)}
    timed = list(_spells(spell for spell in ledger.spells if spell.since not in gaps))
    for moment in recording.timeline:
        if isinstance(moment.story, Gap):
            timed.append(Hole(line_of(moment).text, moment.story.since, moment.at))
        elif isinstance(moment.story, Trouble):
            timed.append(Hole(moment.story.text, moment.at, moment.at))
    return holes + sorted(timed, key=lambda hole: hole.since or 0)


def _spells(spells: Iterable[Spell]) -> Iterator[Hole]:
    groups: list[list[Spell]] = []
    for spell in sorted(spells, key=lambda spell: (spell.state, spell.since)):
        if spell.state == "syncing" and spell.until is not None:  # every source starts so
            continue
        if groups and groups[-1][0].state == spell.state and spell.since < groups[-1][0].since + TOGETHER:
            groups[-1].append(spell)
        else:
            groups.append([spell])
    for group in groups:
        group.sort(key=lambda spell: spell.source not in MAIN_SOURCES)
        first, names = group[0], listing(dict.fromkeys(spell.source for spell in group))
        state = "still loading" if first.state == "syncing" else first.state
        ends = [spell.until for spell in group if spell.until is not None]
        yield Hole(
            f"The view of {names} was {state}{f': {first.detail}' if first.detail else ''}.",
            min(spell.since for spell in group),
            max(ends) if len(ends) == len(group) else None,
        )


def blind_spans(recording: Recording, ledger: Ledger) -> list[Span]:
    """Returns the periods with no live view of the nodes, when device counts are stale. No two periods overlap."""
    spans = [
        Span(spell.since, spell.until)
        for spell in ledger.spells
        if spell.source == "nodes" and spell.state != "syncing"
    ]
    spans += [Span(moment.story.since, moment.at) for moment in recording.timeline if isinstance(moment.story, Gap)]
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.since):
        until = span.until or recording.ended
        if joined and span.since <= (end := joined[-1].until or 0):
            joined[-1].until = max(end, until)
        else:
            joined.append(Span(span.since, until))
    return joined
