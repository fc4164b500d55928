"""The times and numbers of a report, against what was staged."""

import asyncio
import errno
import json
import os
import time
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.model.observations import Gap, Gone, SourceStatus
from console.model.workloads import Pod
from console.modes.live import Options, agree, open_live
from console.planning.plan import Request
from tests.cluster import NodeCluster, eventually
from tests.command import devconsole
from tests.report.postmortem.stage import KVM, SOURCES, START, Stage, at, kubelet_start, node, plugin, step, waiting


@pytest.fixture
def stage(tmp_path: Path) -> Stage:
    return Stage(tmp_path, node("a", 110), plugin("a"), node("b", 110), plugin("b", suffix="qljsd"))


def impact(report: dict) -> dict:
    (only,) = report["impact"]["resources"]
    return only


def test_an_outage_from_start_to_end(stage: Stage) -> None:
    stage.at(10, waiting("cluster-was-full"))
    stage.at(20, Gone("pod", "vms/cluster-was-full"))
    stage.lose("a", 100)
    stage.at(200, waiting("vm"))
    stage.mend("a", 1890)
    stage.at(1905, replace(waiting("vm"), node="a", message=""))
    report = stage.end(2000)

    assert report["schema"] == 1
    assert report["times"] == {
        "began": at(100),
        "detected": at(130),
        "acted": at(1890),
        "recovered": at(1900),
        "secondsToDetect": 30,
        "secondsToAct": 1760,
        "secondsToRecover": 1800,
    }
    lost = impact(report)
    assert (lost["nodes"], lost["mostMissing"], lost["deviceHours"], lost["atLeast"]) == (["a"], 110, 55, False)
    assert [(pod["pod"], pod["seconds"]) for pod in report["impact"]["starvedPods"]] == [("vms/vm", 1705)]
    assert [cause["code"] for cause in report["causes"]] == ["plugin-not-registered"]
    assert [(each["actor"], each["outcome"]) for each in report["actions"]] == [("dana", "verified")]
    assert report["stillOpen"] == report["gaps"] == report["impact"]["caveats"] == []


@pytest.mark.parametrize("words", ["1 node(s) were unschedulable", "1 node(s) had untolerated taint(s)", ""])
def test_a_pod_waits_until_it_has_a_node_whatever_the_scheduler_says_meanwhile(stage: Stage, words: str) -> None:
    stage.lose("a", 100)
    stage.at(200, waiting("placed"), waiting("stuck"))
    stage.at(300, *(replace(waiting(name), message=words) for name in ("placed", "stuck")))
    stage.at(500, replace(waiting("placed"), node="b", message=""))
    report = stage.end(600)
    assert [(pod["seconds"], pod["until"]) for pod in report["impact"]["starvedPods"]] == [(300, at(500)), (400, None)]
    assert "Still waiting for devices: vms/stuck." in report["stillOpen"]


def test_unhealthy_devices_count_through_more_changes_than_the_state_keeps(stage: Stage) -> None:
    for minute in range(1, 121):
        stage.at(60 * minute, node("a", 110, 100 if minute % 2 else 90))
    stage.at(60 * 121, node("a", 110))
    report = stage.end(8000)
    assert (impact(report)["deviceHours"], impact(report)["mostMissing"]) == (30, 20)
    points = report["series"][0]["points"]
    assert (len(points), points[1]) == (122, {"at": at(60), "capacity": 110, "allocatable": 100})


def test_an_outage_that_passes_through_two_findings_counts_once(stage: Stage) -> None:
    stage.at(100, node("a", 110, 74))
    stage.lose("a", 200)
    stage.mend("a", 550)
    report = stage.end(600)
    assert [cause["code"] for cause in report["causes"]] == ["devices-unhealthy", "plugin-not-registered"]
    assert impact(report)["deviceHours"] == 36 * 100 / 3600 + 110 * 360 / 3600


def test_two_outages_of_one_node_leave_out_the_time_between(stage: Stage) -> None:
    for start in (100, 1000):
        stage.at(start, node("a", 110, 100))
        stage.at(start + 360, node("a", 110))
    assert (impact(report := stage.end(2000))["deviceHours"], len(report["causes"])) == (2, 2)


def test_a_dip_with_no_finding_is_no_loss(stage: Stage) -> None:
    stage.at(100, kubelet_start("a", 100), node("a", 0))
    stage.at(110, node("a", 110))
    report = stage.end(200)
    assert report["causes"] == report["impact"]["resources"] == []
    assert [point["allocatable"] for point in report["series"][0]["points"]] == [220, 110, 220]
    assert "no finding" in stage.report("md")


def test_a_loss_older_than_the_recording_is_measured_by_what_came_back(tmp_path: Path) -> None:
    stage = Stage(tmp_path, node("a", 0), plugin("a"), kubelet_start("a", -600))
    stage.mend("a", 350)
    report = stage.end(400)
    assert (report["times"]["began"], report["times"]["secondsToRecover"]) == (at(-600), 960)
    assert (impact(report)["deviceHours"], impact(report)["atLeast"]) == (11, True)
    assert "time before the recording is not counted" in report["impact"]["caveats"][0]


def test_a_count_that_was_never_seen_is_unknown_and_not_zero(tmp_path: Path) -> None:
    stage = Stage(tmp_path, node("a", 0), plugin("a"))
    stage.at(50, step("restart", ("a",)))
    report = stage.end(60)
    assert impact(report)["deviceHours"] is impact(report)["mostMissing"] is None
    assert report["times"]["began"] is report["times"]["recovered"] is None
    assert report["actions"][0]["outcome"] == "unknown"
    assert len(report["stillOpen"]) == 3
    assert f"1 node lacked {KVM}, for at least" in stage.report("md")


def test_a_node_that_leaves_stops_counting(stage: Stage) -> None:
    stage.lose("a", 100)
    stage.at(460, Gone("node", "a"))
    lost = impact(stage.end(5000))
    assert (lost["deviceHours"], lost["losses"][0]["restored"]) == (11, False)


def test_a_cordon_that_stays_is_still_open(stage: Stage) -> None:
    stage.at(10, step("cordon", ("a",)), replace(node("a", 110), cordoned=True), step("cordon", ("a",), "verified"))
    assert stage.end(20)["stillOpen"] == ["Still cordoned: a."]


@pytest.mark.parametrize("cause", ["stale", "asleep"])
def test_loss_while_we_were_blind_is_marked(cause: str, stage: Stage) -> None:
    stage.lose("a", 100)
    if cause == "stale":
        stage.at(200, *(SourceStatus(name, "stale", "connection refused") for name in SOURCES))
    else:
        stage.at(560, Gap(START + 200, "asleep"))
    stage.at(560, *(SourceStatus(name, "live") for name in SOURCES))
    stage.mend("a", 810)
    report = stage.end(900)
    assert (impact(report)["deviceHours"], impact(report)["deviceHoursInGaps"]) == (22, 11)
    assert [(gap["since"], gap["until"], cause in gap["text"]) for gap in report["gaps"]] == [(at(200), at(560), True)]


def test_counts_survive_a_full_disk(stage: Stage, monkeypatch: pytest.MonkeyPatch) -> None:
    def full(*_: object) -> int:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    stage.recorder.flush()
    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", full)
        stage.lose("a", 100)
        stage.at(150, waiting("vm"))
        stage.recorder.flush()
    stage.recorder.offer_keyframe(START + 150, stage.session.state)
    stage.recorder.flush()
    stage.mend("a", 450)
    report = stage.end(500)
    assert impact(report)["deviceHours"] == 11
    assert [pod["pod"] for pod in report["impact"]["starvedPods"]] == ["vms/vm"]
    assert ["No space left" in gap["text"] for gap in report["gaps"]] == [True]


def test_what_was_forbidden_is_unknown(tmp_path: Path) -> None:
    forbidden = [SourceStatus(name, "forbidden", "needs list") for name in ("nodes", "pods")]
    report = Stage(tmp_path, *forbidden, sources=()).end(60)
    assert report["impact"]["nodes"] is report["impact"]["starvedPods"] is None
    assert "says nothing about devices" in report["summary"]
    assert report["gaps"] == [
        {"since": at(0), "until": None, "text": "The view of nodes and pods was forbidden: needs list."}
    ]


def test_a_cut_recording_says_so(stage: Stage) -> None:
    stage.lose("a", 100)
    stage.recorder.flush()
    stage.mend("a", 200)
    stage.end(300)
    stage.path.write_bytes(stage.path.read_bytes()[:-10])
    report = json.loads(stage.report("json"))
    assert "cut or damaged" in report["gaps"][0]["text"]
    assert (report["times"]["recovered"], impact(report)["atLeast"]) == (None, True)


async def test_a_kubelet_restart_on_a_real_node(node_cluster: NodeCluster, tmp_path: Path) -> None:
    cluster, path = node_cluster, tmp_path / "run.jsonl.zst"
    cluster.add_plugin("virt-handler", KVM, "kubevirt-kvm.sock", 110, namespace="kubevirt")
    cluster.run_pod("running-vm", {KVM: 1})

    async def time_of(counts: tuple[int, int]) -> float:
        await eventually(lambda: cluster.counts(KVM) == counts)
        return time.time()

    options = Options(Config(), load_profiles(), Flags(str(cluster.kubeconfig)), record=True, record_to=path)
    async with open_live(options) as session:
        await session.synced()
        fell, _ = await asyncio.gather(time_of((0, 0)), asyncio.to_thread(cluster.restart, "kubelet"))
        cluster.run_pod("new-vm", {KVM: 1}, wait=False)
        await eventually(lambda: any(finding.alarming for finding in session.diagnosis.findings()))
        shown = time.time()
        plan = await session.planner.plan(Request("restart", (cluster.node,)))
        acted = time.time()
        back, outcome = await asyncio.gather(time_of((110, 110)), session.executor.carry_out(plan, agree))
        assert outcome == "verified"
        await eventually(lambda: session.state.get(Pod, "default/new-vm").node and not session.diagnosis.findings())

    report = json.loads(devconsole("report", path, "-o", "json").stdout)
    for name, staged in {"began": fell, "detected": shown, "acted": acted, "recovered": back}.items():
        assert datetime.fromisoformat(report["times"][name]).timestamp() == pytest.approx(staged, abs=3), name
    assert report["times"]["secondsToRecover"] == pytest.approx(back - fell, abs=2)
    lost = impact(report)
    assert (lost["nodes"], lost["mostMissing"], lost["atLeast"]) == ([cluster.node], 110, False)
    assert lost["deviceHours"] == pytest.approx(110 * (back - fell) / 3600, abs=110 * 2 / 3600)
    assert [pod["pod"] for pod in report["impact"]["starvedPods"]] == ["default/new-vm"]
    assert [cause["code"] for cause in report["causes"]] == ["plugin-not-registered"]
    (action,) = report["actions"]
    assert (action["verb"], action["actor"], action["outcome"]) == ("restart", plan.actor, "verified")
    assert any("Log of" in saved["text"] and saved["lines"] for saved in action["evidence"])
    assert report["stillOpen"] == report["gaps"] == []
