"""What the console needs from an API server. The real client and the demo's cluster both provide it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from console.errors import ConsoleError

Params = Mapping[str, str]
Body = Mapping[str, Any]

JSON = "application/json"


class KubeError(ConsoleError):
    """A request that did not succeed."""


class Unreachable(KubeError):
    """No complete answer came. A write that ends like this may or may not have happened."""


class Silent(Unreachable):
    """An open stream sent nothing for longer than its idle limit."""


class LoginFailed(KubeError):
    """No credential could be obtained, so nothing was sent."""


class Refused(KubeError):
    """The server answered with an error status."""

    def __init__(self, status: int, message: str, causes: Sequence[str] = (), retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.causes = tuple(causes)
        """The `reason` of each of the Status's `details.causes`."""
        self.retry_after = retry_after


class Reader(Protocol):
    """Requests that change nothing. Apart from honouring Retry-After, retrying is the caller's decision."""

    async def get(
        self, path: str, params: Params | None = None, *, accept: str = JSON, timeout: float | None = None
    ) -> bytes:
        """Sends a GET and returns the whole body. Without `timeout`, the deadline is `--request-timeout`."""

    async def tail(self, path: str, size: int) -> bytes:
        """Returns the last `size` bytes of a file that the server serves."""

    def stream(
        self, path: str, params: Params | None = None, *, accept: str = JSON, idle: float | None = None
    ) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """Opens a stream, and gives its lines without their ends as they arrive."""

    async def review(self, path: str, body: Body) -> bytes:
        """Posts a self-subject review, which the server answers without storing anything."""


class Writer(Protocol):
    """Requests that change the cluster. A request is sent again only if the server turned it away with Retry-After."""

    async def create(self, path: str, body: Body) -> bytes: ...

    async def patch(self, path: str, body: Body) -> bytes:
        """Applies a JSON merge patch."""

    async def delete(self, path: str, options: Body) -> bytes: ...

    async def execute(self, pod_path: str, container: str, command: Sequence[str]) -> tuple[int, str]:
        """Runs a command in a container, and returns its exit code and its output."""
