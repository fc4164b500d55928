"""The short messages in the corner of the screen."""

from textual.notifications import Notification

SHORTEST_TOAST = 0.1


class ToastMessage(Notification):
    """A notification whose time left is never negative, because Textual's timer would spin for ever on that."""

    @property
    def time_left(self) -> float:
        return max(super().time_left, SHORTEST_TOAST)

    @property
    def has_expired(self) -> bool:
        return super().time_left <= 0
