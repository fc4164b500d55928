"""Waiting for a condition, so that no test has to guess how long something takes."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def until(condition: Callable[[], T | None], timeout: float = 60, what: str = "") -> T:
    """The first truthy value of `condition()`. An exception from it ends the wait."""
    __tracebackhide__ = True
    for pause in _pauses(timeout):
        if value := condition():
            return value
        time.sleep(pause)
    raise _gave_up(condition, timeout, what, value)


async def eventually(condition: Callable[[], T | Awaitable[T] | None], timeout: float = 60, what: str = "") -> T:
    """Like `until`, but the event loop keeps running and `condition` may be async."""
    __tracebackhide__ = True
    for pause in _pauses(timeout):
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        await asyncio.sleep(pause)
    raise _gave_up(condition, timeout, what, value)


def _pauses(timeout: float) -> Iterator[float]:
    """Short at first and longer later: a quick wait ends promptly, and a long one costs little CPU."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while time.monotonic() < deadline:
        yield pause
        pause = min(pause * 1.3, 0.2)
    yield 0  # One look after the deadline, in case this process was starved until then.


def _gave_up(condition: Callable[[], object], timeout: float, what: str, last: object) -> AssertionError:
    try:
        what = what or f"`{inspect.getsource(condition).strip()}`"
    except (OSError, TypeError):
        what = repr(condition)
    return AssertionError(f"waited {timeout:g} s for {what}; the last value was {last!r}")
