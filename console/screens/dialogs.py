"""Asking the user. Every dialog starts on its harmless answer."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, Static

from console.text import clean

BUTTON_KEYS: list[BindingType] = [
    Binding("left", "app.focus_previous", show=False),
    Binding("right", "app.focus_next", show=False),
]


def frame(title: str) -> Vertical:
    box = Vertical(classes="dialog")
    box.border_title = Content(clean(title))
    return box


class Question(ModalScreen[bool]):
    AUTO_FOCUS = "#cancel"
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

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        self.dismiss(pressed.button.id == "confirm")


class Prompt(ModalScreen[str]):
    """Dismissed with nothing if it is cancelled."""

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
