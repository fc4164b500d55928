"""Whether the node, the job or neither is at fault when pods cannot start."""

from collections import defaultdict
from typing import NamedTuple

from console.diagnosis.health.jobs import tally_of
from console.model.findings import Remedy, Severity
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.state.cluster import State
from console.text.phrases import count, listing

FEW_NODES = 3


class Blame(NamedTuple):
    severity: Severity
    text: str
    advice: str
    """The next step, or "" if that follows from who raised the error."""
    nodes: list[str]
    action: Remedy | None = None


class Spread:
    """The nodes and the jobs of the pods that fail with one kind of error, from which the blame follows."""

    def __init__(self, state: State, pods: list[Pod], witnesses: list[tuple[Pod, str]], widespread: int) -> None:
        """`witnesses` are the pods whose error was read. `widespread` counts the failing nodes if most fail."""
        self._state, self._witnesses, self._widespread = state, witnesses, widespread
        self._nodes, self._jobs = sorted({pod.node for pod in pods}), sorted({pod.job_key for pod in pods})

    def as_the_error_says(self, at_fault: str) -> Blame:
        if at_fault == "job":
            return Blame("warning", "The job's definition is at fault, not the node.", "", [])
        if at_fault == "cluster":
            return Blame("warning", "The fault is not one node's, so a cordon cannot help.", "", [])
        if self._widespread:
            return self._not_one_nodes(self._nodes)
        text = f"The node is at fault: the error is about {listing(self._nodes)}, and not about the job."
        return Blame("critical", text, "", self._nodes, "cordon")

    def of_the_pods_own_error(self) -> Blame:
        """Blames the job for an error about the pod itself, unless several jobs have the error on a few nodes only."""
        shared = self._with_several_jobs(same_words=True)
        if shared and len(self._nodes) <= FEW_NODES and self._runs_elsewhere():
            return self._the_nodes(shared)
        text = "The job is at fault: the error is about the pod itself."
        return Blame("info", text, "Correct the job's definition.", [])

    def by_who_fails_where(self) -> Blame:
        nodes, jobs = self._nodes, self._jobs
        if shared := self._with_several_jobs(same_words=False):
            return self._not_one_nodes(shared) if self._widespread else self._the_nodes(shared)
        if len(nodes) <= FEW_NODES and all(tally_of(self._state, job).pods["running"] for job in jobs):
            text = "The node is most likely at fault, because the job's other pods run."
            return Blame("warning", text, "", nodes, "test")
        if len(nodes) > len(jobs):
            return self._the_jobs()
        text = "Too few pods have failed to show whether the node or the job is at fault."
        return Blame("warning", text, "", nodes, "test")

    def _with_several_jobs(self, *, same_words: bool) -> list[str]:
        jobs = defaultdict[tuple[str, str], set[JobKey]](set)
        for pod, error in self._witnesses:
            jobs[pod.node, error if same_words else ""].add(pod.job_key)
        return sorted({node for (node, _), failing in jobs.items() if len(failing) > 1})

    def _runs_elsewhere(self) -> bool:
        failing = {_revision(pod) for pod, _ in self._witnesses}
        kin = (pod for job in self._jobs for pod in self._state.jobs.pods.unordered(job))
        return any(pod.ready and pod.node not in self._nodes and _revision(pod) in failing for pod in kin)

    def _the_jobs(self) -> Blame:
        fails = f"{listing([str(job) for job in self._jobs])} fails on {count(len(self._nodes), 'node')}"
        neighbours = (pod for node in self._nodes for pod in self._state.pods_on.unordered(node))
        if any(pod.requests and pod.ready for pod in neighbours):
            return Blame("warning", f"The job is at fault: {fails}.", "Compare the job with one that runs there.", [])
        text = f"{fails}. No other job runs there, so the job may be at fault, or all those nodes."
        return Blame("warning", text, "Test the devices of one of the nodes, to tell which.", [])

    def _the_nodes(self, nodes: list[str]) -> Blame:
        text = f"The node is at fault: several jobs fail in this way on {listing(nodes)}."
        return Blame("critical", text, "", nodes, "cordon")

    def _not_one_nodes(self, nodes: list[str]) -> Blame:
        text = f"Pods cannot start on {count(self._widespread, 'node')}, so the fault is not one node's."
        return Blame("critical", text, "", nodes)


def _revision(pod: Pod) -> tuple[JobKey, str]:
    """Returns the pod's job and, for a Deployment, its ReplicaSet, as an older ReplicaSet may have another image."""
    return pod.job_key, pod.name.rpartition("-")[0] if pod.owner_kind == "Deployment" else ""
