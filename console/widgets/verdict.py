"""The selected row, in plain words."""

from collections.abc import Callable
from textwrap import wrap
from typing import NamedTuple

from rich.text import Text
from textual.content import Content

from console.model.findings import Finding
from console.model.nodes import Node
from console.text.phrases import clean
from console.views.details.finding import KEYS, just_before, starving
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

BORDER, FEWEST_LINES, MOST_LINES, MOST_ADVICE, MOST_NOTES = 2, 4, 7, 3, 2
NEXT = "Next: "


class Explanation(NamedTuple):
    title: str
    text: str
    finding: Finding | None = None
    more: str = ""
    """What Enter would show, in a few words for the box's border."""
    advice: str = ""
    """The next step, for a row that has no finding to give one."""
    note: str = ""
    """A sentence that is always shown, like the advice, even when a long text has to be cut."""


class VerdictBox(Readout):
    def __init__(self, screen_context: ScreenContext, explain: Callable[[], Explanation]) -> None:
        super().__init__(screen_context)
        self._explain = explain
        self._titles = "", ""

    def lines(self) -> list[Text]:
        title, text, finding, more, next_step, note = self._explain()
        can_undo = finding is not None and any(change.undo for change in finding.changes)
        # The keys are in the border, where a long verdict cannot push them out of sight.
        keys = self._remedy(finding), "C copies the undo" * can_undo, more and f"enter: {more}"
        titles = clean(title), " · ".join(filter(None, keys))
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = Content(titles[0]), Content(titles[1])
        if finding:
            change, next_step = just_before(finding), finding.advice
            text = " ".join(filter(None, (text, "" if can_undo else change, starving(finding))))
            note = f"{change} {note}" if can_undo else note
        advice = self._wrapped(NEXT + next_step, MOST_ADVICE) if next_step else []
        notes = self._wrapped(self.screen_context.with_short_nodes(note), MOST_NOTES)
        verdict = (
            self._wrapped(self.screen_context.with_short_nodes(text), max(3, MOST_LINES - len(advice) - len(notes)))
            + notes
        )
        self.styles.height = BORDER + max(FEWEST_LINES, len(verdict) + len(advice))
        lines = [self.text(line) for line in (*verdict, *advice)]
        if advice:
            lines[len(verdict)].stylize(self.screen_context.palette.accent, 0, len(NEXT))
        return lines

    def _remedy(self, finding: Finding | None) -> str:
        if not (finding and finding.action and self.screen_context.can_write):
            return ""
        nodes = (self.session.state.get(Node, name) for name in finding.nodes)
        is_done = finding.action == "cordon" and all(node and node.cordoned for node in nodes)
        return "" if is_done else KEYS[finding.action]

    def _wrapped(self, text: str, most: int) -> list[str]:
        return wrap(
            clean(text), max(len(NEXT), self.width - 2), max_lines=most, placeholder=" …", break_on_hyphens=False
        )
