"""A time of day, as the screens print it. Its date comes from the recording or dump that it is about."""

DAY = 86400


class TimeOfDay(float):
    """Seconds since midnight, in UTC."""


def dated(at: float, first: float, last: float) -> float:
    """A time of day becomes its last occurrence between `first` and `last`, or else the nearest. Others pass."""
    if not isinstance(at, TimeOfDay):
        return at
    before = last - (last - at) % DAY
    # Screens leave out the fraction of a second.
    return before if before >= int(first) or first - before < before + DAY - last else before + DAY
