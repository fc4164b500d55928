"""Keeping a later plan to the objects that the first plan showed. A name can pass to another object meanwhile."""

from collections.abc import Sequence

from msgspec.structs import replace

from console.planning.plan import Plan, Request, Task
from console.text.phrases import listing


def request_for(first: Plan, batch: tuple[str, ...]) -> Request:
    """The request for some of the plan's nodes, which names only the pods that the plan showed on those nodes."""
    shown = {pod.key for task in first.tasks if task.node in batch for pod in task.pods}
    return replace(first.request, nodes=batch, pods=tuple(key for key in first.request.pods if key in shown))


def pod_uids(first: Plan) -> dict[str, str]:
    return {pod.key: pod.uid for task in first.tasks for pod in task.pods}


def kept_to(first: Plan, tasks: Sequence[Task]) -> tuple[Task, ...]:
    """The tasks, with a refusal for each task whose node or plugin pod the first plan did not show."""
    return tuple(replace(task, refusal=_substitution(first, task) or task.refusal) for task in tasks)


def _substitution(first: Plan, task: Task) -> str:
    shown = [each for each in first.tasks if each.node == task.node]
    if task.node_uid not in ("", shown[0].node_uid):
        return "The node has been replaced by another node of the same name since the plan was made."
    plugins = {each.pod.uid: each.pod.key for each in shown if each.pod}
    if task.pod and task.pod.uid not in plugins:
        return f"The plan was made for {listing(plugins.values())}, and would now act on another pod, {task.pod.key}."
    return ""
