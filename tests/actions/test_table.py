"""What the table of actions says must be what the rest of the program does."""

from pathlib import Path
from typing import get_args

import pytest

from console.actions.table import ACTIONS
from console.cli import devconsole
from console.config import Config, load_profiles
from console.model.verbs import Verb
from console.modes.live import Options, open_demo
from console.planning.plan import DrainOptions, Request
from console.sources.demo import objects
from tests.demo_nodes import GPU_1, NET_1

MANUAL = (Path(__file__).parents[2] / "docs/reference.md").read_text()


async def test_no_plan_needs_a_permission_that_the_table_leaves_out():
    reading = {("get", "pods"), ("get", "pods/log")}
    async with open_demo(Options(Config(), load_profiles()), ["kubelet-restart"]) as session:
        await session.synced()
        fleet = session.reader._fleet
        chosen, failed, _ = fleet.machines[GPU_1].holders
        fleet.store.put({**failed, "status": {"phase": "Failed"}})
        for verb, action in ACTIONS.items():
            drain, pods = DrainOptions(ignore_daemonsets=True), (objects.key_of(chosen),)
            request = Request(verb, (GPU_1, NET_1), drain=drain, pods=pods)
            plan = await session.planner.plan(request)
            needed = {(each.verb, each.resource) for task in plan.tasks for each in task.permissions} - reading
            assert needed <= set(action.permissions), verb
            assert needed or verb == "uncordon"


@pytest.mark.parametrize("verb", ACTIONS)
def test_an_action_has_a_key_of_its_own_in_the_manual_and_its_command(verb):
    action = ACTIONS[verb]
    assert [each.key for each in ACTIONS.values()].count(action.key) == 1
    assert f"`{action.key}`" in MANUAL
    assert (verb in devconsole.commands) == bool(action.command_help)


def test_every_verb_has_an_action():
    assert tuple(ACTIONS) == get_args(Verb)
