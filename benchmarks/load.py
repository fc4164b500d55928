"""Filling a real API server, and keeping it busy."""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from multiprocessing import Process

import aiohttp
import yaml

from benchmarks import fleet, jobs
from console.sources.demo.objects import Json
from console.text.phrases import timestamp
from tests.cluster import ControlPlane
from tests.gpu_operator import cluster_policy

_BRIEF = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class Loader:
    def __init__(self, cluster: ControlPlane, nodes: int, pods: int = 0) -> None:
        self.nodes, self.pods = nodes, max(pods, fleet.fewest_pods(nodes))
        self._server, self._ca = cluster.server, cluster.ca_file
        self._token = yaml.safe_load(cluster.harness_kubeconfig.read_text())["users"][0]["user"]["token"]

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[aiohttp.ClientSession]:
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._ca))
        headers = {"Authorization": f"Bearer {self._token}"}
        async with aiohttp.ClientSession(self._server, connector=connector, headers=headers) as http:
            yield http

    async def fill(self) -> None:
        async with self._client() as http:
            for namespace in (fleet.OPERATOR, *fleet.TEAMS):
                await _send(http, "POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            for thing in (*map(jobs.definition, jobs.CUSTOM_KINDS), *fleet.daemonsets(self.nodes), *fleet.operator()):
                await _create(http, thing)
            for event in fleet.events(self.nodes):
                await _create(http, event)
            await _each(self.nodes, lambda number: _send(http, "POST", "/api/v1/nodes", fleet.node(number)))
            await _each(self.pods, lambda number: _create(http, fleet.pod(number, self.nodes)))
            for thing in (cluster_policy(since=fleet.BORN), *jobs.queues()):
                await _create(http, thing)
            await self._add_jobs(http)

    async def _add_jobs(self, http: aiohttp.ClientSession) -> None:
        async def enqueue(number: int) -> None:
            await _create(http, jobs.workload_of(jobs.queued_job(number)))
            await _create(http, jobs.queued_job(number))

        await _each(jobs.FINISHED * self.nodes, lambda number: _create(http, jobs.finished_job(number)))
        await _each(int(jobs.QUEUED * self.nodes), enqueue)
        await _each(
            int(jobs.CRASHING * self.nodes),
            lambda number: _create(http, jobs.crashing_pod(number, self.nodes, time.time())),
        )

    async def read_and_discard(self) -> float:
        """The floor under any client's loading time: the large kinds side by side, in gzipped pages of 500."""

        async def read(http: aiohttp.ClientSession, path: str) -> None:
            token = ""
            while True:
                async with http.get(path, params={"limit": 500, "continue": token}) as reply:
                    more = re.search(rb'"continue":"([^"]+)"', (body := await reply.read())[:2000] + body[-2000:])
                if not more:
                    return
                token = more[1].decode()

        began = time.monotonic()
        async with self._client() as http:
            paths = ("/api/v1/nodes", "/api/v1/pods", "/apis/batch/v1/jobs", f"/apis/{jobs.KUEUE}/workloads")
            await asyncio.gather(*(read(http, path) for path in paths))
        return time.monotonic() - began

    async def churn(self, rate: int, seconds: float) -> None:
        """Restart counts of running pods, most of them the operator's, and heartbeats of nodes: four to one."""
        pods = (fleet.pod(number, self.nodes) for number in range(0, self.pods, self.pods // 500))
        paths = [_path(pod) for pod in pods if pod["status"]["phase"] == "Running"]

        async def update(number: int) -> None:
            target, field, value = (
                paths[number % len(paths)],
                "containerStatuses/0/restartCount",
                int(time.time()) % 10**5,
            )
            if number % 5 == 0:
                target = f"/api/v1/nodes/{fleet.node_name(number % self.nodes)}"
                field, value = "conditions/0/lastHeartbeatTime", timestamp(time.time())
            patch = [{"op": "add", "path": f"/status/{field}", "value": value}]
            await _send(http, "PATCH", f"{target}/status", patch, "application/json-patch+json")

        async with self._client() as http:
            await _each(int(rate * seconds), update, rate)

    async def storm(self) -> None:
        """As fast as the server takes it."""
        things = list(fleet.storm(self.nodes, time.time()))

        async def write(number: int) -> None:
            thing = things[number]
            if thing["kind"] == "Node" or (thing["metadata"]["namespace"] == fleet.OPERATOR and thing["kind"] == "Pod"):
                patch = [{"op": "add", "path": "/status", "value": thing["status"]}]
                await _send(http, "PATCH", f"{_path(thing)}/status", patch, "application/json-patch+json")
            else:
                await _create(http, thing)

        async with self._client() as http:
            await _each(len(things), write)

    async def come_and_go(self, rate: int, seconds: float) -> None:
        async def replace(number: int) -> None:
            await _create(http, fleet.pod(self.pods + number, self.nodes))
            if number >= 100:
                await _send(
                    http, "DELETE", _path(fleet.pod(self.pods + number - 100, self.nodes)), {"gracePeriodSeconds": 0}
                )

        async with self._client() as http:
            await _each(int(rate * seconds), replace, rate)


@contextmanager
def in_background(work: Callable[[], Awaitable[None]]) -> Iterator[None]:
    """In a process of its own, so that it does not delay the one that holds the stopwatch."""
    process = Process(target=lambda: asyncio.run(work()))
    process.start()
    try:
        yield
        assert process.is_alive(), "the load ended before the measurement did"
    finally:
        process.kill()
        process.join()


def _path(thing: Json) -> str:
    api = "api" if thing["apiVersion"] == "v1" else "apis"
    namespace = thing["metadata"]["namespace"] and f"/namespaces/{thing['metadata']['namespace']}"
    plural, *_ = jobs.CUSTOM_KINDS.get(thing["kind"], [f"{thing['kind'].lower()}s"])
    return f"/{api}/{thing['apiVersion']}{namespace}/{plural}/{thing['metadata']['name']}"


async def _create(http: aiohttp.ClientSession, thing: Json) -> None:
    del thing["metadata"]["uid"]
    await _send(http, "POST", _path(thing).rpartition("/")[0], thing)
    if "status" in thing and thing["kind"] not in jobs.CUSTOM_KINDS:
        await _send(http, "PUT", f"{_path(thing)}/status", thing)


async def _send(
    http: aiohttp.ClientSession, method: str, path: str, body: object, media: str = "application/json"
) -> None:
    headers = {**_BRIEF, "Content-Type": media}
    async with http.request(method, path, data=json.dumps(body), headers=headers) as reply:
        answer = await reply.text()
        assert reply.ok, f"{method} {path}: {answer}"


async def _each(count: int, job: Callable[[int], Awaitable[None]], rate: float = 0) -> None:
    numbers, began = iter(range(count)), time.monotonic()

    async def worker() -> None:
        for number in numbers:
            if rate:
                await asyncio.sleep(began + number / rate - time.monotonic())
            await job(number)

    await asyncio.gather(*(worker() for _ in range(16)))
