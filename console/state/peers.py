"""What similar nodes advertise, as a measure of what each node should have."""

from collections import Counter, defaultdict
from functools import lru_cache

from console.model.nodes import Node

FEWEST_PEERS = 3
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# These distributions write their own name there, whatever the machine is.
_NOT_A_TYPE = ("", "k3s", "rke2")
# Two nodes that differ in these are configured differently on purpose.
_ORDERED = ("accelerator", "pool", "group")
_SETTINGS = (".product", ".count", ".replicas", ".config", "sharing-strategy", *_ORDERED)

Make = tuple[object, ...]


@lru_cache(maxsize=256)
def _settings_among(keys: tuple[str, ...]) -> list[str]:
    settings = sorted(key for key in keys if key.endswith(_SETTINGS))
    # A pool's nodes were ordered alike, so there a smaller count is what a node found, and not how it was set up.
    in_a_pool = any(key.endswith(("pool", "group")) for key in settings)
    return [key for key in settings if not (in_a_pool and key.endswith(".count"))]


def instance_type_of(node: Node) -> str:
    instance_type = node.labels.get(_INSTANCE_TYPE) or node.labels.get("beta.kubernetes.io/instance-type", "")
    # vSphere's names give only CPUs and memory.
    return "" if instance_type in _NOT_A_TYPE or instance_type.startswith("vsphere-vm.") else instance_type


def is_virtual(node: Node) -> bool:
    return node.labels.get(_INSTANCE_TYPE, "") not in _NOT_A_TYPE


def order_labels(node: Node) -> dict[str, str]:
    """Returns the labels of the node's instance type and pool, which its like nodes share."""
    keys = (_INSTANCE_TYPE, *(key for key in _settings_among(tuple(node.labels)) if key.endswith(_ORDERED)))
    return {key: node.labels[key] for key in keys if key in node.labels}


def _order_of(node: Node) -> Make | None:
    """A key of the node's instance type and pool, which is known even if the node's devices were never found."""
    if not (instance_type := instance_type_of(node)):
        return None
    return instance_type, *(label for label in order_labels(node).items() if label[0] != _INSTANCE_TYPE)


def make_of(node: Node) -> Make | None:
    instance_type = instance_type_of(node)
    if not instance_type or not any(node.capacity.values()):
        return None
    settings = [(key, node.labels[key]) for key in _settings_among(tuple(node.labels))]
    return instance_type, *settings, *sorted(resource for resource, amount in node.capacity.items() if amount)


class _Group:
    """The nodes that have the same instance type, settings and resources, and their usual capacity."""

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


class _Twins:
    """The nodes of one instance type and pool, whether or not they have devices, and the resources that most offer."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.offered: frozenset[str] = frozenset()
        self._capacities: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def count(self, node: Node, step: int) -> set[str]:
        (self.nodes.add if step > 0 else self.nodes.remove)(node.name)
        for resource, capacity in node.capacity.items():
            self._capacities[resource][capacity] += step * bool(capacity)
        enough, before = max(2, len(self.nodes) / 2), self.offered
        self.offered = frozenset(resource for resource, nodes in self._capacities.items() if nodes.total() >= enough)
        return set(self.nodes) if self.offered != before else set()

    def unanimous(self, resource: str) -> int:
        """Returns the capacity of the nodes that have the resource, if they are several and all agree, or else 0."""
        offering = +self._capacities.get(resource, Counter())
        return next(iter(offering)) if len(offering) == 1 and offering.total() > 1 else 0


class Peers:
    def __init__(self) -> None:
        self._groups: defaultdict[Make, _Group] = defaultdict(_Group)
        self._group_of: dict[str, _Group] = {}
        self._twins: defaultdict[Make, _Twins] = defaultdict(_Twins)
        self._twins_of: dict[str, _Twins] = {}
        self._untyped = _Twins()
        """The nodes without an instance type. They need not be alike, so no alarm rests on them."""

    def offered(self, node: str) -> frozenset[str]:
        """The resources that half of the nodes of the same instance type and pool offer, and at least two of them."""
        twins = self._twins_of.get(node)
        return twins.offered if twins else frozenset()

    def usual(self, node: str, resource: str) -> int:
        """Returns the capacity that most similar nodes have of the resource, or 0 if they do not agree."""
        group = self._group_of.get(node)
        return group.usual.get(resource, 0) if group else 0

    def likely(self, node: str, resource: str) -> int:
        """Returns what a node that has lost all its devices most likely had, or 0 if the other nodes do not say."""
        return self._twins_of.get(node, self._untyped).unanimous(resource)

    def replace(self, old: Node | None, new: Node | None) -> set[str]:
        """Updates the groups for a changed node. Returns the nodes whose expected devices have changed as a result."""
        affected: set[str] = set()
        if old and new and (old.labels, old.capacity) == (new.labels, new.capacity):
            return affected
        if old and (group := self._group_of.pop(old.name, None)):
            affected |= group.count(old, -1)
        if new and (make := make_of(new)):
            group = self._group_of[new.name] = self._groups[make]
            affected |= group.count(new, 1)
        if old and (twins := self._twins_of.pop(old.name, None)):
            affected |= twins.count(old, -1)
        elif old:
            self._untyped.count(old, -1)
        if new and (order := _order_of(new)):
            twins = self._twins_of[new.name] = self._twins[order]
            affected |= twins.count(new, 1)
        elif new:
            self._untyped.count(new, 1)
        return affected
