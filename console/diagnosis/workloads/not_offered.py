"""Why the nodes that accept a waiting pod do not offer its resource: the path of the counts, walked upwards."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property
from itertools import product

from msgspec.structs import replace

from console.diagnosis.devices.facts.expectations import LONG_WAIT
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.operators import operators_of, through_the_operator
from console.diagnosis.devices.facts.plugins import is_made_for, plugin_of
from console.diagnosis.workloads.autoscaler import with_the_autoscaler
from console.diagnosis.workloads.room import Room
from console.model import codes
from console.model.findings import Status, Wait
from console.model.nodes import Node
from console.model.selectors import Requirement
from console.model.workloads import DaemonSet, Placement, Pod
from console.profiles import NO_PROFILE, family_of
from console.text.phrases import count, in_quotes

_EXCLUDING = ("NotIn", "DoesNotExist")


class NotOffered:
    def __init__(self, room: Room, pod: Pod, resource: str, accepts: Callable[[Node], bool]) -> None:
        """`pod` is the oldest of the pods that wait alike, and `accepts` says whether a node would take those pods."""
        self._room, self._pod, self._resource, self._accepts = room, pod, resource, accepts
        self._state, self._profiles, self._now = room.state, room.profiles, room.now
        self._family = family_of(room.profiles, resource, NO_PROFILE)

    def why(self) -> Wait | None:
        """Returns None if no part of the cluster that should bring the devices to those nodes is known."""
        wait = self._by_a_row() or self._kept_away() or self._by_a_component() or self._by_the_operator()
        return wait and with_the_autoscaler(self._room, self._pod, self._resource, wait)

    def anywhere(self) -> Wait:
        """Explains a resource that no node offers at all."""
        if wait := self.why():
            return wait
        text = f"No node offers {self._resource}."
        if daemonset := next(iter(self._daemonsets), None):
            sample = min(self._state.all(Node).values(), key=lambda node: node.name, default=None)
            lack = f": {daemonset.placement.mismatch(sample)}" if sample and not daemonset.desired else ""
            text += f" Its plugin, DaemonSet {daemonset.key}, runs on {count(daemonset.desired, 'node')}{lack}."
            advice = "Add a node with such devices, or check that the nodes which have them get the plugin."
        elif operators := operators_of(self._state, self._family, self._now):
            notes = (each for status in operators[0].objects for each in status.conditions if each.is_good)
            text += "".join(f" {operators[0].name} says: {in_quotes(each.message)}." for each in list(notes)[:1])
            advice = f"If a node has such devices: {operators[0].where_to_look}"
        else:
            similar = get_close_matches(self._resource, sorted(self._state.census.offered), n=1, cutoff=0.7)
            text += f" The nearest name that nodes offer is {similar[0]}." if similar else ""
            advice = "Check the resource's name, and that some node is set up to offer it."
        return with_the_autoscaler(self._room, self._pod, self._resource, Wait("not-offered", text, advice))

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(filter(self._accepts, self._room.lacking(self._resource)))

    @cached_property
    def _daemonsets(self) -> list[DaemonSet]:
        """The plugins that are made for the resource, or that serve it on some node."""
        state, resource = self._state, self._resource
        sample = min(state.listing.unordered(resource), key=lambda node: node.name, default=None)
        serving = NodeFacts(state, self._profiles, sample, self._now).served_by[resource] if sample else ()
        plugins = ((each, plugin_of(self._profiles, each)) for each in state.host_daemonsets[None])
        return [
            each
            for each, plugin in plugins
            if plugin and (plugin in serving or is_made_for(self._profiles, plugin, resource))
        ]

    def _has_waited(self, since: float = 0) -> bool:
        return not self._now.before(max(self._pod.created, since) + LONG_WAIT)

    def _by_a_row(self) -> Wait | None:
        """Repeats what a node's own row says, so that the two never disagree."""
        names = {node.name for node in self._nodes}
        rows = [row for row in self._room.rows(self._resource) if row.node in names]
        if row := next((row for row in rows if row.status == "settling" or row.maintenance), None):
            return Wait(
                "installing", f"{row.node} does not offer {self._resource} yet. {row.verdict}", "Wait.", "settling"
            )
        if row := next((row for row in rows if row.finding and row.finding.code == codes.RESOURCE_RETIRED), None):
            advice = "Ask for a resource that the node offers, or turn this one on again."
            return Wait("not-offered", f"{row.node} does not offer {self._resource}. {row.verdict}", advice)
        return None

    def _kept_away(self) -> Wait | None:
        """Finds a node that is meant for the devices, and that the plugin's DaemonSet cannot run on."""
        placement = self._pod.scheduling.placement if self._pod.scheduling else Placement()
        if any(not each.placement.obstacle(node) for each in self._daemonsets for node in self._nodes):
            return None
        for daemonset, node in product(self._daemonsets, self._nodes):
            if daemonset.placement.selects(node) and (placement.targeted or daemonset.placement.targeted):
                why, advice = daemonset.placement.obstacle(node), "Add a toleration for that taint to the DaemonSet."
            elif not daemonset.desired and (rule := _only_exclusion(daemonset.placement, node)):
                why = f"its node affinity needs {rule}"
                advice = "If the plugin supports such nodes, remove that rule. Otherwise add nodes that it accepts."
            else:
                continue
            text = f"{node.name} does not offer {self._resource}. "
            text += f"Its plugin, DaemonSet {daemonset.key}, does not run there: {why}."
            advice = f"{advice} {through_the_operator(self._state, daemonset.key)}".strip()
            status: Status = "warning" if self._has_waited(node.created) else "info"
            return Wait("not-offered", text, advice, status, nodes=(node.name,))
        return None

    def _by_a_component(self) -> Wait | None:
        """Finds a failing part of the vendor's stack, such as discovery, without which no node gets the plugin."""
        if self._resource in self._state.census.offered:
            return None
        vendors = {profile for profile in self._family if not profile.general}
        names = {"", *(node.name for node in self._nodes)}
        for failing in self._room.components.failing:
            if failing.node in names and not vendors.isdisjoint(failing.family):
                finding = replace(failing.finding(self._state, harms=True), resources=(self._resource,))
                self._room.causes[failing.symptom.object] = failing, finding
                return Wait("lost", f"No node offers {self._resource}.", finding.advice, "warning", (finding.id,))
        return None

    def _by_the_operator(self) -> Wait | None:
        idle = (each.idleness() for each in operators_of(self._state, self._family, self._now))
        if self._daemonsets or (found := next(filter(None, idle), None)) is None:
            return None
        who, symptom = found
        text = f"No node offers {self._resource}. {symptom.account(who)}"
        return Wait("not-offered", text, symptom.advice(), "warning" if self._has_waited() else "info")


def _only_exclusion(placement: Placement, node: Node) -> Requirement | None:
    """Returns the affinity rule that excludes a node which has every label that the plugin asks for."""
    for term in placement.terms:
        needs = placement.selector + term
        unmet = [need for need in needs if not need.holds(node.labels)]
        if unmet and all(need.operator in _EXCLUDING for need in unmet) and Placement(needs).targeted:
            return unmet[0]
    return None
