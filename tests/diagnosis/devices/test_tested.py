"""What a test's result does to the verdicts, and that the test's own pod does nothing to them."""

import json

import pytest

from console.model.device_tests import TEST_LABEL
from console.sources.demo import objects
from console.text.time_of_day import DAY
from tests import jobs
from tests.world import GPU, LONG_AGO, NOW, World

ECC = "CUDA error: uncorrectable ECC error encountered"


@pytest.fixture
def world():
    world = World()
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    return world


def crash(world, *devices):
    pod = jobs.pod_of("train", "node-1")
    pod["metadata"]["annotations"] = {"dgxc.nvidia.com/devices": json.dumps(devices)}
    world.dies(pod, ECC, ago=60)


def test_a_failure_stays_until_a_pass_and_takes_the_place_of_the_crashes(world):
    crash(world)
    world.tested(GPU, "cuInit: system not yet initialized")
    world.wait(2 * DAY, step=DAY)
    assert (world.alarm.code, world.row(GPU).usable) == ("test-failed", 0)
    assert "fabric manager" in world.alarm.advice
    world.tested(GPU)
    assert world.alarms == []


def test_a_job_that_crashed_still_leads_to_the_node_that_has_failed_its_test(world):
    crash(world)
    world.tested(GPU, ECC)
    (verdict,) = world.session.diagnosis.jobs().values()
    assert (verdict.reason, verdict.node, verdict.finding) == ("bad-node", "node-1", world.alarm.id)


@pytest.mark.parametrize(
    ("crashed_on", "tested", "asked", "is_cleared"),
    [([], [], 8, True), ([], ["GPU-a"], 7, False), (["GPU-a"], ["GPU-a"], 1, True), (["GPU-a"], ["GPU-b"], 1, False)],
)
def test_a_pass_clears_a_crash_only_if_it_had_the_crashs_devices(world, crashed_on, tested, asked, is_cleared):
    crash(world, *crashed_on)
    world.tested(GPU, asked=asked, devices=tested)
    assert [each.code for each in world.alarms] == ([] if is_cleared else ["jobs-crashing"])


def test_a_pass_does_not_vouch_for_a_later_crash(world):
    world.tested(GPU)
    world.wait(120, step=60)
    crash(world)
    assert world.alarm.code == "jobs-crashing"


def test_a_pass_never_overrules_a_health_agent(world):
    fault = jobs.condition("AcceleratedHardwareReady", False, "detected XID-79", "NvidiaXID79Error")
    node = world.node({GPU: "8/8"})
    world.with_status(node, conditions=[*node["status"]["conditions"], fault])
    world.tested(GPU)
    assert world.alarm.code == "hardware-fault"


def test_a_machine_that_takes_an_old_name_has_not_failed_its_test(world):
    world.tested(GPU, ECC)
    world.put(objects.node("node-1", LONG_AGO, {GPU: (8, 8)}, {}))
    assert world.alarms == []


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("fate", ["refused", "crashed", "stuck", "unplaced"])
def test_the_tests_own_pod_raises_nothing_where_a_jobs_pod_would(world, fate, is_ours):
    pod = objects.pod("default/some-pod", "node-1", NOW - 200, objects.workload_spec({GPU: 1}))
    stuck = {
        "name": "main",
        "state": {"waiting": {"reason": "RunContainerError", "message": "unresolvable CDI devices"}},
    }
    pod = {
        "refused": {**pod, "status": {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "rpc error"}},
        "crashed": objects.ended(pod, NOW - 10),
        "stuck": {**pod, "status": {"phase": "Pending", "containerStatuses": [stuck]}},
        "unplaced": objects.waiting_pod("default/some-pod", NOW - 900, GPU),
    }[fate]
    pod["metadata"]["labels"] = dict([TEST_LABEL] * is_ours)
    world.put(pod)
    assert bool(world.findings) != is_ours
