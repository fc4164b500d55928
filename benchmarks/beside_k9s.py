"""devconsole and k9s, one after the other, on the same real API server."""

import asyncio
import os
import re
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks import commands, fleet, requests
from benchmarks.load import Loader, in_background
from benchmarks.stopwatch import FIRST_ROWS, LOADED, Timed, p95, row
from tests.cluster import ControlPlane, conda_install
from tests.command import PROGRAM

RUNS = 3
RATE = 100
WATCHED = 12
"""A node that is given unhealthy GPUs, to time their way to the screen."""
LISTS = {
    "Devices": ("1", "SOCKET"),
    "groups": ("b", "BROKEN"),
    "Findings": ("2", "WHAT"),
    "Operators": ("4", "KIND"),
    "Timeline": ("5", "TIME"),
    "Workloads": ("6", "REASON"),
}
"""Each with its key and a title of its own. Leaders has no rows here, and does not grow with the fleet."""


def run(folder: Path) -> None:
    with ControlPlane(folder / "cluster", controllers=False) as cluster:
        loader = Loader(cluster, 5000)
        asyncio.run(loader.fill())
        compare(cluster, loader)
        commands.why_beside_check(cluster, loader.nodes)
        keys_on_every_list(cluster, loader)
        requests.at_start_and_at_rest(cluster, loader.nodes)
        requests.in_a_storm(cluster, loader)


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
    cause, rows = ours["root cause"], k9s["first rows"]
    row("root cause", f"{cause:.2f} s", f"k9s's rows {rows:.2f} s", cause / rows)
    row(
        "loaded and diagnosed",
        f"{ours['loaded']:.2f} s",
        f"reading {ours['floor']:.2f} s",
        ours["loaded"] / ours["floor"],
    )
    row("change to screen p95, busy", f"{ours['change']:.0f} ms")
    row("--help", f"{median(time_help() for _ in range(9)):.2f} s")


def measure_devconsole(cluster: ControlPlane, loader: Loader) -> dict[str, float]:
    figures = {"floor": asyncio.run(loader.read_and_discard())}
    with Timed(cluster=cluster) as console:
        figures["first rows"] = console.seconds_until(FIRST_ROWS)
        figures["root cause"] = console.seconds_until(fleet.ROOT_CAUSE)
        figures["loaded"] = console.seconds_until(LOADED)
        console.wait(5)
        figures["idle CPU"] = console.cpu_share(10)
        with in_background(lambda: loader.churn(RATE, 120)):
            console.wait(3)
            figures["busy CPU"] = console.cpu_share(10)
            console.press(f"/{fleet.short_name(WATCHED)}.\r")
            console.wait(2)
            figures["change"] = p95([time_change(cluster, console, 1 + turn % 6) for turn in range(30)])
            time_change(cluster, console, 8)
        figures["peak memory"] = console.memory()
    return figures


def keys_on_every_list(cluster: ControlPlane, loader: Loader) -> None:
    for name, (key, title) in LISTS.items():
        with Timed(cluster=cluster) as console:
            console.seconds_until(FIRST_ROWS)
            console.press(key)
            console.shows(title)
            console.when(lambda: console.rows_shown() > 1)
            loading = console.key_delays(lambda: re.search(LOADED, console.text))
            with in_background(lambda: loader.churn(RATE, 120)):
                console.wait(3)
                console.press("g")
                busy = console.key_delays_for(15)
        row(f"key p95 on {name}: loading, busy", f"{p95(loading):.0f} ms", f"{p95(busy):.0f} ms")


def time_change(cluster: ControlPlane, console: Timed, allocatable: int) -> float:
    console.wait(0.037 * allocatable)  # so that the changes do not fall in step with the console's timers
    status = {"status": {"allocatable": {fleet.GPU: str(allocatable)}}}
    cluster.request("PATCH", f"/api/v1/nodes/{fleet.node_name(WATCHED)}/status", status)
    accepted, shown = time.monotonic(), rf"{fleet.short_name(WATCHED)} +gpu +8 +{allocatable} "
    return 1000 * (console.when(lambda: re.search(shown, console.text)) - accepted)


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
