"""The lines of a recording. Fields and tags may be added; none may be renamed or change its meaning."""

from console.model.observations import Observation, Stored
from console.model.record import Record
from console.state.memory import Memory

MAGIC = "devconsole-recording"
VERSION = 1
SUFFIX = ".jsonl.zst"


class Header(Record, frozen=True):
    format: str
    version: int
    context: str = ""
    started: float = 0
    server_version: str = ""
    program: str = ""
    selector: str = ""
    demo: bool = False
    anonymized: bool = False
    """The names are aliases, so nothing outside the file may be matched with them."""


class Keyframe(Record, frozen=True, tag="keyframe"):
    """The whole state follows, in this many `Snapshot` lines."""

    parts: int
    memory: Memory
    after_gap: bool = False
    """The lines before it do not lead up to it."""


class Snapshot(Record, frozen=True, tag="snapshot"):
    objects: tuple[Stored, ...]


class End(Record, frozen=True, tag="end"):
    """Without it, the program was killed, or the file was cut."""


class Entry(Record, frozen=True):
    at: float
    record: Observation | Keyframe | Snapshot | End
