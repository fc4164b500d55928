"""An action in the shell: print the plan, get the yes, follow the progress."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from typing import Any

import click

from console.cli.options import flag, live_options
from console.cli.process import say
from console.errors import ConsoleError
from console.live import LiveSession, open_live
from console.model.nodes import Node
from console.model.observations import ActionStep
from console.model.selectors import parse_selector
from console.planning.plan import DrainOptions, Plan, Request
from console.text import clean, listing


async def perform(
    verb: Any,
    *,
    nodes: tuple[str, ...],
    yes: bool,
    dry_run: bool,
    timeout: float | None,
    confirm: str | None,
    resources: tuple[str, ...] = (),
    **drain: Any,
) -> int:
    if bool(nodes) == bool(flag("selector")):
        raise click.UsageError("name the nodes, or choose them with -l, but not both")
    parse_selector(drain.get("pod_selector", ""))
    options = live_options(record=not dry_run, operators=False)

    async def agreed(plan: Plan) -> bool:
        for line in plan.lines():
            say(line)
        return await _consent(plan, yes=yes, typed=confirm)

    async with open_live(options) as session:
        if session.executor is None and not dry_run:
            raise ConsoleError(
                f"cannot {verb}: context {session.context!r} is read-only here; --dry-run shows the plan"
            )
        await session.concluded(wait=False)
        targets = tuple(dict.fromkeys(nodes)) or _selected(
            session, about_plugins=verb in ("restart", "rescan"), resources=resources
        )
        plan = await session.planner.plan(Request(verb, targets, resources, timeout, DrainOptions(**drain)))
        if dry_run or plan.refusals or session.executor is None:
            for line in plan.lines():
                click.echo(clean(line), err=not dry_run)
            say("Nothing was changed.")
            return 1 if plan.refusals else 0
        if not await agreed(plan):
            say("Nothing was changed.")
            return 1
        return 0 if await session.executor.carry_out(plan, agreed, _show) == "verified" else 1


def _selected(session: LiveSession, *, about_plugins: bool, resources: tuple[str, ...]) -> tuple[str, ...]:
    """A selector means those of its nodes that have the plugin."""
    names = sorted(session.state.all(Node))
    if about_plugins:
        rows = session.diagnosis.devices.values()
        names = sorted({row.node for row in rows if not resources or row.resource in resources}.intersection(names))
    if not names:
        source = session.state.sources.get("nodes")
        raise ConsoleError(
            f"no such node matches {session.selector}"
            if source.state == "live"
            else f"cannot read nodes: {source.detail}"
        )
    return tuple(names)


async def _consent(plan: Plan, *, yes: bool, typed: str | None) -> bool:
    if typed is not None and typed != plan.context:
        raise ConsoleError(f"--confirm names {typed!r}, and the context is {plan.context!r}; nothing was changed")
    if yes and plan.sweeping and typed is None:
        raise ConsoleError(f"{plan.sweeping} Add --confirm with the context's name to go ahead; nothing was changed")
    if yes:
        return True
    if not sys.stdin.isatty():
        raise ConsoleError("there is no terminal to ask on, so nothing was changed; --yes agrees to the plan")
    if plan.sweeping:
        return await _ask(f"Type the context's name, {plan.context}, to go ahead: ") == plan.context
    return (await _ask("Go ahead? [y/N] ")).lower() in ("y", "yes")


async def _ask(question: str) -> str:
    """On a daemon thread: the watches must go on meanwhile, and Ctrl-C must not wait for a line."""
    click.echo(clean(question), err=True, nl=False)
    loop, answers = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        loop.call_soon_threadsafe(answers.put_nowait, os.read(sys.stdin.fileno(), 1024).decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
    return (await answers.get()).strip()


def _show(step: ActionStep) -> None:
    nodes = listing(step.nodes)
    if step.stage == "outcome":
        with suppress(OSError):
            click.echo(clean(f"{nodes}: {step.verb} {step.outcome}. {step.text}"))
    elif step.stage != "intent":
        say(f"{nodes}: {'Saved: ' if step.stage == 'evidence' else ''}{step.text}")
