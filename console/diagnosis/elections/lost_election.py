"""Why a leader lost its lock, read from its log in the wordings of old and new client-go."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_LOSS = re.compile(r"failed to renew lease|leader ?election lost", re.IGNORECASE)
_ON_PURPOSE = re.compile(r"failed to renew lease.*context canceled", re.IGNORECASE)
_LOCK_ERROR = r"(?:error retrieving (?:resource|lease) lock|failed to update (?:lock|lease)|error initially creating)"

ELECTION_LINE = re.compile(
    f"{_LOSS.pattern}|{_LOCK_ERROR}|throttling|rate limiter|waited before sending request", re.IGNORECASE
)
"""Matches every log line that `cause_of_loss` can use."""


class LossReason(NamedTuple):
    text: str
    advice: str
    lines: tuple[str, ...] = ()
    name: str = "unknown"


_RBAC = LossReason(
    "RBAC refuses the controller access to the lock",
    "Give the controller's service account get, create and update on the lock.",
    name="rbac",
)
_THROTTLED = LossReason(
    "client-side throttling delayed its renewals",
    "Give the election a client of its own, so that it does not share a rate limit. Until then, raise QPS and burst.",
    name="throttling",
)
_SLOW = LossReason(
    "the API server was too slow or out of reach",
    "Check the API server, etcd and the network. Raising the controller's QPS will not help.",
    name="api-server",
)

# What the lock's own requests met outranks what other requests met at the time.
_SIGNS = [
    (cause, re.compile(pattern, re.IGNORECASE))
    for cause, pattern in (
        (_RBAC, f"{_LOCK_ERROR}.*(?:is forbidden|unauthorized)"),
        (_THROTTLED, f"{_LOCK_ERROR}.*rate(?: limiter|: wait).*would exceed"),
        (_THROTTLED, r"(?:throttling request took|client-side throttling).*/(?:leases|configmaps|endpoints)/"),
        (
            _SLOW,
            f"{_LOCK_ERROR}.*(?:client\\.timeout|i/o timeout|handshake timeout|connection (?:refused|reset|lost)|"
            r"no route|etcdserver|unexpected eof|too many requests|unable to (?:return|handle))",
        ),
        (_THROTTLED, r"throttling request took|client-side throttling"),
        (_SLOW, f"{_LOCK_ERROR}(?!.*rate limiter).*deadline exceeded|server-side throttling"),
        (_THROTTLED, f"{_LOCK_ERROR}.*rate limiter"),
    )
]
_NO_LOCK = re.compile(f"{_LOCK_ERROR}.*(?:is forbidden|namespaces? \\S+ not found)", re.IGNORECASE)
_LOOK_BACK = 12


def cause_of_loss(lines: Sequence[str]) -> LossReason | None:
    """Returns why the leader lost its lock, from the log lines just before the last loss."""
    if any(_ON_PURPOSE.search(line) for line in lines[-3:]):
        return None
    losses = [index for index, line in enumerate(lines) if _LOSS.search(line)]
    end = losses[-1] + 1 if losses else len(lines)
    recent = _last_minute(lines[max(0, end - _LOOK_BACK) : end])
    ending = [line for line in recent if _LOSS.search(line)]
    for cause, pattern in _SIGNS:
        if (found := [line for line in recent if pattern.search(line)]) and (ending or cause.name != _THROTTLED.name):
            return cause._replace(lines=(*found[-2:], *ending[-2:]))
    if ending:
        return LossReason(
            "the log shows the loss, but no reason",
            "Read the pod's previous log in full.",
            tuple(ending[-2:]),
        )
    return None


def refusal_of_lock(lines: Sequence[str]) -> str:
    """Returns the log line that says that the lock cannot be created at all, if the log ends with such a line."""
    return next((line for line in reversed(lines[-3:]) if _NO_LOCK.search(line)), "")


def _last_minute(lines: Sequence[str]) -> list[str]:
    """Returns the lines of the log's last minute, and the lines that carry no time."""
    found = [re.search(r"(\d\d):(\d\d):(\d\d)", line[:64]) for line in lines]
    times = [int(each[1]) * 3600 + int(each[2]) * 60 + int(each[3]) if each else None for each in found]
    last = next((time for time in reversed(times) if time is not None), 0)
    return [line for line, time in zip(lines, times, strict=True) if time is None or (last - time) % 86400 <= 60]
