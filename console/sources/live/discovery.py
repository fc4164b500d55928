"""Finding resources that are being deleted, among kinds that we know nothing about beforehand."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from time import monotonic

from console.kube.api import KubeError, Reader
from console.sources.kinds import Kind, any_kind
from console.sources.live.listing import answer, pages
from console.sources.wire.meta import Wire, WireObject

SHELF_LIFE = 30.0
GROUP_TIMEOUT = 5.0
SURVEY_TIMEOUT = 60.0
AT_ONCE = 4
MOST_PAGES = 10


class GroupVersion(Wire, frozen=True):
    version: str


class Group(Wire, frozen=True):
    versions: tuple[GroupVersion, ...] = ()


class ApiResource(Wire, frozen=True):
    name: str
    kind: str = ""
    namespaced: bool = True


class ApiResources(Wire, frozen=True):
    resources: tuple[ApiResource, ...] | None = None


class Discovery:
    """Looks up API resources one group at a time, so that a group whose server is down delays no other group."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._kinds: dict[str, dict[str, Kind]] = {}
        self._fresh_until: dict[str, float] = {}
        self._asking = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def kind(self, resource: str) -> Kind | None:
        """Returns the Kind of a resource, or None if the resource is not served or its group does not answer."""
        return (await self.kinds_of(resource.partition(".")[2])).get(resource)

    async def kinds_of(self, group: str) -> dict[str, Kind]:
        async with self._asking[group]:
            if monotonic() > self._fresh_until.get(group, 0):
                self._kinds[group] = await self._discover(group)
                self._fresh_until[group] = monotonic() + SHELF_LIFE
        return self._kinds[group]

    async def survey(self, resources: list[str]) -> tuple[set[str], set[str]]:
        """The resources that have an object being deleted, and the resources that could not be listed in full."""
        deleting, unread, turns = set(), set(resources), asyncio.Semaphore(AT_ONCE)

        async def look(resource: str) -> None:
            async with turns:
                with suppress(KubeError):
                    if kind := await self.kind(resource):
                        if found := await self._has_deletions(kind):
                            deleting.add(resource)
                        if found is not None:
                            unread.discard(resource)

        with suppress(TimeoutError):
            async with asyncio.timeout(SURVEY_TIMEOUT):
                await asyncio.gather(*map(look, resources))
        return deleting, unread

    async def _discover(self, group: str) -> dict[str, Kind]:
        """Returns the Kind of each resource of an API group, in the most preferred version that answers."""
        kinds: dict[str, Kind] = {}
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(GROUP_TIMEOUT):
                for version in await self._versions(group):
                    for served in await self._resources(group, version):
                        resource = f"{served.name}.{group}".rstrip(".")
                        kinds.setdefault(
                            resource, any_kind(resource, served.kind, version, namespaced=served.namespaced)
                        )
        return kinds

    async def _versions(self, group: str) -> list[str]:
        if not group:
            return ["v1"]
        return [each.version for each in answer(await self._reader.get(f"/apis/{group}"), Group).versions]

    async def _resources(self, group: str, version: str) -> tuple[ApiResource, ...]:
        path = f"/apis/{group}/{version}" if group else f"/api/{version}"
        try:
            return answer(await self._reader.get(path), ApiResources).resources or ()
        except KubeError:
            return ()

    async def _has_deletions(self, kind: Kind) -> bool | None:
        """Whether any object of the kind is being deleted, or None if there are too many objects to look through."""
        left = MOST_PAGES
        async with aclosing(pages(self._reader, kind, kind.path(), {})) as each_page:
            async for page in each_page:
                if any(answer(bytes(raw), WireObject).metadata.deletion_timestamp for raw in page.items or ()):
                    return True
                left -= 1
                if not left and page.metadata.token:
                    return None
        return False
