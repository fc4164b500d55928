"""The smallest cluster, the largest, and the longest watch."""

import asyncio
import re
import resource
import subprocess
import time
from pathlib import Path

from benchmarks import requests
from benchmarks.load import Loader, in_background
from benchmarks.stopwatch import FIRST_ROWS, LOADED, Timed, p95, row
from tests.cluster import ControlPlane
from tests.command import PROGRAM, environment

SOAK_MINUTES = 30


def small(folder: Path) -> None:
    """To set beside the requests at ten times the size."""
    with ControlPlane(folder / "small", controllers=False) as cluster:
        loader = Loader(cluster, 500)
        asyncio.run(loader.fill())
        requests.at_start_and_at_rest(cluster, loader.nodes)
        requests.in_a_storm(cluster, loader)


def largest(folder: Path) -> None:
    """Kubernetes' own limits. The server needs over 16 GiB."""
    with ControlPlane(folder / "largest", controllers=False) as cluster:
        loader = Loader(cluster, 5000, 150_000)
        asyncio.run(loader.fill())
        row(f"{loader.nodes:,} nodes, {loader.pods:,} pods: reading", f"{asyncio.run(loader.read_and_discard()):.1f} s")
        time_console(cluster)
        time_check(cluster)


def time_console(cluster: ControlPlane) -> None:
    with Timed(cluster=cluster) as console:
        console.seconds_until(FIRST_ROWS)
        delays = console.key_delays(lambda: re.search(LOADED, console.text))
        loaded = console.seconds_until(LOADED)
        console.wait(10)
        row(f"  the console, with key p95 {p95(delays):.0f} ms", f"{loaded:.1f} s", f"{console.memory():.0f} MiB")


def time_check(cluster: ControlPlane) -> None:
    def cpu_of_children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.monotonic(), cpu_of_children()
    assert subprocess.run([PROGRAM, "check"], env=environment(cluster), capture_output=True).returncode == 1
    row("  check", f"{time.monotonic() - began:.1f} s", f"CPU {cpu_of_children() - used:.1f} s")


def soak(folder: Path) -> None:
    with ControlPlane(folder / "soak", controllers=False) as cluster:
        loader = Loader(cluster, 500)
        asyncio.run(loader.fill())
        with Timed(cluster=cluster) as console, in_background(lambda: loader.come_and_go(10, 60 * SOAK_MINUTES + 60)):
            for minute in range(5, SOAK_MINUTES + 1, 5):
                console.wait(300)
                row(
                    f"10 pods come and 10 go each second, real server: minute {minute}",
                    f"{console.memory('VmRSS'):.1f} MiB",
                )
