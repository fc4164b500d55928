"""Writing an export, so that its file is either whole or not there."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from console.errors import ConsoleError
from console.recording.format import Entry, Header, Keyframe, Snapshot
from console.recording.frame import packed

TEXT_IN_A_FRAME = 2**20
"""The most bytes of text in one frame of an export, which keeps a frame within the reader's limit."""


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Gives a private file beside `path` to write to, which is renamed to `path` if the block ends without an error."""
    try:
        if os.path.lexists(path):
            raise FileExistsError
        descriptor, name = tempfile.mkstemp(prefix=".devconsole-export-", dir=path.parent)
        draft = Path(name)
        try:
            os.close(descriptor)
            yield draft
            # A rename would replace a file that has appeared meanwhile, and not every file system has hard links.
            (final := draft.with_name(path.name)).touch(0o600, exist_ok=False)
            try:
                draft.replace(final)
            except OSError:
                final.unlink()
                raise
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError:
        raise ConsoleError(f"cannot write {path}: it already exists, and is never overwritten") from None
    except OSError as error:
        raise ConsoleError(f"cannot write {path}: {error.strerror}") from None


def write_recording(path: Path, header: Header, entries: Iterable[Entry]) -> None:
    with path.open("wb") as file:
        file.write(packed(msgspec.json.encode(header) + b"\n"))
        file.writelines(map(packed, _frames(entries)))
        file.flush()
        os.fsync(file.fileno())


def _frames(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yields the text of each frame. Each keyframe gets a frame of its own, because a seek can start only there."""
    text, in_a_keyframe = bytearray(), False
    for entry in entries:
        if not isinstance(entry.record, Snapshot):
            is_keyframe = isinstance(entry.record, Keyframe)
            if text and (is_keyframe or in_a_keyframe or len(text) >= TEXT_IN_A_FRAME):
                yield bytes(text)
                text.clear()
            in_a_keyframe = is_keyframe
        text += msgspec.json.encode(entry) + b"\n"
    if text:
        yield bytes(text)
