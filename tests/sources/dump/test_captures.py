"""The verdict that each capture's objects allow."""

import json
import shutil
from pathlib import Path

import pytest

from console.config import load_profiles
from console.model.observations import Change
from console.sources.dump import read_dump
from console.sources.kinds import KINDS
from tests.command import devconsole
from tests.sources.dump.saved import (
    CAPTURES,
    GPU,
    KVM,
    VF,
    alarms,
    as_json,
    capture,
    checked,
    device,
    elections,
    finding,
    named,
    of_kind,
    seconds,
    shifted,
    source,
    without,
    write,
)


@pytest.mark.parametrize(
    ("name", "taken", "codes"),
    [
        ("healthy", "03:38:16", []),
        ("unhealthy", "03:38:29", ["devices-unhealthy"]),
        ("vfs-unseen", "03:38:43", []),  # only the host knows of the new VFs
        ("kubelet-restarted", "03:39:19", ["plugin-not-registered"]),
        ("plugin-crashing", "03:40:48", ["plugin-down", "plugin-not-registered"]),
        ("plugin-crashing-6min", "03:46:25", ["plugin-down", "plugin-not-registered"]),
        ("recovered", "03:48:04", []),
        ("teardown-deadlock", "03:45:42", ["deletion-stuck"]),
        (
            "leader-flapping",
            "03:45:42",
            ["devices-unhealthy", "leader-flapping", "plugin-not-registered"],
        ),
    ],
)
def test_verdict_and_time_of_capture(name: str, taken: str, codes: list[str]) -> None:
    result = checked(CAPTURES / name)
    assert alarms(result) == codes
    assert seconds(result["at"]) == pytest.approx(seconds(f"2026-12-25T{taken}Z"), abs=2)
    assert result["warnings"] == []
    assert all(row["socketBasis"] != "observed" for row in result["devices"])
    assert {each["name"] for each in result["sources"]} >= {kind.source for kind in KINDS}


def test_a_plugin_that_outlived_its_kubelet() -> None:
    result = checked(CAPTURES / "kubelet-restarted")
    kvm = device(result, KVM)
    assert (kvm["capacity"], kvm["inUse"], kvm["registration"], kvm["socket"]) == (0, 1, "not-registered", "missing")
    assert device(result, GPU)["status"] == "healthy"
    assert "kubelet-metrics" in {each["source"] for each in finding(result, "plugin-not-registered")["evidence"]}


def test_what_came_before_is_reconstructed() -> None:
    session = read_dump(CAPTURES / "kubelet-restarted", load_profiles())
    changes = [moment.story for moment in session.timeline if isinstance(moment.story, Change)]
    assert session.mode == "dump"
    assert all(change.happened for change in changes)
    assert max(each.happened for each in changes if each.text == "the kubelet started") == seconds(
        "2026-12-25T03:38:58Z"
    )


@pytest.mark.parametrize("lacking", ["nothing", "EndpointSlice", "CustomResourceDefinition"])
def test_the_deadlock_names_every_webhook(lacking: str, tmp_path: Path) -> None:
    result = checked(write(tmp_path, {"all.json": as_json(without(capture("teardown-deadlock"), lacking))}))
    stuck = json.dumps(finding(result, "deletion-stuck"))
    for part in ("instances-mutator", "instances-update-validator", "virt-api-6656c5bfb7-cwcx2", "patch kubevirts."):
        assert part in stuck
    assert source(result, "nodes")["state"] == "not-collected"


def test_a_definition_gives_the_plural(tmp_path: Path) -> None:
    text = as_json(capture("teardown-deadlock")).replace("kubevirts", "kubevirtinstalls")
    result = checked(write(tmp_path, {"all.json": text}))
    assert "patch kubevirtinstalls.kubevirt.io" in json.dumps(finding(result, "deletion-stuck")["steps"])


def test_a_log_named_after_its_pod_explains_the_flapping() -> None:
    assert "Client-side throttling" in finding(checked(CAPTURES / "leader-flapping"), "leader-flapping")["detail"]


@pytest.mark.parametrize(
    ("path", "used"),
    [("nodes/real-1/metrics", True), ("real-1-metrics.txt", True), ("metrics.txt", False), ("real-10.txt", False)],
)
def test_metrics_are_used_only_for_the_node_that_their_path_names(path: str, used: bool, tmp_path: Path) -> None:
    objects = [*capture("healthy"), {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}}]
    write(tmp_path, {"all.json": as_json(objects), path: (CAPTURES / "healthy/kubelet-metrics.txt").read_text()})
    result = checked(tmp_path)
    assert (device(result, VF)["registration"] == "registered") is used
    assert any("name of its node" in warning for warning in result["warnings"]) is not used


@pytest.mark.parametrize("lease", ["kube-scheduler", "real-1"])
def test_one_clock_that_is_ahead_does_not_move_the_time(lease: str, tmp_path: Path) -> None:
    objects = capture("kubelet-restarted")
    spec = named(objects, "Lease", lease)["spec"]
    spec["renewTime"] = shifted(spec["renewTime"], 600)
    result = checked(write(tmp_path, {"all.json": as_json(objects)}))
    assert seconds(result["at"]) == pytest.approx(seconds("2026-12-25T03:39:19Z"), abs=2)
    assert elections(result)["kube-controller-manager"] == "healthy"
    assert alarms(result) == ["plugin-not-registered"]
    assert "ahead of all the others" in result["warnings"][0]


def test_one_dead_leader_does_not_hold_the_time_back(tmp_path: Path) -> None:
    leases = [named(capture("recovered"), "Lease", name) for name in ("kube-scheduler", "kube-controller-manager")]
    leases[1]["spec"]["renewTime"] = shifted(leases[1]["spec"]["renewTime"], -600)
    result = elections(checked(write(tmp_path, {"leases.json": as_json(leases)})))
    assert result["kube-scheduler"] == "healthy"
    assert result["kube-controller-manager"] != "healthy"


def test_a_deletion_in_the_future_does_not_move_the_time(tmp_path: Path) -> None:
    objects = capture("healthy")
    named(objects, "Pod", "trainer")["metadata"]["deletionTimestamp"] = "2026-12-25T05:00:00Z"
    assert checked(write(tmp_path, {"all.json": as_json(objects)}))["at"] == "2026-12-25T03:38:16Z"


def test_a_dump_that_ends_at_the_restart_asks_for_the_time(tmp_path: Path) -> None:
    objects = without(capture("kubelet-restarted"), "Lease")
    for condition in of_kind(objects, "Node")[0]["status"]["conditions"]:
        condition["lastHeartbeatTime"] = "2026-12-25T03:38:59Z"
    write(tmp_path, {"all.json": as_json(objects)})
    assert "--at" in checked(tmp_path)["warnings"][0]
    later = checked(tmp_path, at=seconds("2026-12-25T03:42:00Z"))
    assert (later["at"], alarms(later), later["warnings"]) == ("2026-12-25T03:42:00Z", ["plugin-not-registered"], [])


def test_a_selector_chooses_nodes() -> None:
    assert alarms(checked(CAPTURES / "unhealthy", selector="kubernetes.io/hostname=real-1")) == ["devices-unhealthy"]
    assert checked(CAPTURES / "unhealthy", selector="pool=other")["devices"] == []


def test_the_command(tmp_path: Path) -> None:
    healthy = shutil.copy(CAPTURES / "healthy/objects.json", tmp_path)
    assert devconsole("check", "--from", healthy).returncode == 0
    piped = devconsole("check", "--from", "-", "-o", "json", input=as_json(capture("unhealthy")))
    assert (piped.returncode, alarms(json.loads(piped.stdout))) == (1, ["devices-unhealthy"])
    garbage = devconsole("check", "--from", "-", input="NAME STATUS\nreal-1 Ready\n")
    assert (garbage.returncode, garbage.stdout) == (2, "")
    assert "-o json" in garbage.stderr
