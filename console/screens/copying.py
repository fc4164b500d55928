"""Choosing what to copy of a finding. One paste must never run more than one step of a way out."""

from typing import ClassVar, NamedTuple

from rich.console import Group
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from console.model.findings import Finding
from console.screens.dialogs import Dialog, frame
from console.text.address import addressed
from console.text.phrases import clean
from console.views.briefing import for_a_chat
from console.views.details.finding import plain
from console.views.details.hardware import ticket
from console.views.marks import Cell
from console.widgets.screen_context import ScreenContext


class Choice(NamedTuple):
    title: str
    text: str


class CopyDialog(Dialog[str]):
    """A dialog that offers the finding's texts and commands. Its result is the chosen text, exactly as it was shown."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss('')", show=False),
        Binding("pagedown", "scroll(10)", show=False, priority=True),
        Binding("pageup", "scroll(-10)", show=False, priority=True),
        Binding("enter", "copy", show=False, priority=True),
        Binding("j", "move(1)", show=False),
        Binding("k", "move(-1)", show=False),
    ]

    def __init__(self, screen_context: ScreenContext, finding: Finding) -> None:
        super().__init__()
        self._screen_context, session = screen_context, screen_context.session
        self._choices = [
            Choice("Four lines for a chat", for_a_chat(session, finding)),
            Choice("The whole finding, as text that does nothing in a shell", plain(finding, session.now())),
        ]
        if finding.hardware:
            self._choices.append(Choice("A ticket for the vendor", ticket(session, finding)))
        for change in finding.changes:
            if change.undo:
                self._choices.append(Choice(f"Go back: {change.text}", clean(addressed(change.undo, session.address))))
        for position, step in enumerate(finding.steps, 1):
            for title, commands in (
                (f"{position}. {step.text}", step.commands),
                (f"   Undo step {position}", step.undo),
            ):
                if commands:
                    lines = (clean(addressed(command, session.address), limit=2**20) for command in commands)
                    self._choices.append(Choice(title, "\n".join(lines)))
        self._list = OptionList(*(Content(clean(choice.title)) for choice in self._choices), compact=True)
        self._text = Static(markup=False)
        self._scroll = VerticalScroll(self._text, can_focus=False)

    def compose(self) -> ComposeResult:
        with frame("Copy one of these") as box:
            box.border_subtitle = "↑ ↓ choose · page down scrolls · enter copies this · esc cancels"
            yield self._list
            yield self._scroll

    def on_resize(self) -> None:
        self._list.styles.max_height = rows = max(3, self.size.height // 2 - 2)
        self._scroll.styles.max_height = max(3, self.size.height - rows - 5)

    def on_option_list_option_highlighted(self, chosen: OptionList.OptionHighlighted) -> None:
        lines = self._choices[chosen.option_index].text.splitlines()
        self._text.update(Group("", *(self._screen_context.text(Cell(line, "accent")) for line in lines)))
        self._scroll.scroll_home(animate=False)

    def action_copy(self) -> None:
        """Copies the highlighted choice. A click only highlights, so nothing is copied before it has been shown."""
        self.dismiss(self._choices[self._list.highlighted or 0].text)

    def action_move(self, steps: int) -> None:
        self._list.highlighted = ((self._list.highlighted or 0) + steps) % len(self._choices)

    def action_scroll(self, lines: int) -> None:
        self._scroll.scroll_relative(y=lines, animate=False)
