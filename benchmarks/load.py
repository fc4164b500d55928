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

from benchmarks import fleet
from console.sources.demo.objects import Json
from console.text import timestamp
from tests.cluster import ControlPlane

_BRIEF = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class Loader:
    def __init__(self, cluster: ControlPlane, nodes: int, pods: int) -> None:
        self.nodes, self.pods = nodes, pods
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
            for team in fleet.TEAMS:
                await _send(http, "POST", "/api/v1/namespaces", {"metadata": {"name": team}})
            await _send(
                http, "POST", "/apis/apps/v1/namespaces/kube-system/daemonsets", fleet.plugin_daemonset(self.nodes)
            )
            await _each(self.nodes, lambda number: _send(http, "POST", "/api/v1/nodes", fleet.node(number)))
            await _each(self.pods, lambda number: _create_pod(http, fleet.pod(number, self.nodes)))

    async def read_and_discard(self) -> float:
        """The floor under any client's loading time: nodes and pods side by side, in gzipped pages of 500."""

        async def read(http: aiohttp.ClientSession, kind: str) -> None:
            token = ""
            while True:
                async with http.get(f"/api/v1/{kind}", params={"limit": 500, "continue": token}) as reply:
                    more = re.search(rb'"continue":"([^"]+)"', (await reply.read())[:2000])
                if not more:
                    return
                token = more[1].decode()

        began = time.monotonic()
        async with self._client() as http:
            await asyncio.gather(read(http, "nodes"), read(http, "pods"))
        return time.monotonic() - began

    async def churn(self, rate: int, seconds: float) -> None:
        """Restart counts of pods, a quarter of them plugins', and heartbeats of nodes: four to one."""
        paths = [_path(fleet.pod(number, self.nodes)) for number in range(0, self.pods, self.pods // 500)]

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

    async def come_and_go(self, rate: int, seconds: float) -> None:
        async def replace(number: int) -> None:
            await _create_pod(http, fleet.pod(self.pods + number, self.nodes))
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


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


async def _create_pod(http: aiohttp.ClientSession, pod: Json) -> None:
    del pod["metadata"]["uid"]
    await _send(http, "POST", _path(pod).rpartition("/")[0], pod)
    await _send(http, "PUT", f"{_path(pod)}/status", pod)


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
