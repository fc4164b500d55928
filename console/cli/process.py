"""Running a command's coroutine as a well-behaved process."""

import asyncio
import errno
import json
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import click
from rich.console import Console

from console.cli import crash
from console.cli.outlet import outlet_of, through_outlets
from console.errors import ConsoleError
from console.text.phrases import clean

PIPED_WIDTH = 120
LAST_WAIT = 2.0
"""The seconds that a run which was told to stop gives each reader of its output."""


def run(work: Coroutine[Any, Any, int], *, stop_is_success: bool = False) -> NoReturn:
    """Runs the work and exits with its code. A closed terminal or SIGTERM cancels the work cleanly, as Ctrl-C does."""
    _run(work, [], stop_is_success=stop_is_success)


def run_unhindered(work: Coroutine[Any, Any, int], *, stop_is_success: bool = False) -> NoReturn:
    """As `run`, for work that records or acts, and so must not wait for a terminal or a pipe until it has ended."""
    received: list[int] = []
    with through_outlets():
        try:
            _run(work, received, stop_is_success=stop_is_success)
        finally:
            patience = LAST_WAIT if received or stop_is_success else None
            if not outlet_of(sys.stdout).drain(patience):
                say("The reader of the output has stalled, and misses the last lines.")
            outlet_of(sys.stderr).drain(patience)


def _run(work: Coroutine[Any, Any, int], received: list[int], *, stop_is_success: bool) -> NoReturn:
    """Runs the work and exits. Each signal that asks the work to stop is added to `received`."""

    async def guarded() -> int:
        task = asyncio.current_task()
        assert task

        def stop(number: int) -> None:
            # A closed terminal sends its signal twice, and the second must not interrupt the clean-up.
            if not received or number == signal.SIGINT:
                task.cancel()
            received.append(number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        try:
            return await work
        except asyncio.CancelledError:
            if not received:
                raise
            return 0 if stop_is_success else 128 + received[0]

    try:
        sys.exit(asyncio.run(guarded()))
    except (ConsoleError, click.ClickException, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        if is_out_of_space(error):
            raise
        raise ConsoleError(crash.report(error)) from None


def is_out_of_space(error: Exception) -> bool:
    """Whether the error means that the disk or the quota is full."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def say(text: str) -> None:
    """Prints a line of progress to standard error, so that the results can be piped."""
    with suppress(OSError):  # the terminal may be gone
        click.echo(clean(text), err=True)


def shell() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)


def print_json(document: object, indent: int | None = 2) -> None:
    """Prints JSON in ASCII, so that no control character from the cluster reaches the terminal."""
    click.echo(json.dumps(document, indent=indent).replace("\x7f", "\\u007f"))
