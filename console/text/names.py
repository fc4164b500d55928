"""The names of Kubernetes objects, as they come from outside."""

import re

from console.errors import ConsoleError


def check_name(name: str) -> None:
    """Raises unless the text is a valid Kubernetes name, because names go into request paths and field selectors."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", name):
        raise ConsoleError(f"{name!r} is not a Kubernetes name")
