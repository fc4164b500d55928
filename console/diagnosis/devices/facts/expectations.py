"""The reasons to expect devices on a node, and how many. Without such a reason, a count of zero raises no alarm."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.devices.facts.configuration import is_named
from console.diagnosis.devices.facts.labels import may_be_anywhere
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.model.findings import Evidence
from console.model.nodes import Node
from console.profiles import CountLabel, Profile, Profiles, like
from console.text.phrases import count, listing

LONG_WAIT = 300
"""A pod that has waited this long is not waiting for an autoscaler's new node."""


class Expectation(NamedTuple):
    devices: int
    evidence: Evidence


def configured(facts: ResourceFacts) -> Expectation | None:
    """Returns how many devices the node should have, by the best source that has a number."""
    if ordered := _by_operator(facts):
        return ordered
    if (labelled := _by_labels(facts)) is None:
        return _by_probe(facts) or _by_peers(facts)
    # Feature discovery counts only what the driver sees.
    usual = facts.state.peers.usual(facts.node.name, facts.resource)
    return _by_peers(facts) or labelled if usual > labelled.devices else labelled


def _by_operator(facts: ResourceFacts) -> Expectation | None:
    sriov, pool = facts.node_facts.sriov, facts.resource.rpartition("/")[2]
    if sriov is None or pool not in sriov.pools:
        return None
    text = f"SriovNetworkNodeState gives the pool {pool} {count(sriov.pools[pool], 'VF')} (sync: {sriov.sync})."
    return Expectation(sriov.pools[pool], Evidence("sriovnetworknodestates", 0, f"{text} {sriov.error}".strip()))


@lru_cache(maxsize=1024)
def _count_labels(family: Profiles, resource: str) -> list[CountLabel]:
    return [
        replace(
            rule, label=rule.label.replace("{resource}", resource), times=rule.times.replace("{resource}", resource)
        )
        for profile in family
        for rule in profile.counts
        if fnmatchcase(resource, rule.resource)
    ]


def _by_labels(facts: ResourceFacts) -> Expectation | None:
    """Returns the largest count that a node label gives. Feature discovery counts only what the driver still sees."""
    rules = [rule for rule in _count_labels(facts.family, facts.resource) if rule.label in facts.node.labels]
    numbers = filter(None, (_by_label(facts, rule) for rule in rules))
    return max(numbers, key=lambda number: number.devices, default=None)


def _by_label(facts: ResourceFacts, rule: CountLabel) -> Expectation | None:
    # Labels lag behind a change of MIG or sharing mode, and then describe the plugin's other resource.
    if (rule.alone or not facts.capacity) and facts.live_siblings:
        return None
    # An instance type says how many there are. Not all need be meant for pods, as like nodes then show.
    if rule.by_value and (facts.capacity or 0) in (0, facts.state.peers.usual(facts.node.name, facts.resource)):
        return None
    return _counted(facts.node, rule)


def _counted(node: Node, rule: CountLabel) -> Expectation | None:
    value, times = node.labels[rule.label], node.labels.get(rule.times, "1")
    units = next((str(number) for pattern, number in rule.by_value.items() if like(value, (pattern,))), value)
    if not (units.isdecimal() and times.isdecimal()):
        return None
    text = f"The node is labelled {rule.label}={value}{f' and {rule.times}={times}' if times != '1' else ''}."
    return Expectation(int(units) * int(times), Evidence("nodes", 0, text))


def whole_devices(profile: Profile, node: Node) -> Expectation | None:
    """How many whole devices a DRA node should have, by the cloud's labels. The vendor's labels may be outdated."""
    ordered = (rule for rule in _count_labels((profile,), profile.primary) if profile.primary not in rule.label)
    rules = (replace(rule, times="") for rule in ordered)
    numbers = filter(None, (_counted(node, rule) for rule in rules if rule.label in node.labels))
    return max(numbers, key=lambda number: number.devices, default=None)


def _by_probe(facts: ResourceFacts) -> Expectation | None:
    probe = facts.node_facts.probe
    # Nothing on the host says which pool a VF belongs to.
    if not (probe and probe.view and facts.own_profile.serves_vfs) or facts.siblings:
        return None
    bound = sum(1 for function in probe.view.functions for driver in function.drivers if driver)
    text = f"sysfs has {count(bound, 'VF')} with a driver; the pool's selectors may leave some out on purpose."
    return Expectation(bound, Evidence("probe", probe.at, text)) if bound else None


def _by_peers(facts: ResourceFacts) -> Expectation | None:
    usual = facts.state.peers.usual(facts.node.name, facts.resource)
    if usual <= (facts.capacity or 0):
        return None
    return Expectation(usual, Evidence("nodes", 0, f"Most nodes of the same instance type and settings have {usual}."))


def had_devices(facts: ResourceFacts) -> list[Evidence]:
    """The proof that this resource once had devices on this node: a fall in capacity, or pods that hold some."""
    evidence = []
    if drop := facts.drop:
        evidence.append(Evidence("nodes", drop[1], f"Capacity fell from {drop[0]}."))
    if holders := facts.holders:
        names = listing([pod.key for pod in holders])
        evidence.append(Evidence("pods", 0, f"Running pods hold {facts.amount(holders)}: {names}."))
    return evidence


def expected(facts: ResourceFacts) -> list[Evidence]:
    """The reasons to expect devices under exactly this resource name, even if the plugin offers other resources."""
    evidence = had_devices(facts)
    if (number := configured(facts)) and number.devices:
        evidence.append(number.evidence)
    if facts.pod and facts.resource in facts.own_profile.always and facts.capacity is not None:
        evidence.append(Evidence("profile", 0, f"{facts.name} advertises {facts.resource} whenever it is registered."))
    # A configuration is shared by nodes with different cards, so it counts only where the pool once was.
    named = facts.capacity is not None and is_named(facts.resource, facts.configured_names)
    if named and not (facts.lists_zero_anywhere or any(sign.lists_empty for sign, _ in facts.signs)):
        evidence.append(Evidence("configmaps", 0, f"The configuration of {facts.name} names {facts.resource}."))
    return evidence


def plausible(facts: ResourceFacts) -> list[Evidence]:
    """Returns weaker reasons to expect devices, which count only while the plugin offers none at all."""
    state, node, evidence = facts.state, facts.node, []
    is_wanted = facts.resource in state.waiting_for
    is_used = facts.candidates or is_wanted or facts.resource in state.census.resources
    if (hardware := facts.hardware) and (hardware.sure or is_used):
        evidence.append(hardware.evidence)
    if facts.twins_offer_it:
        evidence.append(Evidence("nodes", 0, f"Other nodes of this instance type and pool offer {facts.resource}."))
    if facts.pod and facts.capacity is not None and not facts.own_profile.registers_empty:
        evidence.append(Evidence("nodes", 0, f"The node lists {facts.resource}, so it once had such devices."))
    daemonset = facts.daemonset
    placed = daemonset and daemonset.placement.targeted and not daemonset.placement.obstacle(node)
    # A plugin that lists zero where there is no hardware does not fail for the lack of it.
    if placed and (not facts.profile.lands_anywhere or (facts.lists_zero_anywhere and facts.symptom)):
        evidence.append(Evidence("daemonsets", 0, f"The DaemonSet of {facts.name} selects this node by label."))
    # A plugin that lands on every node has no key on those that never had devices, and no pod waits for those.
    is_a_queue = facts.lists_zero_anywhere and facts.resource in state.census.offered
    if is_wanted and not is_a_queue and (facts.capacity is not None or _is_configured_only_here(facts)):
        evidence.append(Evidence("pods", 0, f"Pods are waiting for {facts.resource}."))
    return evidence or _without_labels(facts)


def _is_configured_only_here(facts: ResourceFacts) -> bool:
    return facts.resource not in facts.state.census.resources and is_named(facts.resource, facts.configured_names)


def _without_labels(facts: ResourceFacts) -> list[Evidence]:
    """Returns reasons to expect devices where no label says which nodes have the hardware, as on bare metal."""
    state, symptom = facts.state, facts.symptom
    signs = [symptom.sign] if symptom else [sign for sign, _ in facts.signs]
    if any(sign and sign.proves_hardware for sign in signs):
        return [Evidence("log", 0, "Only a node with the hardware or its driver has this error.")]
    if facts.pod is None or not may_be_anywhere(state, facts.family, facts.node, facts.resource):
        return []
    waiting_since = state.longest_wait.get(facts.resource)
    if waiting_since is not None and not facts.now.before(waiting_since + LONG_WAIT):
        return [Evidence("pods", waiting_since, f"Pods wait for {facts.resource}, and no node offers it.")]
    daemonset = facts.daemonset
    if symptom and symptom.lasting and daemonset and not daemonset.ready:
        return [Evidence("daemonsets", 0, f"{facts.name} runs on no node at all.")]
    return []
