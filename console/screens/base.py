"""What all screens share."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from console.model.findings import Finding
from console.screens.copying import CopyDialog
from console.text.phrases import clean
from console.widgets.chrome import Banner, KeyBar, StatusLine, Tabs, WorkLines
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext
from console.widgets.scrubber import Scrubber

Hints = list[tuple[str, str]]


class ConsoleScreen(Screen[None]):
    TAB: ClassVar[str] = ""
    GUIDE: ClassVar[Sequence[tuple[str, str]]] = ()
    """The screen's columns and words, each with its meaning, for the help page."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Go back, or clear the filter, the marks or a message"),
        Binding("C", "copy", "Copy the finding for a chat, a step of its way out, or a ticket"),
    ]

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__()
        self.screen_context, self.session = screen_context, screen_context.session
        self._readouts: list[Readout] = []

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def hints(self) -> Hints:
        return [("esc", "back")]

    def finding(self) -> Finding | None:
        return None

    def hold(self) -> None:
        """Keeps the selected row selected, because a key was pressed for that row."""

    def compose(self) -> ComposeResult:
        screen_context = self.screen_context
        widgets = [
            StatusLine(screen_context),
            Tabs(screen_context, self.TAB),
            Banner(screen_context),
            *self.body(),
            WorkLines(screen_context),
        ]
        widgets += [Scrubber(screen_context, screen_context.replay)] if screen_context.replay else []
        widgets.append(KeyBar(screen_context, self._all_hints))
        self._readouts = [widget for widget in widgets if isinstance(widget, Readout)]
        yield from widgets

    def _all_hints(self) -> Hints:
        if self.screen_context.replay:
            return [
                ("space", "pause" if self.screen_context.replay.playing else "play"),
                ("n", "next"),
                ("+", "faster"),
                *self.hints(),
            ]
        return [*self.hints(), *([("m", "note")] if self.screen_context.live else []), ("q", "quit")]

    def redraw(self) -> None:
        for readout in self._readouts:
            readout.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def say(self, message: str) -> None:
        self.notify(clean(self.screen_context.with_short_nodes(message)), markup=False, timeout=4)

    def action_back(self) -> None:
        if not self.is_active:
            return
        if len(self.app.screen_stack) > 1:
            self.app.pop_screen()
        else:
            self.screen_context.work[:] = self.screen_context.running
            self.session.troubles.clear()
            self.redraw()

    def action_copy(self) -> None:
        finding = self.finding()
        if finding is None:
            self.say("There is no finding here to copy.")
        else:
            self.app.push_screen(CopyDialog(self.screen_context, finding), self._copy)

    def _copy(self, text: str | None) -> None:
        if text:
            self.app.copy_to_clipboard(text)
            self.say("Copied, if your terminal lets programs write to the clipboard.")
