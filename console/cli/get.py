"""`devconsole get`: one node in full."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli.options import NodeName, cluster_flags, live_options, output_flag
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.model.nodes import Node
    from console.modes.live import LiveSession


@click.command()
@click.argument("node", type=NodeName())
@output_flag("table", "json")
@cluster_flags
def get(node: str, output: str) -> None:
    """Show one node's devices, evidence, pods and events."""
    from console.cli.process import run

    run(get_node(node, output))


async def get_node(name: str, output: str) -> int:
    from console.cli.process import print_json, say, shell
    from console.modes.live import open_live
    from console.views.blind_spots import blind_spots
    from console.views.details.node import node_json, node_view
    from console.views.theme import TERMINAL

    async with open_live(live_options(record=False, node=name, operators=False)) as session:
        node = await find_node(session, name)
        await session.inspector.read_metrics(name)
        await session.inspector.read_devices(name)
        await session.concluded(wait=False)
        if output == "table":
            await session.recall_briefly(always=True)
        for line in (*blind_spots(session), *session.troubles):
            say(line)
        if output == "json":
            print_json(node_json(session, node))
        else:
            console = shell()
            console.print(node_view(TERMINAL, session, name, console.width))
    return 0


async def find_node(session: LiveSession, name: str) -> Node:
    from console.model.nodes import Node

    await session.synced()
    node, source = session.state.get(Node, name), session.state.sources.get("nodes")
    if node is None:
        raise ConsoleError(
            f"there is no node {name!r}" if source.state == "live" else f"cannot read nodes: {source.detail}"
        )
    return node
