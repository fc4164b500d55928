"""A terminal or a pipe that closes or stalls costs neither the recording nor an action's outcome."""

import asyncio
import json
import os
import signal
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

import pytest

from console.cli import feed
from console.cli.outlet import through_outlets
from console.model.nodes import Node
from console.model.observations import ActionStep, Gap
from console.recording.reader import Recording
from tests.actions.scene import GPU, add_budget, add_node, add_pod, audited, is_cordoned
from tests.cluster import eventually, until
from tests.command import PROGRAM, environment
from tests.recording.test_commands import has_node
from tests.terminal import Terminal
from tests.world import World


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl.zst"


@contextmanager
def full_pipe():
    """Yields both ends. The pipe holds empty lines, and has no room for another byte."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    with os.fdopen(reader, "rb") as reading, os.fdopen(writer, "wb") as writing:
        yield reading, writing


@contextmanager
def running(*args, cluster, **streams):
    with subprocess.Popen([PROGRAM, *args], env=environment(cluster), **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def make_unhealthy(api, node):
    api.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {GPU: "6"}}})


def has_finding(path):
    return path.exists() and path.stat().st_size and any(hasattr(m.story, "finding") for m in Recording(path).timeline)


def close_while_drawing(console):
    """The pause lets the console read the key, and is too short for the new screen to be written."""
    console.read(0.5)
    console.press("2")
    time.sleep(0.01)
    console.close()


def outcomes(path):
    return [m.story.outcome for m in Recording(path).timeline if isinstance(m.story, ActionStep) and m.story.outcome]


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_terminal_that_closes_just_after_a_key_ends_the_recording(path, hangs_up):
    with Terminal("demo", "--record", path, hangs_up=hangs_up) as console:
        console.shows("● rec")
        close_while_drawing(console)
        assert console.process.wait(20) == 128 + signal.SIGHUP
    assert not Recording(path).warnings


def test_a_terminal_that_closes_during_a_drain_leaves_its_outcome(api, path):
    add_node(api, "gpu-1", {GPU: 8})
    add_pod(api, "train", "gpu-1", devices={GPU: 1})
    add_budget(api, "train", "train", allowed=0)
    for number in range(2, 9):
        add_node(api, f"gpu-{number}", {GPU: 8})
    with Terminal("--record", path, "--node", "gpu-1", cluster=api) as console:
        console.shows("default/train")
        console.press("D")
        console.shows("ready · tab chooses")
        console.press("\t\r")
        console.shows("waits on")
        close_while_drawing(console)
        console.process.wait(20)
    assert (outcomes(path), Recording(path).warnings) == (["cancelled"], [])
    assert [line["outcome"] for line in audited("outcome")] == ["cancelled"]


def test_a_console_whose_terminal_has_stalled_goes_on_recording_and_obeys_sigterm(shared_api, path):
    with Terminal("--record", path, cluster=shared_api) as console:
        console.shows("● live")
        with open(f"/proc/{console.process.pid}/fd/2", "wb", opener=lambda name, _: os.open(name, os.O_NOCTTY)) as tty:
            termios.tcflow(tty, termios.TCOOFF)
            console.press("2345" * 20)
            add_node(shared_api, "while-stalled")
            until(lambda: has_node(path, "while-stalled"), timeout=20)
            console.process.terminate()
            assert console.process.wait(20) == 128 + signal.SIGTERM
    assert not Recording(path).warnings


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_record_goes_on_behind_a_stalled_reader_and_obeys_sigterm(shared_api, path, stream):
    add_node(shared_api, stream, {GPU: 8})
    make_unhealthy(shared_api, stream)
    with (
        full_pipe() as (_, pipe),
        running("record", path, "-o", "json", cluster=shared_api, **{stream: pipe}) as process,
    ):
        until(lambda: has_finding(path), timeout=30)
        add_node(shared_api, f"after-{stream}")
        until(lambda: has_node(path, f"after-{stream}"), timeout=20)
        process.terminate()
        assert process.wait(20) == 0
    assert not Recording(path).warnings


def test_record_keeps_its_duration_behind_a_stalled_reader(shared_api, path):
    command = "record", path, "-o", "json", "--duration=1s"
    with full_pipe() as (_, pipe), running(*command, cluster=shared_api, stdout=pipe, stderr=pipe) as process:
        assert process.wait(20) == 0
    assert not Recording(path).warnings


def test_an_action_command_does_not_wait_for_its_reader_and_loses_no_line(shared_api):
    add_node(shared_api, "unread", {GPU: 8})
    command = "cordon", "unread", "--yes"
    with full_pipe() as (reader, pipe), running(*command, cluster=shared_api, stdout=pipe, stderr=pipe) as process:
        pipe.close()
        until(lambda: is_cordoned(shared_api, "unread"), timeout=20)
        lines = reader.read().decode().strip().splitlines()
        assert process.wait(20) == 0
    assert lines[0].startswith("Reading test")
    assert lines[-1].startswith("unread: cordon verified")


@pytest.mark.parametrize(("fail", "mend"), [("stop", "start"), ("pause", "resume")])
def test_the_feed_says_when_it_is_blind_and_when_it_sees_again(api, path, fail, mend):
    add_node(api, "gpu-1", {GPU: 8})
    make_unhealthy(api, "gpu-1")
    with running("record", path, "-o", "json", "--duration=60s", cluster=api, stdout=subprocess.PIPE) as process:
        lines = map(json.loads, process.stdout)
        assert next(lines)["change"] == "opened"
        getattr(api, fail)("apiserver")
        blind = next(line for line in lines if line["change"] != "changed")
        assert (blind["change"], blind["finding"], "stale" in blind["what"]) == ("blind", None, True)
        getattr(api, mend)("apiserver")
        assert next(line["change"] for line in lines if line["change"] not in ("blind", "changed")) == "seeing"


def test_the_feed_says_that_it_is_blind_without_permission(shared_api, path):
    command = "record", path, "-o", "json", "--duration=10s", "--as=nobody"
    with running(*command, cluster=shared_api, stdout=subprocess.PIPE) as process:
        line = json.loads(process.stdout.readline())
    assert (line["change"], "forbidden" in line["what"]) == ("blind", True)


async def test_a_reader_that_falls_far_behind_is_told_how_many_lines_it_missed(monkeypatch):
    world = World()
    monkeypatch.setattr(feed, "MOST_BACKLOG", 600)  # above a notice, and below a finding
    with full_pipe() as (reader, pipe), os.fdopen(pipe.fileno(), "w", closefd=False) as text:
        monkeypatch.setattr("sys.stdout", text)
        os.set_blocking(reader.fileno(), False)
        with through_outlets():
            printed, telling = bytearray(), feed.Feed(world.session, as_json=True)
            for healthy in (6, 8, 6):
                world.node({GPU: f"8/{healthy}"})
                world.wait(60)

            def caught_up():
                telling.report()
                printed.extend(reader.read() or b"")
                return b"seeing" in printed

            await eventually(caught_up, timeout=10)
    lines = [json.loads(line) for line in printed.strip().splitlines()]
    assert [line["change"] for line in lines] == ["opened", "skipped", "seeing"]
    assert "missed 2 lines" in lines[1]["what"]


async def test_whatever_holds_up_the_loop_while_a_finding_is_told_leaves_a_gap():
    world = World()

    def stall(*_):
        world.now += 100

    world.session.on_finding = stall
    world.session.observe(Node(name="gpu-1", capacity={GPU: 8}, allocatable={GPU: 6}))
    world.now += 60
    task = asyncio.create_task(world.session.run())
    try:
        await eventually(lambda: any(isinstance(each.story, Gap) for each in world.session.timeline), timeout=5)
    finally:
        task.cancel()
