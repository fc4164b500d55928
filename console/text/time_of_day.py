"""A time of day, as the screens print it. Its date comes from the recording or dump that it is about."""

DAY = 86400


class TimeOfDay(float):
    """Seconds since midnight, in UTC."""


def dated(at: float, first: float, last: float) -> float:
    """Gives a time of day the date of its last occurrence from `first` to `last`, or the nearest. A full time stays."""
    if not isinstance(at, TimeOfDay):
        return at
    before = last - (last - at) % DAY
    # Screens leave out the fraction of a second.
    return before if before >= int(first) or first - before < before + DAY - last else before + DAY
