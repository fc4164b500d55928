"""The selected row's verdict: its path, its cause and its next step."""

from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual.content import Content

from console.model.findings import Finding
from console.model.nodes import Node
from console.model.workloads import Pod
from console.text.phrases import clean
from console.views.briefing import Briefing, Part
from console.views.details.finding import KEYS
from console.views.labelled import briefing_lines
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

BORDER, FEWEST_LINES, MOST_LINES = 2, 3, 10


class Explanation(NamedTuple):
    title: str
    briefing: Briefing
    more: str = ""
    """What Enter would show, in a few words for the box's border."""


class VerdictBox(Readout):
    def __init__(self, screen_context: ScreenContext, explain: Callable[[], Explanation]) -> None:
        super().__init__(screen_context)
        self._explain = explain
        self._titles = "", ""

    def lines(self) -> list[Text]:
        title, briefing, more = self._explain()
        screen_context, width = self.screen_context, self.width - 2
        # The keys are in the border, where a long verdict cannot push them out of sight.
        keys = [*self._keys(briefing.finding), *[f"enter {more}"] * bool(more)]
        again = f" · {briefing.recurrence}" * bool(briefing.recurrence)
        if len(title + again) > width - 4:
            title = screen_context.with_short_nodes(title)
        titles = clean(title + again), " · ".join(keys)
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = Content(titles[0]), Content(titles[1])
        parts = [Part(label, screen_context.with_short_nodes(text)) for label, text in briefing.parts]
        room = min(MOST_LINES, max(7, self.app.size.height // 4))
        lines = briefing_lines(screen_context.palette, briefing._replace(parts=parts), width, room)
        self.styles.height = BORDER + max(FEWEST_LINES, len(lines))
        return lines

    def _keys(self, finding: Finding | None) -> list[str]:
        if finding is None:
            return []
        nodes = (self.session.state.get(Node, name) for name in finding.nodes)
        is_done = finding.action == "cordon" and all(node and node.cordoned for node in nodes)
        # On other screens, the keys of the actions are not bound.
        can_act = (
            finding.action
            and not is_done
            and self.screen_context.may(finding.action)
            and hasattr(self.screen, "action_act")
        )
        if can_act and finding.action:
            keys = [KEYS[finding.action]]
        else:
            keys = ["l shows the log"] * bool(
                hasattr(self.screen, "action_log") and self.session.state.get(Pod, finding.pod)
            )
        if any(change.undo for change in finding.changes):
            return [*keys, "C copies the undo"]
        return [*keys, *["C copies a step"] * bool(finding.steps)]
