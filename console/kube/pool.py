"""Authenticated connections to one API server. Importing this is slow, so only `connect` does."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import monotonic, time
from typing import TypeVar
from urllib.parse import quote, unquote, urlsplit

import aiohttp
from aiohttp_socks import ProxyConnector
from kubernetes_asyncio.client.api_client import ApiClient
from kubernetes_asyncio.client.configuration import Configuration

from console import __version__
from console.kube.api import Body, Params, Refused, Unreachable
from console.kube.auth.credential import Credential, KeyPair
from console.kube.auth.login import Login
from console.kube.auth.tls import tls_context
from console.kube.config.entries import User
from console.kube.config.kubeconfig import Target
from console.kube.failures import deadline, network_errors, refusal

T = TypeVar("T")

MOST_RETRIES = 10
USER_AGENT = f"devconsole/{__version__}"
_log = logging.getLogger(__name__)


class Pool:
    """HTTP connections to the API server. A request is sent again only if the server asked for that."""

    def __init__(self, target: Target, login: Login) -> None:
        self.timeout = target.request_timeout
        self._target = target
        self._login = login
        # A certificate belongs to a connection, so a new one needs a new client. Streams finish on the old one.
        self._clients: dict[KeyPair | None, ApiClient] = {}
        self._closed = False
        self.server_ahead: float | None = None
        """By how many seconds the server's clock is ahead of this machine's, or None before the first answer."""

    async def fetch(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        params: Params | None = None,
        body: Body | None = None,
        timeout: float | None = None,
    ) -> bytes:
        limit = self.timeout if timeout is None else timeout

        async def once() -> bytes:
            async with (
                self._attempt(limit) as (client, signature),
                await _call(client, method, path, {**headers, **signature}, params, body) as response,
            ):
                return await response.read()

        return await _patiently(once, limit)

    async def open(self, path: str, headers: Mapping[str, str], params: Params | None) -> aiohttp.ClientResponse:
        """Sends a GET and returns the open response, which the caller must read and close."""

        async def once() -> aiohttp.ClientResponse:
            async with self._attempt(self.timeout) as (client, signature):
                return await _call(client, "GET", path, {**headers, **signature}, params, None)

        return await _patiently(once, self.timeout)

    async def frames(self, path: str, params: Sequence[tuple[str, str]], protocol: str) -> list[bytes]:
        """Opens a websocket, and returns all the frames that the server sends before closing it."""

        async def once() -> list[bytes]:
            # The library's own websocket client would ignore the proxy, the TLS name and the deadline.
            async with (
                self._attempt(self.timeout) as (client, signature),
                client.rest_client.pool_manager.ws_connect(
                    self._target.server + path, params=params, protocols=[protocol], headers=signature
                ) as socket,
            ):
                return [message.data async for message in socket if message.type is aiohttp.WSMsgType.BINARY]

        return await _patiently(once, self.timeout)

    async def aclose(self) -> None:
        self._closed = True
        for client in self._clients.values():
            await client.close()

    @asynccontextmanager
    async def _attempt(self, timeout: float) -> AsyncIterator[tuple[ApiClient, dict[str, str]]]:
        """Gives the client and the headers that carry the current credential, for one request under a deadline."""
        if self._closed:
            raise Unreachable("the connection has been closed")
        credential = await self._login.current()
        client = await self._client(credential.key_pair)
        try:
            async with deadline(timeout):
                yield client, {"Authorization": credential.authorization} if credential.authorization else {}
        except Refused as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                self._login.reject(credential)
            raise

    async def _client(self, key_pair: KeyPair | None) -> ApiClient:
        if key_pair not in self._clients:
            # The library's own session takes keys only from files, has no SOCKS, and resends a dropped DELETE.
            session = self._session(key_pair)
            client = self._clients[key_pair] = ApiClient(Configuration(host=self._target.server))
            client.user_agent = USER_AGENT
            unused, client.rest_client.pool_manager = client.rest_client.pool_manager, session
            await unused.close()
        return self._clients[key_pair]

    def _session(self, key_pair: KeyPair | None) -> aiohttp.ClientSession:
        cluster = self._target.cluster
        context = tls_context(cluster, key_pair)
        proxy = urlsplit(cluster.proxy_url)
        socks = proxy.scheme.startswith("socks")
        connector = (
            ProxyConnector(
                host=proxy.hostname or "",
                port=proxy.port or 1080,
                username=proxy.username and unquote(proxy.username),
                password=proxy.password and unquote(proxy.password),
                rdns=True,
                ssl=context,
                limit=0,
            )
            if socks
            else aiohttp.TCPConnector(ssl=context, limit=0)
        )
        encoding = "identity" if cluster.disable_compression else "gzip"
        return aiohttp.ClientSession(
            connector=connector,
            proxy=None if socks else cluster.proxy_url or None,
            headers=[("User-Agent", USER_AGENT), ("Accept-Encoding", encoding), *_impersonation(self._target.user)],
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            middlewares=[_send_once, self._read_clock],
        )

    async def _read_clock(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        if self.server_ahead is None:
            with suppress(ValueError):
                self.server_ahead = parsedate_to_datetime(response.headers.get("Date", "")).timestamp() + 0.5 - time()
        return response


async def _patiently(request: Callable[[], Awaitable[T]], timeout: float) -> T:
    """Repeats a request after each Retry-After, as client-go does. The pauses take at most half of the timeout."""
    patience = (timeout or 60) / 2
    for _ in range(MOST_RETRIES):
        try:
            return await request()
        except Refused as error:
            turned_away = error.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
            # A disruption budget answers 429 too, and a drain has its own way of waiting for one.
            if not turned_away or error.retry_after is None or "DisruptionBudget" in error.causes:
                raise
            if (patience := patience - error.retry_after) < 0:
                raise
            await asyncio.sleep(error.retry_after)
    return await request()


async def _call(
    client: ApiClient, method: str, path: str, headers: dict[str, str], params: Params | None, body: Body | None
) -> aiohttp.ClientResponse:
    response: aiohttp.ClientResponse = await client.call_api(
        path,
        method,
        query_params=list((params or {}).items()),
        header_params=headers,
        body=None if body is None else dict(body),
        _preload_content=False,
    )
    return response


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Raises our errors before aiohttp can act on a dropped connection or a redirect by sending the request again."""
    began, outcome = monotonic(), "no answer"
    try:
        with network_errors():
            response = await send(request)
        outcome = str(response.status)
    finally:
        _log.debug("%s %s: %s after %.3f s", request.method, request.url.path_qs, outcome, monotonic() - began)
    if response.status < HTTPStatus.MULTIPLE_CHOICES:
        return response
    async with response:
        raise await refusal(response, Credential(request.headers.get("Authorization", "")))


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]
