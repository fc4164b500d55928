"""The command line. Commands import what they need when they run, so that --help and completion are quick."""

import sys

import click

from console.cli import acting, looking, recordings
from console.cli.root import devconsole
from console.errors import ConsoleError

for module in (looking, acting, recordings):
    for command in module.COMMANDS:
        devconsole.add_command(command)


def main() -> None:
    try:
        devconsole()
    except ConsoleError as error:
        from console.text import clean

        click.echo(f"devconsole: {clean(str(error))}", err=True)
        sys.exit(2)
