"""Reading a list, page by page."""

import asyncio
from collections.abc import AsyncGenerator
from typing import TypeVar

import msgspec

from console.kube.api import JSON, Params, Reader, Unreachable
from console.sources.kinds import Kind
from console.sources.wire.meta import Wire

T = TypeVar("T")

PAGE = 500
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class PageMeta(Wire, frozen=True):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class Page(Wire, frozen=True):
    metadata: PageMeta
    items: list[msgspec.Raw] | None = None


def accept(kind: Kind, *, listing: bool) -> str:
    """No fallback to whole objects: for ConfigMaps, that would download all their data."""
    return _METADATA.format("List" if listing else "") if kind.metadata_only else JSON


def answer(body: bytes, schema: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Unreachable("the answer is not from a Kubernetes API server; is a proxy in the way?") from None


async def pages(reader: Reader, kind: Kind, path: str, params: Params, size: int = PAGE) -> AsyncGenerator[Page, None]:
    """The next page is on its way while the caller works through this one."""

    async def fetch(token: str) -> Page:
        paging = {"limit": str(size or ""), "continue": token}
        query = {name: value for name, value in {**params, **paging}.items() if value}
        return answer(await reader.get(path, query, accept=accept(kind, listing=True)), Page)

    page = await fetch("")
    while page.metadata.token:
        following = asyncio.create_task(fetch(page.metadata.token))
        try:
            yield page
            page = await following
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
    yield page
