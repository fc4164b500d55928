"""The Textual application: the screens, the keys that work everywhere, and the timer that redraws."""

from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter
from typing import Any, ClassVar

from textual import events
from textual.app import App, ScreenStackError, SystemCommand
from textual.binding import Binding, BindingType
from textual.notifications import Notify
from textual.screen import Screen
from textual.theme import BUILTIN_THEMES, Theme, ThemeProvider

from console.errors import ConsoleError
from console.pacing import RIGHT_OF_WAY, Pace, Ration
from console.screens.base import ConsoleScreen
from console.screens.contexts import ContextPicker
from console.screens.details import NodePage
from console.screens.devices import DevicesScreen
from console.screens.dialogs import Decision, Prompt, Question, SearchPalette
from console.screens.filtering import FilteredScreen
from console.screens.findings import FindingsScreen
from console.screens.help import HelpDialog, described_bindings
from console.screens.leaders import LeadersScreen
from console.screens.operators import OperatorsScreen
from console.screens.timeline import TimelineScreen
from console.screens.workloads import WorkloadsScreen
from console.session import Session
from console.text.phrases import clean, listing
from console.views.moments import is_landmark, line_of
from console.views.theme import Palette
from console.widgets.chrome import BUSY
from console.widgets.readout import TALL
from console.widgets.screen_context import ScreenContext
from console.widgets.toast import ToastMessage

POLL = 0.1
REDRAW_SHARE = 0.15
"""The share of the time that redrawing may take. A slow redraw is done less often, to leave time for keys."""
WHILE_FILLING = 0.4
"""The seconds between redraws while nodes are loading, when every redraw repaints the whole screen."""
SCREENS = {
    each.TAB.lower(): each
    for each in (DevicesScreen, FindingsScreen, LeadersScreen, OperatorsScreen, TimelineScreen, WorkloadsScreen)
}
_SCREEN_KEYS = {str(number): name for number, name in enumerate(SCREENS, 1)}
_REPLAY_ACTIONS = ("play", "step", "speed", "jump")


def _textual_theme(name: str, palette: Palette) -> Theme:
    return Theme(
        name,
        primary=palette.accent,
        warning=palette.degraded,
        error=palette.failed,
        success=palette.healthy,
        foreground=palette.text,
        background=palette.background,
        surface=palette.surface,
        panel=palette.selection,
        dark=palette.dark,
    )


class ConsoleApp(App[str]):
    """The console's application. Its result is the name of a context, if the user wants to switch to that context."""

    TITLE = "devconsole"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False  # Textual's own selection fails on a click at a closing dialog. The terminal's still works.
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"show('{name}')", f"Show {name}") for key, name in _SCREEN_KEYS.items()),
        Binding("space", "play", "Play or pause"),
        Binding("right", "step(10)", "Ten seconds on"),
        Binding("left", "step(-10)", "Ten seconds back"),
        Binding("shift+right", "step(300)", "Five minutes on"),
        Binding("shift+left", "step(-300)", "Five minutes back"),
        Binding("equals_sign,plus", "speed(1)", "Play faster"),
        Binding("minus", "speed(-1)", "Play slower"),
        Binding("n", "jump(1)", "Jump to the next finding, action or note"),
        Binding("N", "jump(-1)", "Jump to the one before"),
        Binding("m", "note", "Write a note for the postmortem"),
        Binding("x", "cancel", "Cancel the running action"),
        Binding("colon", "command", "Type a command: context, theme NAME, bell off, a screen's name, or quit"),
        Binding("ctrl+p", "command_palette", "Search all commands", priority=True),
        Binding("question_mark", "help", "Show help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        session: Session,
        palettes: dict[str, Palette],
        theme: str,
        node: str = "",
        screen_context: ScreenContext | None = None,
        terminal_is_behind: Callable[[], bool] = lambda: False,
    ) -> None:
        """`screen_context` outlives an app that crashes, and is then passed to the app that replaces it."""
        super().__init__()
        self._first_node, self._terminal_is_behind = node, terminal_is_behind
        self.screen_context, self._palettes = screen_context or ScreenContext(session, palettes[theme]), palettes
        self.screen_context.app, session.on_finding = self, self.screen_context.ring_for
        self.crash: Exception | None = None
        self.animation_level = "none"
        self._drawn_for: object = None
        self._worst: object = None
        """The worst finding on screen. A new one, or its cause, is drawn at once however busy the console is."""
        self._coming_screen = ""
        """The screen that the last key asked for, which may not be showing yet."""
        self._ration = Ration(REDRAW_SHARE)
        for name, palette in palettes.items():
            self.register_theme(_textual_theme(name, palette))
        self.theme = theme
        for name in BUILTIN_THEMES.keys() - palettes.keys():  # they have no colours for our roles
            self.unregister_theme(name)
        for name, screen in SCREENS.items():
            self.add_mode(name, partial(screen, self.screen_context))

    async def on_mount(self) -> None:
        await self.switch_mode("devices")
        if self._first_node:
            self.push_screen(NodePage(self.screen_context, self._first_node))
        self.theme_changed_signal.subscribe(self, self._recolour)
        self.set_interval(POLL, self._poll)
        self.set_interval(POLL / 5, self._poll, repeat=40)  # the first rows and their cause should not wait for a poll
        if replay := self.screen_context.replay:
            self.run_worker(replay.run())

    def on_notify(self, event: Notify) -> None:
        event.notification = ToastMessage(**vars(event.notification))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            Pace.make_way()
            screen = self.screen_stack[-1] if self.screen_stack else None
            if isinstance(screen, Decision) and screen.ignores(event):
                return
            # At once, or the letters typed behind it would be taken for commands.
            if isinstance(screen, ConsoleScreen) and await self._opens_filter(event.key, screen):
                return
        await super().on_event(event)

    async def _opens_filter(self, key: str, screen: ConsoleScreen) -> bool:
        is_typing = isinstance(screen, FilteredScreen) and screen.is_typing
        coming, self._coming_screen = self._coming_screen, "" if is_typing else _SCREEN_KEYS.get(key, "")
        if key != "slash" or is_typing:
            return False
        if coming:  # its key is still on its way through the widgets
            await self.action_show(coming)
        if isinstance(self.screen, FilteredScreen):
            self.screen.action_filter()
        return isinstance(self.screen, FilteredScreen)

    def _recolour(self, theme: Theme) -> None:
        self.screen_context.palette = self._palettes[theme.name]

    def _poll(self) -> None:
        """Redraws the screen if the session has changed. A storm of changes thus costs no more than one change."""
        screen_context, session, replay = self.screen_context, self.screen_context.session, self.screen_context.replay
        # Most of what a live cluster sends changes no conclusion, and can wait for the clock's next second.
        news = (
            (session.diagnosis.revision, len(screen_context.work) and session.revision)
            if screen_context.live
            else session.revision
        )
        state = (
            news,
            int(session.now()),
            screen_context.palette,
            len(screen_context.running),
            replay and (replay.target, replay.playing, replay.speed),
        )
        began, worst = perf_counter(), [(each.id, bool(each.cause)) for each in session.diagnosis.findings()[:1]]
        if (
            state != self._drawn_for
            and self.is_running
            and (self._ration.is_due or worst != self._worst)
            and not self._terminal_is_behind()  # frames for a stalled terminal would pile up in memory
            and began > Pace.last_key + RIGHT_OF_WAY
        ):
            self._drawn_for, self._worst = state, worst
            if screen := next((each for each in reversed(self.screen_stack) if isinstance(each, ConsoleScreen)), None):
                screen.redraw()
            is_filling = session.diagnosis.devices and (
                session.diagnosis.backlog > BUSY or session.state.sources.any_in("syncing", ("nodes",))
            )
            self._ration.used(perf_counter() - began, WHILE_FILLING if is_filling else 0)

    def _handle_exception(self, error: Exception) -> None:
        """Keeps the error and exits. Textual's own handler would print local variables, which could hold a token."""
        if isinstance(error, ScreenStackError) and not self.screen_stack:
            return  # a key that was still on its way when the app closed
        self.crash = self.crash or getattr(error, "error", error)
        self.exit()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _REPLAY_ACTIONS:
            return self.screen_context.replay is not None
        return self.screen_context.live is not None if action in ("note", "cancel") else True

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in described_bindings(screen) if isinstance(screen, ConsoleScreen) else ():
            if binding.action != "command_palette":
                yield SystemCommand(
                    binding.description,
                    f"Key: {self.get_key_display(binding)}",
                    partial(self.simulate_key, binding.key),
                )
        yield SystemCommand("Change the theme", "dark, light, high-contrast or your own", self.search_themes)
        yield SystemCommand(
            "Switch to another context", "With a new recording", lambda: self._obey(self._contexts(), "context")
        )

    def _say(self, message: str) -> None:
        self.notify(clean(message), markup=False)

    async def action_show(self, name: str) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        await self.switch_mode(name)

    def action_command_palette(self) -> None:
        if isinstance(self.screen, ConsoleScreen):
            self.push_screen(SearchPalette())

    def search_themes(self) -> None:
        self.push_screen(SearchPalette(providers=[ThemeProvider], placeholder="Search for themes…"))

    def action_help(self) -> None:
        if isinstance(self.screen, ConsoleScreen):
            self.push_screen(HelpDialog(self.screen))

    def action_note(self) -> None:
        def keep(text: str | None) -> None:
            if text and self.screen_context.live:
                self.screen_context.live.note(text)
                self._say(
                    "Noted in the timeline."
                    if self.screen_context.live.recorder
                    else "Noted, but this run is not recorded."
                )

        self.push_screen(Prompt("Note for the postmortem", "what you saw, thought or did"), keep)

    def action_cancel(self) -> None:
        for work in self.screen_context.running[-1:]:
            if work.task:
                work.task.cancel()

    async def action_quit(self) -> None:
        self._leave(None)

    def _leave(self, context: str | None) -> None:
        if not self.screen_context.running:
            self.exit(context)
        elif not isinstance(self.screen, Question):
            titles = listing([work.plan.title for work in self.screen_context.running])
            text = f"{titles} is still running. Leaving cancels it: what is done stays done, and is not verified."
            self.push_screen(Question("Leave now?", text, "Leave"), lambda yes: self.exit(context) if yes else None)

    def _contexts(self) -> list[str]:
        try:
            return self.screen_context.live.contexts() if self.screen_context.live else []
        except ConsoleError as error:
            self._say(str(error))
            return []

    def action_command(self, start: str = "") -> None:
        contexts = self._contexts()
        known = [
            *SCREENS,
            "quit",
            "bell off" if self.screen_context.bell else "bell on",
            *(f"theme {name}" for name in self._palettes),
            "context",
            *(f"context {name}" for name in contexts),
        ]
        prompt = Prompt("Command", "context, theme NAME, bell off, a screen, or quit; → completes", known, start)
        self.push_screen(prompt, partial(self._obey, contexts))

    def _obey(self, contexts: list[str], command: str | None) -> None:
        match (command or "").split(maxsplit=1):
            case []:
                pass
            case ["q" | "q!" | "quit"]:
                self._leave(None)
            case [name] if name in SCREENS:
                self.call_later(self.action_show, name)
            case ["theme", name] if name in self._palettes:
                self.theme = name
            case ["bell", "on" | "off" as state]:
                self.screen_context.bell = state == "on"
                self._say(f"The bell for new critical findings is {state}.")
            case ["context" | "ctx", name] if name in contexts:
                self._leave(name)
            case ["context" | "ctx"] if contexts:
                picker = ContextPicker(self.screen_context, contexts)
                self.push_screen(picker, lambda name: self._leave(name) if name else None)
            case ["context" | "ctx", *_]:
                self._say(
                    f"The contexts are {listing(contexts, 20)}." if contexts else "There is no context to switch to."
                )
            case _:
                self._say(f"There is no command {command!r}. ctrl+p searches them all.")

    def action_play(self) -> None:
        if replay := self.screen_context.replay:
            if not replay.playing and replay.target >= replay.recording.ended:
                replay.seek(0)
            replay.playing = not replay.playing

    def action_step(self, seconds: int) -> None:
        if replay := self.screen_context.replay:
            replay.seek(replay.target + seconds)

    def action_speed(self, steps: int) -> None:
        if replay := self.screen_context.replay:
            replay.change_speed(steps)

    def action_jump(self, direction: int) -> None:
        if replay := self.screen_context.replay:
            ahead = [
                each for each in replay.timeline if is_landmark(each) and (each.at - replay.target) * direction > 0
            ]
            if ahead:
                replay.playing, moment = False, ahead[0 if direction > 0 else -1]
                replay.seek(moment.at)
                self.clear_notifications()
                self._say(line_of(moment).text)
            else:
                self._say(f"There is no {'later' if direction > 0 else 'earlier'} finding, action or note.")
