"""Packing one frame, and decoding its lines, some of which may be from a newer release."""

import re
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from types import GenericAlias
from typing import get_args

import msgspec

from console.model.observations import Gone, SourceStatus, Stored, Story
from console.model.record import tag_of
from console.recording.format import End, Entry, Keyframe, Snapshot
from console.recording.upgrade import upgraded
from console.recording.zstd import zstd

LATEST_TIME = 2**37
MOST_RATIO = 200
"""A reader takes a file that expands more than this many times for a decompression bomb."""
_SMALLEST_BLOCK = 4
"""The size in bytes of the smallest zstd block that can hold text."""
_PACKING: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LINE = re.compile(rb"\S.*")


class _Envelope(msgspec.Struct):
    """The outer form of an entry in any release. A line that does not have this form is damaged."""

    at: float
    record: msgspec.Raw


class _RawSnapshot(msgspec.Struct, tag="snapshot"):
    objects: list[msgspec.Raw]


@cache
def _outline_decoder() -> msgspec.json.Decoder[Entry]:
    """Returns a decoder that reads only the tags of the cluster's objects, which is several times as fast."""
    tags = reduce(or_, (msgspec.defstruct(kind.__name__, [], tag=tag_of(kind), gc=False) for kind in get_args(Stored)))
    snapshot = msgspec.defstruct("Snapshot", [("objects", GenericAlias(list, tags))], bases=(Snapshot,), tag="snapshot")
    record = Story | Gone | SourceStatus | Keyframe | End | tags | snapshot
    return msgspec.json.Decoder(msgspec.defstruct("Outline", [("record", record)], bases=(Entry,)))


_ENTRY = msgspec.json.Decoder(Entry)
_ENVELOPE = msgspec.json.Decoder(_Envelope)
_STORED = msgspec.json.Decoder(Stored)


def packed(text: bytes) -> bytes:
    """The text as one zstd frame that a reader accepts. Text that repeats itself too much gets shorter blocks."""
    data, block = zstd.compress(text, options=_PACKING), 16 * _SMALLEST_BLOCK * MOST_RATIO
    while len(text) > MOST_RATIO * len(data):
        stream = zstd.ZstdCompressor(options=_PACKING)
        pieces = (text[start : start + block] for start in range(0, len(text), block))
        data, block = (
            b"".join(stream.compress(piece, stream.FLUSH_BLOCK) for piece in pieces) + stream.flush(),
            block // 2,
        )
    return data


class Frame:
    """The entries of one zstd frame of a recording, up to the first damaged line."""

    def __init__(self, start: int, end: int, text: bytes, *, outline: bool = False) -> None:
        """With `outline`, only the timeline, the keyframes and the end mark are sure to be decoded in full."""
        self.start, self.end = start, end
        self.skipped = 0
        self.intact = True
        if not start:
            text = text.partition(b"\n")[2]  # the header
        try:
            entries = (_outline_decoder() if outline else _ENTRY).decode_lines(text)
        except MALFORMED:
            entries = list(self._line_by_line(text))
        self.entries = [upgraded(entry) for entry in entries if 0 <= entry.at < LATEST_TIME]
        self.skipped += len(entries) - len(self.entries)

    def starts_with_whole_keyframe(self) -> bool:
        """Whether the frame starts with a keyframe that has all its parts, so the state can be restored from it."""
        keyframe = self.entries[0].record if self.entries else None
        if not isinstance(keyframe, Keyframe):
            return False
        return keyframe.parts == sum(isinstance(entry.record, Snapshot) for entry in self.entries)

    def _line_by_line(self, text: bytes) -> Iterator[Entry]:
        for line in _LINE.finditer(text):
            try:
                envelope = _ENVELOPE.decode(line[0])
            except MALFORMED:
                self.intact = False
                return
            try:
                yield _ENTRY.decode(line[0])
            except MALFORMED:
                if snapshot := self._readable_part(envelope.record):
                    yield Entry(envelope.at, snapshot)

    def _readable_part(self, record: msgspec.Raw) -> Snapshot | None:
        """A snapshot with only the objects that this release can read, or None for any other unreadable record."""
        try:
            raw_objects = msgspec.json.decode(record, type=_RawSnapshot).objects
        except MALFORMED:
            self.skipped += 1
            return None
        objects = []
        for raw in raw_objects:
            try:
                objects.append(_STORED.decode(raw))
            except MALFORMED:
                self.skipped += 1
        return Snapshot(tuple(objects))
