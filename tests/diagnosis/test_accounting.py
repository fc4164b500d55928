"""Seeded properties of the diagnosis: nothing that fails is dropped, and no verdict leans on an error's words."""

import random
import string

import pytest

from console.sources.demo import objects
from tests.gpu_operator import HAS_GPU, cluster_policy, operator, owned
from tests.world import GPU, LONG_AGO, NOW, World

NODES = ("node-1", "node-2", "node-3")
AGENTS = (
    "nvidia-driver-daemonset",
    "nvidia-container-toolkit-daemonset",
    "gpu-operator-node-feature-discovery-worker",
    "nvidia-dcgm-exporter",
    "unheard-of",
)
SEEDS = range(40)


def gibberish(dice):
    words = ("".join(dice.choices(string.ascii_lowercase, k=dice.randint(5, 9))) for _ in range(dice.randint(3, 8)))
    return f"Error: {' '.join(words)}"


class Fleet:
    """Three GPU nodes under the operator, each with a plugin and with agents that profiles do and do not list."""

    def __init__(self, counts=("8/8", "8/8", "8/8")):
        self.world = world = World()
        self.pods = {"operator": operator(world)}
        world.put(cluster_policy())
        for node, count in zip(NODES, counts, strict=True):
            world.node({GPU: count}, HAS_GPU, node)
            self.pods[f"plugin on {node}"] = world.plugin("nvidia-device-plugin", node=node)
            for name in AGENTS:
                self.pods[f"{name} on {node}"] = world.agent(f"gpu-operator/{name}", node=node)

    def fail(self, part, how, error):
        """Makes a part fail with the error, and returns the title of the object that has the symptom."""
        if part == "policy":
            self.world.put(cluster_policy(error))
            return "ClusterPolicy cluster-policy"
        pod = self.pods[part]
        if how == "crash":
            self.world.crashes(pod, error)
        else:
            self.world.waits(pod, "CreateContainerError", error)
        return f"Pod {objects.key_of(pod)}"

    def pick_fault(self, dice):
        return dice.choice(["policy", "operator", *self.pods]), dice.choice(["crash", "start"])


def fleet_with_counts(dice):
    return Fleet([dice.choice(["8/8", "8/8", "8/0"]) for _ in NODES])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_lasting_symptom_is_named_by_a_finding_or_is_on_a_node_that_has_an_alarm(seed):
    dice = random.Random(seed)
    fleet = fleet_with_counts(dice)
    faults = dict(fleet.pick_fault(dice) for _ in range(dice.randint(1, 5)))
    failing = {part: fleet.fail(part, how, gibberish(dice)) for part, how in faults.items()}
    findings = fleet.world.findings
    named = {title for each in findings for title in each.objects}
    alarmed = {node for each in findings if each.alarming for node in each.nodes}
    for part, title in failing.items():
        is_an_effect = part.rpartition(" on ")[2] in alarmed
        is_out_of_date = part == "policy" and "operator" in failing
        assert title in named or is_an_effect or is_out_of_date, fleet.world.wording
    assert fleet.world.alarms or "operator" not in failing


def one_fault(seed, error):
    dice = random.Random(seed)
    fleet = Fleet()
    part, how = fleet.pick_fault(dice)
    if " on " in part and dice.random() < 0.5:
        fleet.world.node({GPU: "8/0"}, HAS_GPU, part.rpartition(" on ")[2])
    fleet.fail(part, how, error)
    fleet.world.wait(60, step=20)
    return fleet.world


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_keeps_its_place_and_its_quote_however_its_error_is_worded(seed):
    places, quoted = [], []
    for error in (gibberish(random.Random(f"{seed}/{wording}")) for wording in range(2)):
        world = one_fault(seed, error)
        places.append([(each.id, each.severity, each.nodes, each.action) for each in world.findings])
        quoted.append(error in world.wording)
    assert places[0] == places[1] != []
    assert quoted == [True, True]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_healthy_object_never_removes_a_quote(seed):
    dice, error = random.Random(seed), "Error: the quux is broken"
    world, spec = one_fault(seed, error), objects.workload_spec({})
    additions = [
        lambda: world.agent(
            f"gpu-operator/{dice.choice(['nvidia-operator-validator', 'nvidia-mig-manager', 'other'])}"
        ),
        lambda: world.agent("kube-system/nvidia-fabricmanager", node=dice.choice(NODES)),
        lambda: world.put(owned(objects.daemonset("gpu-operator/more", LONG_AGO, spec, 0))),
        lambda: world.holder("train", GPU, node=dice.choice(NODES), started=NOW - 5000),
        lambda: (world.node({GPU: "8/8"}, HAS_GPU, "node-4"), world.plugin("nvidia-device-plugin", node="node-4")),
        lambda: world.put(objects.deployment("gpu-operator/webhook", LONG_AGO)),
    ]
    for add in dice.sample(additions, len(additions)):
        add()
        assert error in world.wording


def test_a_registry_outage_on_every_node_is_one_finding():
    fleet = Fleet(["8/0"] * 3)
    for part, pod in fleet.pods.items():
        if part != "operator":
            fleet.world.waits(pod, "ImagePullBackOff", "Back-off pulling image")
    assert [each.nodes for each in fleet.world.findings] == [NODES]
