"""The labels, annotations, taints and Events by which others say that they are working on a node."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from console.model.nodes import Event, Node, SriovNodeState
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet
from console.profiles import Profile, Profiles, Work, like

_SRIOV = "sriovnetwork.openshift.io"
_YEAR_2020 = 1_577_836_800


class Mark(NamedTuple):
    profile: Profile
    work: Work
    key: str
    value: str
    at: float
    """When the mark was set, or 0 if the mark carries no time."""

    def __str__(self) -> str:
        work = self.work
        kind = "label " if work.label else "taint " if work.taint else "Event " if work.event else ""
        if work.status_of:
            return f"{self.key} says {self.value}"
        return f"{kind}{self.key}={self.value}" if self.value else f"{kind}{self.key}"


def marks_on(
    profiles: Profiles,
    node: Node,
    sriov: SriovNodeState | None = None,
    locks: Iterable[DaemonSet] = (),
    events: Iterable[Event] = (),
    operators: Iterable[ObjectStatus] = (),
) -> list[Mark]:
    """Returns the node's marks of others' work. A removal comes first, then failures, then the profiles' order."""
    found = [("label", key, node.labels[key], 0.0) for key in _label_keys(profiles) if key in node.labels]
    found += [("taint", taint.key, taint.value, taint.added or _unix_time(taint.value)) for taint in node.taints]
    found += [("annotation", *each) for each in _annotations(node, sriov, locks)]
    found += [("event", event.reason, "", event.at) for event in events if event.at >= node.created]
    found += [("condition", each.type, each.status, each.since) for each in node.conditions if each.status == "True"]
    found += [
        ("status_of", each.kind, each.node_states[node.name], 0.0)
        for each in operators
        if node.name in each.node_states
    ]
    ranked = [
        ((work.expect != "removal", not work.failed, position, -at), Mark(profile, work, key, value, at))
        for kind, key, value, at in found
        for position, profile, work in _work_marked(profiles, kind, key, value)
    ]
    return [mark for _, mark in sorted(ranked, key=lambda pair: pair[0])]


def _annotations(
    node: Node, sriov: SriovNodeState | None, locks: Iterable[DaemonSet]
) -> Iterator[tuple[str, str, float]]:
    """Yields the node's annotations, and in the same form the marks kept elsewhere, such as kured's reboot lock."""
    yield from ((key, value, 0) for key, value in node.annotations.items())
    if node.deleted:
        yield "deletionTimestamp", "", node.deleted
    if sriov:
        yield f"{_SRIOV}/current-state", sriov.busy, 0
        # After an error it alternates between InProgress and Failed, and is making no progress.
        yield f"{_SRIOV}/sync-status", "Failed" if sriov.error else sriov.sync, 0
    for daemonset in locks:
        yield "weave.works/kured-node-lock", "", dict(daemonset.rebooting)[node.name]


def _unix_time(value: str) -> float:
    """Reads a taint's value as a Unix time, as the cluster autoscaler writes it. Returns 0 for any other value."""
    return int(value) if value.isdecimal() and len(value) == 10 and int(value) > _YEAR_2020 else 0


@lru_cache(maxsize=64)
def _label_keys(profiles: Profiles) -> list[str]:
    return sorted({work.label for profile in profiles for work in profile.work if work.label})


@lru_cache(maxsize=4096)
def _work_marked(profiles: Profiles, kind: str, key: str, value: str) -> list[tuple[int, Profile, Work]]:
    every = ((profile, work) for profile in profiles for work in profile.work)
    fitting = [
        (position, profile, work)
        for position, (profile, work) in enumerate(every)
        if (pattern := getattr(work, kind)) and like(key, (pattern,)) and like(value, work.values)
    ]
    known = [each for each in fitting if not each[2].idle]
    # A state that is not known goes before the actor's other marks, which would promise that the work goes on.
    return known or [(-1, profile, work) for _, profile, work in fitting if value and not like(value, work.idle)]
