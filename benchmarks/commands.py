"""`why` for one pod or job, beside `check` for the whole cluster."""

import subprocess
import time
from statistics import median

from benchmarks import fleet, jobs
from benchmarks.stopwatch import row
from console.sources.demo.objects import key_of
from tests.cluster import ControlPlane
from tests.command import PROGRAM, environment


def seconds(cluster: ControlPlane, *words: str, says: str) -> float:
    def once() -> float:
        began = time.monotonic()
        done = subprocess.run([PROGRAM, *words], env=environment(cluster), capture_output=True, text=True)
        assert says in done.stdout, done.stdout + done.stderr
        return time.monotonic() - began

    return median(once() for _ in range(3))


def why_beside_check(cluster: ControlPlane, nodes: int) -> None:
    check = seconds(cluster, "check", "--observe", "0", says="driver-stack-down")
    subjects = {
        "running": fleet.pod(len(fleet.OPERANDS) * nodes + 100, nodes),
        "failed": jobs.crashing_pod(100, nodes, 0),
        "queue": jobs.queued_job(100),
    }
    for reason, thing in subjects.items():
        why = seconds(cluster, "why", key_of(thing), says=f"Reason: {reason}")
        row(f"why, with the reason {reason}", f"{why:.2f} s", f"check {check:.2f} s", why / check)
