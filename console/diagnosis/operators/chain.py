"""A deadlock as a finding: its first cause, a tree from the stuck things down to it, and the way out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from console.diagnosis.now import Now
from console.diagnosis.operators.backends import backend, backend_evidence, backend_link, first_error
from console.diagnosis.operators.deadlock import Deadlock, by_holder, kind_and_name, title
from console.diagnosis.operators.manual_steps import open_gates, revive, strip_finalizers, try_a_write, unregister
from console.diagnosis.operators.webhooks import Gate, blockers
from console.model import codes
from console.model.findings import Account, Finding, Link, Step
from console.model.operators import Deletable, Instance, Namespace
from console.state.cluster import State
from console.text.phrases import clock, count, listing

T = TypeVar("T", bound=Deletable)

MOST_BRANCHES = 5


class Chain:
    def __init__(self, state: State, deadlock: Deadlock, shut: list[Gate], now: Now) -> None:
        """`shut` are the webhooks that block writes, with those that were weakened or whose backend cannot be seen."""
        self._state, self._deadlock, self._now = state, deadlock, now
        self._gates = [gate for gate in shut if gate in deadlock.gates]
        dead = [gate.backend for gate in self._gates] + [backend(state, api.service, now) for api in deadlock.apis]
        # One that says why it is down is a better first cause than one that is merely gone.
        self.backends = sorted(
            {each.service: each for each in dead}.values(), key=lambda each: (not each.down, not each.pods)
        )
        self._inside = by_holder(deadlock.instances)
        held = {each.key: each for holder in deadlock.holders for each in self._inside[title(holder)]}
        self._outer = [each for each in deadlock.instances if each.key not in held]
        self._finalized = [each for each in (*held.values(), *self._outer) if each.finalizers]
        self.things: list[Deletable] = [*deadlock.holders, *self._outer, *held.values()]
        unseen = [gate for gate in shut if gate.is_suspect]
        self._suspects = [
            gate for gate in unseen if any(blockers(state, [gate], each, "UPDATE") for each in self._finalized)
        ]
        self._drawn: set[str] = set()

    def finding(self) -> Finding:
        things, deadlock = self.things, self._deadlock
        roots = [f"Service {each.service}" for each in self.backends]
        others = f" and {count(len(things) - 1, 'other object')}" if things[1:] else ""
        return Finding(
            id=f"{codes.DELETION_STUCK}/{deadlock.name}",
            code=codes.DELETION_STUCK,
            severity="critical" if roots else "warning",
            title=f"The deletion of {title(things[0])}{others} is stuck",
            account=self._first_cause().with_impact(f"The deletion cannot finish: {self._obstacle()}."),
            advice="Try the numbered steps in order. Keep the CRDs and webhooks until the objects are gone.",
            since=min(thing.deleted for thing in things if thing.deleted),
            objects=(
                *map(title, things[:50]),
                *(f"Webhook {gate.webhook.name}" for gate in self._gates),
                *dict.fromkeys(gate.owner for gate in self._gates),
                *(f"APIService {api.name}" for api in deadlock.apis),
                *roots,
                *(f"Pod {pod.key}" for each in self.backends for pod in each.pods),
            ),
            evidence=tuple(backend_evidence(self._state, self.backends)),
            chain=(*_folded(deadlock.holders, self._holder_shape, self._holders), *self._branches(self._outer)),
            steps=self._steps(),
            pod=next((pod.key for each in self.backends for pod in each.pods), ""),
        )

    def _first_cause(self) -> Account:
        if error := first_error(self._state, self.backends):
            return Account(cause=replace(error, lead=f"{error.object} is down"))
        return Account(next((f"Service {each.service} {each.problem}." for each in self.backends if each.down), ""))

    def _obstacle(self) -> str:
        if shut := [gate for gate in self._gates if gate.shut]:
            return f"its writes must pass {count(len(shut), 'webhook')} with failurePolicy Fail and no backend"
        if self._deadlock.apis:
            return f"the namespace controller cannot list {listing([api.name for api in self._deadlock.apis])}"
        if finalizers := sorted({name for each in self._finalized for name in each.finalizers}):
            unseen = listing([gate.webhook.name for gate in self._suspects])
            suspect = f", and the webhook {unseen} may be refusing that write" if unseen else ""
            return f"no controller has removed {listing(finalizers)}{suspect}"
        return "no visible webhook, API or finalizer explains it"

    def _steps(self) -> tuple[Step, ...]:
        steps = [revive(self._state, each) for each in self.backends if each.ready is not None]
        if self._gates:
            steps.append(open_gates(self._gates))
        steps += map(unregister, self._deadlock.apis)
        if self._finalized:
            if not steps:
                steps.append(Step("Safest: bring back the controller that owns the finalizers, and read its log."))
            if guarded := next((each for each in self._finalized if self._blockers(each, self._suspects)), None):
                steps.append(try_a_write(guarded))
            steps.append(strip_finalizers(self._finalized))
        return tuple(steps)

    def _once(self, link: Link) -> Link:
        repeated = link.text in self._drawn and link.waits_for
        self._drawn.add(link.text)
        return Link(f"{link.text} (as above)") if repeated else link

    def _holder_shape(self, holder: Deletable) -> Hashable:
        troubles = holder.discovery_failed if isinstance(holder, Namespace) else None
        return troubles, frozenset(map(self._shape, self._inside[title(holder)]))

    def _holders(self, alike: Sequence[Deletable]) -> Link:
        below, holder = self._branches([each for holder in alike for each in self._inside[title(holder)]]), alike[0]
        if isinstance(holder, Namespace):
            for api in self._deadlock.apis if holder.discovery_failed else ():
                dead = backend(self._state, api.service, self._now)
                why = backend_link(self._state, dead) if dead.down else Link(api.message)
                below.append(self._once(Link(f"APIService {api.name} is not available", (why,))))
            below = below or [Link(trouble) for trouble in holder.troubles]
        return Link(_title_of(alike), tuple(below))

    def _branches(self, instances: Sequence[Instance]) -> list[Link]:
        return _folded(instances, self._shape, self._instances)

    def _shape(self, instance: Instance) -> Hashable:
        gates = self._blockers(instance, [*self._gates, *self._suspects])
        return bool(instance.deleted), instance.finalizers, *(gate.webhook.name for gate in gates)

    def _instances(self, alike: Sequence[Instance]) -> Link:
        instance = alike[0]
        webhooks = tuple(map(self._webhook, self._blockers(instance, [*self._gates, *self._suspects])))
        if not instance.deleted:
            return self._once(Link(f"{_title_of(alike)} cannot be deleted", webhooks))
        return self._once(Link(_title_of(alike), (Link(f"finalizers {', '.join(instance.finalizers)}", webhooks),)))

    def _blockers(self, instance: Instance, gates: list[Gate]) -> list[Gate]:
        return blockers(self._state, gates, instance, "UPDATE" if instance.deleted else "DELETE")

    def _webhook(self, gate: Gate) -> Link:
        name = f"Webhook {gate.webhook.name}"
        if gate.weakened:
            return Link(
                f"{name} no longer blocks the deletion: its failurePolicy was set to Ignore at {clock(gate.weakened)}"
            )
        if gate.is_suspect:
            return Link(f"{name} (Fail) is a suspect: its backend {gate.backend.problem}")
        maybe = ", if its matchConditions hold" if gate.webhook.conditional else ""
        service = self._once(backend_link(self._state, gate.backend))
        return self._once(Link(f"{name} (Fail{maybe})", (service,)))


def _folded(things: Sequence[T], shape: Callable[[T], Hashable], draw: Callable[[Sequence[T]], Link]) -> list[Link]:
    """Draws one branch of the tree for each group of objects that are stuck in the same way."""
    by_shape = defaultdict[Hashable, list[T]](list)
    for thing in things:
        by_shape[shape(thing)].append(thing)
    groups = list(by_shape.values())
    more = sum(map(len, groups[MOST_BRANCHES:]))
    return [*map(draw, groups[:MOST_BRANCHES]), *([Link(f"and {more} more")] if more else [])]


def _title_of(alike: Sequence[Deletable]) -> str:
    kinds, names = zip(*map(kind_and_name, alike), strict=True)
    return f"{kinds[0]} {listing(names)}" if len(set(kinds)) == 1 else listing([title(each) for each in alike])
