"""Rules for a resource whose plugin has no pod that runs."""

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.stack import Stack
from console.diagnosis.devices.verdict import NO_HARDWARE, Verdict
from console.diagnosis.health.log_lines import complaint
from console.diagnosis.health.quotes import log_of, quoted
from console.diagnosis.health.statuses import refusal_of
from console.model import codes
from console.model.findings import Account, Evidence
from console.model.workloads import DaemonSet
from console.profiles import StackLink, like
from console.text.phrases import listing

MANY_CRASHES = 6
"""After this many crashes, a container's back-offs add up to five minutes."""
TOO_SHORT_TO_SERVE = 10


def plugin_down(facts: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    pod, symptom = facts.pod, facts.symptom
    assert pod
    assert symptom
    advice = symptom.advice(facts.profile.driver_advice if symptom.kind == "init" else "")
    stage = "terminating" if pod.deleted else "init" if pod.held_by and symptom.kind == "crash" else symptom.kind
    verdict = Verdict(
        "info" if not reasons else "warning" if facts.allocatable else "critical",
        "",
        "unknown" if facts.allocatable else "not-registered",
        "stale" if stage == "crash" and facts.capacity else "unknown",
        code=codes.PLUGIN_DOWN,
        identity=f"{facts.plugin_id}/{stage if reasons else 'no-hardware'}",
        title=f"{facts.name} {symptom.state}",
        brief=f"plugin {symptom.brief}" if reasons else "no sign of hardware",
        advice=advice if reasons else f"Keep the plugin off this node, unless it has such devices. {advice}",
        evidence=reasons,
        since=symptom.since,
    )
    verdict = verdict.blaming(symptom, symptom.account(pod.name).with_note("" if reasons else NO_HARDWARE))
    links = (link for profile in facts.family for link in profile.stack if symptom.container_name in link.awaited_in)
    awaited = next(links, None) if symptom.kind == "init" else None
    return _waiting_for(facts, awaited, verdict) if awaited else verdict


def _waiting_for(facts: ResourceFacts, link: StackLink, verdict: Verdict) -> Verdict:
    """Turns to the part of the stack that the plugin's init container waits for, and to that part's log."""
    pods = Stack(facts).pods_of(link.name)[:1]
    verdict = replace(
        verdict.with_note(f"{link.title} has not let it start."),
        advice=f"{link.title} must release the plugin, so read its log, and not the plugin's.",
        reads=(*pods, *verdict.reads),
        container="" if pods else verdict.container,
    )
    log = log_of(facts.state, pods[0]) if pods else None
    error = complaint(log.current) if log else ""
    return verdict.because(Account(cause=quoted("log", 0, error).logged_by(pods[0]))) if error else verdict


def redundant(facts: ResourceFacts) -> Verdict | None:
    """Returns a harmless verdict if the plugin keeps crashing while its devices stay, so something else serves them."""
    container = facts.symptom.container if facts.symptom else None
    if container is None or container.restarts < MANY_CRASHES or (ended := container.last_exit) is None:
        return None
    never_fell = all(each.allocatable == facts.capacity for each in facts.history)
    if not never_fell or ended.at - ended.started >= TOO_SHORT_TO_SERVE:
        return None
    verdict = plugin_down(facts, [Evidence("nodes", 0, "The devices stay allocatable while the pod is down.")])
    return replace(
        verdict.with_note(f"All {facts.resource} stay allocatable, so something else serves them."),
        status="info",
        socket="unknown",
        identity=f"{facts.plugin_id}/redundant",
        brief="served by another plugin",
        advice="If the node's image has a plugin of its own, keep the DaemonSet off this node.",
    )


def why_absent(facts: ResourceFacts, daemonset: DaemonSet) -> tuple[Account, str]:
    """Returns why a DaemonSet has no pod on the node, and the advice for that."""
    node, name = facts.node, f"DaemonSet {daemonset.key}"
    if daemonset.deleted:
        return Account(f"{name} is being deleted."), "Install the DaemonSet again."
    if obstacle := daemonset.placement.obstacle(node):
        return Account(f"{name} does not schedule a pod on this node: {obstacle}."), _way_in(facts, daemonset)
    if refusal := refusal_of(facts.state, facts.family, daemonset, facts.now):
        return refusal.account(name), refusal.advice()
    advice = "Check that the controller-manager is running and renewing its Lease."
    return Account(f"{name} selects this node but has created no pod."), advice


def _way_in(facts: ResourceFacts, daemonset: DaemonSet) -> str:
    placement, node = daemonset.placement, facts.node
    if placement.selects(node):
        return "Add a toleration for each such taint to the DaemonSet, or remove a taint that is a mistake."
    needs = [need for need in placement.selector if not need.holds(node.labels)][:1] or [
        need for term in placement.terms for need in term
    ]
    held = [need.key for need in needs if any(like(need.key, each.operator_labels) for each in facts.family)]
    if len(held) == len(needs) or (held and not placement.selector):
        return f"An operator should set the label {held[0]}. Read that operator's log; do not set the label by hand."
    return "Label the node as the DaemonSet asks, or change the DaemonSet's selector."


def plugin_missing(facts: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    daemonset, cause, kind = facts.daemonset, None, ""
    if daemonset:
        absence, advice = why_absent(facts, daemonset)
        why, cause = absence.text, absence.cause
        kind = "" if not daemonset.placement.obstacle(facts.node) else "/taint" if facts.is_placed else "/labels"
    elif not facts.state.sources.covers("daemonsets"):
        why = "DaemonSets cannot be read. Either none schedules the plugin here, or it runs as a host service."
        advice = "Look at the plugin's DaemonSet. If there is none, check its service and the driver on the node."
    elif facts.resource in facts.state.peers.offered(facts.node.name):
        why = "Other nodes offer the resource with no DaemonSet, so the plugin runs as a host service."
        advice = "Check the plugin's service and the driver on the node, or replace the node."
    else:
        why = "No DaemonSet was found, so the plugin is not installed, or runs as a host service."
        advice = "Install the plugin, or check its service on the node."
    return Verdict(
        "critical",
        f"The node has no plugin pod for {facts.resource}. {why}".strip(),
        "not-registered" if daemonset or not facts.capacity else "unknown",
        code=codes.PLUGIN_MISSING,
        identity=facts.plugin_id + kind,
        brief="no plugin pod",
        title=f"{facts.name} has no pod" if facts.plugin else f"No plugin serves {facts.resource}",
        advice=advice,
        evidence=[*reasons, *([Evidence("daemonset-events", 0, cause.text)] if cause else [])],
        cause=cause,
    )


def plugin_unseen(facts: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    """Returns the verdict for a resource with no devices, whose plugin's pod cannot be seen or identified."""
    pods = [pod.name for pod in facts.candidate_pods]
    if pods:
        why = f"The plugin could be any of {listing(pods)}."
        advice = "Add a devconsole profile that names the plugin, or probe the node to see which socket is gone."
    else:
        source = facts.state.sources.get("pods")
        state = "only partly read" if source.state == "live" else source.state.replace("-", " ")
        why = f"The plugin's pod cannot be seen, because pods are {state}."
        advice = "Get access to the pods of the plugin's namespace, or collect them."
    if not reasons:
        return Verdict(
            "unknown", f"No {facts.resource} is allocatable, which may be on purpose. {why}", brief="plugin unknown"
        )
    return Verdict(
        "critical",
        f"No {facts.resource} is allocatable. {why}",
        code=codes.DEVICES_LOST,
        identity=f"{facts.resource}/unseen-plugin",
        title=f"{facts.resource} is gone for an unknown reason",
        brief="gone, cause unknown",
        advice=advice,
        action="probe",
        evidence=reasons,
    )
