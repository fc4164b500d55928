"""`devconsole rbac`: the roles that the console needs."""

import re

import click


@click.command()
@click.option("--write", is_flag=True, help="Add the role for actions.")
@click.option(
    "--exec", "exec_in", metavar="NAMESPACE", multiple=True, help="Add a role to rescan the plugins there by a signal."
)
@click.option("--probe", "probe_in", metavar="NAMESPACE", multiple=True, help="Add a role to run the probe there.")
@click.option("--test", "test_in", metavar="NAMESPACE", multiple=True, help="Add a role to run test pods there.")
def rbac(write: bool, exec_in: tuple[str, ...], probe_in: tuple[str, ...], test_in: tuple[str, ...]) -> None:
    """Print the least roles that the console needs."""
    import yaml

    from console.actions.roles import roles
    from console.config import load_profiles

    for name in (*exec_in, *probe_in, *test_in):
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name):
            raise click.UsageError(f"{name!r} is not the name of a namespace")
    documents = roles(load_profiles(), write=write, exec_in=exec_in, probe_in=probe_in, test_in=test_in)
    click.echo(yaml.safe_dump_all(documents, default_flow_style=None, sort_keys=False), nl=False)
