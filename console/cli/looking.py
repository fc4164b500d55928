"""The commands that only look."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from console.cli.options import (
    Duration,
    NodeName,
    cluster_flags,
    output_flag,
    recording_flags,
    selector_flag,
    theme_flag,
)

SCENARIOS = ("kubelet-restart", "teardown", "scan-once", "leader", "unhealthy")


class Time(click.ParamType[float]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            self.fail(f"{value!r} is not a time such as 2026-12-25T07:27:40Z", param, ctx)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


@click.command()
@click.argument("scenario", type=click.Choice(("all", *SCENARIOS)), default="all")
@cluster_flags
@recording_flags
@theme_flag
def demo(scenario: str) -> None:
    """Open the console on a small made-up fleet. It needs no cluster, and every key works."""
    from console.cli.process import run
    from console.cli.terminal import watch_demo

    run(watch_demo(SCENARIOS if scenario == "all" else [scenario]))


@click.command(
    epilog="Exits 0 with nothing at warning or above, 1 with such a finding, 2 on a usage or connection error, and 3 "
    "if it found nothing but could not read nodes, pods or Leases."
)
@output_flag("table", "json")
@click.option("--observe", type=Duration(), metavar="SECONDS", help="Watch for this long, instead of until sure.")
@click.option("--probe", "probes", type=NodeName(), multiple=True, help="Run the probe's pod on this node.")
@click.option("--from", "path", type=click.Path(path_type=Path), help="Read a dump or a recording, not a cluster.")
@click.option("--at", type=Time(), help="With --from: the moment to judge at, in UTC.")
@selector_flag
@cluster_flags
@recording_flags
def check(output: str, observe: float | None, probes: tuple[str, ...], path: Path | None, at: float | None) -> None:
    """Diagnose once, and print the findings."""
    from console.cli import once
    from console.cli.process import run

    if path is None and at is not None:
        raise click.UsageError("--at needs --from")
    if path and (probes or observe is not None):
        raise click.UsageError("--probe and --observe need a cluster, and cannot go with --from")
    run(once.check_file(path, at, output) if path else once.check_cluster(observe, probes, output))


@click.command()
@click.argument("node", type=NodeName())
@output_flag("table", "json")
@cluster_flags
def get(node: str, output: str) -> None:
    """Show one node's devices, evidence, pods and events."""
    from console.cli import once
    from console.cli.process import run

    run(once.get_node(node, output))


@click.command()
@click.argument("node", type=NodeName())
@click.option("--resource", metavar="NAME", help="Which plugin, where the node has several.")
@click.option("-p", "--previous", is_flag=True, help="The log of its previous run.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing, across restarts of the pod.")
@cluster_flags
def logs(node: str, resource: str | None, previous: bool, follow: bool) -> None:
    """Print the log of a node's device plugin."""
    from console.cli import once
    from console.cli.process import run

    if previous and follow:
        raise click.UsageError("--previous has ended, and cannot be followed")
    run(once.print_log(node, resource, previous=previous, follow=follow), stop_is_success=follow)


@click.command()
@click.option("--write", is_flag=True, help="Add the roles for actions and the probe.")
def rbac(write: bool) -> None:
    """Print the least roles that the console needs."""
    import yaml

    from console.actions.roles import roles
    from console.config import load_config

    documents = roles(write=write, probe_namespace=load_config().probe.namespace)
    click.echo(yaml.safe_dump_all(documents, default_flow_style=None, sort_keys=False), nl=False)


COMMANDS = (demo, check, get, logs, rbac)
