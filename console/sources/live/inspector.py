"""Fetching the evidence that the diagnosis asks for, within a budget: a sick cluster must not be made sicker."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from http import HTTPStatus
from itertools import islice
from time import monotonic
from typing import TypeVar

from msgspec.structs import replace

from console.diagnosis.conclusions import Question
from console.kube.api import KubeError, Reader, Refused
from console.model.inspections import ContainerLog, KubeletReport, LogExcerpt, PluginConfig, PodWarning
from console.model.locks import ConfigMap
from console.model.nodes import Event, Node
from console.model.observations import SourceStatus
from console.model.selectors import spelled
from console.model.workloads import DaemonSet, Pod
from console.pacing import paced
from console.session import Session
from console.sources.crashes import read_crash
from console.sources.kinds import CONFIG_MAPS, EVENTS, LEASES, NODES, REVISIONS, Kind
from console.sources.kubelet_metrics import kubelet_report
from console.sources.live.exporters import Exporters
from console.sources.live.listing import answer, selected_items
from console.sources.live.logs import read_log
from console.sources.logs import event_list, events_excerpt, pod_excerpt, telling_containers
from console.sources.wire.locks import NODE_LEASES, WireLease, silent_kubelets
from console.sources.wire.meta import message
from console.sources.wire.nodes import WireEvent
from console.sources.wire.plugin_config import WirePluginConfig
from console.sources.wire.revisions import WireRevision, history_of

T = TypeVar("T")

AT_ONCE = 4
PER_CAUSE = 3
BUDGET, BUDGET_PERIOD = 200, 300.0
SHARES = {"crash": 60, "all-events": 40}
"""The most of the budget that questions about jobs may take, so that a busy cluster leaves enough for its devices."""
SURVEY_BUDGET, SURVEY_PAUSE = 150, 10.0
ASK_AGAIN_AFTER = 15.0
TIMEOUT = 10.0
REFUSED_PAUSE = 30.0


class Inspector:
    def __init__(self, session: Session, reader: Reader) -> None:
        self._session, self._reader = session, reader
        self._asked: dict[tuple[str, str], float] = {}
        self._by_cause: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._period_ends = 0.0
        self._metrics_refusal = ""
        self._exporters = Exporters(session, reader)
        self._retry_at = monotonic() + REFUSED_PAUSE
        self._round = asyncio.Lock()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            await self.answer_questions()
            await self._try_refused_again()

    async def _try_refused_again(self) -> None:
        """Repeats one request for each kind of evidence that was forbidden, to learn when access has been granted."""
        if monotonic() < self._retry_at:
            return
        self._retry_at, state = monotonic() + REFUSED_PAUSE, self._session.state
        if state.sources.get("logs").state == "forbidden":
            refused = [key for key, log in state.all(LogExcerpt).items() if log.error]
            running = (key for key, pod in state.all(Pod).items() if pod.host and pod.ready)
            for key in refused[:PER_CAUSE] or list(islice(running, 1)):
                await self.read_log(key)
                if state.sources.get("logs").state == "forbidden":
                    break
        if state.sources.get("kubelet-metrics").state == "forbidden":
            self._metrics_refusal = ""
            for node in list(islice(state.all(Node), 1)):
                await self.read_metrics(node)

    async def answer_questions(self) -> bool:
        """Fetches the evidence that the diagnosis asks for, and returns whether any request was made."""
        async with self._round:
            self._renew_budget()
            if self._session.diagnosis.held("node"):
                return False
            questions = [each async for each in paced(self._session.diagnosis.questions()) if self._admit(each)]
            for start in range(0, len(questions), AT_ONCE):
                await asyncio.gather(*map(self._answer, questions[start : start + AT_ONCE]))
            return bool(questions)

    def _renew_budget(self) -> None:
        if monotonic() > self._period_ends:
            self._period_ends, self._metrics_refusal = monotonic() + BUDGET_PERIOD, ""
            self._asked.clear()
            self._by_cause.clear()

    def _admit(self, question: Question) -> bool:
        subject, sample = (question.about, question.key), self._by_cause[question.about, question.cause]
        if subject in self._asked:
            if monotonic() < self._asked[subject] + ASK_AGAIN_AFTER:
                return False
        elif len(sample) >= PER_CAUSE or len(self._asked) >= BUDGET or not self._is_within_share(question.about):
            return False
        sample.add(question.key)
        self._asked[subject] = monotonic()
        return True

    def _is_within_share(self, about: str) -> bool:
        return sum(each == about for each, _ in self._asked) < SHARES.get(about, BUDGET)

    async def _answer(self, question: Question) -> None:
        readers = {
            "metrics": self.read_metrics,
            "log": self.read_log,
            "crash": self.read_crash,
            "events": self.read_events,
            "all-events": self.read_all_events,
            "exporter": self.read_exporter,
            "config": self.read_config,
            "revisions": self.read_revisions,
        }
        await readers[question.about](question.key)

    async def read_metrics(self, node: str) -> None:
        session, at = self._session, self._session.now()
        report = KubeletReport(name=node, at=at, error=self._metrics_refusal)
        if not self._metrics_refusal:
            try:
                body = await self._reader.get(f"{NODES.path(name=node)}/proxy/metrics", accept="*/*", timeout=TIMEOUT)
                report = kubelet_report(node, at, body.decode(errors="replace"))
                session.observe(SourceStatus("kubelet-metrics", "live"))
            except KubeError as error:
                if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
                    self._metrics_refusal = "needs get on nodes/proxy"
                    session.observe(
                        SourceStatus("kubelet-metrics", "forbidden", self._metrics_refusal, lacks="get on nodes/proxy")
                    )
                report = KubeletReport(name=node, at=at, error=self._metrics_refusal or message(str(error)))
        session.observe(report)

    async def read_log(self, key: str) -> None:
        """Reads a pod's logs and its Warning Events. A pod that never started has only the Events."""
        session, at = self._session, self._session.now()
        pod = session.state.get(Pod, key)
        if pod is None:
            return
        logs, why = [], ""
        for container in telling_containers(pod):
            try:
                logs.append(await self._container_log(pod, container))
            except (KubeError, TimeoutError) as error:
                self._note_refused_log(error)
                logs.append(ContainerLog(container))
                why = message(str(error) or "the kubelet did not answer")
        warnings = [] if pod.ready else await self._warnings(pod)
        found = await asyncio.to_thread(pod_excerpt, session.profiles, pod, at, logs, warnings)
        if session.state.get(Pod, key):
            session.observe(replace(found, error=why))

    async def read_devices(self, node: str) -> None:
        """Reads a node's exporter and its plugins' logs, which show faults that change no count."""
        rows = self._session.diagnosis.devices_on(node)
        await asyncio.gather(
            *map(self.read_exporter, {row.exporter for row in rows if row.exporter}),
            *map(self.read_log, {row.plugin for row in rows if row.plugin}),
        )

    async def read_exporter(self, key: str) -> None:
        await self._exporters.read(key)

    async def survey_exporters(self) -> None:
        """Reads the exporters of nodes that look well, with the share of the budget that no fault needs."""
        self._renew_budget()
        if len(self._asked) < SURVEY_BUDGET:
            await self._exporters.survey(self._admit_to_survey)

    async def keep_surveying(self) -> None:
        await self._session.until(lambda: not self._session.state.sources.any_in("syncing", ("nodes", "pods")))
        while True:
            await self.survey_exporters()
            await asyncio.sleep(SURVEY_PAUSE)

    def _admit_to_survey(self, key: str) -> bool:
        if has_room := len(self._asked) < SURVEY_BUDGET:
            self._asked["exporter", key] = monotonic()
        return has_room

    async def read_events(self, key: str) -> None:
        """Reads only the Warning Events of a job's pod, and not its log."""
        session, at = self._session, self._session.now()
        if pod := session.state.get(Pod, key):
            warnings = await self._warnings(pod)
            if session.state.get(Pod, key):
                session.observe(events_excerpt(pod, at, warnings))

    async def read_all_events(self, reference: str) -> None:
        """Reads the Events of any object, Normal Events too. `reference` is 'Kind namespace/name'."""
        at, events = self._session.now(), list[Event]()
        with suppress(KubeError):
            events = await self._session.lookups.events(reference)
        self._session.observe(event_list(reference, at, events))

    async def read_crash(self, key: str) -> None:
        if pod := self._session.state.get(Pod, key):
            try:
                await read_crash(self._session, pod)
            except KubeError as error:
                self._note_refused_log(error)

    def _note_refused_log(self, error: Exception) -> None:
        if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
            self._session.observe(SourceStatus("logs", "forbidden", "needs get on pods/log", lacks="get on pods/log"))

    async def read_heartbeats(self) -> None:
        """Lists the kubelets' Leases once. A node stays Ready for a while after its kubelet has died."""
        at = self._session.now()
        with suppress(KubeError):
            leases = await self._list(LEASES, NODE_LEASES, "", WireLease)
            for silent in silent_kubelets(leases, at):
                self._session.observe(silent)

    async def _container_log(self, pod: Pod, name: str) -> ContainerLog:
        container, previous = pod.container(name), list[str]()
        if container and not (container.running_since or container.last_exit):
            return ContainerLog(name)
        async with asyncio.timeout(TIMEOUT):
            if container and container.restarts:
                with suppress(Refused):  # the kubelet may have removed it
                    previous = await read_log(self._reader, pod, previous=True, container=name)
            try:
                current = await read_log(self._reader, pod, container=name)
            except Refused:
                if not previous:
                    raise
                current = []
        if self._session.state.sources.get("logs").state == "forbidden":
            self._session.observe(SourceStatus("logs", "live"))
        return ContainerLog(name, tuple(current), tuple(previous))

    async def _warnings(self, pod: Pod) -> list[PodWarning]:
        try:
            events = await self._list(EVENTS, pod.namespace, f"involvedObject.name={pod.name},type=Warning", WireEvent)
        except KubeError:
            return []
        return [warning for event in events if (warning := event.warning_about(pod))]

    async def read_config(self, key: str) -> None:
        state, (namespace, _, name) = self._session.state, key.partition("/")
        watched = state.get(ConfigMap, key)
        changed, why = watched.changed if watched else 0, "it is gone"
        try:
            # As a list, which the role that watches ConfigMaps already allows.
            for wire in await self._list(CONFIG_MAPS, namespace, f"metadata.name={name}", WirePluginConfig):
                return self._session.observe(wire.config(state.get(PluginConfig, key)))
        except KubeError as error:
            why = message(str(error))
        return self._session.observe(PluginConfig(changed, error=why, name=name, namespace=namespace))

    async def read_revisions(self, key: str) -> None:
        """Reads a DaemonSet's ControllerRevisions. A failed read counts as an empty history, and is not repeated."""
        if daemonset := self._session.state.get(DaemonSet, key):
            found = []
            with suppress(KubeError):
                found = await self._list(REVISIONS, daemonset.namespace, "", WireRevision, spelled(daemonset.selector))
            self._session.observe(history_of(daemonset, found))

    async def _list(self, kind: Kind, namespace: str, fields: str, schema: type[T], labels: str = "") -> list[T]:
        return [answer(body, schema) for body in await selected_items(self._reader, kind, namespace, fields, labels)]
