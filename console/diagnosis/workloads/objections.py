"""What the scheduler's own message holds against a pod, apart from a lack of the devices that the pod asks for."""

import re
from collections.abc import Iterable

from console.diagnosis.health.jobs import tally_of
from console.diagnosis.workloads.room import Room
from console.model.findings import Wait
from console.model.workloads import Pod
from console.state.cluster import State
from console.state.jobs import Need, schedulers_words
from console.text.phrases import count, in_quotes

_GANG_SIZE = re.compile(r"(\d+) minAvailable|minMember(?: of group)?:? (\d+)")
# What a scheduler may give as a reason, where devices are free.
_OBJECTIONS = {
    "gang": (r"gang|pod ?group|minAvailable|minMember|[Cc]oscheduling", "The pod's whole group must fit at once."),
    "quota": (r"quota", "The pod's queue has no quota left."),
    "other-resource": (
        r"Insufficient|Too many pods|enough (?:resources|free storage)|no available disk|cannot align",
        "The nodes lack another resource.",
    ),
    "claims": (
        r"(?i)resource ?claim not available|binding (?:condition|failure)",
        "The pod's claim is allocated on another node, or its device could not be made ready.",
    ),
    "rule": (
        r"affinity rules|topology spread|free ports|[Vv]olume",
        "An affinity, port or volume rule of the pod excludes the node.",
    ),
}


def schedulers_quote(pod: Pod) -> str:
    words = schedulers_words(pod.message) if " are available: " in pod.message else pod.message
    return f"The scheduler says: {in_quotes(words)}." if words else "The scheduler gives no reason."


def objection_to(room: Room, need: Need, pod: Pod, counted: Iterable[str]) -> Wait | None:
    """Explains a wait in the scheduler's words. A lack of the `counted` resources is left to the caller's own count."""
    ours = {f"Insufficient {resource}" for resource in counted} | {"cannot allocate all claims"}
    for reason, (pattern, meaning) in _OBJECTIONS.items():
        if any(re.search(pattern, each) for each in need.objections - ours):
            text = f"{meaning} {schedulers_quote(pod)}"
            return _incomplete_gang(room.state, pod) or Wait(reason, text, "Start from the scheduler's message.")
    if any(each.no_room and re.search(each.no_room, pod.message) for each in room.profiles):
        text = f"The pod's scheduler shares out the devices itself, and has no room. {schedulers_quote(pod)}"
        return Wait("other-resource", text, "Wait, or add nodes.")
    return None


def _incomplete_gang(state: State, pod: Pod) -> Wait | None:
    if (size := _GANG_SIZE.search(pod.message)) is None:
        return None
    least = size[1] or size[2]
    pods = max(state.pods_of.size((pod.namespace, pod.workload)), tally_of(state, pod.job_key).unfinished)
    if pods >= int(least):
        return None
    text = f"The pod's group starts only with {least} pods, and its job has only {count(pods, 'pod')}."
    advice = (
        "Find out why the other pods are not made. If they come only once this pod runs, lower the group's minimum."
    )
    return Wait("gang", f"{text} {schedulers_quote(pod)}", advice)
