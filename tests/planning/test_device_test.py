"""What a test pod asks for, and when no pod may be started."""

import pytest
from msgspec.structs import replace

from console.model.nodes import Node
from console.planning.device_test import PriorityClass, Setting, plan_tests
from console.planning.facts import Facts, Resident
from console.planning.plan import Request
from console.profiles.device_tests import OwnCommand
from console.sources.demo import objects
from tests.world import GPU, NOW, World, record_of

SETTING = Setting("default", "python", {}, [], [], [], ())


def plan(*holders, labels=None, cordoned=False, own=None, **setting):
    world = World()
    world.marked(world.node({GPU: "8/8"}, labels), unschedulable=cordoned)
    plugin = Resident(record_of(world.plugin("nvidia-device-plugin")), runtime_class="of-the-plugin")
    node, rows = world.session.state.get(Node, "node-1"), world.session.diagnosis.devices_on("node-1")
    facts = Facts(at=NOW, kubectl=("kubectl",), node=node, devices=rows, residents=(plugin, *map(Resident, holders)))
    (task,) = plan_tests(Request("test", ("node-1",), own=own or OwnCommand()), facts, SETTING._replace(**setting))
    return task


def job(amount=1, **spec):
    return record_of(objects.pod("ml/train", "node-1", NOW, objects.workload_spec({GPU: amount}) | spec))


def test_the_pod_asks_for_what_is_free_and_for_one_of_shared_gpus():
    assert plan(job(3)).order.amount == 5
    assert plan(replace(job(3), phase="Failed")).order.amount == 8
    assert plan(labels={"nvidia.com/gpu.sharing-strategy": "time-slicing"}).order.amount == 1
    assert plan(job(8)).method == "skip"


def test_the_runtime_class_is_that_of_the_nearest_pod_that_works():
    far = [job(runtimeClassName="far")]
    assert plan(job(runtimeClassName="near"), working=far).order.runtime_class == "near"
    assert plan(working=far).order.runtime_class == "far"
    assert plan().order.runtime_class == "of-the-plugin"


@pytest.mark.parametrize("setting", [{"priority_classes": None}, {"working": [job(schedulerName="volcano")]}])
def test_a_pod_that_could_race_or_preempt_a_job_needs_a_cordon(setting):
    assert (plan(**setting).method, plan(cordoned=True, **setting).method) == ("skip", "test")


@pytest.mark.parametrize(
    ("classes", "chosen"),
    [
        ([("high", 1000, True, False)], ""),
        ([("usual", 100, True, True), ("low", 10, True, False)], "low"),
        ([("spot", -10, True, False), ("polite", 50, False, False)], "spot"),
        ([("usual", 10, True, True), ("polite", 50, False, False)], "polite"),
    ],
)
def test_the_pod_takes_a_priority_that_preempts_nobody(classes, chosen):
    assert plan(priority_classes=[PriorityClass(*each) for each in classes]).order.priority_class == chosen


def test_the_command_line_outranks_the_configured_command():
    commands = {"nvidia.com/*": OwnCommand("dcgm", ("dcgmi", "diag"))}
    orders = [plan(own=own, commands=commands).order for own in (None, OwnCommand("", ("nccl",)), OwnCommand("mine"))]
    assert [(each.image, each.command) for each in orders] == [
        ("dcgm", ("dcgmi", "diag")),
        ("dcgm", ("nccl",)),
        ("mine", ()),
    ]
