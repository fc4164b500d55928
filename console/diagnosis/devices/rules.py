"""The order in which a device plugin's rules are asked, and the waits that prevent false alarms."""

from msgspec.structs import replace

from console.diagnosis.devices.configuration import is_named
from console.diagnosis.devices.expectations import expected, had_devices, plausible
from console.diagnosis.devices.plugin_down import plugin_down, plugin_missing, plugin_unseen, redundant
from console.diagnosis.devices.registration import ENDPOINT_GRACE
from console.diagnosis.devices.resource_facts import PLUGIN_GRACE, ResourceFacts
from console.diagnosis.devices.stack import JOIN_GRACE
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.devices.walk import walk
from console.diagnosis.devices.wrong_count import DROP_GRACE, judge_count
from console.diagnosis.devices.zero_allocatable import judge_zero_allocatable
from console.model import codes
from console.model.findings import Evidence
from console.model.nodes import DeviceClass
from console.model.selectors import parse_selector
from console.model.workloads import Pod
from console.profiles import like, selected
from console.text import clock, listing

KUBELET_GRACE = 25
KUBELET_GRACE_ONCE_OTHERS_ARE_BACK = 15
REPLACEMENT_GRACE = 15
POD_START_GRACE = 120
ROLLOUT_GRACE = 300
PAUSE = 1800
EVENTS_AFTER = 15
SHUT_DOWN = "node.cloudprovider.kubernetes.io/shutdown"


def judge(subject: ResourceFacts) -> Verdict:
    return walk(
        subject, lambda: not_ready(subject) or (_with_devices if subject.allocatable else _without_devices)(subject)
    )


def not_ready(subject: ResourceFacts) -> Verdict | None:
    node = subject.node
    if node.ready is not False:
        return None
    if subject.now.before(node.ready_changed + KUBELET_GRACE):
        return Verdict("settling", "The node has just become NotReady.", brief="just became NotReady")
    if node.ready_changed < node.created + 60 and subject.now.before(node.created + JOIN_GRACE):
        return Verdict("settling", "The node has just joined.", brief="node just joined")
    verdict = Verdict(
        "warning",
        f"The node is NotReady, so its device counts may be out of date. {node.ready_message}".strip(),
        code=codes.NODE_NOT_READY,
        title="The kubelet is NotReady, so device counts may be out of date",
        brief="node NotReady",
        advice="Bring the node back first: check its kubelet, container runtime and network.",
        evidence=[Evidence("conditions", node.ready_changed, f"Ready is not True. {node.ready_message}".strip())],
        since=node.ready_changed,
    )
    if (taint := next((each for each in node.taints if each.key == SHUT_DOWN), None)) is None:
        return verdict
    return replace(
        verdict,
        text="The cloud provider says that the node's machine is shut down, so its devices cannot be used.",
        identity="shut-down",
        title="The machine is shut down",
        brief="machine shut down",
        advice="Find out from the cloud what stopped the machine. An autoscaler may keep machines stopped.",
        evidence=[*verdict.evidence, Evidence("nodes", taint.added, f"The node has the taint {SHUT_DOWN}.")],
    )


def _with_devices(subject: ResourceFacts) -> Verdict:
    if subject.health and subject.health.standing == "failing":
        lag = Evidence("nodes", 0, "The kubelet updates the node's counts every 10 s.")
        return redundant(subject) or plugin_down(subject, [lag])
    return judge_count(subject)


def _without_devices(subject: ResourceFacts) -> Verdict:
    specific = expected(subject)
    if harmless := _on_purpose(subject, specific):
        return harmless
    reasons = specific or plausible(subject)
    if subject.capacity:
        reasons = reasons or [Evidence("nodes", 0, "The node still lists a capacity for the resource.")]
    health, symptom = subject.health, subject.symptom
    if symptom and symptom.lasting:
        return plugin_down(subject, reasons)
    failing = subject.is_failing
    if wait := _joining(subject) or (not failing and _settling(subject)):
        return Verdict(
            "settling",
            f"{wait} Waiting for the kubelet to report the devices.",
            reads=slow_to_start(subject),
            brief="waiting for devices",
        )
    if health:
        running = subject.started and not failing
        return judge_zero_allocatable(subject, reasons) if running else plugin_down(subject, reasons)
    return _without_a_pod(subject, reasons, is_expected=bool(specific))


def _without_a_pod(subject: ResourceFacts, reasons: list[Evidence], *, is_expected: bool) -> Verdict:
    namespace = subject.plugin.namespace if subject.plugin else ""
    if subject.candidate_pods or not subject.state.sources.covers("pods", namespace):
        return plugin_unseen(subject, reasons)
    has_a_known_plugin = subject.plugin or subject.profile.primary
    if subject.is_pod_due or is_expected or subject.capacity or (reasons and has_a_known_plugin):
        return plugin_missing(subject, reasons)
    if subject.hardware:
        return Verdict(
            "unknown",
            f"{subject.hardware.evidence.text} No plugin for {subject.resource} is installed, and no pod asks for any.",
            brief="no plugin installed",
        )
    return Verdict(
        "unknown", f"No plugin serves {subject.resource} on this node. That may be on purpose.", brief="no plugin"
    )


def slow_to_start(subject: ResourceFacts) -> tuple[Pod, ...]:
    """The plugin's pod, if its Events may already say that it never will."""
    pod, symptom = subject.pod, subject.symptom
    if not (pod and symptom and symptom.kind == "start"):
        return ()
    return () if subject.now.before(pod.created + EVENTS_AFTER) else (pod,)


def _on_purpose(subject: ResourceFacts, specific: list[Evidence]) -> Verdict | None:
    if like(subject.resource, subject.profile.unserved):
        return Verdict("info", f"{subject.resource} needs no plugin.", brief="needs no plugin")
    if label := _turned_off(subject):
        return _retired(subject, f"The label {label} turns the plugin off on this node.")
    if why := _left_to_dra(subject) or _renamed(subject):
        return _retired(subject, why)
    if specific or (subject.capacity and not subject.succeeded):
        return None
    if subject.live_siblings:
        return _replaced_by_sibling(subject)
    # The plugin shows nothing at all, and the blame belongs to the resource that it did serve.
    siblings = (ResourceFacts(subject.site, name, subject.candidates) for name in subject.siblings)
    if served := [sibling.resource for sibling in siblings if had_devices(sibling)]:
        return _retired(subject, f"{subject.name} last advertised {listing(served)} instead.")
    others = subject.site.stand_ins(subject.profile)
    has_found_nothing = subject.capacity == 0 and subject.started and not subject.outlived_kubelet
    if others and has_found_nothing:
        text = f"{subject.resource} is at 0. The node offers {listing(others)}, which may be the same devices."
        return Verdict("unknown", text, brief="maybe offered otherwise")
    return None


def _replaced_by_sibling(subject: ResourceFacts) -> Verdict | None:
    others = listing(subject.live_siblings)
    is_switchable = subject.profile.modes or subject.site.sriov
    if subject.resource in subject.state.waiting_for and not is_switchable:
        return None
    # Similar nodes offer both resources, so the other resource does not replace this one.
    offered = subject.state.peers.offered(subject.node.name)
    twins_offer_both = subject.twins_offer_it and offered.issuperset(subject.live_siblings)
    if twins_offer_both and not (is_switchable or subject.succeeded):
        return None
    # Another card's pool is no successor. The plugin's log may yet say that this pool is still configured.
    is_change_known = subject.site.sriov or subject.succeeded or subject.configured_names
    if subject.own_profile.serves_vfs and not is_change_known:
        if subject.signs:
            return None
        text = f"{subject.name} advertises {others} but not {subject.resource}. Check its ConfigMap."
        return Verdict("unknown", text, reads=tuple(subject.candidate_pods), brief="not advertised")
    return _retired(subject, f"{subject.name} advertises {others} instead.")


def _turned_off(subject: ResourceFacts) -> str:
    """By a person. An operator's pause is meant to end, and is judged as its work."""
    labels = subject.node.labels
    selectors = [text for profile in subject.family for text in profile.paused_labels]
    # The label turns off the operator's plugin, often to make room for another.
    is_another = subject.pod is not None and not subject.pod.deleted and subject.is_placed
    if subject.started or is_another or not (selector := selected(labels, selectors)):
        return ""
    key = parse_selector(selector)[0].key
    if any(mark.key == key for mark in subject.site.marks):
        return ""
    is_pause = labels.get(key, "").startswith("paused") and subject.history
    is_overdue = is_pause and not subject.now.before(subject.history[-1].at + PAUSE)
    return "" if is_overdue else f"{key}={labels.get(key, '')}"


def _left_to_dra(subject: ResourceFacts) -> str:
    site = subject.site
    if subject.candidate_pods or subject.is_pod_due:
        return ""
    mapped = any(each.extended_resource == subject.resource for each in subject.state.all(DeviceClass).values())
    if (driver := site.dra_instead_of(subject.resource)) and (mapped or not subject.holders):
        return f"The DRA driver {driver} has taken the plugin's place."
    if not subject.candidates and (mapped or site.dra_is_meant_for(subject.resource)):
        return "The cluster serves these devices through a DRA driver, and has no device plugin for them."
    return ""


def _renamed(subject: ResourceFacts) -> str:
    """Pods from before a rename go on holding the old name."""
    resource, live, names = subject.resource, subject.live_siblings, subject.configured_names
    if not (subject.started and live):
        return ""
    suffix = subject.profile.renamed_suffix
    for other in (resource + suffix, resource.removesuffix(suffix)) if suffix else ():
        if other in live and subject.node.allocatable.get(other):
            return f"{subject.name} now advertises the same devices under the name {other}."
    if names and not is_named(resource, names) and not _is_in_node_state(subject):
        return f"The configuration of {subject.name} no longer names {resource}. The plugin advertises {listing(live)}."
    return ""


def _is_in_node_state(subject: ResourceFacts) -> bool:
    return subject.site.sriov is not None and subject.resource.rpartition("/")[2] in subject.site.sriov.pools


def _retired(subject: ResourceFacts, why: str) -> Verdict:
    return Verdict(
        "info",
        f"{why} The node still lists the old name, with allocatable 0.",
        brief="no longer offered",
        code=codes.RESOURCE_RETIRED,
        identity=subject.resource,
        title=f"{subject.resource} is no longer offered",
        advice="Nothing to do.",
    )


def _joining(subject: ResourceFacts) -> str:
    """Only a resource that has never had devices here can be waiting for the node's first set-up."""
    born = subject.node.created
    # A node that is made again under its old name inherits the old one's pods, until they are collected.
    used = subject.drop or any(pod.created >= born for pod in subject.holders)
    has_missed_a_restart = subject.outlived_kubelet and subject.started >= born
    if subject.capacity or used or has_missed_a_restart:
        return ""
    if subject.capacity is None:
        grace = (
            max(profile.join_time for profile in (*subject.family, subject.profile)) if subject.started else JOIN_GRACE
        )
    elif subject.health and subject.health.standing != "starting":
        return ""
    else:
        grace = POD_START_GRACE
    return "The node has just joined." if subject.now.before(born + grace) else ""


def _settling(subject: ResourceFacts) -> str:
    now, start = subject.now, subject.site.kubelet_start
    others_are_back = any(subject.node.allocatable.values())
    if start and now.before(start.at + (KUBELET_GRACE_ONCE_OTHERS_ARE_BACK if others_are_back else KUBELET_GRACE)):
        return f"The kubelet started at {clock(start.at)}."
    if wait := _pod_is_coming(subject):
        return wait
    if now.before(subject.started + PLUGIN_GRACE):
        return "The plugin has just started."
    in_another_mode = subject.profile.modes and any(subject.node.allocatable.get(name) for name in subject.siblings)
    if subject.capacity and in_another_mode and now.before(subject.started + ENDPOINT_GRACE):
        return f"The plugin restarted and offers {listing(subject.live_siblings)}, so this name may be from before."
    # Only the fall of the last allocatable device starts a wait. A later fall of capacity is the same outage.
    last_change_took_all = len(subject.history) > 1 and subject.history[-2].allocatable
    if last_change_took_all and now.before(subject.history[-1].at + DROP_GRACE):
        return "Allocatable has just fallen to 0, which is normal for a moment when a kubelet or a plugin restarts."
    return ""


def _pod_is_coming(subject: ResourceFacts) -> str:
    now, pod, health, start = subject.now, subject.pod, subject.health, subject.site.kubelet_start
    if not (pod and health):
        is_due = subject.plugin and now.before(subject.awaited_since + REPLACEMENT_GRACE)
        return "The DaemonSet is about to create the plugin's pod." if is_due else ""
    if health.standing != "starting":
        return ""
    daemonset = subject.daemonset
    rolling = daemonset is not None and daemonset.updated < daemonset.desired
    if now.before(health.since + (ROLLOUT_GRACE if rolling else POD_START_GRACE)):
        return "The plugin's pod is starting."
    if start and pod.created < start.at < health.since and now.before(start.at + JOIN_GRACE):
        return "The node has rebooted, and the plugin is waiting for its driver."
    return ""
