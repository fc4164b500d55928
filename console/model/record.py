"""The bases of all records. Times are seconds since the epoch, and 0 means that there is none."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of all records. Records are immutable and free of cycles, so the garbage collector can skip them."""


class Object(Record, frozen=True, kw_only=True):
    """The allow-listed part of a Kubernetes object."""

    name: str
    namespace: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def tag_of(kind: type[Record]) -> str:
    return str(kind.__struct_config__.tag)


def split_reference(reference: str) -> tuple[str, str, str]:
    """Splits 'Kind namespace/name' into its three parts. The namespace is "" for an object that has none."""
    kind, _, key = reference.partition(" ")
    namespace, _, name = key.rpartition("/")
    return kind, namespace, name
