"""Rules for a plugin that runs on another configuration than it should."""

from itertools import pairwise

from console.diagnosis.devices.configuration import is_named
from console.diagnosis.devices.resource_facts import ResourceFacts
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.containers import in_crash_loop
from console.diagnosis.health.pod_symptom import symptom_of
from console.model import codes
from console.model.findings import Evidence
from console.profiles import like
from console.text import clock


def stale_config(subject: ResourceFacts) -> Verdict | None:
    newer = [change for change in subject.config_changes if 0 < subject.started < change.at]
    if not newer or subject.last_scan >= newer[0].at:
        return None
    change = newer[0]
    if any(new.at > change.at and new.capacity > old.capacity > 0 for old, new in pairwise(subject.history)):
        return None  # it has found more since, so something made it read the change
    dropped = subject.configured_names and not is_named(subject.resource, subject.configured_names)
    reads_once, is_real = subject.own_profile.reads_config_once, bool(change.sure or dropped)
    reads = f"The plugin {'reads' if reads_once else 'may read'} its configuration only at start."
    doubt = "" if is_real else " The change may not affect this node."
    return Verdict(
        "warning" if reads_once and is_real else "info",
        f"ConfigMap {change.config_map} changed at {clock(change.at)}, after {subject.name} started. {reads}{doubt}",
        "registered" if subject.capacity else "unknown",
        "present" if subject.capacity else "unknown",
        code=codes.CONFIG_STALE,
        identity=subject.plugin_id,
        title=f"{subject.name} {'runs' if is_real else 'may run'} with an old configuration",
        brief="old configuration" if is_real else "ConfigMap changed",
        advice="Check whether pods hold devices that the change affects, then restart the plugin.",
        action="restart",
        evidence=[Evidence("configmaps", change.at, f"{change.config_map} changed."), *subject.pod_evidence()],
        since=change.at,
    )


def sidecar_down(subject: ResourceFacts) -> Verdict | None:
    """The sidecar hands the plugin the configuration that the node's label chooses. Without it, the default stays."""
    pod, profile = subject.pod, subject.own_profile
    if pod is None or (chosen := subject.node.labels.get(profile.config_label)) is None:
        return None
    for sidecar in pod.containers:
        if like(sidecar.name, profile.config_containers) and in_crash_loop(sidecar, subject.now):
            symptom = symptom_of(subject.state, subject.family, pod, sidecar)
            label = f"{profile.config_label}={chosen}"
            verdict = Verdict(
                "warning",
                "",
                "registered",
                "present",
                code=codes.CONFIG_STALE,
                identity=f"{subject.plugin_id}/sidecar",
                title=f"The configuration sidecar of {subject.name} keeps crashing",
                brief="sidecar crash-loops",
                advice=symptom.advice(f"Check that the plugin's ConfigMap has the key {chosen}, and that it is valid."),
            )
            impact = f"The plugin may not have applied {label}."
            return verdict.blaming(symptom, symptom.account("The configuration sidecar").with_impact(impact))
    return None
