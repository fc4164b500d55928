"""Planning to evict chosen pods, or to delete failed ones, and what that does to their jobs."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.health.jobs import tally_of
from console.diagnosis.workloads.impact import GANGS, sized, workloads_of
from console.model.nodes import ResourceClaim
from console.model.statuses import JobKey
from console.planning.drain import fates_when_chosen
from console.planning.facts import Facts
from console.planning.plan import Fate, Permission, Request, Task
from console.state.cluster import State
from console.text.phrases import count, listing

MOST_JOBS = 8


def plan_evict(request: Request, facts: Facts) -> Task:
    node, chosen = facts.node, tuple(each for each in facts.residents if each.pod.key in request.pods)
    fates = [
        replace(fate, fate="block") if fate.fate == "skip" else fate
        for fate in fates_when_chosen(replace(facts, residents=chosen))
    ]
    pods = [fate.pod for fate in fates]
    blocked = [f"{fate.pod.key} {fate.why}." for fate in fates if fate.fate == "block"]
    risks = ["The node is NotReady, so its pods will stay Terminating."] * (node.ready is False)
    if not node.cordoned and any(row.status in ("critical", "warning") for row in facts.devices):
        risks.append("The node has a finding and is not cordoned, so a replacement may land there again.")
    return Task(
        node=node.name,
        node_uid=node.uid,
        method="evict",
        effect=f"Evict {listing([pod.key for pod in pods])}. The node's other pods stay.",
        refusal=" ".join(blocked) if chosen else "None of the pods is on the node any longer.",
        risks=tuple(risks),
        notes=("Disruption budgets cannot be read, so an eviction may have to wait for one.",)
        * (facts.budgets is None),
        permissions=tuple(
            Permission("create", "pods/eviction", name) for name in sorted({pod.namespace for pod in pods})
        ),
        fates=tuple(fates),
    )


def plan_clean(facts: Facts) -> Task:
    task = Task(node=facts.node.name, node_uid=facts.node.uid)
    pods = [each.pod for each in facts.residents if each.pod.phase == "Failed" and each.pod.uses_devices]
    if not pods:
        return replace(task, effect="No Failed pod here has asked for devices.")
    kinds = Counter((pod.job_key, pod.reason or "Error") for pod in pods)
    notes = [
        f"{job}: {reason}" if job.kind == "Pod" else f"{count(number, 'pod')} of {job}: {reason}"
        for (job, reason), number in kinds.most_common(MOST_JOBS)
    ]
    return replace(
        task,
        method="clean",
        effect=f"Delete the Failed pods that asked for devices, {len(pods):,} at the moment.",
        risks=("Their logs go with them. Their messages, and known errors in the newest logs, are saved first.",),
        notes=(*notes, *[f"and pods of {count(len(kinds) - MOST_JOBS, 'other job')}"] * (len(kinds) > MOST_JOBS)),
        permissions=tuple(Permission("delete", "pods", name) for name in sorted({pod.namespace for pod in pods})),
        fates=tuple(Fate(pod, "evict") for pod in pods),
    )


def with_impact(tasks: Sequence[Task], state: State) -> tuple[Task, ...]:
    """Adds to every task what the plan's evictions do to each job, counted across all the plan's nodes."""
    evicted = (fate.pod for task in tasks for fate in task.fates if fate.fate == "evict" and not fate.migrates)
    pods = [pod for pod in evicted if pod.uses_devices and not pod.finished]
    taken, lines = Counter(pod.job_key for pod in pods), []
    for job in workloads_of(state, pods)[:MOST_JOBS]:
        number = taken[JobKey(job.kind, job.namespace, job.name)]
        if job.kind == "LeaderWorkerSet" and number < job.pods:
            lines.append(f"Restarts each group that loses a pod, in {sized(job)}.")
        elif job.kind in GANGS or number >= job.pods:
            lines.append(f"Stops {sized(job)}.")
        else:
            lines.append(f"Takes {number:,} of the {count(job.pods, 'pod')} of {sized(job)}.")
    lines += [f"And {count(len(taken) - MOST_JOBS, 'other job')}."] * (len(taken) > MOST_JOBS)
    return tuple(replace(task, impact=tuple(lines)) for task in tasks)


def migrations_on(state: State, node: str) -> tuple[str, ...]:
    """Returns the virtual machines that are migrating to or from the node, which are those with pods on two nodes."""
    machines = {pod.job_key for pod in state.pods_on[node] if pod.job_key.kind == "VMI" and not pod.finished}
    return tuple(str(job) for job in sorted(machines) if len(tally_of(state, job).nodes) > 1)


def claimants_on(state: State, node: str) -> frozenset[str]:
    """Returns the pods that hold DRA devices on the node. A pod whose claim cannot be read is taken to hold some."""
    holders = (key for claim in state.claims_at[node] for key in state.holders_of(claim))
    unread = (
        pod.key
        for pod in state.pods_on[node]
        if pod.has_claims and not (pod.claims and all(state.get(ResourceClaim, key) for key in pod.claim_keys))
    )
    return frozenset((*holders, *unread))
