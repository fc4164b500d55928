"""`devconsole export`: a recording to hand on."""

import signal
import sys
from pathlib import Path

import click

from console.cli.options import SavedPath, Time
from console.errors import ConsoleError


@click.command(epilog="OUT must not exist. --anonymize cannot know every name, so read OUT before you share it.")
@click.argument("file", type=SavedPath())
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--since", type=Time(), help="Start at this moment, in UTC.")
@click.option("--until", type=Time(), help="End at this moment, in UTC.")
@click.option("--anonymize", is_flag=True, help="Replace names, addresses and serials, and drop notes.")
def export(file: Path, out: Path, since: float | None, until: float | None, anonymize: bool) -> None:
    """Copy a recording, cut to a time range or anonymized."""
    from console.cli import crash
    from console.cli.process import say
    from console.config import load_profiles
    from console.sharing.export import export_recording

    # The work never awaits, so `process.run` could not stop it. An exit unwinds it, which removes the draft.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        remarks = export_recording(file, out, load_profiles(), since=since, until=until, anonymize=anonymize)
    except ConsoleError:
        raise
    except Exception as error:
        raise ConsoleError(crash.report(error)) from None
    for remark in remarks:
        say(remark)
