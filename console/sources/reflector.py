"""Keeping one kind up to date by list and watch, as client-go's reflector does."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing
from http import HTTPStatus
from time import monotonic

import msgspec

from console.kube.api import KubeError, Reader, Refused, Silent, Unreachable
from console.model.observations import Gone, Observation, SourceState, SourceStatus, Trouble
from console.model.record import tag_of
from console.pacing import Pace
from console.sources.kinds import UNREADABLE, Kind
from console.sources.listing import PAGE, accept, answer, pages
from console.sources.wire.meta import Wire, message

FIRST_PAUSE, LONGEST_PAUSE, CALM_AFTER = 0.8, 30.0, 120.0
CATCH_UP = 1.0
"""A resumed watch first replays what was missed. It counts as live when it has lasted this long."""
NOT_SERVED_PAUSE = 300.0
SHORTEST_POLL = 10.0


class WatchEvent(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class BareMeta(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class Bare(Wire, frozen=True):
    """A bookmark, a Status, or what can still be read of a malformed object."""

    metadata: BareMeta = BareMeta()
    code: int = 500
    message: str = ""


class Backoff:
    def __init__(self) -> None:
        self._pause, self._last = FIRST_PAUSE, 0.0

    def next(self) -> float:
        if monotonic() - self._last > CALM_AFTER:
            self._pause = FIRST_PAUSE
        pause, self._pause, self._last = self._pause, min(2 * self._pause, LONGEST_PAUSE), monotonic()
        return pause * random.uniform(1, 2)


class Reflector:
    def __init__(
        self,
        reader: Reader,
        kind: Kind,
        observe: Callable[[Observation], None],
        namespace: str = "",
        labels: str = "",
    ) -> None:
        self.kind, self.namespace = kind, namespace
        self.heard = 0.0
        """When the server last sent anything, on the monotonic clock."""
        self.synced = False
        self._reader, self._observe = reader, observe
        self._selectors = {
            name: text for name, text in (("fieldSelector", kind.fields), ("labelSelector", labels)) if text
        }
        self._path = ""
        self._version = ""
        self._known: dict[str, str] = {}
        """The tag of each key that we have passed on, to tell what a relist no longer has."""
        self._backoff = Backoff()
        self._report("syncing")

    async def run(self) -> None:
        """Runs until it is cancelled, and picks up where it was when it is run again."""
        while True:
            began = monotonic()
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except Silent:
                continue
            except KubeError as error:
                await asyncio.sleep(self._failed(error, monotonic() - began))

    def interrupt(self, reason: str) -> None:
        self._report("stale" if self.synced else "unavailable", reason)

    def retire(self, reason: str) -> None:
        self._forget(set(self._known))
        self._version, self.synced = "", False
        self._report("not-collected", reason)

    def take(self, raw: msgspec.Raw, *, deleted: bool = False) -> tuple[str, str]:
        """Passes one object on, and returns its key and version."""
        try:
            wire = self.kind.decoder.decode(raw)
            record = self.kind.convert(wire)
        except UNREADABLE as error:
            return self._unreadable(raw, error)
        key = record.key
        if deleted:
            self._forget({key})
        else:
            self._known[key] = tag_of(type(record))
            self._observe(record)
        return key, wire.metadata.resource_version

    def _unreadable(self, raw: msgspec.Raw, error: Exception) -> tuple[str, str]:
        meta = answer(bytes(raw), Bare).metadata
        key = f"{meta.namespace}/{meta.name}".lstrip("/")
        # Its last readable version must not pass for the present one.
        self._forget({key})
        self._observe(Trouble(f"{self.kind.kind} {key} cannot be read and is left out: {error}"))
        return key, meta.resource_version

    def _forget(self, keys: set[str]) -> None:
        for key in keys & self._known.keys():
            self._observe(Gone(self._known.pop(key), key))

    def _report(self, state: SourceState, detail: str = "") -> None:
        self._observe(SourceStatus(self.kind.source, state, message(detail), self.namespace))

    async def _list(self) -> None:
        for version in self.kind.versions:
            self._path = self.kind.path(self.namespace, version=version)
            try:
                await self._list_in_pages(PAGE)
                return
            except Refused as error:
                if error.status == HTTPStatus.GONE:  # the pages took so long that their token expired
                    await self._list_in_pages(0)
                    return
                if error.status != HTTPStatus.NOT_FOUND or version == self.kind.versions[-1]:
                    raise

    async def _list_in_pages(self, size: int) -> None:
        listed, pace, version = set(), Pace(), ""
        async with aclosing(pages(self._reader, self.kind, self._path, self._selectors, size)) as each_page:
            async for page in each_page:
                self.heard, version = monotonic(), page.metadata.resource_version
                for raw in page.items or ():
                    listed.add(self.take(raw)[0])
                    if pace.due:
                        await pace.pause()
        self._forget(self._known.keys() - listed)
        self._version, self.synced = version, True
        self._report("live")

    async def _watch(self) -> None:
        timeout = random.randint(300, 600)
        params = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(timeout)}
        params |= {"resourceVersion": self._version, **self._selectors}
        idle, media = self.kind.idle or timeout + 15, accept(self.kind, listing=False)
        async with self._reader.stream(self._path, params, accept=media, idle=idle) as lines:
            began, version, pace = monotonic(), self._version, Pace()
            caught_up = asyncio.get_running_loop().call_later(CATCH_UP, self._report, "live")
            try:
                async for line in lines:
                    self.heard = monotonic()
                    if line:
                        self._on_event(answer(line, WatchEvent))
                    if pace.due:
                        await pace.pause()
            finally:
                caught_up.cancel()
        if monotonic() - began < CATCH_UP and version == self._version:
            raise Unreachable("the server ends each watch at once")

    def _on_event(self, event: WatchEvent) -> None:
        if event.type == "ERROR":
            status = answer(bytes(event.object), Bare)
            if status.code != HTTPStatus.TOO_MANY_REQUESTS:
                self._version = ""
            raise Refused(status.code, status.message)
        if event.type == "BOOKMARK":
            self._version = answer(bytes(event.object), Bare).metadata.resource_version
        else:
            self._version = self.take(event.object, deleted=event.type == "DELETED")[1] or self._version

    def _failed(self, error: KubeError, took: float) -> float:
        """Says what is wrong, and returns how long to wait."""
        status = error.status if isinstance(error, Refused) else 0
        if status == HTTPStatus.NOT_FOUND and self.kind.group:
            self.retire("this cluster does not serve it")
            return NOT_SERVED_PAUSE
        if status == HTTPStatus.FORBIDDEN and not self.synced:
            where = f" in {self.namespace}" if self.namespace else ""
            self._report("forbidden", f"needs list and watch on {self.kind.resource}{where}")
            return LONGEST_PAUSE * random.uniform(1, 2)
        if status == HTTPStatus.FORBIDDEN and self._version:
            # It may list and not watch. The pause grows with the list, to spare a large cluster.
            self._version, pause = "", max(SHORTEST_POLL, 10 * took)
            self._report("live", f"listed again and again, for lack of watch on {self.kind.resource}")
            return pause
        if status in (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT):
            self._version = ""
        self.interrupt(str(error))
        retry_after = error.retry_after if isinstance(error, Refused) else None
        return max(self._backoff.next(), min(retry_after or 0, NOT_SERVED_PAUSE))
