"""The size of an hour's recording, and the time to seek in it."""

import asyncio
import random
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks import fleet
from benchmarks.stopwatch import row
from console.cli import tune_interpreter
from console.config import load_profiles
from console.model.observations import SourceStatus
from console.model.workloads import Exit
from console.modes.replay import ReplaySession
from console.recording.format import MAGIC, VERSION, Header
from console.recording.reader import Recording
from console.recording.writer import FLUSH_EVERY, Recorder
from console.session import Session
from console.sources.kinds import ALWAYS_WATCHED, DAEMONSETS, NODES, PODS

NODE_COUNT, RATE, HOUR = 5000, 100, 3600
POD_COUNT = fleet.fewest_pods(NODE_COUNT)


def record_an_hour(path: Path, dice: random.Random) -> None:
    """On a clock of its own. Every update is a pod's restart, so none is dropped as unchanged."""
    now = start = float(int(time.time()))
    recorder = Recorder(path, Header(MAGIC, VERSION, "bench", start), load_profiles())
    session = Session("bench", "live", load_profiles(), recorder=recorder, clock=lambda: now)
    pods = [PODS.read(msgspec.json.encode(fleet.pod(number, NODE_COUNT))) for number in range(POD_COUNT)]
    nodes = [NODES.read(msgspec.json.encode(fleet.node(number))) for number in range(NODE_COUNT)]
    statuses = [SourceStatus(kind.source, "live") for kind in ALWAYS_WATCHED]
    daemonsets = [DAEMONSETS.read(msgspec.json.encode(each)) for each in fleet.daemonsets(NODE_COUNT)]
    running = [pod for pod in pods if pod.ready]
    for observation in (*nodes, *daemonsets, *pods, *statuses):
        session.observe(observation)
    for update in range(RATE * HOUR):
        now, index = start + update / RATE, dice.randrange(len(running))
        (container,) = running[index].containers
        ended = Exit(1, "Error", container.running_since, int(now))
        container = replace(container, running_since=int(now), restarts=container.restarts + 1, last_exit=ended)
        running[index] = replace(running[index], containers=(container,))
        session.observe(running[index])
        if update % int(RATE * FLUSH_EVERY) == 0:
            recorder.offer_keyframe(now, session.state)
            recorder.flush()
    recorder.close(now, session.state)


def run(folder: Path) -> None:
    tune_interpreter()
    path, dice = folder / "hour.jsonl.zst", random.Random(1)
    record_an_hour(path, dice)
    row(f"an hour of {NODE_COUNT:,} nodes at {RATE} updates a second, generated", f"{path.stat().st_size / 1e6:.1f} MB")
    began = time.monotonic()
    replay = ReplaySession(Recording(path), load_profiles())
    row("opening it", f"{time.monotonic() - began:.2f} s")
    seeks = []
    for _ in range(20):
        began = time.monotonic()
        asyncio.run(replay.move_to(replay.recording.header.started + dice.uniform(0, HOUR)))
        seeks.append(time.monotonic() - began)
    row("the slowest of 20 seeks", f"{max(seeks):.2f} s", f"median {sorted(seeks)[10]:.2f} s")
