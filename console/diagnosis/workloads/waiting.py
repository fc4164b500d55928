"""Why pods have no node. The arithmetic on devices is ours, and for the rest the scheduler is quoted."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

import humanize
from msgspec.structs import replace

from console.diagnosis.devices.facts.expectations import LONG_WAIT
from console.diagnosis.devices.facts.marks import marks_on
from console.diagnosis.workloads.autoscaler import with_the_autoscaler
from console.diagnosis.workloads.class_room import driver_behind
from console.diagnosis.workloads.held_back import FIRST_LOOK, held_back
from console.diagnosis.workloads.not_offered import NotOffered
from console.diagnosis.workloads.objections import objection_to, schedulers_quote
from console.diagnosis.workloads.room import Alike, Offer, Room, most_free_first
from console.model.findings import Wait
from console.model.nodes import CLASS_RESOURCE, DeviceClass, Node, ResourceClaim, spelled_taints
from console.model.statuses import JobKey
from console.model.workloads import Placement, Pod
from console.profiles import like, unserved_patterns
from console.state.jobs import Need
from console.state.upgrades import cordon_of
from console.text.phrases import listing

TIME_TO_BIND = 60
"""For this many seconds, devices that have just come free do not count as idle."""
NODES_ASKED = 50

Barrier = tuple[str, str]

_NONE: Barrier = ("", "")
_NODE_STATES = "node.kubernetes.io/"
_SICK = ("disk-pressure", "memory-pressure", "pid-pressure", "network-unavailable")
_BINDING_FAILED = re.compile(r"binding rejected|running (?:Pre)?(?:Bind|Reserve) plugin", re.IGNORECASE)
_NO_CLASS = re.compile(r"device ?class \"?([\w.-]+)\"? (?:does not exist|not found)", re.IGNORECASE)
_PASSING = {"in-use": 1, "fragmented": 1, "lost": 2}
"""Ranks shortages. A loss comes last, because mending the loss would not start a pod that lacks something else too."""
_LIFTING = {
    "cordoned": "Find out why the nodes are cordoned before you uncordon one.",
    "other-resource": "Ask for less.",
    "tainted": "Correct the pod's tolerations, or wait for a node that fits.",
    "unselected": "Correct the pod's selector, or wait for a node that fits.",
}
"""The advice for each barrier that keeps a pod off a node, with the barrier that is easiest to lift first."""


class Waiting:
    """Works out why a group of pods with the same need has no node."""

    def __init__(self, room: Room, need: Need) -> None:
        state, profiles = room.state, room.profiles
        self._state, self._room, self._need, self._now = state, room, need, room.now
        self.oldest: Pod = min(state.jobs.waiting.unordered(need), key=lambda pod: (pod.created, pod.name))
        self._placement = need.scheduling.placement if need.scheduling else Placement()
        self._is_known = need.scheduling is not None
        unserved = unserved_patterns(profiles)
        self._invented = [name for name, _ in need.requests if like(name, unserved) and not room.offers(name)]
        """Resources that no node lists, because only a scheduler such as HAMi's counts them."""
        self._profiles = profiles
        self._barriers: dict[str, dict[Barrier, list[Alike]]] = {}

    def why(self) -> Wait:
        if wait := held_back(self._room, self._need, self.oldest):
            return wait
        if (scheduling := self._need.scheduling) and not scheduling.tried:
            return self._untried(scheduling.scheduler or "default-scheduler")
        sources = self._state.sources
        if not (self._state.has_every_node and sources.covers("nodes") and sources.covers("pods")):
            return Wait(
                "unknown", f"Not every node and pod can be seen. {schedulers_quote(self.oldest)}", status="unknown"
            )
        if not self._requests or _NO_CLASS.search(self.oldest.message):
            return self._for_claims()
        if wait := self._not_bound():
            return wait
        shortages = (
            self._short_of(name, amount) for name, amount in self._requests.items() if name not in self._invented
        )
        short = sorted(filter(None, shortages), key=lambda wait: _PASSING.get(wait.reason, 0))
        if self._invented and not short:
            return self._for_shares()
        wait = short[0] if short else self._with_devices_free()
        return wait if self._is_known else replace(wait, text=f"{wait.text} The pod's selectors were not recorded.")

    def _for_shares(self) -> Wait:
        """Explains a pod whose scheduler shares out devices, so that the nodes' counts prove nothing."""
        text = f"Only the pod's scheduler counts {listing(self._invented)}. {schedulers_quote(self.oldest)}"
        most = max((amount for name, amount in self._requests.items() if name not in self._invented), default=1)
        advice = f"The pod needs {most} different physical devices on one node. " * (most > 1)
        return Wait(
            "other-resource",
            text,
            f"{advice}Compare its request with the devices that a node has, and what they have free.",
        )

    def _for_claims(self) -> Wait:
        if missing := _NO_CLASS.search(self.oldest.message):
            return self._without_class(missing[1])
        return self._objection() or Wait("claims", f"The pod asks for DRA devices. {schedulers_quote(self.oldest)}")

    def _without_class(self, name: str) -> Wait:
        """Explains a claim whose DeviceClass is missing. A class named after a running driver is no typing mistake."""
        text = f"The DeviceClass {name} does not exist"
        if name in self._state.all(DeviceClass):
            return Wait("claims", f"The DeviceClass {name} exists now, and the scheduler has not tried again.")
        if name not in self._state.slices_by:
            advice = "Correct the name in the claim, or install the DRA driver's DeviceClass again."
            return Wait("not-offered", f"{text}.", advice)
        return Wait(
            "not-offered",
            f"{text}, although the DRA driver of that name publishes devices.",
            "Install the driver's DeviceClass again.",
            "info" if self._now.before(self.oldest.created + LONG_WAIT) else "warning",
        )

    def _not_bound(self) -> Wait | None:
        """Explains a pod that got a node but could not be bound to it, unless the scheduler names another objection."""
        if not _BINDING_FAILED.search(self.oldest.message) or self._objection():
            return None
        advice = "A plugin or an extender of the scheduler raised this error. Read the scheduler's log."
        text = f"A node was chosen, and the pod could not be bound to it. {schedulers_quote(self.oldest)}"
        return Wait("bind-failed", text, advice, "warning" if self._idle_node() else "info")

    @cached_property
    def _requests(self) -> dict[str, int]:
        """The pod's requests and the devices that its claims still need, without those that cannot be counted."""
        state, requests = self._state, Counter(dict(self._need.requests))
        claims = (state.get(ResourceClaim, key) for key in self.oldest.claim_keys)
        for claim in filter(None, claims if not requests else ()):
            requests.update(
                {} if claim.devices else {CLASS_RESOURCE + name: each for name, each in claim.wanted.items()}
            )
        return {name: amount for name, amount in requests.items() if self._is_countable(name)}

    def _is_countable(self, resource: str) -> bool:
        driver = driver_behind(self._state, resource)
        if driver is None or self._room.by_class(resource):
            return True
        return driver not in self._state.slices_by and resource in self._state.census.offered

    def _untried(self, scheduler: str) -> Wait:
        if self._now.before(self.oldest.created + FIRST_LOOK):
            return Wait("new", f"The scheduler {scheduler} has not tried to place the pod yet.", status="settling")
        is_idle = bool(self._requests) and self._idle_node() is not None
        text = f"The scheduler {scheduler} has never tried to place the pod."
        advice = f"Check that {scheduler} exists and runs."
        return Wait("no-scheduler", text, advice, "warning" if is_idle else "info")

    def _barrier(self, node: Node) -> Barrier:
        """Returns the reason and the detail that keep the pod off the node, whatever devices are free there."""
        if mismatch := self._placement.mismatch(node):
            return "unselected", mismatch
        taints = self._placement.untolerated(node) if self._is_known else []
        if own := [each for each in taints if not each.key.startswith(_NODE_STATES)]:
            return "tainted", f"the pod does not tolerate {spelled_taints(own)}"
        if lack := self._outgrows(node):
            return "other-resource", lack
        if node.cordoned:
            return "cordoned", "the node is cordoned"
        if taints and node.ready is not False:
            return "tainted", f"the pod does not tolerate the taint {taints[0]}"
        return _NONE

    def _outgrows(self, node: Node) -> str:
        asks = self._need.scheduling
        if asks and 0 < node.cpu < asks.cpu:
            return f"the pod asks for {asks.cpu:g} CPUs, and the node has {node.cpu:g}"
        if asks and 0 < node.memory < asks.memory:
            asked, there = (humanize.naturalsize(size, binary=True) for size in (asks.memory, node.memory))
            return f"the pod asks for {asked} of memory, and the node has {there}"
        return ""

    def _by_barrier(self, resource: str) -> dict[Barrier, list[Alike]]:
        if resource not in self._barriers:
            self._barriers[resource] = found = defaultdict[Barrier, list[Alike]](list)
            for group in self._room.alike(resource, self._placement):
                found[self._barrier(group.first.node)].append(group)
        return self._barriers[resource]

    def _open(self, resource: str) -> list[Alike]:
        """Returns the offers of the nodes that accept the pod, the node with the most free devices first."""
        return self._by_barrier(resource)[_NONE]

    def _short_of(self, resource: str, amount: int) -> Wait | None:
        if not (offers := self._room.offers(resource)):
            return self._not_offered(resource).anywhere()
        wanted = f"{amount:,} {resource}"
        largest = max(each.first.size for groups in self._by_barrier(resource).values() for each in groups)
        if largest < amount:
            return Wait(
                "too-large",
                f"The pod asks for {wanted}, and the largest node has {largest:g}.",
                "Ask for fewer in each pod.",
            )
        usable = [each for each in self._open(resource) if each.first.size >= amount]
        if not usable:
            return (None if self._open(resource) else self._not_offered(resource).why()) or self._barred(
                f"No node with {wanted} accepts the pod", resource, lambda offer: offer.size >= amount
            )
        if usable[0].first.free >= amount:
            # Something that we cannot see keeps it off those, and the scheduler misses the devices on the others.
            is_missed = any(f"Insufficient {resource}" in each for each in self._need.objections)
            return self._lost(resource, amount, usable) if is_missed else None
        if lost := self._lost(resource, amount, usable):
            return lost
        also = ""
        if offers[0].free >= amount:
            barred = self._barred(
                f"{wanted} are free only on nodes that the pod cannot use", resource, lambda offer: offer.free >= amount
            )
            if barred.reason in ("cordoned", "tainted"):
                return barred
            also = f" {barred.text}"
        is_offered = self._room.by_class(resource) or any(
            offer.node.allocatable.get(resource) for offer in _each(usable)
        )
        if not is_offered and (wait := self._not_offered(resource).why()):
            return wait
        return with_the_autoscaler(self._room, self.oldest, resource, self._crowded_out(resource, amount, usable, also))

    def _crowded_out(self, resource: str, amount: int, usable: list[Alike], also: str) -> Wait:
        wanted, scraps = f"{amount:,} {resource}", sum(each.first.free * each.nodes for each in self._open(resource))
        if scraps >= amount:
            most = self._open(resource)[0].first.free
            text = f"The pod needs {wanted} on one node. {scraps:,} are free, and at most {most} on any one node."
            return Wait("fragmented", text + also, "Wait, or move small jobs together to clear a node.")
        holders = listing(self._holders(resource, usable))
        text = f"The pod needs {wanted}, and {scraps} are free. The rest are held by {holders}.{also}"
        for pod in self._room.stalled:
            node = self._state.get(Node, pod.node)
            if node and resource in (pod.requests or ()) and self._barrier(node) == _NONE:
                text += f" {pod.key} holds some, and is still in its init containers."
                return Wait("in-use", text, f"Find out why {pod.name} does not start. Otherwise wait, or add nodes.")
        return Wait("in-use", text, "Wait, or add nodes.")

    def _not_offered(self, resource: str) -> NotOffered:
        return NotOffered(self._room, self.oldest, resource, lambda node: self._barrier(node) == _NONE)

    def _barred(self, lead: str, resource: str, has_enough: Callable[[Offer], bool]) -> Wait:
        """Explains a pod that every node with enough devices refuses, by the barrier that is easiest to lift."""
        barriers = [
            (barrier, enough)
            for barrier, groups in self._by_barrier(resource).items()
            if barrier != _NONE and (enough := [each for each in groups if has_enough(each.first)])
        ]
        (reason, detail), easiest = min(barriers, key=lambda each: list(_LIFTING).index(each[0][0]))
        first = easiest[0].first
        others = sum(each.nodes for barrier, groups in barriers if barrier[0] == reason for each in groups) - 1
        text = f"{lead}. On {first.node.name}{f' and {others:,} more' if others else ''}, {detail}."
        text += self._remarks_on(first)
        if reason == "tainted" and self._is_only_sick(first.node):
            tainted = max([first.node.created, *(taint.added for taint in self._placement.untolerated(first.node))])
            has_waited = not self._now.before(max(self.oldest.created, tainted) + LONG_WAIT)
            advice = "Mend the node: the taint goes with its condition. Do not add a toleration for it."
            return Wait(reason, text, advice, "warning" if has_waited and first.free else "info")
        if reason == "cordoned" and (note := first.node.handover):
            return Wait(reason, text, f"Ask {note.who} before you uncordon {first.node.name}.")
        return Wait(reason, text, _LIFTING[reason])

    def _is_only_sick(self, node: Node) -> bool:
        return all(taint.key.removeprefix(_NODE_STATES) in _SICK for taint in self._placement.untolerated(node))

    def _remarks_on(self, offer: Offer) -> str:
        node, remarks = offer.node, []
        if node.handover:
            remarks.append(f"{node.name} {cordon_of(node).removesuffix('.')}.")
        elif node.cordoned and (marks := marks_on(self._profiles, node)):
            remarks.append(f"{marks[0].work.actor} has marked that node ({marks[0]}).")
        if offer.loss:
            remarks.append(f"That node also has a fault: {offer.loss.title}.")
        return "".join(f" {remark}" for remark in remarks)

    def _lost(self, resource: str, amount: int, groups: list[Alike]) -> Wait | None:
        objections = self._need.objections
        lacks = {each.removeprefix("Insufficient ") for each in objections if each.startswith("Insufficient ")}
        if resource not in lacks and (objection := self._objection()):
            return objection
        # One that something else held back before the loss would be waiting anyway.
        before = self.oldest.created if self._objection() else math.inf
        broken = (each for each in groups if each.first.loss and each.first.free < amount)
        roomy = [each for each in broken if each.first.size - self._room.used(each.first.node, resource) >= amount]
        enough = [offer for offer in _each(roomy) if offer.loss and offer.loss.since <= before]
        if not enough:
            return None
        first, nodes = enough[0].loss, listing([offer.node.name for offer in enough if offer.has_hardware])
        assert first
        ids = tuple(dict.fromkeys(offer.loss.id for offer in enough if offer.loss))
        text = (
            f"The pod would fit on {nodes} if the fault there were fixed." if nodes else f"No node offers {resource}."
        )
        return Wait("lost", text, first.advice, first.severity, ids)

    def _holders(self, resource: str, groups: list[Alike]) -> list[str]:
        held = Counter[JobKey]()
        for offer in islice(_each(groups), NODES_ASKED):
            held.update(self._room.holders(offer.node, resource))
        return [str(job) for job, _ in held.most_common()] or ["pods that cannot be seen"]

    def _objection(self) -> Wait | None:
        return objection_to(self._room, self._need, self.oldest, self._requests)

    def _fitting(self) -> Iterator[Node]:
        needs = [(name, amount) for name, amount in self._requests.items() if name not in self._invented]
        nodes = (
            offer.node
            for name, _ in needs[:1]
            for offer in _each([each for each in self._open(name) if each.first.free])
        )
        return (node for node in nodes if all(self._room.free(node, name) >= amount for name, amount in needs))

    def _idle_node(self) -> Node | None:
        """Returns a node that accepts the pod and has had room for it for a while, if the pod has waited long."""
        if not self._is_known or self._now.before(self.oldest.created + LONG_WAIT):
            return None
        for node in islice((each for each in self._fitting() if each.ready), NODES_ASKED):
            if node.name in self._room.promised:
                continue
            pods = [pod for pod in self._state.pods_on[node.name] if pod.requests]
            times = [each.last_exit.at for pod in pods for each in pod.containers if each.last_exit]
            times += [pod.placed for pod in pods]
            changed = max(self._state.seen.freed.get(node.name, 0), node.created, node.ready_changed, *times)
            if not self._now.before(changed + TIME_TO_BIND):
                return node
        return None

    def _with_devices_free(self) -> Wait:
        node = next(self._fitting(), None)
        if node is None:
            return Wait(
                "fragmented", f"Each of {listing(self._requests)} is free somewhere, but no single node has them all."
            )
        if any(node.name in self._room.by_class(name) for name in self._requests):
            text = f"{node.name} has enough DRA devices free, which may not be the ones that the pod selects."
            return self._objection() or Wait("claims", f"{text} {schedulers_quote(self.oldest)}")
        if objection := self._objection():
            return replace(objection, text=f"The devices are free on {node.name}. {objection.text}")
        idle = self._idle_node()
        scheduler = (self._need.scheduling.scheduler if self._need.scheduling else "") or "the scheduler"
        advice = f"Look at {scheduler} and its extenders, which may hold an old count of the devices."
        if self._need.objections and not self.oldest.starved_of:
            advice = f"Compare what the message of {scheduler} names with the pod's selectors and the node's labels."
        return Wait(
            "unexplained",
            f"{(idle or node).name} has the devices free, and no visible rule keeps the pod off that node. "
            f"{schedulers_quote(self.oldest)}",
            advice,
            "warning" if idle else "info",
        )


def _each(groups: list[Alike]) -> Iterator[Offer]:
    """Yields the offers of the groups, the node with the most free devices first."""
    return groups[0].each() if len(groups) == 1 else heapq.merge(*(each.each() for each in groups), key=most_free_first)
