"""What the API does not remember: how counts and locks have changed."""

from msgspec import Struct

from console.model.locks import Lock
from console.model.record import Record

MOST_SAMPLES = 64
MOST_CHANGES = 32
CALM, FOOTHOLD = 1800, 60


class Sample(Record, frozen=True, array_like=True):
    at: float
    capacity: int
    allocatable: int


History = tuple[Sample, ...]
"""A resource's counts on one node, with a sample for each change, oldest first."""


def extended(history: History, sample: Sample) -> History:
    if history and (history[-1].capacity, history[-1].allocatable) == (sample.capacity, sample.allocatable):
        return history
    if len(history) >= MOST_SAMPLES:
        # The best sample stays however old it is, because it is the "was" of every later drop.
        drop = 1 if history[0].allocatable > max(later.allocatable for later in history[1:]) else 0
        history = history[:drop] + history[drop + 1 :]
    return (*history, sample)


def fall(history: History, field: str) -> tuple[int, float] | None:
    """The count's highest value and when the count last left that value, or None if the count is not lower now."""
    if len(history) < 2:
        return None
    values: list[int] = [getattr(sample, field) for sample in history]
    best = max(values)
    if values[-1] == best:
        return None
    return best, history[len(values) - values[::-1].index(best)].at


def since_last_calm(history: History) -> History:
    """Returns the history from the last sample that lasted half an hour. Earlier losses belong to another incident."""
    lasted = (index for index in reversed(range(len(history) - 1)) if history[index + 1].at - history[index].at > CALM)
    return history[next(lasted, 0) :]


def since_last_foothold(history: History) -> History:
    """Returns the history from the last sample with allocatable devices, if that sample lasted a minute.

    A total loss that follows a partial loss is a new fault.
    """
    last = next((index for index in reversed(range(len(history))) if history[index].allocatable), len(history))
    has_lasted = last + 1 < len(history) and history[last + 1].at - history[last].at > FOOTHOLD
    return history[last:] if has_lasted else history


class LockHistory(Struct, frozen=True):
    """What the console has seen a leader lock do, timed by the console's clock and not by the holder's."""

    since: float
    """When the console last saw the lock renewed, or else when the console first saw the lock."""
    renewal_seen: bool = False
    takeovers: tuple[tuple[float, str], ...] = ()
    """The time and the new holder of each takeover of the lock that followed no release."""
    handovers: tuple[str, ...] = ()
    """The holders that took the lock after a clean release."""
    last_holder: str = ""
    """The holder that released the lock. This is set only while nobody holds the lock."""

    def after(self, at: float, old: Lock, new: Lock) -> "LockHistory":
        if (old.holder, old.renewed) == (new.holder, new.renewed):
            return self
        takeovers, handovers = self.takeovers, self.handovers
        if new.holder and new.holder != old.holder:
            if old.holder:
                takeovers = (*takeovers[-MOST_CHANGES:], (at, new.holder))
            else:
                handovers = (*handovers[-MOST_CHANGES:], new.holder)
        return LockHistory(at, True, takeovers, handovers, "" if new.holder else old.holder or self.last_holder)
