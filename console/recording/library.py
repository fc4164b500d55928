"""Where recordings are kept by default."""

import fcntl
import re
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from console.recording.format import SUFFIX


def folder() -> Path:
    return platformdirs.user_data_path("devconsole") / "recordings"


def new_path(context: str, at: float) -> Path:
    # A context can be an ARN, or anything else.
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", context)[-60:]
    stamp = datetime.fromtimestamp(at, UTC).strftime("%Y%m%d-%H%M%S.%f")[:-3]
    return folder() / f"{stamp}-{name}{SUFFIX}"


def stored() -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder().glob(f"*{SUFFIX}") if path.is_file())


def is_open(path: Path) -> bool:
    """Whether a console is still recording to it. On a quiet cluster, the file's age would not tell."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
