"""Whose jobs some pods are, and how large those jobs are."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from console.diagnosis.health.jobs import devices_of, tally_of
from console.model.findings import Workload
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.state.cluster import State
from console.text.phrases import count, listing

MOST_WORKLOADS = 100
GANGS = ("JobSet", "PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "JAXJob", "PaddleJob", "VMI")
"""The kinds of job that stop altogether when one of their pods is lost."""


def workloads_of(state: State, pods: Iterable[Pod], starved: Iterable[Pod] = ()) -> tuple[Workload, ...]:
    """Returns the jobs of the pods, those with starved pods first and then the largest."""
    waiting = Counter(pod.job_key for pod in starved)
    return ranked(state, {*waiting, *(pod.job_key for pod in pods)}, waiting)


def ranked(state: State, jobs: Iterable[JobKey], waiting: Mapping[JobKey, int] | None = None) -> tuple[Workload, ...]:
    found = [_workload(state, job, waiting.get(job, 0) if waiting else 0) for job in jobs]
    found.sort(key=lambda each: (not each.waiting, -each.devices, each.namespace, each.name, each.kind))
    return tuple(found[:MOST_WORKLOADS])


def _workload(state: State, job: JobKey, waiting: int) -> Workload:
    tally = tally_of(state, job)
    return Workload(*job, tally.unfinished, devices_of(state, job), len(tally.nodes), waiting)


def sized(workload: Workload) -> str:
    where = f" on {count(workload.nodes, 'node')}" if workload.nodes else ""
    where = "" if workload.waiting else where  # the devices of its waiting pods are on no node
    return f"{workload} ({count(workload.devices, 'device')}{where})" if workload.devices else str(workload)


def named(workloads: Sequence[Workload], most: int = 3) -> str:
    more = "at least " if len(workloads) >= MOST_WORKLOADS else ""
    text = listing([sized(each) for each in workloads], most)
    return text.replace(f"and {len(workloads) - most} more", f"and {more}{len(workloads) - most} more")


def queue_of(state: State, job: JobKey) -> str:
    named = [pod.job.queue for pod in islice(state.jobs.pods.unordered(job), 1) if pod.job]
    named += [each.queue.partition(" ")[2] for each in state.statuses.of_job[job]]
    return next(filter(None, named), "")
