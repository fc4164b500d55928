"""Reading the GPU exporters' pages. A failed memory repair shows there, and in no count or condition."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from time import monotonic

from console.diagnosis.health.pods import health_of
from console.kube.api import KubeError, Reader, Refused
from console.model.hardware import ExporterReport
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import like
from console.session import Session
from console.sources.exporter_page import exporter_report
from console.sources.kinds import PODS
from console.sources.wire.meta import message

AT_ONCE = 4
TIMEOUT = 5.0
READ_AGAIN = 300.0
LONGEST_SURVEY = 30.0
MOST_FAILURES_IN_A_ROW = 8
"""After this many failed reads the survey pauses. A network policy would make every further read time out too."""


class Exporters:
    def __init__(self, session: Session, reader: Reader) -> None:
        self._session, self._reader = session, reader
        self._refused_until: dict[str, float] = {}
        """By namespace, until when no exporter is asked again, after a read there was forbidden."""
        self._paused_until = 0.0

    async def read(self, key: str) -> bool:
        """Reads one exporter pod's page through the API server's proxy, and returns whether the page was read."""
        session, at = self._session, self._session.now()
        pod, exporters = session.state.get(Pod, key), (each.exporter for each in session.profiles if each.exporter)
        port = next((each.port for each in exporters if pod and like(pod.workload, each.workloads)), 0)
        if not (pod and port):
            return False
        why = f"needs get on pods/proxy in {pod.namespace}"
        if not self._is_refused(key):
            try:
                path = f"{PODS.path(pod.namespace, pod.name)}:{port}/proxy/metrics"
                page = await self._reader.get(path, accept="*/*", timeout=TIMEOUT)
            except KubeError as error:
                if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
                    self._refused_until[pod.namespace] = monotonic() + READ_AGAIN
                else:
                    why = message(str(error))
            else:
                text = page.decode(errors="replace")
                session.observe(await asyncio.to_thread(exporter_report, session.profiles, pod.node, at, text))
                return True
        # Losing sight of a fault does not repair the device.
        earlier = session.state.get(ExporterReport, pod.node)
        session.observe(ExporterReport(at, earlier.readings if earlier else (), why, name=pod.node))
        return False

    async def survey(self, admit: Callable[[str], bool]) -> None:
        """Reads the exporters that are due, suspects first, for as long as `admit` finds room in the budget."""
        if monotonic() < self._paused_until or self._session.diagnosis.held("node"):
            return
        due, failures, ends = iter(self._due()), 0, monotonic() + LONGEST_SURVEY

        async def work() -> None:
            nonlocal failures
            for key in due:
                if self._is_refused(key):
                    continue
                if failures >= MOST_FAILURES_IN_A_ROW or monotonic() > ends or not admit(key):
                    return
                failures = 0 if await self.read(key) else failures + 1

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))
        if failures >= MOST_FAILURES_IN_A_ROW:
            self._paused_until = monotonic() + READ_AGAIN

    def _is_refused(self, key: str) -> bool:
        return monotonic() < self._refused_until.get(key.partition("/")[0], 0)

    def _due(self) -> list[str]:
        """The exporters of cordoned nodes and of nodes with failed pods come first, then the longest unread."""
        state, stale = self._session.state, self._session.now() - READ_AGAIN
        ranked = []
        for name, key in self._session.diagnosis.exporters.items():
            node, report = state.get(Node, name), state.get(ExporterReport, name)
            if node and node.ready is not False and (read := report.at if report else 0) <= stale:
                has_failed_pods = any(health_of(pod).standing == "failing" for pod in state.pods_on.unordered(name))
                ranked.append((not (node.cordoned or has_failed_pods), read, key))
        return [key for *_, key in sorted(ranked)]
