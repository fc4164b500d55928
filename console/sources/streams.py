"""All the watches of a live session: which ones to run, and whether the server still answers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from time import monotonic

from console.diagnosis.plugins import plugin_of
from console.diagnosis.suspects import backend_namespaces, suspect_resources
from console.kube.api import KubeError, Reader, Refused
from console.model.nodes import Node
from console.model.observations import SourceStatus
from console.model.operators import CustomResourceDefinition
from console.model.selectors import spelled
from console.pacing import paced
from console.session import Session
from console.sources.discovery import Discovery
from console.sources.kinds import ALWAYS_WATCHED, ENDPOINT_SLICES, NODES, PODS, SRIOV_STATES, Kind
from console.sources.listing import Page, answer
from console.sources.reflector import Reflector
from console.text import listing

SILENCE, PING_TIMEOUT = 4.0, 4.0
REVIEW_EVERY = 1.0
MOST_SUSPECTS = 40
MOST_EARLY_NODES = 10
SURVEY = "custom-resources"


@dataclass(frozen=True)
class Extent:
    """The part of the cluster to watch."""

    selector: str = ""
    node: str = ""
    namespaces: tuple[str, ...] = ()
    operators: bool = True
    """Commands about nodes leave out the kinds that only the Operators screen needs."""


_OPERATOR_KINDS = (
    "Service",
    "Namespace",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
)


class Streams:
    def __init__(self, session: Session, reader: Reader, extent: Extent) -> None:
        self._session, self._reader, self._extent = session, reader, extent
        self._discovery = Discovery(reader)
        self._reflectors: dict[tuple[str, str], Reflector] = {}
        self._tasks: dict[Reflector, asyncio.Task[None]] = {}
        self._on_demand: set[tuple[str, str]] = set()
        self._surveyed: set[str] = set()
        self._group = asyncio.TaskGroup()
        self._answering = True
        for kind in ALWAYS_WATCHED:
            if extent.operators or kind.kind not in _OPERATOR_KINDS:
                self._add_everywhere(kind)

    async def run(self) -> None:
        async with self._group:
            self._group.create_task(self._heartbeat())
            self._group.create_task(self._suspect_pods_first())
            self._start()
            while True:
                await asyncio.sleep(REVIEW_EVERY)
                await self.review()

    def interrupt(self, reason: str) -> None:
        """Drops every connection. The watches resume from their versions when the server next answers."""
        self._answering = False
        for reflector, task in self._tasks.items():
            task.cancel()
            if self._session.state.sources.get(reflector.kind.source).state not in ("forbidden", "not-collected"):
                reflector.interrupt(reason)
        self._tasks.clear()

    async def survey(self) -> None:
        """Lists every custom kind once. Those with deletions under way are watched from then on."""
        session = self._session
        await session.until(lambda: not session.state.sources.any_in("syncing", ("customresourcedefinitions",)))
        if session.state.sources.covers("customresourcedefinitions"):
            deleting, unread = await self._discovery.survey(sorted(session.state.all(CustomResourceDefinition)))
            self._surveyed |= deleting
            detail = f"could not list {listing(sorted(unread))}" if unread else ""
            session.observe(SourceStatus(SURVEY, "unavailable" if unread else "live", detail))

    def _add_everywhere(self, kind: Kind) -> None:
        extent = self._extent
        if extent.node and kind is NODES:
            kind = replace(kind, fields=f"metadata.name={extent.node}")
        for namespace in extent.namespaces if kind.namespaced and extent.namespaces else ("",):
            self._add(kind, namespace)

    def _add(self, kind: Kind, namespace: str) -> None:
        labels = self._extent.selector if kind.source == "nodes" else ""
        reflector = Reflector(self._reader, kind, self._session.observe, namespace, labels)
        self._reflectors[kind.source, namespace] = reflector

    def _start(self) -> None:
        for reflector in self._reflectors.values() if self._answering else ():
            if reflector not in self._tasks:
                self._tasks[reflector] = self._group.create_task(reflector.run())

    async def review(self) -> None:
        """Starts and stops the watches that depend on what is in the cluster."""
        if not self._answering:
            return
        wanted = await self._wanted()
        for key in self._on_demand - wanted.keys():
            reflector = self._reflectors.pop(key)
            if task := self._tasks.pop(reflector, None):
                task.cancel()
            reflector.retire("no longer needed")
        for key in wanted.keys() - self._on_demand:
            self._add(wanted[key], key[1])
        self._on_demand = set(wanted)
        self._start()

    async def _wanted(self) -> dict[tuple[str, str], Kind]:
        state, wanted = self._session.state, dict[tuple[str, str], Kind]()
        crds_unknown = state.sources.get("customresourcedefinitions").state == "forbidden"
        if crds_unknown or state.get(CustomResourceDefinition, SRIOV_STATES.resource):
            wanted |= {(SRIOV_STATES.source, namespace): SRIOV_STATES for namespace in self._extent.namespaces or ("",)}
        if not self._extent.operators:
            return wanted
        wanted |= {(ENDPOINT_SLICES.source, namespace): ENDPOINT_SLICES for namespace in backend_namespaces(state)}
        self._surveyed -= {resource for resource in self._surveyed if state.sources.covers(f"instances/{resource}")}
        suspects = suspect_resources(state, self._session.now()) + [(name, "") for name in sorted(self._surveyed)]
        for resource, namespace in suspects[:MOST_SUSPECTS]:
            key = f"instances/{resource}", namespace
            kind = self._reflectors[key].kind if key in self._reflectors else await self._discovery.kind(resource)
            if kind:
                wanted[key] = kind
        return wanted

    async def _heartbeat(self) -> None:
        """A hung server and a quiet cluster look the same on a watch, so silence is tested with a small request."""
        checked = monotonic()
        while True:
            await asyncio.sleep(0.5)
            heard = max(reflector.heard for reflector in self._reflectors.values()) if self._answering else 0
            if monotonic() - max(heard, checked) < (SILENCE if self._answering else SILENCE / 2):
                continue
            if problem := await self._ping():
                if self._answering and max(reflector.heard for reflector in self._reflectors.values()) == heard:
                    self.interrupt(problem)
            else:
                self._answering = True
                self._start()
            checked = monotonic()

    async def _ping(self) -> str:
        try:
            async with asyncio.timeout(PING_TIMEOUT):
                await self._reader.get("/api/v1/namespaces/default")
        except TimeoutError:
            return f"the API server has not answered for {SILENCE + PING_TIMEOUT:.0f} s"
        except Refused as error:
            return str(error) if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR else ""
        except KubeError as error:
            return str(error)
        return ""

    async def _suspect_pods_first(self) -> None:
        """On a large cluster the list of all pods takes a while, so the nodes that look wrong get theirs first."""
        session, reflector = self._session, self._reflectors.get(("pods", ""))
        await session.until(lambda: not session.state.sources.any_in("syncing", ("daemonsets", "nodes")))
        if reflector is None:
            return
        short = [
            node.name
            for node in session.state.all(Node).values()
            if node.capacity != node.allocatable or 0 in node.capacity.values()
        ]
        queries = [("", {"fieldSelector": f"spec.nodeName={node}"}) for node in short]
        if len(queries) > MOST_EARLY_NODES:
            plugins = [each for each in session.state.host_daemonsets[None] if plugin_of(session.profiles, each)]
            queries = [(each.namespace, {"labelSelector": spelled(each.selector)}) for each in plugins]
        with suppress(KubeError):
            for namespace, params in queries:
                if reflector.synced:
                    return
                # Version 0 is answered from the server's cache, which has an index by node.
                body = await self._reader.get(PODS.path(namespace), {**params, "resourceVersion": "0"})
                async for raw in paced(answer(body, Page).items or ()):
                    if not reflector.synced:
                        reflector.take(raw)
