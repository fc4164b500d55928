"""`check` prints these tables or this JSON. The JSON is public: add fields, and never change or remove any."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from console.model.findings import Device, Finding, Status
from console.session import Session
from console.text.phrases import count, listing, timestamp
from console.views.as_json import SCHEMA, Json, device_json, election_json, finding_json
from console.views.blind_spots import blind_spots, unjudged, unread_exporters, unseen, warnings
from console.views.briefing import of_finding
from console.views.cordons import CORDON_TITLES, cordon_cells, cordon_json, cordons
from console.views.details.finding import manual_steps, particulars, remedy_command, title_lines
from console.views.details.pod import job_json, pod_json, unwell_jobs, waiting_pods
from console.views.grid import print_grid
from console.views.labelled import briefing_lines, command_line, labelled_lines
from console.views.marks import DEVICE_TITLES, MARKS, Cell, device_cells, styled, worst_first
from console.views.path import Paths
from console.views.theme import TERMINAL
from console.views.totals import TOTAL_TITLES, total_cells

MOST_ROWS = 20


def exit_code(session: Session, *, strict: bool = False) -> int:
    if any(finding.alarming for finding in session.diagnosis.findings()):
        return 1
    return 3 if unseen(session) or (strict and unjudged(session)) else 0


def check_json(session: Session) -> Json:
    diagnosis, now, paths = session.diagnosis, session.now(), Paths(session)
    return {
        "schema": SCHEMA,
        "context": session.context,
        "at": timestamp(now),
        "devices": [device_json(row, paths) for row in worst_first(diagnosis.devices.values())],
        "elections": [election_json(row) for row in diagnosis.elections()],
        "findings": [finding_json(finding, now, session.address) for finding in diagnosis.findings()],
        "waiting": [pod_json(pod, why) for pod, why in waiting_pods(session)],
        "jobs": [job_json(session.state, job, why) for job, why in unwell_jobs(session)],
        "cordons": [cordon_json(each) for each in cordons(session)],
        "sources": [
            {"name": source.name, "state": source.state, **({"detail": source.detail} if source.detail else {})}
            for source in session.state.sources.summary()
        ],
        "warnings": warnings(session),
        "unseen": unseen(session),
        "unjudged": unjudged(session),
    }


def headline(session: Session) -> tuple[Status, str]:
    """Returns the cluster's status, and its verdict in a few words."""
    alarms = [finding for finding in session.diagnosis.findings() if finding.alarming]
    extent = ", in what could be read" if unseen(session) else ""
    if alarms:
        severities = Counter(finding.severity for finding in alarms)
        return alarms[0].severity, listing([f"{number} {severity}" for severity, number in severities.items()]) + extent
    if settling := session.diagnosis.statuses["settling"]:
        return "settling", f"no finding at warning or above{extent}; too early to judge {count(settling, 'row')}"
    return "unknown" if extent else "healthy", f"no finding at warning or above{extent}"


def finding_lines(session: Session, finding: Finding, width: int) -> list[Text]:
    briefing = of_finding(session, finding)
    return [*title_lines(TERMINAL, briefing, session.now()), *briefing_lines(TERMINAL, briefing, width)]


def print_check(console: Console, session: Session) -> None:
    """Prints the worst finding first, and of what is healthy only the totals."""
    diagnosis, now = session.diagnosis, session.now()
    status, verdict = headline(session)
    console.print(styled(TERMINAL, MARKS[status], f" {session.context} at {timestamp(now)}: {verdict}", bold=True))
    for finding in (each for each in diagnosis.findings() if each.alarming):
        _print_finding(console, session, finding)
    rows = [row for row in worst_first(diagnosis.devices.values()) if row.status not in ("healthy", "info")]
    _print_tables(console, session, rows)
    for finding in (each for each in diagnosis.findings() if not each.alarming):
        console.print(styled(TERMINAL, MARKS["info"], f" {finding.summary}"))
        parts = [part for part in of_finding(session, finding).parts if part.label in ("Cause", "Next")]
        console.print(Text("\n").join(labelled_lines(TERMINAL, parts, console.width)))
    for line in filter(None, (*blind_spots(session), *session.troubles, unread_exporters(session))):
        console.print(styled(TERMINAL, Cell(line, "degraded")))
    if undecided := [row for row in rows if row.status in ("settling", "unknown")]:
        row = undecided[0]
        text = f"{count(len(undecided), 'row')} could not be judged. {row.node}, {row.resource}: {row.verdict}"
        console.print(styled(TERMINAL, Cell(text, "unknown")))


def _print_finding(console: Console, session: Session, finding: Finding) -> None:
    console.print()
    console.print(Text("\n").join(finding_lines(session, finding, console.width)))
    if command := remedy_command(finding, session.address):
        console.print(command_line(TERMINAL, command), soft_wrap=True)
    console.print(particulars(TERMINAL, finding, session.now()), end="")
    for line in manual_steps(TERMINAL, finding, session.address):
        console.print(line, soft_wrap=True)


def _print_tables(console: Console, session: Session, rows: list[Device]) -> None:
    diagnosis, now = session.diagnosis, session.now()
    tables = (
        (DEVICE_TITLES, [device_cells(row, now, stale=diagnosis.held("node")) for row in rows]),
        (CORDON_TITLES, [cordon_cells(each, now) for each in cordons(session)]),
        (TOTAL_TITLES, [total_cells(session, resource) for resource in sorted(diagnosis.totals)]),
    )
    for titles, cells in (table for table in tables if table[1]):
        console.print()
        print_grid(console, titles, cells[:MOST_ROWS])
        if others := cells[MOST_ROWS:]:
            console.print(f"-o json has {len(others):,} more.")
    if not diagnosis.devices and session.state.sources.covers("nodes"):
        console.print("No node has a device resource or a device plugin.")
    if states := Counter(row.state for row in diagnosis.elections()):
        console.print(f"Leader elections: {listing([f'{number} {state}' for state, number in states.items()], 6)}.")
