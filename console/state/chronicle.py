"""Which changes of state are worth a line in the timeline."""

from collections.abc import Iterator

from console.model.locks import ConfigMap, LockObject
from console.model.nodes import Event, Node
from console.model.observations import Change, Gone, Observation, SourceStatus
from console.model.workloads import DaemonSet, Pod, Revisions
from console.state.cluster import State
from console.state.upgrades import REBOOTED, cordon_of, last_rollout, node_upgrades, seen_rollout

MAIN_SOURCES = ("nodes", "pods", "leases")


def changes(state: State, observation: Observation) -> Iterator[Change]:
    """Yields the timeline's lines for an observation. Call this before the observation is applied to the state."""
    match observation:
        case Pod() if not (observation.host or observation.reason):
            return
        case Pod() if state.sources.covers("pods", observation.namespace):
            yield from _of_pod(state.get(Pod, observation.key), observation)
        case Node() if old := state.get(Node, observation.key):
            yield from _of_node(state, old, observation)
        case Node() if observation.capacity and state.sources.covers("nodes"):
            yield Change("joined the cluster", observation.name)
        case Event() if observation != state.get(Event, observation.key):
            yield from _of_event(state, observation)
        case DaemonSet() | Revisions():
            yield from _of_rollout(state, observation)
        case LockObject():
            yield from _of_lock(state, observation)
        case Gone():
            yield from _of_removal(state, observation)
        case SourceStatus(name) if name in MAIN_SOURCES:
            yield from _of_source(state, observation)


def _of_lock(state: State, new: LockObject) -> Iterator[Change]:
    if lock := new.lock:
        before = state.locks.get(new.title)
        if before and before.lock and before.lock.holder != lock.holder:
            yield Change(
                f"{new.title} {f'was taken by {lock.holder}' if lock.holder else 'was released'}", about=new.title
            )
    elif isinstance(new, ConfigMap) and state.plugin_config_maps[new.key]:
        known = state.get(ConfigMap, new.key)
        if known and known.changed != new.changed:
            yield Change(f"ConfigMap {new.key}, which a plugin reads, was changed", about=f"ConfigMap {new.key}")


def _of_removal(state: State, gone: Gone) -> Iterator[Change]:
    if gone.kind == "pod" and (pod := state.get(Pod, gone.key)):
        if pod.host and state.sources.covers("pods", pod.namespace):
            yield Change(f"{pod.key} is gone", pod.node)
    elif gone.kind == "node" and (node := state.get(Node, gone.key)) and node.capacity:
        yield Change("is no longer listed", node.name)


def _of_source(state: State, status: SourceStatus) -> Iterator[Change]:
    was, now = state.sources.get(status.name).state, status.state
    if now != was and (was == "stale" or now in ("stale", "forbidden", "unavailable")):
        yield Change(f"The console's view of {status.name} is {now}{f': {status.detail}' if status.detail else ''}")


def _of_rollout(state: State, new: DaemonSet | Revisions) -> Iterator[Change]:
    old = state.get(DaemonSet, new.key)
    if old is None or not (old.host or state.links_of(old)):
        return
    if isinstance(new, DaemonSet):
        if rollout := seen_rollout(0, old, new, state.seen.rollouts.get(new.key)):
            yield Change(rollout.text, about=f"DaemonSet {new.key}")
    elif (rollout := last_rollout(old, new)) and new.key not in state.seen.rollouts:
        known = state.get(Revisions, new.key)
        if known is None or known.revisions != new.revisions:
            yield Change(rollout.text, happened=rollout.at, about=f"DaemonSet {new.key}")


def _of_node(state: State, old: Node, new: Node) -> Iterator[Change]:
    if new.capacity or old.capacity:
        yield from (Change(text, new.name) for text in node_upgrades(old, new, state.traits["driver"]))
    for resource in sorted(old.capacity.keys() | new.capacity.keys()):
        before, after = (
            f"{node.capacity[resource]}/{node.allocatable.get(resource, 0)}" if resource in node.capacity else "none"
            for node in (old, new)
        )
        if before != after:
            yield Change(f"{resource} went from {before} to {after}", new.name)
    if new.capacity and old.ready != new.ready:
        yield Change("became Ready" if new.ready else "stopped being Ready", new.name)
    if new.capacity and (old.cordoned != new.cordoned or new.handover not in (None, old.handover)):
        yield Change(cordon_of(new) if new.cordoned else "was uncordoned", new.name)


def _of_pod(old: Pod | None, new: Pod) -> Iterator[Change]:
    if new.refused and not new.is_test and not (old and old.refused):
        yield Change(f"the kubelet refused {new.key}", new.node)
    elif new.host and old and new.restarts > old.restarts:
        yield Change(f"{new.key} restarted", new.node)
    elif new.host and new.phase == "Running" and not (old and old.phase == "Running"):
        yield Change(f"{new.key} started", new.node)


def _of_event(state: State, event: Event) -> Iterator[Change]:
    if (event.reason, event.component) == ("Starting", "kubelet"):
        happened = 0 if state.sources.covers("events") else event.at
        yield Change("the kubelet started", event.about.removeprefix("Node "), happened)
    elif (event.reason, event.component) == ("Rebooted", "kubelet") and not state.sources.covers("events"):
        yield Change(REBOOTED, event.about.removeprefix("Node "), event.at)
    elif event.reason == "LeaderElection" and not state.sources.covers("leader-events"):
        yield Change(f"{event.about}: {event.message}", happened=event.at, about=event.about)
