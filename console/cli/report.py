"""`devconsole report`: a postmortem draft."""

from collections.abc import Sequence
from pathlib import Path

import click

from console.cli.options import SavedPath, Time, output_flag
from console.errors import ConsoleError


@click.command()
@click.argument("file", type=SavedPath())
@output_flag("md", "html", "json")
@click.option("--since", type=Time(), help="Only the incidents that lasted until this time or later, in UTC.")
@click.option("--until", type=Time(), help="Only the incidents that had begun by this time, in UTC.")
@click.option("--finding", "findings", metavar="ID", multiple=True, help="Only the incidents with this finding.")
def report(file: Path, output: str, since: float | None, until: float | None, findings: Sequence[str]) -> None:
    """Print a postmortem draft for each incident in a recording.

    FILE can be `latest`. A TIME is written 08:46:10Z or 2026-12-25T08:46:10Z.
    """
    from console.cli.process import run

    run(print_report(file, output, since, until, findings))


async def print_report(
    path: Path, output: str, since: float | None, until: float | None, findings: Sequence[str]
) -> int:
    from console.actions.journal import audit_path
    from console.cli.process import say
    from console.config import load_profiles
    from console.recording.reader import Recording
    from console.report.postmortem import Choice, render_postmortem
    from console.report.postmortem.audit import add_audited_actions
    from console.text.phrases import count

    recording = Recording(path)
    try:
        if added := add_audited_actions(recording, audit_path()):
            say(f"Added {count(added, 'action')} of other runs from the audit log.")
    except ConsoleError as error:
        say(f"Actions of other runs are left out: {error}")
    draft = render_postmortem(recording, load_profiles(), output, Choice(since, until, findings))
    for warning in recording.warnings:
        say(warning)
    click.echo(draft.encode(), nl=False)
    return 0
