"""Taking one look and printing it: `check`, `get` and `logs`."""

import asyncio
from pathlib import Path

import click

from console.actions.probes import MOST_PROBES
from console.cli.options import flag, live_options
from console.cli.process import print_json, say, shell
from console.config import load_profiles
from console.diagnosis.choice import chosen_rows
from console.errors import ConsoleError
from console.live import LiveSession, agree, open_live
from console.model.inspections import ProbeReport
from console.model.nodes import Node
from console.model.observations import Trouble
from console.model.workloads import Pod
from console.planning.plan import Request
from console.recording.reader import Recording, is_recording
from console.replay import ReplaySession
from console.report.check import check_json, exit_code, print_check
from console.report.node import node_json, node_view
from console.report.sight import blind_spots
from console.session import Session
from console.sources.dump import read_dump
from console.sources.logs import follow_log, plugin_finder, read_log
from console.text import clean
from console.theme import TERMINAL

_LONGEST_LOG_LINE = 100_000


def _print(session: Session, output: str) -> int:
    if output == "json":
        print_json(check_json(session))
    else:
        print_check(shell(), session)
    return exit_code(session)


async def check_file(path: Path, at: float | None, output: str) -> int:
    if not is_recording(path):
        return _print(read_dump(path, load_profiles(), at, flag("selector", "")), output)
    session = ReplaySession(Recording(path), load_profiles())
    session.seek(session.recording.ended if at is None else at)
    await session.move_to(session.target)
    return _print(session, output)


async def check_cluster(observe: float | None, probes: tuple[str, ...], output: str) -> int:
    async with open_live(live_options(record=False)) as session:
        await asyncio.gather(session.streams.survey(), _probe(session, probes), asyncio.sleep(observe or 0))
        await session.synced()
        if observe is None and session.diagnosis.pending_decisions():
            say("Watching what is too early to judge. --observe 0 does not wait.")
        await session.concluded(wait=observe is None)
        return _print(session, output)


async def _probe(session: LiveSession, nodes: tuple[str, ...]) -> None:
    """Naming a node after --probe is the yes. A probe that fails is reported, and the check goes on without it."""
    if nodes and session.executor is None:
        raise ConsoleError("--probe starts a pod, and this session is read-only")
    for start in range(0, len(nodes), MOST_PROBES):
        assert session.executor
        await session.executor.probes.aclose()
        plan = await session.planner.plan(Request("probe", tuple(dict.fromkeys(nodes[start : start + MOST_PROBES]))))
        for line in plan.lines():
            say(line)
        for refusal in plan.refusals:
            session.observe(Trouble(f"No probe on {refusal}"))
        if runnable := plan.without_refusals():
            await session.executor.carry_out(runnable, agree)
        for node in runnable.request.nodes if runnable else ():
            report = session.state.get(ProbeReport, node)
            if report is None or report.view is None:
                session.observe(Trouble(f"No probe on {node}: {report.detail if report else ''}"))


async def _node(session: LiveSession, name: str) -> Node:
    await session.synced()
    node, source = session.state.get(Node, name), session.state.sources.get("nodes")
    if node is None:
        raise ConsoleError(
            f"there is no node {name!r}" if source.state == "live" else f"cannot read nodes: {source.detail}"
        )
    return node


async def get_node(name: str, output: str) -> int:
    async with open_live(live_options(record=False, node=name, operators=False)) as session:
        node = await _node(session, name)
        await session.inspector.read_metrics(name)
        await session.concluded(wait=False)
        for line in (*blind_spots(session), *session.troubles):
            say(line)
        if output == "json":
            print_json(node_json(session, node))
        else:
            console = shell()
            console.print(node_view(TERMINAL, session, name, console.width))
    return 0


async def print_log(name: str, resource: str | None, *, previous: bool, follow: bool) -> int:
    async with open_live(live_options(record=False, node=name, operators=False)) as session:
        await _node(session, name)
        rows, refusal = chosen_rows(session.diagnosis.devices_on(name), (resource,) if resource else ())
        pod = session.state.get(Pod, rows[0].plugin) if rows else None
        if pod is None:
            raise ConsoleError(f"{name}: {refusal}")
        if follow:
            async for line in follow_log(session.reader, session, plugin_finder(session, pod)):
                click.echo(clean(line, _LONGEST_LOG_LINE))
        say(f"── {pod.key} ──")
        for line in await read_log(session.reader, pod, previous=previous, tail=None):
            click.echo(clean(line, _LONGEST_LOG_LINE))
    return 0
