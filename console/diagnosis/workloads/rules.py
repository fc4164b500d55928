"""Diagnosing all the pods that use devices together, because they compete for the same nodes."""

from collections import defaultdict

from console.diagnosis.conclusions import Conclusions, Shortfalls
from console.diagnosis.now import Now
from console.diagnosis.workloads.blocked import BlockedJobs
from console.diagnosis.workloads.crashing import CrashingJobs
from console.diagnosis.workloads.failing import Failures
from console.diagnosis.workloads.held_back import FIRST_LOOK
from console.diagnosis.workloads.impact import workloads_of
from console.diagnosis.workloads.room import Room
from console.diagnosis.workloads.waiting import Waiting
from console.model import codes
from console.model.findings import Account, Evidence, Finding, Wait
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State
from console.state.jobs import Need
from console.text.phrases import count

MOST_NAMED = 10


def diagnose_workloads(state: State, profiles: Profiles, faults: Shortfalls, now: Now) -> Conclusions:
    if state.sources.any_in("syncing", ("nodes", "pods")):
        return Conclusions()
    room, waits = Room(state, profiles, faults, now), {}
    blocked, crashing = BlockedJobs(state, profiles, now), CrashingJobs(state, profiles, faults, now)
    held = blocked.verdicts()
    # A hold that is known says more than a crash, and a crash says more than the mere lack of pods.
    jobs = held | {
        job: each
        for job, each in crashing.verdicts.items()
        if job not in held or each.node or held[job].reason == "no-pods"
    }
    queues = defaultdict[tuple[str, bool], list[tuple[Pod, Need, Wait]]](list)
    for need in state.jobs.waiting.groups():
        waiting = Waiting(room, need)
        wait = waits[need] = waiting.why()
        # A pod that a loss or its job's queue explains belongs to that finding.
        is_explained = wait.reason == "lost" or (wait.reason == "queued" and waiting.oldest.job_key in held)
        if not is_explained and not now.before(waiting.oldest.created + FIRST_LOOK):
            lacking = sorted(waiting.oldest.starved_of, key=lambda name: (name in state.census.offered, name))
            resource = next(iter(lacking or dict(need.requests)), "claims")
            queues[resource, wait.status == "warning"].append((waiting.oldest, need, wait))
    failures, causes = Failures(state, profiles, faults, now), [room.causes[each] for each in sorted(room.causes)]
    return Conclusions(
        findings=(
            *(_pods_waiting(state, *key, queues[key]) for key in sorted(queues)),
            *failures.findings(),
            *blocked.findings({job for job in held if jobs[job] != held[job]}),
            *crashing.findings(),
            *(finding for _, finding in causes),
        ),
        questions=(
            *failures.questions(),
            *sorted(room.questions),
            *blocked.questions(),
            *crashing.questions(),
            *(each for failing, _ in causes for each in failing.questions(state)),
        ),
        waits=waits,
        jobs=jobs,
        blames=crashing.blames() | failures.blames(),
    )


def _pods_waiting(state: State, resource: str, is_idle: bool, queue: list[tuple[Pod, Need, Wait]]) -> Finding:
    queue.sort(key=lambda each: (each[0].created, each[0].key))
    pods = [pod for _, need, _ in queue for pod in state.jobs.waiting.unordered(need)]
    oldest, _, wait = queue[0]
    what = "DRA devices" if resource == "claims" else resource
    has_room = is_idle and wait.reason != "not-offered"
    remark = ", although there is room" if has_room else ", which is missing" if wait.nodes else ""
    return Finding(
        id=f"{codes.PODS_WAITING}/{resource}{'/idle' * is_idle}",
        code=codes.PODS_WAITING,
        severity="warning" if is_idle else "info",
        title=f"{count(len(pods), 'pod')} Pending for {what}{remark}",
        account=Account(f"{oldest.key}: {wait.text}"),
        advice=wait.advice or ("Check the pod's ResourceClaims." if resource == "claims" else "Wait."),
        since=oldest.created,
        nodes=tuple(sorted({node for _, _, each in queue for node in each.nodes})),
        resources=() if resource == "claims" else (resource,),
        objects=tuple(f"Pod {pod.key}" for pod, _, _ in queue[:MOST_NAMED]),
        evidence=tuple(Evidence("pods", pod.created, f"{pod.key}: {wait.text}") for pod, _, wait in queue[:MOST_NAMED]),
        pod=oldest.key,
        workloads=workloads_of(state, (), pods),
    )
