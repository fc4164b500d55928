"""Running totals over the pods that use devices: by job, and by node."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from console.model.statuses import JobKey
from console.model.workloads import Pod, Scheduling
from console.state.index import Index


def runs_on(old: Pod | None, new: Pod | None) -> bool:
    """Whether the pod was Ready before and still is, so that its job and the room for other jobs are unchanged."""
    return bool(old and new and new.ready and replace(old, containers=new.containers) == new)


class Need(NamedTuple):
    """Everything that decides why a pod has no node. Pods with an equal need wait for the same reason."""

    requests: tuple[tuple[str, int], ...]
    scheduling: Scheduling | None
    objections: frozenset[str]
    """The scheduler's reasons for refusing nodes, without the counts of nodes."""


def need_of(pod: Pod) -> Need:
    return Need(tuple(sorted((pod.requests or {}).items())), pod.scheduling, _objections(pod.message))


def schedulers_words(message: str) -> str:
    """Returns the scheduler's message without its remarks about preemption."""
    return re.split(r"(?:no new claims to deallocate)?,? ?preemption:", message)[0].strip().removesuffix(".")


@lru_cache(maxsize=1024)
def _objections(message: str) -> frozenset[str]:
    words = schedulers_words(message)
    head, found, reasons = words.partition(" are available: ")
    # Other schedulers put the reason after the first sentence.
    parts = re.split(r", (?=\d+ )|\. ", reasons) if found else [message] if head else []
    return frozenset(re.sub(r"^\d+ |\b\d+/\d+ ", "", part) for part in parts)


class Jobs:
    def __init__(self) -> None:
        self.pods = Index[JobKey, Pod](lambda pod: (pod.job_key,))
        self.waiting = Index[Need, Pod](lambda pod: (need_of(pod),) if pod.is_unscheduled else ())
        self.unready = Index[None, Pod](lambda pod: (None,) if pod.node and _is_unready(pod) else ())
        """The pods that have a node and have not succeeded, and that are not Ready or are being deleted."""
        self.used = defaultdict[str, Counter[str]](Counter)
        """How many devices pods hold, by resource and then by node."""
        self.pending = Counter[str]()
        """By resource, how many pods want the resource and have no node."""

    def count_waiting(self) -> int:
        """Returns how many pods want devices and have no node."""
        return sum(map(self.waiting.size, self.waiting.groups()))

    def replace(self, key: str, old: Pod | None, new: Pod | None) -> bool:
        """Updates the totals for a changed pod. Returns whether the old or the new pod uses devices."""
        old, new = (pod if pod and pod.uses_devices else None for pod in (old, new))
        if not (old or new):
            return False
        for index in (self.pods, self.waiting, self.unready):
            index.replace(key, old, new)
        for pod, step in ((old, -1), (new, 1)):
            if pod:
                self._count(pod, step)
        return True

    def _count(self, pod: Pod, step: int) -> None:
        for resource, amount in (pod.requests or {}).items():
            if pod.is_unscheduled:
                self.pending[resource] += step
            elif pod.node and not pod.finished:
                used = self.used[resource]
                used[pod.node] += step * amount
                if not used[pod.node]:
                    del used[pod.node]


def _is_unready(pod: Pod) -> bool:
    return pod.phase != "Succeeded" and not pod.is_test and bool(pod.deleted or not pod.ready)
