"""Getting the yes to a plan in the shell."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

import click

from console.errors import ConsoleError
from console.planning.plan import Plan
from console.text.phrases import clean


async def consent(plan: Plan, *, yes: bool, typed: str | None, accept_loss: bool) -> bool:
    if typed is not None and typed != plan.context:
        raise ConsoleError(f"--confirm names {typed!r}, and the context is {plan.context!r}; nothing was changed")
    if yes and plan.sweeping and typed is None:
        raise ConsoleError(f"{plan.sweeping} Add --confirm with the context's name to go ahead; nothing was changed")
    if yes and plan.hazards and not accept_loss:
        raise ConsoleError(f"{plan.hazards[0]} Add --accept-loss to go ahead; nothing was changed")
    if yes:
        return True
    if not sys.stdin.isatty():
        raise ConsoleError("there is no terminal to ask on, so nothing was changed; --yes agrees to the plan")
    if plan.hazards and not accept_loss and await _ask("Type 'lose' to accept the loss under Danger: ") != "lose":
        return False
    if plan.sweeping:
        return await _ask(f"Type the context's name, {plan.context}, to go ahead: ") == plan.context
    return (await _ask("Go ahead? [y/N] ")).lower() in ("y", "yes")


async def _ask(question: str) -> str:
    """Asks a question and reads the answer on a daemon thread, so that the watches go on and Ctrl-C works at once."""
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
