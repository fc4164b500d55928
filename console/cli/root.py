"""`devconsole` itself."""

import click

from console import __version__
from console.cli.options import NodeName, cluster_flags, debug_flag, recording_flags, selector_flag, theme_flag

EXAMPLES = """\b
Examples:
  devconsole demo                      try it, with no cluster
  devconsole --context prod-east       open the console
  devconsole check -o json             exit 1 if something is wrong
  devconsole why research/train-0      why a pod is not running
  devconsole restart gpu-07            plan, confirm, restart the plugin, verify
  devconsole report FILE -o html       draft the postmortem from a recording
"""


@click.group(invoke_without_command=True, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@cluster_flags
@selector_flag
@click.option("--node", type=NodeName(), help="Start on this node's page.")
@recording_flags
@theme_flag
@debug_flag
@click.version_option(__version__, message="devconsole %(version)s")
@click.pass_context
def devconsole(context: click.Context, node: str | None) -> None:
    """Say why Kubernetes nodes lost their GPUs, VFs or /dev/kvm, and fix it. With no command, open the console."""
    if context.invoked_subcommand is None:
        from console.cli.process import run_unhindered
        from console.cli.terminal import watch_cluster

        run_unhindered(watch_cluster(node or ""))
    elif node:
        raise click.UsageError("--node is for the console; a command takes the node after its name")
