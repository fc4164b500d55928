"""The log that --debug writes for a bug report: requests and what came of them, and never a header or a body."""

import logging
import os
import platform
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import platformdirs

from console import __version__
from console.recording.writer import create_private
from console.text.credentials import scrub
from console.text.phrases import clean

_LIBRARIES = ("aiohttp", "click", "kubernetes-asyncio", "msgspec", "rich", "textual")


class _Scrubbed(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")

    def format(self, record: logging.LogRecord) -> str:
        return clean(scrub(super().format(record)))


def start() -> Path:
    """Starts the debug log and returns its path. Libraries' loggers are left out, as they may print a credential."""
    path = platformdirs.user_log_path("devconsole") / f"debug-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    handler = logging.StreamHandler(os.fdopen(create_private(path), "w", encoding="utf-8"))
    handler.setFormatter(_Scrubbed("%(asctime)s %(name)s %(message)s"))
    logging.raiseExceptions = False  # a full disk must not print tracebacks over the screen
    log = logging.getLogger("console")
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    log.debug("%s on Python %s, %s, with %s", __version__, platform.python_version(), platform.platform(), libraries)
    return path
