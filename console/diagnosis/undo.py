"""A way back is offered if a rollout can explain the finding, and the earlier release is known to have worked."""

from collections.abc import Sequence
from itertools import pairwise
from shlex import join

from msgspec.structs import replace

from console.diagnosis.health.containers import keeps_crashing
from console.model import codes
from console.model.findings import Finding, RecentChange
from console.model.nodes import Node
from console.model.workloads import DaemonSet, Pod, Revision
from console.profiles import StackLink
from console.state.cluster import State

FIRST_REPORT = 120
"""A new plugin pod has told the kubelet about its devices within this time."""
PROVEN = 60
"""Counts lag behind a plugin that has died, so they vouch for a release only after this time."""
_NOT_BY_SOFTWARE = (codes.HARDWARE_FAULT, codes.NODE_NOT_READY)
_BENEATH_THE_PLUGIN = (codes.DRIVER_STACK_DOWN, codes.MAINTENANCE_STUCK)


def can_explain(
    state: State, finding: Finding, stack: Sequence[StackLink], daemonset: DaemonSet, pods: list[Pod]
) -> bool:
    """Whether the DaemonSet is the failing part or lies beneath it. `pods` are its pods on the finding's nodes."""
    if finding.code in _NOT_BY_SOFTWARE or any(fault.xid or fault.kind == "fault" for fault in finding.hardware):
        return False
    if finding.code == codes.DEVICES_UNHEALTHY:
        return _fails_from_the_start(finding, pods)
    if finding.code not in _BENEATH_THE_PLUGIN:
        return True
    blamed = state.get(Pod, finding.pod)
    if blamed in pods:
        return True
    failing = state.links_of(blamed) if blamed else ()
    top = max((position for position, link in enumerate(stack, 1) if link in failing), default=len(stack))
    return any(link in stack[:top] for link in state.links_of(daemonset))


def with_way_back(
    state: State,
    finding: Finding,
    daemonset: DaemonSet,
    pods: list[Pod],
    change: RecentChange,
    history: Sequence[Revision],
) -> RecentChange:
    """Returns the change with a command that goes back, if a release is known to have worked.

    `history` ends with the revision that made the change. If `history` is empty, the change's own command is checked.
    """
    if history:
        target = _last_that_worked(state, finding, daemonset, pods, history)
        back = ["rollout", "undo", f"daemonset/{daemonset.name}", f"--to-revision={target.number}"] if target else []
        command = join(["kubectl", "-n", daemonset.namespace, *back]) if back else ""
        if target and target != history[-2]:
            change = replace(change, text=f"{change.text}. Revision {target.number} is the last known to have worked")
    else:
        command = change.undo if _counts_were_good(state, finding, 0, change.at) else ""
    if command and daemonset.owner:
        return RecentChange(change.at, f"{change.text}. To go back, change {daemonset.owner}, which owns the DaemonSet")
    return replace(change, undo=command)


def _last_that_worked(
    state: State, finding: Finding, daemonset: DaemonSet, pods: list[Pod], history: Sequence[Revision]
) -> Revision | None:
    # Somebody left the revision before a rollback on purpose.
    if history[-1].is_rollback or history[-1].is_restart:
        return None
    for revision, successor in reversed(list(pairwise(history))):
        if successor.is_rollback:
            continue
        span = revision.at, successor.at
        if (
            _counts_were_good(state, finding, *span)
            or _a_job_got_devices(state, finding, *span)
            or _still_serves_a_node(state, finding, daemonset, *span)
        ):
            return revision
    # A node lists a resource only once a plugin has registered it, and no other release can have done that.
    is_first_change = history[0].number == 1 and all(each.is_restart for each in history[1:-1])
    was_listed = any(state.listing.size(resource) for resource in finding.resources)
    return history[0] if is_first_change and was_listed and _fails_from_the_start(finding, pods) else None


def _fails_from_the_start(finding: Finding, pods: list[Pod]) -> bool:
    return all(finding.since < pod.created + FIRST_REPORT for pod in pods)


def _counts_were_good(state: State, finding: Finding, start: float, end: float) -> bool:
    """Whether the console saw every node of the finding offer devices up to `end`, thanks to a release from `start`."""

    def were_good(node: str, resource: str) -> bool:
        history = state.seen.histories.get(node, {}).get(resource, ())
        seen = [sample for sample in history if sample.at < end] or [each for each in history[:1] if each.at == end]
        has_risen = bool(seen[1:]) and seen[-1].at > start and seen[-1].allocatable > seen[-2].allocatable
        return bool(seen) and seen[-1].allocatable > 0 and (has_risen or end - start > PROVEN)

    return all(any(were_good(node, resource) for resource in finding.resources) for node in finding.nodes)


def _a_job_got_devices(state: State, finding: Finding, start: float, end: float) -> bool:
    return any(
        start + PROVEN < pod.placed < end and pod.phase in ("Running", "Succeeded")
        for node in finding.nodes
        for pod in state.pods_on.unordered(node)
        if not set(pod.requests or ()).isdisjoint(finding.resources)
    )


def _still_serves_a_node(state: State, finding: Finding, daemonset: DaemonSet, start: float, end: float) -> bool:
    """Whether a pod that was made between the two times is well, on a node that offers the devices."""
    return any(
        (node := state.get(Node, pod.node)) and any(map(node.allocatable.get, finding.resources))
        for pod in state.pods_of.unordered((daemonset.namespace, daemonset.name))
        if start <= pod.created < end and pod.ready and not any(map(keeps_crashing, pod.containers))
    )
