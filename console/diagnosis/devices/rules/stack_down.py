"""Rules that blame something beneath the plugin."""

from collections.abc import Iterator

from msgspec.structs import replace

from console.diagnosis.devices.facts.plugins import words
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.stack import Fault, Stack
from console.diagnosis.devices.rules.plugin_down import why_absent
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.containers import keeps_crashing
from console.diagnosis.health.log_lines import explanation, is_error
from console.diagnosis.health.pod_symptom import symptom_of
from console.diagnosis.health.pods import is_steady
from console.diagnosis.health.quotes import log_of, quoted, sign_of, signed_lines
from console.diagnosis.health.symptom import Symptom
from console.model import codes
from console.model.findings import Evidence
from console.model.workloads import Pod

_NO_RESTART = "A plugin restart cannot help."


def link_down(facts: ResourceFacts, fault: Fault, above: Verdict) -> Verdict:
    """Returns the verdict that blames a broken part of the stack. `above` is the verdict of the plugin's own rules."""
    link, symptom = fault.link, fault.symptom
    verdict = _blaming_stack(facts, above, f"{fault.profile.name}/{link.name}")
    if symptom is None:
        assert fault.absent
        absence, advice = why_absent(facts, fault.absent)
        return replace(
            verdict,
            text=f"{link.title} has no pod on this node. {absence.text}".strip(),
            cause=absence.cause,
            title=f"{link.title} has no pod",
            advice=advice,
            identity=f"{verdict.identity}/no-pod",
            brief=f"no {link.name} pod",
        )
    return replace(
        verdict.blaming(symptom, symptom.account(link.title).with_impact(_effect(facts))),
        identity=f"{verdict.identity}/{'pull' if symptom.kind == 'pull' else symptom.container_name or 'pod'}",
        title=f"{link.title} {symptom.state}",
        brief=f"{link.name} {symptom.brief}",
        advice=f"{fault.advice} {_NO_RESTART}",
        since=symptom.since or _held_since(facts),
    )


def sync_failed(facts: ResourceFacts, stack: Stack, above: Verdict) -> Verdict | None:
    """Returns a verdict if the SR-IOV operator reports that it could not create the node's VFs."""
    sriov = facts.node_facts.sriov
    ours = sriov is not None and (facts.profile.serves_vfs or facts.resource.rpartition("/")[2] in sriov.pools)
    if not (sriov and ours and sriov.sync != "Succeeded" and (sriov.error or sriov.sync == "Failed")):
        return None
    quote = quoted("sriovnetworknodestates", 0, sriov.error or "syncStatus: Failed")
    daemons = stack.pods_of("config-daemon")
    logged = _daemons_error(facts, daemons)
    sign = sign_of(sriov.error, facts.family) or sign_of(logged, facts.family)
    more = quoted("log", 0, logged).logged_by(daemons[0]).sentence if logged else ""
    verdict, title = (
        _blaming_stack(facts, above, "sriov/sync"),
        "The SR-IOV config daemon could not configure the VFs",
    )
    return replace(
        verdict.with_note(more),
        title=title,
        brief="VF set-up failed",
        advice=f"{sign.advice if sign else 'Fix that error, or the SR-IOV policy.'} Until then a rescan finds nothing.",
        evidence=[quote.evidence, *verdict.evidence],
        cause=quote._replace(sign=sign).cause(f"SriovNetworkNodeState {facts.node.name}", title),
        reads=tuple(daemons[:1]),
    )


def _daemons_error(facts: ResourceFacts, daemons: list[Pod]) -> str:
    """Returns the error in the SR-IOV config daemon's log, which often says more than the node state's status."""
    log = log_of(facts.state, daemons[0]) if daemons else None
    errors = [line for line in log.current if is_error(line)] if log else []
    return next((line for _, line in signed_lines(errors, facts.family)), explanation(errors))


def with_suspect(facts: ResourceFacts, verdict: Verdict) -> Verdict:
    """For a stack that no profile describes: a pod that fails beside the plugin may be what it stands on."""
    own, failures = facts.pod, list(_failing_beside(facts))
    if not failures:
        return verdict
    symptom = max(failures, key=lambda each: _is_related(facts, each.pod))
    name = symptom.pod.name
    if _is_related(facts, symptom.pod) and own and own.held_by and own.held_by.running_since:
        waits = f"{own.name} waits in its init container {own.held_by.name}, most likely for {name}."
        blamed = _blaming_stack(facts, verdict, f"{symptom.pod.namespace}/{symptom.pod.workload}")
        return replace(
            blamed.blaming(symptom, symptom.account(name).with_impact(waits)),
            title=f"{symptom.pod.workload} {symptom.state}, and {facts.name} waits",
            brief=f"{symptom.pod.workload} {symptom.brief}",
            advice=f"{symptom.advice()} {_NO_RESTART}",
        )
    if not verdict.alarming or facts.outlived_kubelet:
        return verdict
    return replace(
        verdict.with_note(f"A suspect on the same node: {symptom.account(name)}"),
        evidence=[*verdict.evidence, *symptom.evidence],
        reads=(*(verdict.reads or filter(None, [own])), symptom.pod),
    )


def _failing_beside(facts: ResourceFacts) -> Iterator[Symptom]:
    """The node's other pods of the plugin's namespace, if their faults will not pass by itself."""
    node_facts = facts.node_facts
    for pod in node_facts.agents:
        is_neighbour = facts.plugin and pod.namespace == facts.plugin.namespace
        if not is_neighbour or pod.deleted or pod.finished or pod in node_facts.plugin_pods.values():
            continue
        if not is_steady(pod, facts.now):
            symptom = symptom_of(facts.state, facts.family, pod)
            if symptom.lasting or (symptom.container and keeps_crashing(symptom.container)):
                yield symptom


def _is_related(facts: ResourceFacts, pod: Pod) -> bool:
    """Everybody's agents run in kube-system, so there it takes a name that fits."""
    fits = "driver" in pod.workload and "csi" not in pod.workload
    named_alike = words(pod.workload) & words(f"{facts.name} {facts.resource}")
    return pod.owner_kind == "DaemonSet" and (pod.namespace != "kube-system" or fits or bool(named_alike))


def _blaming_stack(facts: ResourceFacts, above: Verdict, identity: str) -> Verdict:
    evidence: list[Evidence] = [*facts.pod_evidence(), *(each for each in above.evidence if each.source == "nodes")]
    return Verdict(
        "warning" if facts.allocatable else "critical",
        "",
        above.registration,
        above.socket,
        code=codes.DRIVER_STACK_DOWN,
        identity=identity,
        evidence=evidence,
    )


def _held_since(facts: ResourceFacts) -> float:
    return facts.pod.held_by.running_since if facts.pod and facts.pod.held_by else 0


def _effect(facts: ResourceFacts) -> str:
    if facts.allocatable:
        return f"{facts.allocatable} {facts.resource} are still allocatable, and pods that get them may fail."
    if facts.pod and facts.pod.held_by:
        return f"Until that is fixed, {facts.name} waits in Init."
    if facts.is_unnamed:
        return f"Until that is fixed, {facts.name} offers no devices."
    return f"No {facts.resource} is allocatable."
