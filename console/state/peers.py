"""What nodes of the same make advertise."""

from collections import Counter, defaultdict

from console.model.nodes import Node

FEWEST_PEERS = 3
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# These distributions write their own name there, whatever the machine is.
_NOT_A_TYPE = ("", "k3s", "rke2")
# Two nodes that differ in these are configured differently on purpose.
_SETTINGS = (".product", ".count", ".replicas", ".config", "sharing-strategy", "accelerator", "pool", "group")

Make = tuple[object, ...]


def make_of(node: Node) -> Make | None:
    instance_type = node.labels.get(_INSTANCE_TYPE, "")
    if instance_type in _NOT_A_TYPE or not any(node.capacity.values()):
        return None
    settings = sorted(pair for pair in node.labels.items() if pair[0].endswith(_SETTINGS))
    return instance_type, *settings, *sorted(resource for resource, amount in node.capacity.items() if amount)


class Peers:
    def __init__(self) -> None:
        self._nodes: defaultdict[Make, set[str]] = defaultdict(set)
        self._makes: dict[str, Make] = {}
        self._capacities: defaultdict[tuple[Make, str], Counter[int]] = defaultdict(Counter)

    def usual(self, node: str, resource: str) -> int:
        """The capacity of most nodes like this one, or 0 if they do not agree."""
        make = self._makes.get(node)
        return self._usual(make, resource) if make else 0

    def replace(self, old: Node | None, new: Node | None) -> set[str]:
        """Returns the nodes for which the usual capacity has changed."""
        if old and new and (old.labels, old.capacity) == (new.labels, new.capacity):
            return set()
        return self._count(old, -1) | self._count(new, 1)

    def _usual(self, make: Make, resource: str) -> int:
        capacities = self._capacities.get((make, resource), Counter())
        agreed = max(FEWEST_PEERS, 0.75 * capacities.total())
        return next((capacity for capacity, nodes in capacities.items() if nodes >= agreed), 0)

    def _count(self, node: Node | None, step: int) -> set[str]:
        make = make_of(node) if node else None
        if node is None or make is None:
            return set()
        if step > 0:
            self._nodes[make].add(node.name)
            self._makes[node.name] = make
        else:
            self._nodes[make].discard(node.name)
            del self._makes[node.name]
        shifted = False
        for resource, capacity in node.capacity.items():
            if capacity:
                before = self._usual(make, resource)
                self._capacities[make, resource][capacity] += step
                shifted |= self._usual(make, resource) != before
        return set(self._nodes[make]) if shifted else set()
