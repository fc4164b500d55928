"""Running probe pods, turning their logs into observations, and removing them whatever happens."""

import asyncio
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from console.actions.own_pods import OwnPod
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import Result, TaskRun
from console.config import ProbeSettings
from console.kube.api import KubeError, Reader, Writer
from console.model.inspections import PROBE_LABEL, HostView, ProbeReport
from console.planning.plan import Permission, Task
from console.probe.manifest import DEADLINE, explain_failure, explain_refusal, manifest
from console.probe.script import KEEPALIVE
from console.session import Session
from console.sources.wire.meta import message
from console.text.phrases import count

MOST_PROBES = 20
START_TIMEOUT = 120.0


async def plan(inputs: PlanInputs) -> list[Task]:
    node, settings = inputs.facts.node, inputs.config.probe
    task = Task(
        node=node.name,
        node_uid=node.uid,
        method="probe",
        effect=f"Run a pod of {settings.image} in {settings.namespace}, and read its log.",
        notes=(
            "It mounts the kubelet's two socket directories read-only, with no capabilities and no token.",
            f"It is removed when you stop it or the console exits, and ends by itself after {DEADLINE // 60} minutes.",
        ),
        permissions=(
            *(Permission(verb, "pods", settings.namespace) for verb in ("create", "get", "delete")),
            Permission("get", "pods/log", settings.namespace),
        ),
    )
    return [task]


async def probe(run: TaskRun) -> Result:
    assert run.start_probe
    return await run.start_probe(run)


class _Failed(Exception):
    pass


class Probes:
    def __init__(self, session: Session, reader: Reader, writer: Writer, settings: ProbeSettings) -> None:
        self._session, self._reader, self._writer, self._settings = session, reader, writer, settings
        self._running: dict[str, asyncio.Task[None]] = {}
        self.automatic: set[str] = set()
        """The nodes whose running probe was started automatically, and not by a key or a flag."""

    def __contains__(self, node: str) -> bool:
        return node in self._running

    @property
    def room(self) -> int:
        return MOST_PROBES - len(self._running)

    async def start(self, run: TaskRun) -> Result:
        node = run.task.node
        if node not in self._running:
            if not self.room:
                return Result("failed", f"{MOST_PROBES} probes are running already, which is the limit.")
            self._session.observe(ProbeReport(name=node, at=self._session.now()))
            self._running[node] = asyncio.create_task(self._run(node))
            self._running[node].add_done_callback(lambda _: self._forget(node))
        report = None
        try:
            report = await run.session.until(lambda: self._first_report(node), run.remaining)
        finally:
            if report is None:
                self.stop(node)
        if report is None:
            return Result("timed-out", "The probe's pod has not started.")
        if report.view is None:
            return Result("failed", report.detail)
        return Result("verified", f"The probe sees {count(len(report.view.sockets), 'socket')}.")

    def stop(self, node: str) -> None:
        # A second cancellation would interrupt the pod's removal.
        if (task := self._running.get(node)) and not task.cancelling():
            task.cancel()

    async def aclose(self) -> None:
        for node in self._running:
            self.stop(node)
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _forget(self, node: str) -> None:
        del self._running[node]
        self.automatic.discard(node)

    def _first_report(self, node: str) -> ProbeReport | None:
        report = self._session.state.get(ProbeReport, node)
        return report if report and report.phase != "starting" else None

    async def _run(self, node: str) -> None:
        pod, failure = OwnPod(self._session, self._reader, self._writer, self._settings.namespace, PROBE_LABEL[1]), ""
        try:
            await pod.create(manifest(pod.name, node, self._settings))
            await self._wait_until_running(pod)
            await self._follow(node, pod.path)
        except _Failed as error:
            failure = str(error)
        except KubeError as error:
            failure = explain_refusal(str(error), self._settings)
        finally:
            if report := self._session.state.get(ProbeReport, node):
                # After a failure, nobody knows how long the last view stayed true.
                failed = replace(report, phase="failed", detail=message(failure), view=None)
                self._session.observe(failed if failure else replace(report, at=self._session.now(), phase="ended"))
            await pod.remove()

    async def _wait_until_running(self, own: OwnPod) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(START_TIMEOUT):
                while True:
                    pod = await own.read()
                    if failure := explain_failure(pod, self._settings):
                        raise _Failed(failure)
                    if pod.phase == "Running":
                        return
                    await asyncio.sleep(0.5)
        raise _Failed(
            "The probe's pod did not start. If the kubelet's root is not the usual one, set probe.kubelet-root."
        )

    async def _follow(self, node: str, path: str) -> None:
        said = ""
        async with self._reader.stream(f"{path}/log", {"follow": "true"}, accept="*/*", idle=3 * KEEPALIVE) as lines:
            async for line in lines:
                try:
                    view = msgspec.json.decode(line, type=HostView)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    said = line.decode(errors="replace") or said
                else:
                    said = ""
                    self._session.observe(ProbeReport(self._session.now(), "running", view=view, name=node))
        if said or not self._first_report(node):
            raise _Failed(f"The probe ended early. Its image needs python3. {said}".strip())
        raise _Failed("The probe's log has ended, as it does when the kubelet restarts or the pod's time is up.")
