"""devconsole and k9s, one after the other, on the same real API server."""

import asyncio
import os
import re
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks import fleet
from benchmarks.load import Loader, in_background
from benchmarks.stopwatch import Timed, p95, row
from tests.cluster import ControlPlane, conda_install
from tests.command import PROGRAM

RUNS = 3
RATE = 100
FIRST_ROWS, LOADED = r"gpu-\d{5}", r"● live"


def run(folder: Path) -> None:
    with ControlPlane(folder / "cluster", controllers=False) as cluster:
        loader = Loader(cluster, 5000, 20_000)
        asyncio.run(loader.fill())
        compare(cluster, loader)


def compare(cluster: ControlPlane, loader: Loader) -> None:
    runs = [(measure_devconsole(cluster, loader), measure_k9s(cluster, loader)) for _ in range(RUNS)]
    ours, k9s = ({name: median(each[side][name] for each in runs) for name in runs[0][side]} for side in (0, 1))
    row(f"{loader.nodes:,} nodes, {loader.pods:,} pods, real server; medians of {RUNS}", "devconsole", "beside")
    for name, unit in (
        ("first rows", "{:.2f} s"),
        ("peak memory", "{:.0f} MiB"),
        ("busy CPU", "{:.1%}"),
        ("idle CPU", "{:.1%}"),
    ):
        row(name, unit.format(ours[name]), f"k9s {unit.format(k9s[name])}", ours[name] / k9s[name])
    row(
        "loaded and diagnosed",
        f"{ours['loaded']:.2f} s",
        f"reading {ours['floor']:.2f} s",
        ours["loaded"] / ours["floor"],
    )
    for name in ("key p95, loading", "key p95, busy", "change to screen p95, busy"):
        row(name, f"{ours[name]:.0f} ms")
    row("--help", f"{median(time_help() for _ in range(9)):.2f} s")
    requests(cluster, loader.nodes)


def measure_devconsole(cluster: ControlPlane, loader: Loader) -> dict[str, float]:
    figures = {"floor": asyncio.run(loader.read_and_discard())}
    with Timed(cluster=cluster) as console:
        figures["first rows"] = console.seconds_until(FIRST_ROWS)
        figures["loaded"] = console.seconds_until(LOADED)
        console.wait(5)
        figures["idle CPU"] = console.cpu_share(10)
        with in_background(lambda: loader.churn(RATE, 120)):
            console.wait(3)
            figures["busy CPU"] = console.cpu_share(10)
            figures["key p95, busy"] = p95(console.key_delays_for(8))
            figures["change to screen p95, busy"] = p95(
                [time_change(cluster, console, 1 + turn % 6) for turn in range(30)]
            )
            time_change(cluster, console, 7)
        figures["peak memory"] = console.memory()
    with Timed(cluster=cluster) as console:
        console.seconds_until(FIRST_ROWS)
        figures["key p95, loading"] = p95(console.key_delays(lambda: re.search(LOADED, console.text)))
    return figures


def time_change(cluster: ControlPlane, console: Timed, allocatable: int) -> float:
    name = fleet.node_name(fleet.SICK)
    console.wait(0.037 * allocatable)  # so that the changes do not fall in step with the console's timers
    cluster.request("PATCH", f"/api/v1/nodes/{name}/status", {"status": {"allocatable": {fleet.GPU: str(allocatable)}}})
    accepted = time.monotonic()
    return 1000 * (console.when(lambda: re.search(rf"{name} +{fleet.GPU} +8 +{allocatable} ", console.text)) - accepted)


def measure_k9s(cluster: ControlPlane, loader: Loader) -> dict[str, float]:
    settings = Path(os.environ["XDG_CONFIG_HOME"], "k9s/config.yaml")
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text("k9s: {skipLatestRevCheck: true}\n")  # or it would call home
    with Timed("--command", "nodes", "--splashless", program=conda_install("k9s") / "k9s", cluster=cluster) as k9s:
        figures = {"first rows": k9s.seconds_until(FIRST_ROWS)}
        k9s.wait(5)
        figures["idle CPU"] = k9s.cpu_share(10)
        with in_background(lambda: loader.churn(RATE, 120)):
            k9s.wait(3)
            figures["busy CPU"] = k9s.cpu_share(10)
        figures["peak memory"] = k9s.memory()
    return figures


def time_help() -> float:
    began = time.monotonic()
    subprocess.run([PROGRAM, "--help"], check=True, capture_output=True)
    return time.monotonic() - began


def requests(cluster: ControlPlane, nodes: int) -> None:
    def asked() -> dict[str, str]:
        mine = (each for each in cluster.audit() if each.get("userAgent", "").startswith("devconsole"))
        return {each["auditID"]: each["requestURI"] for each in mine}

    earlier = asked()
    with Timed(cluster=cluster) as console:
        console.seconds_until(LOADED)
        console.wait(5)
        started = asked()
        console.wait(60)
        quiet = asked().keys() - started.keys()
    at_start = [uri for identity, uri in started.items() if identity not in earlier]
    pages = sum("continue=" in uri for uri in at_start)
    row(f"requests at start, {nodes:,} nodes", f"{len(at_start) - pages}", f"and {pages} later pages")
    row(f"requests in a quiet minute, {nodes:,} nodes", str(len(quiet)))
