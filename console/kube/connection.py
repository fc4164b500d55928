"""Logs in to a cluster and checks that it answers."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING

import msgspec

from console.kube.api import KubeError, Reader, Refused
from console.kube.auth.login import Login
from console.kube.config.kubeconfig import Target

if TYPE_CHECKING:
    from console.kube.pool import Pool

GREETING_TIMEOUT = 8.0
SAME_TIME = 3.0


class Connection(msgspec.Struct, frozen=True):
    version: str
    """The server's gitVersion, or "" if it would not say."""
    watches: Reader
    """The reader for watches and lists."""
    requests: Reader
    """The reader for actions and one-off reads, which has its own connections and never waits behind a watch."""
    request_pool: "Pool"
    """The connection pool behind `requests`. Only the module `writes` may use the pool directly."""
    server_ahead: float = 0
    """By how many seconds the server's clock is ahead of this machine's, or 0 if the two agree."""


class _Version(msgspec.Struct, frozen=True, rename="camel"):
    git_version: str = ""


@asynccontextmanager
async def connect(target: Target, *, interactive: bool = True) -> AsyncIterator[Connection]:
    """Connects to the cluster. With `interactive`, a login plugin may use the terminal while connecting."""
    # In a thread, so that a screen that is already up keeps responding.
    await asyncio.to_thread(importlib.import_module, "console.kube.reads")
    from console.kube.pool import Pool
    from console.kube.reads import PoolReader

    login = Login(target)
    async with (
        aclosing(login),
        aclosing(Pool(target, login)) as watch_pool,
        aclosing(Pool(target, login)) as request_pool,
    ):
        watches = PoolReader(watch_pool)
        try:
            await login.start(interactive=interactive)
            # The first list then finds a connection that is open already.
            version = await _version(watches, min(target.request_timeout or GREETING_TIMEOUT, GREETING_TIMEOUT))
        except KubeError as error:
            error.args = (f"cannot connect to context {target.context!r} at {target.server}: {error}",)
            raise
        ahead = watch_pool.server_ahead or 0
        yield Connection(
            version, watches, PoolReader(request_pool), request_pool, ahead if abs(ahead) > SAME_TIME else 0
        )


async def _version(reader: Reader, timeout: float) -> str:
    """Returns the server's version, or "". Only a 401 is an error, as a sick control plane is a reason to connect."""
    try:
        return msgspec.json.decode(await reader.get("/version", timeout=timeout), type=_Version).git_version
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ""
    except Refused as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise Refused(error.status, f"the server refused the login ({error})") from None
        return ""
