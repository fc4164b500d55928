"""Keeping one kind up to date by list and watch, as client-go's reflector does."""

import asyncio
import math
import random
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from http import HTTPStatus
from time import monotonic

import msgspec

from console.kube.api import KubeError, Reader, Refused, Silent, Unreachable
from console.model.observations import Gone, Observation, SourceState, SourceStatus, Trouble
from console.model.record import tag_of
from console.pacing import Pace
from console.sources.kinds import Kind
from console.sources.live.listing import PAGE, accept, answer, pages
from console.sources.wire.meta import Wire, message

FIRST_PAUSE, LONGEST_PAUSE, CALM_AFTER = 0.8, 30.0, 120.0
CATCH_UP = 1.0
"""A resumed watch first replays what was missed, so the watch counts as live only after this many seconds."""
SLOW_TO_OPEN = 3.0
"""If the server takes more than this many seconds to accept a watch, the source is reported as stale meanwhile."""
NOT_SERVED_PAUSE = 300.0
LASTING_REFUSAL = 10.0
SHORTEST_POLL = 10.0
MOST_TROUBLES, TROUBLES_PERIOD = 3, 600.0

# Every cluster serves these groups, so a 404 for one of them comes from something in between.
_ALWAYS_SERVED = (
    "",
    "apps",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
)
# After any other failure the watch resumes from its version, which asks far less of a sick server.
_NEEDS_A_LIST = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.GONE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class WatchEvent(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class BareMeta(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}".lstrip("/")


class Bare(Wire, frozen=True):
    """A bookmark, a Status, or what can still be read of a malformed object."""

    metadata: BareMeta = BareMeta()
    code: int = 500
    message: str = ""


class Backoff:
    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._pause, self._calm_at = FIRST_PAUSE, 0.0

    def next(self) -> float:
        if monotonic() > self._calm_at:
            self._pause = FIRST_PAUSE
        pause = self._pause * random.uniform(1, 2)
        self._pause = min(2 * self._pause, self._longest)
        self._calm_at = monotonic() + pause + CALM_AFTER
        return pause


class Complaints:
    """Keeps an unreadable object that changes often, or a storm of them, from flooding the timeline."""

    def __init__(self, kind: Kind, observe: Callable[[Observation], None]) -> None:
        self._kind, self._observe = kind, observe
        self._about: set[str] = set()
        self._period_ends = 0.0

    def make(self, key: str, error: Exception) -> None:
        if monotonic() > self._period_ends:
            self._about, self._period_ends = set(), monotonic() + TROUBLES_PERIOD
        if key in self._about or len(self._about) > MOST_TROUBLES:
            return
        self._about.add(key)
        if len(self._about) > MOST_TROUBLES:
            self._observe(Trouble(f"More {self._kind.resource} cannot be read and are left out.", omits=True))
        else:
            self._observe(
                Trouble(message(f"{self._kind.kind} {key} cannot be read and is left out: {error}"), omits=True)
            )


class Reflector:
    """Passes on every change of one kind, with a `Gone` for whatever a relist no longer has.

    It reports its source as live only while what it has passed on is current, and no failure ends it.
    """

    def __init__(
        self,
        reader: Reader,
        kind: Kind,
        observe: Callable[[Observation], None],
        namespace: str,
        labels: str,
    ) -> None:
        self.kind, self.namespace = kind, namespace
        self.heard = 0.0
        """When the server last sent anything, on the monotonic clock."""
        self.opened = math.inf
        """When the server accepted the present watch, on the monotonic clock."""
        self.died = 0.0
        """When a reopened watch last delivered changes at once, which shows that the connection before it was dead."""
        self.synced = False
        self._reader, self._observe = reader, observe
        selectors = {"fieldSelector": kind.fields, "labelSelector": labels}
        self._selectors = {name: text for name, text in selectors.items() if text}
        self._path = ""
        self._version = ""
        self._known: dict[str, str | Gone] = {}
        """The objects that were passed on: each one's tag, or its whole `Gone` if its record has another key."""
        self._caveat = ""
        self._refused_since = 0.0
        self._later: asyncio.TimerHandle | None = None
        self._backoff, self._absence = Backoff(LONGEST_PAUSE), Backoff(NOT_SERVED_PAUSE)
        self._complaints = Complaints(kind, observe)
        self._report("syncing")

    async def run(self) -> None:
        """Lists and watches until the task is cancelled. A later call resumes from the last resource version."""
        silent = False
        while True:
            began, listing = monotonic(), not self._version
            try:
                if listing:
                    await self._list()
                await self._watch(after_silence=silent)
                silent = False
            except Silent:
                silent = True
            except KubeError as error:
                silent = False
                if listing and self._version and _status(error) == HTTPStatus.FORBIDDEN:
                    await self._do_without_watch(monotonic() - began)
                else:
                    await asyncio.sleep(self._failed(error))

    def interrupt(self, reason: str) -> None:
        if self._state not in ("forbidden", "not-collected"):
            self._report("stale" if self.synced else "unavailable", reason)

    def retire(self, reason: str) -> None:
        self._give_up("not-collected", reason)

    def _give_up(self, state: SourceState, reason: str, lacks: str = "") -> None:
        """Reports the source as unusable and forgets its objects, so that the diagnosis goes on without the source."""
        self._report(state, reason, lacks)
        self._forget(set(self._known))
        self._version, self.synced = "", False

    def take(self, raw: msgspec.Raw, *, deleted: bool = False) -> tuple[str, str]:
        """Passes one object on, and returns its key and version."""
        try:
            wire = self.kind.decoder.decode(raw)
            record = self.kind.convert(wire)
        except Exception as error:  # whatever is wrong with one object, it must not cost us the others
            meta = _bare_meta(raw)
            # Its last readable version must not pass for the present one.
            self._forget({meta.key})
            if not deleted:
                self._complaints.make(meta.key, error)
            return meta.key, meta.resource_version
        key = wire.metadata.key
        if deleted or record is None:
            self._forget({key})
        else:
            tag, own_key = tag_of(type(record)), record.key
            self._known[key] = tag if own_key == key else Gone(tag, own_key)
            self._observe(record)
        return key, wire.metadata.resource_version

    def preview(self, raw: msgspec.Raw) -> None:
        """Passes an object on before the first list has ended, unless that list has already delivered the object."""
        if not self.synced and _bare_meta(raw).key not in self._known:
            self.take(raw)

    def _forget(self, keys: set[str]) -> None:
        for key in [key for key in keys if key in self._known]:
            known = self._known.pop(key)
            self._observe(Gone(known, key) if isinstance(known, str) else known)

    def _report(self, state: SourceState, detail: str = "", lacks: str = "") -> None:
        self._cancel_report()
        self._state = state
        if state == "live":
            self._refused_since = 0
        self._observe(SourceStatus(self.kind.source, state, message(detail), self.namespace, lacks))

    def _report_later(self, delay: float, state: SourceState, detail: str = "") -> None:
        """Reports the state after a delay, unless another state is reported first."""
        self._cancel_report()
        self._later = asyncio.get_running_loop().call_later(delay, self._report, state, detail)

    def _cancel_report(self) -> None:
        if self._later:
            self._later.cancel()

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
        self._report("live", self._caveat)

    async def _watch(self, *, after_silence: bool) -> None:
        timeout, version = random.randint(300, 600), self._version
        params = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(timeout)}
        params |= {"resourceVersion": version, **self._selectors}
        idle, media = self.kind.idle or timeout + 15, accept(self.kind, listing=False)
        self._report_later(SLOW_TO_OPEN, "stale", "the server is slow to accept a watch")
        try:
            async with self._reader.stream(self._path, params, accept=media, idle=idle) as lines:
                self.opened, self._caveat = monotonic(), ""
                self._report_later(CATCH_UP, "live")
                await self._follow(lines, after_silence=after_silence)
                lasted = monotonic() - self.opened
        finally:
            self.opened = math.inf
            self._cancel_report()
        if lasted < CATCH_UP:
            if version == self._version:
                raise Unreachable("the server ends each watch at once")
            self._report("live")
            await asyncio.sleep(CATCH_UP)

    async def _follow(self, lines: AsyncIterator[bytes], *, after_silence: bool) -> None:
        pace = Pace()
        async for line in lines:
            self.heard = monotonic()
            if after_silence and self.heard < self.opened + CATCH_UP:
                self.died = self.opened
            if line:
                self._on_event(answer(line, WatchEvent))
            if pace.due:
                await pace.pause()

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

    async def _do_without_watch(self, listing_took: float) -> None:
        """Waits before the next list, for a user who may list but not watch. A slower list gets a longer pause."""
        self._version = ""
        self._caveat = f"listed again and again, for lack of watch on {self.kind.resource}"
        self._report("live", self._caveat)
        await asyncio.sleep(min(max(SHORTEST_POLL, 10 * listing_took), self.kind.idle or math.inf))

    def _failed(self, error: KubeError) -> float:
        """Reports a failed request as the source's state, and returns how many seconds to wait before the next try."""
        status, reason = _status(error), str(error)
        if status == HTTPStatus.NOT_FOUND and self.kind.group not in _ALWAYS_SERVED:
            # The first pauses are short, because a CRD exists a moment before it is served.
            self.retire("this cluster does not serve it")
            return self._absence.next()
        self._refused_since = (self._refused_since or monotonic()) if status else 0
        refused_for = monotonic() - self._refused_since if status else 0
        if status == HTTPStatus.FORBIDDEN:
            lacks = f"{self.kind.resource} in {self.namespace}" if self.namespace else self.kind.resource
            reason = f"needs list and watch on {lacks}"
            # A server that is starting also answers 403. Without nodes, their last state is all there is to show.
            if not self.synced or (refused_for > LASTING_REFUSAL and self.kind.source != "nodes"):
                self._give_up("forbidden", reason, lacks)
                return LONGEST_PAUSE * random.uniform(0.5, 1)
        elif self.synced and refused_for > 3 * LASTING_REFUSAL and self.kind.group not in _ALWAYS_SERVED:
            self._give_up("unavailable", reason)
        if status in _NEEDS_A_LIST:
            self._version = ""
        self.interrupt(reason)
        retry_after = error.retry_after if isinstance(error, Refused) else None
        return max(self._backoff.next(), min(retry_after or 0, NOT_SERVED_PAUSE))


def _status(error: KubeError) -> int:
    return error.status if isinstance(error, Refused) else 0


def _bare_meta(raw: msgspec.Raw) -> BareMeta:
    try:
        return answer(bytes(raw), Bare).metadata
    except Unreachable:
        return BareMeta(name="without a name")
