"""Where recordings are kept by default."""

import fcntl
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from console.recording.format import SUFFIX
from console.text.time_of_day import DAY


def folder() -> Path:
    return platformdirs.user_data_path("devconsole") / "recordings"


def new_path(context: str, at: float, command: str = "") -> Path:
    """Returns the path for a new recording. An action command's recording has "+COMMAND" at the end of its name."""
    # A context can be an ARN, or anything else.
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", context)[-60:]
    stamp = datetime.fromtimestamp(at, UTC).strftime("%Y%m%d-%H%M%S.%f")[:-3]
    return folder() / f"{stamp}-{name}{f'+{command}' if command else ''}{SUFFIX}"


def stored() -> list[Path]:
    """Returns the paths of this machine's recordings, oldest first."""
    return sorted(path for path in folder().glob(f"*{SUFFIX}") if path.is_file())


def _elsewhere() -> Path:
    return folder().with_name("recorded-elsewhere.txt")


def remember(path: Path) -> None:
    """Notes a recording that is made outside the folder, so that the history finds it."""
    with suppress(OSError):
        _elsewhere().parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with _elsewhere().open("ab") as file:
            file.write(os.fsencode(path.resolve()) + b"\n")


def known() -> list[Path]:
    """Returns the recordings in the folder, and those that were made elsewhere and are still there."""
    noted = _elsewhere().read_bytes().splitlines() if _elsewhere().is_file() else []
    paths = (path.resolve() for path in (*stored(), *(Path(os.fsdecode(line)) for line in noted)))
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def latest() -> Path | None:
    """Returns the recording written last, but prefers a console's recording of the last day to an action command's.

    The command saw only a few seconds, and the console's report takes the action from the audit log.
    """
    return max(reversed(stored()), key=lambda path: path.stat().st_mtime - DAY * ("+" in path.name), default=None)


def is_open(path: Path) -> bool:
    """Whether a console is still writing the recording, as its file lock shows."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
