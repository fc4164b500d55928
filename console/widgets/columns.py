"""Fitting a table's columns to the terminal."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from rich.cells import cell_len, set_cell_size

from console.widgets.names import cut_front, cut_middle

GAP = 2
ROOM_TO_SPARE = 16


class Column(NamedTuple):
    title: str
    align: Literal["left", "right"] = "left"
    least: int = 0
    """The narrowest width to which the column may be cut, or 0 if the column is never cut."""
    keep_end: bool = False
    """Whether a text that is too long is cut at the front, for names that differ at their ends."""
    spare: int = 0
    """The column's turn to be dropped when the terminal is narrow. The highest goes first, and 0 is never dropped."""
    extra: bool = False
    """Whether the column is shown only if no other column has to be cut for it."""
    keep_both_ends: bool = False
    short_title: str = ""
    """The title on a narrow terminal, where that differs."""


def fit(columns: Sequence[Column], natural: Sequence[int], room: int) -> tuple[list[int], int]:
    """The width of each column, with 0 for one that is dropped, and the gap between them."""
    widths = list(natural)

    def needed(sizes: Sequence[int], gap: int) -> int:
        return sum(size + gap for size in sizes if size) - gap

    def narrowest() -> list[int]:
        return [min(width, column.least or width) for column, width in zip(columns, widths, strict=True)]

    if needed(widths, GAP) > room:
        widths = [0 if column.extra else width for column, width in zip(columns, widths, strict=True)]
    for index in sorted(range(len(columns)), key=lambda index: -columns[index].spare):
        if columns[index].spare and needed(narrowest(), 1) > room:
            widths[index] = 0
    floors = narrowest()
    # A wide gap is given up if that saves cutting a name, or if room is short anyway.
    roomy = needed(widths, GAP) <= room or (needed(widths, 1) > room and needed(floors, GAP) <= room - ROOM_TO_SPARE)
    gap = GAP if roomy else 1
    for _ in range(needed(widths, gap) - room):
        widest = max(range(len(widths)), key=lambda index: widths[index] - floors[index])
        widths[widest] = max(floors[widest], widths[widest] - 1)
    return widths, gap


def fitted(text: str, column: Column, width: int) -> str:
    size = cell_len(text)
    if size <= width:
        padding = " " * (width - size)
        return padding + text if column.align == "right" else text + padding
    if column.keep_end:
        return set_cell_size(cut_front(text, width), width)
    if column.keep_both_ends:
        return set_cell_size(cut_middle(text, width), width)
    return set_cell_size(text, width - 1) + "…"
