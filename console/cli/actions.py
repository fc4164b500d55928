"""The commands that change the cluster, one for each action: print the plan, get the yes, follow the progress."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from console.actions.table import ACTIONS, Action
from console.cli.options import (
    Duration,
    NodeName,
    PodName,
    cluster_flags,
    flag,
    live_options,
    output_flag,
    recording_flags,
    selector_flag,
)
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.model.observations import ActionStep, Outcome
    from console.model.verbs import Verb
    from console.modes.live import LiveSession
    from console.planning.plan import Plan

_COMMAND = "devconsole.command"
_EXIT_CODES = {"verified": 0, "not-tested": 3}
_BOOLEAN = {"true": True, "false": False}
_DRY_RUN = {**_BOOLEAN, "client": True, "server": True, "none": False}


class KubectlCommand(click.Command):
    """A command that accepts switches as kubectl's users type them: --force=true, --force=false, --dry-run=server."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.params if isinstance(each, click.Option)]
        switches = {name for option in options if option.is_flag for name in option.opts}
        plain: list[str] = []
        if self.name == "test" and "--" in args:
            args, ctx.meta[_COMMAND] = args[: args.index("--")], tuple(args[args.index("--") + 1 :])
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


def _command(verb: Verb, action: Action) -> click.Command:
    def act(**given: Any) -> None:
        from console.cli.process import run, run_unhindered

        (run if given["dry_run"] else run_unhindered)(perform(verb, **given))

    timeout = f"{action.timeout:g}s" if action.timeout else "none"
    decorators = (
        *(_PODS if action.aims_at == "pods" else _NODES),
        *(_PLUGIN if action.aims_at == "plugin" else ()),
        *(_DEVICES if action.aims_at == "devices" else ()),
        *(_CORDON if action.cordons else ()),
        *(_DRAIN if action.evicts else ()),
        click.option("-y", "--yes", is_flag=True, help="Do not ask."),
        click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing."),
        click.option("--timeout", type=Duration(), help=f"How long to wait for each node. Default {timeout}."),
        click.option(
            "--confirm", metavar="CONTEXT", help="With --yes: the context's name, which a sweeping plan needs."
        ),
        output_flag("table", "json"),
        cluster_flags,
        recording_flags,
    )
    for decorate in reversed(decorators):
        act = decorate(act)
    epilog = "Exits 0 only when the result was seen in the cluster, 1 when it was not, and 2 on an error."
    if action.aims_at == "devices":
        epilog = (
            "After --, a command of your own replaces the built-in steps. "
            "Exits 0 on a pass, 1 on a failure, 2 on an error, and 3 if something was not tested."
        )
    return click.command(verb, cls=KubectlCommand, help=action.command_help, epilog=epilog)(act)


_NODES = (click.argument("nodes", metavar="NODE...", type=NodeName(), nargs=-1), selector_flag)
_PODS = (click.argument("pods", metavar="NAMESPACE/POD...", type=PodName(), nargs=-1, required=True),)
_PLUGIN = (
    click.option("--resource", "resources", metavar="NAME", multiple=True, help="Which plugin, of several."),
    click.option("--accept-loss", is_flag=True, help="Go ahead although the plan lists a Danger."),
)
_DEVICES = (
    click.option("--resource", "resources", metavar="NAME", multiple=True, help="Which devices, of several kinds."),
    click.option("--image", default="", metavar="IMAGE", help="An image with python3 and glibc, or with your command."),
)
_CORDON = (click.option("--reason", default="", metavar="TEXT", help="Say why, on the node, for whoever comes next."),)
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


async def perform(
    verb: Verb,
    *,
    nodes: tuple[str, ...] = (),
    yes: bool,
    dry_run: bool,
    timeout: float | None,
    confirm: str | None,
    output: str,
    resources: tuple[str, ...] = (),
    accept_loss: bool = False,
    pods: tuple[str, ...] = (),
    reason: str = "",
    image: str = "",
    **drain: Any,
) -> int:
    from console.cli.consent import consent
    from console.cli.process import print_json, say
    from console.model.selectors import parse_selector
    from console.modes.live import open_live
    from console.planning.plan import LONGEST_REASON, DrainOptions, Request
    from console.profiles.device_tests import OwnCommand
    from console.text.phrases import clean
    from console.views.plans import action_json

    if bool(nodes or pods) == bool(flag("selector")):
        raise click.UsageError("name the nodes, or choose them with -l, but not both")
    if len(reason) > LONGEST_REASON:
        raise click.UsageError(f"--reason has {len(reason):,} characters, and may have {LONGEST_REASON}")
    parse_selector(drain.get("pod_selector", ""))
    # A dead webhook can keep a deleted pod from being replaced.
    deletes_pods = ACTIONS[verb].aims_at == "plugin" or ACTIONS[verb].removes_pods
    options = live_options(record=not dry_run, operators=deletes_pods, command=verb)

    steps: list[ActionStep] = []
    outcome: Outcome | None = None

    def show(step: ActionStep) -> None:
        steps.append(step)
        _show(step, is_progress=output == "json")

    async def agreed(plan: Plan) -> bool:
        for line in plan.lines():
            say(line)
        return await consent(plan, yes=yes, typed=confirm, accept_loss=accept_loss)

    async def agreed_again(plan: Plan) -> bool:
        say("The plan has changed.")
        return await agreed(plan)

    async with open_live(options) as session:
        executor = session.executor
        if executor is None and not dry_run:
            raise ConsoleError(
                f"cannot {verb}: context {session.context!r} is read-only here; --dry-run shows the plan"
            )
        say(f"Reading {session.context} to make a plan.")
        await session.concluded(wait=False)
        pods = tuple(dict.fromkeys(pods))
        targets = tuple(dict.fromkeys(nodes or _nodes_of(session, pods))) or _selected(session, verb, resources)
        own = OwnCommand(image, click.get_current_context().meta.get(_COMMAND, ()))
        request = Request(verb, targets, resources, timeout, DrainOptions(**drain), pods, clean(reason.strip()), own)
        plan = await session.planner.plan(request)
        try:
            if dry_run or plan.refusals:
                for line in plan.lines():
                    click.echo(clean(line), err=not dry_run or output == "json")
            elif executor and await agreed(plan):
                outcome = "cancelled"  # which stands if Ctrl-C interrupts the action
                outcome = await executor.carry_out(plan, agreed_again, show)
                return _EXIT_CODES.get(outcome, 1)
        finally:
            if output == "json":
                print_json(action_json(plan, steps, outcome))
        say("Nothing was changed.")
        return 0 if dry_run and not plan.refusals else 1


def _nodes_of(session: LiveSession, keys: tuple[str, ...]) -> list[str]:
    from console.inquiry.subject import find_pod

    pods = [find_pod(session.state, key) for key in keys]
    if homeless := next((pod for pod in pods if not pod.node), None):
        raise ConsoleError(f"{homeless.key} is on no node, so there is nothing to evict it from")
    return [pod.node for pod in pods]


def _selected(session: LiveSession, verb: Verb, resources: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the nodes that -l selects. For an action on devices, only nodes that have or need a plugin count."""
    from console.model.nodes import Node
    from console.planning.plugin_choice import rows_named
    from console.text.phrases import listing

    names, source = set(session.state.all(Node)), session.state.sources.get("nodes")
    if source.state != "live":
        raise ConsoleError(f"cannot read nodes: {source.detail}")
    if not names:
        raise ConsoleError(f"no node matches {session.selector}")
    if ACTIONS[verb].aims_at in ("plugin", "devices"):
        rows = [row for row in session.diagnosis.devices.values() if row.plugin or row.status != "info"]
        names &= {row.node for row in rows_named(rows, resources)}
    if not names:
        raise ConsoleError(f"no node that matches {session.selector} has {listing(resources) or 'a device plugin'}")
    return tuple(sorted(names))


def _show(step: ActionStep, *, is_progress: bool) -> None:
    from console.cli.process import say
    from console.text.phrases import clean, listing

    nodes = listing(step.nodes)
    if step.stage == "outcome":
        with suppress(OSError):
            click.echo(clean(f"{nodes}: {step.verb} {step.outcome}. {step.text}"), err=is_progress)
    elif step.stage == "evidence":
        say(f"{nodes}: Saved as evidence: {step.text}")
        for line in step.lines if step.verb == "test" else ():
            say(f"  {line}")
    elif step.stage == "progress":
        say(f"{nodes}: {step.text}")


COMMANDS = tuple(_command(verb, action) for verb, action in ACTIONS.items() if action.command_help)
