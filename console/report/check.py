"""`check` prints these tables or this JSON. The JSON is public: add fields, and never change or remove any."""

from rich.console import Console

from console.model.findings import Finding
from console.session import Session
from console.text.address import Address
from console.text.phrases import count, timestamp
from console.views.as_json import SCHEMA, Json, device_json, election_json, finding_json
from console.views.blind_spots import blind_spots, unjudged, unread_exporters, unseen, warnings
from console.views.details.finding import describe, manual_steps, remedy_command
from console.views.details.pod import job_json, pod_json, unwell_jobs, waiting_pods
from console.views.grid import print_grid
from console.views.marks import DEVICE_TITLES, ELECTION_STATUS, MARKS, Cell, device_cells, styled, worst_first
from console.views.theme import TERMINAL

MOST_ROWS = 50


def exit_code(session: Session, *, strict: bool = False) -> int:
    if any(finding.alarming for finding in session.diagnosis.findings()):
        return 1
    return 3 if unseen(session) or (strict and unjudged(session)) else 0


def check_json(session: Session) -> Json:
    diagnosis, now = session.diagnosis, session.now()
    return {
        "schema": SCHEMA,
        "context": session.context,
        "at": timestamp(now),
        "devices": [device_json(row) for row in worst_first(diagnosis.devices.values())],
        "elections": [election_json(row) for row in diagnosis.elections()],
        "findings": [finding_json(finding, now, session.address) for finding in diagnosis.findings()],
        "waiting": [pod_json(pod, why) for pod, why in waiting_pods(session)],
        "jobs": [job_json(session.state, job, why) for job, why in unwell_jobs(session)],
        "sources": [
            {"name": source.name, "state": source.state, **({"detail": source.detail} if source.detail else {})}
            for source in session.state.sources.summary()
        ],
        "warnings": warnings(session),
        "unseen": unseen(session),
        "unjudged": unjudged(session),
    }


def print_finding(console: Console, finding: Finding, now: float, address: Address) -> None:
    console.print()
    console.print(describe(TERMINAL, finding, now))
    command = remedy_command(finding, address)
    for line in manual_steps(TERMINAL, finding, address) + (
        [styled(TERMINAL, Cell(f"$ {command}", "accent"))] if command else []
    ):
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
        print_finding(console, finding, now, session.address)
    console.print()
    for line in filter(None, (*blind_spots(session), *session.troubles, unread_exporters(session))):
        console.print(styled(TERMINAL, Cell(line, "degraded")))
    if undecided := diagnosis.statuses["settling"] + diagnosis.statuses["unknown"]:
        why = next(row for row in rows if row.status in ("settling", "unknown"))
        text = f"{count(undecided, 'row')} could not be judged. {why.node}, {why.resource}: {why.verdict}"
        console.print(styled(TERMINAL, Cell(text, "unknown")))
    alarms = sum(finding.alarming for finding in findings)
    extent = ", in what could be read" if unseen(session) else ""
    console.print(f"{count(alarms, 'finding')} at warning or above{extent}.")
