"""The commands that change the cluster."""

from typing import TYPE_CHECKING, Any

import click

from console.cli.options import Duration, NodeName, cluster_flags, recording_flags, selector_flag

if TYPE_CHECKING:
    from console.planning.plan import Verb

_BOOLEAN = {"true": True, "false": False}
_DRY_RUN = {**_BOOLEAN, "client": True, "server": True, "none": False}


class KubectlCommand(click.Command):
    """Takes switches as kubectl's users type them: --force=true, --force=false, --dry-run=server."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.params if isinstance(each, click.Option)]
        switches = {name for option in options if option.is_flag for name in option.opts}
        plain: list[str] = []
        for argument in args:
            name, _, value = argument.partition("=")
            meanings = _DRY_RUN if name == "--dry-run" else _BOOLEAN
            if name not in switches or value not in meanings:
                plain.append(argument)
            elif meanings[value]:
                plain.append(name)
            else:
                plain = [earlier for earlier in plain if earlier != name]
        return super().parse_args(ctx, plain)


def _action(verb: "Verb", summary: str, *options: Any, timeout: str) -> click.Command:
    def act(**given: Any) -> None:
        from console.cli.perform import perform
        from console.cli.process import run

        run(perform(verb, **given))

    decorators = (
        click.argument("nodes", metavar="NODE...", type=NodeName(), nargs=-1),
        selector_flag,
        *options,
        click.option("-y", "--yes", is_flag=True, help="Do not ask."),
        click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing."),
        click.option("--timeout", type=Duration(), help=f"How long to wait for each node. Default {timeout}."),
        click.option(
            "--confirm", metavar="CONTEXT", help="With --yes: the context's name, which a sweeping plan needs."
        ),
        cluster_flags,
        recording_flags,
    )
    for decorate in reversed(decorators):
        act = decorate(act)
    epilog = "Exits 0 only when the result was seen in the cluster, 1 when it was not, and 2 on an error."
    return click.command(verb, cls=KubectlCommand, help=summary, epilog=epilog)(act)


_RESOURCE = click.option("--resource", "resources", metavar="NAME", multiple=True, help="Which plugin, of several.")
_DRAIN = (
    click.option("--force", is_flag=True, help="Also evict pods that nothing would bring back."),
    click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSets' pods, instead of stopping at them."),
    click.option("--delete-emptydir-data", is_flag=True, help="Also evict pods whose emptyDir data is lost."),
    click.option("--disable-eviction", is_flag=True, help="Delete pods, which bypasses disruption budgets."),
    click.option("--devices-only", is_flag=True, help="Evict only the pods that hold devices."),
    click.option("--grace-period", type=int, default=-1, metavar="SECONDS", help="If negative, each pod's own."),
    click.option(
        "--skip-wait-for-delete-timeout",
        type=int,
        default=0,
        metavar="SECONDS",
        help="Skip pods that have been terminating for longer.",
    ),
    click.option("--pod-selector", default="", metavar="SELECTOR", help="Only pods with these labels."),
    click.option("--chunk-size", type=click.IntRange(min=0), default=500, help="List pods in pages of this size."),
)

COMMANDS = (
    _action("restart", "Replace a plugin's pod, and see the devices come back.", _RESOURCE, timeout="90s"),
    _action("rescan", "Make a plugin look for devices again.", _RESOURCE, timeout="90s"),
    _action("cordon", "Let no new pod be scheduled on a node.", timeout="30s"),
    _action("uncordon", "Let pods be scheduled on a node again.", timeout="30s"),
    _action("drain", "Preview each pod's fate, then cordon a node and evict its pods.", *_DRAIN, timeout="none"),
)
