"""The output of `check`. Its JSON is a public interface: add fields, and never change or remove one."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Table

from console.model.findings import WORST_FIRST, Device, Election, Finding, Link
from console.report.finding import describe, remedy_command, way_out
from console.report.marks import DEVICE_TITLES, ELECTION_STATUS, MARKS, Cell, device_cells, styled
from console.report.sight import ESSENTIAL, blind_spots
from console.session import Session
from console.text import count, timestamp
from console.theme import TERMINAL

Json = dict[str, Any]

SCHEMA = 1
MOST_ROWS = 50
_NUMBERS = ("CAP", "ALLOC", "USED")


def exit_code(session: Session) -> int:
    if any(finding.alarming for finding in session.diagnosis.findings()):
        return 1
    unread = session.mode != "dump" and any(session.state.sources.get(name).state != "live" for name in ESSENTIAL)
    return 3 if unread else 0


def worst_first(rows: Iterable[Device]) -> list[Device]:
    return sorted(rows, key=lambda row: (WORST_FIRST[row.status], row.key))


def when(at: float) -> str | None:
    return timestamp(at) if at else None


def device_json(row: Device) -> Json:
    return {
        "node": row.node,
        "resource": row.resource,
        "capacity": row.capacity,
        "allocatable": row.allocatable,
        "inUse": row.in_use,
        "plugin": row.plugin or None,
        "registration": row.registration,
        "socket": row.socket,
        "socketBasis": None if row.socket == "unknown" else "observed" if row.socket_observed else "inferred",
        "status": row.status,
        "verdict": row.verdict,
        "was": row.was,
        "since": when(row.since),
    }


def election_json(row: Election) -> Json:
    return {
        "kind": row.kind,
        "namespace": row.namespace,
        "name": row.name,
        "holder": row.holder,
        "state": row.state,
        "pod": row.pod or None,
        "durationSeconds": row.duration,
        "renewed": when(row.renewed),
        "recentChanges": len(row.changes),
    }


def finding_json(finding: Finding, now: float) -> Json:
    def link_json(link: Link) -> Json:
        return {"text": link.text, "waitsFor": [link_json(each) for each in link.waits_for]}

    return {
        "code": finding.code,
        "severity": finding.severity,
        "summary": finding.summary,
        "detail": finding.detail,
        "since": when(finding.since),
        "nodes": finding.nodes,
        "resources": finding.resources,
        "objects": finding.objects,
        "starvedPods": finding.starved,
        "evidence": [
            {"source": each.source, "at": timestamp(each.at or now), "text": each.text} for each in finding.evidence
        ],
        "action": finding.action,
        "advice": finding.advice,
        "chain": [link_json(link) for link in finding.chain],
        "steps": [{"text": step.text, "commands": step.commands, "undo": step.undo} for step in finding.steps],
    }


def check_json(session: Session) -> Json:
    diagnosis, now = session.diagnosis, session.now()
    return {
        "schema": SCHEMA,
        "context": session.context,
        "at": timestamp(now),
        "devices": [device_json(row) for row in worst_first(diagnosis.devices.values())],
        "elections": [election_json(row) for row in diagnosis.elections()],
        "findings": [finding_json(finding, now) for finding in diagnosis.findings()],
        "sources": [
            {"name": source.name, "state": source.state, **({"detail": source.detail} if source.detail else {})}
            for source in session.state.sources.summary()
        ],
        "warnings": list(session.troubles),
    }


def grid(titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in titles:
        table.add_column(title, justify="right" if title in _NUMBERS else "left", no_wrap=True)
    for cells in rows:
        table.add_row(*(styled(TERMINAL, cell) for cell in cells))
    return table


def print_grid(console: Console, titles: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    """At its full width, as kubectl prints: a name that is cut short cannot be copied or searched for."""
    table = grid(titles, rows)
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)


def print_finding(console: Console, finding: Finding, now: float) -> None:
    console.print()
    console.print(describe(TERMINAL, finding, now))
    command = remedy_command(finding)
    for line in way_out(TERMINAL, finding) + ([styled(TERMINAL, Cell(f"$ {command}", "accent"))] if command else []):
        console.print(line, soft_wrap=True)


def print_check(console: Console, session: Session) -> None:
    diagnosis, now = session.diagnosis, session.now()
    console.print(styled(TERMINAL, f"{session.context} at {timestamp(now)}", bold=True))
    rows = worst_first(diagnosis.devices.values())
    # On a large fleet the healthy rows would push the findings off the screen.
    shown = rows if len(rows) <= MOST_ROWS else [row for row in rows if row.status not in ("healthy", "info")]
    if shown:
        print_grid(console, DEVICE_TITLES, (device_cells(row, now, stale=diagnosis.held("node")) for row in shown))
    if len(shown) < len(rows):
        console.print(f"{count(len(rows) - len(shown), 'row')} with no fault left out; -o json has them all.")
    elif not rows and session.state.sources.covers("nodes"):
        console.print("No node has a device resource or a device plugin.")
    if elections := diagnosis.elections():
        console.print()
        cells = (
            (MARKS[ELECTION_STATUS[row.state]], Cell(row.key), Cell(row.state), Cell(row.holder)) for row in elections
        )
        print_grid(console, ("", "ELECTION", "STATE", "HOLDER"), cells)
    for finding in (findings := diagnosis.findings()):
        print_finding(console, finding, now)
    console.print()
    for line in (*blind_spots(session), *session.troubles):
        console.print(styled(TERMINAL, Cell(line, "degraded")))
    if undecided := diagnosis.statuses["settling"] + diagnosis.statuses["unknown"]:
        why = next(row for row in rows if row.status in ("settling", "unknown"))
        text = f"{count(undecided, 'row')} could not be judged. {why.node}, {why.resource}: {why.verdict}"
        console.print(styled(TERMINAL, Cell(text, "unknown")))
    alarms = sum(finding.alarming for finding in findings)
    console.print(f"{count(alarms, 'finding')} at warning or above.")
