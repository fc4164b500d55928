"""Finding resources that are being deleted, among kinds that we know nothing about beforehand."""

import asyncio
from contextlib import aclosing
from time import monotonic

from console.kube.api import KubeError, Reader
from console.sources.kinds import Kind, any_kind
from console.sources.listing import answer, pages
from console.sources.wire.meta import Wire, WireObject

SHELF_LIFE = 30.0
AT_ONCE = 4
MOST_PAGES = 10


class GroupVersion(Wire, frozen=True):
    version: str


class Group(Wire, frozen=True):
    versions: tuple[GroupVersion, ...] = ()


class ApiResource(Wire, frozen=True):
    name: str
    kind: str = ""


class ApiResources(Wire, frozen=True):
    resources: tuple[ApiResource, ...] | None = None


class Discovery:
    """Asks one group at a time, so that a group whose server is down costs nothing but itself."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._groups: dict[str, tuple[float, asyncio.Task[dict[str, Kind]]]] = {}

    async def kind(self, resource: str) -> Kind | None:
        group = resource.partition(".")[2]
        if group not in self._groups or monotonic() > self._groups[group][0]:
            self._groups[group] = monotonic() + SHELF_LIFE, asyncio.create_task(self._discover(group))
        return (await self._groups[group][1]).get(resource)

    async def _discover(self, group: str) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {}
        root = f"/apis/{group}" if group else "/api"
        try:
            versions = answer(await self._reader.get(root), Group).versions if group else (GroupVersion("v1"),)
            for each in versions:
                for served in answer(await self._reader.get(f"{root}/{each.version}"), ApiResources).resources or ():
                    resource = f"{served.name}.{group}".rstrip(".")
                    kinds.setdefault(resource, any_kind(resource, served.kind, each.version))
        except KubeError:
            pass  # the caller reports the resources that it could not find
        return kinds

    async def survey(self, resources: list[str]) -> tuple[set[str], set[str]]:
        """Those with an object that is being deleted, and those that could not be listed."""
        deleting, unread, turns = set(), set(), asyncio.Semaphore(AT_ONCE)

        async def look(resource: str) -> None:
            async with turns:
                try:
                    kind = await self.kind(resource)
                    if kind is None:
                        unread.add(resource)
                    elif await self._has_deletions(kind):
                        deleting.add(resource)
                except KubeError:
                    unread.add(resource)

        await asyncio.gather(*map(look, resources))
        return deleting, unread

    async def _has_deletions(self, kind: Kind) -> bool:
        left = MOST_PAGES
        async with aclosing(pages(self._reader, kind, kind.path(), {})) as each_page:
            async for page in each_page:
                if any(answer(bytes(raw), WireObject).metadata.deletion_timestamp for raw in page.items or ()):
                    return True
                if not (left := left - 1):
                    break
        return False
