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
    """Whether the names in the file are aliases, which must not be matched with anything outside the file."""


class Keyframe(Record, frozen=True, tag="keyframe"):
    """The start of a copy of the whole state. The objects follow in `parts` lines of `Snapshot`."""

    parts: int
    memory: Memory
    after_gap: bool = False
    """Whether entries are missing before the keyframe, so that a replay must restore the state from it."""


class Snapshot(Record, frozen=True, tag="snapshot"):
    objects: tuple[Stored, ...]


class End(Record, frozen=True, tag="end"):
    """The last entry of a recording. If this entry is missing, the program was killed or the file was cut."""


class Entry(Record, frozen=True):
    at: float
    record: Observation | Keyframe | Snapshot | End
