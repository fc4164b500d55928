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
    from console.views.as_json import Json

PROGRESS_PERIOD = 3.0


@click.command(
    epilog="Exits 0 with nothing at warning or above, 1 with such a finding, 2 on a usage or connection error, and 3 "
    "if it found nothing but could not look at everything."
)
@output_flag("table", "json", "prometheus")
@click.option("--contexts", metavar="PATTERNS", help="Check these contexts side by side, such as 'prod-*,staging'.")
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
    contexts: str | None,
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
    if contexts is not None:
        if path or probes or flag("context") or flag("record"):
            raise click.UsageError("--contexts cannot go with --context, --from, --probe or --record")
        run(check_clusters(contexts, observe, output, strict))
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
    from contextlib import AsyncExitStack

    from console.cli.process import say
    from console.modes.live import open_live

    async with AsyncExitStack() as stack:
        try:
            session = await stack.enter_async_context(open_live(live_options(record=False)))
        except ConsoleError as error:
            if output == "prometheus":  # or the collector would go on serving the last good result
                _print_prometheus([{"context": _context_name(), "error": str(error)}])
            raise
        session.spawn(_say_progress(session))
        await _probe(session, probes)
        await session.examine(observe, lambda: say("Watching what is too early to judge. --observe 0 does not wait."))
        if output == "table":
            await session.recall_briefly()
        return _print(session, output, strict)


async def check_clusters(patterns: str, observe: float | None, output: str, strict: bool) -> int:
    from console.cli.process import print_json, say, shell
    from console.report.clusters import contexts_matching, look_at, print_looks
    from console.views.as_json import SCHEMA

    options, console = live_options(record=False), shell()
    try:
        contexts = contexts_matching(patterns, options.flags.kubeconfig)
    except ConsoleError as error:
        if output == "prometheus":
            _print_prometheus([{"context": patterns, "error": str(error)}])
        raise
    looks = await look_at(
        contexts,
        options,
        lambda look: say(f"{look.context}: {look.verdict}"),
        observe=observe,
        strict=strict,
        width=console.width,
    )
    if output == "json":
        print_json({"schema": SCHEMA, "clusters": [look.document for look in looks]})
    elif output == "prometheus":
        _print_prometheus([look.document for look in looks])
    else:
        print_looks(console, looks)
    return looks[0].exit_code


def _context_name() -> str:
    from console.kube.config.kubeconfig import Flags, resolve

    try:
        return resolve(Flags(flag("kubeconfig"), flag("context"))).context
    except ConsoleError:
        return str(flag("context", ""))


def _print_prometheus(documents: list[Json]) -> None:
    from console.report.prometheus import as_prometheus

    click.echo(as_prometheus(documents), nl=False)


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
    elif output == "prometheus":
        _print_prometheus([check_json(session)])
    else:
        print_check(shell(), session)
    for line in unjudged(session) if strict else ():
        say(f"strict: {line}")
    code = exit_code(session, strict=strict)
    if code == 3 and (reasons := unseen(session)):
        more = f" There are more reasons: -o json has all {len(reasons)}." if reasons[1:] else ""
        say(f"Nothing was found, but this is no all-clear. {reasons[0]}{more}")
    return code
