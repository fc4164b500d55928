"""Sharing the one event loop with the screen."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

SLICE = 0.001
"""How many seconds busy work may run before it yields. A key press takes about ten turns of the event loop."""


RIGHT_OF_WAY = 0.04
"""For how many seconds busy work pauses after a key, which is enough to handle the key and paint the result."""


class Pace:
    """Tells a busy loop when to pause for the screen. Awaits on buffered data never yield by themselves."""

    last_key = 0.0

    @classmethod
    def make_way(cls) -> None:
        """Holds all paced work back for a moment, because a key was pressed."""
        cls.last_key = perf_counter()

    def __init__(self) -> None:
        self._until = perf_counter() + SLICE

    @property
    def due(self) -> bool:
        return perf_counter() > self._until

    async def pause(self) -> None:
        await asyncio.sleep(self.last_key + RIGHT_OF_WAY - perf_counter())
        self._until = perf_counter() + SLICE


class Ration:
    """Limits repeated work that cannot be sliced to a share of the time.

    Work that has been slow also waits for a pause between keys, but not for long.
    """

    FELT, PAUSE_IN_TYPING, LONGEST_WAIT = 0.025, 0.4, 4.0

    def __init__(self, share: float) -> None:
        self._share = share
        self._due_at = self._slow_at = 0.0

    @property
    def is_due(self) -> bool:
        now = perf_counter()
        is_in_the_way = now < self._slow_at + 2 * self.LONGEST_WAIT and now < Pace.last_key + self.PAUSE_IN_TYPING
        return now > self._due_at + self.LONGEST_WAIT * is_in_the_way

    def used(self, seconds: float, rest: float = 0) -> None:
        now = perf_counter()
        self._due_at = now + max(rest, seconds / self._share - seconds)
        if seconds > self.FELT:
            self._slow_at = now


def timed(steps: Iterable[object]) -> Iterator[float]:
    """Runs the steps, and yields how many seconds each step took."""
    began = perf_counter()
    for _ in steps:
        yield perf_counter() - began
        began = perf_counter()


async def paced(work: Iterable[T]) -> AsyncIterator[T]:
    pace = Pace()
    for item in work:
        yield item
        if pace.due:
            await pace.pause()


async def work_through(steps: Iterable[object], stop: Callable[[], bool]) -> bool:
    """Runs the steps with pauses for the screen. Returns False if `stop` ended the work early."""
    async for _ in paced(steps):
        if stop():
            return False
    return True
