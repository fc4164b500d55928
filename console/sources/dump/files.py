"""The files of a dump, out of folders and archives. Nothing is ever unpacked onto the disk."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import humanize

from console.errors import ConsoleError
from console.recording.reader import ZSTD_MAGIC
from console.recording.zstd import zstd
from console.sources.dump.mixed_encodings import line_of_second_encoding

STANDARD_INPUT = Path("-")
MOST_BYTES = 256 * 2**20
MOST_RATIO = 200
"""The layers of an archive may together expand to MOST_BYTES, plus this many times its size."""
LARGEST_FILE = 2 * 2**30
MOST_LAYERS = 5

_PIECE = 2**20
# The window is as long as `zstd --long=31` makes it.
_open_zstd = partial(zstd.ZstdFile, options={zstd.DecompressionParameter.window_log_max: 31})
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    ZSTD_MAGIC: _open_zstd,
    b"\x50\x2a\x4d\x18": _open_zstd,  # pzstd puts a skippable frame first
}
# zipfile raises RuntimeError for a password or a method that it lacks, and ValueError for a damaged offset.
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)
# Secrets, and the bulk of a must-gather that holds no objects.
_NEVER_OPENED = re.compile(
    r"(^|/)(secrets?\.(ya?ml|json|txt)|(core|config)/secrets/|audit_logs/|host_service_logs/|logs/rotated/"
    r"|event-filter\.html$|[^/]*-bug-report[^/]*\.log\.gz$|[^/]*_logs_kubelet\.gz$|\.git/|\._[^/]*$)"
)


class File(NamedTuple):
    name: PurePosixPath
    data: bytes


def files_of(path: Path, complain: Callable[[str], None]) -> Iterator[File]:
    try:
        if path == STANDARD_INPUT:
            data = _whole("standard input", sys.stdin.buffer)
            yield from _Unpacker(len(data), complain).files(PurePosixPath("standard input"), io.BytesIO(data))
        elif path.is_dir():
            yield from _in_folder(path, complain)
        else:
            yield from _on_disk(path, PurePosixPath(path.name), complain)
    except OSError as error:
        raise ConsoleError(f"cannot read {path}: {error.strerror}") from None


def _in_folder(root: Path, complain: Callable[[str], None]) -> Iterator[File]:
    def refused(error: OSError) -> None:
        complain(f"{error.filename} cannot be read: {error.strerror}")

    for path in sorted(Path(folder, name) for folder, _, names in os.walk(root, onerror=refused) for name in names):
        try:
            if path.is_file():  # a pipe would never end
                yield from _on_disk(path, PurePosixPath(path.relative_to(root)), complain)
        except OSError as error:
            refused(error)


def _on_disk(path: Path, name: PurePosixPath, complain: Callable[[str], None]) -> Iterator[File]:
    with path.open("rb") as stream:
        size = path.stat().st_size if path.is_file() else LARGEST_FILE // MOST_RATIO
        yield from _Unpacker(size, complain).files(name, stream)


def _whole(name: object, stream: IO[bytes]) -> bytes:
    data = io.BytesIO()
    while piece := stream.read(_PIECE):
        if data.write(piece) and data.tell() > LARGEST_FILE:
            raise ConsoleError(f"{name} is over the limit of {humanize.naturalsize(LARGEST_FILE, binary=True)} a file")
    return data.getvalue()


class _Metered(io.RawIOBase):
    def __init__(self, stream: IO[bytes], spend: Callable[[int], None]) -> None:
        self._stream, self._spend = stream, spend

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._stream.read(len(buffer))
        self._spend(len(piece))
        buffer[: len(piece)] = piece
        return len(piece)


class _Unpacker:
    """Takes one file apart, layer by layer. A layer is known by its first bytes, never by its name."""

    def __init__(self, size: int, complain: Callable[[str], None]) -> None:
        self._allowance = MOST_BYTES + MOST_RATIO * size
        self._complain = complain

    def files(self, name: PurePosixPath, stream: IO[bytes], depth: int = 0) -> Iterator[File]:
        if _NEVER_OPENED.search(str(name)):
            return
        if depth > MOST_LAYERS:
            raise ConsoleError(f"{name} is inside more than {MOST_LAYERS} layers of archives")
        layer = io.BufferedReader(_Metered(stream, lambda size: self._spend(name, size)))
        try:
            start = layer.peek(tarfile.BLOCKSIZE)
            if expand := next((opener for magic, opener in _COMPRESSIONS.items() if start.startswith(magic)), None):
                plain = name.with_suffix("") if name.suffix in (".gz", ".bz2", ".xz", ".zst") else name
                yield from self.files(plain, expand(layer), depth + 1)
            elif start.startswith(b"PK\x03\x04"):
                yield from self._in_zip(name, layer, depth + 1)
            elif start[257:262] == b"ustar":
                yield from self._in_tar(name, layer, depth + 1)
            elif line := line_of_second_encoding(data := _whole(name, layer)):
                self._complain(f"{name} changes its encoding at line {line}. Save each output to a file of its own")
            else:
                yield File(name, data)
        except _UNREADABLE as error:
            self._complain(f"{name} is cut or damaged ({error})")

    def _in_tar(self, name: PurePosixPath, stream: IO[bytes], depth: int) -> Iterator[File]:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    yield from self.files(name / member.name.lstrip("/"), content, depth)
            # tarfile takes a cut between two members for the end.
            if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError("it has no end mark")

    def _in_zip(self, name: PurePosixPath, stream: IO[bytes], depth: int) -> Iterator[File]:
        with zipfile.ZipFile(io.BytesIO(_whole(name, stream))) as archive:
            for member in archive.infolist():
                with archive.open(member) as content:
                    # Compress-Archive writes backslashes.
                    yield from self.files(name / member.filename.replace("\\", "/").lstrip("/"), content, depth)

    def _spend(self, name: PurePosixPath, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            limit = f"{humanize.naturalsize(MOST_BYTES, binary=True)} plus {MOST_RATIO} times the archive's size"
            raise ConsoleError(f"{name} expands past the limit of {limit}")
