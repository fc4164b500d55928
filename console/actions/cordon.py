"""Cordoning and uncordoning."""

import json

import msgspec
from msgspec.structs import replace

from console.actions.fresh import read_drain_note, read_residents
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import Result, TaskRun, may_have_happened
from console.kube.api import KubeError
from console.model.nodes import HANDOVER_ANNOTATION, Node
from console.planning.cordon import plan_cordon
from console.planning.facts import DRAIN_ANNOTATION, DrainNote
from console.planning.plan import Task
from console.sources.kinds import NODES
from console.text.phrases import timestamp

LONGEST_WAIT = 30.0
"""The most seconds to wait for a cordon to show, even in a drain that has no time limit."""


async def plan(inputs: PlanInputs) -> list[Task]:
    cordon = inputs.request.verb == "cordon"
    facts = inputs.facts if cordon else replace(inputs.facts, drain=await _unfinished_drain(inputs))
    return [plan_cordon(facts, cordon=cordon, reason=inputs.request.reason)]


async def _unfinished_drain(inputs: PlanInputs) -> DrainNote | None:
    node = inputs.facts.node.name
    note = await read_drain_note(inputs.reader, node)
    if note is None:
        return None
    try:
        residents = await read_residents(inputs.reader, node, (), inputs.request.drain.chunk_size)
    except KubeError:  # nothing then shows that the drain has finished
        return note
    return note if any(each.pod.uid in note.pods for each in residents) else None


def drain_note(run: TaskRun) -> str | None:
    """Returns the annotation that tells other consoles of this drain, or None if the task evicts no pod."""
    pods = tuple(fate.pod.uid for fate in run.task.fates if fate.fate == "evict")
    note = DrainNote(run.journal.actor, timestamp(run.session.now()), pods)
    return msgspec.json.encode(note).decode() if pods else None


async def set_cordon(run: TaskRun) -> Result:
    cordon, name = run.task.method != "uncordon", run.task.node
    word = "cordoned" if cordon else "uncordoned"
    at = int(run.session.now())
    note = json.dumps({"by": run.journal.actor, "at": timestamp(at), "reason": run.request.reason}, ensure_ascii=False)

    def shown() -> bool:
        node = run.session.state.get(Node, name)
        if node is None or (node.uid, node.cordoned) != (run.task.node_uid, cordon):
            return False
        return not run.request.reason or (node.handover is not None and node.handover.at == at)

    annotations = {HANDOVER_ANNOTATION: note if cordon else None}
    # A new reason for a cordon must not erase the note of a drain that is running.
    if not (run.task.method == "cordon" and run.task.cordoned):
        annotations[DRAIN_ANNOTATION] = drain_note(run)
    # The uid makes the server refuse the patch if the node has been replaced by another of the same name.
    metadata = {"uid": run.task.node_uid, "annotations": annotations}
    patch = {"metadata": metadata, "spec": {"unschedulable": cordon or None}}
    doubt = None
    try:
        await run.writer.patch(NODES.path(name=name), patch)
    except KubeError as error:
        if not may_have_happened(error):
            return Result("failed", f"The node was not {word}: {str(error).rstrip('.')}.")
        doubt = error
    if await run.until(shown, limit=LONGEST_WAIT):
        return Result("verified", f"The node is {word}.")
    if doubt:
        return Result("unknown", f"The request may yet take effect ({doubt}), but the node does not show as {word}.")
    return run.ran_out(f"The server accepted the patch, but the node does not show as {word}.")
