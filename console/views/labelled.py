"""Laying out a briefing as lines of text, with each label in a margin."""

from collections.abc import Sequence
from textwrap import wrap

from rich.text import Text

from console.text.phrases import abridged, clean
from console.views.briefing import Briefing, Part
from console.views.marks import Cell, styled
from console.views.path import path_cells
from console.views.theme import Palette

MARGIN = 9
_FIRST_CLAIM = ("Cause", "Next", "Changed", "Cause", "Hits", "Next", "Cause")
"""The order in which parts get one more line, where there is no room for all."""
_DISPENSABLE = ("Also", "Differs")


def _wrapped(part: Part, width: int, most: int | None = None) -> list[str]:
    text, width = clean(part.text), max(MARGIN, width - MARGIN * bool(part.label))
    lines = wrap(text, width, break_on_hyphens=False)
    if most is None or len(lines) <= most:
        return lines
    if part.label not in ("Cause", "Changed"):
        return wrap(text, width, break_on_hyphens=False, max_lines=most, placeholder=" …")
    # An error has its subject first and its cause last, and a change ends with the new value. So the middle goes.
    shorter = (wrap(abridged(text, size), width, break_on_hyphens=False) for size in range(most * width, 0, -4))
    return next(lines for lines in shorter if len(lines) <= most)


def _shares(parts: Sequence[Part], width: int, room: int) -> dict[Part, int]:
    """Shares out the lines among the parts. A part that adds least gets none until the others are whole."""
    needs = {part: len(_wrapped(part, width)) for part in parts}
    main = [part for part in parts if part.label not in _DISPENSABLE]
    shares = {part: 1 if part in main else 0 for part in parts}
    first = [part for label in _FIRST_CLAIM for part in main if part.label == label]
    last = [part for part in parts if part not in main for _ in range(needs[part])]
    for part in (*first, *main * room, *last):
        if sum(shares.values()) < room and shares[part] < needs[part]:
            shares[part] += 1
    return shares


def labelled_lines(palette: Palette, parts: Sequence[Part], width: int, room: int | None = None) -> list[Text]:
    """Returns the parts wrapped to `width`, in at most `room` lines if that leaves a line for each."""
    shares, lines = _shares(parts, width, room) if room else {}, []
    for part in (part for part in parts if shares.get(part, 1)):
        for number, line in enumerate(_wrapped(part, width, shares.get(part))):
            label = f"{'' if number else part.label:{MARGIN - 1}} " if part.label else ""
            lines.append(styled(palette, Cell(label, "accent" if part.label == "Next" else "muted"), line))
    return lines


def command_line(palette: Palette, command: str) -> Text:
    """Returns a command under the label "Run". The line is never wrapped, so that the command can be copied whole."""
    return styled(palette, Cell("Run".ljust(MARGIN), "muted"), Cell(command, "accent"))


def briefing_lines(palette: Palette, briefing: Briefing, width: int, room: int | None = None) -> list[Text]:
    path = [styled(palette, *path_cells(briefing.path, width))] if briefing.path else []
    for line in path:
        line.rstrip()
    return [*path, *labelled_lines(palette, briefing.parts, width, room and room - len(path))]
