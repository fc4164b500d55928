"""`record` and `sessions`, through the real command."""

import base64
import json
import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from console.model.nodes import Node
from console.model.observations import Gap
from console.recording import library
from console.recording.reader import Recording
from console.sources.demo import objects
from tests.cluster import until
from tests.command import PROGRAM, devconsole, environment
from tests.recording.staging import START, Stage

DAY = 86400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl.zst"


def has_node(path, name):
    if not path.exists() or not path.stat().st_size:
        return False
    return any(isinstance(entry.record, Node) and entry.record.name == name for entry in Recording(path).entries())


def add_node(api, name):
    api.request("POST", "/api/v1/nodes", {"metadata": {"name": name}})


@contextmanager
def recording_to(path, api, node):
    """Yields the process, once a new node of that name is in the file."""
    with subprocess.Popen(
        [PROGRAM, "record", path], env=environment(api), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            add_node(api, node)
            until(lambda: has_node(path, node))
            yield process
        finally:
            process.kill()


def fill_the_disk(process, path):
    """Returns the limits that there were."""
    limits = psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE)
    psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
    return limits


def test_record_stops_after_its_duration_and_never_overwrites(shared_api, path):
    done = devconsole("record", path, "--duration", "1s", cluster=shared_api)
    assert (done.returncode, done.stdout) == (0, "")
    recording, content = Recording(path), path.read_bytes()
    assert (recording.header.context, recording.warnings) == ("test", [])

    again = devconsole("record", path, "--duration", "1s", cluster=shared_api)
    assert again.returncode == 2
    assert "already exists" in again.stderr
    assert path.read_bytes() == content


def test_a_killed_run_leaves_what_it_saw(shared_api, path):
    with recording_to(path, shared_api, "before-the-kill") as process:
        process.kill()
    assert has_node(path, "before-the-kill")
    assert "no end mark" in Recording(path).damage


def test_a_closed_terminal_ends_the_recording_and_no_secret_is_in_it(shared_api, path):
    hidden = ["env-value-0451", "argument-0451", "annotation-0451", "secret-data-0451", "config-data-0451", "pw-0451"]
    container = {"name": "main", "image": "none", "env": [{"name": "KEY", "value": hidden[0]}], "args": [hidden[1]]}
    spec = objects.plugin_spec()
    spec["containers"] = [container | {"volumeMounts": [{"name": "host-0", "mountPath": "/plugins"}]}]
    pod = {"name": "plugin", "annotations": {"note": hidden[2]}}
    # kubectl apply also copies each whole object into an annotation.
    shared_api.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": pod, "spec": spec},
        objects.daemonset("default/plugin", 1, spec, 0),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": hidden[3]}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"key": hidden[4]}},
        objects.event("Node", "gpu", time.time(), "Failed", f"login failed with password={hidden[5]}"),
    )
    with recording_to(path, shared_api, "before-the-hangup") as process:
        until(lambda: {"plugin", "settings"} <= {getattr(e.record, "name", "") for e in Recording(path).entries()})
        until(lambda: any(getattr(e.record, "reason", "") == "Failed" for e in Recording(path).entries()))
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0
    assert not Recording(path).warnings
    text = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True, text=True).stdout
    for secret in (*hidden, shared_api.admin_token, base64.b64encode(hidden[3].encode()).decode()):
        assert secret not in text


def test_record_goes_on_through_a_full_disk_and_fails_if_it_ends_on_one(shared_api, path):
    with recording_to(path, shared_api, "with-room") as process:
        limits = fill_the_disk(process, path)
        add_node(shared_api, "without-room")
        assert any("Not recording: File too large." in line for line in process.stderr)
        psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, limits)
        until(lambda: any(isinstance(moment.story, Gap) for moment in Recording(path).timeline))
        fill_the_disk(process, path)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 2
        assert "could not be written: File too large" in process.stderr.read()


def stored(context):
    stage = Stage(library.new_path(context, START), context)
    stage.sources_are("live")
    stage.put(objects.node("gpu", 1, {"nvidia.com/gpu": (8, 8)}, {}))
    stage.tick()
    stage.put(objects.node("gpu", 1, {"nvidia.com/gpu": (8, 6)}, {}))
    stage.tick(299)
    stage.tick(0)
    return stage


def make_old(path):
    os.utime(path, (time.time() - 40 * DAY,) * 2)
    return path


def test_sessions_lists_context_time_size_and_findings():
    assert "There are no recordings" in devconsole("sessions").stderr
    path = stored("arn:aws:eks/[/prod]\x1b[31m").close()
    (library.folder() / "broken.jsonl.zst").write_text("no")
    (library.folder() / "dangling.jsonl.zst").symlink_to("nowhere")

    good, broken = json.loads(devconsole("sessions", "-o", "json").stdout)["sessions"]
    assert good == {
        "path": str(path),
        "bytes": path.stat().st_size,
        "context": "arn:aws:eks/[/prod]\x1b[31m",
        "started": "2027-01-15T08:00:00Z",
        "seconds": 300,
        "findings": ["devices-unhealthy"],
    }
    assert "not a devconsole recording" in broken["error"]

    table = devconsole("sessions").stdout
    assert all(text in table for text in ("[/prod]", "5m", "devices-unhealthy", "unreadable", str(path)))
    assert "\x1b" not in table


def test_prune_deletes_only_old_closed_recordings_and_only_after_a_yes():
    old, recent, running = make_old(stored("old").close()), stored("recent").close(), stored("running")
    make_old(running.path)
    (other := library.folder() / "notes.txt").write_text("mine")
    make_old(other)

    unasked = devconsole("sessions", "--prune", "30d")
    assert (unasked.returncode, unasked.stdout) == (2, f"{old}\n")
    assert old.exists()

    assert devconsole("sessions", "--prune", "30d", "--yes").returncode == 0
    assert set(library.folder().iterdir()) == {recent, running.close(), other}


def test_findings_are_printed_as_they_open_change_and_close(api, path):
    def report(node, healthy):
        status = {"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": str(healthy)}}
        api.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": status})

    def next_line():
        line = json.loads(process.stdout.readline())
        return line["change"], line["finding"]["nodes"], line["what"]

    for node in ("a", "b"):
        add_node(api, node)
    command = [PROGRAM, "record", path, "-o", "json"]
    with subprocess.Popen(command, env=environment(api), stdout=subprocess.PIPE) as process:
        try:
            report("a", 6)
            assert next_line() == ("opened", ["a"], None)
            report("b", 6)
            assert next_line() == ("changed", ["a", "b"], "now also on b")
            for node in ("a", "b"):
                report(node, 8)
            until(lambda: next_line()[0] == "closed")
        finally:
            process.kill()


def test_report_latest_is_the_shift_and_not_the_cordon_that_followed(shared_api):
    shift = library.new_path("test", time.time())
    with recording_to(shift, shared_api, "to-be-cordoned") as process:
        process.terminate()
        process.wait()
    assert devconsole("cordon", "to-be-cordoned", "--yes", cluster=shared_api).returncode == 0
    assert len(library.stored()) == 2
    assert devconsole("report", "latest").stdout == devconsole("report", shift).stdout
