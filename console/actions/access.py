"""Asking the API server who the user is, and what the user may do. Neither request stores anything."""

import asyncio
import getpass
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from time import monotonic

from console.kube.api import KubeError, LoginFailed, Reader, Refused
from console.planning.plan import Permission
from console.sources.live.listing import answer
from console.sources.live.reflector import LASTING_REFUSAL
from console.sources.wire.meta import Wire
from console.text.phrases import listing

REVIEW_EVERY = 5.0


class UserInfo(Wire, frozen=True):
    username: str = ""


class ReviewStatus(Wire, frozen=True):
    allowed: bool = False
    user_info: UserInfo = UserInfo()


class Review(Wire, frozen=True):
    status: ReviewStatus = ReviewStatus()


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's uid may have no name
        return "unknown"


async def _review(reader: Reader, group: str, kind: str, spec: object = None) -> ReviewStatus:
    body = {"apiVersion": f"{group}/v1", "kind": kind, **({"spec": spec} if spec else {})}
    return answer(await reader.review(f"/apis/{group}/v1/{kind.lower()}s", body), Review).status


async def who_am_i(reader: Reader) -> str:
    try:
        return (await _review(reader, "authentication.k8s.io", "SelfSubjectReview")).user_info.username
    except Refused:  # served from 1.28 on
        return f"{local_user()} (local account)"


async def denied(reader: Reader, permissions: Iterable[Permission]) -> list[Permission]:
    missing = []
    for permission in permissions:
        resource, _, subresource = permission.resource.partition("/")
        plural, _, group = resource.partition(".")
        attributes = {"verb": permission.verb, "group": group, "resource": plural, "subresource": subresource}
        attributes |= {"namespace": permission.namespace, "name": permission.name}
        spec = {"resourceAttributes": attributes}
        if not (await _review(reader, "authorization.k8s.io", "SelfSubjectAccessReview", spec)).allowed:
            missing.append(permission)
    return missing


def is_denial(error: KubeError) -> bool:
    """Whether the request failed because the user is not logged in or not allowed."""
    if isinstance(error, Refused):
        return error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    return isinstance(error, LoginFailed)


async def until_revoked(reader: Reader, permissions: Sequence[Permission]) -> str:
    """Waits until the permissions have been refused for some time. Returns the reason. A brief refusal is ignored."""
    refused_since = None
    while True:
        await asyncio.sleep(REVIEW_EVERY)
        try:
            missing = await denied(reader, permissions)
            reason = f"it needs {listing([str(each) for each in missing])}" if missing else ""
        except KubeError as error:
            reason = str(error).rstrip(".") if is_denial(error) else ""
        refused_since = (refused_since or monotonic()) if reason else None
        if refused_since and monotonic() - refused_since >= LASTING_REFUSAL:
            return reason
