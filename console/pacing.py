"""Sharing the one event loop with the screen."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

SLICE = 0.001
"""A key press takes about ten turns of the loop, and each turn waits for one slice of every busy task."""


class Pace:
    """For loops over buffered data, whose awaits never actually yield."""

    def __init__(self) -> None:
        self._until = perf_counter() + SLICE

    @property
    def due(self) -> bool:
        return perf_counter() > self._until

    async def pause(self) -> None:
        await asyncio.sleep(0)
        self._until = perf_counter() + SLICE


async def paced(work: Iterable[T]) -> AsyncIterator[T]:
    pace = Pace()
    for item in work:
        yield item
        if pace.due:
            await pace.pause()
