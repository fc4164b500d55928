"""`devconsole check`: one diagnosis of a cluster, a dump or a recording."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli.options import (
    Duration,
    NodeName,
    SavedPath,
    Time,
    cluster_flags,
    flag,
    live_options,
    output_flag,
    recording_flags,
    selector_flag,
)
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.modes.live import LiveSession
    from console.session import Session

HICCUP = 5.0
PROGRESS_PERIOD = 3.0


@click.command(
    epilog="Exits 0 with nothing at warning or above, 1 with such a finding, 2 on a usage or connection error, and 3 "
    "if it found nothing but could not look at everything."
)
@output_flag("table", "json")
@click.option("--observe", type=Duration(), metavar="SECONDS", help="Watch for this long, instead of until sure.")
@click.option("--probe", "probes", type=NodeName(), multiple=True, help="Run the probe's pod on this node.")
@click.option("--from", "path", type=SavedPath(), help="Read a dump or a recording, not a cluster.")
@click.option("--at", type=Time(), help="With --from: the moment to judge at, in UTC.")
@click.option(
    "--strict", is_flag=True, help="Exit 3 if anything at all was not judged, such as a row that is settling."
)
@selector_flag
@cluster_flags
@recording_flags
def check(
    output: str,
    observe: float | None,
    probes: tuple[str, ...],
    path: Path | None,
    at: float | None,
    strict: bool,
) -> None:
    """Diagnose once, and print the findings."""
    from console.cli.process import run, say

    if path is None and at is not None:
        raise click.UsageError("--at needs --from")
    if path and (probes or observe is not None):
        raise click.UsageError("--probe and --observe need a cluster, and cannot go with --from")
    if path and flag("record"):
        say("--record needs a cluster, so nothing is recorded with --from.")
    run(check_file(path, at, output, strict) if path else check_cluster(observe, probes, output, strict))


async def check_file(path: Path, at: float | None, output: str, strict: bool) -> int:
    return _print(await read_file(path, at), output, strict)


async def read_file(path: Path, at: float | None) -> Session:
    """Returns a session on a dump or a recording, at the time `at`, or else at the end."""
    from console.cli.dumps import open_dump
    from console.config import load_profiles
    from console.modes.replay import ReplaySession
    from console.recording.reader import Recording, is_recording

    if not is_recording(path):
        return await open_dump(path, at)
    session = ReplaySession(Recording(path), load_profiles(), flag("selector", ""))
    session.open_at(session.recording.ended if at is None else at)
    await session.move_to(session.target)
    return session


async def check_cluster(observe: float | None, probes: tuple[str, ...], output: str, strict: bool) -> int:
    import asyncio

    from console.cli.process import say
    from console.modes.live import open_live
    from console.views.blind_spots import ESSENTIAL

    async with open_live(live_options(record=False)) as session:
        session.spawn(_say_progress(session))
        await asyncio.gather(session.streams.survey(), _probe(session, probes), asyncio.sleep(observe or 0))
        await session.synced()
        await session.inspector.survey_exporters()
        if observe is None and session.diagnosis.pending_decisions():
            say("Watching what is too early to judge. --observe 0 does not wait.")
        await session.concluded(wait=observe is None)
        await session.inspector.read_heartbeats()
        session.settle()
        # A watch that has just been turned away is back in a moment.
        if session.state.sources.any_in("stale", ESSENTIAL):
            await session.until(lambda: not session.state.sources.any_in("stale", ESSENTIAL), HICCUP)
            await session.concluded(wait=observe is None)
        return _print(session, output, strict)


async def _say_progress(session: Session) -> None:
    import asyncio

    from console.cli.process import say
    from console.views.blind_spots import progress

    while True:
        await asyncio.sleep(PROGRESS_PERIOD)
        if line := progress(session):
            say(line)


async def _probe(session: LiveSession, nodes: tuple[str, ...]) -> None:
    """Runs the probe on the nodes named by --probe, which is the user's consent. A probe that fails is reported."""
    from console.actions.probes import MOST_PROBES
    from console.cli.process import say
    from console.model.inspections import ProbeReport
    from console.model.observations import Trouble
    from console.modes.live import agree
    from console.planning.plan import Request

    if nodes and session.executor is None:
        raise ConsoleError("--probe starts a pod, and this session is read-only")
    for start in range(0, len(nodes), MOST_PROBES):
        assert session.executor
        await session.executor.probes.aclose()
        plan = await session.planner.plan(Request("probe", tuple(dict.fromkeys(nodes[start : start + MOST_PROBES]))))
        for line in plan.lines():
            say(line)
        for refusal in plan.refusals:
            session.observe(Trouble(f"No probe on {refusal}", omits=True))
        if runnable := plan.without_refusals():
            await session.executor.carry_out(runnable, agree)
        for node in runnable.request.nodes if runnable else ():
            report = session.state.get(ProbeReport, node)
            if report is None or report.view is None:
                session.observe(Trouble(f"No probe on {node}: {report.detail if report else ''}", omits=True))


def _print(session: Session, output: str, strict: bool) -> int:
    from console.cli.process import print_json, say, shell
    from console.report.check import check_json, exit_code, print_check
    from console.views.blind_spots import unjudged, unseen

    if output == "json":
        print_json(check_json(session))
    else:
        print_check(shell(), session)
    for line in unjudged(session) if strict else ():
        say(f"strict: {line}")
    code = exit_code(session, strict=strict)
    if code == 3 and (reasons := unseen(session)):
        more = f" There are more reasons: -o json has all {len(reasons)}." if reasons[1:] else ""
        say(f"Nothing was found, but this is no all-clear. {reasons[0]}{more}")
    return code
