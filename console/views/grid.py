"""This module prints borderless tables for the shell commands."""

from collections.abc import Iterable, Sequence
from itertools import compress

from rich.console import Console
from rich.table import Table

from console.views.marks import Cell, styled
from console.views.theme import TERMINAL

_NUMBERS = ("CAP", "ALLOC", "USED", "NODES", "EXPECTED", "CAPACITY", "IN USE", "USABLE", "MAX POD", "PENDING")


def without_empty_columns(rows: Sequence[Sequence[Cell]]) -> list[list[Cell]]:
    """The first row has the titles."""
    filled = [any(cell.text for cell in column[1:]) for column in zip(*rows, strict=True)]
    return [list(compress(row, filled)) for row in rows]


def grid(titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> Table:
    head, *body = without_empty_columns([list(map(Cell, titles)), *map(list, rows)])
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title, _ in head:
        table.add_column(title, justify="right" if title in _NUMBERS else "left", no_wrap=True)
    for cells in body:
        table.add_row(*(styled(TERMINAL, cell) for cell in cells))
    return table


def print_grid(console: Console, titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    """Prints a table at full width, as kubectl does, because a truncated name cannot be copied or searched for."""
    table = grid(titles, rows)
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)
