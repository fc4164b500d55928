"""What is left behind when the program itself fails."""

import os
import traceback
from datetime import UTC, datetime

import platformdirs

from console import __version__
from console.errors import ConsoleError
from console.recording.writer import create_private
from console.text.credentials import scrub


def report(error: BaseException) -> str:
    """Writes the traceback to a file, without local variables that could hold a token. Returns where the file is."""
    text = scrub(f"devconsole {__version__}\n{''.join(traceback.format_exception(error))}")
    path = platformdirs.user_log_path("devconsole") / f"crash-{datetime.now(UTC):%Y%m%d-%H%M%S.%f}.log"
    try:
        with os.fdopen(create_private(path), "w", errors="replace") as log:
            log.write(text)
    except (ConsoleError, OSError):
        return f"crashed, and could not write its log: {text}"
    return f"crashed with {type(error).__name__}, which is a bug. Its log is {path}"
