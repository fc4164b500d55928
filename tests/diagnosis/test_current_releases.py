"""What Kubernetes 1.35 to 1.37 and the vendors' current agents write, each beside the state that looks like it."""

import pytest

from console.model.hardware import ExporterReport
from console.planning.pods import claimants_on
from console.sources.demo import objects
from console.sources.exporter_page import exporter_report
from tests.jobs import condition
from tests.world import GPU, LONG_AGO, NOW

DRA, DRIVER = "resource.k8s.io/v1", "gpu.nvidia.com"
IMPLICIT = f"deviceclass.resource.kubernetes.io/{DRIVER}"
XID = "detected XID-{} on the instance".format


@pytest.mark.parametrize(
    ("reason", "messages", "xid", "repair"),
    [
        ("NvidiaXID63Error", [XID(48), XID(63)], 48, "reset"),
        ("NvidiaXID48Error", [XID(48), *map(XID, range(30, 45)), XID(79)], 79, "reboot"),
        ("NvidiaXID63Error", [XID(63)], 63, "unknown"),
        ("DCGMError", [XID(79), "connection lost"], 79, "reboot"),
        ("DCGMError", ["detected 2 Nvidia Double Bit error(s) on location 1", "connection lost"], 0, "reset"),
        ("NvidiaFabricError", ["GPU fabric health mask 0x1: degraded_bw"], 0, "support"),
        ("DCGMError", ["connection refused", "connection lost"], None, None),
    ],
)
def test_the_gravest_fault_of_a_mark_wins_and_is_never_called_harmless(world, reason, messages, xid, repair):
    mark = condition("AcceleratedHardwareReady", False, "; ".join(messages), reason)
    world.with_status(world.node({GPU: "8/8"}), conditions=[mark])
    assert [(each.hardware[0].xid, each.hardware[0].repair) for each in world.alarms] == [(xid, repair)] * bool(repair)
    assert world.row(GPU).status != "healthy"
    assert "no repair" not in world.wording


@pytest.mark.parametrize(
    ("series", "health"),
    [
        ("DCGM_FI_DEV_ROW_REMAP_FAILURE 1", ["faulty"]),
        ("DCGM_FI_DEV_ROW_REMAP_FAILED 1", ["faulty"]),
        ("DCGM_FI_DEV_ROW_REMAP_FAILED 0", ["no fault seen"]),
        ("DCGM_FI_DEV_RENAMED_AGAIN 1", []),
    ],
)
def test_an_exporters_series_under_both_names_and_under_none_that_is_known(world, series, health):
    world.node({GPU: "1/1"})
    world.session.observe(exporter_report(world.session.profiles, "node-1", NOW, series.replace(" ", '{gpu="0"} ')))
    world.session.settle()
    assert [each.health for each in world.row(GPU).physical] == health
    assert ("not understood" in world.session.state.get(ExporterReport, "node-1").error) == (not health)


@pytest.mark.parametrize(
    ("state", "alarms", "is_quoted"), [("Drain-Failed", 1, True), ("Upgrade-Complete", 0, False), ("Quuxing", 0, True)]
)
def test_amds_upgrade_state_is_in_its_device_config(world, state, alarms, is_quoted):
    world.node({"amd.com/gpu": "8/8"})
    status = {"nodeModuleStatus": {"node-1": {"status": state}}}
    world.put(objects.new("amd.com/v1", "DeviceConfig", "amd/default", LONG_AGO, status=status))
    assert (len(world.alarms), state in world.row("amd.com/gpu").verdict) == (alarms, is_quoted)


@pytest.mark.parametrize(
    ("state", "may_finish"), [("remediating", True), ("remediation-stopped", False), ("quuxing", False)]
)
def test_only_a_state_that_is_known_to_go_on_is_left_to_finish(world, state, may_finish):
    labels = {"dgxc.nvidia.com/nvsentinel-state": state, "k8saas.nvidia.com/cordon-by": "NVSentinel"}
    mark = condition("SysLogsXIDError", True, "ErrorCode:79", "SysLogsXIDErrorIsNotHealthy")
    world.with_status(world.node({GPU: "8/8"}, labels), conditions=[mark])
    assert ("finish" in world.alarm.advice) == may_finish
    assert state != "quuxing" or state in world.alarm.detail


@pytest.mark.parametrize(("status", "code"), [(True, "maintenance"), (False, "plugin-not-registered")])
def test_an_administrators_maintenance_condition_explains_a_loss(world, status, code):
    world.plugin("nvidia-device-plugin")
    world.with_status(world.node({GPU: "0/0"}), conditions=[condition("MaintenanceInProgress", status)])
    assert [each.code for each in world.findings] == [code]


def test_a_plugin_that_waits_for_the_config_daemon_leads_to_the_daemons_log(world):
    world.node({"intel.com/sriov_netdevice": "8/0"})
    world.put(objects.held_in_init(world.plugin("sriov-device-plugin"), "sriov-device-plugin-init", NOW - 3600))
    daemon = world.agent("kube-system/sriov-network-config-daemon")
    world.log(daemon, "ERROR the quux is loose")
    assert (world.alarm.pod, world.alarm.cause.text) == (objects.key_of(daemon), "ERROR the quux is loose")


def publish(world, devices=4, node="node-1", taint=None, **more):
    listed = [{"name": f"gpu-{n}", "taints": [taint] if taint and not n else [], **more} for n in range(devices)]
    spec = {"driver": DRIVER, "nodeName": node, "pool": {"name": node}, "devices": listed}
    world.node({}, name=node)
    selectors = [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]
    device_class = {"selectors": selectors, "extendedResourceName": GPU}
    world.put(
        objects.new(DRA, "ResourceSlice", node, LONG_AGO, spec=spec),
        objects.new(DRA, "DeviceClass", DRIVER, LONG_AGO, spec=device_class),
    )


def claiming(world, name, *devices, reserved_for="pods", admin=False, node="node-1"):
    results = [{"driver": DRIVER, "pool": node, "device": f"gpu-{each}", "adminAccess": admin} for each in devices]
    status = {
        "allocation": {"devices": {"results": results}},
        "reservedFor": [{"resource": reserved_for, "name": name}],
    }
    if reserved_for != "pods":
        status["reservedFor"][0]["name"] = "the-group"
    world.put(objects.new(DRA, "ResourceClaim", f"ml/{name}", LONG_AGO, status=status))
    spec = {**objects.workload_spec({}), "resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}
    return world.put(objects.pod(f"ml/{name}", node, LONG_AGO, spec))


def test_the_holders_of_a_device_are_those_of_every_claim_and_group_but_no_admin(world):
    publish(world, taint={"key": "gpu.nvidia.com/xid", "value": "79", "effect": "NoSchedule"})
    claiming(world, "alice", 0)
    claiming(world, "member", 0, reserved_for="podgroups")
    claiming(world, "monitor", 0, admin=True)
    assert set(world.alarm.bad_holders) == claimants_on(world.session.state, "node-1") == {"ml/alice", "ml/member"}


@pytest.mark.parametrize(
    ("key", "value", "effect", "status"),
    [
        ("gpu.nvidia.com/xid", "109", "None", "warning"),
        ("gpu.nvidia.com/xid", "31", "None", "healthy"),
        ("gpu.nvidia.com/unmonitored", "", "None", "unknown"),
        ("acme.example/note", "", "Quux", "healthy"),
    ],
)
def test_a_taint_without_an_effect_still_tells_of_its_device(world, key, value, effect, status):
    publish(world, taint={"key": key, "value": value, "effect": effect})
    assert (world.row(DRIVER).status, world.row(DRIVER).allocatable) == (status, 4)


@pytest.mark.parametrize(
    ("key", "effect", "alarms"),
    [("dedicated", "NoSchedule", 0), ("unhealthy", "NoSchedule", 1), ("dedicated", "NoExecute", 1)],
)
def test_a_rule_that_reserves_devices_is_no_fault(world, key, effect, alarms):
    publish(world)
    spec = {"deviceSelector": {"driver": DRIVER}, "taint": {"key": f"acme.example/{key}", "effect": effect}}
    world.put(objects.new(DRA, "DeviceTaintRule", "rule", LONG_AGO, spec=spec))
    assert (len(world.alarms), world.row(DRIVER).usable) == (alarms, 0)


def test_a_drivers_words_about_an_unhealthy_device_are_quoted(world):
    publish(world)
    health = {"resourceID": f"{DRIVER}/node-1/gpu-0", "health": "Unhealthy", "message": "the quux is loose"}
    statuses = [{"name": "main", "allocatedResourcesStatus": [{"name": "claim:gpu", "resources": [health]}]}]
    world.with_status(claiming(world, "train", 0), containerStatuses=statuses)
    assert "the quux is loose" in world.alarm.detail


def test_a_zero_that_the_old_plugin_left_hides_no_pod_that_cannot_start(world):
    publish(world)
    world.node({GPU: "0/0"})
    pod = world.with_status(world.holder("train", GPU), extendedResourceClaimStatus={"resourceClaimName": "made"})
    world.warned(
        world.waits(pod, "ContainerCreating"),
        ("FailedPrepareDynamicResources", f"DRA driver {DRIVER} is not registered"),
    )
    assert world.alarm.code == "pods-failing"


def waiting(world, resource=None, amount=1, message="0/2 nodes are available: 2 cannot allocate all claims.", **spec):
    pod = objects.waiting_pod("ml/big", NOW - 900, resource or GPU, amount)
    pod["spec"] = {**objects.workload_spec({resource: amount} if resource else {}), **spec}
    pod["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": message}] if message else []
    world.put(pod)
    (wait,) = world.session.diagnosis.waits().values()
    return wait


@pytest.mark.parametrize("resource", [GPU, IMPLICIT, None])
@pytest.mark.parametrize(("amount", "reason"), [(9, "too-large"), (3, "in-use"), (2, "claims")])
def test_dra_devices_are_counted_for_a_waiting_pod_however_it_asks(world, resource, amount, reason):
    publish(world)
    claiming(world, "holder", 0, 1)
    request = {"devices": {"requests": [{"exactly": {"deviceClassName": DRIVER, "count": amount}}]}}
    world.put(objects.new(DRA, "ResourceClaim", "ml/wanted", LONG_AGO, spec=request))
    claims = [] if resource else [{"name": "gpu", "resourceClaimName": "wanted"}]
    wait = waiting(world, resource, amount, resourceClaims=claims)
    assert (wait.reason, "Pod ml/holder" in wait.text, world.alarms) == (reason, reason == "in-use", [])


def test_one_name_counts_on_the_nodes_of_the_plugin_and_on_those_of_the_driver(world):
    publish(world, 8)
    world.node({GPU: "2/2"}, name="node-2")
    claiming(world, "holder", *range(6))
    assert waiting(world, GPU, 4).reason == "fragmented"


def test_devices_that_can_be_shared_are_left_to_the_scheduler(world):
    publish(world, 1, allowMultipleAllocations=True)
    wait = waiting(world, IMPLICIT, 3)
    assert (wait.reason, "cannot allocate all claims" in wait.text) == ("claims", True)


@pytest.mark.parametrize(
    ("spec", "reason", "alarms"),
    [
        ({"schedulingGroup": {"podGroupName": "train"}}, "gang", 0),
        ({"workloadRef": {"name": "train"}}, "gang", 0),
        ({"resourceClaims": [{"name": "nic", "resourceClaimName": "missing"}]}, "claims", 0),
        ({"resourceClaims": [{"name": "nic", "resourceClaimTemplateName": "missing"}]}, "claims", 0),
        ({}, "no-scheduler", 1),
    ],
)
def test_a_pod_that_the_scheduler_keeps_out_of_its_queue(world, spec, reason, alarms):
    world.node({GPU: "8/8"})
    assert (waiting(world, GPU, message="", **spec).reason, len(world.alarms)) == (reason, alarms)


def test_a_claim_that_is_not_available_on_a_node_is_no_volume(world):
    wait = waiting(
        world,
        message="0/2 nodes are available: 2 resourceclaim not available on the node.",
        resourceClaims=[{"name": "gpu"}],
    )
    assert wait.reason == "claims"


@pytest.mark.parametrize(("bound", "reason"), [("900", "in-use"), ("990", "tainted")])
def test_a_toleration_can_compare_numbers(world, bound, reason):
    world.marked(world.node({GPU: "8/8"}), taints=[{"key": "sla", "value": "950", "effect": "NoSchedule"}])
    world.holder("holder", GPU, 8)
    assert waiting(world, GPU, tolerations=[{"key": "sla", "operator": "Gt", "value": bound}]).reason == reason


def test_what_the_whole_pod_asks_for_counts(world):
    world.with_status(world.node({GPU: "8/8"}), allocatable={GPU: "8", "cpu": "64"})
    assert "200 CPUs" in waiting(world, GPU, resources={"requests": {"cpu": "200"}}).text
