"""Lets the tests reach a server in a node's network namespace: relay.py LISTENER_FD

A socket belongs to the namespace it was made in. This program runs inside, inherits a listener made outside, and joins
each connection to the same address on its own side.
"""

import asyncio
import socket
import sys
from contextlib import closing, suppress


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


async def join(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    with closing(to_client), suppress(OSError):
        from_server, to_server = await asyncio.open_connection(*to_client.get_extra_info("sockname"))
        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))


async def main() -> None:
    server = await asyncio.start_server(join, sock=socket.socket(fileno=int(sys.argv[1])))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
