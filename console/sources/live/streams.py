"""All the watches of a live session: which ones to run, and whether the server still answers."""

import asyncio
from dataclasses import dataclass, replace
from http import HTTPStatus
from time import monotonic

from console.diagnosis.operators.suspects import backend_namespaces, plugin_owners, suspect_resources
from console.kube.api import KubeError, Reader, Refused
from console.model.observations import Observation, SourceStatus, Trouble
from console.model.operators import CustomResourceDefinition
from console.profiles import watched_kinds
from console.profiles.jobs import WatchedKind
from console.session import Session
from console.sources.kinds import (
    ALWAYS_WATCHED,
    ENDPOINT_SLICES,
    NODES,
    PODS,
    SRIOV_STATES,
    Kind,
    is_built_in,
    owner_kind,
    status_kind,
)
from console.sources.live.discovery import Discovery
from console.sources.live.focus import JOBS, Focus
from console.sources.live.reflector import Reflector
from console.sources.live.suspects_first import SuspectsFirst
from console.text.phrases import listing

SILENCE, PING_TIMEOUT, LONGEST_PING = 4.0, 4.0, 30.0
HEAD_START = 0.5
REVIEW_EVERY = 1.0
MOST_SUSPECTS = 40
SURVEY = "custom-resources"

Key = tuple[str, str]
"""The key of a watch: the source's name, and a namespace or "" for all namespaces."""


@dataclass(frozen=True)
class Extent:
    """The part of the cluster to watch."""

    selector: str = ""
    node: str = ""
    namespaces: tuple[str, ...] = ()
    operators: bool = True
    """Whether to watch what only the Operators and Workloads screens need. Commands about nodes leave that out."""
    focus: Focus | None = None
    """The nodes and the pods, if those have been read already and are not to be watched."""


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
        self._reflectors: dict[Key, Reflector] = {}
        self._tasks: dict[Reflector, asyncio.Task[None]] = {}
        self._on_demand: set[Key] = set()
        self._surveyed: set[str] = set()
        self._owner_resources: dict[tuple[str, str], str] = {}
        self._group = asyncio.TaskGroup()
        self._reviewing = asyncio.Lock()
        self._answering, self._said_too_many = True, False
        self._ping_timeout = PING_TIMEOUT
        if focus := extent.focus:
            read: list[Observation] = [*focus.nodes, *focus.pods, *focus.jobs]
            for observation in (*read, SourceStatus(NODES.source, "live"), SourceStatus(PODS.source, "live")):
                session.observe(observation)
        for kind in ALWAYS_WATCHED:
            if not (focus and kind in (NODES, PODS)) and (extent.operators or kind.kind not in _OPERATOR_KINDS):
                self._add_everywhere(kind)

    async def run(self) -> None:
        async with self._group:
            self._group.create_task(self._heartbeat())
            if pods := self._reflectors.get(("pods", "")):
                self._group.create_task(SuspectsFirst(self._session, self._reader, pods).run())
            await self._start_with_nodes()
            while True:
                await asyncio.sleep(REVIEW_EVERY)
                await self.review()

    def interrupt(self, reason: str) -> None:
        """Drops every connection. The watches resume from their versions when the server next answers."""
        self._answering = False
        for task in self._tasks.values():
            task.cancel()
        self._tasks.clear()
        for reflector in self._reflectors.values():
            reflector.interrupt(reason)

    async def survey(self) -> None:
        """Lists every custom kind once, and from then on watches the kinds that have deletions under way."""
        session = self._session
        await session.until(lambda: not session.state.sources.any_in("syncing", ("customresourcedefinitions",)))
        if session.state.sources.covers("customresourcedefinitions"):
            deleting, unread = await self._discovery.survey(sorted(session.state.all(CustomResourceDefinition)))
            self._surveyed |= deleting
            detail = f"could not list all of {listing(sorted(unread))}" if unread else ""
            session.observe(SourceStatus(SURVEY, "unavailable" if unread else "live", detail))

    def _add_everywhere(self, kind: Kind) -> None:
        extent = self._extent
        if extent.node and kind is NODES:
            kind = replace(kind, fields=f"metadata.name={extent.node}")
        for namespace in self._namespaces_of(kind):
            self._add(kind, namespace)

    def _namespaces_of(self, kind: Kind) -> tuple[str, ...]:
        watched, focus = watched_kinds(self._session.profiles).get(kind.source), self._extent.focus
        if focus and kind.namespaced and watched and watched.role != "operator":
            return (focus.namespace,)
        return self._extent.namespaces if kind.namespaced and self._extent.namespaces else ("",)

    def _add(self, kind: Kind, namespace: str) -> None:
        labels = self._extent.selector if kind.source == "nodes" else ""
        reflector = Reflector(self._reader, kind, self._session.observe, namespace, labels)
        self._reflectors[kind.source, namespace] = reflector

    async def _start_with_nodes(self) -> None:
        """Starts the nodes' watch a moment before the others, so that the first rows appear as early as possible."""
        session = self._session
        if nodes := self._reflectors.get(("nodes", "")):
            self._tasks[nodes] = self._group.create_task(nodes.run())
            await session.until(
                lambda: nodes.heard or not session.state.sources.any_in("syncing", ("nodes",)), HEAD_START
            )
        if self._answering:
            self._start()

    def _start(self) -> None:
        for reflector in self._reflectors.values():
            if reflector not in self._tasks:
                self._tasks[reflector] = self._group.create_task(reflector.run())

    async def review(self) -> None:
        """Starts and stops the watches that depend on what is in the cluster."""
        async with self._reviewing:
            if not self._answering:
                return
            wanted = await self._wanted()
            # The server may have gone meanwhile, and a watch that is added now would be syncing until it is back.
            if self._answering:
                self._keep_on_demand(wanted)

    def _keep_on_demand(self, wanted: dict[Key, Kind]) -> None:
        for key in self._on_demand - wanted.keys():
            reflector = self._reflectors.pop(key)
            self._tasks.pop(reflector).cancel()
            reflector.retire("no longer needed")
        for key in wanted.keys() - self._on_demand:
            self._add(wanted[key], key[1])
        self._on_demand = set(wanted)
        self._start()

    async def _wanted(self) -> dict[Key, Kind]:
        state, wanted = self._session.state, dict[Key, Kind]()
        crds_unknown = state.sources.get("customresourcedefinitions").state == "forbidden"
        if crds_unknown or state.get(CustomResourceDefinition, SRIOV_STATES.resource):
            for namespace in self._namespaces_of(SRIOV_STATES):
                wanted[SRIOV_STATES.source, namespace] = SRIOV_STATES
        for kind in filter(None, await asyncio.gather(*map(self._status_kind, await self._with_statuses()))):
            wanted |= {(kind.source, namespace): kind for namespace in self._namespaces_of(kind)}
        if self._extent.operators:
            for namespace in backend_namespaces(state):
                wanted[ENDPOINT_SLICES.source, namespace] = ENDPOINT_SLICES
            wanted |= await self._suspects()
        return wanted

    async def _with_statuses(self) -> list[WatchedKind]:
        """Returns the kinds that the profiles name and the cluster may serve, and the kinds that own a plugin."""
        state, known = self._session.state, watched_kinds(self._session.profiles)
        crds_unknown = state.sources.get("customresourcedefinitions").state == "forbidden"
        kinds = [
            each
            for name, each in known.items()
            if crds_unknown or is_built_in(name) or state.get(CustomResourceDefinition, name)
        ]
        # Jobs are many, and can be judged only against the whole list of pods, which must not wait for them.
        if not self._extent.operators or state.sources.any_in("syncing", ("pods",)):
            kinds = [each for each in kinds if each.role in ("operator", "machine")]
        for group, kind in plugin_owners(state, self._session.profiles):
            if not self._owner_resources.get((group, kind)):
                served = await self._discovery.kinds_of(group)
                named = (name for name, each in served.items() if each.kind == kind and "/" not in name)
                self._owner_resources[group, kind] = next(named, "")
            if resource := self._owner_resources.get((group, kind)):
                kinds.append(owner_kind(resource, kind))
        return kinds

    async def _status_kind(self, watched: WatchedKind) -> Kind | None:
        if running := next((each for each in self._reflectors.values() if each.kind.source == watched.resource), None):
            return running.kind
        if is_built_in(watched.resource):
            # Most Jobs have finished, and a focus has those that matter.
            fields = "status.successful=0" if self._extent.focus and watched.resource == JOBS else ""
            return replace(status_kind(watched, "v1", namespaced=True), fields=fields)
        served = await self._discovery.kind(watched.resource)
        return served and status_kind(watched, served.versions[0], namespaced=served.namespaced)

    async def _suspects(self) -> dict[Key, Kind]:
        state = self._session.state
        # Once a surveyed kind has been read, its own deletions keep it among the suspects.
        self._surveyed = {
            resource
            for resource in self._surveyed
            if state.get(CustomResourceDefinition, resource) and not state.sources.covers(f"instances/{resource}")
        }
        suspects = suspect_resources(state, self._session.now()) + [(name, "") for name in sorted(self._surveyed)]
        if suspects[MOST_SUSPECTS:] and not self._said_too_many:
            self._said_too_many, left_out = True, listing([name for name, _ in suspects[MOST_SUSPECTS:]])
            self._session.observe(
                Trouble(f"Only {MOST_SUSPECTS} kinds are searched for stuck objects, and not {left_out}.", omits=True)
            )
        del suspects[MOST_SUSPECTS:]
        kinds = await asyncio.gather(*(self._kind_of(resource, namespace) for resource, namespace in suspects))
        return {(kind.source, namespace): kind for kind, (_, namespace) in zip(kinds, suspects, strict=True) if kind}

    async def _kind_of(self, resource: str, namespace: str) -> Kind | None:
        reflector = self._reflectors.get((f"instances/{resource}", namespace))
        return reflector.kind if reflector else await self._discovery.kind(resource)

    async def _heartbeat(self) -> None:
        """Sends a small request whenever the watches are silent, to tell a quiet cluster from a server that hangs."""
        checked = monotonic()
        while True:
            await asyncio.sleep(SILENCE / 8)
            self._reopen_doubtful_watches()
            if not self._ping_is_due(checked):
                continue
            asked = monotonic()
            problem = await self._ping()
            checked = monotonic()
            # A server that is only slow gets more time, or it would be cut off before it could answer anything.
            self._ping_timeout = min(max(PING_TIMEOUT, 2 * (checked - asked)), LONGEST_PING)
            if not problem:
                self._answering = True
                self._start()
            elif self._answering and self._heard() < asked:
                self.interrupt(problem)

    def _heard(self) -> float:
        return max(reflector.heard for reflector in self._reflectors.values())

    def _ping_is_due(self, checked: float) -> bool:
        if self._answering and self._ping_timeout == PING_TIMEOUT:
            return monotonic() > max(self._heard(), checked) + SILENCE
        return monotonic() > checked + SILENCE / 2

    async def _ping(self) -> str:
        try:
            async with asyncio.timeout(self._ping_timeout):
                await self._reader.get("/api/v1/namespaces/default", timeout=self._ping_timeout)
        except TimeoutError:
            return f"the API server has not answered for {SILENCE + self._ping_timeout:.0f} s"
        except Refused as error:
            return str(error) if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR else ""
        except KubeError as error:
            return str(error)
        return ""

    def _reopen_doubtful_watches(self) -> None:
        """Reopens the silent watches once another has proved dead, since a NAT or a VPN drops all at once."""
        died = max(reflector.died for reflector in self._reflectors.values())
        for reflector, task in self._tasks.items():
            if max(reflector.opened, reflector.heard) < died - SILENCE:
                task.cancel()
                self._tasks[reflector] = self._group.create_task(reflector.run())
