"""Which findings make one incident, and what each incident is given."""

import json
import random
from itertools import islice, product
from pathlib import Path

import pytest
from msgspec.structs import replace

from console.config import load_profiles
from console.model.findings import Account, Cause, Finding, RecentChange, Workload
from console.model.nodes import Node
from console.model.observations import Gone, Note
from console.model.workloads import Job, Pod
from console.recording.reader import Recording
from console.report.postmortem import render_postmortem
from tests.report.postmortem.stage import KVM, START, Stage, at, kubelet_start, node, plugin, step, waiting

GPU = "nvidia.com/gpu"
HOUR = 3600
TWO_PAGES = 120
"""Lines."""


@pytest.fixture
def stage(tmp_path: Path) -> Stage:
    return Stage(tmp_path, *(each for name in "abc" for each in (node(name, 110), plugin(name, suffix=f"{name}7k2p"))))


def found(identity: str, *nodes: str, resource: str = GPU, **more: object) -> Finding:
    finding = Finding(id=identity, code=identity.partition("/")[0], severity="warning", title=identity, nodes=nodes)
    return replace(finding, resources=(resource,) if nodes else (), **more)


def grouped(stage: Stage, *shown: tuple[float, float, Finding]) -> list[list[str]]:
    changes = [(start, "opened", finding) for start, _, finding in shown]
    changes += [(end, "closed", finding) for _, end, finding in shown]
    for seconds, change, finding in sorted(changes, key=lambda each: each[0]):
        stage.show(seconds, finding, change)
    return [each["findings"] for each in stage.end(24 * HOUR)["incidents"]]


def times(incident: dict) -> list[str | None]:
    return [incident["times"][name] for name in ("began", "detected", "acted", "recovered")]


def test_three_overlapping_faults_are_three_incidents_with_their_own_times(stage: Stage) -> None:
    webhook = found("webhook-down/virt/api", since=START + 280)
    stage.lose("a", 100)
    stage.at(200, node("b", 110, 100))
    stage.show(300, webhook)
    stage.mend("a", 450)
    stage.at(920, node("b", 110))
    report = stage.end(1000)

    assert [times(each) for each in report["incidents"]] == [
        [at(100), at(130), at(450), at(460)],
        [at(200), at(200), None, at(920)],
        [at(280), at(300), None, None],
    ]
    assert [each["impact"]["nodes"] for each in report["incidents"]] == [["a"], ["b"], []]
    hours = [lost["deviceHours"] for each in report["incidents"] for lost in each["impact"]["resources"]]
    assert (hours, report["impact"]["resources"][0]["deviceHours"]) == ([11, 2], 13)
    assert times(report) == [at(100), at(130), at(450), None]
    table = [line for line in stage.report("md").split("\n## ")[0].splitlines() if line.startswith("|")]
    assert [[cell.strip() for cell in line.split("|")[3:6]] for line in table[2:]] == [
        ["03:01:40Z", "03:07:40Z", "6m"],
        ["03:03:20Z", "03:15:20Z", "12m"],
        ["03:04:40Z", "still open", ""],
    ]


def test_a_plugin_that_passes_through_two_codes_is_one_incident_named_for_the_lower(stage: Stage) -> None:
    stage.at(100, node("a", 110, 0))
    stage.at(130)
    stage.lose("a", 200)
    stage.mend("a", 550)
    (incident,) = stage.end(600)["incidents"]
    assert [each.partition("/")[0] for each in incident["findings"]] == ["plugin-not-registered", "devices-unhealthy"]
    assert times(incident) == [at(100), at(130), at(550), at(560)]


def test_a_total_loss_that_follows_a_partial_one_is_not_its_root_and_has_its_own_time(stage: Stage) -> None:
    stage.at(100, node("a", 110, 74))
    stage.lose("a", 300)
    (later,) = stage.session.diagnosis.findings()
    assert (later.since, stage.session.diagnosis.devices["a", KVM].was) == (START + 300, 74)
    (incident,) = stage.end(600)["incidents"]
    assert [each.partition("/")[0] for each in incident["findings"]] == ["devices-unhealthy", "plugin-not-registered"]


def test_a_finding_that_two_faults_share_does_not_join_them(stage: Stage) -> None:
    stage.at(100, node("b", 110, 100))
    stage.at(200, node("a", 110, 0))
    stage.at(230)
    stage.lose("a", 300)
    stage.mend("a", 550)
    lasting, mended = stage.end(2000)["incidents"]
    assert (lasting["impact"]["nodes"], times(lasting)) == (["b"], [at(100), at(100), None, None])
    assert (mended["impact"]["nodes"], times(mended)) == (["a"], [at(200), at(230), at(550), at(560)])
    assert lasting["title"].endswith(" on b")
    assert "10 of 110" in lasting["rootCause"]["detail"]


def test_a_node_that_recovers_at_the_first_stage_stays_with_the_others(stage: Stage) -> None:
    stage.at(100, *(node(name, 110, 74) for name in "abc"))
    stage.at(150, node("c", 110))
    stage.at(200, *(each for name in "ab" for each in (kubelet_start(name, 200), node(name, 0))))
    stage.at(230)
    (incident,) = stage.end(300)["incidents"]
    assert incident["impact"]["nodes"] == ["a", "b", "c"]


@pytest.mark.parametrize(("again", "incidents"), [(600, 1), (3 * HOUR, 2)])
def test_a_fault_that_comes_back_much_later_is_a_new_incident(stage: Stage, again: float, incidents: int) -> None:
    for start in (100, again):
        stage.at(start, node("a", 110, 100))
        stage.at(start + 360, node("a", 110))
    report = stage.end(4 * HOUR)
    assert len(report["incidents"]) == incidents
    assert report["incidents"][-1]["times"]["recovered"] == at(again + 360)
    assert report["title"].endswith("and 1 other finding")


def test_devices_that_fail_hours_apart_are_two_incidents_under_one_open_finding(stage: Stage) -> None:
    stage.at(100, node("a", 110, 100))
    stage.at(5 * HOUR, node("b", 110, 90))
    stage.at(6 * HOUR, node("b", 110))
    report = stage.end(7 * HOUR)
    first, second = report["incidents"]
    assert (len(report["causes"]), first["times"]["recovered"]) == (1, None)
    assert times(second) == [at(5 * HOUR), at(5 * HOUR), None, at(6 * HOUR)]
    assert "10 of 110" not in json.dumps(second)


ROLLOUT = (RecentChange(START, "DaemonSet gpu/driver went from v1 to v2"),)
TRAINING = (Workload("JobSet", "ml", "train", 2, 16, waiting=2),)


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        (found("driver-stack-down/x", "a"), found("admission-failures/none-healthy", "a")),
        (found("driver-stack-down/x", "a", workloads=TRAINING), found("pods-waiting/x/idle", workloads=TRAINING)),
        (found("driver-stack-down/x", "a", changes=ROLLOUT), found("plugin-down/x", "b", changes=ROLLOUT)),
        (found("webhook-down/x", objects=("Service v/api",)), found("deletion-stuck/x", objects=("Service v/api",))),
    ],
)
def test_an_effect_joins_its_cause(stage: Stage, cause: Finding, effect: Finding) -> None:
    assert grouped(stage, (100, 900, cause), (500, 1000, effect)) == [[cause.id, effect.id]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (found("driver-stack-down/x", "a"), found("plugin-down/x", "b")),
        (found("driver-stack-down/x", "a"), found("plugin-down/x", "a", resource="intel.com/vf")),
        (found("driver-stack-down/x", "a", workloads=TRAINING), found("hardware-fault/x", "b", workloads=TRAINING)),
        (found("driver-stack-down/x", "a", changes=ROLLOUT), found("hardware-fault/x", "b", changes=ROLLOUT)),
        (found("driver-stack-down/x", "a"), found("pods-waiting/x/idle", workloads=TRAINING)),
        (found("webhook-down/x", objects=("Service v/api",)), found("deletion-stuck/x", objects=("Service w/api",))),
    ],
)
def test_unrelated_faults_at_one_time_stay_apart(stage: Stage, one: Finding, other: Finding) -> None:
    assert sorted(grouped(stage, (100, 900, one), (500, 1000, other))) == sorted([[one.id], [other.id]])


def test_a_not_ready_node_does_not_join_the_faults_of_its_two_plugins(stage: Stage) -> None:
    gpu, vf = found("hardware-fault/x", "a"), found("plugin-down/x", "a", resource="intel.com/vf")
    down = replace(found("node-not-ready", "a"), resources=(GPU, "intel.com/vf"))
    assert len(grouped(stage, (100, 500, gpu), (500, 600, down), (600, 900, vf))) == 2


def test_info_alone_is_no_incident(stage: Stage) -> None:
    assert grouped(stage, (100, 900, found("maintenance/x", "a", severity="info"))) == []


def test_the_root_cause_is_as_it_was_before_the_remedy(stage: Stage) -> None:
    fault = found("plugin-down/x", "a", account=Account("It crashes.", Cause("Pod gpu/plugin", "no NVML")))
    stage.show(100, fault)
    stage.at(200, step("restart", ("a",)))
    stage.show(210, replace(fault, account=Account("It has no pod.")), "changed")
    (incident,) = stage.end(300)["incidents"]
    assert incident["rootCause"]["detail"] == "It crashes."
    assert '"no NVML"' in stage.report("md").split("## Root cause")[0]


def test_notes_and_actions_go_to_the_incident_that_they_are_about(stage: Stage) -> None:
    stage.show(100, found("config-stale/gpu", "a"))
    stage.at(110, Note("sre", "Paged."))
    stage.show(120, found("config-stale/vf", "a", "b", resource="intel.com/vf"))
    stage.at(130, Note("sre", "Looking at b."), Note("sre", "Handing over."))
    stage.at(140, step("restart", ("a",)), step("restart", ("a",), "verified", "intel.com/vf went from 0/0 to 8/8."))
    stage.at(150, step("cordon", ("c",)), step("cordon", ("c",), "verified"))
    report = stage.end(200)
    gpu, vf = report["incidents"]
    assert [[note["text"] for note in each["notes"]] for each in (gpu, vf)] == [["Paged."], ["Looking at b."]]
    assert (gpu["times"]["acted"], vf["times"]["acted"]) == (None, at(140))
    assert (len(gpu["actions"]), len(vf["actions"]), len(report["actions"])) == (0, 1, 2)
    assert "2 actions" in report["summary"]
    assert "Handing over." in stage.report("md").split("## Other notes and actions")[1]


def running(name: str, on: str, job: str) -> Pod:
    return replace(waiting(name), node=on, phase="Running", message="", job=Job("JobSet", job))


def test_our_own_evictions_count_against_their_jobs(stage: Stage) -> None:
    stage.at(10, running("t-0", "a", "train"), running("t-1", "a", "train"), running("s-0", "a", "serve"))
    stage.at(100, node("a", 110, 100))
    drain = step("drain", ("a",))
    stage.at(200, drain)
    for name in ("t-0", "t-1"):
        stage.at(210, Gone("pod", f"vms/{name}"), replace(drain, stage="progress", text=f"Evicted vms/{name}."))
    stage.at(
        220, replace(drain, stage="progress", text="vms/s-0 must wait: a budget."), step("drain", ("a",), "failed")
    )
    (incident,) = stage.end(300)["incidents"]
    assert [(job["name"], job["evictedPods"]) for job in incident["impact"]["jobs"]] == [("train", 2), ("serve", 0)]
    assert [each["pod"] for each in incident["impact"]["evictedPods"]] == ["vms/t-0", "vms/t-1"]


def test_a_pod_counts_as_starved_although_the_finding_closed_before_naming_it(stage: Stage) -> None:
    fault = found("plugin-down/x", "a", resource=KVM)
    stage.at(50, replace(waiting("queued"), job=Job("VMI", "queued")))
    stage.at(100, kubelet_start("a", 100), node("a", 0))
    stage.at(105, replace(waiting("vm"), job=Job("VMI", "web")))
    stage.show(110, fault)
    stage.at(115, node("a", 110))
    stage.show(115, fault, "closed")
    (incident,) = stage.end(120)["incidents"]
    assert [each["pod"] for each in incident["impact"]["starvedPods"]] == ["vms/vm"]


def test_a_pod_counts_as_starved_although_a_restart_began_before_the_finding_named_it(stage: Stage) -> None:
    fault = found("plugin-down/x", "a", resource=KVM)
    stage.at(100, kubelet_start("a", 100), node("a", 0))
    stage.at(105, replace(waiting("vm"), job=Job("VMI", "web")))
    stage.show(110, fault)
    stage.at(111, step("restart", ("a",)))
    stage.at(123, node("a", 110), step("restart", ("a",), "verified"))
    stage.show(123, fault, "closed")
    (incident,) = stage.end(130)["incidents"]
    assert [each["pod"] for each in incident["impact"]["starvedPods"]] == ["vms/vm"]


def test_a_node_that_left_has_not_recovered(stage: Stage) -> None:
    stage.lose("a", 100)
    stage.at(460, Gone("node", "a"))
    stage.end(500)
    assert "| Recovered    | node left " in stage.report("md")
    assert "were back" not in stage.report("md")


def test_the_right_count_is_the_one_that_the_finding_gives(tmp_path: Path) -> None:
    short = Node(name="a", created=START - 86400, labels={f"{GPU}.count": "8"}, capacity={GPU: 4}, allocatable={GPU: 4})
    (incident,) = Stage(tmp_path, short).end(HOUR)["incidents"]
    assert "there should be 8" in incident["rootCause"]["detail"]
    (loss,) = incident["impact"]["resources"][0]["losses"]
    assert (loss["expected"], loss["basis"], loss["deviceHours"]) == (8, "configured", 4)


def test_a_recording_of_the_first_release_is_split_too() -> None:
    recording = Recording(Path(__file__).parents[2] / "fixtures/format-1.jsonl.zst")
    incidents = json.loads(render_postmortem(recording, load_profiles(), "json"))["incidents"]
    assert [len(each["findings"]) for each in incidents] == [1] * 5
    assert [each["impact"]["nodes"] for each in incidents if each["times"]["recovered"]] == [
        ["app-node-02", "app-node-05"]
    ]
    (vfs,) = (each["impact"]["resources"][0] for each in incidents if each["impact"]["nodes"] == ["net-02"])
    assert vfs["mostMissing"] == 4


def test_a_busy_incident_on_800_nodes_fits_two_pages(tmp_path: Path) -> None:
    names = [f"ip-10-112-{number // 200}-{number % 200}.eu-central-1.compute.internal" for number in range(800)]
    suffixes = map("".join, islice(product("bcdfghjk", repeat=5), 800))
    plugins = [plugin(name, suffix=suffix) for name, suffix in zip(names, suffixes, strict=True)]
    stage = Stage(tmp_path, *(node(name, 110) for name in names), *plugins)
    for wave in range(8):
        fallen = (each for name in names[wave::8] for each in (kubelet_start(name, 100 + 90 * wave), node(name, 0)))
        stage.at(100 + 90 * wave, *fallen)
    stage.at(900, *(replace(waiting(f"vm-{each}"), job=Job("VMI", f"web-{each}")) for each in range(300)))
    for wave in range(20):
        some = tuple(names[wave::20])
        stage.at(1000 + 90 * wave, Note("sre", f"Wave {wave}."), step("restart", some))
        stage.at(1010 + 90 * wave, *(node(name, 110) for name in some), step("restart", some, "verified"))
    (incident,) = stage.end(3000)["incidents"]
    markdown = stage.report("md")
    assert len(markdown.splitlines()) <= TWO_PAGES
    assert len(markdown) < 8000
    assert incident["title"].endswith("on 800 nodes")
    assert (f"800 nodes lacked {KVM}" in markdown, "of node time" in markdown, "device-hours" in markdown) == (
        True,
        True,
        False,
    )
    starved = [line.split("|")[3] for line in markdown.splitlines() if line.startswith("| VMI") or "other jobs" in line]
    assert sum(map(int, starved)) == len(incident["impact"]["starvedPods"]) == 300
    assert ("20 actions" in markdown, markdown.count(", by dana"), "14 more actions" in markdown) == (True, 6, True)


def test_many_incidents_are_all_counted_and_the_worst_are_told(stage: Stage) -> None:
    for number in range(60):
        stage.show(100 + number, found(f"webhook-down/{number}", severity="critical" if number == 59 else "warning"))
    assert len(stage.end(200)["incidents"]) == 60
    markdown = stage.report("md")
    assert ("48 of the 60 incidents" in markdown, markdown.count("\n## Incident ")) == (True, 12)
    assert "## Incident 60:" in markdown
    assert stage.report("html").count('href="#incident-') == 12


@pytest.mark.parametrize("seed", range(25))
def test_the_incidents_add_up_to_the_whole(stage: Stage, seed: int) -> None:
    chance, now = random.Random(seed), 0
    for _ in range(25):
        now += chance.choice([0, 5, 40, 400, 4000])
        name = chance.choice("abc")
        fall = kubelet_start(name, now), node(name, 0)
        stage.at(now, *chance.choice([fall, [node(name, 110, 70)], [node(name, 110)] * 2, [Gone("node", name)]]))
    report = stage.end(now + 100)

    def losses(*parts: dict) -> list[str]:
        return sorted(str(loss) for part in parts for each in part["impact"]["resources"] for loss in each["losses"])

    def named(*parts: dict) -> set[tuple[str, str]]:
        return {(cause["id"], name) for part in parts for cause in part["causes"] for name in cause["nodes"]}

    assert losses(*report["incidents"]) == losses(report)
    assert named(*report["incidents"]) == named(report) != set()
    assert all(each["title"] in stage.report("md") for each in report["incidents"][:1])


def test_two_plugins_faults_are_not_joined_by_the_kubelet_restart_before_both(stage: Stage) -> None:
    restart = (RecentChange(START + 90, "a had its kubelet restarted"),)
    gpu, kvm = found("plugin-down/nvidia", "a"), found("plugin-not-registered/virt-handler", "a", resource=KVM)
    shown = [(100, 200, replace(each, changes=restart)) for each in (gpu, kvm)]
    assert sorted(grouped(stage, *shown)) == [[gpu.id], [kvm.id]]
