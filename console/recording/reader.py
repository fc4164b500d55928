"""Reading a recording, which may be cut, damaged, from a newer release, or not a recording at all."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

import humanize
import msgspec

from console.errors import ConsoleError
from console.model.observations import Moment, Story
from console.recording.format import MAGIC, SUFFIX, VERSION, End, Entry, Header
from console.recording.frame import LATEST_TIME, MALFORMED, MOST_RATIO, Frame
from console.recording.zstd import zstd
from console.text.phrases import clock, count

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MOST_BYTES = 16 * 2**20
"""A compressed recording may expand to this many bytes, plus MOST_RATIO times its size."""
LARGEST_FRAME = 512 * 2**20
_INDEXED = {*get_args(Story), End}
_HEAD = 2**18  # more than a zstd block, which gives nothing until it is whole


class _Signature(msgspec.Struct):
    """The part of the header that every format has."""

    format: str
    version: int


class Position(NamedTuple):
    at: float
    offset: int


class _Damaged(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


def is_recording(path: Path) -> bool:
    try:
        if not path.is_file():  # to look into a pipe would take bytes away from its reader
            return False
        with path.open("rb") as file:
            start = file.read(_HEAD)
    except OSError:
        return False
    if not start.startswith(ZSTD_MAGIC):
        return starts_recording(start)
    # A dump may be packed with zstd too. Of a file that is damaged from its start, only the name is left to go by.
    start = _expanded_head(start)
    return starts_recording(start) if start else path.name.endswith(SUFFIX)


def starts_recording(data: bytes) -> bool:
    return data.startswith(b"{") and f'"{MAGIC}"'.encode() in data[:64]


def _expanded_head(head: bytes) -> bytes:
    try:
        return zstd.ZstdDecompressor().decompress(head, _HEAD)
    except zstd.ZstdError:
        return b""


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                head = file.read(_HEAD)
                self.header = self._read_header(head)
                self._data = head + file.read()
        except OSError as error:
            raise ConsoleError(f"cannot read {path}: {error.strerror}") from None
        self._size = len(self._data)
        """How many bytes of the file can be read, which is up to the first damage."""
        self.ended = self.header.started
        self.timeline: list[Moment] = []
        self.keyframes: list[Position] = []
        self._skipped: dict[int, int] = {}
        self.damage = "It has no end mark: the run was killed or is still going, or the file was cut."
        self._index()

    @property
    def skipped(self) -> int:
        """How many records cannot be read. A record of a known kind counts once its frame has been played."""
        return sum(self._skipped.values())

    @property
    def warnings(self) -> list[str]:
        skipped = f"Skipped {count(self.skipped, 'record')} that this release cannot read." if self.skipped else ""
        return [text for text in (self.damage, skipped) if text]

    def entries(self, offset: int = 0) -> Iterator[Entry]:
        for frame in self._frames(offset):
            self._skipped[frame.start] = frame.skipped
            yield from frame.entries

    def _read_header(self, head: bytes) -> Header:
        if head.startswith(ZSTD_MAGIC) and not (head := _expanded_head(head)):
            raise self._nothing_readable()
        line = head.partition(b"\n")[0]
        with suppress(*MALFORMED):
            signature = msgspec.json.decode(line, type=_Signature)
            if signature.format == MAGIC and signature.version > VERSION:
                raise ConsoleError(
                    f"{self.path} has format {signature.version}, and this release reads up to {VERSION}: upgrade"
                )
            header = msgspec.json.decode(line, type=Header)
            if header.format == MAGIC and 0 <= header.started < LATEST_TIME:
                return header
        raise ConsoleError(f"{self.path} is not a devconsole recording")

    def _nothing_readable(self) -> ConsoleError:
        return ConsoleError(f"{self.path} is cut or damaged before its first record")

    def _index(self) -> None:
        try:
            for frame in self._frames(0, outline=True):
                self._note(frame)
                if not frame.intact:
                    raise _Damaged(frame.end)
        except _Damaged as damage:
            if not damage.offset:
                raise self._nothing_readable() from None
            self._size = damage.offset
            self.damage = f"It is cut or damaged, and is read up to {clock(self.ended)}."

    def _note(self, frame: Frame) -> None:
        self._skipped[frame.start] = frame.skipped
        self.ended = max([self.ended, *(entry.at for entry in frame.entries)])
        for entry in frame.entries:
            if type(entry.record) not in _INDEXED:  # quicker than isinstance, which a million entries feel
                continue
            if isinstance(entry.record, Story):
                self.timeline.append(Moment(entry.at, entry.record))
            else:
                self.damage = ""
        if frame.starts_with_whole_keyframe():
            self.keyframes.append(Position(frame.entries[0].at, frame.start))

    def _frames(self, offset: int, *, outline: bool = False) -> Iterator[Frame]:
        if not self._data.startswith(ZSTD_MAGIC):  # as `zstd -d` leaves it
            yield Frame(0, self._size, self._data, outline=outline)
            return
        allowance = MOST_BYTES + MOST_RATIO * len(self._data)
        while offset < self._size:
            end, text = self._expand(offset, min(allowance, LARGEST_FRAME))
            yield Frame(offset, end, text, outline=outline)
            offset, allowance = end, allowance - len(text)

    def _expand(self, start: int, limit: int) -> tuple[int, bytes]:
        """Decompresses the frame at an offset, and returns the offset of its end and its text."""
        rest = memoryview(self._data)[start:]
        try:
            size = zstd.get_frame_size(rest)
            text = zstd.ZstdDecompressor().decompress(rest[:size], limit + 1)
        except zstd.ZstdError:
            raise _Damaged(start) from None
        if len(text) > limit:
            raise ConsoleError(
                f"{self.path} expands past the limit of {_mebibytes(MOST_BYTES)} plus {MOST_RATIO} times its size, "
                f"or of {_mebibytes(LARGEST_FRAME)} in one frame"
            )
        return start + size, text


def _mebibytes(size: int) -> str:
    return humanize.naturalsize(size, binary=True, format="%d")
