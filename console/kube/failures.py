"""Turns what goes wrong on the wire into the errors of `api`, each with a message of one short line."""

import asyncio
import os
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from email.utils import parsedate_to_datetime

import aiohttp
import aiohttp_socks
import msgspec
from aiohttp.http import HttpProcessingError

from console.kube.api import Refused, Unreachable
from console.kube.auth.credential import Credential
from console.kube.status import Status

_BODY_LIMIT = 64 * 1024
_EXCERPT_LENGTH = 200
_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


@contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, HttpProcessingError, OSError, EOFError, *_SOCKS_ERRORS) as error:
        # The original is dropped because aiohttp's errors carry the request's headers and the proxy's password.
        raise Unreachable(_describe(error)) from None


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """Limits a block to some seconds, or not at all for 0, and turns network errors into the console's own."""
    try:
        async with asyncio.timeout(seconds or None):
            with network_errors():
                yield
    except TimeoutError:
        raise Unreachable(f"no answer within {seconds:g} s") from None


async def refusal(response: aiohttp.ClientResponse, credential: Credential) -> Refused:
    body = b""
    with suppress(Unreachable), network_errors():
        while len(body) < _BODY_LIMIT and (chunk := await response.content.readany()):
            body += chunk
    text = credential.redact(body.decode(errors="replace"))
    try:
        status = msgspec.json.decode(text, type=Status)
    except msgspec.DecodeError:
        status = Status()
    return Refused(
        response.status,
        " ".join(status.message.split()) or _excerpt(response, text),
        [cause.reason for cause in status.causes],
        _retry_after(response.headers.get("Retry-After", ""), status),
    )


def _excerpt(response: aiohttp.ClientResponse, text: str) -> str:
    """Returns the gist of an error answer that is no Status, such as a load balancer's HTML page."""
    if response.content_type == "text/html":
        text = re.sub(r"<[^<>]*>", " ", text)
    text = " ".join(text.split()) or response.reason or ""
    if len(text) > _EXCERPT_LENGTH:
        text = text[:_EXCERPT_LENGTH] + "…"
    return f"HTTP {response.status}: {text}"


def _retry_after(header: str, status: Status) -> float | None:
    if header.isdecimal():
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return status.details.retry_after_seconds if status.details else None


def _describe(error: BaseException) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return _describe(error.certificate_error)
        case aiohttp.ClientHttpProxyError():
            return f"the proxy refused the connection with HTTP {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return f"cannot reach the proxy: {_describe(error.os_error)}"
        case aiohttp_socks.ProxyConnectionError() | aiohttp_socks.ProxyTimeoutError():
            return "cannot reach the SOCKS proxy"
        case aiohttp_socks.ProxyError():
            return f"the SOCKS proxy refused the connection: {error}"
        case aiohttp.ClientConnectorError():
            return _describe(error.os_error)
        case ssl.SSLCertVerificationError():
            return f"TLS verification failed: {error.verify_message}"
        case ssl.SSLError():
            return f"TLS failed: {(getattr(error, 'reason', None) or 'protocol error').lower().replace('_', ' ')}"
        case aiohttp.ClientOSError() if isinstance(error.__cause__, ssl.SSLError):
            return _describe(error.__cause__)
        case socket.gaierror():
            return "the host name cannot be resolved"
        case OSError(errno=int(code)):
            return os.strerror(code).lower()
        case aiohttp.InvalidURL():
            return "the URL of the server or the proxy is not valid"
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return "the answer is not in the expected protocol"
        case aiohttp.ClientPayloadError():
            return "the connection was cut in the middle of the answer"
        case _:
            return "the connection failed or was closed without an answer"
