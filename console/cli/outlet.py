"""Output that never holds up the event loop, whether its reader is slow, has stalled or has gone."""

import io
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, TextIO

MOMENT = 0.1
"""A reader that keeps up takes all the output within this many seconds."""


class Outlet(io.RawIOBase):
    """A file that accepts every write at once, and passes the bytes on from a thread until an error occurs."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._chunks = deque[bytes]()
        self._changed = threading.Condition()
        self._waiting_since = 0.0
        self.backlog = 0
        """The bytes that the reader has yet to take."""
        self.error = ""
        threading.Thread(target=self._run, name="outlet", daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return self.backlog > 0 and monotonic() > self._waiting_since + MOMENT

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        with self._changed:
            if chunk := bytes(data):
                self._waiting_since = self._waiting_since if self.backlog else monotonic()
                self._chunks.append(chunk)
                self.backlog += len(chunk)
                self._changed.notify_all()
        return len(chunk)

    def flush(self) -> None:
        # Textual flushes on a thread of its own, and must have restored the terminal before the process is suspended.
        if threading.current_thread() is not threading.main_thread():
            self.drain(self._waiting_since + MOMENT - monotonic())

    def drain(self, timeout: float | None) -> bool:
        """Waits until the reader has taken all the output, and returns whether that happened within the timeout."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.backlog, timeout)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._chunks)
            rest = chunk = self._chunks.popleft()
            try:
                while rest and not self.error:
                    select.select([], [self._descriptor], [])  # the parent may have made the file non-blocking
                    rest = rest[os.write(self._descriptor, rest) :]
            except OSError as error:
                self.error = error.strerror or repr(error)
            with self._changed:
                self.backlog -= len(chunk)
                self._changed.notify_all()


def outlet_of(stream: TextIO) -> Outlet:
    """Returns the outlet behind standard output or standard error. This works only inside `through_outlets`."""
    assert isinstance(stream.buffer, Outlet)
    return stream.buffer


@contextmanager
def through_outlets() -> Iterator[None]:
    """Gives standard output and standard error an outlet each. The caller drains them before the block ends."""
    output, errors = sys.stdout, sys.stderr
    for_errors = Outlet(_descriptor_of(errors))
    # Where both go to one file, their lines must stay in order.
    is_shared = os.path.sameopenfile(_descriptor_of(output), for_errors.fileno())
    sys.stdout = _as_text(for_errors if is_shared else Outlet(_descriptor_of(output)), output)
    # Textual draws on `__stderr__`.
    sys.stderr = sys.__stderr__ = _as_text(for_errors, errors)  # type: ignore[misc]
    try:
        yield
    finally:
        sys.stdout = output
        sys.stderr = sys.__stderr__ = errors  # type: ignore[misc, assignment]


def _descriptor_of(stream: TextIO | None) -> int:
    """Returns the stream's file descriptor, or /dev/null's if the program was started with that stream closed."""
    return stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY)


def _as_text(outlet: Outlet, like: TextIO | None) -> io.TextIOWrapper:
    encoding = like.encoding if like else "utf-8"
    return io.TextIOWrapper(outlet, encoding, "replace", write_through=True)  # type: ignore[arg-type]
