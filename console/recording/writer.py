"""Writing a recording, on a thread, so that a slow disk never holds up the screen."""

import fcntl
import heapq
import json
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from console.diagnosis.engine import INPUTS
from console.errors import ConsoleError
from console.model.observations import Change, Gap, Observation, Story, Trouble
from console.profiles import Profiles
from console.recording.format import End, Entry, Header, Keyframe, Snapshot
from console.recording.frame import packed
from console.recording.job_output import without_job_output
from console.state.cluster import State

FLUSH_EVERY = 0.8
RETRY_EVERY = 5.0
FEWEST_ENTRIES_BETWEEN_KEYFRAMES = 17_000
CHUNK = 250
"""Encoding holds the interpreter's lock, so it is done this many records at a time."""
MOST_UNWRITTEN = 5_000
"""While the disk fails, at most this many changes and troubles are kept. Notes, actions, findings and gaps all are."""

_UNENCODABLE = (msgspec.EncodeError, TypeError, ValueError, RecursionError)

Frame = list[Entry]


def create_private(path: Path) -> int:
    """Creates a file that only its owner can read, and returns its descriptor. An existing file is never touched."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConsoleError(f"cannot record to {path}: it already exists, or its folder is a file") from None
    except OSError as error:
        raise ConsoleError(f"cannot record to {path}: {error.strerror}; --no-record runs without") from None


class Recorder:
    def __init__(self, path: Path, header: Header, profiles: Profiles) -> None:
        self.path, self.started, self._profiles = path, header.started, profiles
        self.size = 0
        self.error = ""
        """Why nothing is being recorded at the moment, or "" while recording works."""
        self._file = create_private(path)
        with suppress(OSError):  # the lock only keeps `sessions --prune` away, and not every file system has locks
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._header = _line(header)
        self._encoder = msgspec.json.Encoder()
        self._queue = deque[Entry | Frame]()
        self._unwritten: Frame = []
        self._unwritten_changes = deque[Entry](maxlen=MOST_UNWRITTEN)
        self._written_until = header.started
        self._retry_at = 0.0
        self._until_keyframe = FEWEST_ENTRIES_BETWEEN_KEYFRAMES
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._write()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def append(self, at: float, observation: Observation) -> None:
        self._queue.append(Entry(at, observation))
        self._until_keyframe -= 1

    def offer_keyframe(self, at: float, state: State) -> None:
        """Queues a copy of the whole state if a seek would be slow, or if recording must resume after an error."""
        if self.error:
            if at < self._retry_at:
                return
            self._retry_at = at + RETRY_EVERY
        elif self._until_keyframe > 0 or _is_unsettled(state):
            return
        objects = tuple(state.objects())
        parts = [Entry(at, Snapshot(objects[start : start + CHUNK])) for start in range(0, len(objects), CHUNK)]
        self._queue.append([Entry(at, Keyframe(len(parts), state.memory(), after_gap=bool(self.error))), *parts])
        self._until_keyframe = max(FEWEST_ENTRIES_BETWEEN_KEYFRAMES, len(objects) // 2)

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
        if self.error:  # there may be room for the notes, where there is none for a keyframe
            self._write(self._missed(at))
        os.close(self._file)

    def _run(self) -> None:
        while not self._closing.wait(FLUSH_EVERY):
            self.flush()

    def _write_changes(self, frame: Frame) -> None:
        if not frame or (not self.error and self._write(frame)):
            return
        # After a gap, observations mean nothing until the next keyframe. The timeline's entries are kept for then.
        for entry in frame:
            if isinstance(entry.record, Change | Trouble):
                self._unwritten_changes.append(entry)
            elif isinstance(entry.record, Story):
                self._unwritten.append(entry)

    def _write_keyframe(self, frame: Frame) -> None:
        first = frame[0]
        if not self.error:
            self._write(frame)
        elif _is_after_gap(first) and self._write(self._missed(first.at), frame):
            self._unwritten.clear()
            self._unwritten_changes.clear()
            self.error = ""

    def _missed(self, at: float) -> Frame:
        kept = heapq.merge(self._unwritten, self._unwritten_changes, key=lambda entry: entry.at)
        return [*kept, Entry(at, Gap(self._written_until, "not-recorded", self.error))]

    def _write(self, *frames: Frame) -> bool:
        """Appends the frames in full or not at all, and returns whether they were written."""
        try:
            texts = [] if self.size else [self._header]
            texts += [b"".join(self._lines(frame)) for frame in frames]
            data = b"".join(map(packed, texts))
            done = 0
            while done < len(data):
                done += os.pwrite(self._file, data[done:], self.size + done)
        except Exception as error:  # one that ended the thread would end the recording without a word
            self.error = getattr(error, "strerror", None) or repr(error)
            with suppress(OSError):
                os.ftruncate(self._file, self.size)
            return False
        self.size += len(data)
        if frames:
            self._written_until = frames[-1][-1].at
        return True

    def _lines(self, frame: Frame) -> Iterator[bytes]:
        step = 1 if isinstance(frame[0].record, Keyframe) else CHUNK
        for start in range(0, len(frame), step):
            chunk = [without_job_output(entry, self._profiles) for entry in frame[start : start + step]]
            try:
                yield self._encoder.encode_lines(chunk)
            except _UNENCODABLE:
                yield from map(_line_or_apology, chunk)


def _is_unsettled(state: State) -> bool:
    """Whether a source is stale or loading, so that the conclusions could not be restored from a keyframe taken now."""
    frozen = any(state.sources.any_in("stale", inputs) for inputs in INPUTS.values())
    return frozen or any(source.state == "syncing" for source in state.sources.each())


def _is_after_gap(entry: Entry) -> bool:
    return isinstance(entry.record, Keyframe) and entry.record.after_gap


def _line(record: Header | Entry) -> bytes:
    """Encodes a record slowly but safely, with "?" for the lone surrogates that stand for undecodable bytes."""
    text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace") + b"\n"


def _line_or_apology(entry: Entry) -> bytes:
    try:
        return _line(entry)
    except _UNENCODABLE as error:
        return _line(Entry(entry.at, Trouble(f"One {type(entry.record).__name__} could not be recorded: {error}")))
