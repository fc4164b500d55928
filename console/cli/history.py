"""`devconsole history`: what this machine's recordings and audit log say about nodes."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import click

from console.cli.options import Duration, NodeName, context_flag, flag, output_flag

if TYPE_CHECKING:
    from console.views.history import NodeHistory

MOST_NODES = 50


@click.command()
@click.argument("node", type=NodeName(), required=False)
@click.option("--since", type=Duration(), default="30d", show_default=True, help="How far to look back.")
@context_flag
@output_flag("table", "json")
def history(node: str | None, since: float, output: str) -> None:
    """List nodes' earlier faults, tests and actions, the worst offender first. No cluster is asked."""
    from console.cli.process import print_json, say
    from console.history import load_past
    from console.text.phrases import clean, timestamp
    from console.views.as_json import SCHEMA
    from console.views.history import coverage, histories, history_json

    (past, problems), now = load_past(), time.time()
    after, real = now - since, {run.context for run in past.runs if not run.is_demo}
    contexts = (
        [flag("context")] if flag("context") else sorted((not node and real) or {run.context for run in past.runs})
    )
    found = [
        each
        for each in histories(past, after)
        if each.machine.context in contexts and node in (None, each.machine.name)
    ]
    if node and found:
        contexts = sorted({each.machine.context for each in found})
    for problem in problems:
        say(f"Left out: {problem}")
    if output == "json":
        recorded = [{"context": each, "seconds": round(past.recorded(each, after))} for each in contexts]
        nodes = [history_json(each) for each in found]
        print_json(
            {"schema": SCHEMA, "since": timestamp(after), "recorded": recorded, "nodes": nodes, "warnings": problems}
        )
        return
    if found:
        (_print_entries if node else _print_offenders)(found, now)
    else:
        click.echo(clean(f"No fault or action is known{f' for {node}' if node else ''}."))
    for line in [coverage(past, each, after, now) for each in contexts] or ["This machine has no recordings."]:
        click.echo(clean(line))


def _print_offenders(found: list[NodeHistory], now: float) -> None:
    from console.cli.process import shell
    from console.text.phrases import age, listing
    from console.views.grid import print_grid
    from console.views.marks import Cell

    def row(each: NodeHistory) -> list[str]:
        tests = sum(deed.verb == "test" for deed in each.deeds)
        return [
            each.machine.name + " (replaced)" * each.is_replaced,
            each.machine.context,
            *(str(number or "") for number in (len(each.faults), tests, len(each.deeds) - tests)),
            listing(each.repeated_devices, 1),
            *((f"{age(now - each.faults[-1].opened)} ago", each.faults[-1].code) if each.faults else ("", "")),
        ]

    titles = ("NODE", "CONTEXT", "FAULTS", "TESTS", "ACTIONS", "SAME GPU", "LAST FAULT", "CODE")
    print_grid(shell(), titles, (map(Cell, row(each)) for each in found[:MOST_NODES]))
    if others := found[MOST_NODES:]:
        click.echo(f"-o json has {len(others):,} more.")


def _print_entries(found: list[NodeHistory], now: float) -> None:
    from console.cli.process import shell
    from console.text.phrases import count
    from console.views.details.finding import evidence_table
    from console.views.history import entries
    from console.views.marks import styled
    from console.views.theme import TERMINAL

    console = shell()
    for each in found:
        who = "An earlier machine called " * each.is_replaced + each.machine.name
        console.print(
            styled(TERMINAL, f"{who} in {each.machine.context}: {count(len(each.faults), 'fault')}", bold=True)
        )
        console.print(evidence_table(TERMINAL, entries(each), now))
        console.print()
