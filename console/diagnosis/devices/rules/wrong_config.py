"""Rules for a plugin that runs on another configuration than it should."""

from itertools import pairwise

from console.diagnosis.devices.facts.configuration import is_named
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.containers import in_crash_loop
from console.diagnosis.health.pod_symptom import symptom_of
from console.model import codes
from console.model.findings import Evidence
from console.profiles import like
from console.text.phrases import clock


def stale_config(facts: ResourceFacts) -> Verdict | None:
    newer = [change for change in facts.config_changes if 0 < facts.started < change.at]
    if not newer or facts.last_scan >= newer[0].at:
        return None
    change = newer[0]
    if any(new.at > change.at and new.capacity > old.capacity > 0 for old, new in pairwise(facts.history)):
        return None  # it has found more since, so something made it read the change
    dropped = facts.configured_names and not is_named(facts.resource, facts.configured_names)
    reads_once, is_real = facts.own_profile.reads_config_once, bool(change.sure or dropped)
    reads = f"The plugin {'reads' if reads_once else 'may read'} its configuration only at start."
    doubt = "" if is_real else " The change may not affect this node."
    return Verdict(
        "warning" if reads_once and is_real else "info",
        f"ConfigMap {change.config_map} changed at {clock(change.at)}, after {facts.name} started. {reads}{doubt}",
        "registered" if facts.capacity else "unknown",
        "present" if facts.capacity else "unknown",
        code=codes.CONFIG_STALE,
        identity=facts.plugin_id,
        title=f"{facts.name} {'runs' if is_real else 'may run'} with an old configuration",
        brief="old configuration" if is_real else "ConfigMap changed",
        advice="Check whether pods hold devices that the change affects, then restart the plugin.",
        action="restart",
        evidence=[Evidence("configmaps", change.at, f"{change.config_map} changed."), *facts.pod_evidence()],
        since=change.at,
    )


def sidecar_down(facts: ResourceFacts) -> Verdict | None:
    """Returns a verdict if the sidecar that applies the node's chosen configuration to the plugin keeps crashing."""
    pod, profile = facts.pod, facts.own_profile
    if pod is None or (chosen := facts.node.labels.get(profile.config_label)) is None:
        return None
    for sidecar in pod.containers:
        if like(sidecar.name, profile.config_containers) and in_crash_loop(sidecar, facts.now):
            symptom = symptom_of(facts.state, facts.family, pod, sidecar)
            label = f"{profile.config_label}={chosen}"
            verdict = Verdict(
                "warning",
                "",
                "registered",
                "present",
                code=codes.CONFIG_STALE,
                identity=f"{facts.plugin_id}/sidecar",
                title=f"The configuration sidecar of {facts.name} keeps crashing",
                brief="sidecar crash-loops",
                advice=symptom.advice(f"Check that the plugin's ConfigMap has the key {chosen}, and that it is valid."),
            )
            impact = f"The plugin may not have applied {label}."
            return verdict.blaming(symptom, symptom.account("The configuration sidecar").with_impact(impact))
    return None
