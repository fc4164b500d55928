"""The commands about recordings."""

from pathlib import Path

import click

from console.cli.looking import Time
from console.cli.options import Duration, cluster_flags, output_flag, selector_flag, theme_flag

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("file", type=_FILE)
@click.option("--duration", type=Duration(), help="Stop after this long, instead of at Ctrl-C.")
@selector_flag
@cluster_flags
def record(file: Path, duration: float | None) -> None:
    """Record a cluster to a new file, with no screen."""
    from console.cli.archive import record_cluster
    from console.cli.process import run

    run(record_cluster(file, duration), stop_is_success=True)


@click.command()
@click.option("--prune", type=Duration(), metavar="AGE", help="Delete those that ended longer ago than this, e.g. 30d.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting.")
@output_flag("table", "json")
def sessions(prune: float | None, yes: bool, output: str) -> None:
    """List the recordings on this machine."""
    from console.cli import archive

    if prune is None:
        archive.list_sessions(output)
    else:
        archive.prune_sessions(prune, yes=yes)


@click.command()
@click.argument("path", type=_FILE)
@click.option("--at", type=Time(), help="The moment to open at, in UTC.")
@theme_flag
def replay(path: Path, at: float | None) -> None:
    """Open the console on a recording or a dump."""
    from console.cli.process import run
    from console.cli.terminal import watch_file

    run(watch_file(path, at))


@click.command()
@click.argument("file", type=_FILE)
@output_flag("md", "html", "json")
def report(file: Path, output: str) -> None:
    """Print a postmortem draft from a recording."""
    from console.cli.archive import print_report
    from console.cli.process import run

    run(print_report(file, output))


COMMANDS = (record, sessions, replay, report)
