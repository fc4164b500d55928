"""What lies beneath a plugin on one node, walked from the bottom up to the first link that is not ready."""

from functools import cached_property
from typing import NamedTuple

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.health.containers import BETWEEN_CRASHES
from console.diagnosis.health.pod_symptom import LONGEST_BACKOFF, PodSymptom, symptom_of
from console.diagnosis.health.pods import is_steady
from console.diagnosis.health.statuses import refusal_of
from console.model.workloads import DaemonSet, Exit, Pod
from console.profiles import Profile, StackLink, like
from console.state.sources import PODS_OF_NODE

POD_GRACE = 120
JOIN_GRACE = 600
"""A new GPU node installs its driver first."""


class Fault(NamedTuple):
    profile: Profile
    link: StackLink
    symptom: PodSymptom | None = None
    absent: DaemonSet | None = None
    """The DaemonSet of the broken part, if the fault is that the part has no pod on the node."""

    @property
    def advice(self) -> str:
        symptom, link = self.symptom, self.link
        if symptom is None:
            return link.advice
        return symptom.advice(link.held_in.get(symptom.container_name) or link.advice)


class Starting(NamedTuple):
    link: StackLink
    pod: Pod
    until: float


class _Walk(NamedTuple):
    fault: Fault | None = None
    starting: Starting | None = None
    ready_since: float = 0


class Stack:
    def __init__(self, facts: ResourceFacts) -> None:
        self._facts, self._state, self._now = facts, facts.state, facts.now

    @property
    def fault(self) -> Fault | None:
        return self._walk.fault

    @property
    def starting(self) -> Starting | None:
        """The lowest part of the stack that is not ready but still within its time to start. Higher parts only wait."""
        return self._walk.starting

    @property
    def building(self) -> Starting | None:
        return self.starting if self.starting and self.starting.link.builds else None

    @property
    def ready_since(self) -> float:
        """The latest time at which one of the stack's ready parts became ready."""
        return self._walk.ready_since

    def describes(self, pod: Pod) -> bool:
        """Whether a profile of this resource lists the pod as a part of the stack."""
        return any(link in self._state.links_of(pod) for _, link in self._links)

    def pods_of(self, name: str) -> list[Pod]:
        return [pod for _, link in self._links if link.name == name for pod in self._pods(link)]

    @cached_property
    def _links(self) -> list[tuple[Profile, StackLink]]:
        return [(profile, link) for profile in self._facts.family for link in profile.stack]

    def _pods(self, link: StackLink) -> list[Pod]:
        pods = self._state.operator_pods[None] if link.anywhere else self._facts.node_facts.agents
        ours = [pod for pod in pods if link in self._state.links_of(pod) and pod.phase != "Succeeded"]

        def rank(pod: Pod) -> tuple[bool, bool, bool, float]:
            """Ranks pods so that the newer pod of a rollout counts, and of an operator's replicas a ready one."""
            return not pod.deleted, not pod.finished, link.anywhere and pod.ready, pod.created

        newest = {pod.workload: pod for pod in sorted(ours, key=rank)}
        return sorted(newest.values(), key=lambda pod: [not like(pod.name, (pattern,)) for pattern in link.pods])

    @cached_property
    def _walk(self) -> _Walk:
        facts, ready_since = self._facts, 0.0
        if facts.allocatable and all(is_steady(pod, self._now) for pod in facts.node_facts.agents):
            return _Walk()
        for position, (profile, link) in enumerate(self._links):
            if not self._matters(link, position):
                continue
            pods = self._pods(link)
            if not pods and (daemonset := self._absent(link)):
                return _Walk(Fault(profile, link, absent=daemonset))
            starting = None
            for pod in (pod for pod in pods if self._holds_up(link, pod)):
                symptom = symptom_of(self._state, facts.family, pod)
                if link.builds and self._has_worked_since(symptom):
                    continue
                until = self._deadline(link, symptom, ready_since)
                if not self._now.before(until):
                    return _Walk(Fault(profile, link, symptom), ready_since=ready_since)
                starting = starting or Starting(link, pod, until)
            if starting:
                return _Walk(starting=starting, ready_since=ready_since)
            if link.needed_for != "placement" and not (link.containers or link.anywhere):
                ready_since = max([ready_since, *(pod.ready_changed for pod in pods if pod.ready)])
        return _Walk(ready_since=ready_since)

    def _has_worked_since(self, symptom: PodSymptom) -> bool:
        """Whether the plugin or a job has started well since a driver's pod stalled, as beside a host's own driver."""
        facts, stalled = self._facts, symptom.container.running_since if symptom.container else 0
        if not (facts.allocatable and symptom.kind == "init"):
            return False
        return any(at > stalled for at in (facts.started, *(pod.placed for pod in facts.holders if pod.ready)))

    def _matters(self, link: StackLink, position: int) -> bool:
        facts = self._facts
        match link.needed_for:
            case "devices":
                return True
            case "start":
                return not facts.allocatable
            case "placement":
                return not facts.allocatable and facts.pod is None and not facts.is_placed
        later = [each for _, each in self._links[position + 1 :] if each.builds]
        return any(self._holds_up(each, pod) for each in later for pod in self._pods(each))

    def _holds_up(self, link: StackLink, pod: Pod) -> bool:
        """Whether the pod is unwell in a way that keeps this link from being ready."""
        held_in = pod.held_by.name if pod.held_by else ""
        if held_in in link.waits_for_plugin or (link.containers and held_in not in link.containers):
            return False
        if pod.finished and not pod.agent:
            # A one-off pod that failed is history once the link's own pod is ready, or has gone on.
            others = [each for each in self._pods(link) if each.agent]
            return any(self._holds_up(link, each) for each in others) if others else not self._facts.allocatable
        return not is_steady(pod, self._now)

    def _deadline(self, link: StackLink, symptom: PodSymptom, ready_since: float) -> float:
        """Returns the time until which an unready pod of the stack counts as starting, and not as broken."""
        facts, pod, container = self._facts, symptom.pod, symptom.container
        if pod.deleted:
            return pod.deleted + link.patience
        if symptom.kind == "pull":
            return 0 if symptom.lasting else pod.created + BETWEEN_CRASHES
        # A container that failed for want of a lower link is not tried again at once.
        ended = container.last_exit if container else None
        has_tried_since = symptom.is_crash_loop and ended is not None and ended.started > ready_since + BETWEEN_CRASHES
        after_lower_links = 0 if has_tried_since else ready_since + LONGEST_BACKOFF
        crashed = container is not None and symptom.kind == "crash" and self._since_boot(container.last_exit)
        if link.builds and (crashed or symptom.lasting or symptom.kind == "ended"):
            return after_lower_links
        if symptom.lasting:
            return max(after_lower_links, pod.created + BETWEEN_CRASHES)
        # With a driver that the host installs, a new node has no link that says how far that has come.
        is_new = facts.capacity is None and not ready_since and link.needed_for != "placement"
        waits = [after_lower_links, facts.node.created + facts.profile.join_time if is_new else 0]
        if crashed:
            first_tries = 0 if symptom.is_crash_loop else pod.created + POD_GRACE
            return max(*waits, first_tries, facts.node.ready_changed + POD_GRACE)
        running_since = container.running_since if container else 0
        probe = pod.agent.startup if pod.agent and running_since and not pod.held_by else 0
        began = max(pod.created, running_since, ready_since, facts.node.ready_changed)
        # A pod that was ready, and has only just stopped being so, may be restarting.
        return max(*waits, began + (probe or link.patience), pod.ready_changed + POD_GRACE)

    def _since_boot(self, ended: Exit | None) -> bool:
        """Whether the container ended after the node became Ready, and so not by the node's shutdown."""
        return ended is not None and ended.at > self._facts.node.ready_changed

    def _absent(self, link: StackLink) -> DaemonSet | None:
        """Returns the part's DaemonSet if it should have had a pod on this node for some time, and has none."""
        facts, node, sources = self._facts, self._facts.node, self._state.sources
        if facts.allocatable or link.anywhere or link.containers:
            return None
        for daemonset in self._state.stack_daemonsets[None]:
            ours = link in self._state.links_of(daemonset) and not daemonset.deleted
            is_seen = sources.covers("pods", daemonset.namespace) or sources.covers(PODS_OF_NODE, node.name)
            if ours and daemonset.placement.selects(node) and is_seen:
                if refusal_of(self._state, facts.family, daemonset, self._now):
                    return daemonset
                changed = max(self._state.seen.marked.get(node.name, {}).values(), default=0)
                since = max(daemonset.created, node.created, changed, self._state.seen.departures.get(node.name, 0))
                # A new node has taints that keep pods away until its network or its cloud's set-up is ready.
                joined = node.created + JOIN_GRACE if daemonset.placement.obstacle(node) else 0
                return None if self._now.before(max(since + POD_GRACE, joined)) else daemonset
        return None
