import asyncio

import pytest
from aiohttp import web

from console.kube.api import Refused, Silent, Unreachable

END, CUT = object(), object()


class Feed:
    """A server that streams what the test hands it."""

    def __init__(self, *chunks: object) -> None:
        self._chunks: asyncio.Queue[object] = asyncio.Queue()
        self.hung_up = asyncio.Event()
        self.send(*chunks)

    def send(self, *chunks: object) -> None:
        for chunk in chunks:
            self._chunks.put_nowait(chunk)

    async def __call__(self, request):
        assert request.headers["Accept-Encoding"] == "identity"
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while isinstance(chunk := await self._chunks.get(), bytes):
                await response.write(chunk)
        finally:
            self.hung_up.set()
        if chunk is CUT:
            request.transport.abort()
        return response


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([], []),
        ([b"a\nb\n"], [b"a", b"b"]),
        ([b"a\n\nb\r\nlast"], [b"a", b"", b"b", b"last"]),
        ([b"\xff\x00\r\x0b\n"], [b"\xff\x00\r\x0b"]),
        ([b"x" * 1_000_000] * 12 + [b"\ny\n"], [b"x" * 12_000_000, b"y"]),
        ([b"event\n"] * 5000, [b"event"] * 5000),
    ],
    ids=["nothing", "two", "unterminated", "binary", "huge", "burst"],
)
async def test_lines(bench, chunks, expected):
    connection = await bench.connect_to(Feed(*chunks, END))
    async with connection.watches.stream("/") as lines:
        assert [line async for line in lines] == expected


async def test_a_line_comes_as_soon_as_it_is_whole(bench):
    connection = await bench.connect_to(feed := Feed(b"one\ntw"))
    async with connection.watches.stream("/") as lines:
        assert await anext(lines) == b"one"
        feed.send(b"o\n")
        assert await anext(lines) == b"two"


@pytest.mark.parametrize("rest", [b"", b"half a li"])
async def test_a_cut_is_not_an_end(bench, rest):
    connection = await bench.connect_to(feed := Feed(b"whole\n" + rest))
    async with connection.watches.stream("/") as lines:
        assert await anext(lines) == b"whole"
        feed.send(CUT)
        with pytest.raises(Unreachable):
            await anext(lines)


async def test_silence(bench):
    connection = await bench.connect_to(Feed())
    async with connection.watches.stream("/", idle=0.1) as lines:
        with pytest.raises(Silent):
            await anext(lines)


async def test_the_request_timeout_bounds_the_headers_but_not_the_body(bench):
    feed = Feed()

    async def route(request):
        return await (feed(request) if request.path == "/open" else asyncio.Event().wait())

    connection = await bench.connect_to(route, timeout=1.5)
    async with connection.watches.stream("/open") as lines:
        with pytest.raises(Unreachable, match="no answer within"):
            await bench.enter(connection.watches.stream("/hung"))
        feed.send(b"still here\n")
        assert await anext(lines) == b"still here"


async def test_a_refusal_is_raised_on_entering(bench):
    async def overloaded(request):
        return web.Response(status=429, text="Too many requests\n")

    connection = await bench.connect_to(overloaded)
    with pytest.raises(Refused, match="Too many requests"):
        await bench.enter(connection.watches.stream("/"))


async def test_leaving_hangs_up_and_lets_the_callers_own_errors_through(bench):
    connection = await bench.connect_to(feed := Feed())
    with pytest.raises(OSError, match="disk full"):
        async with connection.watches.stream("/"):
            raise OSError("disk full")
    await feed.hung_up.wait()
