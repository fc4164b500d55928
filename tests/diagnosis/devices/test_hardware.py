"""Each agent's fault is a finding whatever the counts say, and its healthy state is none."""

import json

import pytest

from console.model.inspections import Holding
from console.sources.demo import objects
from console.sources.exporter_page import exporter_report
from console.text.phrases import timestamp
from console.views.details.hardware import device_lines, ticket
from tests.world import GPU, KVM, LONG_AGO, NOW

AMD, NEURON = "amd.com/gpu", "aws.amazon.com/neuron"
UUID = "GPU-8f6c1d2e-3b4a-4c5d-9e7f-a1b2c3d4e50{}".format
BOOT = "3f10dbe8-4cbd-5e31-9b1f-af0cb9dda9cf"
XID_79 = f"ErrorCode:79 GPU:3 PCI:0000:18:00.0 GPU_UUID:{UUID(3)} fallen off Recommended Action=RESTART_BM;"


def with_condition(world, kind, status, reason, message="", resource=GPU, counts="8/8", labels=None):
    node = world.node({resource: counts}, labels)
    condition = {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(NOW - 600),
    }
    return world.with_status(node, conditions=[*node["status"]["conditions"], condition], nodeInfo={"bootID": BOOT})


@pytest.mark.parametrize(
    ("resource", "kind", "bad", "well"),
    [
        (
            GPU,
            "SysLogsXIDError",
            ("True", "SysLogsXIDErrorIsNotHealthy", XID_79),
            ("False", "SysLogsXIDErrorIsHealthy"),
        ),
        (GPU, "OwnCheck", ("True", "OwnCheckIsNotHealthy"), ("False", "OwnCheckIsHealthy")),
        (GPU, "AcceleratedHardwareReady", ("False", "NvidiaXID109Error"), ("True", "NvidiaGPUIsReady")),
        (NEURON, "AcceleratedHardwareReady", ("False", "NeuronDMAError"), ("True", "NeuronAcceleratedHardwareIsReady")),
        (GPU, "XidCriticalError", ("True", '{"79":true}', BOOT), ("False", "")),
        (GPU, "GPUMissing", ("True", "GPUMissing"), ("False", "NoGPUMissing")),
        (GPU, "GPUXIDErrors", ("True", "XIDErrors"), ("False", "NoXIDErrors")),
        (GPU, "NebiusGPUError", ("True", "Error"), ("False", "")),
        (NEURON, "NeuronHealth", ("True", "NeuronHasError_DMA_ERROR"), ("False", "NeuronHasNoError")),
        (AMD, "AMDGPUUnhealthy", ("True", "AMDGPUIsDown"), ("False", "AMDGPUIsUp")),
    ],
)
def test_an_agents_condition(world, resource, kind, bad, well):
    with_condition(world, kind, *bad, resource=resource)
    assert (world.alarm.code, world.alarm.action, world.alarm.since) == ("hardware-fault", "cordon", NOW - 600)
    assert world.row(resource).usable == 0
    with_condition(world, kind, *well, resource=resource)
    assert (world.findings, world.row(resource).status) == ([], "healthy")


@pytest.mark.parametrize(
    ("resource", "label", "bad", "well"),
    [
        (GPU, "sagemaker.amazonaws.com/node-health-status", "UnschedulablePendingReplacement", "Unschedulable"),
        (GPU, "sagemaker.amazonaws.com/deep-health-check-status", "Failed", "InProgress"),
        (GPU, "autopilot.ibm.com/gpuhealth", "EVICT", "TESTING"),
        (AMD, "metricsexporter.amd.com.gpu.2.state", "unhealthy", "healthy"),
    ],
)
def test_an_agents_label(world, resource, label, bad, well):
    world.node({resource: "8/8"}, {label: bad})
    assert world.alarm.code == "hardware-fault"
    world.node({resource: "8/8"}, {label: well})
    assert world.findings == []


def test_amds_taint(world):
    world.marked(world.node({AMD: "8/8"}), taints=[{"key": "amd-gpu-unhealthy", "effect": "NoSchedule"}])
    assert world.alarm.code == "hardware-fault"


@pytest.mark.parametrize(("xid", "ago", "alarms"), [(48, 60, 1), (13, 60, 0), (48, 4000, 0)])
def test_an_agents_event_is_a_fault_only_for_a_grave_and_recent_xid(world, xid, ago, alarms):
    world.node({GPU: "8/8"})
    world.put(objects.event("Node", "node-1", NOW - ago, "XIDError", f"Caught XID error, XID={xid}"))
    assert len(world.alarms) == alarms


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        (("KernelReady", "True", "KernelIsReady"), "healthy"),
        (("EtcdIsVoter", "True", "MemberNotLearner"), "healthy"),
        (("GpuDcgmConnectivityFailure", "True", "GpuDcgmConnectivityFailureIsNotHealthy"), "unknown"),
        (("AcceleratedHardwareReady", "False", "DCGMError"), "unknown"),
        (("XidCriticalError", "True", '{"79":true}', BOOT.replace("3f", "00")), "unknown"),
    ],
)
def test_what_is_unknown_blind_or_old_is_never_a_fault(world, condition, status):
    with_condition(world, *condition)
    assert (world.findings, world.row(GPU).status) == ([], status)


def test_a_mark_from_before_a_reboot_is_old_and_a_gpus_fault_is_not_kvms(world):
    with_condition(world, "GPUMissing", "True", "GPUMissing", resource=KVM)
    assert world.findings == []
    with_condition(world, "GPUMissing", "True", "GPUMissing")
    world.put(objects.event("Node", "node-1", NOW - 100, "Rebooted", "Node node-1 has been rebooted"))
    assert (world.alarms, world.row(GPU).status) == ([], "unknown")


def test_a_fault_names_its_device_holder_job_and_repair_and_makes_a_ticket(world, snapshot):
    for name, index in (("train-0", 3), ("other-0", 4)):
        pod = objects.pod(f"research/{name}", "node-1", LONG_AGO, objects.workload_spec({GPU: 1}), "Job")
        pod["metadata"]["annotations"] = {"dgxc.nvidia.com/devices": json.dumps({"devices": {GPU: [UUID(index)]}})}
        world.put(pod)
    node = with_condition(world, "SysLogsXIDError", "True", "SysLogsXIDErrorIsNotHealthy", XID_79)
    world.marked(node, providerID="aws:///eu-central-1a/i-0abc")
    (fault,) = world.alarm.hardware
    assert (fault.xid, fault.index, fault.uuid, fault.pci, fault.repair) == (79, "3", UUID(3), "0000:18:00.0", "reboot")
    assert world.alarm.bad_holders == ("research/train-0",)
    assert f"{world.wording}\n{ticket(world.session, world.alarm)}" == snapshot


def test_a_node_that_is_being_repaired_says_by_whom_and_offers_nothing(world):
    labels = {"dgxc.nvidia.com/nvsentinel-state": "remediating"}
    with_condition(world, "SysLogsXIDError", "True", "SysLogsXIDErrorIsNotHealthy", XID_79, labels=labels)
    assert (world.alarm.action, "NVSentinel" in world.alarm.advice) == (None, True)


def test_a_fault_that_the_counts_show_too_is_one_finding(world):
    with_condition(world, "AcceleratedHardwareReady", "False", "NvidiaXID48Error", counts="8/7")
    assert (world.alarm.code, world.alarm.hardware[0].repair) == ("devices-unhealthy", "reset")


@pytest.mark.parametrize(("xid", "codes"), [(109, ["hardware-fault"]), (13, []), (43, [])])
def test_an_xid_that_the_plugin_ignores(world, xid, codes):
    world.node({GPU: "8/8"})
    world.log(
        world.plugin("nvidia-device-plugin"), f"Skipping event {{Device:{{Handle:0x7f}} EventType:8 EventData:{xid}}}"
    )
    assert ([each.code for each in world.alarms], f"Xid {xid}" in world.row(GPU).verdict) == (codes, True)


def test_under_time_slicing_the_unit_is_the_physical_gpu(world):
    world.node({GPU: "8/7"})
    held = {"shares-it": f"{UUID(0)}::1", "sound": f"{UUID(1)}::0", "from-before": UUID(1)}
    holdings = tuple(
        Holding(world.holder(name, GPU)["metadata"]["uid"], GPU, (device,)) for name, device in held.items()
    )
    healthy = [f"{UUID(gpu)}::{replica}" for gpu in (0, 1) for replica in range(4) if (gpu, replica) != (0, 3)]
    world.probe({}, healthy={GPU: tuple(healthy)}, holdings=holdings)
    assert world.alarm.bad_holders == ("default/shares-it",)
    assert [(each.reading.uuid, each.health) for each in world.row(GPU).physical] == [
        (UUID(0), "unhealthy"),
        (UUID(1), "no fault seen"),
    ]


def exported(world, *series, resource=GPU):
    world.node({resource: "2/2"})
    world.session.observe(exporter_report(world.session.profiles, "node-1", NOW, "\n".join(series)))
    world.wait(1)


@pytest.mark.parametrize(
    ("series", "resource", "repair"),
    [
        ('DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="1"} 1', GPU, "support"),
        ('DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{gpu="1"} 2', GPU, "reset"),
        ('DCGM_EXP_XID_ERRORS_COUNT{gpu="1",xid="119"} 1', GPU, "reset"),
        ('DCGM_EXP_GPU_HEALTH_STATUS{gpu="1",health_error_code="DCGM_FR_NVLINK_DOWN"} 20', GPU, "reboot"),
        ('amd_gpu_health{gpu_id="1"} 0', AMD, "unknown"),
        ('DCGM_FI_DEV_XID_ERRORS{gpu="1"} 79', GPU, None),
        ('DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="1"} 0', GPU, None),
        ('DCGM_EXP_XID_ERRORS_COUNT{gpu="1",xid="119"} 0', GPU, None),
        ('DCGM_EXP_GPU_HEALTH_STATUS{gpu="1"} 10', GPU, None),
        ('amd_gpu_health{gpu_id="1"} 1', AMD, None),
        ('DCGM_FI_DEV_GPU_TEMP{gpu="1} NaN', GPU, None),
    ],
)
def test_an_exporters_series(world, series, resource, repair):
    exported(world, series, resource=resource)
    assert [(each.hardware[0].index, each.hardware[0].repair) for each in world.alarms] == [("1", repair)] * bool(
        repair
    )


def test_the_table_has_one_row_a_gpu_under_mig_and_says_what_is_not_collected(world, snapshot):
    world.holder("job", GPU)
    instances = (
        f'DCGM_FI_DEV_GPU_TEMP{{gpu="0",UUID="{UUID(0)}",GPU_I_ID="{n}",pod="job",namespace="default"}} 61'
        for n in (1, 2)
    )
    exported(world, *instances, f'DCGM_FI_DEV_XID_ERRORS{{gpu="1",uuid="{UUID(1)}"}} 45')
    assert "\n".join(device_lines(world.row(GPU).physical)) == snapshot


def healths(world):
    return [each.health for each in world.row(GPU).physical]


def test_an_unhealthy_gpu_that_no_pod_holds_has_a_row(world):
    world.node({GPU: "8/7"})
    world.probe({}, healthy={GPU: tuple(map(UUID, range(7)))})
    assert healths(world) == ["no fault seen"] * 7 + ["unhealthy"]
    world.session.observe(exporter_report(world.session.profiles, "node-1", world.now, temperatures(8)))
    world.session.settle()
    assert healths(world) == ["no fault seen"] * 7 + ["unhealthy"]
    assert world.row(GPU).physical[-1].reading.uuid == UUID(7)


def temperatures(gpus):
    return "\n".join(f'DCGM_FI_DEV_GPU_TEMP{{gpu="{n}",UUID="{UUID(n)}"}} 60' for n in range(gpus))


def test_no_gpu_reads_as_well_until_the_unhealthy_ones_are_named(world):
    world.node({GPU: "4/4"})
    plugin = world.plugin("nvidia-device-plugin")
    world.session.observe(exporter_report(world.session.profiles, "node-1", world.now, temperatures(4)))
    world.session.settle()
    assert healths(world) == ["no fault seen"] * 4
    world.node({GPU: "4/2"})
    assert healths(world) == ["unknown"] * 4
    world.log(plugin, *(f"XidCriticalError: Xid=94 on Device={UUID(n)}; marking device as unhealthy." for n in (0, 1)))
    assert healths(world) == ["unhealthy"] * 2 + ["no fault seen"] * 2
