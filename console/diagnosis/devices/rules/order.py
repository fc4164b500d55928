"""The order in which a device plugin's rules are asked, and the waits that prevent false alarms."""

from msgspec.structs import replace

from console.diagnosis.devices.facts.configuration import is_named
from console.diagnosis.devices.facts.expectations import expected, had_devices, plausible
from console.diagnosis.devices.facts.registration import ENDPOINT_GRACE
from console.diagnosis.devices.facts.resource_facts import PLUGIN_GRACE, ResourceFacts
from console.diagnosis.devices.facts.stack import JOIN_GRACE
from console.diagnosis.devices.rules.plugin_down import plugin_down, plugin_missing, plugin_unseen, redundant
from console.diagnosis.devices.rules.walk import walk
from console.diagnosis.devices.rules.wrong_count import DROP_GRACE, judge_count
from console.diagnosis.devices.rules.zero_allocatable import judge_zero_allocatable
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.statuses import refusal_of
from console.model import codes
from console.model.findings import Evidence
from console.model.nodes import DeviceClass, SilentKubelet
from console.model.selectors import parse_selector
from console.model.workloads import Pod
from console.profiles import like, selected, watched_kinds
from console.state.history import fall
from console.text.phrases import clock, duration, listing

KUBELET_GRACE = 25
KUBELET_GRACE_ONCE_OTHERS_ARE_BACK = 15
REPLACEMENT_GRACE = 15
POD_START_GRACE = 120
ROLLOUT_GRACE = 300
PAUSE = 1800
EVENTS_AFTER = 15
SHUT_DOWN = "node.cloudprovider.kubernetes.io/shutdown"


def judge(facts: ResourceFacts) -> Verdict:
    return walk(facts, lambda: not_ready(facts) or (_with_devices if facts.allocatable else _without_devices)(facts))


def not_ready(facts: ResourceFacts) -> Verdict | None:
    node = facts.node
    if node.ready is not False:
        return _kubelet_silent(facts)
    if facts.now.before(node.ready_changed + KUBELET_GRACE):
        return Verdict("settling", "The node has just become NotReady.", brief="just became NotReady")
    if node.ready_changed < node.created + 60 and facts.now.before(node.created + JOIN_GRACE):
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


def _kubelet_silent(facts: ResourceFacts) -> Verdict | None:
    silent, start = facts.state.get(SilentKubelet, facts.node.name), facts.node_facts.kubelet_start
    if silent is None or max(facts.node.ready_changed, start.at if start else 0) > silent.renewed:
        return None
    text = f"The kubelet last renewed its Lease {duration(silent.at - silent.renewed)} before the console looked."
    return Verdict(
        "warning",
        f"{text} The node still says Ready, so its device counts may be out of date.",
        code=codes.NODE_NOT_READY,
        identity="silent",
        title="The kubelet has stopped renewing its Lease",
        brief="kubelet is silent",
        advice="Check the node's kubelet, network and clock. If the node stays Ready, check the controller-manager.",
        evidence=[Evidence("leases", silent.renewed, "The kubelet renewed its Lease.")],
        since=silent.renewed,
    )


def _with_devices(facts: ResourceFacts) -> Verdict:
    if facts.health and facts.health.standing == "failing":
        lag = Evidence("nodes", 0, "The kubelet updates the node's counts every 10 s.")
        return redundant(facts) or plugin_down(facts, [lag])
    return judge_count(facts)


def _without_devices(facts: ResourceFacts) -> Verdict:
    specific = expected(facts)
    if harmless := _on_purpose(facts, specific):
        return harmless
    reasons = specific or plausible(facts)
    if facts.capacity:
        reasons = reasons or [Evidence("nodes", 0, "The node still lists a capacity for the resource.")]
    health, symptom = facts.health, facts.symptom
    if symptom and symptom.lasting:
        return plugin_down(facts, reasons)
    failing = facts.is_failing
    is_refused = facts.is_pod_due and facts.daemonset and refusal_of(facts.state, (), facts.daemonset, facts.now)
    if not is_refused and (wait := _joining(facts) or (not failing and _settling(facts))):
        return Verdict(
            "settling",
            f"{wait} Waiting for the kubelet to report the devices.",
            reads=slow_to_start(facts),
            brief="waiting for devices",
        )
    if health:
        running = facts.started and not failing
        return judge_zero_allocatable(facts, reasons) if running else plugin_down(facts, reasons)
    return _without_a_pod(facts, reasons, is_expected=bool(specific))


def _without_a_pod(facts: ResourceFacts, reasons: list[Evidence], *, is_expected: bool) -> Verdict:
    namespace = facts.plugin.namespace if facts.plugin else ""
    if facts.candidate_pods or not facts.state.sources.covers("pods", namespace):
        return plugin_unseen(facts, reasons)
    has_a_known_plugin = facts.plugin or facts.profile.primary
    if facts.is_pod_due or is_expected or facts.capacity or (reasons and has_a_known_plugin):
        return plugin_missing(facts, reasons)
    if facts.hardware:
        return Verdict(
            "unknown",
            f"{facts.hardware.evidence.text} No plugin for {facts.resource} is installed, and no pod asks for any.",
            brief="no plugin installed",
        )
    return Verdict(
        "unknown", f"No plugin serves {facts.resource} on this node. That may be on purpose.", brief="no plugin"
    )


def slow_to_start(facts: ResourceFacts) -> tuple[Pod, ...]:
    """Returns the plugin's pod if it is so slow to start that its Events should be read."""
    pod, symptom = facts.pod, facts.symptom
    if not (pod and symptom and symptom.kind == "start"):
        return ()
    return () if facts.now.before(pod.created + EVENTS_AFTER) else (pod,)


def _on_purpose(facts: ResourceFacts, specific: list[Evidence]) -> Verdict | None:
    if like(facts.resource, facts.profile.unserved):
        return Verdict("info", f"{facts.resource} needs no plugin.", brief="needs no plugin")
    if label := _turned_off(facts):
        return _retired(facts, f"The label {label} turns the plugin off on this node.")
    if switch := _made_needless(facts):
        return Verdict("info", f"No pod needs {facts.resource}, because {switch}.", brief="not needed")
    if why := _left_to_dra(facts) or _renamed(facts) or _taken_over(facts):
        return _retired(facts, why)
    if specific or (facts.capacity and not facts.succeeded):
        return None
    if facts.live_siblings:
        return _replaced_by_sibling(facts)
    # The plugin shows nothing at all, and the blame belongs to the resource that it did serve.
    siblings = (ResourceFacts(facts.node_facts, name, facts.candidates) for name in facts.siblings)
    if served := [sibling.resource for sibling in siblings if had_devices(sibling)]:
        return _retired(facts, f"{facts.name} last advertised {listing(served)} instead.")
    others = facts.node_facts.stand_ins(facts.profile)
    has_found_nothing = facts.capacity == 0 and facts.started and not facts.outlived_kubelet
    if others and has_found_nothing:
        text = f"{facts.resource} is at 0. The node offers {listing(others)}, which may be the same devices."
        return Verdict("unknown", text, brief="maybe offered otherwise")
    return None


def _replaced_by_sibling(facts: ResourceFacts) -> Verdict | None:
    others = listing(facts.live_siblings)
    is_switchable = facts.profile.modes or facts.node_facts.sriov
    if facts.resource in facts.state.waiting_for and not is_switchable:
        return None
    # Similar nodes offer both resources, so the other resource does not replace this one.
    offered = facts.state.peers.offered(facts.node.name)
    twins_offer_both = facts.twins_offer_it and offered.issuperset(facts.live_siblings)
    if twins_offer_both and not (is_switchable or facts.succeeded):
        return None
    # Another card's pool is no successor. The plugin's log may yet say that this pool is still configured.
    is_change_known = facts.node_facts.sriov or facts.succeeded or facts.configured_names
    if facts.own_profile.serves_vfs and not is_change_known:
        if facts.signs:
            return None
        text = f"{facts.name} advertises {others} but not {facts.resource}. Check its ConfigMap."
        return Verdict("unknown", text, reads=tuple(facts.candidate_pods), brief="not advertised")
    if facts.lists_zero_anywhere and not (is_switchable or fall(facts.history, "capacity")):
        return Verdict("info", f"{facts.name} finds no {facts.resource} on this node.", brief="not on this node")
    return _retired(facts, f"{facts.name} advertises {others} instead.")


def _turned_off(facts: ResourceFacts) -> str:
    """Returns the label with which a person has turned the plugin off, or "". An operator's pause does not count."""
    labels = facts.node.labels
    selectors = [text for profile in facts.family for text in profile.paused_labels]
    # The label turns off the operator's plugin, often to make room for another.
    is_another = facts.pod is not None and not facts.pod.deleted and facts.is_placed
    if facts.started or is_another or not (selector := selected(labels, selectors)):
        return ""
    key = parse_selector(selector)[0].key
    if any(mark.key == key for mark in facts.node_facts.marks):
        return ""
    is_pause = labels.get(key, "").startswith("paused") and facts.history
    is_overdue = is_pause and not facts.now.before(facts.history[-1].at + PAUSE)
    return "" if is_overdue else f"{key}={labels.get(key, '')}"


def _left_to_dra(facts: ResourceFacts) -> str:
    node_facts = facts.node_facts
    if facts.candidate_pods or facts.is_pod_due:
        return ""
    mapped = any(each.extended_resource == facts.resource for each in facts.state.all(DeviceClass).values())
    if (driver := node_facts.dra_instead_of(facts.resource)) and (mapped or not facts.holders):
        return f"The DRA driver {driver} has taken the plugin's place."
    if not facts.candidates and (mapped or node_facts.dra_is_meant_for(facts.resource)):
        return "The cluster serves these devices through a DRA driver, and has no device plugin for them."
    return ""


def _renamed(facts: ResourceFacts) -> str:
    """Says that the plugin now offers the same devices under another resource name, or returns "" if it does not."""
    resource, live, names = facts.resource, facts.live_siblings, facts.configured_names
    if not (facts.started and live):
        return ""
    suffix = facts.profile.renamed_suffix
    for other in (resource + suffix, resource.removesuffix(suffix)) if suffix else ():
        if other in live and facts.node.allocatable.get(other):
            return f"{facts.name} now advertises the same devices under the name {other}."
    if names and not is_named(resource, names) and not _is_in_node_state(facts):
        return f"The configuration of {facts.name} no longer names {resource}. The plugin advertises {listing(live)}."
    return ""


def _taken_over(facts: ResourceFacts) -> str:
    """Says that the plugin is gone and another plugin offers the same hardware, unless pods still want this name."""
    if facts.candidates or facts.capacity != 0 or facts.holders or facts.resource in facts.state.waiting_for:
        return ""
    others = [name for name in facts.node_facts.stand_ins(facts.profile) if facts.node_facts.served_by[name]]
    return f"Another plugin now offers the node's devices as {listing(others)}." if others else ""


def _made_needless(facts: ResourceFacts) -> str:
    """Names the switch in an operator's custom resource that lets pods do without the resource, or returns ""."""
    kinds = watched_kinds(facts.node_facts.profiles)
    for status in facts.state.statuses.of_role["operator"] if facts.resource not in facts.state.waiting_for else ():
        for path, resource in kinds[status.resource].makes_needless.items() if status.settings else ():
            if resource == facts.resource and path in status.settings:
                return f"{status.reference} sets {path.rpartition('.')[2]}"
    return ""


def _is_in_node_state(facts: ResourceFacts) -> bool:
    return facts.node_facts.sriov is not None and facts.resource.rpartition("/")[2] in facts.node_facts.sriov.pools


def _retired(facts: ResourceFacts, why: str) -> Verdict:
    return Verdict(
        "info",
        f"{why} The node still lists the old name, with allocatable 0.",
        brief="no longer offered",
        code=codes.RESOURCE_RETIRED,
        identity=facts.resource,
        title=f"{facts.resource} is no longer offered",
        advice="Nothing to do.",
    )


def _joining(facts: ResourceFacts) -> str:
    """Says that the node has just joined, if the resource has never had devices here and is still within its time."""
    born = facts.node.created
    # A node that is made again under its old name inherits the old one's pods, until they are collected.
    used = facts.drop or any(pod.created >= born for pod in facts.holders)
    has_missed_a_restart = facts.outlived_kubelet and facts.started >= born
    if facts.capacity or used or has_missed_a_restart:
        return ""
    if facts.capacity is None:
        grace = max(profile.join_time for profile in (*facts.family, facts.profile)) if facts.started else JOIN_GRACE
    elif facts.health and facts.health.standing != "starting":
        return ""
    else:
        grace = POD_START_GRACE
    return "The node has just joined." if facts.now.before(born + grace) else ""


def _settling(facts: ResourceFacts) -> str:
    now, start = facts.now, facts.node_facts.kubelet_start
    others_are_back = any(facts.node.allocatable.values())
    if start and now.before(start.at + (KUBELET_GRACE_ONCE_OTHERS_ARE_BACK if others_are_back else KUBELET_GRACE)):
        return f"The kubelet started at {clock(start.at)}."
    if wait := _pod_is_coming(facts):
        return wait
    if now.before(facts.started + PLUGIN_GRACE):
        return "The plugin has just started."
    in_another_mode = facts.profile.modes and any(facts.node.allocatable.get(name) for name in facts.siblings)
    if facts.capacity and in_another_mode and now.before(facts.started + ENDPOINT_GRACE):
        return f"The plugin restarted and offers {listing(facts.live_siblings)}, so this name may be from before."
    # Only the fall of the last allocatable device starts a wait. A later fall of capacity is the same outage.
    last_change_took_all = len(facts.history) > 1 and facts.history[-2].allocatable
    if last_change_took_all and now.before(facts.history[-1].at + DROP_GRACE):
        return "Allocatable has just fallen to 0, which is normal for a moment when a kubelet or a plugin restarts."
    return ""


def _pod_is_coming(facts: ResourceFacts) -> str:
    now, pod, health, start = facts.now, facts.pod, facts.health, facts.node_facts.kubelet_start
    if not (pod and health):
        is_due = facts.plugin and now.before(facts.awaited_since + REPLACEMENT_GRACE)
        return "The DaemonSet is about to create the plugin's pod." if is_due else ""
    if health.standing != "starting":
        return ""
    daemonset = facts.daemonset
    rolling = daemonset is not None and daemonset.updated < daemonset.desired
    if now.before(health.since + (ROLLOUT_GRACE if rolling else POD_START_GRACE)):
        return "The plugin's pod is starting."
    if start and pod.created < start.at < health.since and now.before(start.at + JOIN_GRACE):
        return "The node has rebooted, and the plugin is waiting for its driver."
    return ""
