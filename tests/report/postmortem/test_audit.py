"""Actions that were taken in another shell while a recording was made."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from console.actions.journal import audit_path
from console.model.observations import Gone
from console.model.workloads import Pod
from console.recording.zstd import zstd
from tests.actions.scene import GPU, add_node, add_pod
from tests.cluster import until
from tests.command import devconsole
from tests.recording.test_commands import recording_to
from tests.report.postmortem.stage import KVM, Stage, at, node, plugin, step


def audit_line(seconds, action, context="prod"):
    return json.dumps({"format": 1, "at": at(seconds), "context": context, **msgspec.to_builtins(action)})


def write_audit_log(*lines):
    audit_path().parent.mkdir(parents=True, exist_ok=True)
    audit_path().write_text("\n".join(lines))


def test_a_report_has_the_audited_actions_of_its_context_and_time_once(tmp_path):
    stage = Stage(tmp_path, node("a", 110), plugin("a"))
    stage.lose("a", 100)
    stage.mend("a", 400)
    stage.end(500)
    lines = [
        audit_line(-50, step("drain", ("a",))),
        audit_line(10, step("drain", ("a",), "verified")),
        audit_line(150, step("evict", ("a",)), context="staging"),
        audit_line(160, step("evict", ("of-another-cluster",))),
        '{"format":1,"at":"20',
        audit_line(200, step("cordon", ("a",))),
        audit_line(201, step("cordon", ("a",), "verified")),
        audit_line(400, step("restart", ("a",))),
        audit_line(600, step("uncordon", ("a",))),
    ]
    write_audit_log(*lines)

    done = devconsole("report", stage.path, "-o", "json")
    (incident,) = json.loads(done.stdout)["incidents"]
    assert [(each["verb"], each["outcome"]) for each in incident["actions"]] == [
        ("cordon", "verified"),
        ("restart", "verified"),
    ]
    assert incident["times"]["acted"] == at(200)
    assert "1 action" in done.stderr


@pytest.mark.parametrize("is_marked", [True, False], ids=["this release", "an earlier release"])
def test_the_report_of_an_anonymized_export_takes_nothing_from_the_audit_log(tmp_path, is_marked):
    # The context and this node keep their names, which are public words.
    stage = Stage(tmp_path, replace(node("gpu", 110), uid="6b1f02c4-52a1-4c0e-9d3b-0a5e7c1f88d2"), context="default")
    stage.end(500)
    cordon = replace(step("cordon", ("gpu", "wombat-7")), lines=("Reason", "  ticket HW-4411"))
    write_audit_log(audit_line(200, cordon, context="default"))
    assert "HW-4411" in devconsole("report", stage.path, "-o", "json").stdout

    export = tmp_path / "export.jsonl.zst"
    assert devconsole("export", stage.path, export, "--anonymize").returncode == 0
    if not is_marked:
        with zstd.open(export) as file:
            text = file.read()
        assert b',"anonymized":true' in text
        export.write_bytes(zstd.compress(text.replace(b',"anonymized":true', b"")))
    printed = devconsole("report", export, "-o", "json").stdout
    assert (json.loads(printed)["context"], json.loads(printed)["actions"]) == ("default", [])
    assert not any(word in printed for word in ("HW-4411", "wombat", "dana"))


@pytest.mark.parametrize(
    ("outcome", "lines", "evicted"),
    [
        ("timed-out", ("Evicted vms/held.",), ["vms/held"]),
        ("timed-out", (), ["vms/left"]),
        (None, (), ["vms/left"]),
        ("verified", (), ["vms/held", "vms/left"]),
    ],
)
def test_the_evictions_of_another_run_are_those_it_lists_or_else_those_that_were_seen(
    tmp_path, outcome, lines, evicted
):
    pods = [
        Pod(name=name, namespace="vms", uid=name, node="a", owner_kind="Job", workload="build", requests={KVM: 1})
        for name in ("left", "held", "unplanned")
    ]
    stage = Stage(tmp_path, node("a", 110), plugin("a"), *pods)
    stage.lose("a", 100)
    stage.at(200.5, Gone("pod", "vms/left"), Gone("pod", "vms/unplanned"))
    stage.end(500)
    plan = (
        "In the way",
        "  evict vms/held: its budget allows none",
        "Pods",
        "  evict vms/left",
        "  skip  vms/unplanned",
    )
    ending = [audit_line(260, replace(step("drain", ("a",), outcome), lines=lines))] if outcome else []
    write_audit_log(audit_line(200, replace(step("drain", ("a",)), lines=plan)), *ending)

    (incident,) = json.loads(devconsole("report", stage.path, "-o", "json").stdout)["incidents"]
    assert sorted(each["pod"] for each in incident["impact"]["evictedPods"]) == evicted
    assert [(job["name"], job["evictedPods"]) for job in incident["impact"]["jobs"]] == [("build", len(evicted))]


def test_an_eviction_from_another_shell_counts_as_ours(api, tmp_path):
    for name in ("gpu-1", "gpu-2"):
        add_node(api, name, {GPU: 8})
        add_pod(api, f"train-on-{name}", name, devices={GPU: 1})
    path = tmp_path / "run.jsonl.zst"
    with recording_to(path, api, "watched") as process:
        assert devconsole("evict", "default/train-on-gpu-1", "--yes", cluster=api).returncode == 0
        process.terminate()
        until(lambda: process.poll() is not None)
    impact = json.loads(devconsole("report", path, "-o", "json").stdout)["impact"]
    assert [(each["pod"], each["node"]) for each in impact["evictedPods"]] == [("default/train-on-gpu-1", "gpu-1")]
    assert [job["evictedPods"] for job in impact["jobs"]] == [1]
