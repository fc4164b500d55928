"""Orders of events that a real server cannot be made to keep to, staged on the demo's."""

import asyncio
import copy
import time
from contextlib import asynccontextmanager, closing

import msgspec
import pytest

from console.config import Config, load_profiles
from console.kube.api import Refused
from console.model.nodes import Node
from console.model.workloads import Pod
from console.modes.live import Cluster, LiveSession, Options
from console.sources.demo import objects, scenarios
from console.sources.demo.fleet import Fleet
from console.sources.demo.server import DemoServer
from console.sources.kinds import NODES, PODS
from console.sources.live import discovery, listing, reflector, streams
from console.state.sources import PODS_OF_NODE
from tests.cluster import eventually
from tests.demo_nodes import GPU_1

STUCK = "instances/virtualmachineinstances.kubevirt.io"


@pytest.fixture
async def fleet():
    with closing(Fleet()) as made:
        yield made


@pytest.fixture
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(streams, "SILENCE", 0.2)
    monkeypatch.setattr(streams, "PING_TIMEOUT", 0.2)


def running(fleet, get=None, stream=None):
    """`get` and `stream` stand in for the server's own, which they are given first."""
    server, honest = DemoServer(fleet), DemoServer(fleet)
    if get:
        server.get = lambda path, params=None, **_: get(honest.get, path, params or {})
    if stream:
        server.stream = lambda path, params=None, **_: stream(honest.stream, path, params or {})
    return LiveSession(Cluster("demo", "", server, honest, None), Options(Config(), load_profiles())).running()


def state_of(session, source):
    return session.state.sources.get(source).state


def page(items, token="", version="1"):
    return msgspec.json.encode({"metadata": {"resourceVersion": version, "continue": token}, "items": items})


async def forever():
    await asyncio.Event().wait()


async def test_an_early_copy_of_a_pod_never_replaces_the_lists(fleet):
    machine = fleet.machines[GPU_1]
    fleet.restart_kubelet(machine)
    old, key = copy.deepcopy(machine.plugin), objects.key_of(machine.plugin)
    new, marker = objects.restarted(old, 3, (1, 2)), machine.holders[0]

    async def get(honest, path, params):
        if path != PODS.path():
            return await honest(path, params)
        if "fieldSelector" in params:
            await eventually(lambda: session.state.get(Pod, key))
            return page([old, marker])
        if "continue" not in params:
            return page([new], "more")
        await eventually(lambda: session.state.get(Pod, objects.key_of(marker)))
        return page([], version=str(fleet.store.version))

    async with running(fleet, get) as session:
        await session.synced()
        assert {key: pod.restarts for key, pod in session.state.all(Pod).items()} == {key: 3}


@pytest.mark.usefixtures("quick_heartbeat")
async def test_a_list_that_is_interrupted_half_way_starts_again(fleet):
    gone, tries = objects.node("gone-meanwhile", 1, {}, {}), []

    async def get(honest, path, params):
        if path == NODES.path():
            tries.append(params)
            if len(tries) == 1:
                return page([gone], "more")
            if "continue" in params:
                await forever()
        return await honest(path, params)

    async with running(fleet, get) as session:
        await eventually(lambda: len(tries) == 2)
        session.streams.interrupt("the test said so")
        assert not session.state.sources.covers("nodes")
        await eventually(lambda: state_of(session, "nodes") == "live")
        assert session.state.all(Node).keys() == fleet.machines.keys()


async def test_a_continue_token_that_has_expired_leads_to_one_whole_list(fleet):
    async def get(honest, path, params):
        if path == NODES.path() and "continue" in params:
            raise Refused(410, "too old")
        if path == NODES.path() and "limit" in params:
            return page([objects.node("gone-meanwhile", 1, {}, {})], "more")
        return await honest(path, params)

    async with running(fleet, get) as session:
        await session.synced()
        assert session.state.all(Node).keys() == fleet.machines.keys()


async def test_a_list_with_ever_new_pages_is_given_up(fleet, monkeypatch):
    monkeypatch.setattr(listing, "MOST_PAGES", 20)

    async def get(honest, path, params):
        return page([], params.get("continue", "") + "x") if path == NODES.path() else await honest(path, params)

    async with running(fleet, get) as session:
        await session.synced()
        assert "never end" in session.state.sources.get("nodes").detail


async def test_an_item_that_is_no_object_costs_only_itself(fleet):
    async def get(honest, path, params):
        items = [None, {"metadata": {"name": 7}}, *fleet.store.objects["nodes"].values()]
        return page(items) if path == NODES.path() else await honest(path, params)

    async with running(fleet, get) as session:
        await session.synced()
        assert session.state.all(Node).keys() == fleet.machines.keys()
        assert len(session.troubles) == 1


async def test_an_outage_during_a_review_leaves_no_source_syncing(fleet):
    scenarios.teardown(fleet)
    down = asyncio.Event()

    async def get(honest, path, params):
        if down.is_set():
            raise Refused(503, "down")
        if path == "/apis/kubevirt.io/v1":
            down.set()
            session.streams.interrupt("down")
        return await honest(path, params)

    async with running(fleet, get) as session, asyncio.timeout(60):
        await session.synced()
        assert down.is_set()


async def test_a_review_that_is_cancelled_does_not_take_another_with_it(fleet):
    scenarios.teardown(fleet)
    asked, answer = asyncio.Event(), asyncio.Event()

    async def get(honest, path, params):
        if path == "/apis/kubevirt.io":
            asked.set()
            await answer.wait()
        return await honest(path, params)

    async with running(fleet, get) as session:
        await asked.wait()
        reviews = [asyncio.create_task(session.streams.review()) for _ in range(3)]
        await asyncio.sleep(0)
        reviews.pop().cancel()
        answer.set()
        await asyncio.gather(*reviews)
        await eventually(lambda: state_of(session, STUCK) == "live")


@pytest.mark.parametrize("hanging", ["/apis/kubevirt.io", "/apis/kubevirt.io/v1/virtualmachineinstances"])
async def test_a_survey_ends_though_a_group_hangs(fleet, monkeypatch, hanging):
    monkeypatch.setattr(discovery, "GROUP_TIMEOUT", 0.1)
    monkeypatch.setattr(discovery, "SURVEY_TIMEOUT", 0.5)
    scenarios.teardown(fleet)

    async def get(honest, path, params):
        return await (forever() if path == hanging else honest(path, params))

    async with running(fleet, get) as session:
        await session.streams.survey()
        await session.streams.review()
        assert state_of(session, streams.SURVEY) == "unavailable"


async def test_a_crd_that_is_not_served_yet_is_soon_tried_again(fleet):
    scenarios.scan_once(fleet)
    refusals = [Refused(404, "not established")]

    async def get(honest, path, params):
        if path.endswith("sriovnetworknodestates") and refusals:
            raise refusals.pop()
        return await honest(path, params)

    async with running(fleet, get) as session:
        await eventually(lambda: state_of(session, "sriovnetworknodestates") == "live")


@pytest.mark.usefixtures("quick_heartbeat")
async def test_a_server_that_is_slower_than_the_heartbeat_is_still_read(fleet):
    async def get(honest, path, params):
        await asyncio.sleep(4 * streams.PING_TIMEOUT)
        return await honest(path, params)

    async with running(fleet, get) as session:
        await eventually(lambda: state_of(session, "nodes") == "live")


async def test_a_watch_that_is_not_accepted_shows_as_stale(fleet, monkeypatch):
    monkeypatch.setattr(reflector, "SLOW_TO_OPEN", 0.1)
    accept = asyncio.Event()

    @asynccontextmanager
    async def stream(honest, path, params):
        await accept.wait()
        async with honest(path, params) as lines:
            yield lines

    async with running(fleet, stream=stream) as session:
        await eventually(lambda: state_of(session, "leases") == "stale")
        accept.set()
        await eventually(lambda: state_of(session, "leases") == "live")


async def test_a_watch_that_ends_after_each_event_is_not_reopened_at_once(fleet):
    opened = []

    async def one_bookmark():
        yield msgspec.json.encode({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": f"0{len(opened)}"}}})

    @asynccontextmanager
    async def brief():
        opened.append(time.monotonic())
        yield one_bookmark()

    def stream(honest, path, params):
        return brief() if path == NODES.path() else honest(path, params)

    async with running(fleet, stream=stream):
        await eventually(lambda: len(opened) >= 2)
    assert opened[1] - opened[0] >= reflector.FIRST_PAUSE


@pytest.mark.usefixtures("quick_heartbeat")
async def test_nothing_stays_stale_after_sleep(fleet):
    async with running(fleet) as session:
        await session.streams.survey()
        await session.synced()
        session.woke_up(session.now())
        await eventually(lambda: state_of(session, "nodes") == "live")
        assert state_of(session, streams.SURVEY) == "live"


async def test_a_broken_driver_is_blamed_before_all_pods_are_listed_and_no_node_passes_for_healthy(fleet):
    scenarios.driver(fleet)
    listed = asyncio.Event()

    async def get(honest, path, params):
        if path == PODS.path() and "fieldSelector" not in params:
            await listed.wait()
        return await honest(path, params)

    async with running(fleet, get) as session:
        (finding,) = await eventually(lambda: [each for each in session.diagnosis.findings() if each.cause])
        assert (finding.code, finding.cause.text) == ("driver-stack-down", "Could not resolve Linux kernel version")
        assert {row.status for row in session.diagnosis.devices.values()} == {"critical", "unknown"}
        listed.set()
        await session.synced()
        assert [each.id for each in session.diagnosis.findings() if each.alarming] == [finding.id]
        assert {row.status for row in session.diagnosis.devices.values()} == {"critical", "healthy"}
        assert PODS_OF_NODE not in {source.name for source in session.state.sources.summary()}
