"""The streams against a real API server, while it and the way to it fail."""

import asyncio
import json
import random
import time
from collections import Counter
from datetime import UTC, datetime

import pytest
from aiohttp import web

from console.model.locks import ConfigMap, Lease
from console.model.nodes import Node
from console.model.observations import FindingChange, Gap
from console.model.workloads import Pod
from console.modes.live import agree
from console.planning.plan import Request
from console.sources.demo import objects
from console.sources.kinds import LEASES, NODES, PODS
from console.sources.live import reflector
from console.text.phrases import timestamp
from console.views.blind_spots import blind_spots
from tests.cluster import eventually
from tests.kube.kubeconfigs import LoginPlugin, service_account_token
from tests.sources.live.watching import (
    CONFIG_MAPS,
    CONTAINERS,
    LOCK,
    NUMBERS,
    all_live,
    create,
    grant,
    states,
    stories,
    watching,
)

COMPARED = {Node: NODES, Pod: PODS, Lease: LEASES, ConfigMap: CONFIG_MAPS}


class Churn:
    """Creates, changes and deletes objects of the compared kinds."""

    def __init__(self, api, seed):
        self._api, self._random = api, random.Random(seed)
        self._names = {kind: [] for kind in COMPARED.values()}

    def _step(self):
        for kind, names in self._names.items():
            for _ in range(2):
                names.append(f"churn-{next(NUMBERS)}")
                create(self._api, kind, names[-1], **({"spec": CONTAINERS} if kind is PODS else {}))
            self._random.shuffle(names)
            namespace, mark = "default" if kind.namespaced else "", f"mark-{next(NUMBERS)}"
            metadata = {"labels": {"name": mark}, "annotations": {LOCK: json.dumps({"holderIdentity": mark})}}
            change = {"metadata": metadata} | ({"spec": {"holderIdentity": mark}} if kind is LEASES else {})
            self._api.request("PATCH", kind.path(namespace, names[0]), change)
            self._api.request("DELETE", kind.path(namespace, names.pop()))

    async def __call__(self):
        await asyncio.to_thread(self._step)


async def equals_a_fresh_list(session, api):
    fresh = {}
    for model, kind in COMPARED.items():
        items = api.request("GET", f"{kind.path()}?fieldSelector={kind.fields}")["items"]
        fresh[model] = {record.key: record for record in (kind.read(json.dumps(item).encode()) for item in items)}
    await eventually(lambda: all_live(session) and {model: session.state.all(model) for model in COMPARED} == fresh)


async def test_after_each_fault_the_state_equals_a_fresh_list_and_requests_stay_few(api, proxy):
    churn = Churn(api, seed=1)

    async def reset():
        proxy.reset()
        await churn()

    async def cut(ending):
        proxy.cut(ending)
        await churn()

    async def silence():
        proxy.mute()
        await churn()

    async def refuse(*answer):
        proxy.refuse(*answer)
        await churn()
        await eventually(lambda: states(session)["daemonsets"] == "stale")
        proxy.heal()

    async def out_of_reach_during(happening):
        proxy.refuse(503, "no healthy upstream")
        await churn()
        await asyncio.to_thread(happening)
        proxy.heal()

    async def restart():
        await asyncio.to_thread(api.restart, "apiserver")

    faults = {
        "reset": reset,
        "cut": lambda: cut("abruptly"),
        "polite cut": lambda: cut("politely"),
        "silence": silence,
        "429": lambda: refuse(429, "Too many requests, please try again later.", {"Retry-After": "1"}),
        "502": lambda: refuse(502, "<html>Bad Gateway</html>"),
        "404": lambda: refuse(404, "default backend - 404"),
        "403": lambda: refuse(403, "not ready yet"),
        "410": lambda: out_of_reach_during(api.compact),
        "restart": restart,
    }
    async with watching() as session:
        for name in random.Random(1).sample(sorted(faults), len(faults)):
            await churn()
            began = time.monotonic()
            await faults[name]()
            await churn()
            await equals_a_fresh_list(session, api)
            busiest = max(Counter(seen.stream for seen in proxy.seen if seen.at > began).values())
            assert busiest <= 2 * (2 + (time.monotonic() - began) / reflector.FIRST_PAUSE), name
        assert b'"code":410' in proxy.downloaded
        assert not session.troubles


async def test_retry_after_is_obeyed(proxy):
    async with watching() as session:
        live = sum(source.state == "live" for source in session.state.sources.each())
        await eventually(lambda: proxy.watches >= live)
        proxy.seen.clear()
        proxy.refuse(429, "Too many requests, please try again later.", {"Retry-After": "3"})
        await eventually(lambda: sum(seen.path == NODES.path() for seen in proxy.seen) >= 2)
    first, second, *_ = (seen.at for seen in proxy.seen if seen.path == NODES.path())
    assert second - first >= 3


class Leader:
    """A running pod that renews its Lease."""

    DURATION = 5

    def __init__(self, api):
        self._api, self.name = api, f"leader-{next(NUMBERS)}"
        create(api, PODS, self.name, spec=CONTAINERS)
        running = objects.pod(self.name, "", time.time(), CONTAINERS)["status"]
        api.request("PATCH", f"{PODS.path('default', self.name)}/status", {"status": running})
        create(api, LEASES, self.name, spec={"holderIdentity": self.name, "leaseDurationSeconds": self.DURATION})

    def renew(self):
        spec = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        self._api.request("PATCH", LEASES.path("default", self.name), {"spec": spec})

    def election(self, session):
        return next(each for each in session.diagnosis.elections() if each.name == self.name)

    async def is_seen_renewing(self, session):
        self.renew()
        await session.until(lambda: self.election(session).renewal_seen)

    async def outlived(self, session):
        """Waits until the last renewal that was seen has run out."""
        end = session.state.seen.locks[f"Lease default/{self.name}"].since + self.DURATION + 3
        await session.until(lambda: session.now() > end)

    def findings(self, session):
        return [story for story in stories(session, FindingChange) if self.name in story.finding.id]


@pytest.fixture
def leader(api):
    leading = Leader(api)
    yield leading
    api.request("DELETE", LEASES.path("default", leading.name))


@pytest.mark.usefixtures("quick_heartbeat")
async def test_a_lease_that_is_renewed_out_of_our_sight_never_turns_stale(proxy, leader):
    async with watching() as session:
        await leader.is_seen_renewing(session)
        proxy.refuse(502, "Bad Gateway")
        await leader.outlived(session)
        assert leader.election(session).state == "unknown"
        leader.renew()
        proxy.heal()
        await eventually(lambda: leader.renew() or leader.election(session).state == "healthy")
        assert not leader.findings(session)
        await eventually(lambda: leader.findings(session), what="a finding, now that it is in plain sight")


@pytest.mark.usefixtures("proxy", "quick_heartbeat")
async def test_a_hung_server_shows_as_stale_and_recovers_by_itself(api, leader):
    async with watching() as session:
        await leader.is_seen_renewing(session)
        noted = stories(session, FindingChange)
        api.pause("apiserver")
        try:
            await eventually(lambda: set(states(session).values()) <= {"stale", "not-collected"})
            assert "(everything): the API server has not answered" in blind_spots(session)[0]
            await leader.outlived(session)
            assert stories(session, FindingChange) == noted
        finally:
            api.resume("apiserver")
        await Churn(api, seed=2)()
        await equals_a_fresh_list(session, api)


async def test_a_leader_that_shared_our_outage_gets_one_duration_to_renew(proxy, leader):
    async with watching() as session:
        await leader.is_seen_renewing(session)
        proxy.refuse(502, "Bad Gateway")
        await leader.outlived(session)
        proxy.heal()
        await eventually(lambda: not session.diagnosis.held("elections"))
        session.settle()
        assert not leader.findings(session)


@pytest.mark.usefixtures("proxy")
async def test_a_jump_of_the_clock_is_a_gap(api):
    async with watching() as session:
        session._clock = lambda: time.time() + 3600
        (gap,) = await session.until(lambda: stories(session, Gap))
        assert gap.cause == "asleep"
        assert session.now() - gap.since >= 3600
        assert session.diagnosis.held("node")
        await Churn(api, seed=3)()
        await equals_a_fresh_list(session, api)


async def test_nothing_is_missed_when_a_token_expires_in_the_middle_of_a_watch(api, proxy, tmp_path):
    plugin, renewed = LoginPlugin(tmp_path), service_account_token(api, "renewed")
    grant(api, "system:serviceaccount:kube-system:renewed", ["*"], ["*"])
    plugin.answers({"token": api.admin_token, "expirationTimestamp": timestamp(time.time() + 3600)})
    proxy.log_in(plugin.user())

    async def only_the_new_token(request):
        if request.headers["Authorization"] != f"Bearer {renewed}":
            return web.Response(status=401, text="Unauthorized")
        return await proxy.forward(request)

    async with watching() as session:
        plugin.answers({"token": renewed})
        proxy.handler = only_the_new_token
        proxy.cut("abruptly")
        await Churn(api, seed=4)()
        await equals_a_fresh_list(session, api)
    assert len(plugin.runs) == 2


async def test_an_action_completes_while_100_streams_are_open(api, proxy):
    create(api, NODES, "busy")
    async with watching(namespaces=tuple(f"team-{number}" for number in range(10))) as session:
        await eventually(lambda: proxy.watches >= 100)
        plan = await session.planner.plan(Request("cordon", ("busy",)))
        assert await session.executor.carry_out(plan, agree) == "verified"
        assert proxy.watches >= 100
    assert api.request("GET", NODES.path(name="busy"))["spec"]["unschedulable"]
