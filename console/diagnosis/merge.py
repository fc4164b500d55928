"""Merging the findings of several nodes that have the same cause into one finding."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from console.diagnosis.devices.hardware.reports import GRAVITY
from console.diagnosis.differences import differences
from console.diagnosis.recent_changes import recent_changes
from console.diagnosis.workloads.impact import workloads_of
from console.model import codes
from console.model.findings import WORST_FIRST, Evidence, Finding, NodeDetail, Wait, Workload
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State
from console.state.jobs import Need
from console.text.phrases import in_quotes

T = TypeVar("T")

NODES_WITH_EVIDENCE, NODES_WITH_DETAIL = 3, 20


def merged(parts: Sequence[Finding], state: State, profiles: Profiles, waits: Mapping[Need, Wait]) -> Finding:
    """Joins findings with the same id, which come in the order of their nodes. The worst finding speaks for all."""
    if not any(part.nodes for part in parts):
        return _with_victims(min(parts, key=_rank), state, waits)
    parts = [part for part in parts if part.nodes]
    # An alarm must not name, or aim an action at, a node where there is nothing to do.
    parts = [part for part in parts if part.alarming] or parts
    lead = min(parts, key=_rank)
    nodes = _union(part.nodes for part in parts)
    by_node = len(nodes) > 1 and len(parts) > 1
    finding = replace(
        lead,
        account=lead.account.with_note(_other_error(lead, parts)),
        witness=lead.nodes[0],
        details=tuple(map(_own_detail, parts[:NODES_WITH_DETAIL])) if by_node else (),
        since=min(filter(None, (part.since for part in parts)), default=0),
        shared=differences(state, profiles, [lead, *parts]) if lead.alarming and lead.traits.compares_nodes else "",
        bad_holders=_union(part.bad_holders for part in parts),
        nodes=nodes,
        resources=tuple(sorted(_union(part.resources for part in parts))),
        objects=_union(part.objects for part in parts),
        starved=_union(part.starved for part in parts),
        evidence=_evidence(parts, _union([lead.nodes, nodes])[:NODES_WITH_EVIDENCE], by_node=by_node),
    )
    finding = _with_victims(finding, state, waits)
    if finding.code == codes.TEST_FAILED:  # a test finds a fault, and does not date it
        return finding
    return replace(finding, changes=recent_changes(state, profiles, finding))


def _with_victims(finding: Finding, state: State, waits: Mapping[Need, Wait]) -> Finding:
    waiting = (need for need, wait in waits.items() if finding.id in wait.findings)
    starved = sorted(pod.key for need in waiting for pod in state.jobs.waiting.unordered(need))
    finding = replace(finding, starved=_union([finding.starved, starved]))
    return replace(finding, workloads=finding.workloads or _workloads(state, finding))


def _own_detail(part: Finding) -> NodeDetail:
    return NodeDetail(part.nodes[0], part.severity, part.account, part.advice)


def _union(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    """Returns the items of all the groups without repeats, in the order in which they first appear."""
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _evidence(parts: Sequence[Finding], witnesses: Sequence[str], *, by_node: bool) -> tuple[Evidence, ...]:
    return _union(
        [replace(each, node=part.nodes[0]) if by_node else each for each in part.evidence]
        for part in parts
        if part.nodes[0] in witnesses
    )


def _workloads(state: State, finding: Finding) -> tuple[Workload, ...]:
    victims = list(filter(None, (state.get(Pod, key) for key in finding.starved)))
    holders = list(filter(None, (state.get(Pod, key) for key in finding.bad_holders)))
    if finding.alarming and finding.traits.harms_holders:
        # Where the holder of the bad device is known, its neighbours are unharmed.
        unknown = sorted({*finding.nodes} - {pod.node for pod in holders})
        holders += _holders(state, unknown, finding.resources)
    return workloads_of(state, holders, victims)


def _holders(state: State, nodes: Sequence[str], resources: Sequence[str]) -> list[Pod]:
    pods = [
        pod
        for node in nodes
        for pod in state.pods_on.unordered(node)
        if not set(pod.requests or ()).isdisjoint(resources)
    ]
    claims = (claim for node in nodes for claim in state.claims_at.unordered(node))
    keys = (
        key
        for claim in claims
        if any(each.driver in resources for each in claim.devices)
        for key in state.holders_of(claim)
    )
    return [pod for pod in (*pods, *(state.get(Pod, key) for key in keys)) if pod and not pod.finished]


def _rank(part: Finding) -> tuple[int, int, bool, bool, bool]:
    """Ranks which node's finding speaks for all: by severity, gravest repair, a proven remedy and a known error."""
    repair = -GRAVITY.index(part.hardware[0].repair if part.hardware else "unknown")
    return WORST_FIRST[part.severity], repair, not (part.log_read and part.action), not part.cause, not part.action


def _other_error(lead: Finding, parts: Sequence[Finding]) -> str:
    """Returns a sentence about a node that fails in the same way with a different error, or "" if there is none."""
    for part in parts:
        if part.cause and part.nodes != lead.nodes and part.advice != lead.advice:
            return f"{part.nodes[0]} has another error: {in_quotes(part.cause.text)}."
    return ""
