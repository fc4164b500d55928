"""The command line. Commands import what they need when they run, so that --help and completion are quick."""

import gc
import io
import os
import sys

import click

from console.cli import actions, check, demo, export, get, history, logs, rbac, record, replay, report, sessions, why
from console.cli.options import debug_flag
from console.cli.root import devconsole
from console.errors import ConsoleError
from console.kube.lean_import import skip_generated_code

for command in (
    check.check,
    demo.demo,
    export.export,
    get.get,
    history.history,
    logs.logs,
    rbac.rbac,
    record.record,
    replay.replay,
    report.report,
    sessions.sessions,
    why.why,
    *actions.COMMANDS,
):
    devconsole.add_command(debug_flag(command))


def tune_interpreter() -> None:
    # Importing and loading a cluster make millions of objects and almost no cycles, and a collection stalls the screen.
    gc.set_threshold(20_000, 250, 100)
    # Keys are read, and the screen is written, on threads that must each wait this long for a busy event loop.
    sys.setswitchinterval(0.001)


def main() -> None:
    tune_interpreter()
    skip_generated_code()
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="replace")  # a sign that the locale lacks must not cost the verdict
    try:
        devconsole()
    except ConsoleError as error:
        from console.text.phrases import clean

        click.echo(f"devconsole: {clean(str(error))}", err=True)
        sys.exit(2)
    except OSError as error:
        from console.cli.process import is_out_of_space

        if not is_out_of_space(error):
            raise
        click.echo(f"devconsole: cannot write the output: {error.strerror}", err=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        sys.exit(2)
