"""`devconsole record`: recording a cluster with no screen."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from console.cli.options import Duration, cluster_flags, live_options, output_flag, selector_flag
from console.errors import ConsoleError


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--duration", type=Duration(), help="Stop after this long, instead of at Ctrl-C.")
@output_flag("text", "json")
@selector_flag
@cluster_flags
def record(file: Path, duration: float | None, output: str) -> None:
    """Record a cluster to a new file, with no screen.

    With -o json, print a line for each finding that opens, changes or closes, and when sight of the cluster is
    lost or regained.
    """
    from console.cli.process import run_unhindered

    run_unhindered(record_cluster(file, duration, output), stop_is_success=True)


async def record_cluster(path: Path, duration: float | None, output: str) -> int:
    import asyncio

    from console.cli.feed import Feed
    from console.cli.process import say
    from console.modes.live import open_live
    from console.views.blind_spots import unread_exporters

    async with open_live(replace(live_options(record=True), record=True, record_to=path)) as session:
        recorder = session.recorder
        assert recorder
        say(f"Recording {session.context} to {path}. Ctrl-C stops.")
        feed = Feed(session, as_json=output == "json")
        session.spawn(session.streams.survey())
        session.keep_investigating()
        # Ctrl-C is the usual way to stop, and it must not hide that the end could not be written.
        with suppress(TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(duration):
                await feed.run()
        if unread := unread_exporters(session):
            say(unread)
    if recorder.error:
        raise ConsoleError(f"the end of {path} could not be written: {recorder.error}")
    return 0
