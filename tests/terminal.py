"""The real command in a real terminal, read as its user sees it."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

from tests.command import PROGRAM, environment


class Screen(pyte.Screen):
    """pyte raises on the private forms of these, which Textual sends."""

    def select_graphic_rendition(self, *attributes, private=False):
        if not private:
            super().select_graphic_rendition(*attributes)

    def report_device_status(self, *_, **__):
        pass


class Terminal:
    def __init__(self, *args, cluster=None, size=(120, 40), program=PROGRAM, env=None, cwd=None, hangs_up=True):
        """Without `hangs_up`, the program gets no SIGHUP when the terminal closes."""
        self.screen, self.output = Screen(*size), bytearray()
        self._stream = pyte.ByteStream(self.screen)
        self.fd, child = os.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        inherited = {
            name: value for name, value in environment(cluster, env).items() if name not in ("COLUMNS", "LINES")
        }
        self.process = subprocess.Popen(
            [program, *args],
            stdin=child,
            stdout=child,
            stderr=child,
            cwd=cwd,
            env={**inherited, "TERM": "xterm-256color", "PYTHONUTF8": "1"},
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if hangs_up else None,
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.close()

    def close(self):
        """As when the window is closed, or the connection drops."""
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def read(self, timeout):
        """Returns False once the program has closed the terminal."""
        while select.select([self.fd], [], [], timeout)[0]:
            try:
                data = os.read(self.fd, 1 << 16)
            except OSError:
                data = b""
            if not data:
                return False
            self.feed(data)
            timeout = 0
        return True

    def feed(self, data):
        self.output += data
        self._stream.feed(data)

    def press(self, keys):
        os.write(self.fd, keys.encode())

    def shows(self, *phrases, timeout=60):
        """Waits for one line that has all the phrases, however they are spaced, and returns it."""
        deadline, running = time.monotonic() + timeout, True
        while running and time.monotonic() < deadline:
            running = self.read(0.1)
            for line in (" ".join(line.split()) for line in self.screen.display):
                if all(phrase in line for phrase in phrases):
                    return line
        raise AssertionError(f"no line has {phrases}:\n{self.text}")

    def exit_code(self, timeout=30):
        deadline = time.monotonic() + timeout
        while self.read(0.1):
            assert time.monotonic() < deadline, f"it is still running:\n{self.text}"
        return self.process.wait(timeout)
