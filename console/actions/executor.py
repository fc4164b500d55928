"""Carrying out a plan that has had its yes. A read-only session has no executor."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from console.actions.access import until_revoked
from console.actions.journal import Journal
from console.actions.plan_maker import PlanMaker
from console.actions.probes import Probes
from console.actions.table import ACTIONS
from console.actions.task_run import Result, TaskRun, may_have_happened
from console.config import ProbeSettings
from console.errors import ConsoleError
from console.kube.api import KubeError, Reader, Writer
from console.kube.connection import Connection
from console.model.observations import ActionStep, Outcome
from console.planning.plan import Plan, Request, Task
from console.session import Session
from console.text.phrases import count

Confirm = Callable[[Plan], Awaitable[bool]]

TIMEOUTS = {verb: action.timeout for verb, action in ACTIONS.items()}


def writer_of(connection: Connection) -> Writer:
    from console.kube.writes import writer  # loads the Kubernetes client, which the demo does without

    return writer(connection)


class Executor:
    """The only code that writes to a cluster.

    It plans each batch again, and writes only what still matches the plan that had the yes. Every node gets an outcome
    in the journal, and "verified" means that the cluster showed the result.
    """

    def __init__(
        self, session: Session, planner: PlanMaker, reader: Reader, writer: Writer, probe: ProbeSettings
    ) -> None:
        self._session, self._planner, self._reader, self._writer = session, planner, reader, writer
        self.probes = Probes(session, reader, writer, probe)

    async def carry_out(
        self, plan: Plan, confirm: Confirm, show: Callable[[ActionStep], None] = lambda _: None
    ) -> Outcome:
        """Runs the plan batch by batch. `confirm` is asked only if a batch's plan has changed before its turn."""
        if plan.refusals:
            raise ConsoleError(plan.refusals[0])
        journal = Journal(self._session, plan, show)
        journal.intent(plan)
        waiting = _batches(plan, self._planner.batch_size(plan.request))
        outcomes: list[Outcome] = []
        try:
            while waiting and _goes_on(plan, outcomes):
                outcomes.append(await self._batch(plan, waiting.pop(0), journal, confirm))
            return _worst(outcomes)
        finally:
            if untouched := [node for batch in waiting for node in batch]:
                journal.outcome(untouched, "cancelled", f"Stopped, with {count(len(untouched), 'node')} not touched.")

    async def _batch(self, plan: Plan, batch: tuple[str, ...], journal: Journal, confirm: Confirm) -> Outcome:
        try:
            tasks = await self._agreed(plan, batch, journal, confirm)
        except ConsoleError as error:
            journal.outcome(batch, "failed", f"Nothing was changed here: {error}")
            return "failed"
        except asyncio.CancelledError:
            journal.outcome(batch, "cancelled", "Nothing was changed here.")
            raise
        if tasks is None:
            journal.outcome(batch, "cancelled", "The plan had changed, and the new one was declined.")
            return "cancelled"
        async with asyncio.TaskGroup() as group:
            runs = [group.create_task(self._perform(plan.request, task, journal)) for task in tasks]
        return _worst([run.result() for run in runs])

    async def _agreed(
        self, plan: Plan, batch: tuple[str, ...], journal: Journal, confirm: Confirm
    ) -> Sequence[Task] | None:
        """Plans a batch afresh. Returns its tasks once they match what the user agreed to. Returns None after a no."""
        agreed: Sequence[Task] = [task for node in batch for task in plan.tasks if task.node == node]
        while True:
            fresh = await self._planner.replan(plan, batch)
            if fresh.refusals:
                raise ConsoleError(" ".join(fresh.refusals))
            if [task.essence for task in fresh.tasks] == [task.essence for task in agreed]:
                return fresh.tasks
            if not await confirm(fresh):
                return None
            journal.intent(fresh)
            agreed = fresh.tasks

    async def _perform(self, request: Request, task: Task, journal: Journal) -> Outcome:
        timeout = TIMEOUTS[request.verb] + task.period if request.timeout is None else request.timeout
        run = TaskRun(
            self._session,
            self._reader,
            self._writer,
            journal,
            request,
            task,
            timeout or None,
            start_probe=self.probes.start,
        )
        execute = _nothing if task.method == "nothing" else ACTIONS[request.verb].executor()
        try:
            result = await _while_permitted(run, execute)
        except asyncio.CancelledError:
            journal.outcome([task.node], "cancelled", run.standing, run.removals)
            raise
        except KubeError as error:
            if may_have_happened(error):
                result = Result("unknown", f"A request got no answer, and may have taken effect: {error}")
            else:
                result = Result("failed", str(error))
        except Exception as error:  # the batch's other nodes are half done, and must still be seen through
            result = Result("unknown", f"The console failed: {error!r}. {run.standing}")
        journal.outcome([task.node], result.outcome, result.text, run.removals, result.test)
        return result.outcome


async def _while_permitted(run: TaskRun, execute: Callable[[TaskRun], Awaitable[Result]]) -> Result:
    """Runs a task, and ends the task early if the console loses the permission to see its result."""
    work = asyncio.ensure_future(execute(run))
    revoked = asyncio.create_task(until_revoked(run.reader, run.needs_to_verify))
    try:
        await asyncio.wait((work, revoked), return_when=asyncio.FIRST_COMPLETED)
    finally:
        work.cancel()
        revoked.cancel()
        # The job brings its standing up to date as it ends.
        await asyncio.gather(work, revoked, return_exceptions=True)
    if not work.cancelled():
        return work.result()
    return Result("unknown", f"The console has lost its access: {revoked.result()}. As last seen: {run.standing}")


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: (outcome == "verified", outcome == "not-tested"), default="verified")


def _goes_on(plan: Plan, outcomes: Sequence[Outcome]) -> bool:
    return "cancelled" not in outcomes if ACTIONS[plan.request.verb].only_looks else _worst(outcomes) == "verified"


async def _nothing(run: TaskRun) -> Result:
    return Result("verified", run.task.effect)


def _batches(plan: Plan, size: int) -> list[tuple[str, ...]]:
    """Splits the plan's nodes into batches. Unless the action only looks, the first batch is a single trial node."""
    changing = {task.node for task in plan.tasks if task.method not in ("nothing", "wait")}
    nodes = tuple(sorted(plan.request.nodes, key=lambda node: node not in changing))
    if ACTIONS[plan.request.verb].only_looks:
        trial, rest = [], nodes
    else:
        trial, rest = [nodes[:1]], nodes[1:]
    return trial + [rest[start : start + size] for start in range(0, len(rest), size)]
