"""Where recordings are kept by default."""

import fcntl
import re
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from console.recording.format import SUFFIX
from console.text.time_of_day import DAY


def folder() -> Path:
    return platformdirs.user_data_path("devconsole") / "recordings"


def new_path(context: str, at: float, command: str = "") -> Path:
    """The name of an action command's recording ends with the command, after a sign that no context's part has."""
    # A context can be an ARN, or anything else.
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", context)[-60:]
    stamp = datetime.fromtimestamp(at, UTC).strftime("%Y%m%d-%H%M%S.%f")[:-3]
    return folder() / f"{stamp}-{name}{f'+{command}' if command else ''}{SUFFIX}"


def stored() -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder().glob(f"*{SUFFIX}") if path.is_file())


def latest() -> Path | None:
    """The recording that was written last. An action command's gives way to a console's of the day before.

    The command saw only a few seconds, and the console's report takes the action from the audit log.
    """
    return max(reversed(stored()), key=lambda path: path.stat().st_mtime - DAY * ("+" in path.name), default=None)


def is_open(path: Path) -> bool:
    """Whether a console is still recording to it. On a quiet cluster, the file's age would not tell."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
