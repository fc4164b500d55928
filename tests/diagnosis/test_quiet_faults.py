"""Faults that the counts alone do not explain, each beside the healthy state that looks like it."""

import pytest

from console.sources.demo import objects
from tests.world import GPU, LONG_AGO, NOW, VF

I915, EFA, RDMA = "gpu.intel.com/i915", "vpc.amazonaws.com/efa", "rdma/shared"
TYPE, COMPUTE = "node.kubernetes.io/instance-type", "eks.amazonaws.com/compute-type"


@pytest.mark.parametrize(
    ("labels", "waited", "alarms"), [({}, 3600, [("node-1",)]), ({}, 100, []), ({TYPE: "m5.large"}, 3600, [])]
)
def test_a_pod_waits_for_a_plugin_that_has_registered_nowhere(world, labels, waited, alarms):
    world.node({}, labels)
    world.plugin("intel-gpu-plugin")
    world.put(objects.waiting_pod("media/encoder", NOW - waited, I915))
    assert [each.nodes for each in world.alarms] == alarms
    assert all("kernel driver" in each.advice and each.action is None for each in world.alarms)


@pytest.mark.parametrize("wanted", ["gpu.intel.com/i951", "qat.intel.com/cy"])
def test_a_wrong_name_is_not_blamed_on_a_plugin_that_works_elsewhere(world, wanted):
    for name, devices in (("node-1", {}), ("node-2", {I915: "1/1"})):
        world.node(devices, name=name)
        world.plugin("intel-gpu-plugin", node=name)
    world.put(objects.waiting_pod("media/encoder", NOW - 3600, wanted))
    assert world.alarms == []


@pytest.mark.parametrize(
    ("instance_type", "waited", "is_named", "severity"),
    [("p5.48xlarge", 3600, True, "warning"), ("p5.48xlarge", 100, True, "info"), ("m5.large", 3600, False, "info")],
)
def test_a_plugin_is_excluded_from_the_nodes_that_it_is_aimed_at(world, instance_type, waited, is_named, severity):
    world.node({GPU: "8/8"}, {TYPE: instance_type, COMPUTE: "auto"})
    pod = objects.waiting_pod("work/train-0", NOW - waited, EFA)
    pod["spec"] = objects.workload_spec({EFA: 1, GPU: 1})
    pod["status"]["conditions"][0]["message"] = f"0/2 nodes are available: 1 Insufficient {GPU}, 2 Insufficient {EFA}."
    world.put(pod)
    needs = [
        {"key": TYPE, "operator": "In", "values": ["p5.48xlarge"]},
        {"key": COMPUTE, "operator": "NotIn", "values": ["auto"]},
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": needs}]}}
    spec = {**objects.plugin_spec(), "affinity": {"nodeAffinity": required}}
    world.put(objects.daemonset("kube-system/aws-efa-k8s-device-plugin", LONG_AGO, spec, 0))
    (finding,) = world.findings
    assert (finding.severity, finding.resources, bool(finding.nodes)) == (severity, (EFA,), is_named)
    assert f"{COMPUTE}!=auto" in finding.detail
    assert "there is room" not in finding.summary


@pytest.mark.parametrize(("crashes", "alarms"), [(True, ["plugin-down"]), (False, [])])
def test_a_plugin_that_would_list_zero_without_hardware_does_not_crash_for_the_lack_of_it(world, crashes, alarms):
    card = {"feature.node.kubernetes.io/pci-15b3.present": "true"}
    world.node({RDMA: "0/0"}, card)
    pod = world.plugin("rdma-shared-dp-ds", daemonset={"nodeSelector": card})
    if crashes:
        world.crashes(pod, "Exiting.. something that no profile knows")
    assert [each.code for each in world.alarms] == alarms


def test_exclusive_rdma_namespaces_are_named(world):
    world.node({RDMA: "0/0"})
    world.crashes(world.plugin("rdma-shared-dp-ds"), "can not change : incorrect RDMA subsystem network namespace")
    assert ("netns shared" in world.alarm.advice, world.alarm.action) == (True, None)


@pytest.mark.parametrize(
    ("error", "alarms"),
    [
        ("SRIOV-CNI failed to load netconf: LoadConf(): VF pci addr is required", ["pods-failing"]),
        ('plugin type="macvlan" failed (add): Link not found', []),
    ],
)
def test_a_pod_attaches_a_network_and_asks_for_no_device(world, error, alarms):
    world.node({VF: "8/8"})
    pod = objects.pod("storage/osd-0", "node-1", NOW - 600, objects.workload_spec({}), "StatefulSet")
    pod["metadata"]["annotations"] = {"k8s.v1.cni.cncf.io/networks": "fast"}
    world.warned(world.waits(pod, "ContainerCreating"), ("FailedCreatePodSandBox", error))
    assert [each.code for each in world.alarms] == alarms
    assert not any(each.nodes or each.action for each in world.alarms)
    world.put(pod)
    assert world.alarms == []


@pytest.mark.parametrize(
    ("line", "asks_the_host"),
    [
        ("Marking device GPU-1 as unhealthy: Unknown Error", True),
        ("unable to get device handle from UUID: Unknown Error; marking it as unhealthy", True),
        ("Marking device GPU-1 as unhealthy: GPU is lost", False),
    ],
)
def test_an_unknown_error_of_nvml_is_not_put_down_to_the_hardware(world, line, asks_the_host):
    world.node({GPU: "2/1"})
    world.log(world.plugin("nvidia-device-plugin"), line, "'nvidia.com/gpu' device marked unhealthy: GPU-1")
    assert ("nvidia-smi" in world.alarm.advice) == asks_the_host
