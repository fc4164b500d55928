"""Finding a workload that holds elections but has no lock, where its log confirms that the lock cannot be created."""

from collections.abc import Iterator

from console.diagnosis.conclusions import Question
from console.diagnosis.elections.lost_election import refusal_of_lock
from console.diagnosis.health.log_lines import time_of
from console.diagnosis.health.quotes import log_of, quoted
from console.diagnosis.now import Now
from console.model import codes
from console.model.findings import Account, Finding
from console.model.workloads import Pod
from console.state.cluster import State

FIRST_ELECTION = 60
READ_AGAIN = 300


def missing_locks(state: State, with_locks: set[str], now: Now) -> Iterator[Finding | Question]:
    if state.sources.any_in("syncing", ("leases", "configmaps", "endpoints")):
        return
    for namespace, workload in sorted(state.electing.groups()):
        pods = [] if f"{namespace}/{workload}" in with_locks else state.electing[namespace, workload]
        running = (pod for pod in pods if pod.phase == "Running" and not pod.deleted)
        if (pod := next((pod for pod in running if not now.before(pod.created + FIRST_ELECTION)), None)) is None:
            continue
        log = log_of(state, pod)
        line = refusal_of_lock(log.current) if log else ""
        if log and line and (time_of(line, log.at) or log.at) > log.at - READ_AGAIN:
            yield _finding(pod, line, log.at)
        if log is None or (line and not now.before(log.at + READ_AGAIN)):
            yield Question("log", pod.key, pod.key)


def _finding(pod: Pod, line: str, read_at: float) -> Finding:
    quote = quoted("log", read_at, line)
    return Finding(
        id=f"{codes.LEADER_STALE}/{pod.namespace}/{pod.workload}",
        code=codes.LEADER_STALE,
        severity="warning",
        title=f"{pod.workload} has no leader",
        account=Account("The lock was never created, so no replica does any work.", quote.logged_by(pod)),
        advice="Give the controller's service account get, create and update on the lock, in a namespace that exists.",
        objects=(f"Pod {pod.key}",),
        evidence=(quote.evidence,),
        pod=pod.key,
    )
