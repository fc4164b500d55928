"""What nodes of the same make advertise."""

from collections import Counter, defaultdict
from functools import lru_cache

from console.model.nodes import Node

FEWEST_PEERS = 3
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# These distributions write their own name there, whatever the machine is.
_NOT_A_TYPE = ("", "k3s", "rke2")
# Two nodes that differ in these are configured differently on purpose.
_SETTINGS = (".product", ".count", ".replicas", ".config", "sharing-strategy", "accelerator", "pool", "group")

Make = tuple[object, ...]


@lru_cache(maxsize=256)
def _settings_among(keys: tuple[str, ...]) -> list[str]:
    return sorted(key for key in keys if key.endswith(_SETTINGS))


def make_of(node: Node) -> Make | None:
    instance_type = node.labels.get(_INSTANCE_TYPE, "")
    if instance_type in _NOT_A_TYPE or not any(node.capacity.values()):
        return None
    settings = [(key, node.labels[key]) for key in _settings_among(tuple(node.labels))]
    return instance_type, *settings, *sorted(resource for resource, amount in node.capacity.items() if amount)


class _Group:
    """The nodes of one make."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.usual: dict[str, int] = {}
        self._capacities: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def count(self, node: Node, step: int) -> set[str]:
        (self.nodes.add if step > 0 else self.nodes.remove)(node.name)
        for resource, capacity in node.capacity.items():
            self._capacities[resource][capacity] += step
        agreed, before = max(FEWEST_PEERS, 0.75 * len(self.nodes)), self.usual
        self.usual = {
            resource: capacity
            for resource, capacities in self._capacities.items()
            for capacity, nodes in capacities.items()
            if nodes >= agreed
        }
        return set(self.nodes) if self.usual != before else set()


class Peers:
    def __init__(self) -> None:
        self._groups: defaultdict[Make, _Group] = defaultdict(_Group)
        self._group_of: dict[str, _Group] = {}

    def usual(self, node: str, resource: str) -> int:
        """The capacity of most nodes like this one, or 0 if they do not agree."""
        group = self._group_of.get(node)
        return group.usual.get(resource, 0) if group else 0

    def replace(self, old: Node | None, new: Node | None) -> set[str]:
        """Returns the nodes for which the usual capacity has changed."""
        affected: set[str] = set()
        if old and new and (old.labels, old.capacity) == (new.labels, new.capacity):
            return affected
        if old and (group := self._group_of.pop(old.name, None)):
            affected |= group.count(old, -1)
        if new and (make := make_of(new)):
            group = self._group_of[new.name] = self._groups[make]
            affected |= group.count(new, 1)
        return affected
