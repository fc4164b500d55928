"""What proves who the user is, however it was obtained."""

import math
import time

from console.kube.api import LoginFailed
from console.kube.config.entries import Confidential


class KeyPair(Confidential, frozen=True):
    """A client certificate and its key, as PEM."""

    certificate: bytes
    key: bytes


class Credential(Confidential, frozen=True):
    authorization: str = ""
    """The value of the Authorization header, or "" if no such header is sent."""
    key_pair: KeyPair | None = None
    expires: float = math.inf
    """When the credential expires, on the wall clock, which runs on while a laptop sleeps."""

    @property
    def expired(self) -> bool:
        return time.time() >= self.expires

    def redact(self, text: str) -> str:
        """Hides the token in text from a proxy or a login plugin, which may repeat the token."""
        secret = self.authorization.partition(" ")[2]
        return text.replace(secret, "[redacted]") if secret else text


def bearer(token: str) -> str:
    token = token.strip()
    if not token.isprintable():
        raise LoginFailed("the token holds a line break or another control character")
    return token and f"Bearer {token}"
