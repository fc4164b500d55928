"""The largest cluster, the worst ten seconds, and the longest watch."""

import asyncio
import re
from pathlib import Path
from urllib.request import urlopen

from benchmarks.beside_k9s import FIRST_ROWS, LOADED, requests
from benchmarks.generated import REFUSED_PODS, generated
from benchmarks.load import Loader, in_background
from benchmarks.stopwatch import Timed, p95, row
from tests.cluster import ControlPlane

SOAK_MINUTES = 30


def largest(folder: Path) -> None:
    for nodes, pods in ((500, 15_000), (5000, 150_000)):
        with generated(folder, nodes, pods) as (kubeconfig, _), Timed("--kubeconfig", kubeconfig) as console:
            console.seconds_until(FIRST_ROWS)
            delays = console.key_delays(lambda: re.search(LOADED, console.text))
            loaded = console.seconds_until(LOADED)
            console.wait(10)
            keys = f"key p95 {p95(delays):.0f} ms"
            row(
                f"{nodes:,} nodes, {pods:,} pods, generated: loaded in {loaded:.1f} s",
                f"{console.memory():.0f} MiB",
                keys,
            )


def storm(folder: Path) -> None:
    with generated(folder, 5000, 20_000, storm=True) as (kubeconfig, url), Timed("--kubeconfig", kubeconfig) as console:
        console.seconds_until(LOADED)
        console.wait(2)
        urlopen(url).close()
        delays = console.key_delays_for(45)
        console.press("2")
        console.shows("plugin-not-registered", "5,000 nodes")
        findings = re.findall(r"Findings .(\d+)", console.text)[0]
        keys = f"key p95 {p95(delays):.0f} ms"
        row(
            f"storm of 5,000 nodes and {REFUSED_PODS:,} refused pods: {findings} findings",
            f"{console.memory():.0f} MiB",
            keys,
        )


def small(folder: Path) -> None:
    """To set beside the requests at ten times the size."""
    with ControlPlane(folder / "small", controllers=False) as cluster:
        loader = Loader(cluster, 500, 2000)
        asyncio.run(loader.fill())
        requests(cluster, loader.nodes)


def soak(folder: Path) -> None:
    with ControlPlane(folder / "soak", controllers=False) as cluster:
        loader = Loader(cluster, 500, 2000)
        asyncio.run(loader.fill())
        with Timed(cluster=cluster) as console, in_background(lambda: loader.come_and_go(10, 60 * SOAK_MINUTES + 60)):
            for minute in range(5, SOAK_MINUTES + 1, 5):
                console.wait(300)
                row(
                    f"10 pods come and 10 go each second, real server: minute {minute}",
                    f"{console.memory('VmRSS'):.1f} MiB",
                )
