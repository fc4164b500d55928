"""Making, listing, pruning and reporting on recordings."""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click
import humanize

from console.cli.options import live_options
from console.cli.process import print_json, say, shell
from console.config import load_profiles
from console.errors import ConsoleError
from console.live import open_live
from console.model.observations import FindingChange
from console.recording import library
from console.recording.reader import Recording
from console.report.check import Json, print_grid
from console.report.marks import Cell
from console.report.postmortem import render_postmortem
from console.report.sight import blind_spots
from console.session import Session
from console.text import age, clean, count, timestamp


async def record_cluster(path: Path, duration: float | None) -> int:
    async with open_live(replace(live_options(record=True), record=True, record_to=path)) as session:
        recorder = session.recorder
        assert recorder
        say(f"Recording {session.context} to {path}. Ctrl-C stops.")
        session.spawn(session.streams.survey())
        if session.options.config.probe.automatic:
            session.spawn(session.probe_suspects())
        # Ctrl-C is the usual way to stop, and it must not hide that the end could not be written.
        with suppress(TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(duration):
                await _narrate(session)
    if recorder.error:
        raise ConsoleError(f"the end of {path} could not be written: {recorder.error}")
    return 0


async def _narrate(session: Session) -> None:
    said: set[str] = set()
    while True:
        await asyncio.sleep(1)
        news = _news(session)
        for line in sorted(news - said):
            say(f"{timestamp(session.now())} {line}")
        said = news


def _news(session: Session) -> set[str]:
    """In words that stay the same for as long as the trouble lasts, so that each is said once."""
    news = {finding.summary for finding in session.diagnosis.findings() if finding.alarming}
    news |= {line for line in blind_spots(session) if not line.startswith("Stale")}
    if session.diagnosis.held("node"):
        news.add("Our view of the cluster is stale.")
    if session.recorder and session.recorder.error:
        news.add(f"Not recording: {session.recorder.error}.")
    return news


def _summary(path: Path) -> Json:
    summary: Json = {"path": str(path), "bytes": path.stat().st_size}
    try:
        recording = Recording(path)
    except ConsoleError as error:
        return {**summary, "error": str(error)}
    stories = (moment.story for moment in recording.timeline)
    findings = {story.finding.id: story.finding for story in stories if isinstance(story, FindingChange)}
    return {
        **summary,
        "context": recording.header.context,
        "started": timestamp(recording.header.started),
        "seconds": round(recording.ended - recording.header.started),
        "findings": sorted(finding.code for finding in findings.values() if finding.alarming),
    }


def list_sessions(output: str) -> None:
    summaries = [_summary(path) for path in library.stored()]
    if output == "json":
        print_json({"schema": 1, "sessions": summaries})
    elif not summaries:
        say(f"There are no recordings in {library.folder()}.")
    else:
        titles = ("STARTED", "CONTEXT", "LENGTH", "SIZE", "FINDINGS", "FILE")
        print_grid(shell(), titles, (map(Cell, _row(summary)) for summary in summaries))


def _row(summary: Json) -> tuple[str, ...]:
    size = humanize.naturalsize(summary["bytes"])
    if "error" in summary:
        return "?", "unreadable", "?", size, "?", summary["path"]
    codes = ", ".join(dict.fromkeys(summary["findings"])) or "none"
    return summary["started"], summary["context"], age(summary["seconds"]), size, codes, summary["path"]


def prune_sessions(older_than: float, *, yes: bool) -> None:
    limit = time.time() - older_than
    old = [path for path in library.stored() if path.stat().st_mtime < limit and not library.is_open(path)]
    for path in old:
        click.echo(clean(str(path)))
    amount = f"{count(len(old), 'recording')} ({humanize.naturalsize(sum(path.stat().st_size for path in old))})"
    if old and not yes:
        if not sys.stdin.isatty():
            raise ConsoleError(f"there is no terminal to ask on, so nothing was deleted; --yes deletes {amount}")
        click.confirm(f"Delete {amount}?", abort=True, err=True)
    for path in old:
        try:
            path.unlink()
        except OSError as error:
            raise ConsoleError(f"cannot delete {path}: {error.strerror}") from None
    say(f"Deleted {amount}.")


async def print_report(path: Path, output: str) -> int:
    recording = Recording(path)
    for warning in recording.warnings:
        say(warning)
    click.echo(render_postmortem(recording, load_profiles(), output).encode(), nl=False)
    return 0
