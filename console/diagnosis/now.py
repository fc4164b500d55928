"""The time, as rules see it."""

import math


class Now:
    """Rules ask about the time only through `before`, so we learn when their answer could next change."""

    def __init__(self, at: float) -> None:
        self._at = at
        self.deadline = math.inf

    def before(self, moment: float) -> bool:
        if self._at < moment:
            self.deadline = min(self.deadline, moment)
        return self._at < moment
