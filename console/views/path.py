"""The path from the operator to the job, with what is known of each link. It shows what broke and what was not seen."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rich.cells import cell_len

from console.diagnosis.devices.facts.operators import Operator, operators_of
from console.diagnosis.devices.hardware.reports import is_known
from console.diagnosis.now import Now
from console.model import codes
from console.model.findings import Device
from console.model.hardware import ExporterReport
from console.model.nodes import Node
from console.profiles import Profiles, family_of, profile_named
from console.session import Session
from console.text.phrases import count
from console.views.marks import MARKS, Cell

LinkState = Literal["ok", "failing", "waiting", "not-checked"]

_MARKS: dict[LinkState, Cell] = {
    "ok": MARKS["healthy"],
    "failing": MARKS["critical"],
    "waiting": MARKS["settling"],
    "not-checked": MARKS["unknown"],
}
_OF_THE_PLUGIN = (
    codes.PLUGIN_DOWN,
    codes.PLUGIN_MISSING,
    codes.PLUGIN_NOT_REGISTERED,
    codes.DEVICES_UNDISCOVERED,
    codes.CONFIG_STALE,
)
_ALWAYS_SHOWN = ("hardware", "plugin", "devices", "jobs")


class PathLink(NamedTuple):
    name: str
    state: LinkState
    label: str = ""
    """The words to show, where they say more than the name."""


class Paths:
    """Works out the path of any device row. An instance is valid for only one moment of the session."""

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.state
        self._operators: dict[Profiles, list[LinkState]] = {}

    def of(self, row: Device) -> list[PathLink]:
        family = family_of(self._session.profiles, row.resource, profile_named(self._session.profiles, row.profile))
        below = [*self._operator(row, family), *self._node(row), self._hardware(row), *self._stack(row, family)]
        is_held_up = any(link.state in ("failing", "waiting") for link in below)
        links = [*below, self._plugin(row, is_held_up=is_held_up), _devices(row, self.expected(row)), self._jobs(row)]
        if self._session.diagnosis.held("node"):
            return [link._replace(state="not-checked") for link in links]
        if _code(row) == codes.NODE_NOT_READY:  # what its kubelet last reported may no longer hold
            return [link if link.name in ("operator", "node") else link._replace(state="not-checked") for link in links]
        return links

    def expected(self, row: Device) -> int | None:
        """How many devices the node should have. For an empty node with a fault, its like nodes may say."""
        if row.expected is None and row.status in ("critical", "warning"):
            return self._state.peers.likely(*row.key) or None
        return row.expected

    def _operator(self, row: Device, family: Profiles) -> Iterator[PathLink]:
        if family not in self._operators:
            operators = operators_of(self._state, family, Now(self._session.now()))
            self._operators[family] = [_state_of(each) for each in operators]
        states = self._operators[family]
        if row.broken_link == "operator" or "failing" in states:
            yield PathLink("operator", "failing")
        elif states:
            yield PathLink("operator", states[0])

    def _node(self, row: Device) -> Iterator[PathLink]:
        if _code(row) in (codes.NODE_NOT_READY, codes.MAINTENANCE_STUCK):
            yield PathLink("node", "failing")
        elif row.maintenance:
            yield PathLink("node", "waiting")

    def _hardware(self, row: Device) -> PathLink:
        faults = {each.kind for each in row.finding.hardware} if row.finding else set()
        node, report = self._state.get(Node, row.node), self._state.get(ExporterReport, row.node)
        test = self._state.tests_on(row.node).get(row.resource)
        if "fault" in faults:
            return PathLink("hardware", "failing")
        is_watched = node is not None and any(is_known(self._session.profiles, each) for each in node.conditions)
        is_read = bool(row.exporter and report and report.readings)
        is_proven = test is not None and test.passed and test.covers(())
        is_sound = (is_watched or is_read or is_proven) and row.status == "healthy"
        return PathLink("hardware", "ok" if is_sound else "not-checked")

    def _stack(self, row: Device, family: Profiles) -> Iterator[PathLink]:
        pods = (*self._state.agents_on.unordered(row.node), *self._state.operator_pods.unordered(None))
        parts = [(pod, self._state.links_of(pod)) for pod in pods if not (pod.finished or pod.deleted)]
        states: dict[str, LinkState] = {}
        for link in (link for profile in family for link in profile.stack):
            own = [pod for pod, links in parts if link in links and (link.anywhere or pod.node == row.node)]
            if link.name == row.broken_link:
                states[link.name] = "failing"
            elif own and not link.anywhere:
                states[link.name] = "ok" if all(pod.ready for pod in own) else "waiting"
            elif link.name == "driver":  # the host has its own, and no pod says how that is
                states.setdefault(link.name, "not-checked")
        if row.broken_link not in ("", "operator"):
            states[row.broken_link] = "failing"
        return (PathLink(*each) for each in states.items())

    def _plugin(self, row: Device, *, is_held_up: bool) -> PathLink:
        if _code(row) in _OF_THE_PLUGIN:
            return PathLink("plugin", "failing")
        if row.plugin_state == "Running" and (row.allocatable or row.registration == "registered"):
            return PathLink("plugin", "ok")
        return PathLink("plugin", "waiting" if is_held_up or row.status == "settling" else "not-checked")

    def _jobs(self, row: Device) -> PathLink:
        finding = self._session.diagnosis.finding(row.finding.id) if row.finding and row.finding.alarming else None
        if row.only_pods_fail or (row.finding and row.finding.bad_holders):
            return PathLink("jobs", "failing")
        if finding and finding.starved:
            return PathLink("jobs", "waiting")
        is_at_risk = finding is not None and finding.traits.harms_holders
        return PathLink("jobs", "ok" if row.in_use and not is_at_risk else "not-checked")


def _state_of(operator: Operator) -> LinkState:
    if operator.outage:
        return "failing"
    if operator.fault():  # its status complains, most often of a link above
        return "waiting"
    return "ok" if any(pod.ready for pod in operator.pods) else "not-checked"


def _code(row: Device) -> str:
    return row.finding.code if row.finding and row.finding.alarming else ""


def _devices(row: Device, expected: int | None) -> PathLink:
    has = row.allocatable or 0
    label = f"{has:,} of {count(expected, 'device')}" if expected else count(has, "device")
    if _code(row) == codes.TEST_FAILED:
        return PathLink("devices", "failing", "device test")
    if has and has >= (expected or 0):
        return PathLink("devices", "ok", label)
    if _code(row):
        return PathLink("devices", "failing", label)
    return PathLink("devices", "waiting" if row.status == "settling" or row.maintenance else "not-checked", label)


def path_cells(path: Sequence[PathLink], width: int) -> list[Cell]:
    """Returns the path as one line. If that is too wide, the links of the stack that are not failing are left out."""

    def cells(links: Sequence[PathLink]) -> list[Cell]:
        marks = ((_MARKS[link.state], link) for link in links)
        return [Cell(f"{mark.text} {link.label or link.name}  ", mark.role) for mark, link in marks]

    shown = list(path)
    spare = [link for link in reversed(path) if link.state != "failing" and link.name not in _ALWAYS_SHOWN]
    for link in sorted(spare, key=lambda link: (link.name in ("operator", "driver"), link.state != "ok")):
        if sum(cell_len(cell.text) for cell in cells(shown)) > width + 2:
            shown.remove(link)
    return cells(shown)
