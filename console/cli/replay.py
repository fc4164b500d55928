"""`devconsole replay`: the console on a recording or a dump."""

from pathlib import Path

import click

from console.cli.options import SavedPath, Time, selector_flag, theme_flag


@click.command()
@click.argument("path", type=SavedPath())
@click.option("--at", type=Time(), help="The moment to open at, in UTC.")
@selector_flag
@theme_flag
def replay(path: Path, at: float | None) -> None:
    """Open the console on a recording or a dump."""
    from console.cli.process import run_unhindered
    from console.cli.terminal import watch_file

    run_unhindered(watch_file(path, at))
