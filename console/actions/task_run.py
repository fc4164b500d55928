"""One task while it runs: its deadline, its journal, and how it waits for the cluster to show a result."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import msgspec

from console.actions.journal import Journal
from console.kube.api import KubeError, Reader, Refused, Unreachable, Writer
from console.model.device_tests import DeviceTest
from console.model.findings import Device
from console.model.observations import Outcome
from console.model.workloads import Pod
from console.planning.plan import Permission, Request, Task
from console.session import Session
from console.sources.live.logs import read_log
from console.sources.logs import scrubbed

T = TypeVar("T")

SAVED_LINES = 200
LOG_TIMEOUT = 5.0


class Result(NamedTuple):
    outcome: Outcome
    text: str
    test: DeviceTest | None = None


def may_have_happened(error: KubeError) -> bool:
    """Whether a failed write may still have taken effect, because a gateway or the server only gave up waiting."""
    if isinstance(error, Refused):
        return error.status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT) or "etcdserver:" in str(error)
    return isinstance(error, Unreachable)


@dataclass
class TaskRun:
    session: Session
    reader: Reader
    writer: Writer
    journal: Journal
    request: Request
    task: Task
    timeout: float | None
    began: float = field(init=False)
    standing: str = "What was already done is not undone."
    """A sentence about the state in which the node is left if the task stops now."""
    removals: list[str] = field(default_factory=list)
    """A sentence for each pod whose eviction the server has accepted. The outcome keeps them for the audit log."""
    start_probe: Callable[["TaskRun"], Awaitable[Result]] | None = None
    """The executor's function that starts a probe. The executor keeps the probe, because a probe outlives its task."""

    def __post_init__(self) -> None:
        self.began = self.session.now()

    @property
    def remaining(self) -> float | None:
        return None if self.timeout is None else self.began + self.timeout - self.session.now()

    @property
    def blind(self) -> bool:
        """Whether the view of the task's node or pods is stale or forbidden, so a pod's absence proves nothing."""
        covers = self.session.state.sources.covers
        return self.session.diagnosis.held("node") or not all(covers("pods", name) for name in self._namespaces)

    @property
    def needs_to_verify(self) -> list[Permission]:
        """The permissions without which the result cannot be seen."""
        namespaces = [""] if self.task.method == "drain" else self._namespaces
        return [Permission("list", "nodes"), *(Permission("list", "pods", name) for name in namespaces)]

    @cached_property
    def _namespaces(self) -> list[str]:
        return sorted({pod.namespace for pod in self.task.pods})

    @property
    def pods(self) -> list[Pod]:
        """The pods on the task's node that use or may serve devices."""
        return list(self.session.state.pods_on[self.task.node])

    @property
    def devices(self) -> tuple[Device, ...]:
        return self.session.diagnosis.devices_on(self.task.node)

    def say(self, text: str) -> None:
        self.journal.progress(self.task.node, text)

    async def until(self, condition: Callable[[], T | None], limit: float | None = None) -> T | None:
        """Waits for a condition within the task's time, and does not check it while the view is stale."""

        def met() -> T | None:
            return None if self.blind else condition()

        limits = [seconds for seconds in (self.remaining, limit) if seconds is not None]
        # A slow request can use up all the time, and its result still deserves one look.
        return await self.session.until(met, min(limits, default=None)) or met()

    def ran_out(self, text: str) -> Result:
        if self.blind:
            return Result("unknown", f"The console's view of the cluster is stale, so this may be out of date: {text}")
        return Result("timed-out", text)

    async def save_logs(self, pod: Pod) -> None:
        self.journal.evidence(self.task.node, f"State of {pod.key}", [msgspec.json.encode(pod).decode()])
        has_restarted = pod.restarts or (pod.held_by and pod.held_by.restarts)
        for previous in (False, True) if has_restarted else (False,):
            title = f"{'Previous log' if previous else 'Log'} of {pod.key}"
            try:
                async with asyncio.timeout(LOG_TIMEOUT):
                    lines = await read_log(self.reader, pod, previous=previous, tail=SAVED_LINES)
            except (KubeError, TimeoutError) as error:
                self.journal.evidence(self.task.node, f"{title} could not be saved: {str(error) or 'no answer'}", ())
            else:
                self.journal.evidence(self.task.node, title, scrubbed(lines))
