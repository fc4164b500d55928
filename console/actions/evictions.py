"""Removing the pods that a plan named, and saying what is left."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from console.actions.access import is_denial
from console.actions.fresh import read_guard, read_pod, read_residents
from console.actions.task_run import Result, TaskRun, may_have_happened
from console.diagnosis.health.crashes import crashed_container
from console.kube.api import KubeError, Refused
from console.model.crashes import Crash
from console.model.nodes import Node
from console.model.workloads import Pod
from console.planning.drain import latecomers
from console.planning.facts import Resident
from console.recording.job_output import without_own_output
from console.sources.crashes import read_crash
from console.sources.kinds import PODS
from console.text.phrases import count, listing

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 10.0
AT_ONCE = 10
REPORT_EVERY = 1.0
LAST_LOOK = 5.0
MOST_MESSAGES, MOST_LOGS = 200, 20

# A conflict is a failed uid precondition, or two evictions at one budget.
_PASSING = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT, HTTPStatus.SERVICE_UNAVAILABLE)


class _Hold(NamedTuple):
    budget: str
    since: float


class Evictions:
    def __init__(self, run: TaskRun) -> None:
        self._run, self._options = run, run.request.drain
        self._pods = [fate.pod for fate in run.task.fates if fate.fate == "evict"]
        self._is_drain, self._is_clean = run.task.method == "drain", run.task.method == "clean"
        self._deletes = self._options.disable_eviction or self._is_clean
        self._done = "Deleted" if self._deletes else "Evicted"
        self._holds: dict[str, _Hold] = {}
        """The pods whose latest eviction a disruption budget has refused."""
        self._denied: set[str] = set()
        """The pods that the user may not evict."""
        self._last_seen = self._pods
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._obstacles = {pod.key: "not asked yet" for pod in self._pods}
        """By pod, why the pod's eviction has not been accepted yet."""
        self._late: list[str] = []

    async def carry_out(self) -> Result:
        reporting = asyncio.create_task(self._report())
        try:
            return await self._evict_all()
        finally:
            reporting.cancel()
            self._run.standing = self.summary()

    async def _report(self) -> None:
        said = ""
        while True:
            await asyncio.sleep(REPORT_EVERY)
            if said != (said := self._progress()):
                self._run.say(said)

    def _progress(self) -> str:
        left, now = self._left(), self._run.session.now()
        parts = [f"{len(self._pods) - len(left):,} of {len(self._pods):,} {self._done.lower()}"]
        held = [pod.key for pod in left if pod.key in self._holds]
        for key in held[:2]:
            budget, waited = self._holds[key].budget, now - self._holds[key].since
            # In steps, because each new text is a line of the recording.
            lasted = f", {waited // 60:.0f}m" if waited >= 60 else f", {waited // 15 * 15:.0f}s" if waited >= 15 else ""
            parts.append(f"{key} waits on {f'budget {budget}' if budget else 'a budget'}{lasted}")
        parts += [f"{len(held) - 2} more wait on budgets"] * (len(held) > 2)
        if self._run.blind:
            parts.append("the console's view of the cluster is stale")
        elif ending := [pod.key for pod in left if pod.key not in self._obstacles]:
            parts.append(f"terminating: {listing(ending, 2)}")
        return "; ".join(parts) + "."

    async def _evict_all(self) -> Result:
        await self._save_evidence()
        try:
            async with asyncio.timeout(self._run.remaining):
                async with asyncio.TaskGroup() as group:
                    for pod in self._pods:
                        group.create_task(self._evict(pod))
                if any(pod.key in self._denied for pod in self._left()):
                    # The action can no longer succeed, so the pods that are leaving get only a moment.
                    await self._run.until(lambda: all(pod.key in self._obstacles for pod in self._left()), LAST_LOOK)
                    return Result("failed", self.summary())
                residents = await self._after_departures()
        except TimeoutError:
            return self._run.ran_out(self.summary())
        self._late = latecomers(self._options, self._run.task, residents) if self._is_drain else []
        stuck = {pod.uid for pod in self._pods} & {each.pod.uid for each in residents}
        is_open = self._is_drain and not self._is_cordoned()
        return Result("failed" if stuck or self._late or is_open else "verified", self.summary())

    def summary(self) -> str:
        by_obstacle = defaultdict[str, list[str]](list)
        for pod in self._left():
            by_obstacle[self._obstacles.get(pod.key, "still terminating")].append(pod.key)
        left = [f"{listing(keys, 10)} ({obstacle})" for obstacle, keys in by_obstacle.items()]
        skipped = [fate.pod.key for fate in self._run.task.fates if fate.fate == "skip"]
        gone = len(self._pods) - len(self._left())
        sentences = [f"{self._done} {gone} of {count(len(self._pods), 'pod')}."]
        if self._is_drain:
            sentences.append(
                "The node stays cordoned." if self._is_cordoned() else "Someone else has uncordoned the node."
            )
        groups = {"Still there": left, "Arrived after the plan was made": self._late, "Left on purpose": skipped}
        sentences += [f"{title}: {listing(pods, 10)}." for title, pods in groups.items() if pods]
        return " ".join(sentences)

    @property
    def _namespaces(self) -> tuple[str, ...]:
        """The namespaces in which to list the node's pods, or () for all, which only a drain needs."""
        return () if self._is_drain else tuple(sorted({pod.namespace for pod in self._pods}))

    def _is_cordoned(self) -> bool:
        node = self._run.session.state.get(Node, self._run.task.node)
        return node is None or node.cordoned

    def _left(self) -> list[Pod]:
        if not self._run.blind:
            state = self._run.session.state
            self._last_seen = [pod for pod in self._pods if (now := state.get(Pod, pod.key)) and now.uid == pod.uid]
        return self._last_seen

    async def _save_evidence(self) -> None:
        run = self._run
        pods = [without_own_output(pod, run.session.profiles) for pod in self._pods]
        if failed := [pod for pod in pods if pod.phase == "Failed"]:
            await self._save_signatures()
            # Where there are too many, one of each message comes first.
            ranked = [*{pod.message: pod for pod in failed}.values(), *failed] if failed[MOST_MESSAGES:] else failed
            lines = list(dict.fromkeys(map(_last_words, ranked)))[:MOST_MESSAGES]
            run.journal.evidence(run.task.node, "Messages of failed pods", lines)
        if run.task.method == "evict":
            states = [msgspec.json.encode(pod).decode() for pod in pods]
            run.journal.evidence(run.task.node, "State of the pods", states)
        # A job can mount the kubelet's directories too, and a job's log is not ours to store.
        plugins = {row.plugin for row in run.devices}
        for pod in self._pods:
            if pod.key in plugins:
                await run.save_logs(pod)

    async def _save_signatures(self) -> None:
        """Reads the logs of the newest crashed pods, which go with the pods, and saves the signature of each."""
        session = self._run.session
        crashed = [pod for pod in self._pods if pod.finished and pod.uses_devices and crashed_container(pod)]
        crashed = sorted(crashed, key=lambda pod: -pod.failed_at)[:MOST_LOGS]

        async def read(pod: Pod) -> None:
            async with self._turns:
                with suppress(KubeError):
                    await read_crash(session, pod)

        await asyncio.gather(*map(read, crashed))
        crashes = ((pod, session.state.get(Crash, f"{pod.key}/{pod.node}")) for pod in crashed)
        if lines := [f"{pod.key}: {crash.words}" for pod, crash in crashes if crash and crash.words]:
            self._run.journal.evidence(self._run.task.node, "Signatures in the logs of failed pods", lines)

    async def _after_departures(self) -> tuple[Resident, ...]:
        """Waits until a fresh list shows that the evicted pods are gone. Returns the pods that are on the node then."""
        run = self._run
        leaving = {pod.uid for pod in self._pods if pod.key not in self._obstacles}
        while True:
            await run.until(lambda: leaving.isdisjoint(pod.uid for pod in self._left()))
            with suppress(KubeError):
                residents = await read_residents(run.reader, run.task.node, self._namespaces, self._options.chunk_size)
                if leaving.isdisjoint(each.pod.uid for each in residents):
                    return residents
            await asyncio.sleep(LONGEST_PAUSE / 2)

    async def _evict(self, pod: Pod) -> None:
        """Evicts one pod, and keeps trying while a disruption budget or an overloaded server is in the way."""
        pause = FIRST_PAUSE
        while error := await self._ask(pod):
            await self._update_hold(pod, error)
            if not _will_pass(error):
                self._note(pod, "cannot be evicted", error)
                if is_denial(error):
                    self._denied.add(pod.key)
                return
            self._note(pod, "must wait", error)
            asked = error.retry_after if isinstance(error, Refused) else None
            await asyncio.sleep(max(pause, min(asked or 0, LONGEST_PAUSE)))
            pause = min(2 * pause, LONGEST_PAUSE)
            # The server spends the budget before it checks the uid, so never ask again for a pod that is gone.
            if await self._is_going(pod):
                break
        del self._obstacles[pod.key]
        self._holds.pop(pod.key, None)

    async def _update_hold(self, pod: Pod, error: KubeError) -> None:
        """Notes which disruption budget holds the pod, reading the budget afresh in case it has changed."""
        if not (isinstance(error, Refused) and "DisruptionBudget" in error.causes):
            self._holds.pop(pod.key, None)
            return
        async with self._turns:
            budget = await read_guard(self._run.reader, pod)
        if pod.key not in self._holds or self._holds[pod.key].budget != budget:
            self._holds[pod.key] = _Hold(budget, self._run.session.now())

    async def _ask(self, pod: Pod) -> KubeError | None:
        writer, path = self._run.writer, PODS.path(pod.namespace, pod.name)
        deletion: dict[str, object] = {"preconditions": {"uid": pod.uid}}
        if self._options.grace_period >= 0:
            deletion["gracePeriodSeconds"] = self._options.grace_period
        metadata = {"name": pod.name, "namespace": pod.namespace}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": deletion}
        try:
            async with self._turns:
                if self._deletes:
                    await writer.delete(path, deletion)
                else:
                    await writer.create(f"{path}/eviction", eviction)
        except KubeError as error:
            return None if isinstance(error, Refused) and error.status == HTTPStatus.NOT_FOUND else error
        if not self._is_clean:
            removal = f"{self._done} {pod.key}."
            self._run.removals.append(removal)
            self._run.journal.progress(self._run.task.node, removal, pod.key)
        return None

    async def _is_going(self, pod: Pod) -> bool:
        try:
            async with self._turns:
                now = await read_pod(self._run.reader, pod)
        except KubeError:
            if self._run.blind:
                return False
            now = self._run.session.state.get(Pod, pod.key)
        return now is None or now.uid != pod.uid or bool(now.deleted)

    def _note(self, pod: Pod, what: str, error: KubeError) -> None:
        why = str(error).rstrip(".")
        if self._obstacles[pod.key] != why:
            self._obstacles[pod.key] = why
            self._run.say(f"{pod.key} {what}: {why}.")


def _will_pass(error: KubeError) -> bool:
    if isinstance(error, Refused) and (error.status in _PASSING or "NamespaceTerminating" in error.causes):
        return True
    return may_have_happened(error)


def _last_words(pod: Pod) -> str:
    exits = [
        f"{each.name} exited with code {each.last_exit.code} ({each.last_exit.reason}). {each.message}".strip()
        for each in pod.containers
        if each.last_exit
    ]
    return " ".join(filter(None, (f"{pod.key}:", pod.reason, pod.message, *exits)))
