"""What a plan means for the rest of the cluster: how much it takes out, and whether evicted pods have a place to go."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from console.model.nodes import Node
from console.model.workloads import Pod
from console.planning.plan import Task
from console.text.phrases import count

Room = dict[str, list[int]]
"""For each resource, the free devices of each node that can take pods."""


def sweeping(taken: Counter[str], totals: Mapping[str, int], share: float) -> str:
    """Says why the context's name must be typed, or returns "". `taken` and `totals` count nodes by resource."""
    for resource, nodes in taken.most_common():
        total = max(nodes, totals.get(resource, 0))
        if nodes > max(1, share * total):
            return f"This takes out {nodes} of the {total} nodes with {resource}."
    return ""


def room_on(nodes: Iterable[tuple[Node, Iterable[Pod]]]) -> Room:
    room: Room = {}
    for node, pods in nodes:
        if node.ready and not node.cordoned:
            free = Counter(node.allocatable)
            for pod in pods:
                if not pod.finished:
                    free -= Counter(pod.requests)
            for resource, amount in free.items():
                room.setdefault(resource, []).append(amount)
    return room


def with_room(tasks: Iterable[Task], room: Room) -> tuple[Task, ...]:
    """Adds to each drain whether its pods fit on the other nodes, after the earlier drains. This uses `room` up."""
    fits = [(task, _fit(task, room)) for task in tasks]
    return tuple(
        replace(task, notes=(*fit, *task.notes), no_room=tuple(note for note in fit if not fit[note]))
        for task, fit in fits
    )


def _fit(task: Task, room: Room) -> dict[str, bool]:
    """A note for each resource, with whether the evicted pods fit elsewhere. Only device counts are compared."""
    needs: dict[str, list[int]] = {}
    for fate in task.fates:
        if fate.fate == "evict" and not fate.pod.finished:
            for resource, amount in (fate.pod.requests or {}).items():
                needs.setdefault(resource, []).append(amount)
    notes = {}
    for resource, amounts in sorted(needs.items()):
        free = room.get(resource, [])
        supply = f"The evicted pods hold {sum(amounts)} {resource}, and other nodes have {sum(free)} free"
        homeless = _place(amounts, free)
        verdict = f"no room for {count(homeless, 'pod')}" if homeless else "enough by count"
        notes[f"{supply}: {verdict}."] = not homeless
    return notes


def _place(needs: list[int], free: list[int]) -> int:
    """Places the needs on the free nodes, largest first, where each fits best. Returns how many fit nowhere."""
    homeless = 0
    for need in sorted(needs, reverse=True):
        if fitting := [amount for amount in free if amount >= need]:
            free[free.index(min(fitting))] -= need
        else:
            homeless += 1
    return homeless
