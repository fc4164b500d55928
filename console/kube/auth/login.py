"""Obtains the user's credential and keeps it fresh."""

import asyncio
import base64
import json
import time
from pathlib import Path

import msgspec

from console.errors import ConsoleError
from console.kube.api import LoginFailed
from console.kube.auth.credential import Credential, KeyPair, bearer
from console.kube.auth.exec_credential import run_plugin
from console.kube.config.entries import User, read_document
from console.kube.config.kubeconfig import Origin, Target

REREAD_AFTER = 60.0
"""Seconds for which a token or certificate file is trusted not to have been replaced."""


class Login:
    """One credential, shared by every request of a connection."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._credential = Credential(expires=0)
        self._rejected = False
        self._renewal: asyncio.Task[Credential] | None = None

    async def start(self, *, interactive: bool) -> None:
        await self._renew(attended=interactive)

    async def current(self) -> Credential:
        if not (self._rejected or self._credential.expired):
            return self._credential
        # All who wait share one run of the plugin and its outcome, and none of them can cancel it for the others.
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(attended=False))
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._renewal)

    def reject(self, credential: Credential) -> None:
        """Notes that the server refused a credential with 401, unless that credential has been replaced."""
        if credential is self._credential:
            self._rejected = True

    async def aclose(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    async def _renew(self, *, attended: bool) -> Credential:
        user, origin = self._target.user, self._target.user_origin
        credential = _stored(user, self._credential)
        # As in kubectl, what the kubeconfig itself holds comes before a plugin or a provider.
        if user.plugin and not (credential.authorization or credential.key_pair):
            credential = await run_plugin(user.plugin, self._target.cluster, self._credential, attended=attended)
        elif user.auth_provider and origin and not credential.authorization:
            credential = _oidc(user, origin, credential.key_pair)
        self._credential, self._rejected = credential, False
        return credential


def _stored(user: User, previous: Credential) -> Credential:
    return Credential(_authorization(user, previous), _key_pair(user, previous), time.time() + REREAD_AFTER)


def _authorization(user: User, previous: Credential) -> str:
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    if not user.token_file:
        return bearer(user.token)
    try:
        data = Path(user.token_file).read_bytes()
        token = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError):
        token = ""
    # A file caught in the middle of its replacement should not end a login that still works.
    if authorization := bearer(token) or previous.authorization or bearer(user.token):
        return authorization
    raise LoginFailed(f"the token file {user.token_file} is empty or cannot be read")


def _key_pair(user: User, previous: Credential) -> KeyPair | None:
    if not (user.client_certificate or user.client_certificate_data):
        return None
    try:
        return KeyPair(
            user.client_certificate_data or Path(user.client_certificate).read_bytes(),
            user.client_key_data or Path(user.client_key).read_bytes(),
        )
    except OSError as error:
        if previous.key_pair:
            return previous.key_pair
        raise LoginFailed(f"{error.filename}: {error.strerror}") from None


class _Claims(msgspec.Struct, frozen=True):
    exp: float


def _oidc(user: User, origin: Origin, key_pair: KeyPair | None) -> Credential:
    """The OIDC token that the kubeconfig now holds. Refreshing is left to kubectl, which must save the new token."""
    try:
        user = next((entry.user for entry in read_document(origin.file).users if entry.name == origin.name), user)
    except ConsoleError as error:
        raise LoginFailed(str(error)) from None
    token = user.auth_provider.config.get("id-token", "") if user.auth_provider else ""
    try:
        expires = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims).exp
    except (IndexError, ValueError, msgspec.DecodeError):
        expires = 0
    if expires <= time.time():
        raise LoginFailed(
            f"{origin}: the oidc `id-token` is missing or has expired; run any kubectl command to renew it"
        )
    return Credential(bearer(token), key_pair, expires)
