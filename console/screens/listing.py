"""A screen that is a table, with a filter above it and the selected row explained below."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget

from console.model.findings import Finding
from console.model.nodes import Node
from console.screens.base import Hints
from console.screens.filtering import FilteredScreen
from console.views.briefing import plainly
from console.views.details.finding import evidence_lines, job_lines, new_evidence, tree
from console.views.details.hardware import device_table
from console.views.marks import Cell
from console.widgets.aside import WIDTH, Aside, Section
from console.widgets.columns import Column
from console.widgets.screen_context import ScreenContext
from console.widgets.table import Table
from console.widgets.verdict import Explanation, VerdictBox

K = TypeVar("K", bound=Hashable)


class ListScreen(FilteredScreen, Generic[K]):
    COLUMNS: ClassVar[Sequence[Column]]
    HAS_ASIDE: ClassVar[bool] = False
    AUTO_FOCUS = "Table"
    PLACEHOLDER = "filter: words to find, !words to leave out, label=value of nodes"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "faults", "Show only faults, or everything again"),
        Binding("s", "sort", "Sort by the next column; a click on a title sorts too"),
        Binding("i", "invert", "Turn the sort around"),
    ]

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self.table = Table[K](screen_context, self.COLUMNS, self.cells)
        self.verdict = VerdictBox(screen_context, self._explanation)
        self._aside = Aside(screen_context, self._beside_the_selected)
        self.rows = Horizontal(self.table, *[self._aside] * self.HAS_ASIDE, classes="rows")
        self._faults_only = False
        self._arranged_for: object = None

    def keys(self) -> list[K]:
        """Returns the keys of all the rows, in their natural order."""
        raise NotImplementedError

    def cells(self, key: K) -> Sequence[Cell]:
        raise NotImplementedError

    def explain(self, key: K) -> Explanation:
        raise NotImplementedError

    def nothing(self) -> str:
        """Returns the text to show when there are no rows."""
        raise NotImplementedError

    def is_fault(self, key: K) -> bool:
        raise NotImplementedError

    def open(self, key: K) -> None:
        raise NotImplementedError

    def version(self) -> object:
        """Returns a value that changes whenever the rows must be arranged again."""
        return self.session.revision

    def searchable(self, key: K) -> str:
        return " ".join(cell.text for cell in self.cells(key))

    def node_names(self, key: K) -> Iterable[str]:
        """Returns the row's nodes, whose labels a filter such as `pool=a` looks at."""
        return ()

    def _nodes_of(self, key: K) -> Iterable[Node]:
        return filter(None, (self.session.state.get(Node, name) for name in self.node_names(key)))

    def amounts(self, key: K) -> Mapping[str, float]:
        """Returns the row's numbers by column title, for the columns that sort by number and not by the alphabet."""
        return {}

    def sort_value(self, key: K, column: int) -> tuple[float, str]:
        return self.amounts(key).get(self.COLUMNS[column].title, 0), self.cells(key)[column].text

    def body(self) -> Iterable[Widget]:
        return self._filter, self.rows, self.verdict

    def beside(self, key: K) -> Sequence[Section]:
        """Returns what a wide terminal shows beside the table for the selected row."""
        finding, palette = self.explain(key).briefing.finding, self.screen_context.palette
        if finding is None:
            return []
        chain = [self.screen_context.text(Cell(lead, "muted"), text) for lead, text in tree(finding.chain)]
        return [
            ("Chain", chain) if chain else ("Evidence", evidence_lines(palette, new_evidence(finding), WIDTH)),
            ("Devices", device_table(palette, finding.physical) if finding.physical else []),
            ("Jobs", job_lines(palette, finding)),
            ("Nodes", [self.screen_context.text(node) for node in finding.nodes[:50] if finding.nodes[1:]]),
        ]

    def _beside_the_selected(self) -> Sequence[Section]:
        return [] if (key := self.table.selected) is None else self.beside(key)

    def hints(self) -> Hints:
        return [("/", "filter"), ("f", "all rows" if self._faults_only else "faults"), ("s", "sort")]

    def finding(self) -> Finding | None:
        return self._explanation().briefing.finding

    def hold(self) -> None:
        self.table.pinned = True

    def redraw(self) -> None:
        self._arrange()
        self.table.redraw()
        self._redraw_aside()
        super().redraw()

    def _redraw_aside(self) -> None:
        if self._aside.is_attached:
            self._aside.redraw()

    def _arrange(self) -> None:
        wanted, order = self.wanted, self.table.sorted_by
        # A filter or a sort reads the cells, which can change without the natural order changing.
        state = (
            self.version(),
            wanted.words,
            order,
            self._faults_only,
            bool(wanted or order) and self.session.now() // 2,
        )
        if state == self._arranged_for:
            return
        self._arranged_for = state
        keys = self.keys()
        self.table.marks.intersection_update(keys if self.table.marks else ())
        if self._faults_only:
            keys = list(filter(self.is_fault, keys))
        if wanted:
            keys = [key for key in keys if wanted.finds(self.searchable(key), partial(self._nodes_of, key))]
        if order:
            keys.sort(key=lambda key: self.sort_value(key, order[0]), reverse=order[1])
        self.table.show(keys)

    def _explanation(self) -> Explanation:
        if (key := self.table.selected) is not None:
            return self.explain(key)
        if self._filter.value or self._faults_only:
            return Explanation(
                "", plainly("No row gets through the filter. esc clears it, and enter looks among the jobs.")
            )
        return Explanation("", plainly(self.nothing()))

    def on_table_moved(self) -> None:
        self.verdict.redraw()
        self._redraw_aside()

    def on_table_opened(self) -> None:
        if (key := self.table.selected) is not None:
            self.open(key)

    def on_table_header_clicked(self, click: Table.HeaderClicked) -> None:
        again = self.table.sorted_by == (click.column, False)
        self.table.sorted_by = (click.column, again) if click.column > 0 else None
        self.redraw()

    def on_input_submitted(self) -> None:
        if self._finds_jobs():
            self.screen_context.search = self._filter.value
            if not self.table.keys:
                self.filter_by("")
                self.app.call_later(self.app.run_action, "show('workloads')")

    def _finds_jobs(self) -> bool:
        wanted, jobs = self.wanted, self.session.state.jobs.pods
        known = (*jobs.groups(), *self.session.diagnosis.jobs())
        names = (" ".join((str(job), *(pod.key for pod in jobs.unordered(job)))) for job in known)
        return bool(wanted) and self.TAB not in ("", "Workloads") and any(map(wanted.finds, names))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mark" or self.screen_context.replay is None  # in a replay, space plays and pauses

    def action_mark(self) -> None:
        if (key := self.table.selected) is not None:
            self.table.marks ^= {key}
            self.table.action_move(1)
            self.redraw()

    def action_faults(self) -> None:
        self._faults_only = not self._faults_only
        self.redraw()

    def action_sort(self) -> None:
        column = self.table.sorted_by[0] + 1 if self.table.sorted_by else 1
        self.table.sorted_by = (column, False) if column < len(self.COLUMNS) else None
        self.redraw()

    def action_invert(self) -> None:
        column, descending = self.table.sorted_by or (1, False)
        self.table.sorted_by = column, not descending
        self.redraw()

    def action_back(self) -> None:
        if self._filter.display or self._faults_only:
            self._leave_filter()
            self._faults_only, self.screen_context.search = False, ""
        elif self.table.marks:
            self.table.marks.clear()
        else:
            super().action_back()
        self.redraw()
