"""`check` never calls a cluster sound that it has not judged, and prints no command that could hit another."""

import json
import shlex

import pytest
from msgspec.structs import replace

from console.diagnosis import engine
from console.model.observations import FindingChange, SourceStatus
from console.report.check import exit_code
from console.sources.demo import objects
from console.text.phrases import timestamp
from console.views.blind_spots import progress
from tests.actions.scene import READER, add_node, grant_printed_roles
from tests.command import devconsole
from tests.recording.staging import START, Stage
from tests.world import GPU, LONG_AGO, NOW, World


def checked(*args):
    done = devconsole("check", "-o", "json", "--from", *args)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture
def recording(tmp_path):
    stage = Stage(tmp_path / "run")
    stage.sources_are("live")
    stage.put(*(objects.node(pool, LONG_AGO, {GPU: (8, well)}, {"pool": pool}) for pool, well in (("a", 8), ("b", 6))))
    stage.tick(60)
    (finding,) = stage.session.diagnosis.findings()
    stage.observe(FindingChange("changed", replace(finding, since=1e300)))
    return stage.close()


@pytest.mark.parametrize(("counts", "code"), [("8/6", 1), ("8/8", 3)])
def test_a_rule_that_raises_closes_nothing_and_is_no_all_clear(monkeypatch, counts, code):
    world = World()
    world.node({GPU: counts})
    monkeypatch.setattr(engine, "diagnose_node", lambda *_: 1 / 0)
    world.node({GPU: counts}, {"changed": "yes"})
    assert exit_code(world.session) == code
    assert "closed" not in [getattr(moment.story, "change", "") for moment in world.session.timeline]


def healthy_dump(folder):
    pods = [
        objects.pod("kube-system/nvidia-device-plugin-x7k2p", "node-1", LONG_AGO, objects.plugin_spec(), "DaemonSet"),
        objects.pod("research/train", "node-1", LONG_AGO, objects.workload_spec({GPU: 1})),
    ]
    (folder / "nodes.json").write_text(json.dumps(objects.node("node-1", LONG_AGO, {GPU: (8, 8)}, {})))
    (folder / "pods.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))


def test_a_dump_without_leases_fails_only_under_strict(tmp_path):
    healthy_dump(tmp_path)
    (code, result), (strict_code, _) = checked(tmp_path), checked(tmp_path, "--strict")
    assert (code, strict_code, result["unseen"], "leases" in result["unjudged"][0]) == (0, 3, [], True)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda folder: (folder / "pods.json").unlink(), "Not read in full: pods"),
        (lambda folder: (folder / "nodes.json").unlink(), "nodes"),
        (lambda folder: (folder / "more.json").write_text('{"apiVersion": "v1", "kind": "List", "items": [{'), "cut"),
    ],
)
def test_a_dump_that_lacks_a_part_is_no_all_clear_and_one_line_says_why(tmp_path, damage, why):
    healthy_dump(tmp_path)
    damage(tmp_path)
    done = devconsole("check", "--from", tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, why in line) == (3, True)


def test_a_row_that_lacks_data_is_no_all_clear_and_a_zero_that_nobody_needs_is():
    world = World()
    node = world.node({GPU: "8/8", "acme.example/old": "0/0"})
    assert (world.row("acme.example/old").status, exit_code(world.session)) == ("unknown", 0)
    assert exit_code(world.session, strict=True) == 3
    blind = {"type": "AcceleratedHardwareReady", "status": "False", "reason": "DCGMError", "message": "no connection"}
    world.with_status(node, conditions=[*node["status"]["conditions"], blind])
    assert (world.row(GPU).status, exit_code(world.session)) == ("unknown", 3)


def test_a_check_that_could_not_do_what_was_asked_exits_3(api):
    add_node(api, "gpu-1", {GPU: 8}, {"pool": "gpu"})
    grant_printed_roles(api)
    api.kubectl("create", "clusterrole", "narrow", "--verb=get,list,watch", "--resource=nodes,pods,leases")
    api.kubectl("create", "clusterrolebinding", "narrow", "--clusterrole=narrow", "--user=narrow")
    assert devconsole("check", READER, "-l", "pool=gpu", cluster=api).returncode == 0
    for flags, why in (
        (["--as=narrow"], "Not read in full"),
        (["-l", "pool=gup"], "No node matches"),
        (["-n", "default"], "Not read in full: pods"),
        ([READER, "--probe", "gpu-1"], "No probe on gpu-1"),
    ):
        done = devconsole("check", *flags, cluster=api)
        assert (done.returncode, why in done.stderr.splitlines()[-1]) == (3, True), flags


def test_a_selector_works_on_a_recording_and_warns_if_it_matches_nothing(recording):
    assert [checked(recording, "-l", f"pool={pool}")[0] for pool in "abc"] == [0, 1, 3]
    assert checked(recording, "-l", "pool=c")[1]["warnings"] == ["No node matches -l pool=c."]


@pytest.mark.parametrize(("at", "warnings"), [(START + 30, 0), (START - 600, 1), (START + 600, 1)])
def test_a_time_outside_a_recording_is_warned_of(recording, at, warnings):
    code, result = checked(recording, "-l", "pool=a", "--at", timestamp(at))
    assert (len(result["warnings"]), code) == (warnings, 3 if warnings else 0)


@pytest.mark.parametrize("output", ["md", "html", "json"])
def test_an_absurd_time_in_a_recording_is_no_crash(recording, output):
    done = devconsole("report", recording, "-o", output)
    assert (done.returncode, done.stderr) == (0, "")


def printed_command(done):
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("Run "))
    return shlex.split(line)[2:]


def test_a_command_from_a_recording_fails_until_it_is_given_a_context(recording, shared_api):
    done = devconsole(*printed_command(devconsole("check", "--from", recording)), "--yes", cluster=shared_api)
    assert (done.returncode, "PUT-THE-CONTEXT-HERE" in done.stderr) == (2, True)


def test_a_command_from_a_cluster_carries_its_kubeconfig_context_and_user(shared_api):
    status = {"capacity": {GPU: "8"}, "allocatable": {GPU: "6"}}
    shared_api.request("POST", "/api/v1/nodes", {"metadata": {"name": "gpu-1"}, "status": status})
    flags = ["--context=test", f"--kubeconfig={shared_api.kubeconfig}", "--as=ana", "--as-group=system:masters"]
    command = printed_command(devconsole("check", *flags))
    assert command == [*flags, "cordon", "gpu-1"]
    assert devconsole(*command, "--yes").returncode == 0


def test_an_exporters_saved_page_is_read_from_a_dump(tmp_path):
    nodes = [objects.node(name, NOW, {GPU: (8, 8)}, {}) for name in ("gpu-1", "gpu-2")]
    (tmp_path / "nodes.json").write_text(json.dumps(nodes))
    (tmp_path / "gpu-2.metrics").write_text('DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="5"} 1\n')
    (finding,) = checked(tmp_path, "--at", timestamp(NOW + 3600))[1]["findings"]
    assert (finding["nodes"], finding["hardware"][0]["index"], finding["hardware"][0]["repair"]) == (
        ["gpu-2"],
        "5",
        "support",
    )


def test_a_list_that_takes_long_is_reported_as_it_goes():
    world = World()
    world.session.observe(SourceStatus("pods", "syncing"))
    world.node({GPU: "8/8"})
    assert progress(world.session) == "Loading pods: 1 node and 0 pods so far"
    world.session.observe(SourceStatus("pods", "live"))
    assert progress(world.session) == ""
