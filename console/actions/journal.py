"""Writing each step of an action to the session, which records it, and to the audit log."""

import fcntl
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
import platformdirs

from console.actions.access import local_user
from console.errors import ConsoleError
from console.model.device_tests import DeviceTest
from console.model.observations import ActionStep, Outcome, Trouble
from console.planning.plan import Plan
from console.session import Session
from console.text.credentials import scrub
from console.text.phrases import timestamp

AUDIT_FORMAT = 1


def audit_path() -> Path:
    return platformdirs.user_data_path("devconsole") / "audit.jsonl"


class _Head(msgspec.Struct):
    at: datetime
    context: str


def audited_steps(audit_log: Path) -> Iterator[tuple[str, float, ActionStep]]:
    """Yields the context, the time and the step of each line of an audit log."""
    try:
        lines = audit_log.read_bytes().splitlines()
    except FileNotFoundError:
        return
    except OSError as error:
        raise ConsoleError(f"cannot read the audit log {audit_log}: {error.strerror}") from None
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a full disk could once leave half a line
            head = msgspec.json.decode(line, type=_Head)
            yield head.context, head.at.timestamp(), msgspec.json.decode(line, type=ActionStep)


class Journal:
    def __init__(self, session: Session, plan: Plan, show: Callable[[ActionStep], None]) -> None:
        self._session, self._plan, self._show = session, plan, show
        self._id = secrets.token_hex(4)

    @property
    def actor(self) -> str:
        return self._plan.actor

    def intent(self, plan: Plan) -> None:
        """Records the agreed plan, and raises if neither the audit log nor the recording can keep it."""
        failure = self._note("intent", plan.title, plan.request.nodes, [*map(scrub, plan.lines())])
        recorder = self._session.recorder
        if failure and recorder:
            recorder.flush()  # it may be on the same full disk, and not know yet
        if failure and (recorder is None or recorder.error):
            raise ConsoleError(f"{failure}, and nothing is changed without a record")

    def evidence(self, node: str, text: str, lines: Sequence[str]) -> None:
        self._note("evidence", text, (node,), lines)

    def progress(self, node: str, text: str, removed_pod: str = "") -> None:
        self._note("progress", text, (node,), pod=removed_pod)

    def outcome(
        self,
        nodes: Sequence[str],
        outcome: Outcome,
        text: str,
        lines: Sequence[str] = (),
        test: DeviceTest | None = None,
    ) -> None:
        self._note("outcome", text, nodes, lines, outcome, test=test)

    def _note(
        self,
        stage: Literal["intent", "evidence", "progress", "outcome"],
        text: str,
        nodes: Sequence[str],
        lines: Sequence[str] = (),
        outcome: Outcome | None = None,
        pod: str = "",
        test: DeviceTest | None = None,
    ) -> str:
        """Passes a step to the session and the audit log. Returns why the audit log could not be written, or ""."""
        plan = self._plan
        step = ActionStep(
            self._id, plan.request.verb, plan.actor, stage, scrub(text), tuple(nodes), tuple(lines), outcome, pod, test
        )
        self._session.observe(step)
        self._show(step)
        if stage == "progress" or self._session.mode == "demo":
            return ""
        try:
            self._audit(step)
        except OSError as error:
            failure = f"cannot write the audit log {audit_path()}: {error.strerror}"
            self._session.observe(Trouble(failure))
            return failure
        return ""

    def _audit(self, step: ActionStep) -> None:
        head = {"format": AUDIT_FORMAT, "at": timestamp(self._session.now()), "context": self._plan.context}
        line = msgspec.json.encode({**head, "user": local_user(), **msgspec.to_builtins(step)}) + b"\n"
        path = audit_path()
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as log:
            _append_whole(log.fileno(), line)


def _append_whole(file: int, line: bytes) -> None:
    """Appends the whole line or nothing. A disk that is nearly full takes a part of a write without an error."""
    with suppress(OSError):  # not every file system has locks
        fcntl.flock(file, fcntl.LOCK_EX)
    size = os.fstat(file).st_size
    if size and os.pread(file, 1, size - 1) != b"\n":
        line = b"\n" + line
    try:
        while line:
            line = line[os.write(file, line) :]
    except OSError:
        with suppress(OSError):
            os.ftruncate(file, size)
        raise
