"""Counts over all the nodes: which resources, labels and instance types the cluster has."""

from collections import Counter

from console.model.nodes import Node
from console.state.peers import instance_type_of


class Census:
    def __init__(self) -> None:
        self.resources = Counter[str]()
        """By resource, how many nodes list the resource, even at zero."""
        self.labels = Counter[str]()
        """By label key, how many nodes have the label."""
        self.offered = Counter[str]()
        """By resource, how many nodes have a capacity above zero."""
        self.with_instance_type = 0
        self._working = Counter[tuple[str, str]]()

    def working_on(self, resource: str) -> set[str]:
        """Returns the instance types of the nodes on which the resource is allocatable."""
        return {instance_type for name, instance_type in self._working if name == resource}

    def replace(self, old: Node | None, new: Node | None) -> bool:
        """Updates the counts for a changed node. Returns whether a resource or a label is new or gone."""
        if old and new and (old.labels, old.capacity, old.allocatable) == (new.labels, new.capacity, new.allocatable):
            return False
        sizes = {self._sizes()}
        if new:
            self.resources.update(new.capacity.keys())
            self.offered.update(name for name, amount in new.capacity.items() if amount)
            self.labels.update(new.labels.keys())
            self._working.update(_working(new))
            self.with_instance_type += bool(instance_type_of(new))
        sizes.add(self._sizes())
        if old:
            self.resources -= Counter(old.capacity.keys())
            self.offered -= Counter(name for name, amount in old.capacity.items() if amount)
            self.labels -= Counter(old.labels.keys())
            self._working -= Counter(_working(old))
            self.with_instance_type -= bool(instance_type_of(old))
        return len(sizes | {self._sizes()}) > 1

    def _sizes(self) -> tuple[int, ...]:
        return len(self.resources), len(self.offered), len(self.labels), len(self._working), self.with_instance_type > 0


def _working(node: Node) -> list[tuple[str, str]]:
    return [(name, instance_type_of(node)) for name, amount in node.allocatable.items() if amount]
