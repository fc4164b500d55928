"""Small servers on loopback: proxies to put before the API server, and a stand-in that misbehaves on request."""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

PROXY_LOGIN = b"porter:p@ss-for-the-proxy"


@asynccontextmanager
async def serving(handler: Handler, tls: ssl.SSLContext | None) -> AsyncIterator[str]:
    """Yields the server's URL."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Proxy:
    """Speaks HTTP CONNECT and SOCKS5, and demands a password. Whatever host is asked for, it leads to one port."""

    def __init__(self, destination: int) -> None:
        self._destination = destination
        self._tasks: list[asyncio.Task[None]] = []
        self.tunnels = 0

    async def __aenter__(self) -> "Proxy":
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def url(self, scheme: str, password: str = "p%40ss-for-the-proxy") -> str:
        return f"{scheme}://porter:{password}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.append(asyncio.create_task(self._tunnel(reader, writer)))

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            greet = _greet_socks if await reader.readexactly(1) == b"\x05" else _greet_http
            if await greet(reader, writer):
                self.tunnels += 1
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._destination)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        finally:
            writer.close()


async def _greet_http(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    admitted = base64.b64encode(PROXY_LOGIN) in await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if admitted else b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
    return admitted


async def _greet_socks(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    async def counted() -> bytes:
        return await reader.readexactly(ord(await reader.readexactly(1)))

    await counted()  # the methods on offer
    writer.write(b"\x05\x02")
    await reader.readexactly(1)
    if await counted() + b":" + await counted() != PROXY_LOGIN:
        writer.write(b"\x01\x01")
        return False
    writer.write(b"\x01\x00")
    by_name = (await reader.readexactly(4))[3] == 3
    await (counted() if by_name else reader.readexactly(4))
    await reader.readexactly(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return True


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
