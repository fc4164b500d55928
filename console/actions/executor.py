"""Carrying out a plan that has had its yes. A read-only session has no executor."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence

from msgspec.structs import replace

from console.actions import node, plugin
from console.actions.job import Job, Result
from console.actions.journal import Journal
from console.actions.planner import Planner
from console.actions.probes import Probes
from console.config import ProbeSettings
from console.errors import ConsoleError
from console.kube.api import KubeError, Reader, Unreachable, Writer
from console.kube.connection import Connection
from console.model.observations import ActionStep, Outcome
from console.planning.plan import Method, Plan, Request, Task
from console.session import Session
from console.text import count, listing

Confirm = Callable[[Plan], Awaitable[bool]]

TIMEOUTS = {"restart": 90.0, "rescan": 90.0, "cordon": 30.0, "uncordon": 30.0, "probe": 130.0, "drain": 0.0}


def writer_of(connection: Connection) -> Writer:
    from console.kube.writes import writer  # loads the Kubernetes client, which the demo does without

    return writer(connection)


class Executor:
    def __init__(
        self, session: Session, planner: Planner, reader: Reader, writer: Writer, probe: ProbeSettings
    ) -> None:
        self._session, self._planner, self._reader, self._writer = session, planner, reader, writer
        self.probes = Probes(session, reader, writer, probe)
        self._methods: dict[Method, Callable[[Job], Awaitable[Result]]] = {
            "replace": plugin.replace_pod,
            "signal": plugin.send_signal,
            "wait": plugin.await_scan,
            "cordon": node.set_cordon,
            "uncordon": node.set_cordon,
            "drain": node.drain,
            "probe": self.probes.start,
            "nothing": _nothing,
        }

    async def carry_out(
        self, plan: Plan, confirm: Confirm, show: Callable[[ActionStep], None] = lambda _: None
    ) -> Outcome:
        """`confirm` is asked only if a part of the plan has changed by the time that its turn comes."""
        if plan.refusals:
            raise ConsoleError(plan.refusals[0])
        journal, nodes = Journal(self._session, plan, show), plan.request.nodes
        journal.intent(plan)
        waiting = list(nodes)
        for batch in _batches(nodes, self._planner.batch_size(plan.request), cautious=plan.request.verb != "probe"):
            outcome = await self._batch(plan, batch, journal, confirm)
            waiting = waiting[len(batch) :]
            if outcome != "verified":
                if waiting:
                    journal.outcome(
                        waiting, "cancelled", f"Stopped. {count(len(waiting), 'node')} not touched: {listing(waiting)}."
                    )
                return outcome
        return "verified"

    async def _batch(self, plan: Plan, batch: tuple[str, ...], journal: Journal, confirm: Confirm) -> Outcome:
        agreed = [task for task in plan.tasks if task.node in batch]
        try:
            while True:
                fresh = await self._planner.plan(replace(plan.request, nodes=batch))
                if fresh.refusals:
                    raise ConsoleError(" ".join(fresh.refusals))
                if [task.essence for task in fresh.tasks] == [task.essence for task in agreed]:
                    break
                if not await confirm(replace(fresh, sweeping="")):
                    journal.outcome(batch, "cancelled", "The plan had changed, and the new one was declined.")
                    return "cancelled"
                journal.intent(fresh)
                agreed = list(fresh.tasks)
        except ConsoleError as error:
            journal.outcome(batch, "failed", f"Nothing was changed here. {error}")
            return "failed"
        except asyncio.CancelledError:
            journal.outcome(batch, "cancelled", "Cancelled before anything was changed here.")
            raise
        outcomes = await asyncio.gather(*(self._perform(plan.request, task, journal) for task in fresh.tasks))
        return next((outcome for outcome in outcomes if outcome != "verified"), "verified")

    async def _perform(self, request: Request, task: Task, journal: Journal) -> Outcome:
        timeout = TIMEOUTS[request.verb] + task.period if request.timeout is None else request.timeout
        job = Job(self._session, self._reader, self._writer, journal, request, task, timeout or None)
        try:
            result = await self._methods[task.method](job)
        except Unreachable as error:
            result = Result("unknown", f"The request got no answer, and may have taken effect: {error}")
        except KubeError as error:
            result = Result("failed", str(error))
        except asyncio.CancelledError:
            journal.outcome([task.node], "cancelled", "Cancelled. What was already done is not undone.")
            raise
        journal.outcome([task.node], *result)
        return result.outcome


async def _nothing(job: Job) -> Result:
    return Result("verified", job.task.effect)


def _batches(nodes: Sequence[str], size: int, *, cautious: bool) -> Iterator[tuple[str, ...]]:
    if cautious:
        yield tuple(nodes[:1])
    for start in range(cautious, len(nodes), size):
        yield tuple(nodes[start : start + size])
