"""The three kinds of object that can hold a leader election."""

from console.model.record import Object, Record


class Lock(Record, frozen=True):
    """The state of a leader lock. All times but `written` come from the holder's clock."""

    holder: str = ""
    duration: int = 0
    acquired: float = 0
    renewed: float = 0
    transitions: int = 0
    written: float = 0
    """When the lock was last written, by the API server's clock. This is 0 without managedFields."""
    for_life: bool = False
    """Whether the lock is never renewed, and lasts until the pod that owns it is deleted."""


class LockObject(Object, frozen=True):
    lock: Lock | None = None

    @property
    def title(self) -> str:
        return f"{type(self).__name__} {self.key}"


class Lease(LockObject, frozen=True, tag="lease"):
    pass


class Endpoints(LockObject, frozen=True, tag="endpoints"):
    pass


class ConfigMap(LockObject, frozen=True, tag="configmap"):
    changed: float = 0
    """When the ConfigMap's data was last written."""
    doubtful: bool = False
    """Whether the write at the time `changed` may have changed only a label, or only one of several keys."""
