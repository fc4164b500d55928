"""A name means the object that the first plan showed, however often the action is planned again."""

import pytest

from console.actions.task_run import TaskRun
from console.config import Config, load_profiles
from console.model.observations import ActionStep
from console.model.workloads import Pod
from console.modes.live import LiveSession, Options, agree, open_demo
from console.planning.plan import Plan, Request
from tests.actions.scene import (
    GPU,
    PODS,
    Writes,
    add_budget,
    add_node,
    add_plugin_pod,
    add_pod,
    allow,
    audited,
    on_terminal,
    pods_on,
    session_on,
)
from tests.cluster import ControlPlane, eventually
from tests.demo_nodes import GPU_1


async def outcome_of(session: LiveSession, plan: Plan) -> ActionStep:
    """Carries the plan out as --yes does, which also agrees to a changed plan."""
    steps: list[ActionStep] = []
    await session.executor.carry_out(plan, agree, steps.append)
    return steps[-1]


@pytest.mark.parametrize("verb", ["evict", "drain"])
def test_a_replacement_on_a_later_node_goes_only_if_that_node_was_named(shared_api: ControlPlane, verb: str) -> None:
    first, second, database, slow, third = (f"{verb}-{name}" for name in ("a", "b", "db-0", "slow", "third"))
    for node, pods in {first: (database, slow), second: (third,)}.items():
        add_node(shared_api, node)
        for pod in pods:
            add_pod(shared_api, pod, node)
    add_budget(shared_api, slow, slow, 0)
    names = [f"default/{pod}" for pod in (database, slow, third)] if verb == "evict" else [first, second]

    with on_terminal(verb, *names, "--yes", cluster=shared_api) as terminal:
        terminal.expect(f"Evicted default/{database}.")
        add_pod(shared_api, database, second)
        allow(shared_api, slow, 1)
        assert terminal.exit_code() == 0

    assert pods_on(shared_api, second) == ({database} if verb == "evict" else set())
    assert ("The plan has changed." in terminal.screen) == (verb == "drain")
    evicted = [(database, slow), (third,) if verb == "evict" else (database, third)]
    assert [sorted(step["lines"]) for step in audited("outcome")] == [
        [f"Evicted default/{pod}." for pod in pods] for pods in evicted
    ]


async def test_a_namesake_on_the_same_node_is_not_evicted(shared_api: ControlPlane) -> None:
    add_node(shared_api, "same")
    for pod in ("web-0", "web-1"):
        add_pod(shared_api, pod, "same")
    async with session_on(shared_api) as session:
        plan = await session.planner.plan(Request("evict", ("same",), pods=("default/web-0", "default/web-1")))
        shared_api.request("DELETE", f"{PODS}/web-0")
        add_pod(shared_api, "web-0", "same")
        assert (await outcome_of(session, plan)).outcome == "verified"
    assert pods_on(shared_api, "same") == {"web-0"}


async def test_a_named_pod_that_the_first_plan_did_not_find_is_not_evicted_later(shared_api: ControlPlane) -> None:
    add_node(shared_api, "late")
    add_pod(shared_api, "present", "late")
    async with session_on(shared_api) as session:
        plan = await session.planner.plan(Request("evict", ("late",), pods=("default/present", "default/absent")))
        add_pod(shared_api, "absent", "late")
        assert (await outcome_of(session, plan)).outcome == "verified"
    assert pods_on(shared_api, "late") == {"absent"}


@pytest.mark.parametrize("verb", ["cordon", "uncordon", "drain", "clean", "probe"])
async def test_a_node_that_took_the_name_is_left_alone(shared_api: ControlPlane, verb: str) -> None:
    node = f"rebuilt-{verb}"
    add_node(shared_api, node)
    async with session_on(shared_api) as session:
        plan = await session.planner.plan(Request(verb, (node,), timeout=1))
        shared_api.request("DELETE", f"/api/v1/nodes/{node}")
        add_node(shared_api, node)
        writes = Writes(shared_api)
        step = await outcome_of(session, plan)
    assert (step.outcome, writes.targets()) == ("failed", [])
    assert "replaced by another node of the same name" in step.text


@pytest.mark.parametrize("verb", ["restart", "rescan"])
async def test_a_plugin_pod_that_took_the_place_is_left_alone(shared_api: ControlPlane, verb: str) -> None:
    add_node(shared_api, verb, {GPU: 8})
    add_plugin_pod(shared_api, f"{verb}-old", verb)
    async with session_on(shared_api) as session:
        plan = await session.planner.plan(Request(verb, (verb,), timeout=1))
        shared_api.request("DELETE", f"{PODS}/{verb}-old")
        add_plugin_pod(shared_api, f"{verb}-new", verb)
        await eventually(lambda: session.state.get(Pod, f"default/{verb}-new"))
        writes = Writes(shared_api)
        step = await outcome_of(session, plan)
    assert (step.outcome, writes.targets()) == ("failed", [])
    assert f"default/{verb}-old" in step.text


async def test_no_signal_goes_to_a_namesake_that_came_while_the_logs_were_saved(monkeypatch) -> None:
    async with open_demo(Options(Config(), load_profiles()), []) as session:
        fleet = session.reader._fleet
        plugin, signalled = fleet.machines[GPU_1].plugin, []

        async def replace_pod(run, pod) -> None:
            fleet.store.put({**plugin, "metadata": {**plugin["metadata"], "uid": "another"}})

        monkeypatch.setattr(TaskRun, "save_logs", replace_pod)
        monkeypatch.setattr(fleet, "rescan", signalled.append)
        step = await outcome_of(session, await session.planner.plan(Request("rescan", (GPU_1,), timeout=1)))
    assert (step.outcome, signalled) == ("failed", [])
