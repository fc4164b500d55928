"""This module renders one node in full, for the node's page and for `devconsole get`."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from console.diagnosis.devices.hardware.reports import is_known
from console.model.findings import Device, Evidence, Finding
from console.model.hardware import ExporterReport
from console.model.inspections import KubeletReport, ProbeReport
from console.model.nodes import Event, Node
from console.model.past import RECALL
from console.model.workloads import Pod
from console.session import Session
from console.text.phrases import age, count, listing, timestamp
from console.views.as_json import SCHEMA, Json, device_json, device_test_json, finding_json, when
from console.views.briefing import cordon_note, of_finding, of_row
from console.views.charts import SPAN, bars, lowest_per_slot
from console.views.details.finding import evidence_table, heading, new_evidence
from console.views.details.hardware import device_table
from console.views.history import coverage, earlier_entries
from console.views.labelled import briefing_lines
from console.views.marks import MARKS, STALE, Cell, device_cells, styled, worst_first
from console.views.path import Paths
from console.views.theme import Palette

MOST_PODS = 30
MOST_EVENTS = 12
CHART_HEIGHT = 3
_ROUTINE = (
    "NodeHasSufficientMemory",
    "NodeHasSufficientPID",
    "NodeHasNoDiskPressure",
    "NodeAllocatableEnforced",
    "RegisteredNode",
    "Synced",
)


def findings_on(session: Session, node: str) -> list[Finding]:
    return [finding for finding in session.diagnosis.findings() if node in finding.nodes]


def pods_of(session: Session, node: str) -> list[tuple[Pod, str]]:
    """Returns the pods that the node refused, that wait for its resources, or that hold its devices, labelled so."""
    state = session.state
    here = [pod for pod in state.pods_on[node] if pod.requests]
    waiting = {pod.key: pod for row in session.diagnosis.devices_on(node) for pod in state.waiting_for[row.resource]}
    claimants = [state.get(Pod, key) for claim in state.claims_at[node] for key in state.holders_of(claim)]
    return [
        *((pod, "refused") for pod in here if pod.refused),
        *((pod, "waits") for pod in waiting.values()),
        *((pod, "holds") for pod in (*here, *claimants) if pod and not pod.finished),
    ]


def pod_lines(palette: Palette, pods: Sequence[tuple[Pod, str]]) -> list[Text]:
    def wants(pod: Pod) -> str:
        return listing([f"{amount} {resource}" for resource, amount in (pod.requests or {}).items()]) or "DRA devices"

    return [
        styled(
            palette,
            Cell(f"{relation:9}", "muted" if relation == "holds" else "degraded"),
            pod.key,
            Cell(f"  {wants(pod)}", "muted"),
        )
        for pod, relation in pods
    ]


def _events(session: Session, node: str, besides: Collection[str] = ()) -> list[Event]:
    events = (event for event in session.state.events_about[f"Node {node}"] if event.reason not in besides)
    return sorted(events, key=lambda event: -event.at)[:MOST_EVENTS]


def _history(palette: Palette, session: Session, node: Node) -> list[RenderableType]:
    if not (earlier := earlier_entries(session, node)):
        return []
    now = session.now()
    extent = styled(palette, Cell(coverage(session.past, session.context, now - RECALL, now), "muted"))
    return [heading(palette, "History"), evidence_table(palette, earlier[:MOST_EVENTS], now), extent]


def node_json(session: Session, node: Node) -> Json:
    now, paths = session.now(), Paths(session)
    return {
        "schema": SCHEMA,
        "context": session.context,
        "at": timestamp(now),
        "node": {"name": node.name, "ready": node.ready, "cordoned": node.cordoned, "kubelet": node.kubelet},
        "handover": node.handover
        and {"by": node.handover.who, "at": when(node.handover.at), "reason": node.handover.why or None},
        "devices": [device_json(row, paths) for row in worst_first(session.diagnosis.devices_on(node.name))],
        "findings": [finding_json(finding, now, session.address) for finding in findings_on(session, node.name)],
        "tests": [device_test_json(test) for test in session.state.tests_on(node.name).values()],
        "pods": [
            {"pod": pod.key, "relation": relation, "requests": pod.requests or {}}
            for pod, relation in pods_of(session, node.name)
        ],
        "events": [
            {"at": when(each.at), "reason": each.reason, "message": each.message}
            for each in _events(session, node.name)
        ],
    }


def node_view(palette: Palette, session: Session, name: str, width: int, first: str = "") -> Group:
    """Renders a node's resources, findings, host evidence, pods and events. The resource `first` is shown first."""
    node, now = session.state.get(Node, name), session.now()
    rows = sorted(worst_first(session.diagnosis.devices_on(name)), key=lambda row: row.resource != first)
    if node is None and not rows:
        known = session.state.sources.covers("nodes")
        return Group(styled(palette, f"There is no node {name}." if known else f"{name} has not been read yet."))
    parts: list[RenderableType] = [
        styled(palette, name, bold=True) + styled(palette, Cell(f"  {_summary(node, now)}", "muted"))
    ]
    if node and node.cordoned:
        parts.append(styled(palette, Cell(cordon_note(node, now), "degraded")))
    for row in rows:
        parts += _resource(palette, session, row, width)
    told = {row.finding.id for row in rows if row.finding}
    for finding in findings_on(session, name):
        if not (finding.traits.has_device_row or finding.id in told):
            parts += [heading(palette, finding.summary), *briefing_lines(palette, of_finding(session, finding), width)]
    parts += _history(palette, session, node) if node else ()
    parts += [heading(palette, "Host"), evidence_table(palette, _host(session, name), now)]
    pods = pods_of(session, name)
    known = session.state.sources.covers("pods")
    parts += [
        heading(palette, f"Pods with devices ({len(pods)}{'' if known else ' seen'})"),
        *pod_lines(palette, pods[:MOST_PODS]),
    ]
    if len(pods) > MOST_PODS:
        parts.append(styled(palette, Cell(f"and {len(pods) - MOST_PODS} more", "muted")))
    if not session.state.sources.covers("events"):
        parts += [heading(palette, "Events"), styled(palette, Cell("Events cannot be read.", "muted"))]
    elif events := [Evidence(each.reason, each.at, each.message) for each in _events(session, name, besides=_ROUTINE)]:
        parts += [heading(palette, "Events"), evidence_table(palette, events, now)]
    return Group(*parts)


def _summary(node: Node | None, now: float) -> str:
    if node is None:
        return "a pool of DRA devices"
    ready = {True: "Ready", False: "NotReady", None: "readiness unknown"}[node.ready]
    facts = (ready, "cordoned" * node.cordoned, node.kubelet, f"age {age(now - node.created)}" * bool(node.created))
    return " · ".join(filter(None, (*facts, *node.alerts)))


def _resource(palette: Palette, session: Session, row: Device, width: int) -> Iterator[RenderableType]:
    now, stale = session.now(), session.diagnosis.held("node")
    mark = STALE if stale else MARKS[row.status]
    _, _, _, capacity, allocatable, used, plugin, registration, socket, since, _ = device_cells(row, now, stale=stale)
    yield ""
    yield styled(palette, Cell(f"{mark.text} {row.resource}", mark.role), bold=True) + styled(
        palette, "  capacity ", capacity, "  allocatable ", allocatable, "  in use ", used, "  ", since
    )
    yield styled(
        palette,
        Cell(f"{row.plugin} " if row.plugin else "plugin: ", "muted"),
        plugin,
        " · ",
        registration._replace(text="registration unknown") if row.registration == "unknown" else registration,
        " · socket ",
        socket,
    )
    briefing = of_row(session, row)
    parts = [part for part in briefing.parts if part.label != "Cordon"]  # the page says that once, at its top
    yield from briefing_lines(palette, briefing._replace(parts=parts), width)
    if row.finding and (evidence := new_evidence(row.finding)):
        yield from ("", evidence_table(palette, evidence, now))
    if row.physical:
        yield from (Text(), *device_table(palette, row.physical))
    history = session.state.seen.histories.get(row.node, {}).get(row.resource, ())
    if len({sample.allocatable for sample in history}) > 1:
        yield ""
        top = max(sample.capacity for sample in history)
        span, slots = max(60.0, min(4 * SPAN, now - history[0].at)), max(10, min(width - 10, 100))
        for line, text in enumerate(bars(lowest_per_slot(history, now, span, slots), top, CHART_HEIGHT)):
            axis = f"{top:>6,} ┤" if line == 0 else f"{0:>6} ┤" if line == CHART_HEIGHT - 1 else f"{'│':>8}"
            yield styled(palette, Cell(axis, "muted"), Cell(text, "accent"))
        yield styled(palette, Cell(f"{'':8}{f'allocatable, {age(span)} ago':<{slots - 3}}now", "muted"))


def _host(session: Session, node: str) -> Iterator[Evidence]:
    if kubelet := session.state.get(KubeletReport, node):
        known = listing([*kubelet.registered, *kubelet.registry_sockets], 8) or "nothing"
        text = f"Started {timestamp(kubelet.started)}. Registered since: {known}."
        yield Evidence("kubelet", kubelet.at, f"Metrics cannot be read: {kubelet.error}" if kubelet.error else text)
    if exporter := session.state.get(ExporterReport, node):
        read = "The exporter gives only the last Xid, with no time."
        yield Evidence("exporter", exporter.at, f"Metrics cannot be read: {exporter.error}" if exporter.error else read)
    machine = session.state.get(Node, node)
    for each in machine.conditions if machine else ():
        if not is_known(session.profiles, each):
            yield Evidence("condition", each.since, f"{each.type}={each.status} ({each.reason}), which is not judged.")
    probe = session.state.get(ProbeReport, node)
    if probe is None:
        yield Evidence("probe", 0, "Not probed, so sockets are inferred (~).")
        return
    yield Evidence("probe", probe.at, probe.detail or probe.phase.capitalize())
    if view := probe.view:
        yield from (Evidence("socket", 0, f"{each.state:7} {each.directory}/{each.name}") for each in view.sockets)
        yield from (
            Evidence("socket", 0, f"{name} cannot be read, or is not the kubelet's") for name in view.unreadable
        )
        for resource, ids in (view.healthy or {}).items():
            yield Evidence("checkpoint", 0, f"{resource}: {count(len(ids), 'healthy device')}")
        for function in view.functions:
            drivers = listing(sorted({driver or "no driver" for driver in function.drivers}))
            yield Evidence("sysfs", 0, f"{function.address}: {count(len(function.drivers), 'VF')} {drivers}")
