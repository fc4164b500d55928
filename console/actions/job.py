"""What every way of carrying out a task has to hand."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import msgspec

from console.actions.journal import Journal
from console.kube.api import KubeError, Reader, Writer
from console.model.observations import Outcome
from console.model.workloads import Pod
from console.planning.plan import Request, Task
from console.session import Session
from console.sources.logs import read_log, scrubbed

T = TypeVar("T")

SAVED_LINES = 200
LOG_TIMEOUT = 5.0


class Result(NamedTuple):
    outcome: Outcome
    text: str


@dataclass
class Job:
    session: Session
    reader: Reader
    writer: Writer
    journal: Journal
    request: Request
    task: Task
    timeout: float | None
    began: float = field(init=False)

    def __post_init__(self) -> None:
        self.began = self.session.now()

    @property
    def remaining(self) -> float | None:
        return None if self.timeout is None else self.began + self.timeout - self.session.now()

    @property
    def blind(self) -> bool:
        return self.session.diagnosis.held("node")

    def say(self, text: str) -> None:
        self.journal.progress(self.task.node, text)

    async def until(self, condition: Callable[[], T | None]) -> T | None:
        """Stale data proves nothing, so the condition is not asked while a watch is down."""
        return await self.session.until(lambda: None if self.blind else condition(), self.remaining)

    def ran_out(self, text: str) -> Result:
        if self.blind:
            return Result("unknown", "Our view of the cluster is stale, so the result cannot be seen.")
        return Result("timed-out", text)

    async def save_logs(self, pod: Pod) -> None:
        self.journal.evidence(self.task.node, f"State of {pod.key}", [msgspec.json.encode(pod).decode()])
        for previous in (False, True) if pod.restarts else (False,):
            title = f"{'Previous log' if previous else 'Log'} of {pod.key}"
            try:
                async with asyncio.timeout(LOG_TIMEOUT):
                    lines = await read_log(self.reader, pod, previous=previous, tail=SAVED_LINES)
                self.journal.evidence(self.task.node, title, scrubbed(lines))
            except (KubeError, TimeoutError) as error:
                self.journal.evidence(self.task.node, f"{title} could not be saved: {str(error) or 'no answer'}", ())
