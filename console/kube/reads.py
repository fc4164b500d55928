"""The requests that change nothing."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus
from typing import TypeVar

import aiohttp

from console.kube.api import JSON, Body, KubeError, Params, Refused, Silent
from console.kube.failures import network_errors
from console.kube.pool import Pool

_SELF_REVIEW = re.compile(r"/apis/(authentication|authorization)\.k8s\.io/v\w+/selfsubject(access|rules)?reviews")

_GATHER, _FLOOD = 0.07, 2**16

T = TypeVar("T")


class PoolReader:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def get(
        self, path: str, params: Params | None = None, *, accept: str = JSON, timeout: float | None = None
    ) -> bytes:
        return await _renewing(
            lambda: self._pool.fetch("GET", path, {"Accept": accept}, params=params, timeout=timeout)
        )

    async def tail(self, path: str, size: int) -> bytes:
        headers = {"Accept": "*/*", "Accept-Encoding": "identity", "Range": f"bytes=-{size}"}
        return (await _renewing(lambda: self._pool.fetch("GET", path, headers)))[-size:]

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params | None = None, *, accept: str = JSON, idle: float | None = None
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        # A compressed watch is one gzip member for each event, and aiohttp gives up on a burst of those.
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        response = await _renewing(lambda: self._pool.open(path, headers, params))
        try:
            async with aclosing(_lines(response.content, idle)) as lines:
                yield lines
        finally:
            response.close()

    async def review(self, path: str, body: Body) -> bytes:
        if not _SELF_REVIEW.fullmatch(path):
            raise KubeError(f"{path} is not a self-subject review")
        return await _renewing(lambda: self._pool.fetch("POST", path, {"Accept": JSON}, body=body))


async def _renewing(request: Callable[[], Awaitable[T]]) -> T:
    """Sends a request, and sends it once more after a 401, by which time the pool has renewed its credential."""
    try:
        return await request()
    except Refused as error:
        if error.status != HTTPStatus.UNAUTHORIZED:
            raise
    return await request()


async def _lines(content: aiohttp.StreamReader, idle: float | None) -> AsyncGenerator[bytes]:
    # The pieces of a long line are joined once, when it ends, which keeps the cost linear.
    unfinished: list[bytes] = []
    while chunk := await _next_chunk(content, idle):
        *lines, rest = chunk.split(b"\n")
        if lines and unfinished:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
        if rest:
            unfinished.append(rest)
        for line in lines:
            yield line.removesuffix(b"\r")
        # Waking for each event of a trickle costs more than the events do. A flood is read without a pause.
        if lines and len(chunk) < _FLOOD:
            await asyncio.sleep(_GATHER)
    if unfinished:
        yield b"".join(unfinished)


async def _next_chunk(content: aiohttp.StreamReader, idle: float | None) -> bytes:
    try:
        async with asyncio.timeout(idle):
            with network_errors():
                return await content.readany()
    except TimeoutError:
        raise Silent(f"the stream sent nothing for {idle:g} s") from None
