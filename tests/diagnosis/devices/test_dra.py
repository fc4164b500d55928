"""A DRA driver gets the same walk as a device plugin."""

import pytest

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, LONG_AGO, NOW, REGISTRY, World

DRA, DRIVER, PLUGIN = "resource.k8s.io/v1", "gpu.nvidia.com", "nvidia-dra-driver-gpu-kubelet-plugin"
SPEC = objects.plugin_spec([REGISTRY, "/var/run/cdi"])


@pytest.fixture
def plugin(world):
    world.node({}, {"nvidia.com/gpu.present": "true"})
    return world.plugin(PLUGIN, spec=SPEC)


def publish(world, *devices, driver=DRIVER, **more):
    devices = [{"name": each} if isinstance(each, str) else each for each in devices]
    spec = {"driver": driver, "nodeName": "node-1", "pool": {"name": "node-1"}, "devices": devices, **more}
    return world.put(objects.new(DRA, "ResourceSlice", f"node-1-{driver}", LONG_AGO, spec=spec))


def claim(world, device):
    on_node = {
        "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}]
    }
    results = [{"driver": DRIVER, "pool": "node-1", "device": device}]
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": on_node},
        "reservedFor": [{"resource": "pods", "name": "trainer"}],
    }
    world.put(objects.new(DRA, "ResourceClaim", "default/gpu", LONG_AGO, status=status))
    return world.put(
        objects.pod(
            "default/trainer",
            "node-1",
            LONG_AGO,
            {"containers": [{"name": "main"}], "resourceClaims": [{"name": "gpu"}]},
        )
    )


def test_a_driver_that_crashes_before_it_has_ever_published(world, plugin):
    world.crashes(plugin, "Error: error enumerating all possible devices: ERROR_LIBRARY_NOT_FOUND")
    assert (world.alarm.code, world.alarm.resources) == ("plugin-down", (DRIVER,))
    assert "ERROR_LIBRARY_NOT_FOUND" in world.alarm.cause.text


@pytest.mark.parametrize(
    ("labels", "alarms"), [({"nvidia.com/gpu.present": "true"}, ["devices-undiscovered"]), ({}, [])]
)
def test_an_empty_slice_is_a_fault_only_on_a_node_with_the_hardware(world, labels, alarms):
    world.node({}, labels)
    world.plugin(PLUGIN, spec=SPEC)
    publish(world)
    world.wait(60)
    assert [each.code for each in world.alarms] == alarms


@pytest.mark.usefixtures("plugin")
def test_a_claimed_device_that_is_no_longer_published_names_its_holder(world):
    publish(world, "gpu-0")
    claim(world, "gpu-1")
    world.wait(60)
    assert (world.alarm.code, world.alarm.action) == ("devices-lost", "cordon")
    assert "default/trainer" in world.alarm.detail


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(("health", "allocatable"), [("Unhealthy", 1), ("Healthy", 2), ("Unknown", 2)])
def test_a_pods_status_can_mark_its_device(world, health, allocatable):
    publish(world, "gpu-0", "gpu-1")
    pod = claim(world, "gpu-1")
    devices = [
        {"name": "claim:gpu", "resources": [{"resourceID": "k8s.gpu.nvidia.com/claim=1234-gpu-1", "health": health}]}
    ]
    world.with_status(
        pod, containerStatuses=[{**pod["status"]["containerStatuses"][0], "allocatedResourcesStatus": devices}]
    )
    assert world.row(DRIVER).allocatable == allocatable


@pytest.mark.usefixtures("plugin")
def test_the_half_minute_before_a_driver_publishes_again_raises_nothing(world):
    piece = publish(world, "gpu-0")
    world.wait(60)
    before = world.ever_raised
    world.kubelet_start()
    world.remove(piece)
    world.wait(35)
    publish(world, "gpu-0")
    world.wait(60)
    assert (world.ever_raised, world.row(DRIVER).status) == (before, "healthy")


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(("state", "alarms"), [("present", []), ("stale", ["plugin-not-registered"])])
def test_the_probe_tells_whether_the_driver_is_registered(world, state, alarms):
    publish(world, "gpu-0")
    world.wait(60)
    world.probe({f"plugins_registry/{DRIVER}-reg.sock": state})
    assert [each.code for each in world.alarms] == alarms


@pytest.mark.usefixtures("plugin")
def test_partitions_are_not_counted_as_devices(world):
    names = {"gpu-0": "gpu-0", "gpu-0-mig-1": "gpu-0", "gpu-0-mig-2": "gpu-0", "gpu-1": "gpu-1"}
    publish(world, *({"name": name, "consumesCounters": [{"counterSet": whole}]} for name, whole in names.items()))
    assert world.row(DRIVER).capacity == 2


def test_dranet_that_crashes_is_seen_although_it_names_no_vendor(world):
    world.node({})
    publish(world, "eth1", driver="dra.net")
    world.crashes(world.plugin("dranet", spec=SPEC), "F0101 10:00:00.000000 1 app.go:1] driver failed to start")
    assert (world.alarm.code, world.alarm.resources) == ("plugin-down", ("dra.net",))


def test_a_compute_domain_driver_does_not_excuse_missing_gpus(world):
    world.node({GPU: "0/0"}, {"nvidia.com/gpu.present": "true"})
    publish(world, "channel-0", driver="compute-domain.nvidia.com")
    assert world.alarm.resources == (GPU,)


def test_a_driver_whose_pods_are_refused_is_missing_even_where_slices_cannot_be_seen():
    world, error = World(without=["resourceslices"]), "Error creating: insufficient quota to match these scopes"
    world.node({}, {"cloud.google.com/gke-accelerator": "nvidia-l4"})
    world.put(objects.daemonset(f"dra/{PLUGIN}", LONG_AGO, SPEC, 0))
    world.put(objects.event("DaemonSet", f"dra/{PLUGIN}", NOW - 60, "FailedCreate", error))
    assert (world.alarm.code, world.alarm.cause.text) == ("plugin-missing", error)


@pytest.mark.parametrize("crashes", [True, False])
def test_a_second_driver_in_the_pod_is_a_fault_only_if_its_container_crashes(world, crashes):
    world.node({}, {"nvidia.com/gpu.present": "true"})
    publish(world, "gpu-0")
    pod = world.plugin(PLUGIN, spec=SPEC | {"nodeSelector": {"nvidia.com/gpu.present": "true"}})
    running = {"state": {"running": {"startedAt": timestamp(LONG_AGO)}}}
    crashing = objects.restarted(pod, 5, (NOW - 12, NOW - 10))["status"]["containerStatuses"][0]
    statuses = [running | {"name": "gpus"}, (crashing if crashes else running) | {"name": "compute-domains"}]
    world.with_status(pod, containerStatuses=statuses)
    assert [each.resources for each in world.alarms] == [("compute-domain.nvidia.com",)] * crashes
