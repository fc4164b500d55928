"""Making a cloud's long names short, so that what tells them apart stays."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import accumulate

from rich.cells import cell_len, set_cell_size

# A ReplicaSet's or an instance group's hash, and the padding of an Azure scale set's numbers.
_GENERATED = re.compile(r"-[0-9a-f]{8,10}-(?:vmss000)?")
DOTTED_NAME = re.compile(r"(?<![a-z0-9-])[a-z0-9-]+(?:\.[a-z0-9-]+)+")
_ADDRESS = re.compile(r"[\d.]+")
SHORTEST_NAMESPACE = 12


class NodeNames:
    """Shortens each node's name to the fewest leading DNS labels that no other node shares."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._prefixes = Counter[str]()
        self._fleet_size = 0

    def short(self, name: str, fleet: Collection[str]) -> str:
        if "." not in name or "/" in name or _ADDRESS.fullmatch(name):
            return name
        if name not in self._known or len(fleet) != self._fleet_size:
            self._fleet_size = len(fleet)
            for new in {name, *fleet} - self._known:
                self._known.add(new)
                self._prefixes.update(_prefixes_of(new))
        return next((prefix for prefix in _prefixes_of(name) if self._prefixes[prefix] == 1), name)


def _prefixes_of(name: str) -> Iterator[str]:
    return accumulate(name.split("."), lambda prefix, label: f"{prefix}.{label}")


def short_resource(name: str, fleet: Collection[str]) -> str:
    """Returns a resource's name without its domain, unless another vendor uses the same name."""
    own = name.rpartition("/")[2]
    return name if any(other != name and other.rpartition("/")[2] == own for other in fleet) else own


def cut_front(name: str, width: int) -> str:
    """Shortens a name by cutting its front, which suits nodes and resources, since those differ at their ends."""
    name = _without_hashes(name)
    return name if cell_len(name) <= width else "…" + _end(name, width - 1)


def cut_middle(name: str, width: int) -> str:
    """Shortens a name by cutting its middle, which suits pods, jobs and locks, since both of their ends matter."""
    namespace, slash, own = _without_hashes(name).rpartition("/")
    room = max(min(SHORTEST_NAMESPACE, width // 3), width - cell_len(own) - 1)
    if cell_len(namespace) > room > 0:
        namespace = set_cell_size(namespace, room - 1) + "…"
    name = namespace + slash + own
    if cell_len(name) <= width:
        return name
    tail = max(0, width - cell_len(namespace + slash) - 1) // 2
    return set_cell_size(name, width - tail - 1) + "…" + _end(name, tail)


def _without_hashes(name: str) -> str:
    return _GENERATED.sub("-…", name)


def _end(text: str, width: int) -> str:
    return set_cell_size(text[::-1], width)[::-1]
