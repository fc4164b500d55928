"""What a node's own status, its instance type and its twins say that it should have."""

import pytest

from console.sources.demo import objects
from tests.world import GPU, KVM, LONG_AGO, NOW

TYPE = "node.kubernetes.io/instance-type"
EFA, RAIL_A, RAIL_B, CARD = "vpc.amazonaws.com/efa", "rdma/rail_a", "rdma/rail_b", "nvidia.com/GA102GL_A10"


def twins(world, plugin, devices, labels):
    for name in ("node-2", "node-3", "node-4"):
        world.node(devices, labels, name=name)
        world.plugin(plugin, node=name)


@pytest.mark.parametrize(("devices", "status"), [({GPU: "0/0"}, "critical"), ({}, "info")])
def test_a_key_at_zero_shows_that_an_unlabelled_node_had_gpus(world, devices, status):
    world.node({GPU: "8/8"}, name="node-2")
    world.plugin("nvidia-device-plugin", node="node-2")
    world.node(devices)
    world.waits(world.plugin("nvidia-device-plugin"), "ImagePullBackOff", "Back-off pulling image")
    assert world.row(GPU).status == status


@pytest.mark.parametrize(
    ("plugin", "kept", "lost"), [("rdma-shared-dp-ds", RAIL_A, RAIL_B), ("virt-handler", KVM, CARD)]
)
def test_a_resource_that_twins_offer_beside_another_was_not_replaced_by_that(world, plugin, kept, lost):
    twins(world, plugin, {kept: "8/8", lost: "2/2"}, {TYPE: "big"})
    world.node({kept: "8/8", lost: "0/0"}, {TYPE: "big"})
    world.plugin(plugin)
    assert (world.alarm.nodes, world.alarm.resources) == (("node-1",), (lost,))
    assert world.alarm.action != "restart"


def test_the_first_node_to_take_a_new_name_has_lost_nothing(world):
    twins(world, "rdma-shared-dp-ds", {RAIL_A: "8/8"}, {TYPE: "big"})
    world.node({RAIL_A: "0/0", RAIL_B: "8/8"}, {TYPE: "big"})
    world.plugin("rdma-shared-dp-ds")
    assert (world.alarms, world.row(RAIL_A).status) == ([], "info")


@pytest.mark.parametrize(("pool", "alarms"), [("karpenter.sh/nodepool", 0), ("eks.amazonaws.com/nodegroup", 1)])
def test_twins_say_nothing_of_an_interface_that_is_attached_on_request(world, pool, alarms):
    labels = {TYPE: "c7gn.16xlarge", pool: "hpc"}
    twins(world, "aws-efa-k8s-device-plugin", {EFA: "1/1"}, labels)
    world.node({}, labels)
    world.crashes(world.plugin("aws-efa-k8s-device-plugin"), "No valid EFA devices found")
    assert len(world.alarms) == alarms


@pytest.mark.parametrize(
    ("instance_type", "waits", "status"),
    [("m5.xlarge", False, "unknown"), ("m5.xlarge", True, "critical"), ("m5.metal", False, "critical")],
)
def test_kvm_is_not_missed_on_a_type_of_machine_that_never_has_it(world, instance_type, waits, status):
    twins(world, "virt-handler", {KVM: "110/110"}, {TYPE: "m5.metal"})
    world.node({KVM: "110/0"}, {TYPE: instance_type})
    world.plugin("virt-handler")
    if waits:
        world.put(objects.waiting_pod("vms/web", LONG_AGO, KVM))
    assert world.row(KVM).status == status


@pytest.mark.parametrize(
    ("instance_type", "counts", "codes"),
    [
        ("p4d.24xlarge", "7/7", ["devices-undiscovered"]),
        ("p4d.24xlarge", "8/8", []),
        ("p4d.24xlarge", "56/56", []),
        ("p5.4xlarge", "1/1", []),
        ("g5.16xlarge", "1/1", []),
        ("a3-highgpu-4g", "4/4", []),
    ],
)
def test_an_instance_type_gives_the_count_where_no_label_or_twin_does(world, instance_type, counts, codes):
    world.node({GPU: counts}, {TYPE: instance_type})
    world.plugin("nvidia-device-plugin")
    assert [each.code for each in world.alarms] == codes


@pytest.mark.parametrize(("labels", "codes"), [({"intel": "true"}, ["plugin-missing"]), ({}, [])])
def test_a_plugin_whose_pods_are_refused_gets_a_row_on_the_nodes_that_it_selects(world, labels, codes):
    world.node({}, labels)
    spec = {**objects.plugin_spec(), "nodeSelector": {"intel": "true"}}
    world.put(objects.daemonset("intel/intel-gpu-plugin", LONG_AGO, spec, 0))
    world.put(objects.event("DaemonSet", "intel/intel-gpu-plugin", LONG_AGO, "FailedCreate", "violates PodSecurity"))
    assert [each.code for each in world.alarms] == codes


@pytest.mark.parametrize(("published", "alarms"), [(7, 1), (8, 0)])
def test_a_dra_driver_is_held_to_the_clouds_count_and_not_to_a_plugins_old_labels(world, published, alarms):
    world.node({}, {TYPE: "p5.48xlarge", f"{GPU}.count": "56", f"{GPU}.replicas": "4"})
    devices = [{"name": f"gpu-{number}"} for number in range(published)]
    spec = {"driver": "gpu.nvidia.com", "nodeName": "node-1", "pool": {"name": "node-1"}, "devices": devices}
    world.put(objects.new("resource.k8s.io/v1", "ResourceSlice", "node-1-gpus", LONG_AGO, spec=spec))
    assert len(world.alarms) == alarms


@pytest.mark.parametrize(("crashes", "codes"), [(True, ["driver-stack-down"]), (False, [])])
def test_the_mps_daemon_matters_at_full_counts_too(world, crashes, codes):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    daemon = world.agent("gpu-operator/nvidia-device-plugin-mps-control-daemon")
    if crashes:
        world.crashes(daemon, "error setting compute mode")
    assert [each.code for each in world.alarms] == codes


def test_a_card_that_was_added_to_some_machines_is_not_missed_on_the_rest(world):
    twins(world, "virt-handler", {KVM: "110/110", CARD: "2/2"}, {TYPE: "big"})
    world.node({KVM: "110/110"}, {TYPE: "big"})
    world.plugin("virt-handler")
    assert world.findings == []


@pytest.mark.parametrize(("others", "alarms"), [("3/3", 0), ("4/4", 1)])
def test_a_count_that_all_like_nodes_have_was_chosen(world, others, alarms):
    twins(world, "nvidia-device-plugin", {GPU: others}, {TYPE: "g5.12xlarge"})
    world.node({GPU: "3/3"}, {TYPE: "g5.12xlarge"})
    world.plugin("nvidia-device-plugin")
    assert len(world.alarms) == alarms


def test_a_name_that_a_newer_neuron_plugin_has_dropped_is_no_loss(world):
    kept, dropped = "aws.amazon.com/neuron", "aws.amazon.com/neurondevice"
    twins(world, "neuron-device-plugin", {kept: "1/1", dropped: "1/1"}, {TYPE: "inf2.xlarge"})
    world.node({kept: "1/1", dropped: "0/0"}, {TYPE: "inf2.xlarge"})
    world.plugin("neuron-device-plugin")
    assert (world.alarms, world.row(dropped).finding.code) == ([], "resource-retired")


@pytest.mark.parametrize(("cards", "status"), [("2/2", "unknown"), ("0/0", "critical")])
def test_gpus_that_went_to_virtual_machines_are_not_called_lost(world, cards, status):
    world.node({GPU: "0/0", KVM: "110/110", CARD: cards})
    world.plugin("virt-handler")
    world.log(world.plugin("nvidia-device-plugin"), "No devices found. Waiting indefinitely.")
    assert world.row(GPU).status == status


def test_a_card_that_cannot_do_rdma_is_no_sign_of_hardware(world):
    world.node({RAIL_A: "0/0"})
    world.log(world.plugin("rdma-shared-dp-ds"), "missing RDMA device spec for device 0000:01:00.0")
    assert world.alarms == []


@pytest.mark.parametrize(("restarts", "ran", "status"), [(40, 1, "info"), (2, 1, "warning"), (40, 60, "warning")])
def test_devices_that_stay_under_a_plugin_that_never_starts_have_another(world, restarts, ran, status):
    world.node({GPU: "1/1"})
    pod = world.plugin("nvidia-device-plugin")
    world.ready(objects.restarted(pod, restarts, (NOW - 100 - ran, NOW - 100)), False, NOW - 100)
    assert (world.row(GPU).status, world.row(GPU).finding.code) == (status, "plugin-down")
