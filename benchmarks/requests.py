"""What the console asks of the API server, by the server's audit log: at start, at rest, and in a storm."""

import asyncio
import re
from multiprocessing import Process

from benchmarks.load import Loader
from benchmarks.stopwatch import LOADED, Timed, p95, row
from tests.cluster import ControlPlane


def asked(cluster: ControlPlane) -> dict[str, str]:
    mine = (each for each in cluster.audit() if each.get("userAgent", "").startswith("devconsole"))
    return {each["auditID"]: each["requestURI"] for each in mine}


def at_start_and_at_rest(cluster: ControlPlane, nodes: int) -> None:
    earlier = asked(cluster)
    with Timed(cluster=cluster) as console:
        console.seconds_until(LOADED)
        console.wait(5)
        started = asked(cluster)
        console.wait(60)
        quiet = asked(cluster).keys() - started.keys()
    at_start = [uri for identity, uri in started.items() if identity not in earlier]
    pages = sum("continue=" in uri for uri in at_start)
    row(f"requests at start, {nodes:,} nodes", f"{len(at_start) - pages}", f"and {pages} later pages")
    row(f"requests in a quiet minute, {nodes:,} nodes", str(len(quiet)))


def in_a_storm(cluster: ControlPlane, loader: Loader) -> None:
    """It leaves the fleet broken, so it comes last."""
    with Timed(cluster=cluster) as console:
        console.seconds_until(LOADED)
        console.wait(5)
        earlier = asked(cluster)
        (storm := Process(target=lambda: asyncio.run(loader.storm()), daemon=True)).start()
        lasted = -console.seconds_until(LOADED)
        delays = console.key_delays(lambda: not storm.is_alive())
        lasted += console.seconds_until("Findings")
        assert storm.exitcode == 0
        console.wait(30)
        console.press("2")
        console.shows("driver-stack-down", f"{loader.nodes:,} nodes")
        findings = sum(map(int, re.findall(r"[✖▲](\d+)", console.shows("2 Findings"))))
        row(f"storm on {loader.nodes:,} nodes, over {lasted:.0f} s: findings", str(findings))
        row("  key p95, and peak memory", f"{p95(delays):.0f} ms", f"{console.memory():.0f} MiB")
        row("  requests", str(len(asked(cluster).keys() - earlier.keys())))
