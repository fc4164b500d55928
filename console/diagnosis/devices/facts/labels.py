"""What a node's labels, taints and instance type say about its hardware, before any plugin has looked."""

import re
from functools import lru_cache
from typing import NamedTuple

from console.model.findings import Evidence
from console.model.nodes import Node
from console.model.selectors import parse_selector
from console.profiles import Profile, Profiles, selected
from console.state.cluster import State
from console.state.peers import instance_type_of

_DISCOVERED = "feature.node.kubernetes.io/"


class Hardware(NamedTuple):
    profile: Profile
    evidence: Evidence
    sure: bool = True
    """Whether the hardware is marked as meant for pods. Otherwise it counts only beside a plugin or a waiting pod."""


def hardware_of(profiles: Profiles, node: Node) -> dict[str, Hardware]:
    """The hardware that the node's labels, taints or instance type show, by the resource that should offer it."""
    labels = tuple([(key, node.labels[key]) for key in _label_keys(profiles) if key in node.labels])
    return _hardware(profiles, labels, tuple([taint.key for taint in node.taints]), instance_type_of(node))


def may_be_anywhere(state: State, family: Profiles, node: Node, resource: str) -> bool:
    """Whether nothing in the cluster says which nodes have the hardware, so that this node is as likely as any."""
    if resource in state.census.resources or state.census.with_instance_type:
        return False
    if any(profile.hardware_hints for profile in family) and any(key.startswith(_DISCOVERED) for key in node.labels):
        return False
    return not any(key in state.census.labels for key in _label_keys(family))


@lru_cache(maxsize=64)
def _label_keys(profiles: Profiles) -> list[str]:
    selectors = (text for profile in profiles for text in (*profile.hardware_labels, *profile.hardware_hints))
    return sorted({need.key for text in selectors for need in parse_selector(text)})


@lru_cache(maxsize=1024)
def _hardware(
    profiles: Profiles, labels: tuple[tuple[str, str], ...], taints: tuple[str, ...], instance_type: str
) -> dict[str, Hardware]:
    found: dict[str, Hardware] = {}
    for profile in profiles:
        sign = _sign(profile, dict(labels), taints, instance_type)
        if sign and not (profile.primary in found and found[profile.primary].sure):
            found[profile.primary or profile.name] = sign
    return found


def _sign(profile: Profile, labels: dict[str, str], taints: tuple[str, ...], instance_type: str) -> Hardware | None:
    def hardware(text: str, *, sure: bool = True) -> Hardware:
        return Hardware(profile, Evidence("nodes", 0, text), sure)

    def labelled(selector: str) -> str:
        key = parse_selector(selector)[0].key
        return f"The node is labelled {key}={labels[key]}." if key in labels else f"The node's labels match {selector}."

    if selector := selected(labels, profile.hardware_labels):
        return hardware(labelled(selector))
    if taint := next((key for key in taints if key in profile.hardware_taints), ""):
        return hardware(f"The node has the taint {taint}.")
    if any(re.fullmatch(pattern, instance_type) for pattern in profile.instance_types):
        return hardware(f"The instance type {instance_type} has such devices.", sure=False)
    if selector := selected(labels, profile.hardware_hints):
        return hardware(labelled(selector), sure=False)
    return None
