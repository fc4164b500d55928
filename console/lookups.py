"""Reading what no watch keeps, for the one job that somebody asks about."""

from collections.abc import Sequence
from typing import NamedTuple

from console.errors import ConsoleError
from console.model.nodes import Event
from console.model.workloads import Pod


class Found(NamedTuple):
    resource: str
    """The object's resource as 'plural.group'."""
    kind: str
    body: bytes
    """The object as JSON."""


class Lookups:
    """A cluster and a dump each have a subclass. This base class is for a recording, which can answer nothing."""

    async def events(self, reference: str) -> list[Event]:
        """Returns all the Events about an object, which is given as 'Kind namespace/name'."""
        raise ConsoleError("a recording keeps few Events")

    async def log(self, pod: Pod, container: str, *, previous: bool = False) -> Sequence[str]:
        raise ConsoleError("a recording keeps no job's log")

    async def objects(self, namespace: str, name: str, kind: str) -> list[Found]:
        """Returns the objects of this name. An empty `namespace` or `kind` stands for any."""
        raise ConsoleError("a recording keeps only the kinds that are watched")


_SHORT_NAMES = {
    "deploy": "deployment",
    "sts": "statefulset",
    "cj": "cronjob",
    "vm": "virtualmachine",
    "vcjob": "volcanojob",
}


def is_called(typed: str, kind: str, resource: str = "") -> bool:
    """Whether a kind, as a user typed it for kubectl, is this kind. An empty text stands for any kind."""
    word = _SHORT_NAMES.get(typed.lower(), typed.lower())
    return word in ("", kind.lower(), f"{kind.lower()}s", resource, resource.partition(".")[0])
