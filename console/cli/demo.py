"""`devconsole demo`: the console on a made-up fleet."""

from collections.abc import Sequence
from functools import cached_property

import click

from console.cli.options import cluster_flags, recording_flags, theme_flag


class Scenario(click.Choice[str]):
    """The choice of demo scenarios, which loads the demo only when the names are needed."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from console.sources.demo.scenarios import SCENARIOS

        return "all", *SCENARIOS


@click.command()
@click.argument("scenario", type=Scenario(), default="all")
@cluster_flags
@recording_flags
@theme_flag
def demo(scenario: str) -> None:
    """Open the console on a small made-up fleet. It needs no cluster, and every key works."""
    from console.cli.process import run_unhindered
    from console.cli.terminal import watch_demo
    from console.sources.demo.scenarios import SCENARIOS

    run_unhindered(watch_demo(list(SCENARIOS) if scenario == "all" else [scenario]))
