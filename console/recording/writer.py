"""Writing a recording, on a thread, so that a slow disk never holds up the screen."""

import fcntl
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import zstandard

from console.errors import ConsoleError
from console.model.observations import Gap, Observation, Story
from console.recording.format import End, Entry, Header, Keyframe, Snapshot
from console.state.cluster import State

FLUSH_EVERY = 0.8
RETRY_EVERY = 5.0
FEWEST_ENTRIES_BETWEEN_KEYFRAMES = 20_000
CHUNK = 250
"""Encoding holds the interpreter's lock, so it is done this many records at a time."""
MOST_UNWRITTEN = 5_000

Frame = list[Entry]


def create_private(path: Path) -> int:
    """A new file that only its owner can read. An existing one is never touched."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConsoleError(f"cannot record to {path}: it already exists, or its folder is a file") from None
    except OSError as error:
        raise ConsoleError(f"cannot record to {path}: {error.strerror}; --no-record runs without") from None


class Recorder:
    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.started = path, header.started
        self.size = 0
        self.error = ""
        """Why nothing is being recorded at the moment."""
        self._file = create_private(path)
        with suppress(OSError):  # the lock only keeps `sessions --prune` away, and not every file system has locks
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._header = msgspec.json.encode(header) + b"\n"
        self._encoder = msgspec.json.Encoder()
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        self._queue = deque[Entry | Frame]()
        self._unwritten = deque[Entry](maxlen=MOST_UNWRITTEN)
        self._written_until = header.started
        self._retry_at = 0.0
        self._until_keyframe = FEWEST_ENTRIES_BETWEEN_KEYFRAMES
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._write([])
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def append(self, at: float, observation: Observation) -> None:
        self._queue.append(Entry(at, observation))
        self._until_keyframe -= 1

    def offer_keyframe(self, at: float, state: State) -> None:
        """Takes one when enough has happened that a seek would be slow, or when recording has to start afresh."""
        if self.error:
            if at < self._retry_at:
                return
            self._retry_at = at + RETRY_EVERY
        elif self._until_keyframe > 0 or any(source.state in ("stale", "syncing") for source in state.sources.each()):
            return
        objects = tuple(state.objects())
        parts = [Entry(at, Snapshot(objects[start : start + CHUNK])) for start in range(0, len(objects), CHUNK)]
        self._queue.append([Entry(at, Keyframe(len(parts), state.memory(), after_gap=bool(self.error))), *parts])
        self._until_keyframe = max(FEWEST_ENTRIES_BETWEEN_KEYFRAMES, len(objects))

    def flush(self) -> None:
        with self._writing:
            frame: Frame = []
            for _ in range(len(self._queue)):
                item = self._queue.popleft()
                if isinstance(item, Entry):
                    frame.append(item)
                else:
                    self._write_changes(frame)
                    self._write_keyframe(item)
                    frame = []
            self._write_changes(frame)

    def close(self, at: float, state: State) -> None:
        self._closing.set()
        self._thread.join()
        if self.error:
            self._retry_at = 0
            self.offer_keyframe(at, state)
        self._queue.append(Entry(at, End()))
        self.flush()
        os.close(self._file)

    def _run(self) -> None:
        while not self._closing.wait(FLUSH_EVERY):
            self.flush()

    def _write_changes(self, frame: Frame) -> None:
        # After a gap, changes mean nothing until the next keyframe. Notes, actions and findings are kept for then.
        if frame and (self.error or not self._write(frame)):
            self._unwritten.extend(entry for entry in frame if isinstance(entry.record, Story))

    def _write_keyframe(self, frame: Frame) -> None:
        first = frame[0]
        if not self.error:
            self._write(frame)
        elif isinstance(first.record, Keyframe) and first.record.after_gap:
            gap = Entry(first.at, Gap(self._written_until, "not-recorded", self.error))
            if self._write([*self._unwritten, gap], frame):
                self._unwritten.clear()
                self.error = ""

    def _write(self, *frames: Frame) -> bool:
        """All or nothing, so that the file always ends with a whole frame."""
        header = b"" if self.size else self._compressor.compress(self._header)
        data = header + b"".join(self._compressor.compress(b"".join(self._lines(frame))) for frame in frames if frame)
        try:
            done = 0
            while done < len(data):
                done += os.pwrite(self._file, data[done:], self.size + done)
        except OSError as error:
            self.error = error.strerror or str(error)
            with suppress(OSError):
                os.ftruncate(self._file, self.size)
            return False
        self.size += len(data)
        if frames[-1]:
            self._written_until = frames[-1][-1].at
        return True

    def _lines(self, frame: Frame) -> Iterator[bytes]:
        step = 1 if isinstance(frame[0].record, Keyframe) else CHUNK
        for start in range(0, len(frame), step):
            yield self._encoder.encode_lines(frame[start : start + step])
