"""An action whose permissions are revoked while it waits ends, and says only what it knows."""

import asyncio
from collections.abc import Callable

import pytest

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.model.observations import ActionStep
from console.modes.live import Options, agree, open_live
from console.planning.plan import Request
from tests.actions.scene import (
    BUDGETS,
    GPU,
    add_budget,
    add_node,
    add_plugin_pod,
    add_pod,
    grant_printed_roles,
    on_terminal,
    pods_on,
)
from tests.cluster import ControlPlane, eventually

SLOW = {"terminationGracePeriodSeconds": 600}


@pytest.fixture(scope="module")
def cluster(shared_api: ControlPlane) -> ControlPlane:
    grant_printed_roles(shared_api)
    return shared_api


def grant(cluster: ControlPlane, user: str) -> Callable[..., object]:
    """Gives the user the printed roles, and returns a function that revokes some of them."""
    for role in ("read", "write"):
        cluster.kubectl(
            "create", "clusterrolebinding", f"{user}-{role}", f"--clusterrole=devconsole-{role}", f"--user={user}"
        )
    return lambda *roles: cluster.kubectl("delete", "clusterrolebinding", *(f"{user}-{role}" for role in roles))


@pytest.mark.parametrize("roles", [("read", "write"), ("write",)], ids="-".join)
def test_a_drain_that_may_no_longer_evict_ends(cluster: ControlPlane, roles: tuple[str, ...]) -> None:
    name = "-".join(roles)
    add_node(cluster, name)
    add_pod(cluster, name, name)
    add_pod(cluster, f"{name}-slow", name, spec=SLOW)
    add_budget(cluster, name, name, 0)
    revoke = grant(cluster, name)

    with on_terminal("drain", name, "--yes", f"--as={name}", cluster=cluster) as terminal:
        terminal.expect(f"waits on budget {name}")
        revoke(*roles)
        terminal.expect("cannot be evicted")
        assert terminal.exit_code() == 1

    ending = terminal.screen.partition("cannot be evicted")[2]
    assert "Evicted 0 of 2 pods" in ending
    assert "forbidden" in ending.splitlines()[-1]
    assert "budget" not in ending


def test_progress_names_the_budget_that_is_in_the_way_now(cluster: ControlPlane) -> None:
    add_node(cluster, "guarded")
    add_pod(cluster, "guarded", "guarded")
    add_budget(cluster, "earlier", "guarded", 0)
    add_budget(cluster, "later", "another-app", 0)

    with on_terminal("drain", "guarded", "--yes", cluster=cluster) as terminal:
        terminal.expect("waits on budget earlier")
        # The pod's label moves it from one budget to the other, with no moment between the two.
        cluster.kubectl("label", "pod", "guarded", "app=another-app", "--overwrite")
        cluster.request("DELETE", f"{BUDGETS}/earlier")
        terminal.expect("waits on budget later")

    assert pods_on(cluster, "guarded") == {"guarded"}


@pytest.mark.parametrize("watches", ["open", "dropped"])
async def test_every_wait_ends_when_the_result_may_no_longer_be_read(cluster: ControlPlane, watches: str) -> None:
    nodes = {verb: f"{verb}-{watches}" for verb in ("drain", "evict", "clean", "restart")}
    for node in nodes.values():
        add_node(cluster, node, {GPU: 8})
    add_pod(cluster, nodes["drain"], nodes["drain"], spec=SLOW)
    add_pod(cluster, nodes["evict"], nodes["evict"])
    add_budget(cluster, nodes["evict"], nodes["evict"], 0)
    held = {"finalizers": ["example.com/hold"]}
    add_pod(cluster, nodes["clean"], nodes["clean"], held, status={"phase": "Failed"}, devices={GPU: 1})
    add_plugin_pod(cluster, nodes["restart"], nodes["restart"])
    revoke, steps = grant(cluster, watches), list[ActionStep]()

    async with open_live(Options(Config(), load_profiles(), Flags(str(cluster.kubeconfig), None, watches))) as session:
        runs = []
        for verb, node in nodes.items():
            plan = await session.planner.plan(Request(verb, (node,), timeout=0, pods=(f"default/{node}",)))
            runs.append(asyncio.create_task(session.executor.carry_out(plan, agree, steps.append)))
        await eventually(lambda: {step.verb for step in steps if step.stage == "progress"} == nodes.keys())
        revoke("read")
        if watches == "dropped":
            session.streams.interrupt("the VPN dropped")
        await eventually(lambda: all(run.done() for run in runs), what="every action to end")

    outcomes = {step.verb: step for step in steps if step.outcome}
    assert {(step.outcome, "needs list on nodes" in step.text) for step in outcomes.values()} == {("unknown", True)}
    assert all("0 of 1 pod" in outcomes[verb].text for verb in ("drain", "evict", "clean"))
