"""Recordings that are made by a real session, on a clock that the test moves."""

import json
import resource
from pathlib import Path

from console.config import load_profiles
from console.model.observations import ActionStep, Change, Note, Observation, SourceState, SourceStatus
from console.recording.format import MAGIC, VERSION, Header
from console.recording.writer import MOST_UNWRITTEN, RETRY_EVERY, Recorder
from console.recording.zstd import zstd
from console.session import Session
from console.sources.demo import objects
from console.sources.demo.objects import Json
from console.sources.kinds import ALWAYS_WATCHED

START = 1_800_000_000.0
PROFILES = load_profiles()
HEADER = {"format": MAGIC, "version": VERSION, "started": START}


class Stage:
    def __init__(self, path: Path, context: str = "staged", start: float = START) -> None:
        self.path, self.at = path, start
        self.recorder = Recorder(path, Header(MAGIC, VERSION, context, start), PROFILES)
        self.session = Session(context, "live", PROFILES, recorder=self.recorder, clock=lambda: self.at)

    def observe(self, *observations: Observation) -> None:
        for observation in observations:
            self.session.observe(observation)

    def put(self, *things: Json) -> None:
        for thing in things:
            kind = next(kind for kind in ALWAYS_WATCHED if kind.kind == thing["kind"])
            self.observe(kind.read(json.dumps(thing).encode()))

    def sources_are(self, state: SourceState) -> None:
        self.observe(*(SourceStatus(kind.source, state) for kind in ALWAYS_WATCHED))

    def tick(self, seconds: float = 1) -> None:
        """What a running session and its recorder do meanwhile."""
        self.session.settle()
        self.recorder.offer_keyframe(self.at, self.session.state)
        self.recorder.flush()
        self.at += seconds

    def close(self) -> Path:
        self.recorder.close(self.at, self.session.state)
        return self.path


def lines(*documents: object) -> bytes:
    return b"".join(json.dumps(document).encode() + b"\n" for document in documents)


def write_frames(path: Path, *texts: bytes) -> Path:
    path.write_bytes(b"".join(map(zstd.compress, texts)))
    return path


def fill_the_disk_for_a_while(path: Path, room_later: int | None) -> list[str]:
    """Limits the whole process. Returns the recorder's error while there was no room, and at the end."""
    stage, (usual, most) = Stage(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (stage.recorder.size + 10, most))
    stage.put(*(objects.node(f"node-{number}", 1, {}, {}) for number in range(500)))
    stage.tick()
    stage.observe(Note("sre", "typed in the dark"), ActionStep("1", "cordon", "sre", "intent", "Cordon."))
    stage.observe(*[Change("a flood")] * 2 * MOST_UNWRITTEN)
    stage.tick(RETRY_EVERY)
    error = stage.recorder.error
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_later or usual, most))
    stage.tick()
    stage.close()
    return [error, stage.recorder.error]
