"""`devconsole sessions`: listing and pruning this machine's recordings."""

from __future__ import annotations

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli.options import Duration, output_flag
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.views.as_json import Json


@click.command()
@click.option("--prune", type=Duration(), metavar="AGE", help="Delete those that ended longer ago than this, e.g. 30d.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting.")
@output_flag("table", "json")
def sessions(prune: float | None, yes: bool, output: str) -> None:
    """List the recordings on this machine."""
    if prune is None:
        list_sessions(output)
    else:
        prune_sessions(prune, yes=yes)


def list_sessions(output: str) -> None:
    from console.cli.process import print_json, say, shell
    from console.recording import library
    from console.views.grid import print_grid
    from console.views.marks import Cell

    summaries = [_summary(path) for path in library.stored()]
    if output == "json":
        print_json({"schema": 1, "sessions": summaries})
    elif not summaries:
        say(f"There are no recordings in {library.folder()}.")
    else:
        titles = ("STARTED", "CONTEXT", "LENGTH", "SIZE", "FINDINGS", "FILE")
        print_grid(shell(), titles, (map(Cell, _row(summary)) for summary in summaries))


def _summary(path: Path) -> Json:
    from console.model.observations import FindingChange
    from console.recording.reader import Recording
    from console.text.phrases import timestamp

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


def _row(summary: Json) -> tuple[str, ...]:
    import humanize

    from console.text.phrases import age

    size = humanize.naturalsize(summary["bytes"])
    if "error" in summary:
        return "?", "unreadable", "?", size, "?", summary["path"]
    codes = ", ".join(dict.fromkeys(summary["findings"])) or "none"
    return summary["started"], summary["context"], age(summary["seconds"]), size, codes, summary["path"]


def prune_sessions(older_than: float, *, yes: bool) -> None:
    import humanize

    from console.cli.process import say
    from console.recording import library
    from console.text.phrases import clean, count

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
