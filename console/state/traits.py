"""The traits by which nodes are grouped and compared, such as pool or kernel. A trait that a node lacks is ""."""

from collections.abc import Callable, Iterable

from console.model.nodes import Node
from console.profiles import Profiles

Trait = Callable[[Node], str]


def traits(profiles: Profiles) -> dict[str, Trait]:
    return {
        "pool": _labelled(label for profile in profiles for label in profile.pool_labels),
        "zone": _labelled(["topology.kubernetes.io/zone"]),
        "rack": _labelled(label for profile in profiles for label in profile.rack_labels),
        "instance type": _labelled(["node.kubernetes.io/instance-type"]),
        "kernel": lambda node: node.kernel,
        "driver": _labelled(label for profile in profiles for label in profile.driver_version_labels),
    }


def _labelled(labels: Iterable[str]) -> Trait:
    keys = tuple(labels)

    def value(node: Node) -> str:
        return next(filter(None, map(node.labels.get, keys)), "")

    return value
