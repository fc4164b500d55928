"""Every leader election."""

from collections.abc import Iterable, Mapping, Sequence

from console.model.findings import Election
from console.screens.base import Hints
from console.screens.details import FindingPage
from console.screens.listing import ListScreen
from console.screens.node_keys import PodKeys, Target
from console.text.phrases import age, roughly
from console.views.briefing import of_finding, plainly
from console.views.charts import gauge
from console.views.marks import ELECTION_STATUS, MARKS, Cell, number
from console.widgets.columns import Column
from console.widgets.verdict import Explanation

MINUTES = 10


class LeadersScreen(ListScreen[str], PodKeys):
    TAB = "Leaders"
    COLUMNS = (
        Column(""),
        Column("LOCK", least=35, keep_both_ends=True),
        Column("KIND", spare=4),
        Column("STATE"),
        Column("RENEWED"),
        Column("CHANGES"),
        Column("RESTARTS", "right", spare=1),
        Column("HOLDER", least=18, keep_both_ends=True, spare=2),
        Column("NODE", least=17, keep_end=True, spare=3),
    )
    GUIDE = (
        ("RENEWED", "The time since the last renewal, against the lock's duration. ~ if we did not see it happen."),
        ("CHANGES", "Changes of leader in the last ten minutes, without clean handovers and rollouts."),
        ("stale", "Nobody renews it, although a pod or the control plane should."),
        ("flapping", "The leader keeps being lost."),
        ("released", "Given up cleanly."),
        ("abandoned", "Left behind by something that is gone. It harms nothing."),
    )
    _elections: dict[str, Election]

    def keys(self) -> list[str]:
        self._elections = {row.key: row for row in self.session.diagnosis.elections()}
        return list(self._elections)

    def cells(self, key: str) -> Sequence[Cell]:
        row, now = self._elections[key], self.session.now()
        status = row.finding.severity if row.finding and row.state != "unknown" else ELECTION_STATUS[row.state]
        mark, idle = MARKS[status], row.state in ("released", "abandoned")
        quiet = now - row.renewed
        renewed = f"{'' if row.renewal_seen else '~'}{age(quiet)}/{row.duration}s" if row.renewed else ""
        changes = sum(now - at < MINUTES * 60 for at in row.changes)
        cells = (
            mark,
            Cell(f"{row.namespace}/{row.name}"),
            Cell(row.kind, "muted"),
            Cell(row.state, mark.role),
            Cell(
                f"{' ' * 8 if idle else gauge(quiet / (row.duration or 1), 8)} {renewed:8}",
                "text" if quiet < row.duration else mark.role,
            ),
            Cell(f"{changes} in {MINUTES}m", "degraded") if changes else Cell("none", "muted"),
            Cell(number(row.restarts)),
            Cell(row.pod.partition("/")[2] or self.screen_context.short_node(row.holder.partition("_")[0])),
            Cell(self.screen_context.short_node(row.node)),
        )
        return [Cell(cell.text, "muted") for cell in cells] if idle else cells

    def amounts(self, key: str) -> Mapping[str, float]:
        row = self._elections[key]
        restarts = -1 if row.restarts is None else row.restarts
        return {"RENEWED": -row.renewed, "CHANGES": len(row.changes), "RESTARTS": restarts}

    def searchable(self, key: str) -> str:
        return f"{super().searchable(key)} {self._elections[key].node} {self._elections[key].holder}"

    def node_names(self, key: str) -> Iterable[str]:
        return (self._elections[key].node,)

    def is_fault(self, key: str) -> bool:
        return self._elections[key].finding is not None

    def explain(self, key: str) -> Explanation:
        row = self._elections[key]
        where = f" on {row.node}" if row.node else ""
        held = f" Held by {row.pod or row.holder}{where}." if row.holder and not row.finding else ""
        stable = f" Stable for {roughly(self.session.now() - row.stable_since)}." if row.stable_since else ""
        if row.finding and row.state != "unknown":
            return Explanation(row.key, of_finding(self.session, row.finding, under_its_title=False), "the log lines")
        return Explanation(row.key, plainly(row.verdict + held + stable)._replace(finding=row.finding))

    def nothing(self) -> str:
        source = self.session.state.sources.get("leases")
        if source.state == "live":
            return "There is no leader election to be seen. A managed control plane may keep its own out of sight."
        return f"Leases are {source.state.replace('-', ' ')}. {source.detail}"

    def hints(self) -> Hints:
        logs = self.log_hint()
        on_row = (
            [("enter", "open"), *logs, ("p", "previous log")] if logs else [("enter", "open")] * bool(self.finding())
        )
        return [*on_row, *super().hints()]

    def target(self) -> Target:
        key = self.table.selected
        return Target(pod=self._elections[key].pod) if key else Target()

    def open(self, key: str) -> None:
        if finding := self._elections[key].finding:
            self.app.push_screen(FindingPage(self.screen_context, finding))
        else:
            self.action_describe()
