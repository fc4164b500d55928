"""The bases of all records. Times are seconds since the epoch, and 0 means that there is none."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable and free of cycles, so the garbage collector need not walk a cluster's worth of them."""


class Object(Record, frozen=True, kw_only=True):
    """The allow-listed part of a Kubernetes object."""

    name: str
    namespace: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def tag_of(kind: type[Record]) -> str:
    return str(kind.__struct_config__.tag)
