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
from console.planning.plan import DrainOptions, Plan, Request, Verb
from console.text import clean, listing


async def perform(
    verb: Verb,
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

    async def agreed_again(plan: Plan) -> bool:
        say("The plan has changed.")
        return await agreed(plan)

    async with open_live(options) as session:
        executor = session.executor
        if executor is None and not dry_run:
            raise ConsoleError(
                f"cannot {verb}: context {session.context!r} is read-only here; --dry-run shows the plan"
            )
        say(f"Reading {session.context} to make a plan.")
        await session.concluded(wait=False)
        targets = tuple(dict.fromkeys(nodes)) or _selected(session, verb, resources)
        plan = await session.planner.plan(Request(verb, targets, resources, timeout, DrainOptions(**drain)))
        if dry_run or plan.refusals:
            for line in plan.lines():
                click.echo(clean(line), err=not dry_run)
        elif executor and await agreed(plan):
            return 0 if await executor.carry_out(plan, agreed_again, _show) == "verified" else 1
        say("Nothing was changed.")
        return 0 if dry_run and not plan.refusals else 1


def _selected(session: LiveSession, verb: Verb, resources: tuple[str, ...]) -> tuple[str, ...]:
    """For a restart or a rescan, a selector means those of its nodes that have the plugin, or should have."""
    names, source = set(session.state.all(Node)), session.state.sources.get("nodes")
    if source.state != "live":
        raise ConsoleError(f"cannot read nodes: {source.detail}")
    if not names:
        raise ConsoleError(f"no node matches {session.selector}")
    if verb in ("restart", "rescan"):
        rows = [row for row in session.diagnosis.devices.values() if row.plugin or row.status != "info"]
        names &= {row.node for row in rows if not resources or row.resource in resources}
    if not names:
        raise ConsoleError(f"no node that matches {session.selector} has {listing(resources) or 'a device plugin'}")
    return tuple(sorted(names))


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
        line = b""
        with suppress(OSError):  # the terminal is gone, which is a no
            line = os.read(sys.stdin.fileno(), 1024)
        with suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(answers.put_nowait, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
    return (await answers.get()).strip()


def _show(step: ActionStep) -> None:
    nodes = listing(step.nodes)
    if step.stage == "outcome":
        with suppress(OSError):
            click.echo(clean(f"{nodes}: {step.verb} {step.outcome}. {step.text}"))
    elif step.stage == "evidence":
        say(f"{nodes}: Evidence: {step.text}")
    elif step.stage == "progress":
        say(f"{nodes}: {step.text}")
