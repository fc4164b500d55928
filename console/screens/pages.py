"""Screens that are one long text."""

from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import RichLog, Static

from console.diagnosis.health.quotes import sign_of
from console.errors import ConsoleError
from console.model.inspections import LogExcerpt, LogHeading
from console.model.workloads import Pod
from console.pacing import Pace
from console.profiles import Profile, family_of
from console.screens.base import ConsoleScreen, Hints
from console.screens.filtering import FilteredScreen, Query
from console.text.credentials import scrub
from console.text.phrases import count
from console.views.marks import Cell
from console.views.theme import Role
from console.widgets.screen_context import ScreenContext

MOST_LOG_LINES = 5000
_VIM_KEYS: list[BindingType] = [
    Binding("j", "scroll_down", show=False),
    Binding("k", "scroll_up", show=False),
    Binding("g", "scroll_home", show=False),
    Binding("G", "scroll_end", show=False),
]


class Scroll(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = _VIM_KEYS


class LogLines(RichLog):
    BINDINGS: ClassVar[list[BindingType]] = _VIM_KEYS


class Page(ConsoleScreen):
    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._text = Static(markup=False)
        self._drawn_for: object = None

    def content(self) -> RenderableType:
        raise NotImplementedError

    def body(self) -> Iterable[Widget]:
        return [Scroll(self._text)]

    def redraw(self) -> None:
        # A page is laid out whole, so once a second is as often as it is worth.
        state = (
            int(self.session.now()),
            self.size,
            self.screen_context.palette,
            self.screen_context.replay and self.session.revision,
        )
        if state != self._drawn_for:
            self._drawn_for = state
            self._text.update(self.content())
        super().redraw()


class TextPage(Page, FilteredScreen):
    AUTO_FOCUS = "Scroll"

    def __init__(self, screen_context: ScreenContext, title: str, lines: Iterable[str]) -> None:
        super().__init__(screen_context)
        self._title, self._lines = (
            screen_context.text(Cell(title, "accent"), bold=True),
            list(map(screen_context.text, lines)),
        )

    def body(self) -> Iterable[Widget]:
        return [self._filter, *super().body()]

    def hints(self) -> Hints:
        return [*super().hints(), ("/", "search")]

    def on_input_changed(self) -> None:
        self._drawn_for = None

    def content(self) -> RenderableType:
        if not (wanted := self.wanted):
            return Group(self._title, *self._lines)
        found = [_highlighted(line, wanted) for line in self._lines if wanted.finds(line.plain)]
        return Group(self._title, _tally(self.screen_context, len(found), len(self._lines)), *found)


class LogPage(FilteredScreen):
    AUTO_FOCUS = "LogLines"
    GUIDE = (("!", "A line that the plugin's profile knows, with its meaning below it."),)

    def __init__(
        self, screen_context: ScreenContext, pod: Pod, profile: Profile, *, previous: bool, container: str
    ) -> None:
        super().__init__(screen_context)
        self._pod, self._previous, self._container = pod, previous, container
        profiles = screen_context.session.profiles
        self._family = family_of(profiles, profile.primary, profile) if profile.name else profiles
        self._lines = LogLines(max_lines=MOST_LOG_LINES, wrap=True, min_width=40, auto_scroll=False)
        self._log = deque[Cell](maxlen=MOST_LOG_LINES)
        self._undrawn = deque[Cell](maxlen=MOST_LOG_LINES)
        self._drawing = False

    def body(self) -> Iterable[Widget]:
        return [self._filter, self._lines]

    def hints(self) -> Hints:
        return [("esc", "back"), ("/", "search"), ("G", "follow")]

    def on_input_changed(self) -> None:
        wanted = self.wanted
        self._lines.clear()
        if wanted:
            lines = [line.text for line in self._log if line.role == "text"]
            self._lines.write(_tally(self.screen_context, sum(map(wanted.finds, lines)), len(lines)))
        self._undrawn = self._log.copy()
        self._draw_soon()

    def on_mount(self) -> None:
        self._lines.anchor()  # it follows the end until the user scrolls away
        live, pod = self.screen_context.live, self._pod
        if live:
            if self._previous:
                self._write(f"── the previous run of {pod.key} ──", "accent")
            self.run_worker(self._follow(live.log_of(pod, previous=self._previous, container=self._container)))
            return
        excerpt = self.session.state.get(LogExcerpt, pod.key)
        log = excerpt.of(self._container) if excerpt else None
        saved = (log.previous if self._previous else log.current) if log else ()
        self._write(f"── {pod.key}: {'an excerpt' if saved else 'no such log was kept'} ──", "accent")
        for line in saved:
            self._write(line)

    async def _follow(self, log: AsyncGenerator[str, None]) -> None:
        pace = Pace()
        try:
            async with aclosing(log):
                async for line in log:
                    self._write(line, "accent" if isinstance(line, LogHeading) else "text")
                    if pace.due:
                        await pace.pause()
        except ConsoleError as error:
            self._write(f"The log cannot be read: {error}", "failed")

    def _write(self, line: str, role: Role = "text") -> None:
        cell = Cell(scrub(line[:4000]), role)
        self._log.append(cell)
        self._undrawn.append(cell)
        self._draw_soon()

    def _draw_soon(self) -> None:
        if not self._drawing:
            self._drawing = True
            self.run_worker(self._draw())

    async def _draw(self) -> None:
        """Draws the new log lines in slices, because thousands of lines at once would hold up the next key."""
        pace, wanted = Pace(), self.wanted
        while self._undrawn:
            line = self._undrawn.popleft()
            # Headings and errors stay, since they say whose lines these are.
            if line.role != "text" or wanted.finds(line.text):
                sign = sign_of(line.text, self._family)
                text = self.screen_context.text(Cell(f"! {line.text}", "degraded") if sign else line)
                self._lines.write(_highlighted(text, wanted))
                if sign:
                    self._lines.write(self.screen_context.text(Cell(f"  {sign.meaning}", "muted")))
            if pace.due:
                await pace.pause()
                wanted = self.wanted  # more may have been typed
        self._drawing = False


def _highlighted(line: Text, wanted: Query) -> Text:
    if wanted:
        line = line.copy()
        line.highlight_words(wanted.words, "reverse", case_sensitive=False)
    return line


def _tally(screen_context: ScreenContext, found: int, lines: int) -> Text:
    return screen_context.text(Cell(f"Found in {found:,} of {count(lines, 'line')}. esc shows them all.", "muted"))
