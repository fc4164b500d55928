"""A plugin that is installed, and whose own affinity keeps it off the nodes that it was aimed at."""

from collections.abc import Callable
from typing import NamedTuple

from console.diagnosis.devices.facts.plugins import is_made_for, plugin_of
from console.model.nodes import Node
from console.model.selectors import Requirement
from console.model.workloads import DaemonSet, Placement
from console.profiles import Profiles
from console.state.cluster import State

_EXCLUDING = ("NotIn", "DoesNotExist")


class ShutOut(NamedTuple):
    daemonset: DaemonSet
    node: Node
    rule: Requirement


def shut_out(state: State, profiles: Profiles, resource: str, suits_pod: Callable[[Node], bool]) -> ShutOut | None:
    """A node that the plugin is aimed at and that its own affinity excludes, if the plugin can run on no node."""
    daemonsets = [
        each
        for each in state.host_daemonsets[None]
        if (plugin := plugin_of(profiles, each)) and is_made_for(profiles, plugin, resource)
    ]
    nodes = state.all(Node).values()
    if any(each.placement.selects(node) for each in daemonsets for node in nodes):
        return None
    found = (
        ShutOut(each, node, rule)
        for each in daemonsets
        for node in nodes
        if (rule := _only_exclusion(each.placement, node)) and suits_pod(node)
    )
    return min(found, key=lambda each: each.node.name, default=None)


def _only_exclusion(placement: Placement, node: Node) -> Requirement | None:
    """Returns the affinity rule that excludes a node which has every label that the plugin asks for."""
    for term in placement.terms:
        needs = placement.selector + term
        unmet = [need for need in needs if not need.holds(node.labels)]
        if unmet and all(need.operator in _EXCLUDING for need in unmet) and Placement(needs).targeted:
            return unmet[0]
    return None
