"""The panel beside a table on a wide terminal, with more about the selected row."""

from collections.abc import Callable, Sequence

from rich.text import Text

from console.views.marks import Cell
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

NARROWEST_TERMINAL = 170
WIDTH = 72

Section = tuple[str, Sequence[Text]]
"""A heading, and the lines under it."""


class Aside(Readout):
    def __init__(self, screen_context: ScreenContext, sections: Callable[[], Sequence[Section]]) -> None:
        super().__init__(screen_context)
        self._sections = sections
        self.styles.width = WIDTH + 3

    def lines(self) -> list[Text]:
        if self.app.size.width < NARROWEST_TERMINAL:
            return []
        sections = [(title, lines) for title, lines in self._sections() if lines]
        room = max(self.size.height, self.app.size.height // 2) - 2 * len(sections) + 1
        lines: list[Text] = []
        for place, (title, body) in enumerate(sections):
            # A long section leaves the later ones what they need, or else their fair share.
            later = sum(min(len(each), room // len(sections)) for _, each in sections[place + 1 :])
            shown = list(body[: max(1, room - later)])
            if len(shown) < len(body):
                shown[-1] = self.text(Cell("… enter shows the rest", "muted"))
            lines += [self.text(Cell(title, "accent"), bold=True), *shown, Text()]
            room -= len(shown)
        # An empty panel keeps its place, so that the table does not jump as the cursor moves.
        return lines[:-1] or [Text()]
