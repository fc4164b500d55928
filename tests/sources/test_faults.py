"""The streams against a real API server, while it and the way to it fail."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from aiohttp import web

from console.config import Config, load_profiles
from console.kube.kubeconfig import Flags
from console.live import Options, agree, open_live
from console.model.locks import ConfigMap, Lease
from console.model.nodes import Node, SriovNodeState
from console.model.observations import FindingChange, Gap, Trouble
from console.model.operators import Instance
from console.model.workloads import Pod
from console.planning.plan import Request
from console.report.sight import blind_spots
from console.sources import reflector, streams
from console.sources.demo import objects
from console.sources.kinds import ALWAYS_WATCHED, LEASES, NODES, PODS
from console.sources.streams import Extent
from console.text import timestamp
from tests.cluster import eventually
from tests.command import devconsole
from tests.kube.kubeconfigs import LoginPlugin, service_account_token
from tests.sources.faulty_proxy import proxy_before

CONFIG_MAPS = next(kind for kind in ALWAYS_WATCHED if kind.source == "configmaps")
COMPARED = {Node: NODES, Pod: PODS, Lease: LEASES, ConfigMap: CONFIG_MAPS}
RBAC = "/apis/rbac.authorization.k8s.io/v1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
LOCK = "control-plane.alpha.kubernetes.io/leader"
CONTAINERS = {"containers": [{"name": "main", "image": "none"}]}
NUMBERS = itertools.count()


@pytest.fixture
def api(shared_api):
    return shared_api


@pytest.fixture
async def proxy(api):
    async with proxy_before(api) as opened:
        yield opened


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(reflector, "LONGEST_PAUSE", reflector.FIRST_PAUSE)
    monkeypatch.setattr(reflector, "SHORTEST_POLL", 0.5)


@pytest.fixture
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(streams, "SILENCE", 1.0)
    monkeypatch.setattr(streams, "PING_TIMEOUT", 2.0)


@asynccontextmanager
async def watching(user=None, namespaces=()):
    options = Options(Config(), load_profiles(), Flags(as_user=user), Extent(namespaces=namespaces))
    async with open_live(options) as session:
        await session.synced()
        yield session


def states(session):
    return {source.name: source.state for source in session.state.sources.summary()}


def all_live(session):
    return set(states(session).values()) <= {"live", "not-collected"}


def stories(session, kind):
    return [moment.story for moment in session.timeline if isinstance(moment.story, kind)]


def create(api, kind, name, namespace="default", metadata=None, **rest):
    path = kind.path(namespace if kind.namespaced else "")
    return api.request("POST", path, {"metadata": {"name": name, **(metadata or {})}, **rest})


def grant(api, user, resources, verbs=("list", "watch"), namespace=""):
    name, rules = f"role-{next(NUMBERS)}", [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]
    api.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }
    bindings = f"namespaces/{namespace}/rolebindings" if namespace else "clusterrolebindings"
    api.request("POST", f"{RBAC}/{bindings}", binding)
    return name


def define(api, kind, group):
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    api.request("POST", CRDS, {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec})
    return f"/apis/{group}/v1/namespaces/default/{names['plural']}"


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
        end = session.state.lock_histories[f"Lease default/{self.name}"].since + self.DURATION + 3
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


@pytest.mark.usefixtures("proxy")
async def test_a_forbidden_source_says_what_it_needs_and_starts_when_that_is_granted(api):
    grant(api, "newcomer", ["nodes"])
    create(api, NODES, "visible")
    create(api, PODS, "hidden", spec=CONTAINERS)
    async with watching("newcomer") as session:
        await eventually(lambda: session.state.get(Node, "visible"))
        for kind in ALWAYS_WATCHED[1:]:
            source = session.state.sources.get(kind.source)
            assert (source.state, source.detail) == ("forbidden", f"needs list and watch on {kind.resource}")
        role = grant(api, "newcomer", ["pods"])
        await eventually(lambda: states(session)["pods"] == "live" and session.state.get(Pod, "default/hidden"))

        api.request("DELETE", f"{RBAC}/clusterroles/{role}")
        await eventually(lambda: "no" in api.kubectl("auth", "can-i", "list", "pods", "--as=newcomer", check=False))
        session.streams.interrupt("the test said so")
        await eventually(lambda: session.state.sources.get("pods").detail == "needs list and watch on pods")
        assert states(session)["pods"] == "stale"


@pytest.mark.usefixtures("proxy")
async def test_a_user_who_may_list_and_not_watch_is_kept_up_to_date(api):
    grant(api, "lister", ["nodes"], ["list"])
    async with watching("lister") as session:
        await eventually(lambda: "for lack of watch on nodes" in session.state.sources.get("nodes").detail)
        source = session.state.sources.get("nodes")
        create(api, NODES, "polled")
        await eventually(lambda: session.state.get(Node, "polled"))
        api.request("DELETE", NODES.path(name="polled"))
        await eventually(lambda: not session.state.get(Node, "polled"))
        assert session.state.sources.get("nodes") == source
        assert source.state == "live"


@pytest.mark.usefixtures("proxy")
async def test_each_of_a_users_namespaces_has_a_state_of_its_own(api):
    api.request("POST", "/api/v1/namespaces", {"metadata": {"name": "mine"}})
    grant(api, "tenant", ["pods"], namespace="mine")
    create(api, PODS, "own", "mine", spec=CONTAINERS)

    def pods():
        return {source.namespace: source.state for source in session.state.sources.each() if source.name == "pods"}

    async with watching("tenant", ("mine", "default")) as session:
        await eventually(lambda: pods() == {"mine": "live", "default": "forbidden"})
        assert list(session.state.all(Pod)) == ["mine/own"]
        assert session.state.sources.get("pods").detail == "needs list and watch on pods in default"
        session.streams.interrupt("the test said so")
        assert pods() == {"mine": "stale", "default": "forbidden"}


async def test_config_map_data_and_node_heartbeats_are_never_downloaded(api, proxy):
    def create_both(name):
        create(api, CONFIG_MAPS, name, data={"key": "private-data"})
        create(api, LEASES, f"heartbeat-{name}", "kube-node-lease")
        create(api, LEASES, name)

    create_both("listed")
    async with watching() as session:
        create_both("watched")
        await eventually(lambda: all(session.state.get(kind, "default/watched") for kind in (ConfigMap, Lease)))
    assert b"private-data" not in proxy.downloaded
    assert b"heartbeat-" not in proxy.downloaded
    assert not [seen for seen in proxy.seen if "secrets" in seen.path]


@pytest.mark.usefixtures("proxy")
async def test_a_watched_crd_appears_and_vanishes(api):
    group = "sriovnetwork.openshift.io"
    async with watching() as session:
        for _ in range(2):
            path = define(api, "SriovNetworkNodeState", group)
            await eventually(lambda path=path: api.answers(path))
            state = {"apiVersion": f"{group}/v1", "kind": "SriovNetworkNodeState", "metadata": {"name": "net"}}
            await asyncio.to_thread(api.request, "POST", path, state)
            await eventually(lambda: session.state.all(SriovNodeState))
            api.request("DELETE", f"{CRDS}/sriovnetworknodestates.{group}")
            await eventually(lambda: states(session)["sriovnetworknodestates"] == "not-collected")
            assert not session.state.all(SriovNodeState)
            await eventually(lambda: not api.answers(f"{CRDS}/sriovnetworknodestates.{group}"))
        assert not session.troubles


async def test_a_group_that_fails_discovery_costs_only_itself(api, proxy):
    path = define(api, "Widget", "working.test")
    define(api, "Gadget", "broken.test")
    await eventually(lambda: api.answers(path) and api.answers("/apis/working.test/v1"))
    metadata = {"name": "stuck", "finalizers": ["working.test/hold"]}
    api.request("POST", path, {"apiVersion": "working.test/v1", "kind": "Widget", "metadata": metadata})
    api.request("DELETE", f"{path}/stuck")

    async def without_one_group(request):
        return web.Response(status=503) if "broken.test" in request.path else await proxy.forward(request)

    proxy.handler = without_one_group
    async with watching() as session:
        await session.streams.survey()
        await session.synced()
        assert [instance.title for instance in session.state.all(Instance).values()] == ["Widget default/stuck"]
        assert session.state.sources.get(streams.SURVEY).detail == "could not list gadgets.broken.test"


@pytest.mark.parametrize("lock", ["not JSON", '{"deep":' + "[" * 50_000 + "]" * 50_000 + "}"], ids=["text", "deep"])
@pytest.mark.usefixtures("proxy")
async def test_an_unreadable_object_is_one_trouble_and_nothing_more(api, lock):
    name = f"odd-{next(NUMBERS)}"
    async with watching() as session:
        create(api, CONFIG_MAPS, name, metadata={"annotations": {LOCK: lock}})
        for number in range(5):
            api.request("PATCH", CONFIG_MAPS.path("default", name), {"data": {"key": str(number)}})
        api.request("DELETE", CONFIG_MAPS.path("default", name))
        create(api, CONFIG_MAPS, f"after-{name}")
        await eventually(lambda: session.state.get(ConfigMap, f"default/after-{name}"))
        (trouble,) = session.troubles
        assert trouble.startswith(f"ConfigMap default/{name} cannot be read and is left out")
        assert all_live(session)


async def test_huge_and_deeply_nested_objects_are_read(api, proxy):
    proxy.rewrite = lambda line: line.replace(b'"nest-me":""', b'"nest-me":"]"},"x":{"y":' + b"[" * 9000 + b"]" * 9000)
    spec = {"containers": [{"name": "main", "image": "none", "args": ["x" * 1_200_000]}]}
    create(api, PODS, "listed-giant", metadata={"labels": {"nest-me": ""}}, spec=spec)
    async with watching() as session:
        create(api, PODS, "watched-giant", metadata={"labels": {"nest-me": ""}}, spec=spec)
        await eventually(lambda: {"default/listed-giant", "default/watched-giant"} <= session.state.all(Pod).keys())
        assert not session.troubles
    for name in ("listed-giant", "watched-giant"):
        api.request("DELETE", PODS.path("default", name))


async def test_a_storm_of_unreadable_objects_does_not_flood_the_timeline(api, proxy):
    proxy.rewrite = lambda line: line.replace(b'"storm":"yes"', b'"storm":[]')
    async with watching() as session:
        for number in range(30):
            create(api, NODES, f"storm-{number}", metadata={"labels": {"storm": "yes"}})
        create(api, NODES, "calm")
        await eventually(lambda: session.state.get(Node, "calm"))
        assert len(stories(session, Trouble)) == reflector.MOST_TROUBLES + 1
        assert session.troubles[-1] == "More nodes cannot be read and are left out."


async def _hang(request):
    await asyncio.Event().wait()


async def _web_page(request):
    return web.Response(text="<html>Please log in</html>", content_type="text/html")


async def _a_status_for_a_list(request):
    return web.json_response({"kind": "Status", "metadata": {}, "status": "Success"})


async def _pages_without_end(request):
    return web.json_response({"metadata": {"continue": "more"}, "items": []})


async def _a_body_without_end(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.1)


async def _overload(request):
    return web.Response(status=429, headers={"Retry-After": "86400"})


@pytest.mark.parametrize(
    "misbehave", [_hang, _web_page, _a_status_for_a_list, _pages_without_end, _a_body_without_end, _overload]
)
async def test_check_ends_and_says_that_it_could_not_read(proxy, misbehave):
    async def after_the_greeting(request):
        return await (proxy.forward if request.path == "/version" else misbehave)(request)

    proxy.handler = after_the_greeting
    done = await asyncio.to_thread(devconsole, "check", "-o", "json", "--request-timeout", "2s")
    assert done.returncode == 3, done.stderr
    assert {source["state"] for source in json.loads(done.stdout)["sources"]} == {"unavailable"}
