"""One node, and one finding, in full."""

from rich.console import Group, RenderableType

from console.model.findings import Device, Finding
from console.model.workloads import Pod
from console.screens.base import Hints
from console.screens.node_keys import NodeKeys, Target, target_at
from console.screens.pages import Page
from console.session import Session
from console.views.briefing import Briefing, Part, of_finding, of_row
from console.views.details.finding import KEYS, manual_steps, particulars, title_lines
from console.views.details.node import node_view
from console.views.labelled import briefing_lines
from console.views.marks import Cell, worst_first
from console.widgets.screen_context import ScreenContext


def target_of(session: Session, finding: Finding | None) -> Target:
    """Returns what the keys act on for a finding: all its nodes, and its blamed pod."""
    if finding is None:
        return Target()
    pod = session.state.get(Pod, finding.pod)
    rows = session.diagnosis.devices_on(pod.node) if pod else ()
    profile = next((row.profile for row in rows if row.plugin == finding.pod), "")
    return Target(finding.nodes, finding.resources, finding.pod, profile, finding.container, finding.bad_holders)


class NodePage(Page, NodeKeys):
    GUIDE = (
        ("evidence", "Each line has its source and its age."),
        ("chart", "The lowest allocatable in each interval. A dot is no data, and an underscore is 0."),
        ("~", "Inferred. P starts a probe, which observes it."),
    )

    def __init__(self, screen_context: ScreenContext, node: str, resource: str = "") -> None:
        super().__init__(screen_context)
        self._node, self._resource = node, resource

    def on_mount(self) -> None:
        if self.screen_context.live and "/" not in self._node:  # a pool of DRA devices has no kubelet
            self.run_worker(self.screen_context.live.inspector.read_metrics(self._node))
            self.run_worker(self.screen_context.live.inspector.read_devices(self._node))
            # Of many nodes with one fault, only a few have had their logs read.
            if (row := self._row()) and (finding := row.finding) and finding.pod and not finding.log_read:
                self.run_worker(self.screen_context.live.inspector.read_log(finding.pod))

    def content(self) -> RenderableType:
        return node_view(self.screen_context.palette, self.session, self._node, self.size.width - 4, self._resource)

    def hints(self) -> Hints:
        return [
            *super().hints(),
            *self.node_hints(),
            *[("C", "copy")] * bool(self.finding()),
            ("d", "describe"),
            *[("J", "journal")] * bool(self.screen_context.live),
        ]

    def _row(self) -> Device | None:
        """Returns the row of the resource that the page was opened on, or else the node's worst row."""
        rows = worst_first(self.session.diagnosis.devices_on(self._node))
        return next((row for row in rows if self._resource in ("", row.resource)), None)

    def finding(self) -> Finding | None:
        row = self._row()
        return of_row(self.session, row).finding if row else None

    def target(self) -> Target:
        row = self._row()
        return target_at(row, (self._node,), (row.resource,)) if row else Target((self._node,))


class FindingPage(Page, NodeKeys):
    def __init__(self, screen_context: ScreenContext, finding: Finding, *, as_shown: bool = False) -> None:
        """With `as_shown`, the page shows the finding as it was at a moment of the timeline, and does not update."""
        super().__init__(screen_context)
        self._finding, self._as_shown = finding, as_shown

    def _current(self) -> Finding | None:
        return None if self._as_shown else self.session.diagnosis.finding(self._finding.id)

    def finding(self) -> Finding:
        return self._finding

    def content(self) -> RenderableType:
        screen_context, current = self.screen_context, self._current()
        self._finding = finding = current or self._finding
        palette, now, short = screen_context.palette, self.session.now(), screen_context.with_short_nodes
        briefing = of_finding(self.session, finding)
        key = f" {KEYS[finding.action]}." if current and finding.action and screen_context.may(finding.action) else ""
        told = [Part(label, short(text) + key * (label == "Next")) for label, text in briefing.parts]
        briefing = briefing._replace(parts=told) if current else Briefing(told, finding=finding)
        parts: list[RenderableType] = [
            *title_lines(palette, briefing, now),
            *briefing_lines(palette, briefing, self.size.width - 4),
            particulars(palette, finding, now, short),
            *manual_steps(palette, finding, self.session.address),
        ]
        return Group(*parts) if current else Group(screen_context.text(self._why_not_current()), *parts)

    def _why_not_current(self) -> Cell:
        if self._as_shown:
            return Cell("As it was shown then:", "muted")
        if self.session.is_over(self._finding.id):
            return Cell("✔ This has closed. It was:", "healthy")
        return Cell("◌ This has changed, and is not yet seen to be over. It was:", "unknown")

    def hints(self) -> Hints:
        return [
            *super().hints(),
            ("C", "copy"),
            *self.node_hints(),
            *([("p", "previous")] if self.log_hint() and not self._finding.nodes else []),
        ]

    def target(self) -> Target:
        return target_of(self.session, self._current())
