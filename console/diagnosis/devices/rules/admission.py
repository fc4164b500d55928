"""Pods that the kubelet refused."""

from typing import NamedTuple

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.health.quotes import sign_of
from console.model import codes
from console.model.findings import Account, Cause, Device, Evidence, Finding, Severity
from console.model.workloads import Pod
from console.text.phrases import count

RECENT = 300
READMISSION = 120


class _Refusal(NamedTuple):
    name: str
    text: str
    advice: str
    at_fault: str = ""
    """Who is at fault ("node", "job" or "cluster"), or "" if the error alone does not say."""


_NO_PLUGIN = "Fix the plugin first, or cordon the node so that no more pods are sent here."
_FULL = "Look for pods that were placed without the scheduler, or that are slow to end."
# By a fragment of the kubelet's message.
_REFUSALS = {
    "maximum request size": _Refusal(
        "request-too-large",
        "a pod may ask for only one replica of a shared device",
        "Have the job ask for one. The node is fine.",
        "job",
    ),
    "Topology locality": _Refusal(
        "topology",
        "enough devices are free, but not on one NUMA node, which the scheduler cannot see",
        "Request fewer devices per pod, or cordon the node until some are freed. Until then, Failed pods pile up.",
    ),
    "didn't have enough resource": _Refusal("out-of", "they asked for more than was free", _FULL),
    "GPU is lost": _Refusal(
        "device-lost", "one lost GPU makes the plugin fail for all", "Cordon, drain and reboot the node.", "node"
    ),
    "no healthy devices present": _Refusal("none-healthy", "the resource had no healthy device", _NO_PLUGIN),
    "cannot allocate unregistered device": _Refusal(
        "unregistered", "the kubelet did not know the resource", _NO_PLUGIN
    ),
    "previously allocated devices are no longer healthy": _Refusal(
        "held-unhealthy", "a device that the pod held was not healthy", _NO_PLUGIN
    ),
    "requested number of devices unavailable": _Refusal(
        "none-free", "the scheduler and the kubelet disagree on how many are free", _FULL
    ),
    "rpc ": _Refusal(
        "plugin-error",
        "the plugin answers with errors",
        "The plugin raised this error as it allocated a device. Read the plugin's log, then restart it.",
    ),
    "failed to write checkpoint file": _Refusal(
        "checkpoint", "it cannot write its checkpoint file", "Check the node's disk, not its devices."
    ),
}
_UNKNOWN = _Refusal(
    "unknown",
    "it could not allocate their devices",
    "The kubelet's device manager raised this error. Read the kubelet's journal on the node.",
)
_LEAKED = _REFUSALS["requested number of devices unavailable"]._replace(
    advice="The kubelet still counts devices as in use by pods that are gone, as after a forced deletion. "
    "Drain the node, and then restart the kubelet."
)
_KUBELET_RESTART = _Refusal(
    "kubelet-restart",
    "it restarted and admitted its pods again before the plugin was back",
    "This is not a hardware fault. Recreate the pods. Another kubelet restart can kill more of them.",
    "cluster",
)


def admission_failures(facts: ResourceFacts) -> Finding | None:
    refused = [pod for pod in facts.users if pod.refused and _is_about(pod, facts.resource)]
    if not refused:
        return None
    latest = max(refused, key=lambda pod: pod.failed_at)
    start = facts.node_facts.kubelet_start
    if start and _by_kubelet_restart(latest, start.at):
        cause, ongoing = _KUBELET_RESTART, facts.now.before(max(latest.failed_at, start.at) + RECENT)
    else:
        cause = _cause_of(latest, facts)
        # The counts show that the plugin is back. Any other cause is over only once a later pod has got its device.
        is_repaired = cause.advice == _NO_PLUGIN and facts.allocatable and facts.started > latest.failed_at
        is_the_jobs = cause.at_fault == "job" and not facts.now.before(latest.failed_at + RECENT)
        ongoing = not (is_repaired or is_the_jobs or _has_served_since(facts, latest))
    severity: Severity = "warning" if ongoing else "info"
    text = f"The kubelet refused {count(len(refused), 'pod')}, because {cause.text}."
    needs_quote = cause.name in ("plugin-error", _UNKNOWN.name)
    return Finding(
        id=f"{codes.ADMISSION_FAILURES}/{cause.name}",
        code=codes.ADMISSION_FAILURES,
        severity=severity,
        title=f"The kubelet {'is refusing' if ongoing else 'earlier refused'} pods that ask for devices",
        account=Account(text, Cause(f"Pod {latest.key}", latest.message, "The refusal says" * needs_quote)).with_note(
            _whose(refused, cause)
        ),
        advice=cause.advice if ongoing else "The refusals have stopped. You can delete the Failed pods.",
        action="cordon" if ongoing and (not facts.allocatable or _is_the_nodes(refused, cause)) else None,
        since=min(pod.failed_at for pod in refused),
        nodes=(facts.node.name,),
        resources=(facts.resource,),
        starved=tuple(pod.key for pod in refused),
        evidence=(Evidence("pods", latest.failed_at, f"{latest.key}: {latest.message}"),),
    )


def _has_served_since(facts: ResourceFacts, refused: Pod) -> bool:
    served = [pod.placed or pod.created for pod in facts.users if pod.has_started]
    if (test := facts.state.tests_on(facts.node.name).get(facts.resource)) and test.passed:
        served.append(test.at)
    return max([facts.state.seen.served.get(facts.node.name, 0), *served]) >= (refused.placed or refused.created)


def _by_kubelet_restart(pod: Pod, started: float) -> bool:
    """Whether the pod was refused by a starting kubelet, which may admit pods again before the plugin is back."""
    was_there = pod.created < started and (bool(pod.containers) or pod.failed_at >= started)
    return was_there and pod.failed_at < started + READMISSION


def _refusal_in(message: str) -> _Refusal:
    return next((cause for fragment, cause in _REFUSALS.items() if fragment in message), _UNKNOWN)


def refusal_advice(message: str) -> str:
    return _refusal_in(message).advice


def is_about_the_request(message: str) -> bool:
    """Whether the kubelet refused a pod for how many devices the pod asked for, and not for a fault."""
    return _refusal_in(message).name in ("request-too-large", "topology", "out-of", "none-free")


def _cause_of(pod: Pod, facts: ResourceFacts) -> _Refusal:
    cause = _refusal_in(pod.message)
    if cause.name in ("plugin-error", _UNKNOWN.name) and (sign := sign_of(pod.message, facts.family)) and sign.advice:
        text = f"{cause.text}. {sign.meaning.removesuffix('.')}"
        return cause._replace(text=text, advice=sign.advice, at_fault=sign.at_fault)
    free = (facts.allocatable or 0) - facts.in_use
    return _LEAKED if cause.name == _LEAKED.name and free >= facts.amount([pod]) else cause


def _is_the_nodes(refused: list[Pod], cause: _Refusal) -> bool:
    return cause.at_fault == "node" if cause.at_fault else len({pod.job_key for pod in refused}) > 1


def _whose(refused: list[Pod], cause: _Refusal) -> str:
    if cause.at_fault:
        return "The job is at fault, not the node." if cause.at_fault == "job" else ""
    return "The node is at fault: it refused the pods of several jobs." if _is_the_nodes(refused, cause) else ""


def _is_about(pod: Pod, resource: str) -> bool:
    named = [name for name in pod.requests or () if name in pod.message]
    return not named or resource in named


def is_effect_of(refusals: Finding, row: Device) -> bool:
    """Whether the row's own fault explains the refusals. The row's finding then lists the refused pods."""
    return row.has_own_fault and (not row.allocatable or refusals.id.endswith(_REFUSALS["GPU is lost"].name))
