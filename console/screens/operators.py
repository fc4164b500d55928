"""What stands behind the plugins: operators, webhooks, aggregated APIs, and deletions."""

from collections.abc import Sequence

from console.model.findings import Component
from console.screens.base import Hints
from console.screens.details import FindingPage, target_of
from console.screens.listing import ListScreen
from console.screens.node_keys import PodKeys, Target
from console.views.blind_spots import blind_spots, loading
from console.views.briefing import of_finding, plainly
from console.views.marks import MARKS, STALE, Cell
from console.widgets.columns import Column
from console.widgets.verdict import Explanation

SURVEY_EVERY = 60


class OperatorsScreen(ListScreen[str], PodKeys):
    TAB, HAS_ASIDE = "Operators", True
    COLUMNS = (
        Column(""),
        Column("KIND", least=12),
        Column("NAME", least=36, keep_both_ends=True),
        Column("STATE"),
        Column("DETAIL", least=24, spare=1),
    )
    GUIDE = (
        ("ready", "Ready pods of a DaemonSet or Deployment, or ready endpoints behind a webhook or an API."),
        ("Fail, Ignore", "What the API server does with a write when the webhook cannot be reached."),
        ("stuck", "Its deletion cannot finish. Opening this screen looks through every custom kind for those."),
    )
    _components: dict[str, Component]
    _surveyed = 0.0

    def on_screen_resume(self) -> None:
        if (live := self.screen_context.live) and live.now() > self._surveyed + SURVEY_EVERY:
            self._surveyed = live.now()
            live.spawn(live.streams.survey())

    def keys(self) -> list[str]:
        self._components = {row.key: row for row in self.session.diagnosis.components()}
        return list(self._components)

    def cells(self, key: str) -> Sequence[Cell]:
        row = self._components[key]
        mark = STALE if self.session.diagnosis.held("operators") else MARKS[row.status]
        return mark, Cell(row.kind, "muted"), Cell(row.name), Cell(row.state, mark.role), Cell(row.detail, "muted")

    def is_fault(self, key: str) -> bool:
        return self._components[key].status not in ("healthy", "info")

    def explain(self, key: str) -> Explanation:
        row = self._components[key]
        if row.finding:
            return Explanation(row.finding.summary, of_finding(self.session, row.finding), "the chain and the way out")
        return Explanation(row.key, plainly(". ".join(filter(None, (row.state, row.detail))) + "."))

    def nothing(self) -> str:
        if loading(self.session) or blind_spots(self.session):
            return "Nothing so far, but not everything has been read."
        return (
            "No device operator, plugin DaemonSet, webhook or aggregated API was found, and nothing is being deleted."
        )

    def hints(self) -> Hints:
        on_row = [("enter", "open"), ("C", "copy")] if self.finding() else []
        return [*on_row, *self.log_hint(), *super().hints()]

    def target(self) -> Target:
        return target_of(self.session, self.finding())

    def open(self, key: str) -> None:
        if finding := self._components[key].finding:
            self.app.push_screen(FindingPage(self.screen_context, finding))
