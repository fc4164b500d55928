import io
import random
from typing import get_args

import pytest
from rich.console import Console

from console.diagnosis import engine
from console.diagnosis.engine import Diagnosis
from console.model.observations import SourceStatus, Stored
from console.report.check import print_check
from console.sources.demo import objects
from console.state.cluster import EVERYTHING, State
from tests.diagnosis.random_changes import change_anything
from tests.world import GPU, KVM, LONG_AGO, World

SEEDS = range(16)


def conclusions(diagnosis):
    assert diagnosis.failures == {}
    return (
        diagnosis.devices,
        diagnosis.totals,
        diagnosis.findings(),
        diagnosis.elections(),
        diagnosis.components(),
        diagnosis.waits(),
    )


def diagnosed_afresh(world):
    diagnosis = Diagnosis(world.session.state, world.session.profiles)
    diagnosis.invalidate(EVERYTHING)
    diagnosis.settle(world.now)
    return diagnosis


def both_ways(seed):
    """After each of many random changes: what was diagnosed step by step, and what a fresh diagnosis says."""
    world, dice = World(), random.Random(seed)
    for _ in range(200):
        change_anything(world, dice)
        yield conclusions(world.session.diagnosis), conclusions(diagnosed_afresh(world))


@pytest.mark.parametrize("seed", SEEDS)
def test_diagnosing_only_what_changed_always_equals_diagnosing_everything(seed):
    for step_by_step, afresh in both_ways(seed):
        assert step_by_step == afresh


def test_rows_follow_the_blame_as_failing_pods_come_move_and_go():
    world, pick, statuses = World(), random.Random(0).choice, set()
    nodes = [world.node({GPU: "8/8"}, name=f"node-{number}")["metadata"]["name"] for number in range(3)]
    for _ in range(200):
        pod = objects.pod(f"work/{pick('abcd')}", pick(nodes), LONG_AGO, objects.workload_spec({GPU: 1}))
        if error := pick(["unresolvable CDI devices", "nvml error: driver not loaded", ""]):
            world.waits(pod, "RunContainerError", error)
        else:
            world.remove(pod)
        assert conclusions(world.session.diagnosis) == conclusions(diagnosed_afresh(world))
        statuses.add(world.row(GPU).status)
    assert statuses == {"healthy", "critical"}


@pytest.mark.parametrize("kind", get_args(Stored), ids=lambda kind: kind.__name__)
def test_those_changes_would_catch_any_kind_of_record_that_dirtied_no_scope(kind, monkeypatch):
    store = State.store

    def forgetful(state, at, thing):
        scopes = store(state, at, thing)
        return set() if type(thing) is kind else scopes

    monkeypatch.setattr(State, "store", forgetful)
    assert any(step_by_step != afresh for seed in SEEDS for step_by_step, afresh in both_ways(seed))


@pytest.mark.parametrize("before", ["8/8", "8/6"])
def test_no_finding_opens_or_closes_while_a_source_is_stale(before):
    world = World()
    world.node({GPU: before})
    shown = world.findings
    world.session.observe(SourceStatus("pods", "stale"))
    world.node({GPU: "8/6" if before == "8/8" else "8/8"})
    world.wait(60)
    assert world.findings == shown
    world.session.observe(SourceStatus("pods", "live"))
    world.wait(1)
    assert len(world.findings) == 1 - len(shown)


def test_a_finding_stays_open_while_its_plugin_restarts():
    world = World()
    pod = world.plugin("virt-handler")
    world.node({KVM: "0/0"})
    world.remove(pod)
    world.plugin("virt-handler", started=world.now)
    world.wait(10)
    world.node({KVM: "110/110"})
    changes = [(moment.at, moment.story.change) for moment in world.session.timeline if hasattr(moment.story, "change")]
    assert changes == [(world.now - 10, "opened"), (world.now, "closed")]


def test_a_rule_that_raises_costs_one_node_its_verdict_and_is_reported(monkeypatch):
    real = engine.diagnose_node
    monkeypatch.setattr(engine, "diagnose_node", lambda *args: 1 / 0 if args[2] == "node-1" else real(*args))
    world = World()
    world.node({GPU: "8/8"})
    world.node({GPU: "8/6"}, name="node-2")
    assert (world.row(GPU).status, world.row(GPU, "node-2").status) == ("unknown", "warning")
    assert "ZeroDivisionError" in world.session.troubles[0]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_concluded_can_be_printed(seed):
    world, dice, codes = World(), random.Random(seed), set()
    for _ in range(20):
        for _ in range(10):
            change_anything(world, dice)
        console = Console(file=io.StringIO(), width=10_000)
        print_check(console, world.session)
        assert all(each.title in console.file.getvalue() for each in world.findings)
        codes |= {each.code for each in world.alarms}
    assert codes
