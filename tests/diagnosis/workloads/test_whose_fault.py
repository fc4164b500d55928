"""Errors that look like the job's or one node's, and are not."""

import pytest

from console.sources.demo import objects
from console.views.details.pod import waiting_pods
from tests.world import GPU, NOW

HAS = {"nvidia.com/gpu.present": "true"}


def stuck(world, name, node):
    pod = objects.pod(f"work/{name}", node, NOW - 600, objects.workload_spec({GPU: 1}), "Job")
    return world.waits(pod, "ContainerCreating")


def answer_events(world, pods, error):
    for _ in range(40):
        for question in [q for q in world.session.diagnosis.questions() if q.about == "events"]:
            world.warned(pods[question.key], ("FailedCreatePodSandBox", error))
        world.wait(10, step=10)


def test_missing_nvidia_runtime_is_the_nodes_fault(world):
    world.node({GPU: "8/8"}, HAS)
    world.plugin("nvidia-device-plugin")
    error = (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to create containerd task: "
        'OCI runtime create failed: exec: "nvidia-container-runtime": executable file not found in $PATH: unknown'
    )
    answer_events(world, {f"work/{j}-0": stuck(world, f"{j}-0", "node-1") for j in "abcd"}, error)
    assert (world.alarm.severity, world.alarm.action) == ("critical", "cordon")


def cni_outage(world, nodes):
    pods = {}
    for n in range(nodes):
        world.node({GPU: "8/8"}, name=f"node-{n}")
        pods |= {f"work/{j}{n}-0": stuck(world, f"{j}{n}-0", f"node-{n}") for j in "ab"}
    answer_events(
        world,
        pods,
        'failed to setup network for sandbox "0a1b": plugin type="calico" failed (add): '
        "error getting ClusterInformation: connection is unauthorized: Unauthorized",
    )


@pytest.mark.parametrize("nodes", [3, 20])
def test_a_network_outage_on_every_node_gets_no_cordon(world, nodes):
    cni_outage(world, nodes)
    assert world.alarm.action is None


def test_a_hami_pod_is_not_told_to_correct_its_name(world):
    world.node({GPU: "80/80"})
    world.plugin("hami-device-plugin")
    waiting = objects.waiting_pod("work/job", NOW - 600, GPU)
    waiting["spec"] = objects.workload_spec({GPU: 1, "nvidia.com/gpumem": 30000}) | {"schedulerName": "hami-scheduler"}
    waiting["status"]["conditions"][0]["message"] = "0/1 nodes are available: 1 CardInsufficientMemory."
    world.put(waiting)
    assert [why.reason for _, why in waiting_pods(world.session)] == ["other-resource"]


def test_a_pod_that_waits_for_a_driver_upgrade_is_not_too_large(world):
    world.node({GPU: "1/1"}, HAS, "small")
    world.plugin("nvidia-device-plugin", node="small")
    world.node({GPU: "8/8"}, HAS)
    world.wait(20, step=10)
    world.marked(
        world.node({GPU: "0/0"}, {**HAS, "nvidia.com/gpu-driver-upgrade-state": "pod-restart-required"}),
        unschedulable=True,
    )
    world.put(objects.waiting_pod("work/job", NOW - 300, GPU, 8))
    world.wait(60, step=10)
    assert [why.reason for _, why in waiting_pods(world.session)] == ["cordoned"]
