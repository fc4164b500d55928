"""Rules for a resource whose plugin is connected: are its devices all there, and all healthy?"""

from console.diagnosis.devices.facts.expectations import Expectation, configured, had_devices
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.hardware.physical import checkpointed, physical_id, sound_in
from console.diagnosis.devices.rules.wrong_config import sidecar_down, stale_config
from console.diagnosis.devices.verdict import Verdict
from console.model import codes
from console.model.findings import Evidence
from console.model.inspections import HostView
from console.state.history import fall, since_last_calm
from console.state.peers import is_virtual
from console.text.phrases import count, listing

DROP_GRACE = 25
"""A kubelet reports every 10 s, and a plugin that restarts may miss one report."""
SCAN_GRACE = 30
LABEL_GRACE = 120
"""Feature discovery writes its labels once a minute."""
RECONFIGURATION = 600
"""How long a change of MIG or sharing mode may take to show in the counts."""


def judge_count(facts: ResourceFacts) -> Verdict:
    rules = (unhealthy, sidecar_down, _vfs_gone, shrunk, undiscovered, stale_config)
    return next(filter(None, (rule(facts) for rule in rules)), None) or _healthy(facts)


def _healthy(facts: ResourceFacts) -> Verdict:
    text = f"All {facts.capacity} {facts.resource} are allocatable."
    if facts.sighting.state == "stale":
        return Verdict(
            "unknown",
            "Nothing listens on the plugin's socket. The node's counts can be 10 s old.",
            brief="socket is stale",
            lacks_data=True,
        )
    if facts.pod is None and not (facts.candidates and facts.candidate_pods):
        # The count may have been patched in, or written by a labeller, with no socket behind it.
        seen = "No plugin pod serves them" if facts.state.sources.covers("pods") else "No plugin pod has been seen"
        return Verdict("healthy", f"{text} {seen}.")
    if facts.pod:
        text += f" {facts.pod.key} serves them."
    else:
        names = listing([pod.name for pod in facts.candidate_pods])
        text += f" The plugin is one of {names}; a devconsole profile can say which."
    if facts.sighting.state == "missing":
        text += " The plugin's socket was not found, so the plugin may not register again after a kubelet restart."
    return Verdict("healthy", text, "registered", "present")


def unhealthy(facts: ResourceFacts, *, sure: bool = True) -> Verdict | None:
    bad = (facts.capacity or 0) - (facts.allocatable or 0)
    if bad <= 0:
        return None
    who, evidence, bad_holders = _holders_of_bad_devices(facts)
    alerts = [Evidence("nodes", 0, f"Condition {alert}") for alert in facts.node.alerts if "Xid" in alert]
    first = "Check" if facts.signs else "Read the plugin's log and check"
    if sure or facts.signs:
        text = f"{facts.name} reports {bad:,} of {count(facts.capacity or 0, 'device')} as unhealthy.{who}"
    else:
        text = (
            f"The kubelet marks all {bad:,} {facts.resource} unhealthy. "
            "Either they are faulty, or the plugin has just disconnected, and then capacity falls to 0 within five "
            "minutes. The console's probe (P, or check --probe) tells which."
        )
    return Verdict(
        "warning" if facts.allocatable else "critical",
        text,
        "registered" if sure else "unknown",
        "present" if sure else "unknown",
        code=codes.DEVICES_UNHEALTHY,
        # One bad GPU shows in every resource that is cut from it.
        identity=facts.profile.primary or facts.resource if facts.profile.modes else facts.resource,
        title=f"{facts.resource} has unhealthy devices",
        brief=f"{bad:,} unhealthy",
        advice=facts.own_profile.unhealthy_advice or f"{first} the hardware. A restart may only hide the fault.",
        action="cordon" if sure or facts.signs else "probe",
        evidence=[*evidence, *alerts],
        bad_holders=bad_holders,
    )


def _holders_of_bad_devices(facts: ResourceFacts) -> tuple[str, list[Evidence], tuple[str, ...]]:
    """A sentence about the pods that hold unhealthy devices, the evidence for it, and the keys of those pods."""
    probe, holders = facts.node_facts.probe, facts.holders
    if probe and probe.view and probe.view.healthy is not None:
        source, at, held = "probe", probe.at, _bad_by_checkpoint(facts, probe.view)
    else:
        source, at, held = "pods", 0, _bad_by_status(facts)
    if bad := {pod: devices for pod, devices in held.items() if devices}:
        named = [f"{pod} holds the unhealthy device{'s' * bool(ids[1:])} {listing(ids)}." for pod, ids in bad.items()]
        return " " + " ".join(named[:3]), [Evidence(source, at, text) for text in named], tuple(bad)
    if source == "probe":
        return " No pod holds an unhealthy device.", [], ()
    if not holders:
        return "", [], ()
    who, which = f"Any of {len(holders)} pods" if holders[1:] else "One pod", listing([pod.key for pod in holders])
    text = f" {who} may hold an unhealthy device ({which}); the console's probe can tell."
    return text, had_devices(facts)[-1:], ()


def _bad_by_checkpoint(facts: ResourceFacts, view: HostView) -> dict[str, list[str]]:
    sound = sound_in(view, facts.resource)
    return {
        pod.key: [each for each in checkpointed(view, pod, facts.resource) if each not in sound]
        for pod in facts.holders
    }


def _bad_by_status(facts: ResourceFacts) -> dict[str, list[str]]:
    own = {
        pod.key: {physical_id(each) for name, each in pod.unhealthy if name == facts.resource} for pod in facts.holders
    }
    # Whoever shares a GPU with a pod whose replica is marked has the same bad GPU.
    marked = set[str]().union(*own.values())
    return {
        pod.key: sorted(own[pod.key] | marked.intersection(map(physical_id, pod.device_ids))) for pod in facts.holders
    }


def shrunk(facts: ResourceFacts) -> Verdict | None:
    capacity, drop, held = facts.capacity or 0, facts.drop, facts.amount(facts.holders)
    if held > capacity and (changed := _reconfigured_at(facts)):
        held = facts.amount([pod for pod in facts.holders if pod.created > changed])  # the rest are from before
    if held <= capacity:
        if drop is None or _is_configured(facts):
            return None
        if facts.now.before(facts.history[-1].at + DROP_GRACE):
            return Verdict(
                "settling",
                f"Capacity has just fallen from {drop[0]}.",
                "registered",
                "present",
                brief="capacity just fell",
            )
    overdrawn = f", but Running pods hold {held}" if held > capacity else ""
    return Verdict(
        "warning" if capacity else "critical",
        f"{facts.name} advertises only {capacity} {facts.resource}{overdrawn}.",
        "registered",
        "present",
        brief="devices vanished",
        code=codes.DEVICES_LOST,
        identity=facts.resource,
        title=f"{facts.resource} has lost devices",
        advice=(
            "The plugin may not see devices that are in use, so a restart can lose more. Drain the node, then rescan."
            if held > capacity > 0
            else "Look for the devices on the host (lspci, dmesg), then rescan."
        ),
        action="drain" if held > capacity > 0 else "rescan" if facts.candidate_pods else None,
        evidence=[*had_devices(facts), *facts.pod_evidence()],
    )


def _is_configured(facts: ResourceFacts) -> bool:
    """Whether the lower capacity is intended, because the operator or a new configuration asks for it."""
    number = configured(facts)
    if number and number.evidence.source == "sriovnetworknodestates":
        return number.devices == facts.capacity
    if facts.drop is None:
        return False
    fell = (fall(since_last_calm(facts.history), "capacity") or facts.drop)[1]
    if facts.state.seen.reconfigured.get(facts.node.name, 0) > fell - RECONFIGURATION:
        return True
    # The change was news to the plugin when it scanned, and the count fell at about that time.
    scanned, first_seen = facts.last_scan, facts.history[0].at
    news = any(min(first_seen, facts.started) < change.at <= scanned for change in facts.config_changes)
    return news and scanned > fell - RECONFIGURATION


def _reconfigured_at(facts: ResourceFacts) -> float:
    """When the plugin took up a configuration that may divide its devices differently."""
    changes = [change.at for change in facts.config_changes if change.at <= facts.last_scan]
    return facts.last_scan if changes and any(pod.created < max(changes) for pod in facts.holders) else 0


def undiscovered(facts: ResourceFacts) -> Verdict | None:
    number = configured(facts)
    if number is None or number.devices <= (facts.capacity or 0):
        return None
    if facts.now.before(facts.started + SCAN_GRACE):
        return Verdict(
            "settling",
            f"The plugin has just started, and {number.devices} devices are expected.",
            brief="plugin just started",
        )
    changed = max([facts.state.seen.reconfigured.get(facts.node.name, 0), *(each.at for each in facts.config_changes)])
    if number.evidence.source == "nodes" and facts.now.before(changed + LABEL_GRACE):
        return Verdict(
            "settling",
            f"The configuration has just changed, and the labels still say {number.devices}.",
            brief="just reconfigured",
        )
    return _short_of(facts, number)


def _short_of(facts: ResourceFacts, number: Expectation) -> Verdict:
    once = " The plugin scans only when it starts." if facts.own_profile.serves_vfs else ""
    if facts.candidate_pods:
        advice = "Rescan. If the count stays low, look for the devices on the host (lspci, dmesg)."
    else:
        advice = (
            "Look for the devices on the host (lspci, dmesg), or replace the node. There is no plugin pod to restart."
        )
    return Verdict(
        "warning",
        f"The node has {facts.capacity or 0} {facts.resource}, and there should be {number.devices}. "
        f"{number.evidence.text}{once}",
        "registered" if facts.capacity else "unknown",
        "present" if facts.capacity else "unknown",
        code=codes.DEVICES_UNDISCOVERED,
        identity=facts.resource,
        title=f"{facts.resource} has fewer devices than it should",
        brief=f"only {facts.capacity or 0} of {number.devices} found",
        advice=advice,
        action="rescan" if facts.candidate_pods else None,
        evidence=[number.evidence, *facts.pod_evidence()],
    )


def _vfs_gone(facts: ResourceFacts) -> Verdict | None:
    """A verdict if the probe finds no VFs on the host. The SR-IOV plugin goes on offering VFs that were removed."""
    probe = facts.node_facts.probe
    if not (probe and probe.view and facts.own_profile.serves_vfs):
        return None
    functions = probe.view.functions
    # A virtual machine is handed its VFs without their physical function, and a pool may be of physical ones.
    in_a_machine = not functions and is_virtual(facts.node)
    if in_a_machine or any(each.drivers for each in functions) or (facts.capacity or 0) <= len(functions):
        return None
    return Verdict(
        "critical",
        f"The host has no VFs, but {facts.name} still advertises {facts.capacity}. Pods that get one cannot start.",
        "registered",
        "present",
        code=codes.DEVICES_LOST,
        identity=f"{facts.resource}/no-vfs",
        title=f"{facts.resource} is advertised but its VFs are gone",
        brief="VFs are gone",
        advice="Create the VFs again (sriov_numvfs), then rescan. Until then, cordon the node.",
        action="cordon",
        evidence=[Evidence("probe", probe.at, f"sysfs has {count(len(functions), 'physical function')}, and no VF.")],
    )
