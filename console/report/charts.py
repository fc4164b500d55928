"""Counts over time, drawn in block characters."""

from bisect import bisect_right
from collections.abc import Sequence

from console.state.history import History

_BLOCKS = " ▁▂▃▄▅▆▇█"
SPAN = 900


def lowest_per_slot(history: History, end: float, span: float, slots: int) -> list[int | None]:
    """The least that was allocatable in each slot, so that a short dip shows. None before we were watching."""
    times, values = [sample.at for sample in history], list[int | None]()
    for slot in range(slots):
        start, stop = (end - span * (slots - edge) / slots for edge in (slot, slot + 1))
        during = history[max(0, bisect_right(times, start) - 1) : bisect_right(times, stop)]
        values.append(min((sample.allocatable for sample in during), default=None))
    return values


def bars(values: Sequence[int | None], top: int, height: int = 1) -> list[str]:
    """Lines from the top down. Unknown is a dot and zero an underscore, and only `top` fills a column."""

    def block(value: int | None, line: int) -> str:
        if not value:
            return " " if line else "·" if value is None else "_"
        eighths = max(1, value * 8 * height // max(top, 1))
        return _BLOCKS[min(8, max(0, eighths - 8 * line))]

    return ["".join(block(value, line) for value in values) for line in reversed(range(height))]


def gauge(share: float, width: int) -> str:
    filled = min(width, max(0, round(share * width)))
    return "━" * filled + "┄" * (width - filled)
