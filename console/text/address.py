"""The flags that aim a printed command at the cluster on the screen, and not at kubectl's current context."""

from collections.abc import Sequence
from shlex import join

Address = Sequence[str]

NO_CLUSTER = ("--context=PUT-THE-CONTEXT-HERE",)
"""The flags for a dump, a recording or the demo. The placeholder makes a command fail until the user replaces it."""


def addressed(command: str, address: Address) -> str:
    """Returns a kubectl or devconsole command with the cluster's flags inserted after the program's name."""
    program, _, rest = command.partition(" ")
    return f"{program} {join(address)} {rest}"
