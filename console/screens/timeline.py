"""What happened, what was shown and what was done, newest first."""

import re
from collections.abc import Iterable, Mapping, Sequence

from console.model.observations import ActionStep, FindingChange, Moment
from console.screens.base import Hints
from console.screens.details import FindingPage
from console.screens.listing import ListScreen
from console.screens.pages import TextPage
from console.text.phrases import moment, timestamp
from console.views.briefing import plainly
from console.views.marks import Cell
from console.views.moments import Line, is_landmark, line_of
from console.widgets.columns import Column
from console.widgets.names import cut_front
from console.widgets.screen_context import ScreenContext
from console.widgets.verdict import Explanation

WIDEST_NODE = 24


class TimelineScreen(ListScreen[int]):
    """The Timeline screen. A moment has no key of its own, so each row is keyed by the moment's `id()`."""

    TAB = "Timeline"
    COLUMNS = (
        Column(""),
        Column("TIME"),
        Column("KIND", spare=1),
        Column("NODE", least=20, keep_end=True),
        Column("WHAT", least=40),
    )
    GUIDE = (
        ("~", "Reconstructed from the cluster's own times: it happened before the console was watching."),
        ("·", "In a replay: this has not happened yet."),
        ("gap", "A time for which there is no record."),
        ("faults", "Here, f leaves only findings, actions and notes."),
    )

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._moments: dict[int, tuple[Moment, Line]] = {}

    def version(self) -> object:
        timeline = self.session.timeline
        return len(timeline), timeline[-1] if timeline else None

    def keys(self) -> list[int]:
        known = self._moments
        self._moments = {id(each): known.get(id(each)) or (each, line_of(each)) for each in self.session.timeline}
        return sorted(self._moments, key=lambda key: self._moments[key][1].at)[::-1]

    def cells(self, key: int) -> Sequence[Cell]:
        (each, line), now = self._moments[key], self.session.now()
        cells = (
            Cell("~" if line.reconstructed else " ", "muted"),
            Cell(moment(line.at, now), "muted"),
            Cell(line.kind, line.role),
            Cell(self._place(line.node)),
            Cell(self._shortened(line.text), line.role),
        )
        return [Cell("·", "stale"), *(Cell(cell.text, "stale") for cell in cells[1:])] if each.at > now else cells

    def _place(self, nodes: str) -> str:
        """Returns the nodes' names cut short, to leave room for the column that says what happened."""
        nodes = re.sub(r" and ([\d,]+) more$", r" +\1", self.screen_context.with_short_nodes(nodes))
        return nodes if len(nodes) <= WIDEST_NODE else cut_front(nodes, WIDEST_NODE)

    def _shortened(self, text: str) -> str:
        first, space, rest = text.partition(" ")
        first = self.screen_context.short_resource(first) if first in self.session.diagnosis.totals else first
        return self.screen_context.with_short_nodes(first + space + rest)

    def amounts(self, key: int) -> Mapping[str, float]:
        return {"TIME": self._moments[key][1].at}

    def searchable(self, key: int) -> str:
        line = self._moments[key][1]
        return f"{moment(line.at, self.session.now())} {line.kind} {line.node} {line.text}"

    def node_names(self, key: int) -> Iterable[str]:
        return (self._moments[key][1].node,)

    def is_fault(self, key: int) -> bool:
        return is_landmark(self._moments[key][0])

    def explain(self, key: int) -> Explanation:
        each, line = self._moments[key]
        source = " (reconstructed)" if line.reconstructed else ""
        has_more = isinstance(each.story, FindingChange) or (isinstance(each.story, ActionStep) and each.story.lines)
        more = "what was kept" if has_more else "go there" if self.screen_context.replay else ""
        return Explanation(f"{timestamp(line.at)}{source} {line.node}".strip(), plainly(line.text), more)

    def nothing(self) -> str:
        return "Nothing has changed yet. Changes, findings, actions and notes appear here."

    def hints(self) -> Hints:
        return [*[("enter", "open")] * bool(self._explanation().more), *super().hints()]

    def open(self, key: int) -> None:
        each, line = self._moments[key]
        if replay := self.screen_context.replay:
            replay.playing = False
            replay.seek(each.at)
        if isinstance(each.story, FindingChange):
            self.app.push_screen(FindingPage(self.screen_context, each.story.finding, as_shown=True))
        elif isinstance(each.story, ActionStep) and each.story.lines:
            self.app.push_screen(TextPage(self.screen_context, line.text, each.story.lines))
