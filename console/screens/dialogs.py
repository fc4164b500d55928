"""Asking the user. Every dialog starts on its harmless answer."""

import math
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.css.query import NoMatches
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.timer import Timer
from textual.widgets import Button, Input, OptionList, Static

from console.text.phrases import clean

T = TypeVar("T")

QUIET = 0.3
BUTTON_KEYS: list[BindingType] = [
    Binding("left", "app.focus_previous", show=False),
    Binding("right", "app.focus_next", show=False),
]


def frame(title: str) -> Vertical:
    box = Vertical(classes="dialog")
    box.border_title = Content(clean(title))
    return box


class Dialog(ModalScreen[T]):
    """A modal screen that closes only once, although a second Enter can arrive before it has closed."""

    _is_closing = False

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        if self._is_closing or not self.is_active:
            return AwaitComplete()
        self._is_closing = True
        self.workers.cancel_node(self)
        return super().dismiss(result)


class SearchPalette(CommandPalette, Dialog[None]):
    """Textual's command palette, guarded against two quick Enters and against keys that arrive after it has closed."""

    def _watch__list_visible(self) -> None:
        with suppress(NoMatches):
            super()._watch__list_visible()

    def _action_command_list(self, action: str) -> None:
        with suppress(KeyError, NoMatches):  # paging through a list that is not laid out yet
            super()._action_command_list(action)


class Decision(Dialog[T]):
    """A dialog that ignores every key but Escape until it has been shown for a moment without any key press."""

    AUTO_FOCUS = ""
    _ready_at = math.inf
    _timer: Timer | None = None

    @property
    def is_ready(self) -> bool:
        return self._ready_at < math.inf

    def ignores(self, key: events.Key) -> bool:
        if key.key in ("escape", "ctrl+c", "ctrl+q") or key.time > self._ready_at:
            return False
        if self._timer:
            self._timer.reset()
        return True

    def hold(self, why: str) -> None:
        if self._timer:
            self._timer.stop()
        self._ready_at, self._timer = math.inf, None
        self._say(f"{why} · esc cancels")

    def get_ready(self) -> None:
        self.hold("keys wait a moment")
        self._timer = self.set_timer(QUIET, self._become_ready)

    def _become_ready(self) -> None:
        self._ready_at, self._timer = monotonic(), None
        self._say("ready · tab chooses · enter presses · esc cancels")
        if self.focused is None:
            self.query("#cancel").focus()

    def _say(self, state: str) -> None:
        for box in self.query(".dialog"):  # it may have closed already
            box.border_subtitle = state


class Question(Decision[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(False)", show=False), *BUTTON_KEYS]

    def __init__(self, title: str, text: str, yes: str) -> None:
        super().__init__()
        self._title, self._text, self._yes = title, text, yes

    def compose(self) -> ComposeResult:
        with frame(self._title):
            yield Static(clean(self._text), markup=False)
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield Button(self._yes, id="confirm", compact=True)

    def on_mount(self) -> None:
        self.get_ready()

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        if self.is_ready:
            self.dismiss(pressed.button.id == "confirm")


class Prompt(Dialog[str]):
    """A dialog that asks for a line of text. Its result is "" if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')", show=False)]

    def __init__(self, title: str, example: str, suggestions: Sequence[str] = (), value: str = "") -> None:
        super().__init__()
        self._title = title
        suggester = SuggestFromList([text for text in suggestions if text.isprintable()])
        self._input = Input(value, clean(example), suggester=suggester, compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        with frame(self._title):
            yield self._input

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value.strip())


class Picker(Dialog[str]):
    """A dialog to choose a name from a list that typing narrows. Its result is "" if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss('')", show=False),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]
    KEYS = "↑ ↓ choose · enter picks · esc cancels"

    def __init__(self, title: str, names: Sequence[str], current: str) -> None:
        super().__init__()
        self._title, self.names, self._current, self._typed = title, list(names), current, ""
        self.shown: list[str] = []
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with frame(self._title) as box:
            box.border_subtitle = self.KEYS
            yield Input(placeholder="type to narrow the list", compact=True)
            yield self._list

    def on_mount(self) -> None:
        self.relist()

    def on_resize(self) -> None:
        self._list.styles.max_height = max(3, self.size.height - 6)

    def on_input_changed(self, changed: Input.Changed) -> None:
        self._typed, self.shown = changed.value.lower(), []
        self.relist()

    def label(self, name: str) -> Content:
        return Content(clean(name) + " (current)" * (name == self._current))

    def relist(self) -> None:
        """Lists the names that match what was typed. The highlight stays on its name."""
        chosen = self.shown[self._list.highlighted or 0] if self.shown else self._current
        self.shown = [name for name in self.names if all(word in name.lower() for word in self._typed.split())]
        self._list.set_options(map(self.label, self.shown))
        self._list.highlighted = self.shown.index(chosen) if chosen in self.shown else 0

    def action_move(self, steps: int) -> None:
        if self.shown:
            self._list.highlighted = ((self._list.highlighted or 0) + steps) % len(self.shown)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, chosen: OptionList.OptionSelected) -> None:
        name = self.shown[chosen.option_index]
        self.dismiss("" if name == self._current else name)
