"""What a history of finished Jobs and a crowd of crashing pods cost, in memory and in log reads."""

import asyncio
from pathlib import Path
from statistics import median

from benchmarks.load import Loader
from benchmarks.requests import asked
from benchmarks.stopwatch import LOADED, Timed, row
from tests.cluster import ControlPlane

FINISHED, CRASHING = 20_000, 2_000


def run(folder: Path) -> None:
    with ControlPlane(folder / "jobs", controllers=False) as cluster:
        loader = Loader(cluster, 5000)
        asyncio.run(loader.fill())
        before, _ = measure(cluster)
        asyncio.run(loader.add_jobs(FINISHED, CRASHING))
        after, reads = measure(cluster)
    row(
        f"{FINISHED:,} finished Jobs, {CRASHING:,} crashing pods: memory",
        f"{after:.0f} MiB",
        f"without {before:.0f} MiB",
        after / before,
    )
    row("  log reads in the first minute", str(reads))


def measure(cluster: ControlPlane) -> tuple[float, int]:
    """Returns the console's median peak memory in three runs, and the most logs that one of the runs read."""
    peaks, reads = [], []
    for _ in range(3):
        earlier = asked(cluster)
        with Timed(cluster=cluster) as console:
            console.seconds_until(LOADED)
            console.wait(45)
            peaks.append(console.memory())
        reads.append(sum("/log?" in uri for identity, uri in asked(cluster).items() if identity not in earlier))
    return median(peaks), max(reads)
