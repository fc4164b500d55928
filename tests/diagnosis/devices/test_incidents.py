"""Kinds of fault that have happened in production."""

import pytest

from console.model.inspections import Holding, PhysicalFunction
from console.model.observations import ActionStep
from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import DEVICE_PLUGINS, GPU, KVM, LONG_AGO, NOW, REGISTRY, VF, World

BOTH_DIRECTORIES = objects.plugin_spec([DEVICE_PLUGINS, REGISTRY], "sriovdp-config")


def sriov_state(vfs, **status):
    spec = {"interfaces": [{"vfGroups": [{"resourceName": "sriov_netdevice", "vfRange": f"0-{vfs - 1}"}]}]}
    status = {"syncStatus": "Succeeded", **status}
    return objects.new(
        "sriovnetwork.openshift.io/v1", "SriovNetworkNodeState", "sriov/node-1", LONG_AGO, spec=spec, status=status
    )


def config_map(changed, field="f:data"):
    fields = [
        {"time": timestamp(LONG_AGO - 9), "fieldsV1": {"f:data": {}}},
        {"time": timestamp(changed), "fieldsV1": {field: {}}},
    ]
    return objects.new(
        "v1", "ConfigMap", "kube-system/sriovdp-config", LONG_AGO - 9, metadata={"managedFields": fields}
    )


def test_a_plugin_that_outlives_its_kubelet_is_dated_and_names_the_pods_that_it_starves(world, snapshot):
    world.node({KVM: "110/110"})
    world.plugin("virt-handler", spec=objects.plugin_spec(["/var/lib/kubelet"]))
    world.wait(10)
    world.kubelet_start()
    world.node({KVM: "0/0"})
    world.put(objects.waiting_pod("vms/fedora", world.now, KVM))
    world.wait(30)
    assert (world.alarm.code, world.alarm.severity, world.alarm.action) == (
        "plugin-not-registered",
        "critical",
        "restart",
    )
    assert (world.alarm.since, world.alarm.starved) == (NOW + 10, ("vms/fedora",))
    row = world.row(KVM)
    assert (row.was, row.socket, row.socket_observed) == (110, "missing", False)
    assert world.wording == snapshot


def test_most_nodes_broken_with_the_events_long_expired_is_one_finding(world, snapshot):
    for number in range(122):
        world.node({KVM: "0/0" if number else "110/110"}, name=f"node-{number}")
        world.plugin("virt-handler", node=f"node-{number}")
    assert (world.alarm.code, len(world.alarm.nodes)) == ("plugin-not-registered", 121)
    assert world.wording == snapshot


@pytest.mark.parametrize(
    ("plugin", "domain"), [("virt-handler", "devices.kubevirt.io"), ("acme-plugin", "acme.example")]
)
def test_all_of_one_plugins_resources_gone_means_not_registered(world, plugin, domain):
    world.node({f"{domain}/{name}": "0/0" for name in ("kvm", "tun", "sev")})
    world.plugin(plugin)
    assert (world.alarm.code, len(world.alarm.resources)) == ("plugin-not-registered", 3)


def test_after_an_applications_xid_the_key_restarts_the_plugin(world, snapshot):
    world.node({GPU: "8/7"})
    harmless, xid = "Skipping non-nvmlEventTypeXidCriticalError event", "XidCriticalError: Xid=94 on Device=GPU-1"
    world.log(world.plugin("nvidia-device-plugin"), xid, *[harmless] * 50)
    assert (world.alarm.code, world.alarm.action) == ("devices-unhealthy", "restart")
    assert xid in world.alarm.detail
    assert world.wording == snapshot
    assert "Skipping" not in str(world.alarm)


def test_a_connection_that_fades_is_doubtful_at_first_and_then_not_registered(world):
    resource = "amd.com/gpu"
    world.node({resource: "8/8"})
    world.plugin("amdgpu-device-plugin")
    world.wait(1)
    world.node({resource: "8/0"})
    world.wait(299)
    assert (world.row(resource).registration, world.alarm.action) == ("unknown", "probe")
    world.node({resource: "0/0"})
    world.metrics(resource)
    world.probe({"amd.com_gpu": "present"})
    assert (world.alarm.code, world.alarm.action) == ("plugin-not-registered", "restart")
    assert world.row(resource).socket == "present"


@pytest.mark.parametrize(("checkpoint", "code"), [((), "devices-unhealthy"), (("gpu-0",), "plugin-not-registered")])
def test_the_checkpoint_tells_all_unhealthy_from_a_lost_connection(world, checkpoint, code):
    world.node({GPU: "8/0"})
    world.plugin("nvidia-device-plugin")
    world.probe({"nvidia-gpu.sock": "present"}, healthy={GPU: checkpoint})
    assert world.alarm.code == code


def test_capacity_that_outlasts_the_kubelets_patience_means_all_unhealthy(world):
    world.node({GPU: "8/0"})
    world.plugin("nvidia-device-plugin")
    world.wait(330)
    assert (world.alarm.code, world.row(GPU).registration) == ("devices-unhealthy", "registered")


def test_the_nodes_status_outranks_a_log_and_a_socket_that_say_registered(world):
    resource = "rdma/hca_shared"
    world.node({resource: "0/0"})
    world.log(world.plugin("rdma-shared-dp-ds", spec=BOTH_DIRECTORIES), "hca_shared.sock gets registered successfully")
    world.kubelet_start(ago=600)
    world.metrics(started=NOW - 600, sockets=(f"{REGISTRY}/hca_shared.sock",))
    world.probe({"plugins_registry/hca_shared.sock": "present"})
    assert (world.alarm.code, world.alarm.action) == ("plugin-not-registered", "restart")


def test_counts_that_are_equal_but_below_what_pods_hold_are_lost_devices(world, snapshot):
    world.node({VF: "2/2"})
    world.plugin("sriov-device-plugin")
    world.holder("router", VF, 6)
    assert (world.alarm.code, world.alarm.action, world.row(VF).in_use) == ("devices-lost", "drain", 6)
    assert world.wording == snapshot


def test_a_device_that_leaves_the_list_is_lost(world):
    world.node({"squat.ai/video": "2/2"})
    world.plugin("generic-device-plugin")
    world.wait(1)
    world.node({"squat.ai/video": "1/1"})
    world.wait(30)
    assert (world.alarm.code, world.row("squat.ai/video").was) == ("devices-lost", 2)


def test_pods_killed_by_a_kubelet_restart_are_no_hardware_fault(world, snapshot):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    world.kubelet_start(ago=60)
    world.refused(f"no healthy devices present; cannot allocate unhealthy devices {GPU}", at=NOW - 59, created=LONG_AGO)
    assert (world.alarm.code, world.alarm.action, world.alarm.starved) == (
        "admission-failures",
        None,
        ("default/refused-on-node-1",),
    )
    assert world.alarm.id == "admission-failures/kubelet-restart"
    assert world.wording == snapshot
    world.wait(300)
    assert [finding.severity for finding in world.findings] == ["info"]


def test_a_refusal_for_a_full_disk_blames_the_disk(world, snapshot):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    world.refused("Allocate failed due to failed to write checkpoint file", at=NOW - 5)
    assert world.alarm.id == "admission-failures/checkpoint"
    assert world.wording == snapshot


def test_after_a_restart_that_did_not_help_the_advice_is_the_kubelets_journal(world, snapshot):
    resource = "aliyun.com/gpu-mem"
    world.node({resource: "0/0"})
    world.plugin("gpushare-device-plugin", started=NOW - 100)
    world.metrics()
    assert world.alarm.action == "restart"
    world.session.observe(ActionStep("1", "restart", "sre", "outcome", "", ("node-1",), outcome="timed-out"))
    world.wait(1)
    assert (world.alarm.code, world.alarm.action) == ("plugin-not-registered", None)
    assert world.wording == snapshot


def test_one_nodes_resource_slice_gone_while_its_driver_runs(world):
    spec = objects.plugin_spec([REGISTRY, "/var/run/cdi"])
    for name in ("node-1", "node-2"):
        world.node({}, name=name)
        world.plugin("nvidia-dra-driver-gpu-kubelet-plugin", node=name, spec=spec)
    published = {
        "driver": "gpu.nvidia.com",
        "nodeName": "node-2",
        "pool": {"name": "node-2"},
        "devices": [{"name": "gpu-0"}],
    }
    world.put(objects.new("resource.k8s.io/v1", "ResourceSlice", "node-2-gpu", LONG_AGO, spec=published))
    world.kubelet_start(ago=120)
    assert (world.alarm.code, world.alarm.action) == ("devices-lost", "restart")
    assert (world.alarm.nodes, world.alarm.resources) == (("node-1",), ("gpu.nvidia.com",))
    assert world.row("gpu.nvidia.com", "node-2").status == "healthy"


@pytest.mark.parametrize(
    ("counts", "resource"), [({VF: "4/4"}, VF), ({VF: "0/0"}, VF), ({}, "openshift.io/sriov_netdevice")]
)
def test_vfs_that_the_operator_made_after_the_scan_are_undiscovered(world, counts, resource):
    world.node(counts)
    world.plugin("sriov-device-plugin", spec=BOTH_DIRECTORIES)
    world.put(sriov_state(8))
    assert (world.alarm.code, world.alarm.action, world.alarm.resources) == (
        "devices-undiscovered",
        "rescan",
        (resource,),
    )


def test_vfs_that_the_operator_failed_to_make_are_not_for_a_rescan(world):
    world.node({VF: "4/4"})
    world.plugin("sriov-device-plugin")
    world.put(sriov_state(8, syncStatus="Failed", lastSyncError="cannot allocate memory"))
    assert world.alarm.action is None
    assert "cannot allocate memory" in world.alarm.detail


def test_vfs_that_only_the_probe_sees_are_undiscovered(world):
    world.node({VF: "2/2"})
    world.plugin("sriov-device-plugin")
    world.probe(
        {"intel.com_sriov_netdevice.sock": "present"}, functions=(PhysicalFunction("3b:00.0", ("iavf",) * 4 + ("",)),)
    )
    assert (world.alarm.code, world.expected(VF)) == ("devices-undiscovered", 4)


@pytest.mark.parametrize(("counts", "replicas", "expected"), [("7/7", "1", 8), ("28/28", "4", 32)])
def test_labels_say_how_many_gpus_there_should_be(world, counts, replicas, expected):
    world.node({GPU: counts}, {f"{GPU}.count": "8", f"{GPU}.replicas": replicas})
    world.plugin("nvidia-device-plugin")
    assert (world.alarm.code, world.expected(GPU)) == ("devices-undiscovered", expected)


def test_a_node_with_less_than_its_likes_is_short(world):
    for number in range(5):
        world.node(
            {"habana.ai/gaudi": "8/8" if number else "7/7"},
            {"node.kubernetes.io/instance-type": "dl1"},
            f"node-{number}",
        )
    assert (world.alarm.code, world.alarm.nodes) == ("devices-undiscovered", ("node-0",))


def test_configuration_newer_than_the_plugin_is_stale_and_a_new_label_is_not(world):
    world.node({VF: "4/4"})
    world.plugin("sriov-device-plugin", spec=BOTH_DIRECTORIES)
    world.put(config_map(NOW - 60, "f:metadata"))
    assert world.findings == []
    world.put(config_map(NOW - 60))
    assert (world.alarm.code, world.alarm.since) == ("config-stale", NOW - 60)


def test_a_crashing_plugin_stays_down_between_its_crashes(world, snapshot):
    world.node({GPU: "8/0"})
    pod = world.plugin("nvidia-device-plugin")
    world.put(objects.restarted(pod, 3, (NOW - 50, NOW - 48)))
    world.log(pod, previous=["failed to create FS watcher: too many open files"])
    assert (world.alarm.code, world.alarm.action, world.row(GPU).socket) == ("plugin-down", None, "stale")
    assert world.wording == snapshot
    world.put(objects.restarted(pod, 4, (NOW - 50, NOW - 48), again=NOW))
    assert world.alarm.code == "plugin-down"


def test_a_plugin_held_in_an_init_container_is_down(world):
    world.node({GPU: "0/0"}, {"nvidia.com/gpu.present": "true"})
    pod = world.plugin(
        "nvidia-device-plugin", spec={**objects.plugin_spec(), "initContainers": [{"name": "toolkit-validation"}]}
    )
    validating = [{"name": "toolkit-validation", "state": {"running": {"startedAt": timestamp(LONG_AGO)}}}]
    world.with_status(pod, phase="Pending", initContainerStatuses=validating, containerStatuses=[])
    assert (world.alarm.code, "toolkit-validation" in world.alarm.detail) == ("plugin-down", True)


@pytest.mark.parametrize(
    ("template", "taints"),
    [
        ({"nodeSelector": {"accelerator": "yes"}}, []),
        ({}, [{"key": "repair", "effect": "NoSchedule"}]),
        ({}, []),
    ],
)
def test_a_missing_plugin_says_what_keeps_it_away(world, template, taints, snapshot):
    world.put({**world.node({GPU: "8/0"}), "spec": {"taints": taints}})
    world.remove(world.plugin("nvidia-device-plugin", daemonset=template))
    world.wait(20)
    assert world.alarm.code == "plugin-missing"
    assert world.wording == snapshot


def test_a_node_that_is_not_ready_has_no_other_verdict(world):
    node = world.node({GPU: "8/8", KVM: "0/0"})
    world.with_status(
        node, conditions=[{"type": "Ready", "status": "Unknown", "lastTransitionTime": timestamp(NOW - 90)}]
    )
    assert (world.alarm.code, world.row(GPU).status, world.row(GPU).registration) == (
        "node-not-ready",
        "warning",
        "unknown",
    )


@pytest.mark.parametrize(("ready", "alarms"), [("Unknown", ["node-not-ready/shut-down"]), ("True", [])])
def test_a_machine_that_the_cloud_has_stopped_is_named_until_it_is_back(world, ready, alarms):
    taint = {"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}
    node = world.marked(world.node({GPU: "8/8"}), taints=[taint])
    world.with_status(node, conditions=[{"type": "Ready", "status": ready, "lastTransitionTime": timestamp(NOW - 90)}])
    assert [each.id for each in world.alarms] == alarms


def test_a_plugin_that_never_registered_on_a_node_with_the_hardware(world):
    world.node({}, {"cloud.google.com/gke-accelerator": "nvidia-l4"})
    world.plugin("nvidia-gpu-device-plugin")
    assert (world.alarm.code, world.row(GPU).capacity) == ("plugin-not-registered", None)


def test_the_pod_that_holds_an_unhealthy_device_is_named_only_on_evidence(world, snapshot):
    world.node({GPU: "4/3"})
    world.plugin("nvidia-device-plugin")
    pods = [world.holder(name, GPU) for name in ("a", "b")]
    assert world.wording == snapshot
    holdings = tuple(Holding(pod["metadata"]["uid"], GPU, (device,)) for pod, device in zip(pods, "01", strict=True))
    world.probe({"nvidia-gpu.sock": "present"}, healthy={GPU: ("0", "2", "3")}, holdings=holdings)
    assert "default/b" in world.alarm.detail
    assert world.wording == snapshot
    assert "default/a" not in world.alarm.detail


def test_two_plugins_that_could_each_be_the_one_are_said_to_be_ambiguous(world):
    world.node({"example.com/widget": "0/0"})
    world.plugin("alpha")
    world.plugin("beta")
    world.holder("user", "example.com/widget")
    row = world.row("example.com/widget")
    assert (row.plugin, len(row.candidates), world.alarm.action) == ("", 2, "probe")


def test_with_pods_forbidden_nothing_is_blamed_and_nothing_is_zero():
    world = World(without=["pods", "daemonsets"])
    world.node({KVM: "0/0"})
    assert (world.row(KVM).status, world.row(KVM).in_use, world.findings) == ("unknown", None, [])


def test_a_nodes_fast_clock_does_not_stretch_a_wait(world):
    world.node({KVM: "0/0"})
    world.plugin("virt-handler", started=NOW + 300)
    world.kubelet_start(ago=-500)
    assert world.row(KVM).status == "settling"
    world.wait(26)
    assert (world.alarm.code, world.alarm.since) == ("plugin-not-registered", NOW)
    assert len(world.session.troubles) == 1


def test_what_a_probe_saw_before_a_kubelet_restart_is_not_shown_as_observed(world):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    world.probe({"nvidia-gpu.sock": "present"})
    assert world.row(GPU).socket_observed
    world.wait(5)
    world.kubelet_start()
    assert not world.row(GPU).socket_observed
