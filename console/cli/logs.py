"""`devconsole logs`: the log that tells why a node lacks its devices."""

import click

from console.cli.options import NodeName, cluster_flags, live_options
from console.errors import ConsoleError

_LONGEST_LOG_LINE = 100_000


@click.command()
@click.argument("node", type=NodeName())
@click.option("--resource", metavar="NAME", help="Which plugin, where the node has several.")
@click.option("-p", "--previous", is_flag=True, help="The log of its previous run.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing, across restarts of the pod.")
@click.option("--plugin", is_flag=True, help="The plugin's, even where a finding blames another pod.")
@cluster_flags
def logs(node: str, resource: str | None, previous: bool, follow: bool, plugin: bool) -> None:
    """Print the log of the pod that a node's finding blames, or else of its plugin."""
    from console.cli.process import run

    if previous and follow:
        raise click.UsageError("--previous has ended, and cannot be followed")
    run(print_log(node, resource, previous=previous, follow=follow, plugin=plugin), stop_is_success=follow)


async def print_log(name: str, resource: str | None, *, previous: bool, follow: bool, plugin: bool) -> int:
    from console.cli.get import find_node
    from console.cli.process import say
    from console.model.workloads import Pod
    from console.modes.live import open_live
    from console.planning.plugin_choice import blamed_pod, chosen_rows
    from console.sources.live.logs import follow_log, plugin_finder, read_log
    from console.text.phrases import clean

    async with open_live(live_options(record=False, node=name, operators=False)) as session:
        await find_node(session, name)
        devices, resources = session.diagnosis.devices_on(name), (resource,) if resource else ()
        rows, refusal = chosen_rows(devices, resources)
        blamed = None if plugin else blamed_pod(devices, resources)
        key, container = blamed or (rows[0].plugin if rows else "", "")
        pod = session.state.get(Pod, key)
        if pod is None:
            raise ConsoleError(f"{name}: {refusal}")
        if follow:
            async for line in follow_log(session.reader, session, plugin_finder(session, pod), container):
                click.echo(clean(line, _LONGEST_LOG_LINE))
        say(f"── {pod.key}{f' ({container})' if container else ''} ──")
        for line in await read_log(session.reader, pod, previous=previous, tail=None, container=container):
            click.echo(clean(line, _LONGEST_LOG_LINE))
    return 0
