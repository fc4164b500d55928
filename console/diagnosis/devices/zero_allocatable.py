"""Rules for a resource with nothing allocatable although its plugin runs."""

from msgspec.structs import replace

from console.diagnosis.devices.expectations import had_devices
from console.diagnosis.devices.registration import Connection, connection
from console.diagnosis.devices.resource_facts import ResourceFacts
from console.diagnosis.devices.verdict import NO_HARDWARE, Verdict
from console.diagnosis.devices.wrong_config import stale_config
from console.diagnosis.devices.wrong_count import shrunk, undiscovered, unhealthy
from console.model import codes
from console.model.findings import Evidence
from console.profiles import like
from console.state.history import fall
from console.state.peers import instance_type_of

FRESH_POD = 900
KUBELET_SOCKETS = "/var/lib/kubelet/device-plugins"


def judge_zero_allocatable(subject: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    link = connection(subject)
    if subject.capacity and link.registration != "not-registered":
        return _all_unhealthy(subject, sure=link.registration == "registered")

    connected = link.registration == "registered"
    never_had_any = not had_devices(subject) and not subject.outlived_kubelet
    # The SR-IOV plugin does not register a pool that was empty when it started.
    unscanned = never_had_any and (link.registration == "unknown" or subject.own_profile.serves_vfs)
    empty_pool = _left_out_as_empty(subject)
    if (connected or unscanned) and (short := shrunk(subject) or undiscovered(subject) or _surely_stale(subject)):
        return replace(short, registration=link.registration, evidence=[*short.evidence, *link.evidence])
    if link.registration == "not-registered" and not empty_pool:
        return _not_registered(subject, link, reasons)
    if connected or subject.signs or subject.complaint or empty_pool or (never_had_any and subject.site.kubelet_start):
        return _found_nothing(subject, link, reasons)
    return _cannot_tell(subject, reasons)


def _left_out_as_empty(subject: ResourceFacts) -> bool:
    """The plugin works, and did not register this resource because it found none of its devices."""
    profile = subject.own_profile
    if subject.outlived_kubelet:
        return False
    if profile.serves_vfs:
        return any(sign.names_resource for sign, _ in subject.signs)
    return bool(subject.live_siblings) and subject.resource not in profile.always and not had_devices(subject)


def _surely_stale(subject: ResourceFacts) -> Verdict | None:
    """A doubt about its configuration must not take the place of an alarm."""
    verdict = stale_config(subject)
    return verdict if verdict and verdict.alarming else None


def _all_unhealthy(subject: ResourceFacts, *, sure: bool) -> Verdict:
    wanted = subject.users or subject.resource in subject.state.waiting_for or fall(subject.history, "allocatable")
    optional = like(subject.resource, subject.profile.optional) and subject.resource not in subject.profile.always
    if optional and not wanted:
        return Verdict(
            "info", "The node does not have this optional feature.", "registered", "present", brief="not on this node"
        )
    if like(subject.resource, subject.profile.optional) and not wanted and _only_on_other_machines(subject):
        text = f"Only nodes of other instance types have a working {subject.resource}, and no pod waits for one."
        return Verdict("unknown", text, "registered", "present", brief="not on this node type")
    verdict = unhealthy(subject, sure=sure)
    assert verdict
    return verdict


def _only_on_other_machines(subject: ResourceFacts) -> bool:
    """As where virtual machines run on a pool of metal, and the other workers have no nested virtualization."""
    working = subject.state.census.working_on(subject.resource)
    own = instance_type_of(subject.node)
    return bool(own and working) and own not in working


def _not_registered(subject: ResourceFacts, link: Connection, reasons: list[Evidence]) -> Verdict:
    start, missed_restart = subject.site.kubelet_start, subject.outlived_kubelet
    in_registry = subject.plugin is not None and subject.plugin.mounts("plugins_registry")
    instead = _instead_of_restart(subject)
    verdict = Verdict(
        "critical",
        link.reason + _wrong_directory(subject),
        "not-registered",
        "missing" if missed_restart and not in_registry else "unknown",
        code=codes.PLUGIN_NOT_REGISTERED,
        identity=f"{subject.plugin_id}/never" if subject.capacity is None else subject.plugin_id,
        title=f"{subject.name} is not registered with the kubelet",
        brief="missed kubelet restart" if missed_restart else "plugin not registered",
        advice=instead or "Restart the plugin's pod. Running pods keep their devices. Do not restart the kubelet.",
        action=None if instead else "restart",
        evidence=[*([start] if start else []), *subject.pod_evidence(), *link.evidence, *reasons],
        since=start.at if start and missed_restart else 0,
    )
    if subject.capacity is not None or reasons:
        return verdict
    # It has never had a key here, and nothing says that it should: a plugin on a node without the hardware.
    return replace(
        verdict.with_note(NO_HARDWARE),
        status="info",
        identity=f"{subject.plugin_id}/no-hardware",
        brief="no sign of hardware",
        advice=f"Nothing to do, unless the node does have such devices. If so: {verdict.advice}",
        action=None,
    )


def _instead_of_restart(subject: ResourceFacts) -> str:
    """The advice, where a restart would not help."""
    if _wrong_directory(subject):
        why = "The kubelet listens there, even with another --root-dir."
        return f"Set the DaemonSet's hostPath to {KUBELET_SOCKETS}. {why}"
    # A plugin that has never found a device here has lost nothing that a restart could bring back.
    if subject.capacity is None and subject.profile.driver_advice and not (subject.outlived_kubelet or subject.signs):
        return subject.profile.driver_advice
    if _restarted_in_vain(subject):
        return "A restart has not helped. Look for the error in the kubelet's journal: journalctl -u kubelet."
    return ""


def _wrong_directory(subject: ResourceFacts) -> str:
    """Another path can be a link to the right one, so it is suspect only for a plugin that has never registered."""
    paths = [path for path in subject.plugin.access.paths if path.endswith("/device-plugins")] if subject.plugin else []
    is_suspect = paths and KUBELET_SOCKETS not in paths and subject.capacity is None
    return f" The pod mounts {paths[0]}." if is_suspect else ""


def _restarted_in_vain(subject: ResourceFacts) -> bool:
    pod = subject.pod
    if pod is None or subject.outlived_kubelet:
        return False
    # Only a pod that the failed restart itself made, and not the node's other plugins.
    if 0 <= subject.state.failed_restarts.get(subject.node.name, 0) - pod.created < FRESH_POD:
        return True
    lost = fall(subject.history, "allocatable")
    replaced = (lost and lost[1] < pod.created) or any(holder.created < pod.created for holder in subject.holders)
    return bool(replaced) and subject.now.before(pod.created + FRESH_POD)


def _found_nothing(subject: ResourceFacts, link: Connection, reasons: list[Evidence]) -> Verdict:
    sure = link.registration == "registered"
    # Where its other resources work, the fault is this one's alone.
    what, whose = (subject.resource,) * 2 if subject.live_siblings else ("devices", subject.plugin_id)
    found = "is registered but found" if sure else "found" if subject.signs else "seems to have found"
    unexpected = "" if reasons else f" {NO_HARDWARE} The console's probe can look for VFs."
    return Verdict(
        "info" if not reasons else "critical" if subject.signs else "warning",
        f"{subject.name} {found} no {what}.{unexpected}",
        link.registration,
        "present" if sure else "unknown",
        code=codes.DEVICES_UNDISCOVERED,
        identity=f"{whose}/{'none-found' if reasons else 'no-hardware'}",
        title=f"{subject.name} has found no {what}",
        brief="plugin found no devices" if reasons else "no sign of hardware",
        advice="If the node has the hardware, check its driver and the plugin's configuration, then rescan.",
        action="rescan",
        evidence=[*subject.pod_evidence(), *link.evidence, *reasons],
    )


def _cannot_tell(subject: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    if subject.lists_zero_anywhere and not reasons:
        return Verdict(
            "unknown",
            f"{subject.name} advertises no devices. No label or pod shows whether this node has any.",
            reads=tuple(subject.candidate_pods),
            brief="no devices advertised",
        )
    error = f" ({subject.metrics.error})" if subject.metrics and subject.metrics.error else ""
    return Verdict(
        "critical" if had_devices(subject) else "warning",
        f"{subject.name} is Running but advertises no {subject.resource}. It either lost the kubelet or found no "
        f"devices. The console's probe, or the kubelet's metrics{error}, would tell which.",
        brief="no devices advertised",
        code=codes.DEVICES_LOST,
        identity=f"{subject.resource}/silent-plugin",
        title=f"{subject.name} is Running but advertises no {subject.resource}",
        advice="Run the probe (P, or check --probe). If the socket is gone, restart the plugin.",
        action="probe",
        evidence=[*subject.pod_evidence(), *reasons],
    )
