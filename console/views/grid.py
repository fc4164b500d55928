"""This module prints borderless tables for the shell commands."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table

from console.views.marks import Cell, styled
from console.views.theme import TERMINAL

_NUMBERS = ("CAP", "ALLOC", "USED")


def grid(titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in titles:
        table.add_column(title, justify="right" if title in _NUMBERS else "left", no_wrap=True)
    for cells in rows:
        table.add_row(*(styled(TERMINAL, cell) for cell in cells))
    return table


def print_grid(console: Console, titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    """Prints a table at full width, as kubectl does, because a truncated name cannot be copied or searched for."""
    table = grid(titles, rows)
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)
