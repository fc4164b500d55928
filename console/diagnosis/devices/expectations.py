"""Whether a node should have devices, and how many. Without one of these reasons, a zero raises no alarm."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.devices.configuration import is_named
from console.diagnosis.devices.hardware import may_be_anywhere
from console.diagnosis.devices.resource_facts import ResourceFacts
from console.model.findings import Evidence
from console.model.nodes import Node
from console.profiles import CountLabel, Profile, Profiles, like
from console.text import count, listing

LONG_WAIT = 300
"""A pod that has waited this long is not waiting for an autoscaler's new node."""


class Expectation(NamedTuple):
    devices: int
    evidence: Evidence


def configured(subject: ResourceFacts) -> Expectation | None:
    """How many there should be, by the best source that has a number."""
    if ordered := _by_operator(subject):
        return ordered
    if (labelled := _by_labels(subject)) is None:
        return _by_probe(subject) or _by_peers(subject)
    # Feature discovery counts only what the driver sees.
    usual = subject.state.peers.usual(subject.node.name, subject.resource)
    return _by_peers(subject) or labelled if usual > labelled.devices else labelled


def _by_operator(subject: ResourceFacts) -> Expectation | None:
    sriov, pool = subject.site.sriov, subject.resource.rpartition("/")[2]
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


def _by_labels(subject: ResourceFacts) -> Expectation | None:
    """The largest: the cloud counts what was ordered, and feature discovery only what the driver still sees."""
    rules = [rule for rule in _count_labels(subject.family, subject.resource) if rule.label in subject.node.labels]
    numbers = filter(None, (_by_label(subject, rule) for rule in rules))
    return max(numbers, key=lambda number: number.devices, default=None)


def _by_label(subject: ResourceFacts, rule: CountLabel) -> Expectation | None:
    # Labels lag behind a change of MIG or sharing mode, and then describe the plugin's other resource.
    if (rule.alone or not subject.capacity) and subject.live_siblings:
        return None
    # An instance type says how many there are. Not all need be meant for pods, as like nodes then show.
    if rule.by_value and (subject.capacity or 0) in (0, subject.state.peers.usual(subject.node.name, subject.resource)):
        return None
    return _counted(subject.node, rule)


def _counted(node: Node, rule: CountLabel) -> Expectation | None:
    value, times = node.labels[rule.label], node.labels.get(rule.times, "1")
    units = next((str(number) for pattern, number in rule.by_value.items() if like(value, (pattern,))), value)
    if not (units.isdecimal() and times.isdecimal()):
        return None
    text = f"The node is labelled {rule.label}={value}{f' and {rule.times}={times}' if times != '1' else ''}."
    return Expectation(int(units) * int(times), Evidence("nodes", 0, text))


def whole_devices(profile: Profile, node: Node) -> Expectation | None:
    """By the cloud's labels, for a DRA driver. The vendor's own may be left from a device plugin and its modes."""
    ordered = (rule for rule in _count_labels((profile,), profile.primary) if profile.primary not in rule.label)
    rules = (replace(rule, times="") for rule in ordered)
    numbers = filter(None, (_counted(node, rule) for rule in rules if rule.label in node.labels))
    return max(numbers, key=lambda number: number.devices, default=None)


def _by_probe(subject: ResourceFacts) -> Expectation | None:
    probe = subject.site.probe
    # Nothing on the host says which pool a VF belongs to.
    if not (probe and probe.view and subject.own_profile.serves_vfs) or subject.siblings:
        return None
    bound = sum(1 for function in probe.view.functions for driver in function.drivers if driver)
    text = f"sysfs has {count(bound, 'VF')} with a driver; the pool's selectors may leave some out on purpose."
    return Expectation(bound, Evidence("probe", probe.at, text)) if bound else None


def _by_peers(subject: ResourceFacts) -> Expectation | None:
    usual = subject.state.peers.usual(subject.node.name, subject.resource)
    if usual <= (subject.capacity or 0):
        return None
    return Expectation(usual, Evidence("nodes", 0, f"Most nodes of the same instance type and settings have {usual}."))


def had_devices(subject: ResourceFacts) -> list[Evidence]:
    """Proof that this very resource had devices here."""
    evidence = []
    if drop := subject.drop:
        evidence.append(Evidence("nodes", drop[1], f"Capacity fell from {drop[0]}."))
    if holders := subject.holders:
        names = listing([pod.key for pod in holders])
        evidence.append(Evidence("pods", 0, f"Running pods hold {subject.amount(holders)}: {names}."))
    return evidence


def expected(subject: ResourceFacts) -> list[Evidence]:
    """Reasons to expect this very resource, whatever else its plugin shows."""
    evidence = had_devices(subject)
    if (number := configured(subject)) and number.devices:
        evidence.append(number.evidence)
    if subject.pod and subject.resource in subject.own_profile.always and subject.capacity is not None:
        evidence.append(
            Evidence("profile", 0, f"{subject.name} advertises {subject.resource} whenever it is registered.")
        )
    # A configuration is shared by nodes with different cards, so it counts only where the pool once was.
    named = subject.capacity is not None and is_named(subject.resource, subject.configured_names)
    if named and not (subject.lists_zero_anywhere or any(sign.lists_empty for sign, _ in subject.signs)):
        evidence.append(Evidence("configmaps", 0, f"The configuration of {subject.name} names {subject.resource}."))
    return evidence


def plausible(subject: ResourceFacts) -> list[Evidence]:
    """Reasons to expect something of the plugin, which count only while it shows nothing at all."""
    state, node, evidence = subject.state, subject.node, []
    is_wanted = subject.resource in state.waiting_for
    is_used = subject.candidates or is_wanted or subject.resource in state.census.resources
    if (hardware := subject.hardware) and (hardware.sure or is_used):
        evidence.append(hardware.evidence)
    if subject.twins_offer_it:
        evidence.append(Evidence("nodes", 0, f"Other nodes of this instance type and pool offer {subject.resource}."))
    if subject.pod and subject.capacity is not None and not subject.own_profile.registers_empty:
        evidence.append(Evidence("nodes", 0, f"The node lists {subject.resource}, so it once had such devices."))
    daemonset = subject.daemonset
    placed = daemonset and daemonset.placement.targeted and not daemonset.placement.obstacle(node)
    # A plugin that lists zero where there is no hardware does not fail for the lack of it.
    if placed and (not subject.profile.lands_anywhere or (subject.lists_zero_anywhere and subject.symptom)):
        evidence.append(Evidence("daemonsets", 0, f"The DaemonSet of {subject.name} selects this node by label."))
    # A plugin that lands on every node has no key on those that never had devices, and no pod waits for those.
    is_a_queue = subject.lists_zero_anywhere and subject.resource in state.census.offered
    if is_wanted and not is_a_queue and (subject.capacity is not None or _is_configured_only_here(subject)):
        evidence.append(Evidence("pods", 0, f"Pods are waiting for {subject.resource}."))
    return evidence or _without_labels(subject)


def _is_configured_only_here(subject: ResourceFacts) -> bool:
    return subject.resource not in subject.state.census.resources and is_named(
        subject.resource, subject.configured_names
    )


def _without_labels(subject: ResourceFacts) -> list[Evidence]:
    """On bare metal, often nothing says which nodes have the hardware."""
    state, symptom = subject.state, subject.symptom
    signs = [symptom.sign] if symptom else [sign for sign, _ in subject.signs]
    if any(sign and sign.proves_hardware for sign in signs):
        return [Evidence("log", 0, "Only a node with the hardware or its driver has this error.")]
    if subject.pod is None or not may_be_anywhere(state, subject.family, subject.node, subject.resource):
        return []
    waiting_since = state.longest_wait.get(subject.resource)
    if waiting_since is not None and not subject.now.before(waiting_since + LONG_WAIT):
        return [Evidence("pods", waiting_since, f"Pods wait for {subject.resource}, and no node offers it.")]
    daemonset = subject.daemonset
    if symptom and symptom.lasting and daemonset and not daemonset.ready:
        return [Evidence("daemonsets", 0, f"{subject.name} runs on no node at all.")]
    return []
