"""Things that look like faults. None may raise a warning, even for a moment."""

import pytest

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, KVM, LONG_AGO, NOW, REGISTRY, VF

MIG = "nvidia.com/mig-1g.10gb"


@pytest.mark.parametrize(
    ("counts", "retired"),
    [
        ({GPU: "8/8", MIG: "0/0"}, MIG),
        ({GPU: "0/0", MIG: "56/56"}, GPU),
        ({GPU: "0/0", f"{GPU}.shared": "32/32"}, GPU),
    ],
)
def test_a_key_left_at_zero_beside_its_successor(world, counts, retired):
    world.plugin("nvidia-device-plugin")
    world.put(objects.waiting_pod("default/queued", NOW, retired))
    world.kubelet_start(ago=900)
    world.node(counts, {f"{GPU}.count": "8", f"{GPU}.present": "true", f"{MIG}.count": "56"})
    assert [(each.code, each.severity, each.resources) for each in world.findings] == [
        ("resource-retired", "info", (retired,))
    ]


def test_switching_mig_on_while_we_watch(world):
    world.plugin("nvidia-device-plugin")
    world.node({GPU: "8/8"})
    world.wait(100)
    world.node({GPU: "8/0", MIG: "56/56"})  # the kubelet keeps the old resource's capacity for five minutes
    world.wait(300)
    world.node({GPU: "0/0", MIG: "56/56"})
    world.wait(60)
    assert world.ever_raised == []


def test_the_seconds_after_a_kubelet_restart_even_if_its_event_is_late(world):
    world.plugin("virt-handler")
    world.node({KVM: "110/110"})
    world.wait(1)
    world.node({KVM: "0/0"})
    world.wait(3)
    world.kubelet_start(ago=3)
    world.wait(18)
    assert world.row(KVM).status == "settling"
    world.node({KVM: "110/110"})
    world.wait(60)
    assert world.ever_raised == []


def test_a_node_that_has_just_joined_and_is_installing_its_driver(world):
    world.node({}, {f"{GPU}.present": "true"}, created=NOW)
    pod = world.plugin("nvidia-device-plugin", started=NOW)
    world.put(objects.restarted(pod, 4, (NOW, NOW)))
    world.wait(590)
    assert world.ever_raised == []
    world.wait(20)
    assert world.alarm.code == "plugin-down"


def test_a_rollout_that_is_progressing(world):
    old = world.plugin("nvidia-device-plugin")
    world.node({GPU: "8/8"})
    world.wait(1)
    world.with_status(
        objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, objects.plugin_spec(), 9),
        updatedNumberScheduled=4,
    )
    world.remove(old)
    world.node({GPU: "8/0"})
    world.wait(3)
    new = objects.pod("kube-system/nvidia-device-plugin-new", "node-1", world.now, objects.plugin_spec(), "DaemonSet")
    world.with_status(
        new,
        phase="Pending",
        containerStatuses=[{"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}],
    )
    world.wait(200)
    world.with_status(
        new, containerStatuses=[{"name": "main", "state": {"running": {"startedAt": timestamp(world.now)}}}]
    )
    world.wait(15)
    world.node({GPU: "8/8"})
    assert world.ever_raised == []


@pytest.mark.parametrize("counts", ["0/0", "4096/4096"])
@pytest.mark.parametrize("resource", ["sgx.intel.com/epc", "example.com/dongle"])
def test_a_resource_that_no_plugin_serves(world, resource, counts):
    world.plugin("intel-sgx-plugin")
    world.node({resource: counts, "sgx.intel.com/enclave": "110/110"})
    assert (world.ever_raised, world.row(resource).plugin, world.row(resource).socket) == ([], "", "unknown")


@pytest.mark.parametrize("crashing", [False, True])
def test_a_plugin_that_lands_on_a_node_without_the_hardware(world, crashing):
    pod = world.plugin("nvidia-device-plugin", daemonset={"nodeSelector": {"kubernetes.io/os": "linux"}})
    if crashing:
        world.put(objects.restarted(pod, 90, (NOW - 9, NOW - 8)))
    world.put(objects.waiting_pod("default/queued", NOW, GPU))
    world.node({}, {"kubernetes.io/os": "linux"})
    assert (world.ever_raised, world.row(GPU).status) == ([], "info")


def test_an_optional_kubevirt_device_that_the_node_lacks(world):
    world.plugin("virt-handler")
    world.node({KVM: "1000/1000", "devices.kubevirt.io/sev": "1000/0"})
    assert world.ever_raised == []


def test_a_plugin_that_the_operator_has_paused(world):
    world.put(
        objects.daemonset(
            "gpu/nvidia-device-plugin", LONG_AGO, {**objects.plugin_spec(), "nodeSelector": {"a": "b"}}, 1
        )
    )
    world.node({GPU: "8/0"}, {"nvidia.com/gpu.deploy.device-plugin": "paused-for-driver-upgrade"})
    assert (world.ever_raised, "paused-for-driver-upgrade" in world.row(GPU).verdict) == ([], True)


def test_a_classic_request_that_dra_serves(world):
    world.put(objects.new("resource.k8s.io/v1", "DeviceClass", "gpu", LONG_AGO, spec={"extendedResourceName": GPU}))
    world.holder("trainer", GPU)
    world.node({GPU: "0/0"})
    assert world.ever_raised == []


def test_pods_that_mount_the_kubelets_directories_and_are_no_plugins(world):
    monitor = objects.plugin_spec()
    monitor["containers"][0]["volumeMounts"][0]["readOnly"] = True
    world.plugin("ebs-csi-node", spec=objects.plugin_spec([REGISTRY, "/var/lib/kubelet"]))
    world.plugin("monitor", spec=monitor)
    world.node({})
    assert world.session.diagnosis.devices == {}


def test_a_sidecar_that_crashes_and_a_long_life_of_restarts(world):
    pod = world.plugin("nvidia-device-plugin")
    running = objects.restarted(pod, 400, (LONG_AGO, LONG_AGO + 5), again=LONG_AGO + 9)["status"]["containerStatuses"]
    sidecar = {
        **objects.restarted(pod, 9, (NOW - 9, NOW - 8))["status"]["containerStatuses"][0],
        "name": "config-manager",
    }
    world.with_status(pod, containerStatuses=[sidecar, *running])
    world.node({GPU: "8/8"})
    assert world.ever_raised == []


def test_every_device_in_use_and_pods_in_the_queue(world):
    world.plugin("sriov-device-plugin")
    world.holder("router", VF, 4)
    world.put(objects.waiting_pod("default/queued", NOW, VF))
    world.node({VF: "4/4"})
    assert (world.findings, world.row(VF).in_use) == ([], 4)


@pytest.mark.parametrize(("reason", "code"), [("Unknown", 255), ("ContainerStatusUnknown", 137), ("Completed", 0)])
def test_the_containers_that_a_reboot_has_ended_are_not_crashing(world, reason, code):
    world.node({KVM: "0/0"})
    world.kubelet_start(ago=40)
    ended = {"exitCode": code, "reason": reason, "startedAt": timestamp(NOW - 44), "finishedAt": timestamp(NOW - 40)}
    pod = world.plugin("virt-handler")
    if code:
        world.with_status(pod, containerStatuses=[{"name": "main", "restartCount": 3, "state": {"terminated": ended}}])
    else:
        pod = objects.held_in_init(pod, "virt-launcher", NOW - 3)
        pod["status"]["initContainerStatuses"][0] |= {"restartCount": 3, "lastState": {"terminated": ended}}
        world.put(pod)
    assert (world.row(KVM).status, world.alarms) == ("settling", [])


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_deleted_plugin_pod_gets_a_final_phase_before_it_goes(world, phase):
    world.node({KVM: "110/110"})
    pod = world.plugin("virt-handler")
    pod["metadata"]["deletionTimestamp"] = timestamp(world.now)
    ended = {"name": "main", "state": {"terminated": {"exitCode": 2 * (phase == "Failed"), "reason": "Error"}}}
    world.with_status(pod, phase=phase, containerStatuses=[ended])
    world.node({KVM: "110/0"})
    world.wait(5)
    assert not world.ever_raised
