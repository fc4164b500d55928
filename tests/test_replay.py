import asyncio
import errno
import random
from collections import Counter
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.model.nodes import Node
from console.model.observations import ActionStep, Gap, Gone, Note, SourceStatus, Trouble
from console.modes.replay import Playhead, ReplaySession
from console.recording import writer
from console.recording.reader import Recording
from console.sources.demo import objects
from tests.cluster import eventually
from tests.recording.staging import PROFILES, START, Stage

GPU, PLUGIN, LOCK = "nvidia.com/gpu", "gpu-operator/nvidia-device-plugin", "operators/lock"
NODES = ("gpu-1", "gpu-2", "gpu-3", "gpu-4")
LEADERS = ("manager-59b46b7949-aaaaa", "manager-59b46b7949-bbbbb")


@contextmanager
def full_disk():
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer.os, "pwrite", fail)
        yield


class Incident(Stage):
    """A small cluster to which things happen at random."""

    def __init__(self, path, seed=0):
        super().__init__(path)
        self.random = random.Random(seed)
        self.put(objects.daemonset(PLUGIN, 1, objects.plugin_spec(), len(NODES)))
        for node in NODES:
            self.put(self.node(node, 8, 8), self.plugin(node))
        self.put(objects.deployment("operators/manager", 1), objects.lease(LOCK, LEADERS[0], self.at))
        for name in LEADERS:
            self.put(objects.pod(f"operators/{name}", NODES[0], 1, objects.workload_spec({}), "ReplicaSet"))
        self.sources_are("live")

    def node(self, name, capacity, allocatable):
        node = objects.node(name, 1, {GPU: (capacity, allocatable)}, {"node.kubernetes.io/instance-type": "big"})
        node["metadata"]["uid"] = name
        return node

    def plugin(self, node):
        return objects.pod(f"{PLUGIN}-{node[-1] * 5}", node, self.at - 3600, objects.plugin_spec(), "DaemonSet")

    def change_something(self):
        choice, at = self.random.choice, self.at
        node, waiting = choice(NODES), f"research/waiting-{choice('ab')}"
        choice(
            [
                lambda: self.put(self.node(node, *choice([(8, 8), (8, 6), (4, 4), (0, 0)]))),
                lambda: self.put(objects.kubelet_start(node, at), self.node(node, 0, 0)),
                lambda: self.put(self.plugin(node)),
                lambda: self.put(objects.restarted(self.plugin(node), 3, (at - 9, at))),
                lambda: self.put(objects.waiting_pod(waiting, at, GPU)),
                lambda: self.put(objects.lease(LOCK, choice(LEADERS), at)),
                lambda: self.observe(choice([Gone("node", node), Gone("pod", waiting), Gone("lease", LOCK)])),
                lambda: self.observe(Gone("pod", objects.key_of(self.plugin(node)))),
                lambda: self.observe(ActionStep("1", "restart", "sre", "outcome", "", (node,), outcome="timed-out")),
            ]
        )()

    def go_on(self, steps):
        for _ in range(steps):
            self.change_something()
            self.tick(self.random.choice([0, 0.5, 3, 20, 90]))

    def lose_a_source(self):
        source = self.random.choice(["nodes", "pods", "leases", "services", "events"])
        self.observe(SourceStatus(source, "stale", "reset"))
        self.go_on(3)
        self.observe(SourceStatus(source, "live"))

    def sleep(self):
        since, self.at = self.at, self.at + 600
        self.session.woke_up(since)
        self.go_on(1)
        self.sources_are("live")

    def fill_the_disk(self):
        with full_disk():
            self.go_on(3)

    def unfold(self):
        for _ in range(12):
            self.go_on(4)
            self.random.choice([self.lose_a_source, self.lose_a_source, self.sleep, self.fill_the_disk, self.tick])()
        self.tick(writer.RETRY_EVERY)
        self.tick(0)
        return Recording(self.close())


@pytest.fixture(scope="module", autouse=True)
def frequent_keyframes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "FEWEST_ENTRIES_BETWEEN_KEYFRAMES", 10)
        patch.setattr(writer, "CHUNK", 5)
        patch.setattr(writer, "FLUSH_EVERY", 3600)  # only the stage flushes, so that a seed always gives one file
        yield


def picture(session):
    state, diagnosis = session.state, session.diagnosis
    assert not diagnosis.failures
    findings = diagnosis.findings()
    return {
        "objects": {(type(each).__name__, each.key): each for each in state.objects()},
        "memory": state.memory(),
        "rows": dict(diagnosis.devices),
        "statuses": +Counter(diagnosis.statuses),
        "findings": findings,
        "elections": diagnosis.elections(),
        "components": diagnosis.components(),
    }


def played(recording, times):
    """From the very start and a little at a time, as someone who watches would see it."""
    playhead, at = Playhead(recording, PROFILES), recording.header.started
    for target in times:
        while True:
            at = min(at + 7, target)
            list(playhead.play(at))
            playhead.diagnosis.settle(at)
            playhead.diagnosis.findings()
            if at == target:
                break
        yield picture(playhead)


@given(seed=st.integers(0, 2**32))
def test_seeking_to_a_time_equals_playing_to_it(tmp_path_factory, seed):
    incident = Incident(tmp_path_factory.mktemp("incident") / "run", seed)
    recording, chance = incident.unfold(), incident.random
    assert recording.keyframes
    assert not recording.warnings
    times = [chance.uniform(START, recording.ended) for _ in range(6)]
    times += [chance.choice(recording.keyframes).at, chance.choice(recording.timeline).at, recording.ended]
    times.sort()
    expected = dict(zip(times, played(recording, times), strict=True))
    assert expected[recording.ended] == picture(incident.session)

    session = ReplaySession(recording, PROFILES)
    for at in chance.sample(times, len(times)):
        asyncio.run(session.move_to(at))
        assert picture(session) == expected[at]


async def test_frozen_findings_are_the_same_after_a_seek(tmp_path):
    incident = Incident(tmp_path / "run")
    incident.put(incident.node(NODES[0], 8, 6))
    incident.tick(300)
    incident.tick()
    incident.observe(SourceStatus("nodes", "stale"))
    incident.put(objects.waiting_pod("research/late", incident.at, GPU))
    session = ReplaySession(Recording(incident.close()), PROFILES)
    await session.move_to(incident.at)
    assert session.diagnosis.findings() == incident.session.diagnosis.findings()


@pytest.mark.parametrize("cause", ["asleep", "not-recorded"])
async def test_inside_a_gap_the_view_is_stale_and_no_lease_lapses(tmp_path, cause):
    incident = Incident(tmp_path / "run")
    incident.tick(0)
    if cause == "asleep":
        incident.sleep()
    else:
        with full_disk():
            incident.observe(Note("sre", "in the dark"))
            incident.tick(600)
    session = ReplaySession(Recording(incident.close()), PROFILES)
    assert [moment.story.cause for moment in session.timeline if isinstance(moment.story, Gap)] == [cause]
    await session.move_to(START + 300)
    assert session.state.sources.get("leases").state == "stale"
    assert [election.state for election in session.diagnosis.elections()] == ["unknown"]
    assert not session.diagnosis.findings()


def test_a_source_that_stays_stale_and_freezes_nothing_does_not_stop_keyframes(tmp_path):
    incident = Incident(tmp_path / "run")
    incident.observe(SourceStatus("deviceclasses", "stale"))
    incident.go_on(5)
    assert Recording(incident.close()).keyframes


async def test_troubles_are_those_of_the_file_and_not_those_that_it_tells_of(tmp_path):
    incident = Incident(tmp_path / "run")
    incident.observe(Trouble("Pod a/b cannot be read"))
    session = ReplaySession(incident.unfold(), PROFILES)
    await session.move_to(session.recording.ended)
    assert not session.troubles
    assert Trouble("Pod a/b cannot be read") in [moment.story for moment in session.timeline]


async def test_the_last_seek_wins_and_playing_stops_at_the_end(tmp_path):
    recording = Incident(tmp_path / "run").unfold()
    session = ReplaySession(recording, PROFILES)
    session.playing = False
    running = asyncio.create_task(session.run())
    try:
        for at in (recording.ended, START + 200, 0):
            session.seek(at)
            await asyncio.sleep(0)
        await eventually(lambda: session.now() == session.target == START and session.state.all(Node))
        session.seek(recording.ended - 1)
        session.change_speed(99)
        session.playing = True
        await eventually(lambda: not session.playing)
        assert session.now() == recording.ended
    finally:
        running.cancel()
