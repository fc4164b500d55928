"""The first screen: every device resource of every node, worst first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from console.actions.table import ACTIONS
from console.model.findings import Device, Evidence, Finding
from console.model.nodes import Node
from console.model.verbs import Verb
from console.screens.base import Hints
from console.screens.details import FindingPage, NodePage, target_of
from console.screens.device_rows import DeviceRows, Key
from console.screens.groups import GroupsScreen
from console.screens.listing import ListScreen
from console.screens.node_keys import NodeKeys, Target, target_at
from console.state.upgrades import cordon_of
from console.text.phrases import age, count, listing
from console.views.briefing import Part, of_finding, of_row, with_parts
from console.views.details.finding import evidence_lines, new_evidence
from console.views.details.hardware import device_table
from console.views.details.node import pod_lines, pods_of
from console.views.history import earlier_entries
from console.views.marks import DEVICE_TITLES, ELECTION_STATUS, MARKS, Cell, device_cells
from console.widgets.aside import WIDTH, Section
from console.widgets.columns import Column
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext
from console.widgets.totals import Totals
from console.widgets.verdict import Explanation

_IN_SHORT = {"registered": "yes", "not-registered": "no", "unknown": "?"}


class LeadersLine(Readout):
    def __init__(self, screen_context: ScreenContext, rows: DeviceRows) -> None:
        super().__init__(screen_context)
        self._rows = rows

    def lines(self) -> list[Text]:
        session = self.session
        elections, source = session.diagnosis.elections(), session.state.sources.get("leases")
        states = Counter(row.state for row in elections if not row.finding or row.state == "unknown")
        parts = [
            Cell(f"{states[state]} {state}", MARKS[ELECTION_STATUS[state]].role)
            for state in ("healthy", "unknown")
            if states[state]
        ]
        for finding in dict.fromkeys(row.finding for row in elections if row.finding):
            mark, told = MARKS[finding.severity], f"1 {finding.code.removeprefix('leader-')}"
            parts.append(Cell(f"{mark.text} {told if self._rows.has(finding) else finding.summary}", mark.role))
        if source.state != "live":
            parts.insert(0, Cell(f"? Leases are {source.state.replace('-', ' ')}", "unknown"))
        line = self.text(Cell("Leaders  ", "muted"), bold=True)
        return [line + Text(" · ").join(map(self.text, parts or [Cell("none active", "muted")]))]

    def on_click(self) -> None:
        self.app.simulate_key("3")


class RowlessFindings(Readout):
    """A line for the alarms that have no device row, so that healthy rows cannot hide a critical finding."""

    def __init__(self, screen_context: ScreenContext, rows: DeviceRows) -> None:
        super().__init__(screen_context)
        self._rows = rows

    def lines(self) -> list[Text]:
        findings = self.session.diagnosis.findings()
        rowless = [
            each for each in findings if each.alarming and not (each.traits.on_first_screen or self._rows.has(each))
        ]
        if not rowless:
            return self._waiting_jobs() if not any(each.alarming for each in findings) else []
        cells = (
            Cell(
                f"{MARKS[each.severity].text} {self.screen_context.with_short_nodes(each.summary)}",
                MARKS[each.severity].role,
            )
            for each in rowless[:5]
        )
        return [self.text(Cell("Also     ", "muted"), bold=True) + Text(" · ").join(map(self.text, cells))]

    def _waiting_jobs(self) -> list[Text]:
        """Without a fault, the jobs that do not run are what the user has most likely come for."""
        diagnosis = self.session.diagnosis
        reasons = sorted(
            {each.reason for each in diagnosis.waits().values()} | {each.reason for each in diagnosis.jobs().values()}
        )
        pods, jobs = self.session.state.jobs.count_waiting(), len(diagnosis.jobs())
        held = listing([f"{count(pods, 'pod')} Pending"] * bool(pods) + [f"{count(jobs, 'job')} down"] * bool(jobs))
        text = Cell(f"{held} (press 6 for why): {', '.join(reasons)}", "degraded")
        return [self.text(Cell("Jobs     ", "muted"), bold=True) + self.text(text)] if held else []

    def on_click(self) -> None:
        self.app.simulate_key("2" if any(each.alarming for each in self.session.diagnosis.findings()) else "6")


class DevicesScreen(ListScreen[Key], NodeKeys):
    TAB, HAS_ASIDE = "Devices", True
    COLUMNS = (
        Column(""),
        Column("NODE", least=19, keep_end=True),
        Column("RESOURCE", least=9, keep_end=True),
        Column("CAP", "right"),
        Column("ALLOC", "right"),
        Column("USED", "right", spare=1),
        Column("STATE", least=22),
        Column("REGISTRATION", short_title="REG"),
        Column("SOCKET"),
        Column("SINCE", spare=2),
        Column("PLUGIN", extra=True),
        Column("POD", extra=True),
    )
    GUIDE = (
        ("CAP", "Capacity: the devices that the kubelet knows, healthy or not. A dash means no entry."),
        ("ALLOC", "Allocatable: the healthy ones. It does not fall when pods take devices."),
        ("USED", "What unfinished pods ask for. Running pods keep their devices, so it can exceed ALLOC."),
        ("kvm +2", "Two more resources of the node have the same fault. Enter shows them all."),
        ("STATE", "The cause, in a few words."),
        ("PLUGIN", "The state of the pod that serves the resource, and for how long."),
        ("REGISTRATION", "Whether the kubelet is connected to that plugin."),
        ("SOCKET", "Its socket is present, stale or missing. ~ marks an inference; P observes it."),
        ("USABLE", "Free devices on nodes that take pods. MAX POD is the most of them on any one node."),
        ("PENDING", "Pods that ask for the resource and have no node, for whatever reason. Screen 6 says why."),
        ("▼", "Allocatable devices that were seen to go and have not come back."),
        ("⊘", "The node is cordoned. The filter `cordoned` finds such nodes."),
        ("EXPECTED", "What the nodes should have. + means that a faulty node's share is not known."),
        ("NODES", "4/6 means that four of six nodes have no fault."),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark the row; actions then work on all the marked rows"),
        Binding("b", "groups", "Group the nodes by pool, zone, instance type, kernel and driver"),
    ]

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._rows = DeviceRows()
        self._texts: dict[Key, tuple[Device, str]] = {}
        """The text that a filter searches for each row, cached for as long as the row stays the same."""

    def body(self) -> Iterable[Widget]:
        *top, verdict = super().body()
        return (
            Totals(self.screen_context),
            *top,
            LeadersLine(self.screen_context, self._rows),
            RowlessFindings(self.screen_context, self._rows),
            verdict,
        )

    def hints(self) -> Hints:
        marked = [("esc", f"unmark {len(self.table.marks)}")] if self.table.marks else []
        return [*marked, *self.node_hints(), ("b", "group"), *super().hints()]

    def version(self) -> object:
        diagnosis = self.session.diagnosis
        return diagnosis, diagnosis.ranking, [(each.id, each.severity) for each in diagnosis.findings()]

    def keys(self) -> list[Key]:
        if len(self._texts) > len(self.session.diagnosis.devices):
            self._texts.clear()
        return self._rows.arrange(self.session.diagnosis)

    def _rowless(self, key: Key) -> Finding | None:
        finding = self._rows.findings.get(key)
        return finding and (self.session.diagnosis.finding(finding.id) or finding)

    def _row(self, key: Key) -> Device:
        # Between two redraws, a row can go while its key is still in the table.
        gone = Device(
            node=key[0], resource=key[1], capacity=None, allocatable=None, in_use=None, status="unknown", verdict=""
        )
        return self.session.diagnosis.devices.get(key, gone)

    def cells(self, key: Key) -> Sequence[Cell]:
        screen_context, session = self.screen_context, self.session
        if finding := self._rowless(key):
            cells = self._finding_cells(finding)
        else:
            row, stale = self._row(key), session.diagnosis.held("node")
            cells = dict(zip(DEVICE_TITLES, device_cells(row, session.now(), stale=stale), strict=True))
            node, alike, role = session.state.get(Node, row.node), self._rows.alike.get(key), cells["NODE"].role
            cells["NODE"] = Cell(screen_context.short_node(row.node) + " ⊘" * bool(node and node.cordoned), role)
            cells["RESOURCE"] = Cell(
                screen_context.short_resource(row.resource) + (f" +{len(alike)}" if alike else ""), role
            )
            if self.verdict.is_narrow:
                cells["REGISTRATION"] = cells["REGISTRATION"]._replace(text=_IN_SHORT[row.registration])
            state = "no fresh data" if stale and row.status == "healthy" else row.brief or row.status
            cells["STATE"] = Cell(state, "muted" if state == "healthy" else cells[""].role)
        return [cells.get(column.title, Cell("")) for column in self.COLUMNS]

    def _finding_cells(self, finding: Finding) -> dict[str, Cell]:
        mark, nodes = MARKS[finding.severity], finding.nodes
        where = (
            self.screen_context.short_node(nodes[0])
            if len(nodes) == 1
            else count(len(nodes), "node")
            if nodes
            else "cluster"
        )
        return {
            "": mark,
            "NODE": Cell(where, "text" if len(nodes) == 1 else "muted"),
            "RESOURCE": Cell("".join(map(self.screen_context.short_resource, finding.resources[:1]))),
            "STATE": Cell(finding.code.replace("-", " "), mark.role),
            "SINCE": Cell(age(self.session.now() - finding.since) if finding.since else "", "muted"),
        }

    def searchable(self, key: Key) -> str:
        if finding := self._rowless(key):
            return " ".join((finding.code, finding.summary, *finding.nodes, *finding.resources))
        row, known = self._row(key), self._texts.get(key)
        if known is None or known[0] is not row or key in self._rows.alike:
            known = self._texts[key] = row, self._text_of(row)
        node = self.session.state.get(Node, row.node)
        return f"{known[1]} {cordon_of(node)}" if node and node.cordoned else known[1]

    def _text_of(self, row: Device) -> str:
        key = row.key
        resources = {row.resource, *self._rows.alike.get(key, ())}
        code = row.finding.code if row.finding else ""
        pods = (pod for pod in self.session.state.pods_on.unordered(key[0]) if resources & set(pod.requests or ()))
        holders = (name for pod in pods for name in (pod.key, pod.job_key.name))
        states = (row.status, row.brief, row.plugin, row.plugin_state, row.registration, row.socket, code)
        return " ".join((row.node, *resources, *states, *holders))

    def node_names(self, key: Key) -> Iterable[str]:
        finding = self._rowless(key)
        return finding.nodes if finding else key[:1]

    def sort_value(self, key: Key, column: int) -> tuple[float, str]:
        row = self._row(key)
        values = (
            0,
            row.node,
            row.resource,
            row.capacity,
            row.allocatable,
            row.in_use,
            row.brief or row.status,
            row.registration,
            row.socket,
            -row.since,
            row.plugin_state,
            row.plugin,
        )
        value = values[column]
        return (0, value) if isinstance(value, str) else (-1 if value is None else value, "")

    def is_fault(self, key: Key) -> bool:
        return self._row(key).status not in ("healthy", "info")

    def explain(self, key: Key) -> Explanation:
        if rowless := self._rowless(key):
            return Explanation(
                rowless.summary, of_finding(self.session, rowless), "the steps" if rowless.steps else "evidence"
            )
        row = self._row(key)
        alike = listing([self.screen_context.short_resource(name) for name in self._rows.alike.get(key, ())])
        more = [Part("Also", f"The same holds for {alike}.")] if alike else []
        briefing = with_parts(of_row(self.session, row), more)
        return Explanation(f"{row.node} · {row.resource}", briefing, "evidence")

    def beside(self, key: Key) -> Sequence[Section]:
        if self._rowless(key):
            return super().beside(key)
        row, palette = self._row(key), self.screen_context.palette
        node = self.session.state.get(Node, row.node)
        traits = [(title, trait(node)) for title, trait in self.session.state.traits.items()] if node else []
        plugin = [Evidence("plugin", 0, f"{row.plugin} is {row.plugin_state}.")] if row.plugin else []
        return [
            ("Evidence", evidence_lines(palette, new_evidence(row.finding) if row.finding else plugin, WIDTH)),
            ("Devices", device_table(palette, row.physical) if row.physical else []),
            ("Jobs", pod_lines(palette, pods_of(self.session, row.node)[:50])),
            ("History", evidence_lines(palette, earlier_entries(self.session, node) if node else [], WIDTH)),
            (
                "Node",
                [self.screen_context.text(Cell(f"{title:15}", "muted"), value) for title, value in traits if value],
            ),
        ]

    def nothing(self) -> str:
        source, nodes = self.session.state.sources.get("nodes"), len(self.session.state.all(Node))
        if source.state == "syncing":
            return "Reading the nodes…"
        if source.state not in ("live", "stale"):
            return f"Nodes are {source.state.replace('-', ' ')}, so nothing is known about devices. {source.detail}"
        if not nodes:
            return f"No node matches {self.session.selector}." if self.session.selector else "The cluster has no nodes."
        return (
            f"None of the {count(nodes, 'node')} has a device resource or a device plugin. If some should, check "
            "the context above, and the plugin's DaemonSet on screen 4. `devconsole demo` shows an incident."
        )

    def target(self) -> Target:
        if (key := self.table.selected) is None:
            return Target()
        if (finding := self._rowless(key)) and not self.table.marks:
            return target_of(self.session, finding)
        keys, row = sorted(self.table.marks) or [key], self._row(key)
        nodes, resources = (tuple(dict.fromkeys(names)) for names in zip(*keys, strict=True))
        holders = (pod for each in map(self._row, keys) if each.finding for pod in each.finding.bad_holders)
        return target_at(row, nodes, resources)._replace(pods=tuple(holders))

    def action_act(self, verb: Verb) -> None:
        # A request is for some resources on some nodes, which could take in a plugin whose row is not marked.
        target, rows = self.target(), self.session.diagnosis.devices
        meant = {self._row(key).plugin for key in self.table.marks}
        taken = {rows[key].plugin for key in product(target.nodes, target.resources) if key in rows}
        if ACTIONS[verb].aims_at == "plugin" and meant and taken - meant:
            self.say("The marked rows are of different plugins on different nodes. Mark one plugin's at a time.")
        else:
            super().action_act(verb)

    def open(self, key: Key) -> None:
        finding = self._rowless(key)
        self.app.push_screen(
            FindingPage(self.screen_context, finding) if finding else NodePage(self.screen_context, *key)
        )

    def action_mark(self) -> None:
        if self.table.selected in self._rows.findings:
            self.say("Only a node's rows can be marked.")
        else:
            super().action_mark()

    def action_groups(self) -> None:
        self.app.push_screen(GroupsScreen(self.screen_context, self.filter_by))
