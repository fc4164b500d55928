"""A session that is fed by a cluster, real or the demo's, and can act on it."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterable
from contextlib import aclosing, asynccontextmanager, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from console import __version__
from console.actions.access import local_user
from console.actions.executor import Executor, writer_of
from console.actions.plan_maker import PlanMaker
from console.actions.rights import permitted_verbs
from console.actions.table import ACTIONS
from console.config import Config, ContextSettings
from console.diagnosis.elections.rules import LONGEST_WATCH
from console.errors import ConsoleError
from console.history import recall
from console.kube.api import KubeError, Reader, Writer
from console.kube.config.kubeconfig import Flags, context_names, resolve
from console.kube.connection import connect
from console.model.nodes import Node
from console.model.observations import Note, Trouble
from console.model.workloads import Pod
from console.planning.plan import Plan, Request
from console.profiles import Profiles
from console.recording import library
from console.recording.format import MAGIC, VERSION, Header
from console.recording.writer import Recorder
from console.session import Mode, Session, SteadyClock
from console.sources.demo.fleet import Fleet
from console.sources.demo.scenarios import SCENARIOS
from console.sources.demo.server import DemoServer
from console.sources.live.inspector import Inspector
from console.sources.live.logs import follow_log, plugin_finder, read_log
from console.sources.live.lookups import LiveLookups
from console.sources.live.manifests import read_yaml
from console.sources.live.node_logs import read_node_logs
from console.sources.live.streams import Extent, Streams
from console.state.chronicle import MAIN_SOURCES
from console.text.phrases import roughly

CLOCKS_DISAGREE = 30
HICCUP = 5.0
REVIEW_RIGHTS_EVERY = 120
PATIENCE = {"node": 45, "operators": 45, "elections": LONGEST_WATCH + 10}
"""By scope, how many seconds a one-off check waits for a grace period to end."""


@dataclass(frozen=True)
class Options:
    config: Config
    profiles: Profiles
    flags: Flags = field(default_factory=Flags)
    extent: Extent = field(default_factory=Extent)
    readonly: bool = False
    record: bool = False
    record_to: Path | None = None
    command: str = ""
    """The action command that the run is for, which goes into the name of its recording."""
    attended: bool = True
    """Whether a login plugin may use the terminal."""


class Cluster(NamedTuple):
    context: str
    version: str
    watches: Reader
    requests: Reader
    writer: Writer | None
    mode: Mode = "live"
    server_ahead: float = 0


class LiveSession(Session):
    def __init__(self, cluster: Cluster, options: Options) -> None:
        config, extent = options.config, options.extent
        recorder = _recorder(cluster, options) if options.record else None
        super().__init__(
            cluster.context,
            cluster.mode,
            options.profiles,
            version=cluster.version,
            selector=extent.selector,
            recorder=recorder,
            clock=SteadyClock(cluster.server_ahead),
        )
        self.options, self.reader = options, cluster.requests
        self.state.has_every_node = not (extent.selector or extent.node or extent.focus)
        if cluster.mode == "live":
            self.address = _kubectl(cluster, options.flags)[1:]
        if abs(cluster.server_ahead) > CLOCKS_DISAGREE:
            gap = f"{roughly(abs(cluster.server_ahead))} {'behind' if cluster.server_ahead > 0 else 'ahead of'}"
            self.observe(Trouble(f"This machine's clock is {gap} the API server's. All times here are the server's."))
        self.lookups = LiveLookups(self.state, cluster.requests)
        self.streams = Streams(self, cluster.watches, extent)
        self.inspector = Inspector(self, cluster.requests)
        self.planner = PlanMaker(
            self, self.reader, self.inspector, config, _kubectl(cluster, options.flags), extent.namespaces
        )
        self.executor: Executor | None = None
        if cluster.writer:
            self.executor = Executor(self, self.planner, self.reader, cluster.writer, config.probe)
        self.permitted = frozenset(ACTIONS if self.executor else ())
        """The actions that the user may take. Until RBAC has been asked, that is all or none."""
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator["LiveSession"]:
        owner = asyncio.current_task()
        assert owner
        failures: list[BaseException] = []

        def ended(task: asyncio.Task[None]) -> None:
            # Without any one of them, the screen would go on showing old data as live.
            if not task.cancelled() and (error := task.exception()):
                failures.append(error)
                owner.cancel()

        vital = [asyncio.create_task(work) for work in (self.streams.run(), self.run(), self.inspector.run())]
        for task in vital:
            task.add_done_callback(ended)
        try:
            async with aclosing(self.executor.probes) if self.executor else nullcontext():
                try:
                    yield self
                finally:
                    await _cancel(list(self._tasks))
        finally:
            await _cancel(vital)
            if self.recorder:
                self.recorder.close(self.now(), self.state)
            if failures:
                raise failures[0]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs side work for as long as the session lasts. Its failure is reported, and ends nothing else."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.observe(Trouble(str(error) if isinstance(error, ConsoleError) else repr(error)))

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    def keep_investigating(self) -> None:
        """Starts the side work of a run that lasts: exporters, the past, the user's rights and automatic probes."""
        self.spawn(self.recall())
        self.spawn(self._keep_reviewing_rights())
        self.spawn(self.inspector.keep_surveying())
        if self.options.config.probe.automatic:
            self.spawn(self.probe_suspects())

    async def recall(self) -> None:
        """Loads what earlier runs have seen, once the cluster itself has loaded."""
        if self.mode == "live":
            await self.until(lambda: not self.state.sources.any_in("syncing", ("nodes", "pods")))
            self.past = await recall([self.recorder.path.resolve()] if self.recorder else [])

    async def _keep_reviewing_rights(self) -> None:
        while self.executor:
            await self.until(lambda: not self.state.sources.any_in("syncing", ("nodes", "pods", "daemonsets")))
            with suppress(KubeError):
                self.permitted = await permitted_verbs(self.reader, self.state, self.options.config)
            await asyncio.sleep(REVIEW_RIGHTS_EVERY)

    async def examine(self, observe: float | None, on_wait: Callable[[], None] = lambda: None) -> None:
        """Gathers all the evidence for a one-off check. Without `observe`, grace periods are waited out."""
        await asyncio.gather(self.streams.survey(), asyncio.sleep(observe or 0))
        await self.synced()
        await self.inspector.survey_exporters()
        if observe is None and self.diagnosis.pending_decisions():
            on_wait()
        await self.concluded(wait=observe is None)
        await self.inspector.read_heartbeats()
        self.settle()
        # A watch that has just been turned away is back in a moment.
        if self.state.sources.any_in("stale", MAIN_SOURCES):
            await self.until(lambda: not self.state.sources.any_in("stale", MAIN_SOURCES), HICCUP)
            await self.concluded(wait=observe is None)

    async def recall_briefly(self, *, always: bool = False) -> None:
        """Loads the past for a one-off command, unless that takes long or there is no alarm to show it with."""
        with suppress(TimeoutError, ConsoleError):
            if always or any(each.alarming and each.nodes for each in self.diagnosis.findings()):
                await asyncio.wait_for(self.recall(), HICCUP)

    def note(self, text: str) -> None:
        self.observe(Note(local_user(), text))

    def contexts(self) -> list[str]:
        """Returns the kubeconfig's contexts that the console could switch to."""
        return context_names(self.options.flags.kubeconfig) if self.mode == "live" else []

    async def log_of(self, pod: Pod, *, previous: bool, container: str = "") -> AsyncGenerator[str, None]:
        """Yields a pod's log lines. The previous log ends, and the current log follows restarts and replacements."""
        if previous:
            for line in await read_log(self.reader, pod, previous=True, container=container):
                yield line
        else:
            async with aclosing(follow_log(self.reader, self, plugin_finder(self, pod), container)) as lines:
                async for line in lines:
                    yield line

    async def logs_of_node(self, node: str) -> list[str]:
        return await read_node_logs(self.reader, node, self.address)

    async def yaml_of(self, thing: Node | Pod) -> str:
        return await read_yaml(self.reader, thing)

    def woke_up(self, since: float) -> None:
        super().woke_up(since)
        self.streams.interrupt("this machine was asleep")

    async def synced(self) -> None:
        """Returns when every source has been read or has failed, including those that the first ones call for."""
        while True:
            await self.until(lambda: all(source.state != "syncing" for source in self.state.sources.each()))
            await self.streams.review()
            if all(source.state != "syncing" for source in self.state.sources.each()):
                return self.settle()

    async def concluded(self, *, wait: bool) -> None:
        """Returns when all the evidence is in. With `wait`, grace periods that end soon are waited out too."""
        began = self.now()
        while True:
            await self.synced()
            pending = self.diagnosis.pending_decisions().items() if wait else ()
            waiting = any(
                deadline < began + PATIENCE[kind] and not self.diagnosis.held(kind) for (kind, _), deadline in pending
            )
            if not await self.inspector.answer_questions() and not waiting:
                return self.settle()

    async def probe_suspects(self) -> None:
        """Probes each suspect node once in a run. Turning on `probe.automatic` is the user's consent."""
        executor, tried = self.executor, set[str]()
        while executor:
            await asyncio.sleep(1)
            suspects = {
                node
                for finding in self.diagnosis.findings()
                if finding.alarming and finding.action and finding.traits.has_device_row
                for node in finding.nodes
            }
            for node in executor.probes.automatic - suspects:
                executor.probes.stop(node)
            unprobed = sorted(node for node in suspects - tried if node not in executor.probes)
            if nodes := tuple(unprobed[: executor.probes.room]):
                tried.update(nodes)
                try:
                    plan = await self.planner.plan(Request("probe", nodes))
                    ours = [node for node in nodes if node not in executor.probes]
                    await executor.carry_out(plan.without_refusals() or plan, agree)
                    executor.probes.automatic.update(node for node in ours if node in executor.probes)
                except ConsoleError as error:
                    self.observe(Trouble(f"The automatic probe did not run: {error}"))


async def agree(_: Plan) -> bool:
    return True


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def open_live(options: Options) -> AsyncIterator[LiveSession]:
    async with connected(options) as (cluster, options), LiveSession(cluster, options).running() as session:
        yield session


@asynccontextmanager
async def connected(options: Options) -> AsyncIterator[tuple[Cluster, Options]]:
    """Logs in. The options come back with the config file's settings for the context."""
    target = resolve(options.flags)
    settings = options.config.contexts.get(target.context, ContextSettings())
    extent = replace(options.extent, namespaces=options.extent.namespaces or settings.namespaces)
    async with connect(target, interactive=options.attended) as connection:
        writer = None if options.readonly or settings.readonly else writer_of(connection)
        readers = connection.watches, connection.requests
        cluster = Cluster(target.context, connection.version, *readers, writer, "live", connection.server_ahead)
        yield cluster, replace(options, extent=extent)


@asynccontextmanager
async def open_demo(options: Options, scenarios: Iterable[str]) -> AsyncIterator[LiveSession]:
    with closing(Fleet()) as fleet:
        for name in scenarios:
            SCENARIOS[name](fleet)
        server = DemoServer(fleet)
        cluster = Cluster("demo", "v1.34.3", server, server, None if options.readonly else server, "demo")
        async with LiveSession(cluster, options).running() as session:
            yield session


def _recorder(cluster: Cluster, options: Options) -> Recorder:
    started = int((time.time() + cluster.server_ahead) * 1000) / 1000
    header = Header(
        MAGIC,
        VERSION,
        cluster.context,
        started,
        server_version=cluster.version,
        program=__version__,
        selector=options.extent.selector,
        demo=cluster.mode == "demo",
    )
    path = options.record_to or library.new_path(cluster.context, started, options.command)
    recorder = Recorder(path, header, options.profiles)
    if options.record_to:
        library.remember(path)
    return recorder


def _kubectl(cluster: Cluster, flags: Flags) -> tuple[str, ...]:
    words = ["kubectl", f"--context={cluster.context}"]
    words += [f"--{name}={value}" for name, value in (("kubeconfig", flags.kubeconfig), ("as", flags.as_user)) if value]
    return (*words, *(f"--as-group={group}" for group in flags.as_groups))
