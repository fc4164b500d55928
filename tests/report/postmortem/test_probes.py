"""A finding that only a probe can see, and what the report says when that probe stops."""

import pytest
from msgspec.structs import replace

from console.model.inspections import HostView, PhysicalFunction, ProbeReport
from console.model.nodes import Node
from tests.report.postmortem.stage import START, Stage, at, plugin

VF = "intel.com/sriov_netdevice"


def node(name, devices):
    return Node(name=name, created=START - 86400, capacity={VF: devices}, allocatable={VF: devices})


def probe(stage, seconds, vfs, phase="running", name="a"):
    view = None if phase == "failed" else HostView(functions=(PhysicalFunction("3b:00.0", ("iavf",) * vfs),))
    stage.at(seconds, ProbeReport(START + seconds, phase, view=view, name=name))


@pytest.fixture
def stage(tmp_path):
    """The plugin on `a` advertises VFs that the host does not have, and its count has risen since that was found."""
    pods = [replace(plugin(name), name=f"sriov-device-plugin-{name}", workload="sriov-device-plugin") for name in "ab"]
    stage = Stage(tmp_path, node("a", 4), node("b", 8), *pods)
    probe(stage, 100, vfs=0)
    stage.at(150, node("a", 8))
    probe(stage, 160, vfs=0)
    return stage


@pytest.mark.parametrize("phase", ["ended", "failed"])
def test_a_finding_that_closes_because_its_probe_stopped_is_no_recovery(stage, phase):
    probe(stage, 200, vfs=0, phase=phase)
    stage.at(261)
    (incident,) = stage.end(400)["incidents"]
    assert incident["causes"][0]["closed"]
    assert incident["times"]["recovered"] is incident["causes"][0]["times"]["recovered"] is None
    assert "No repair was seen on a" in incident["summary"]
    assert any("Probe a again" in line for line in incident["stillOpen"])
    assert "were back" not in stage.report("md")


def test_a_repair_of_one_node_does_not_speak_for_another_whose_probe_stopped(stage):
    probe(stage, 170, vfs=0, name="b")
    probe(stage, 200, vfs=0, phase="failed")
    probe(stage, 300, vfs=8, name="b")
    assert "No repair was seen on a:" in stage.end(400)["summary"]


def test_a_repair_that_the_probe_saw_is_a_recovery(stage):
    probe(stage, 190, vfs=8)
    probe(stage, 200, vfs=8, phase="ended")
    report = stage.end(400)
    assert report["times"]["recovered"]
    assert report["stillOpen"] == []


def test_counts_that_return_after_the_probe_stopped_are_a_recovery(tmp_path):
    pod = replace(plugin("a"), name="sriov-device-plugin-a", workload="sriov-device-plugin")
    stage = Stage(tmp_path, node("a", 4), pod)
    probe(stage, 100, vfs=8)
    probe(stage, 200, vfs=8, phase="failed")
    stage.at(300, node("a", 8))
    assert stage.end(400)["times"]["recovered"] == at(300)
