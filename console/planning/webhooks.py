"""What a dead admission webhook means for a plan: the pods that it removes are not replaced."""

from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.now import Now
from console.diagnosis.operators.webhooks import Gate, gates, is_sure_to_be_called, pod_blockers
from console.planning.plan import Task
from console.state.cluster import State
from console.text.phrases import listing


def with_dead_webhooks(tasks: Sequence[Task], state: State, at: float) -> tuple[Task, ...]:
    shut = [gate for gate in gates(state, Now(at)) if gate.shut]
    return tuple(_checked(task, state, shut) if shut and not task.refusal else task for task in tasks)


def _checked(task: Task, state: State, shut: list[Gate]) -> Task:
    if task.method == "replace" and (pod := task.pod) and pod.host:
        blocking = pod_blockers(state, shut, pod.namespace, dict(pod.host.labels))
        if sure := [gate for gate in blocking if is_sure_to_be_called(state, gate.webhook)]:
            refusal = f"Nothing would replace the pod: new pods must pass {_named(sure[0])}."
            return Task(node=task.node, node_uid=task.node_uid, refusal=refusal)
    else:
        pods = [fate.pod for fate in task.fates if fate.fate == "evict" and not fate.pod.finished]
        places = {(pod.namespace, pod.job.labels if pod.job else ()) for pod in pods if pod.owner_kind}
        blocking = [gate for name, labels in sorted(places) for gate in pod_blockers(state, shut, name, dict(labels))]
    if not blocking:
        return task
    risk = f"Replacements may be refused: new pods must pass {listing(dict.fromkeys(map(_named, blocking)), 2)}."
    return replace(task, risks=(risk, *task.risks))


def _named(gate: Gate) -> str:
    return f"the webhook {gate.webhook.name}, whose Service {gate.backend.service} {gate.backend.problem}"
