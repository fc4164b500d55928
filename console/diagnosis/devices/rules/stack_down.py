"""Rules that blame something beneath the plugin."""

from msgspec.structs import replace

from console.diagnosis.devices.facts.nearby import lasting_symptom
from console.diagnosis.devices.facts.operators import operators_of
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.stack import Fault, Stack
from console.diagnosis.devices.hardware.physical import is_exporter
from console.diagnosis.devices.rules.plugin_down import why_absent
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.log_lines import explanation, is_error
from console.diagnosis.health.quotes import log_of, quoted, sign_of, signed_lines
from console.model import codes
from console.model.findings import Evidence
from console.model.workloads import Pod

MOST_AGENTS = 2
_CHECK_THE_POLICY = (
    "The daemon raised this error as it applied the SriovNetworkNodePolicy. Check the policy against the card."
)
_OF_A_SILENT_PLUGIN = (codes.PLUGIN_DOWN, codes.PLUGIN_NOT_REGISTERED, codes.DEVICES_UNDISCOVERED, codes.DEVICES_LOST)
_NO_RESTART = "A plugin restart cannot help."


def link_down(facts: ResourceFacts, fault: Fault, above: Verdict) -> Verdict:
    """Returns the verdict that blames a broken part of the stack. `above` is the verdict of the plugin's own rules."""
    link, symptom = fault.link, fault.symptom
    verdict = _blaming_stack(facts, above, fault.profile.name, link.name)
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
        replace(_blaming_stack(facts, above, "sriov", "sync"), broken_link="config-daemon"),
        "The SR-IOV config daemon could not configure the VFs",
    )
    return replace(
        verdict.with_note(more),
        title=title,
        brief="VF set-up failed",
        advice=f"{sign.advice if sign else _CHECK_THE_POLICY} Until then a rescan finds nothing.",
        evidence=[quote.evidence, *verdict.evidence],
        cause=quote._replace(sign=sign).cause(f"SriovNetworkNodeState {facts.node.name}", title),
        reads=tuple(daemons[:1]),
    )


def _daemons_error(facts: ResourceFacts, daemons: list[Pod]) -> str:
    """Returns the error in the SR-IOV config daemon's log, which often says more than the node state's status."""
    log = log_of(facts.state, daemons[0]) if daemons else None
    errors = [line for line in log.current if is_error(line)] if log else []
    return next((line for _, line in signed_lines(errors, facts.family)), explanation(errors))


def operator_down(facts: ResourceFacts, above: Verdict) -> Verdict | None:
    """Returns the verdict for a plugin that has no pod because its operator cannot, or will not, install it."""
    if facts.allocatable or facts.pod or facts.is_placed:
        return None
    for operator in operators_of(facts.state, facts.family, facts.now):
        if found := operator.fault() or (operator.idleness() if above.alarming else None):
            who, symptom = found
            verdict = _blaming_stack(facts, above, operator.profile.name, "operator")
            return replace(
                verdict.blaming(symptom, symptom.account(who).with_impact("So the node has no plugin.")),
                title=f"{who} {symptom.state}, so {facts.resource} is missing",
                brief=f"operator: {symptom.brief}",
                advice=symptom.advice(),
            )
        if above.code == codes.PLUGIN_MISSING and not facts.daemonset:
            return replace(above, advice=operator.where_to_look)
    return None


def with_agents(facts: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict:
    """Accounts for the pods that fail beside the plugin, where the stack itself holds.

    A pod that no profile lists is the cause where neither an error of the plugin nor a kubelet restart is.
    """
    agents = facts.node_facts.failing_agents
    symptoms = list(filter(None, (lasting_symptom(facts.state, facts.family, pod, facts.now) for pod in agents)))
    # A pod that only waits in an init container is an effect of whatever it waits for.
    symptoms = [each for each in symptoms if each.kind != "init"]
    has_own_error = (verdict.cause or facts.symptom) and not _only_waits(facts)
    is_unexplained = not (facts.allocatable or facts.outlived_kubelet or has_own_error)
    unlisted = (each for each in symptoms if each.pod.agent and not stack.describes(each.pod))
    suspects = [each for each in unlisted if not is_exporter(facts.family, each.pod)]
    if suspects and is_unexplained and verdict.code in _OF_A_SILENT_PLUGIN:
        symptoms.remove(symptom := suspects[0])
        blamed = _blaming_stack(facts, verdict, symptom.pod.namespace, symptom.pod.workload)
        likely = f"{facts.name} has no error of its own, and most likely depends on that pod."
        verdict = replace(
            blamed.blaming(symptom, symptom.account(symptom.pod.name).with_impact(likely)),
            title=f"{symptom.pod.workload} {symptom.state} beside {facts.name}",
            brief=f"{symptom.pod.workload} {symptom.brief}",
            advice=f"{symptom.advice()} {_NO_RESTART}",
            reads=(symptom.pod, *filter(None, [facts.pod])),
        )
    for symptom in symptoms[:MOST_AGENTS] if verdict.alarming else ():
        verdict = replace(
            verdict.with_note(f"Also on this node, {symptom.account(symptom.pod.name)}"),
            evidence=[*verdict.evidence, *symptom.evidence],
            reads=(*(verdict.reads or filter(None, [facts.pod])), symptom.pod),
        )
    return verdict


def _only_waits(facts: ResourceFacts) -> bool:
    return facts.symptom is not None and facts.symptom.kind == "init"


def _blaming_stack(facts: ResourceFacts, above: Verdict, stack: str, link: str) -> Verdict:
    evidence: list[Evidence] = [*facts.pod_evidence(), *(each for each in above.evidence if each.source == "nodes")]
    return Verdict(
        "warning" if facts.allocatable else "critical",
        "",
        above.registration,
        above.socket,
        code=codes.DRIVER_STACK_DOWN,
        identity=f"{stack}/{link}",
        broken_link=link,
        evidence=evidence,
    )


def _held_since(facts: ResourceFacts) -> float:
    return facts.pod.held_by.running_since if facts.pod and facts.pod.held_by else 0


def _effect(facts: ResourceFacts) -> str:
    if facts.allocatable:
        return f"{facts.allocatable} {facts.resource} are still allocatable, and pods that get them may fail."
    if facts.pod and facts.pod.held_by:
        return f"Meanwhile {facts.name} waits in Init."
    if facts.is_unnamed:
        return f"Meanwhile {facts.name} offers no devices."
    return f"No {facts.resource} is allocatable."
