"""Reading a list, page by page."""

import asyncio
import re
from collections.abc import AsyncGenerator
from typing import TypeVar

import msgspec

from console.kube.api import JSON, Params, Reader, Unreachable
from console.sources.kinds import Kind
from console.sources.wire.meta import Wire

T = TypeVar("T")

PAGE = 500
MOST_PAGES = 4_000
DEEPEST = 100
SELECTION_TIMEOUT = 10.0
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"|[][{}]')
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class PageMeta(Wire, frozen=True):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class Page(Wire, frozen=True):
    metadata: PageMeta
    items: list[msgspec.Raw] | None
    """The page's objects. The field is required, so that no other answer can pass for an empty list."""


def accept(kind: Kind, *, listing: bool) -> str:
    """Returns the Accept header for a kind. Metadata has no fallback, which would download all the ConfigMaps' data."""
    return _METADATA.format("List" if listing else "") if kind.metadata_only else JSON


def answer(body: bytes, schema: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(body, type=schema)
        except RecursionError:
            return msgspec.json.decode(_shallow(body), type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreachable("the answer is not from a Kubernetes API server; is a proxy in the way?") from None


def _shallow(body: bytes) -> bytes:
    """The JSON with null for values that are nested too deep. The server accepts more nesting than Python does."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == DEEPEST:
                kept += [body[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == DEEPEST:
                start = token.end()
            depth -= 1
    return b"".join([*kept, body[start:]])


async def selected_items(reader: Reader, kind: Kind, namespace: str, fields: str, labels: str = "") -> list[bytes]:
    """Returns the JSON of each object that the selectors choose. The objects come in one request, without pages."""
    body = await reader.get(kind.path(namespace), _selectors(fields, labels), timeout=SELECTION_TIMEOUT)
    return [bytes(raw) for raw in answer(body, Page).items or ()]


async def cached_items(
    reader: Reader, kind: Kind, namespace: str = "", fields: str = "", labels: str = ""
) -> list[msgspec.Raw]:
    """Returns the chosen objects from the API server's cache, which may lag, and where a selector costs little."""
    body = await reader.get(kind.path(namespace), {"resourceVersion": "0", **_selectors(fields, labels)})
    return answer(body, Page).items or []


def _selectors(fields: str, labels: str) -> dict[str, str]:
    return {name: text for name, text in (("fieldSelector", fields), ("labelSelector", labels)) if text}


async def pages(reader: Reader, kind: Kind, path: str, params: Params, size: int = PAGE) -> AsyncGenerator[Page, None]:
    """Yields the pages of a list, and fetches each next page while the caller works through the present page."""

    async def fetch(token: str) -> Page:
        paging = {"limit": str(size or ""), "continue": token}
        query = {name: value for name, value in {**params, **paging}.items() if value}
        return answer(await reader.get(path, query, accept=accept(kind, listing=True)), Page)

    page, tokens = await fetch(""), set[str]()
    while page.metadata.token:
        if page.metadata.token in tokens or len(tokens) >= MOST_PAGES:
            raise Unreachable("the pages of the list never end; is a proxy in the way?")
        tokens.add(page.metadata.token)
        following = asyncio.create_task(fetch(page.metadata.token))
        try:
            yield page
            page = await following
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
    yield page
