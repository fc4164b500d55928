"""A table for lists the size of a cluster. It asks for the rows on screen and no others."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from console.text.phrases import clean
from console.views.marks import Cell
from console.widgets.columns import Column, fit, fitted
from console.widgets.readout import NARROW
from console.widgets.screen_context import ScreenContext

K = TypeVar("K", bound=Hashable)

GUTTER = 1
WIDEST_CELL = 300

_Row = tuple[tuple[Cell, ...], bool, bool]
"""A row as it is drawn: its cells, whether the cursor is on the row, and whether the row is marked."""


@lru_cache(maxsize=256)
def _style(colour: str, background: str, bold: bool) -> Style:
    return Style(color=colour, bgcolor=background, bold=bold)


class Table(ScrollView, Generic[K], can_focus=True):
    """A table that draws only its visible rows. The cursor and the marks stay with their rows in a sort."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown,ctrl+f", "page(1)", show=False),
        Binding("pageup,ctrl+b", "page(-1)", show=False),
        Binding("home,g", "page(-1000000)", show=False),
        Binding("end,G", "page(1000000)", show=False),
        Binding("enter", "open", show=False),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    class HeaderClicked(Message):
        def __init__(self, column: int) -> None:
            super().__init__()
            self.column = column

    def __init__(
        self, screen_context: ScreenContext, columns: Sequence[Column], cells: Callable[[K], Sequence[Cell]]
    ) -> None:
        super().__init__()
        self._screen_context, self._columns, self._cells = screen_context, columns, cells
        self.keys: Sequence[K] = ()
        self.marks: set[K] = set()
        self.sorted_by: tuple[int, bool] | None = None
        self.pinned = False
        """Whether the user has chosen a row. Until then, the cursor stays on the first row, which is the worst."""
        self._cursor = 0
        self._widest = [0] * len(columns)
        """The widest cell that each column has shown. A column that has shown nothing is left out."""
        self._layout: tuple[list[int], int] = [], 1
        self._drawn: list[_Row] = []
        self._look: object = None
        self._terminal_width = 0

    @property
    def selected(self) -> K | None:
        return self.keys[self._cursor] if self.keys else None

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    def show(self, keys: Sequence[K]) -> None:
        held, before = self.selected, self._cursor
        self.keys = keys
        self._cursor = min(before, max(0, len(keys) - 1)) if self.pinned else 0
        if self.pinned and held is not None and self.selected != held:
            with suppress(ValueError):
                self._cursor = keys.index(held)
        self.virtual_size = Size(0, len(keys) + 1)
        if self._cursor != before:
            self.call_after_refresh(self._reveal)

    def redraw(self) -> None:
        """Repaints the lines that have changed."""
        top = self.scroll_offset.y
        rows = [
            (tuple(self._cells(key)), top + line == self._cursor, key in self.marks)
            for line, key in enumerate(self.keys[top : top + self._page])
        ]
        changed = [line for line, row in enumerate(rows) if self._drawn[line : line + 1] != [row]]
        for line in changed:
            sizes = (cell_len(clean(cell.text, WIDEST_CELL)) for cell in rows[line][0])
            self._widest = list(map(max, self._widest, sizes))
        titles = [cell_len(self._title(column)) for column in self._columns]
        natural = [
            max(title, cell) if cell or not rows else 0 for title, cell in zip(titles, self._widest, strict=True)
        ]
        look = (
            natural,
            self.scrollable_content_region.size,
            self._screen_context.palette,
            self.sorted_by,
            top,
            len(rows),
        )
        self._drawn = rows
        if look != self._look:
            self._look = look
            self._layout = fit(self._columns, natural, self.scrollable_content_region.width - 2 * GUTTER)
            self.refresh()
        elif changed:
            self.refresh(*(Region(0, line + 1, self.size.width, 1) for line in changed))

    def render_line(self, y: int) -> Strip:
        palette, width = self._screen_context.palette, self.size.width
        if y == 0:
            return self._strip(self._titles(), " ", palette.background, bold=True)
        if y > len(self._drawn):
            return Strip.blank(width, Style(bgcolor=palette.background))
        cells, current, marked = self._drawn[y - 1]
        background = palette.selection if current else palette.surface if marked else palette.background
        return self._strip(cells, "•" if marked else "▌" if current else " ", background, bold=current)

    def _title(self, column: Column) -> str:
        return (self.app.size.width < NARROW and column.short_title) or column.title

    def _titles(self) -> list[Cell]:
        column, descending = self.sorted_by or (-1, False)
        titles = [Cell(self._title(each), "muted") for each in self._columns]
        if column >= 0:
            titles[column] = Cell(("↓" if descending else "↑") + titles[column].text, "accent")
        return titles

    def _strip(self, cells: Sequence[Cell], gutter: str, background: str, *, bold: bool) -> Strip:
        palette, (widths, gap) = self._screen_context.palette, self._layout
        segments = [Segment(gutter, _style(palette.accent, background, bold))]
        for cell, column, width in zip(cells, self._columns, widths, strict=False):
            if width:
                text = fitted(clean(cell.text, WIDEST_CELL), column, width) + " " * gap
                segments.append(Segment(text, _style(palette[cell.role], background, bold)))
        return Strip(segments).adjust_cell_length(self.size.width, Style(bgcolor=background))

    def move_to(self, index: int) -> None:
        self._cursor, self.pinned = max(0, min(index, len(self.keys) - 1)), True
        self._reveal()
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        top = min(self._cursor, max(self.scroll_offset.y, self._cursor - self._page + 1))
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True)
        self.redraw()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.redraw()

    def on_resize(self) -> None:
        if self._terminal_width != self.app.size.width:  # cells are worded for the terminal's width
            self._terminal_width, self._widest, self._drawn = self.app.size.width, [0] * len(self._columns), []
        self.redraw()

    def action_move(self, rows: int) -> None:
        self.move_to(self._cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self._cursor + pages * self._page)

    def action_open(self) -> None:
        if self.keys:
            self.pinned = True
            self.post_message(self.Opened())

    def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            widths, gap = self._layout
            edges = accumulate((width and width + gap for width in widths), initial=GUTTER)
            self.post_message(self.HeaderClicked(min(bisect_right(list(edges), event.x), len(widths)) - 1))
        elif event.y <= len(self._drawn):
            self.move_to(self.scroll_offset.y + event.y - 1)
            if event.chain == 2:
                self.action_open()
