"""The fleet's totals for each resource."""

from rich.text import Text

from console.model.findings import WORST_FIRST
from console.views.blind_spots import unread_exporters
from console.views.charts import Trend, fleet_trends
from console.views.marks import Cell
from console.views.totals import total_cells
from console.widgets.columns import Column, fit, fitted
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

SLOTS = 12
COLUMNS = (
    Column("RESOURCE", least=17, keep_end=True),
    Column("NODES", "right"),
    Column("EXPECTED", "right"),
    Column("CAPACITY", "right", spare=1),
    Column("ALLOC", "right"),
    Column("IN USE", "right"),
    Column("USABLE", "right"),
    Column("MAX POD", "right", spare=3),
    Column("PENDING", "right"),
    Column("LAST 15 MIN", spare=2),
    Column(""),
)


class Totals(Readout):
    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._trends: dict[str, Trend] = {}
        self._trends_for: object = None
        self._trends_at = 0

    def lines(self) -> list[Text]:
        session = self.session
        totals = session.diagnosis.totals
        if not totals:
            return []
        self._update_trends()
        # One resource stands for a finding, or a plugin's several would hide another plugin's.
        worst = {
            max(each.resources, key=lambda name: totals[name].in_use if name in totals else -1): each.severity
            for each in reversed(session.diagnosis.findings())
            if each.alarming and each.resources
        }
        ranked = sorted(
            totals,
            key=lambda name: (
                WORST_FIRST[worst.get(name, "healthy")],
                not totals[name].capacity,
                not totals[name].in_use,
                name,
            ),
        )
        room = max(3, self.app.size.height // 7)
        rows = [[Cell(column.title, "muted") for column in COLUMNS], *map(self._cells, ranked[:room])]
        if len(ranked) > room:
            rows[0][0] = Cell(f"RESOURCE ({room} of {len(ranked)})", "muted")
        sizes = [[len(cell.text) for cell in column] for column in zip(*rows, strict=True)]
        natural = [max(column) if any(column[1:]) else 0 for column in sizes]
        widths, gap = fit(COLUMNS, natural, self.width)
        lines = [
            self.text(
                *(
                    Cell(fitted(cell.text, column, width) + " " * gap, cell.role)
                    for cell, column, width in zip(row, COLUMNS, widths, strict=True)
                    if width
                ),
                bold=row is rows[0],
            )
            for row in rows
        ]
        for line in lines:
            line.rstrip()
        if unread := unread_exporters(session):
            lines.append(self.text(Cell(unread, "unknown")))
        return lines

    def _cells(self, resource: str) -> list[Cell]:
        trend, lost = self._trends.get(resource, Trend("", 0))
        has_moved = len(set(trend) - {"·"}) > 1 or lost
        cells = [
            Cell(self.screen_context.short_resource(resource) if self.is_narrow else resource),
            *total_cells(self.session, resource)[1:],
            Cell(trend if has_moved else "", "accent"),
            Cell(f"▼ {lost:,}" if lost else "", "failed"),
        ]
        return [Cell(cell.text, "stale") for cell in cells] if self.session.diagnosis.held("node") else cells

    def _update_trends(self) -> None:
        """Updates the sparklines' data, at most once a second and only after a change, since that walks every row."""
        session = self.session
        now, totals = session.now(), session.diagnosis.totals
        inputs = (now // 10, session.diagnosis, [total.allocatable for total in totals.values()])
        too_soon = self.screen_context.live and int(now) == self._trends_at
        if inputs == self._trends_for or too_soon or session.state.sources.any_in("syncing", ("nodes",)):
            return
        self._trends_for, self._trends_at = inputs, int(now)
        self._trends = fleet_trends(
            session.state, {name: total.allocatable for name, total in totals.items()}, now, SLOTS
        )
