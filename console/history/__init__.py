"""This machine's memory of nodes, from its recordings and its audit log. A cache has each recording's summary."""

import asyncio
import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from console import __version__
from console.actions.journal import audit_path, audited_steps
from console.errors import ConsoleError
from console.model.nodes import Node
from console.model.observations import SourceStatus, Story
from console.model.past import LOADING_TIME, Deed, Past, Run
from console.recording import library
from console.recording.format import Snapshot
from console.recording.reader import Recording
from console.state.sightings import Sightings, deed_of


def cache_folder() -> Path:
    return platformdirs.user_data_path("devconsole") / "history"


def load_past(*, besides: Collection[Path] = (), summarize: bool = True) -> tuple[Past, list[str]]:
    """Returns the past, and why any recording is missing from it. Without `summarize`, only the cache is read."""
    runs, problems, wanted = _audited(), [], set()
    for path in (path for path in library.known() if path not in besides):
        try:
            wanted.add(cached := _cache_of(path))
            runs += filter(None, [_from_cache(cached) or (_summarized(path, cached) if summarize else None)])
        except (ConsoleError, OSError) as error:
            problems.append(str(error))
    for outdated in set(cache_folder().glob("*.json")) - wanted if summarize else ():
        outdated.unlink(missing_ok=True)
    return Past(runs), problems


async def recall(besides: Collection[Path]) -> Past:
    """Loads the past without holding up the caller: new recordings are read by another process, at a low priority."""
    with suppress(OSError):
        if await asyncio.to_thread(_has_news, besides):
            command = (sys.executable, "-P", "-m", __name__, *map(str, besides))
            quiet = asyncio.subprocess.DEVNULL
            process = await asyncio.create_subprocess_exec(*command, stdin=quiet, stdout=quiet, stderr=quiet)
            try:
                await process.wait()
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
    return (await asyncio.to_thread(load_past, besides=besides, summarize=False))[0]


def _has_news(besides: Collection[Path]) -> bool:
    return any(_from_cache(_cache_of(path)) is None for path in library.known() if path not in besides)


def _cache_of(path: Path) -> Path:
    stat = path.stat()
    identity = os.fsencode(f"{__version__} {path} {stat.st_size} {stat.st_mtime_ns}")
    return cache_folder() / f"{hashlib.sha256(identity).hexdigest()[:32]}.json"


def _from_cache(path: Path) -> Run | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Run)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def _summarized(path: Path, cached: Path) -> Run:
    recording, nodes = Recording(path), dict[str, Node]()
    header, sightings, watched = recording.header, Sightings(nodes), set[str]()
    for entry in recording.entries():
        for record in entry.record.objects if isinstance(entry.record, Snapshot) else (entry.record,):
            if isinstance(record, Node):
                nodes[record.name] = record
            elif isinstance(record, SourceStatus) and record.state == "live" and not record.namespace:
                watched.add(record.name)
            elif isinstance(record, Story):
                sightings.note(entry.at, record)
    is_whole = watched >= {"nodes", "pods"} and not header.selector and recording.ended > header.started + LOADING_TIME
    run = sightings.as_run(Run(header.context, header.started, recording.ended, is_whole, header.demo))
    with suppress(OSError):  # the summary is only made again next time
        cached.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        cached.write_bytes(msgspec.json.encode(run))
    return run


def _audited() -> list[Run]:
    deeds = defaultdict[str, list[Deed]](list)
    for context, at, step in audited_steps(audit_path()):
        deeds[context] += [deed_of(at, step, node) for node in step.nodes if step.outcome]
    return [Run(context, deeds=tuple(each)) for context, each in deeds.items()]
