"""The flags that aim a printed command at the cluster on the screen, and not at kubectl's current context."""

from collections.abc import Sequence
from shlex import join

Address = Sequence[str]

NO_CLUSTER = ("--context=PUT-THE-CONTEXT-HERE",)
"""For a dump, a recording or the demo. A command fails if it is left in."""


def addressed(command: str, address: Address) -> str:
    """kubectl and devconsole take the same flags, straight after their names."""
    program, _, rest = command.partition(" ")
    return f"{program} {join(address)} {rest}"
