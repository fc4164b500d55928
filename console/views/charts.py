"""This module draws device counts over time in block characters."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from console.state.cluster import State
from console.state.history import History

_BLOCKS = " ▁▂▃▄▅▆▇█"
SPAN = 900


def lowest_per_slot(history: History, end: float, span: float, slots: int) -> list[int | None]:
    """Returns each time slot's lowest allocatable count, so a short dip shows. A slot before any sample is None."""
    times, values = [sample.at for sample in history], list[int | None]()
    for slot in range(slots):
        start, stop = (end - span * (slots - edge) / slots for edge in (slot, slot + 1))
        during = history[max(0, bisect_right(times, start) - 1) : bisect_right(times, stop)]
        values.append(min((sample.allocatable for sample in during), default=None))
    return values


def bars(values: Sequence[int | None], top: int, height: int = 1) -> list[str]:
    """Returns a bar chart's lines, top first. None shows as a dot, 0 as an underscore, and only `top` fills a bar."""

    def block(value: int | None, line: int) -> str:
        if not value:
            return " " if line else "·" if value is None else "_"
        eighths = max(1, value * 8 * height // max(top, 1))
        return _BLOCKS[min(8, max(0, eighths - 8 * line))]

    return ["".join(block(value, line) for value in values) for line in reversed(range(height))]


class Trend(NamedTuple):
    chart: str
    lost: int
    """The number of allocatable devices that were seen to go and have not come back."""


def fleet_trends(state: State, allocatable: Mapping[str, int], now: float, slots: int) -> dict[str, Trend]:
    """Returns each resource's sparkline and lost devices, worked back from the present totals in `allocatable`."""
    steps, lost, began = {resource: [0] * slots for resource in allocatable}, Counter[str](), now

    def slot(at: float) -> int:
        return min(slots - 1, max(0, int(slots * (1 - (now - at) / SPAN))))

    for histories in state.seen.histories.values():
        for resource, history in histories.items():
            if history[0].at < began:
                began = history[0].at
            if len(history) > 1 and resource in steps:
                lost[resource] += max([sample.allocatable for sample in history]) - history[-1].allocatable
                for before, after in pairwise(history):
                    steps[resource][slot(after.at)] += after.allocatable - before.allocatable
    trends = {}
    for resource, total in allocatable.items():
        values = [max(0, total - sum(steps[resource][index + 1 :])) for index in range(slots)]
        shown = [None] * slot(began) + values[slot(began) :]
        trends[resource] = Trend(bars(shown, max(total + lost[resource], *values))[0], lost[resource])
    return trends


def gauge(share: float, width: int) -> str:
    filled = min(width, max(0, round(share * width)))
    return "━" * filled + "┄" * (width - filled)
