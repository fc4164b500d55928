"""`devconsole history`, and what a verdict says of a node's earlier faults."""

import json
import shutil
import time
from pathlib import Path

import pytest

from console.history import cache_folder, load_past
from console.model.observations import ActionStep
from console.recording import library
from console.sources.demo import objects
from console.views.briefing import of_finding
from tests.command import devconsole
from tests.recording.staging import Stage
from tests.world import DAY, GPU

NOW = int(time.time())
FIXTURES = Path(__file__).parents[1] / "fixtures"


def machine(name, healthy, born=NOW - 90 * DAY):
    node = objects.node(name, born, {GPU: (8, healthy)}, {})
    node["metadata"]["uid"] = f"{name}-{born}"
    return node


def run(days_ago, *moments):
    """Records a run, with ten minutes for each list of nodes."""
    start = NOW - days_ago * DAY
    stage = Stage(library.new_path("prod", start), "prod", start)
    stage.sources_are("live")
    for nodes in moments:
        stage.put(*nodes)
        for _ in range(10):
            stage.tick(60)
    return stage


def history(*args):
    done = devconsole("history", "-o", "json", *args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def faults(*args):
    return [(each["node"], len(each["faults"])) for each in history(*args)["nodes"]]


def test_the_worst_offender_comes_first_and_the_recorded_time_is_said():
    run(40, [machine("a", 7)], [machine("a", 8)]).close()
    run(9, [machine("a", 7), machine("b", 7)], [machine("a", 8), machine("b", 8)], [machine("b", 7)]).close()
    assert (faults(), faults("--since", "60d"), faults("a")) == ([("b", 2), ("a", 1)], [("b", 2), ("a", 2)], [("a", 1)])
    assert history()["recorded"] == [{"context": "prod", "seconds": 1800}]
    assert "Recordings cover 30m of the last 30d" in devconsole("history").stdout


def test_a_fault_that_several_runs_saw_counts_once_unless_a_run_between_saw_the_node_well():
    for days_ago in (9, 8):
        run(days_ago, [machine("a", 7)]).close()
    assert faults() == [("a", 1)]
    run(7, [machine("a", 8)]).close()
    run(6, [machine("a", 7)]).close()
    assert faults() == [("a", 2)]


def test_the_verdict_counts_earlier_faults_but_not_those_of_another_machine_with_the_name():
    run(9, [machine("a", 7)], [machine("a", 8)], [machine("a", 7)], [machine("a", 8)]).close()
    said = []
    for born in (NOW - 90 * DAY, NOW - 5 * DAY):
        past = load_past()[0]
        stage = run(2 - len(said), [machine("a", 7, born)])
        stage.session.past = past
        said.append(of_finding(stage.session, *stage.session.diagnosis.findings()).recurrence)
        stage.close()
    assert said == ["third fault in 30 days", ""]
    assert [(each["replaced"], len(each["faults"])) for each in history("a")["nodes"]] == [(False, 1), (True, 3)]


@pytest.mark.parametrize(("second", "said"), [("0000:05:00", ", the same GPU"), ("0000:06:00", "")])
def test_the_verdict_says_whether_the_same_gpu_has_failed_before(second, said):
    def with_xid(pci):
        node = machine("a", 8)
        message = f"ErrorCode:79 PCI:{pci} GPU has fallen off the bus Recommended Action=RESTART_BM"
        node["status"]["conditions"].append(
            {"type": "SysLogsXIDError", "status": "True", "reason": "SysLogsXIDErrorIsNotHealthy", "message": message}
        )
        return node

    stage = run(1, [with_xid("0000:05:00")], [machine("a", 8)], [with_xid(second)])
    assert of_finding(stage.session, *stage.session.diagnosis.findings()).recurrence == f"second fault in 30 days{said}"
    stage.close()


def test_a_cache_that_is_deleted_or_damaged_is_rebuilt_and_a_broken_recording_is_named():
    stage = run(9, [machine("a", 7)])
    stage.observe(ActionStep("1", "cordon", "sre", "outcome", "Cordoned.", ("a",), outcome="verified"))
    stage.close()
    first = history()["nodes"]
    assert [each["verb"] for each in first[0]["actions"]] == ["cordon"]
    (cached,) = cache_folder().iterdir()
    cached.write_text("{")
    assert history()["nodes"] == first
    shutil.rmtree(cache_folder())
    library.new_path("broken", NOW).write_text("not a recording")
    again = history()
    assert (again["nodes"], "broken" in again["warnings"][0]) == (first, True)


def test_the_faults_in_the_recordings_of_earlier_releases_are_found():
    library.folder().mkdir(parents=True)
    for name in ("format-1.jsonl.zst", "format-1-later-fields.jsonl.zst"):
        shutil.copy(FIXTURES / name, library.folder())
    found = history("--since", "36500d")
    codes = {fault["code"] for each in found["nodes"] for fault in each["faults"]}
    assert codes >= {"plugin-not-registered", "devices-unhealthy", "driver-stack-down"}
    assert (found["warnings"], len(list(cache_folder().iterdir()))) == ([], 2)
