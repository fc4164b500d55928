"""The keys, marks and columns of the screen underneath."""

from collections.abc import Iterable
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from console.screens.base import ConsoleScreen
from console.screens.dialogs import Dialog, frame
from console.screens.pages import Scroll
from console.views.marks import MARKS, Cell
from console.widgets.chrome import notices

_MEANINGS = {
    "critical": "Critical: devices are gone, or something is blocked.",
    "warning": "Warning: some are gone, or will be.",
    "unknown": "Unknown: the data is missing or stale. It is not healthy.",
    "settling": "Settling: too early to judge, as just after a restart.",
    "healthy": "Healthy.",
    "info": "Expected, such as a resource that was retired, or a node under maintenance.",
}
_MOVING = (("j k g G", "Move; the arrows, the page keys and the mouse work too"), ("enter", "Open the row"))


def described_bindings(screen: ConsoleScreen) -> list[Binding]:
    """Returns a binding for each action that works on the screen now, with the key bar's actions first."""
    active = [each for each in screen.active_bindings.values() if each.binding.description and each.binding.show]
    hinted = [key for key, _ in screen.hints()]
    active.sort(key=lambda each: (each.binding.key not in hinted, each.node is not screen))
    return list({each.binding.action: each.binding for each in active}.values())


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", show=False)]

    def __init__(self, screen: ConsoleScreen) -> None:
        super().__init__()
        self._screen_context, self._guide, self._tab = screen.screen_context, screen.GUIDE, screen.TAB
        self._keys = [(screen.app.get_key_display(each), each.description) for each in described_bindings(screen)]

    def _section(self, title: str, rows: Iterable[tuple[Cell, str]]) -> list[RenderableType]:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(width=12)
        grid.add_column()
        for name, meaning in rows:
            grid.add_row(self._screen_context.text(name), self._screen_context.text(meaning))
        return [self._screen_context.text(title, bold=True), grid, ""] if grid.row_count else []

    def on_resize(self) -> None:
        for scroll in self.query(Scroll):  # it may have closed already
            scroll.styles.max_height = max(3, self.size.height - 2)

    def compose(self) -> ComposeResult:
        unseen = notices(self._screen_context.session)
        sections = (
            *self._section("Notices", ((Cell(each.text[0], each.role), each.text[2:]) for each in unseen)),
            *self._section("Keys", ((Cell(key, "accent"), meaning) for key, meaning in (*_MOVING, *self._keys))),
            *self._section("Marks", ((mark, _MEANINGS[status]) for status, mark in MARKS.items())),
            *self._section("On this screen", ((Cell(name, "accent"), meaning) for name, meaning in self._guide)),
        )
        with frame(f"Help {self._tab}".strip()) as box:
            box.border_subtitle = "j k scroll · esc closes"
            yield Scroll(Static(Group(*sections)))
