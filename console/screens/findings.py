"""Everything that is wrong, one row for each cause."""

from collections.abc import Iterable, Mapping, Sequence

from console.model.findings import Finding
from console.screens.base import Hints
from console.screens.details import FindingPage, target_of
from console.screens.listing import ListScreen
from console.screens.node_keys import NodeKeys, Target
from console.text.phrases import age
from console.views.blind_spots import blind_spots, loading
from console.views.briefing import of_finding
from console.views.marks import MARKS, STALE, Cell, number
from console.widgets.columns import Column
from console.widgets.verdict import Explanation


class FindingsScreen(ListScreen[str], NodeKeys):
    TAB, HAS_ASIDE = "Findings", True
    COLUMNS = (
        Column(""),
        Column("CODE", spare=2),
        Column("WHAT", least=60),
        Column("NODES", "right", spare=3),
        Column("STARVED", "right", spare=4),
        Column("SINCE", "right", spare=1),
    )
    GUIDE = (
        ("NODES", "The nodes that have this cause. An action works on all of them, one first and then in batches."),
        ("STARVED", "Pods that wait because of it, or that the kubelet refused."),
        ("SINCE", "When it began, where that is known."),
    )
    _findings: dict[str, Finding]

    def keys(self) -> list[str]:
        self._findings = {finding.id: finding for finding in self.session.diagnosis.findings()}
        return list(self._findings)

    def cells(self, key: str) -> Sequence[Cell]:
        finding = self._findings[key]
        return (
            STALE if self.session.diagnosis.held("node") else MARKS[finding.severity],
            Cell(finding.code, MARKS[finding.severity].role),
            Cell(self.screen_context.with_short_nodes(finding.summary), "text" if finding.alarming else "muted"),
            Cell(number(len(finding.nodes) or None, "")),
            Cell(number(len(finding.starved) or None, "")),
            Cell(age(self.session.now() - finding.since) if finding.since else "", "muted"),
        )

    def amounts(self, key: str) -> Mapping[str, float]:
        finding = self._findings[key]
        lasted = self.session.now() - finding.since if finding.since else -1
        return {"NODES": len(finding.nodes), "STARVED": len(finding.starved), "SINCE": lasted}

    def searchable(self, key: str) -> str:
        finding = self._findings[key]
        return " ".join(
            (
                super().searchable(key),
                *finding.nodes,
                *finding.resources,
                *map(str, finding.workloads),
                *finding.starved,
            )
        )

    def node_names(self, key: str) -> Iterable[str]:
        return self._findings[key].nodes

    def is_fault(self, key: str) -> bool:
        return self._findings[key].alarming

    def explain(self, key: str) -> Explanation:
        finding = self._findings[key]
        title = f"{finding.code} · {finding.witness}" if finding.details else finding.code
        more = "the chain and the way out" if finding.steps else "evidence"
        return Explanation(title, of_finding(self.session, finding), more)

    def nothing(self) -> str:
        if loading(self.session):
            return "Still loading. Nothing has been found so far."
        statuses = self.session.diagnosis.statuses
        if blind_spots(self.session) or statuses["settling"] or statuses["unknown"]:
            return "Nothing was found, but not everything can be seen or judged yet. Screen 1 marks those rows ? or ◌."
        return "Nothing is wrong with the devices, their plugins, the elections or the webhooks."

    def hints(self) -> Hints:
        on_row = [("enter", "open"), *self.node_hints(), ("C", "copy")] if self.table.keys else []
        return [*on_row, *super().hints()]

    def target(self) -> Target:
        return target_of(self.session, self.finding())

    def open(self, key: str) -> None:
        self.app.push_screen(FindingPage(self.screen_context, self._findings[key]))
