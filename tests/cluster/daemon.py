"""A background program that cannot outlive the tests."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tests.cluster.waiting import until


class Daemon:
    """Starts `command` in a process group of its own, with its output appended to `log`."""

    def __init__(self, command: Sequence[str | Path], log: Path, pass_fds: Sequence[int] = ()) -> None:
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command,
                cwd=log.parent,
                # Collecting garbage less often saves the Go programs much of their start-up CPU.
                env={"PATH": os.environ["PATH"], "GOGC": "400"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        # The pipe closes however this process ends, SIGKILL included. Linux's parent-death signal would not do:
        # it also fires when the thread that started the program ends.
        self._guard = subprocess.Popen(
            ["sh", "-c", f"read _; kill -s KILL -- -{self._process.pid}"], stdin=subprocess.PIPE, start_new_session=True
        )

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self._process.pid).children()

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Fails at once, rather than at the deadline, if the program exits."""
        until(lambda: self._process.poll() is not None or ready(), timeout=120, what=f"{self._log.stem} to be ready")
        if self._process.returncode is not None:
            raise RuntimeError(f"{self._log.stem} exited with {self._process.returncode}:\n{tail(self._log)}")

    def send(self, number: signal.Signals) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def kill(self) -> None:
        if self._process.poll() is None:
            # Under a wrapper such as nsenter the program goes first, so that the wrapper is there to reap it.
            self.send(signal.SIGCONT)
            children = self.children()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            psutil.wait_procs(children, timeout=30)
            self.send(signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self._process.wait()


def tail(log: Path, lines: int = 20) -> str:
    return "\n".join(line[:400] for line in log.read_text(errors="replace").splitlines()[-lines:])
