"""Reading a recording, which may be cut, damaged, from a newer release, or not a recording at all."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import humanize
import msgspec
import zstandard

from console.errors import ConsoleError
from console.model.observations import Moment, Story
from console.recording.format import MAGIC, VERSION, End, Entry, Header, Keyframe
from console.text import clock, count

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MOST_BYTES = 256 * 2**20
MOST_RATIO = 200
"""A file may expand to MOST_BYTES, plus this many times its size."""
_FEED = 2048  # zstd can expand a piece 32,000 times, and there is no way to cap its output
_LATEST_TIME = 2**37

_ENTRY = msgspec.json.Decoder(Entry)


class Position(NamedTuple):
    at: float
    offset: int


class _Damaged(Exception):
    pass


def is_recording(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError:
        return False
    return start.startswith(ZSTD_MAGIC) or MAGIC.encode() in start


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._data = path.read_bytes() if is_recording(path) or not path.is_file() else b""
        except OSError as error:
            raise ConsoleError(f"cannot read {path}: {error.strerror}") from None
        self._size = len(self._data)
        self.header = self._read_header()
        self.ended = self.header.started
        self.timeline: list[Moment] = []
        self.keyframes: list[Position] = []
        self.skipped = 0
        self.damage = "It has no end mark: the run was killed or is still going, or the file was cut."
        self._index()

    @property
    def warnings(self) -> list[str]:
        skipped = f"Skipped {count(self.skipped, 'record')} that this release cannot read." if self.skipped else ""
        return [text for text in (self.damage, skipped) if text]

    def entries(self, offset: int = 0) -> Iterator[Entry]:
        for start, data in self._frames(offset):
            yield from _decode(data, first=start == 0)[0]

    def _read_header(self) -> Header:
        try:
            first = next(self._frames(0), (0, b""))[1]
            header = msgspec.json.decode(first[: 2**16].partition(b"\n")[0], type=Header)
        except _Damaged:
            raise ConsoleError(f"{self.path} is cut or damaged before its first record") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            header = None
        if header is None or header.format != MAGIC or not 0 <= header.started < _LATEST_TIME:
            raise ConsoleError(f"{self.path} is not a devconsole recording")
        if header.version > VERSION:
            raise ConsoleError(
                f"{self.path} has format {header.version}, and this release reads up to {VERSION}: upgrade"
            )
        return header

    def _index(self) -> None:
        good = 0
        try:
            for good, data in self._frames(0):
                entries, skipped = _decode(data, first=good == 0)
                self.skipped += skipped
                # A keyframe with a part that cannot be read would restore a cluster with holes in it.
                if entries and isinstance(entries[0].record, Keyframe) and not skipped:
                    self.keyframes.append(Position(entries[0].at, good))
                for entry in entries:
                    self.ended = max(self.ended, entry.at)
                    if isinstance(entry.record, Story):
                        self.timeline.append(Moment(entry.at, entry.record))
                if entries and isinstance(entries[-1].record, End):
                    self.damage = ""
        except _Damaged as damage:
            self._size = damage.args[0]
            self.damage = f"It is cut or damaged at byte {self._size:,}, and is read up to {clock(self.ended)}."

    def _frames(self, offset: int) -> Iterator[tuple[int, bytes]]:
        if not self._data.startswith(ZSTD_MAGIC):  # as `zstd -d` leaves it
            yield 0, self._data
            return
        allowance = MOST_BYTES + MOST_RATIO * self._size
        decompressor, view = zstandard.ZstdDecompressor(), memoryview(self._data)
        while offset < self._size:
            start, frame, pieces = offset, decompressor.decompressobj(), []
            while not frame.eof:
                piece = view[offset : min(offset + _FEED, self._size)]
                try:
                    pieces.append(frame.decompress(piece))
                except zstandard.ZstdError:
                    raise _Damaged(start) from None
                if not piece:
                    raise _Damaged(start)
                offset += len(piece) - len(frame.unused_data)
                if (allowance := allowance - len(pieces[-1])) < 0:
                    limit = f"{humanize.naturalsize(MOST_BYTES, binary=True)} plus {MOST_RATIO} times its size"
                    raise ConsoleError(f"{self.path} expands past the limit of {limit}")
            yield start, b"".join(pieces)


def _decode(data: bytes, *, first: bool) -> tuple[list[Entry], int]:
    """The entries, and how many lines could not be read."""
    lines = data.partition(b"\n")[2] if first else data
    try:
        entries, total = (decoded := _ENTRY.decode_lines(lines)), len(decoded)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        each_line = [line for line in lines.splitlines() if line.strip()]
        entries, total = [entry for line in each_line if (entry := _decode_line(line))], len(each_line)
    entries = [entry for entry in entries if 0 <= entry.at < _LATEST_TIME]
    return entries, total - len(entries)


def _decode_line(line: bytes) -> Entry | None:
    try:
        return _ENTRY.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
