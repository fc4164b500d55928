"""Deletions that cannot finish, grouped by what blocks them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from console.diagnosis.now import Now
from console.diagnosis.operators.webhooks import Gate, blockers
from console.model.operators import APIService, CustomResourceDefinition, Deletable, Instance, Namespace
from console.state.cluster import State

BLOCKED_AFTER = 10
STUCK_AFTER = 120
"""After this many seconds a deletion with no visible blocker counts as stuck. Until then, a controller may be slow."""


@dataclass
class Deadlock:
    """A group of objects whose deletion is stuck for a shared reason."""

    ties: set[str]
    """The API groups, namespaces and Services involved. Objects that share any of these belong to the same deadlock."""
    holders: list[Namespace | CustomResourceDefinition] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    apis: list[APIService] = field(default_factory=list)

    @property
    def name(self) -> str:
        """A name for the finding's id, taken from what is stuck, so it stays while the blockers are removed."""
        return min(self.ties)


def kind_and_name(thing: Deletable) -> tuple[str, str]:
    kind = thing.kind if isinstance(thing, Instance) else type(thing).__name__
    return kind, f"{thing.namespace}/{thing.name}" if thing.namespace else thing.name


def title(thing: Deletable) -> str:
    return " ".join(kind_and_name(thing))


def being_deleted(state: State) -> list[Deletable]:
    holders: list[Deletable] = [*state.all(Namespace).values(), *state.all(CustomResourceDefinition).values()]
    instances = [instance for resource in sorted(state.deleting.groups()) for instance in state.deleting[resource]]
    return [*sorted((holder for holder in holders if holder.deleted), key=title), *instances]


def holds(holder: Deletable, instance: Instance) -> bool:
    return holder.name == (instance.namespace if isinstance(holder, Namespace) else instance.resource)


def by_holder(instances: Iterable[Instance]) -> defaultdict[str, list[Instance]]:
    """Groups objects under the titles of the namespace and of the CRD that contain them."""
    held = defaultdict[str, list[Instance]](list)
    for instance in instances:
        held[f"Namespace {instance.namespace}"].append(instance)
        held[f"CustomResourceDefinition {instance.resource}"].append(instance)
    return held


class Deadlocks:
    def __init__(self, state: State, shut: list[Gate], dead_apis: list[APIService], now: Now) -> None:
        """`shut` are the webhooks that block writes, with those that did so until somebody weakened them."""
        self._state, self._shut, self._now = state, shut, now
        self._by_tie: dict[str, Deadlock] = {}
        deleting = being_deleted(state)
        instances = [thing for thing in deleting if isinstance(thing, Instance)]
        stuck, young = [], []
        for instance in (each for each in instances if each.finalizers):
            gates = blockers(state, shut, instance, "UPDATE")
            # A deletionTimestamp is the end of the grace period, so an object inside that is not yet late.
            if now.before(instance.deleted + (BLOCKED_AFTER if gates else STUCK_AFTER)):
                young.append(instance)
            else:
                stuck.append(instance)
                self._add(Deadlock({_tie(instance.resource)} | _gate_ties(gates), instances=[instance], gates=gates))
        self._stuck, self._deleting = by_holder(stuck), by_holder(instances)
        self._waiting = by_holder(each for each in state.all(Instance).values() if shut and not each.deleted)
        for holder in deleting:
            if isinstance(holder, Namespace | CustomResourceDefinition):
                self._add_holder(holder, dead_apis if isinstance(holder, Namespace) and holder.discovery_failed else [])
        # An operator's own resource waits for the rest, so it is as stuck as they are, however young its deletion.
        for instance in young:
            deadlock = self._by_tie.get(_tie(instance.resource))
            if deadlock and deadlock.gates and instance.resource != "pods":
                deadlock.instances.append(instance)
        self.found = list({id(each): each for each in self._by_tie.values()}.values())

    def _add_holder(self, holder: Namespace | CustomResourceDefinition, apis: list[APIService]) -> None:
        inside = self._stuck[title(holder)]
        # Objects whose deletion has not even begun, because a dead webhook guards DELETE.
        waiting = sorted(self._waiting[title(holder)], key=lambda each: each.key)
        refused = [(each, shut) for each in waiting if (shut := blockers(self._state, self._shut, each, "DELETE"))]
        gates = [gate for gate in self._shut if any(gate in shut for _, shut in refused)]
        last_grace = max((each.deleted for each in self._deleting[title(holder)]), default=0)
        if not inside and self._now.before(
            holder.deleted + BLOCKED_AFTER if gates or apis else max(holder.deleted, last_grace) + STUCK_AFTER
        ):
            return
        if isinstance(holder, Namespace):
            ties = {f"namespace {holder.name}", *(_tie(name) for name in holder.remaining if "." in name)}
        else:
            ties = {_tie(holder.name)}
        ties |= (
            _gate_ties(gates) | {f"service {api.service}" for api in apis} | {_tie(each.resource) for each in inside}
        )
        self._add(Deadlock(ties, [holder], [instance for instance, _ in refused], gates, list(apis)))

    def _add(self, new: Deadlock) -> None:
        related = {id(found): found for tie in sorted(new.ties) if (found := self._by_tie.get(tie))}
        first, *others = (*related.values(), new)
        for other in others:
            first.ties |= other.ties
            first.holders += other.holders
            first.instances += other.instances
            first.gates += [gate for gate in other.gates if gate not in first.gates]
            first.apis += [api for api in other.apis if api not in first.apis]
        for each in others or [first]:
            self._by_tie |= dict.fromkeys(sorted(each.ties), first)


def _tie(resource: str) -> str:
    """The key that ties a resource to a deadlock: its vendor's domain, or the resource itself for Kubernetes' own."""
    group = resource.partition(".")[2]
    is_vendors = "." in group and not group.endswith(".k8s.io")
    return f"group {'.'.join(group.split('.')[-3 if group.endswith('x-k8s.io') else -2 :]) if is_vendors else resource}"


def _gate_ties(gates: list[Gate]) -> set[str]:
    return {f"service {gate.backend.service}" for gate in gates}
