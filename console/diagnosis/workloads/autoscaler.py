"""What an autoscaler says about a pod that waits for want of nodes."""

from msgspec.structs import replace

from console.diagnosis.conclusions import Question
from console.diagnosis.devices.facts.expectations import LONG_WAIT
from console.diagnosis.health.log_lines import shortened
from console.diagnosis.workloads.room import Room
from console.model.findings import Wait
from console.model.nodes import EventList
from console.model.workloads import Pod
from console.text.phrases import in_quotes

_OF_AN_AUTOSCALER = ("cluster-autoscaler", "karpenter")
_FOR_WANT_OF_NODES = ("not-offered", "in-use", "fragmented")


def with_the_autoscaler(room: Room, pod: Pod, resource: str, wait: Wait) -> Wait:
    """Adds the autoscaler's latest Event about the pod. Where nothing is broken, that Event decides the next step."""
    title = f"Pod {pod.key}"
    listed = room.state.get(EventList, title)
    if listed is None or not room.now.before(listed.at + LONG_WAIT):
        room.questions.append(Question("all-events", title, resource))
    events = (each for each in reversed(listed.events if listed else ()) if each.at >= pod.created)
    event = next((each for each in events if each.component in _OF_AN_AUTOSCALER or "ScaleUp" in each.reason), None)
    if event is None:
        return wait
    wait = replace(wait, text=f"{wait.text} The autoscaler says: {in_quotes(shortened(event.message))}.")
    if wait.status != "info" or wait.reason not in _FOR_WANT_OF_NODES:
        return wait
    if not (event.is_warning or event.reason.startswith("Not")):
        return replace(wait, advice="Wait for the new node.")
    if wait.reason == "not-offered":
        advice = "Check that a node group of the autoscaler has such devices, and that its template says so."
        return replace(wait, advice=advice)
    return replace(wait, advice=f"No node is coming, unless you lift what the autoscaler names. {wait.advice}")
