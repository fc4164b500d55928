"""What changed just before a finding began. These are suspects: nothing here changes a verdict."""

from collections import defaultdict
from collections.abc import Iterator

from console.diagnosis.conclusions import Question
from console.diagnosis.devices.facts.plugins import plugin_of
from console.diagnosis.undo import can_explain, with_way_back
from console.model.findings import Finding, RecentChange
from console.model.locks import ConfigMap
from console.model.nodes import Node
from console.model.workloads import DaemonSet, Pod, Revision, Revisions
from console.profiles import NO_PROFILE, Profiles, family_of
from console.state.cluster import State
from console.state.upgrades import REBOOTED, cordon_of, last_rollout, up_to_last_change
from console.text.phrases import count

BEFORE = 1800
LAG = 30
"""A kubelet reports a reboot or a new version a moment after the devices have gone."""
LONGEST_ROLLOUT = 86400
MOST_CHANGES = 5
WITNESSES = 3


def recent_changes(state: State, profiles: Profiles, finding: Finding) -> tuple[RecentChange, ...]:
    """Returns the changes that came just before a merged finding began, the newest first."""
    if not (finding.alarming and finding.since):
        return ()
    changes = list(_of_nodes(state, finding))
    for daemonset, pods in _beneath(state, profiles, finding):
        rollout, history = _rollout(state, daemonset)
        if rollout and _is_suspect(rollout, daemonset, pods, finding):
            stack = [link for profile in _family(profiles, finding) for link in profile.stack]
            if can_explain(state, finding, stack, daemonset, pods):
                changes.append(with_way_back(state, finding, daemonset, pods, rollout, history))
            else:
                changes.append(RecentChange(rollout.at, rollout.text))
        changes += _of_configuration(state, daemonset, finding)
    return tuple(sorted(set(changes), key=lambda change: (-change.at, change.text))[:MOST_CHANGES])


def revision_questions(state: State, profiles: Profiles, finding: Finding) -> Iterator[Question]:
    for daemonset, _ in _beneath(state, profiles, finding) if finding.alarming else ():
        known = state.get(Revisions, daemonset.key)
        # One that was never changed has no history.
        if daemonset.generation > max(1, known.generation if known else 0):
            yield Question("revisions", daemonset.key, daemonset.key)


def _is_suspect(rollout: RecentChange, daemonset: DaemonSet, pods: list[Pod], finding: Finding) -> bool:
    """Whether the rollout reached the finding's nodes just before the finding began."""
    replaced = [pod.created for pod in pods if pod.created > rollout.at - LAG]
    if pods and not replaced:
        return False
    goes_on = daemonset.updated < daemonset.desired or finding.since < rollout.at + LONGEST_ROLLOUT
    arrived = goes_on and rollout.at < finding.since and any(_is_recent(at, finding) for at in replaced)
    return arrived or _is_recent(rollout.at, finding)


def _is_recent(at: float, finding: Finding) -> bool:
    return finding.since - BEFORE <= at <= finding.since + LAG


def _beneath(state: State, profiles: Profiles, finding: Finding) -> Iterator[tuple[DaemonSet, list[Pod]]]:
    """The DaemonSets of the finding's plugin and its stack, each with its pods on a few of the nodes."""
    nodes, blamed = finding.nodes[:WITNESSES], state.get(Pod, finding.pod)
    family = _family(profiles, finding)
    links = [link for profile in family for link in profile.stack]
    agents = [pod for node in nodes for pod in state.agents_on.unordered(node)]
    for daemonset in {
        each.key: each for each in (*state.host_daemonsets[None], *state.stack_daemonsets[None])
    }.values():
        pods = [pod for pod in agents if (pod.namespace, pod.workload) == (daemonset.namespace, daemonset.name)]
        plugin = plugin_of(profiles, daemonset)
        is_blamed = blamed in pods or f"DaemonSet {daemonset.key}" in finding.objects
        is_family = (plugin and plugin.profile in family) or any(link in links for link in state.links_of(daemonset))
        if is_blamed or (pods and is_family):
            yield daemonset, pods


def _family(profiles: Profiles, finding: Finding) -> Profiles:
    return tuple(
        dict.fromkeys(each for resource in finding.resources for each in family_of(profiles, resource, NO_PROFILE))
    )


def _rollout(state: State, daemonset: DaemonSet) -> tuple[RecentChange | None, tuple[Revision, ...]]:
    """The DaemonSet's last change, and the revisions up to that change where they have been read."""
    history = state.get(Revisions, daemonset.key)
    # A history that is out of date would name the wrong revision to go back to.
    if history and history.generation == daemonset.generation and (rollout := last_rollout(daemonset, history)):
        return rollout, up_to_last_change(history)
    return state.seen.rollouts.get(daemonset.key), ()


def _of_configuration(state: State, daemonset: DaemonSet, finding: Finding) -> Iterator[RecentChange]:
    for name in daemonset.host.config_maps if daemonset.host else ():
        config = state.get(ConfigMap, f"{daemonset.namespace}/{name}")
        # One that was made with its DaemonSet is a part of the installation.
        if config and _is_recent(config.changed, finding) and config.changed > daemonset.created + LAG:
            yield RecentChange(config.changed, f"ConfigMap {config.key}, which {daemonset.name} reads, was changed")


def _of_nodes(state: State, finding: Finding) -> Iterator[RecentChange]:
    """Yields the reboots, upgrades and cordons of the finding's nodes. The same change on many nodes is one change."""
    times = defaultdict[str, dict[str, float]](dict)
    for node in filter(None, (state.get(Node, name) for name in finding.nodes)):
        happened = {text: at for text, at in _history(state, node) if _is_recent(at, finding)}
        if REBOOTED in happened:
            happened.pop(_KUBELET_STARTED, None)
        if node.cordoned and _is_recent(at := node.cordoned_since, finding) and at < finding.since:
            happened[cordon_of(node)] = at
        for text, at in happened.items():
            times[text][node.name] = at
    for text, nodes in times.items():
        who = min(nodes) if len(nodes) == 1 else f"each of {count(len(nodes), 'node')}"
        yield RecentChange(min(nodes.values()), f"{who} {text}")


_KUBELET_STARTED = "had its kubelet restarted"
_EVENTS = {"Rebooted": REBOOTED, "Starting": _KUBELET_STARTED}


def _history(state: State, node: Node) -> Iterator[tuple[str, float]]:
    for event in state.events_about[f"Node {node.name}"]:
        if event.component == "kubelet" and event.reason in _EVENTS and event.at > node.created + LAG:
            yield _EVENTS[event.reason], event.at
    yield from state.seen.upgrades.get(node.name, {}).items()
