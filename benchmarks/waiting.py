"""How the diagnosis grows with the pods that wait and the nodes, when no two pods have the same affinity."""

import time
from pathlib import Path

from benchmarks import fleet
from benchmarks.stopwatch import row
from console.cli import tune_interpreter
from console.sources.demo import objects
from tests.world import LONG_AGO, World


def cpu_seconds(pods: int, nodes: int) -> float:
    """Every node is half full, and each pod keeps off a node of its own."""
    world, things = World(), []
    for number in range(nodes):
        holder = objects.workload_spec({fleet.GPU: 4})
        things += [
            fleet.node(number, ""),
            objects.pod(f"ml/holder-{number}", fleet.node_name(number), LONG_AGO, holder),
        ]
    for number in range(pods):
        rule = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [fleet.node_name(number)]}
        required = {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
        }
        things.append(pod := objects.waiting_pod(f"ml/waits-{number}", LONG_AGO, fleet.GPU, 8))
        pod["spec"]["affinity"] = {"nodeAffinity": required}
    began = time.process_time()
    world.put(*things)
    assert [wait.reason for wait in world.session.diagnosis.waits().values()] == ["fragmented"] * pods
    return time.process_time() - began


def run(_: Path) -> None:
    tune_interpreter()
    small, large = (min(cpu_seconds(90 * scale, 300 * scale) for _ in range(3)) for scale in (1, 10))
    row("CPU for 900 waiting pods on 3,000 nodes", f"{large:.2f} s", f"a tenth: {small:.2f} s", large / small)
