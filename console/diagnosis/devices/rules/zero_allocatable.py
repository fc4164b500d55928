"""Rules for a resource with nothing allocatable although its plugin runs."""

from msgspec.structs import replace

from console.diagnosis.devices.facts.expectations import had_devices
from console.diagnosis.devices.facts.registration import Connection, connection
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.rules.wrong_config import stale_config
from console.diagnosis.devices.rules.wrong_count import shrunk, undiscovered, unhealthy
from console.diagnosis.devices.verdict import NO_HARDWARE, Verdict
from console.model import codes
from console.model.findings import Evidence
from console.profiles import like
from console.state.history import fall
from console.state.peers import instance_type_of

FRESH_POD = 900
KUBELET_SOCKETS = "/var/lib/kubelet/device-plugins"


def judge_zero_allocatable(facts: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    link = connection(facts)
    if facts.capacity and link.registration != "not-registered":
        return _all_unhealthy(facts, sure=link.registration == "registered")

    connected = link.registration == "registered"
    never_had_any = not had_devices(facts) and not facts.outlived_kubelet
    # The SR-IOV plugin does not register a pool that was empty when it started.
    unscanned = never_had_any and (link.registration == "unknown" or facts.own_profile.serves_vfs)
    empty_pool = _left_out_as_empty(facts)
    if (connected or unscanned) and (short := shrunk(facts) or undiscovered(facts) or _surely_stale(facts)):
        return replace(short, registration=link.registration, evidence=[*short.evidence, *link.evidence])
    if link.registration == "not-registered" and not empty_pool:
        return _not_registered(facts, link, reasons)
    if connected or facts.signs or facts.complaint or empty_pool or (never_had_any and facts.node_facts.kubelet_start):
        return _found_nothing(facts, link, reasons)
    return _cannot_tell(facts, reasons)


def _left_out_as_empty(facts: ResourceFacts) -> bool:
    """Whether the plugin works, and did not register this resource only because it found none of the devices."""
    profile = facts.own_profile
    if facts.outlived_kubelet:
        return False
    if profile.serves_vfs:
        return any(sign.names_resource for sign, _ in facts.signs)
    return bool(facts.live_siblings) and facts.resource not in profile.always and not had_devices(facts)


def _surely_stale(facts: ResourceFacts) -> Verdict | None:
    """Returns the verdict for an outdated configuration only if that is an alarm, so a doubt hides no other alarm."""
    verdict = stale_config(facts)
    return verdict if verdict and verdict.alarming else None


def _all_unhealthy(facts: ResourceFacts, *, sure: bool) -> Verdict:
    wanted = facts.users or facts.resource in facts.state.waiting_for or fall(facts.history, "allocatable")
    optional = like(facts.resource, facts.profile.optional) and facts.resource not in facts.profile.always
    if optional and not wanted:
        return Verdict(
            "info", "The node does not have this optional feature.", "registered", "present", brief="not on this node"
        )
    if like(facts.resource, facts.profile.optional) and not wanted and _only_on_other_machines(facts):
        text = f"Only nodes of other instance types have a working {facts.resource}, and no pod waits for one."
        return Verdict("unknown", text, "registered", "present", brief="not on this node type")
    verdict = unhealthy(facts, sure=sure)
    assert verdict
    return verdict


def _only_on_other_machines(facts: ResourceFacts) -> bool:
    """Whether the resource works only on other instance types, as KVM does where only some pools are bare metal."""
    working = facts.state.census.working_on(facts.resource)
    own = instance_type_of(facts.node)
    return bool(own and working) and own not in working


def _not_registered(facts: ResourceFacts, link: Connection, reasons: list[Evidence]) -> Verdict:
    start, missed_restart = facts.node_facts.kubelet_start, facts.outlived_kubelet
    in_registry = facts.plugin is not None and facts.plugin.mounts("plugins_registry")
    instead = _instead_of_restart(facts)
    verdict = Verdict(
        "critical",
        link.reason + _wrong_directory(facts),
        "not-registered",
        "missing" if missed_restart and not in_registry else "unknown",
        code=codes.PLUGIN_NOT_REGISTERED,
        identity=f"{facts.plugin_id}/never" if facts.capacity is None else facts.plugin_id,
        title=f"{facts.name} is not registered with the kubelet",
        brief="missed kubelet restart" if missed_restart else "plugin not registered",
        advice=instead or "Restart the plugin's pod. Running pods keep their devices. Do not restart the kubelet.",
        action=None if instead else "restart",
        evidence=[*([start] if start else []), *facts.pod_evidence(), *link.evidence, *reasons],
        since=start.at if start and missed_restart else 0,
    )
    if facts.capacity is not None or reasons:
        return verdict
    # It has never had a key here, and nothing says that it should: a plugin on a node without the hardware.
    return replace(
        verdict.with_note(NO_HARDWARE),
        status="info",
        identity=f"{facts.plugin_id}/no-hardware",
        brief="no sign of hardware",
        advice=f"Nothing to do, unless the node does have such devices. If so: {verdict.advice}",
        action=None,
    )


def _instead_of_restart(facts: ResourceFacts) -> str:
    """Returns the advice for an unregistered plugin that a restart would not help, or "" if a restart is the step."""
    if _wrong_directory(facts):
        why = "The kubelet listens there, even with another --root-dir."
        return f"Set the DaemonSet's hostPath to {KUBELET_SOCKETS}. {why}"
    # A plugin that has never found a device here has lost nothing that a restart could bring back.
    if facts.capacity is None and facts.profile.driver_advice and not (facts.outlived_kubelet or facts.signs):
        return facts.profile.driver_advice
    if facts.capacity is None and not (facts.outlived_kubelet or facts.holders) and _registers_nowhere(facts):
        return (
            "The plugin has registered on none of its nodes, so a restart is unlikely to help. Read its log, and check "
            "the device's driver and the directory in which the plugin makes its socket."
        )
    if _restarted_in_vain(facts):
        return "A restart has not helped. Look for the error in the kubelet's journal: journalctl -u kubelet."
    return ""


def _registers_nowhere(facts: ResourceFacts) -> bool:
    """Whether the plugin is on several nodes, and no node lists a resource that could be the plugin's."""
    served = facts.node_facts.assign(sorted(facts.state.census.resources), dra=False)
    is_on_several = facts.daemonset is not None and facts.daemonset.desired > 1
    return is_on_several and not any(facts.plugin in plugins for plugins in served.values())


def _wrong_directory(facts: ResourceFacts) -> str:
    """Returns a sentence if a plugin that has never registered mounts an unusual device-plugins directory, or ""."""
    paths = [path for path in facts.plugin.access.paths if path.endswith("/device-plugins")] if facts.plugin else []
    is_suspect = paths and KUBELET_SOCKETS not in paths and facts.capacity is None
    return f" The pod mounts {paths[0]}." if is_suspect else ""


def _restarted_in_vain(facts: ResourceFacts) -> bool:
    pod = facts.pod
    if pod is None or facts.outlived_kubelet:
        return False
    # Only a pod that the failed restart itself made, and not the node's other plugins.
    if 0 <= facts.state.seen.failed_restarts.get(facts.node.name, 0) - pod.created < FRESH_POD:
        return True
    lost = fall(facts.history, "allocatable")
    replaced = (lost and lost[1] < pod.created) or any(holder.created < pod.created for holder in facts.holders)
    return bool(replaced) and facts.now.before(pod.created + FRESH_POD)


def _found_nothing(facts: ResourceFacts, link: Connection, reasons: list[Evidence]) -> Verdict:
    sure = link.registration == "registered"
    # Where its other resources work, the fault is this one's alone.
    what, whose = (facts.resource,) * 2 if facts.live_siblings else ("devices", facts.plugin_id)
    found = "is registered but found" if sure else "found" if facts.signs else "seems to have found"
    unexpected = "" if reasons else f" {NO_HARDWARE} The console's probe can look for VFs."
    return Verdict(
        "info" if not reasons else "critical" if facts.signs else "warning",
        f"{facts.name} {found} no {what}.{unexpected}",
        link.registration,
        "present" if sure else "unknown",
        code=codes.DEVICES_UNDISCOVERED,
        identity=f"{whose}/{'none-found' if reasons else 'no-hardware'}",
        title=f"{facts.name} has found no {what}",
        brief="plugin found no devices" if reasons else "no sign of hardware",
        advice="If the node has the hardware, check its driver and the plugin's configuration, then rescan.",
        action="rescan",
        evidence=[*facts.pod_evidence(), *link.evidence, *reasons],
    )


def _cannot_tell(facts: ResourceFacts, reasons: list[Evidence]) -> Verdict:
    if facts.lists_zero_anywhere and not reasons:
        return Verdict(
            "unknown",
            f"{facts.name} advertises no devices. No label or pod shows whether this node has any.",
            reads=tuple(facts.candidate_pods),
            brief="no devices advertised",
        )
    error = f" ({facts.metrics.error})" if facts.metrics and facts.metrics.error else ""
    return Verdict(
        "critical" if had_devices(facts) else "warning",
        f"{facts.name} is Running but advertises no {facts.resource}. It either lost the kubelet or found no "
        f"devices. The console's probe, or the kubelet's metrics{error}, would tell which.",
        brief="no devices advertised",
        code=codes.DEVICES_LOST,
        identity=f"{facts.resource}/silent-plugin",
        title=f"{facts.name} is Running but advertises no {facts.resource}",
        advice="Run the probe (P, or check --probe). If the socket is gone, restart the plugin.",
        action="probe",
        evidence=[*facts.pod_evidence(), *reasons],
    )
