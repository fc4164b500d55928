"""The demo's fleet behind the same interface as a real API server."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from msgspec.json import encode

from console.kube.api import JSON, Body, Params, Refused
from console.model.device_tests import TEST_LABEL
from console.sources.demo import objects
from console.sources.demo.fleet import POD_START, VF, Fleet, Machine
from console.sources.demo.objects import Json
from console.sources.demo.store import chooser, plural_of
from console.sources.wire.podspec import PodSpec
from console.text.phrases import timestamp

_PATH = re.compile(r"/(?:api|apis/([^/]+))(?:/(v\w+))?(?:/namespaces/([^/]+)(?=/))?(?:/(\w+))?(?:/([^/]+))?(?:/(.+))?")


class Address(NamedTuple):
    group: str
    version: str
    namespace: str
    plural: str
    name: str
    subresource: str

    @classmethod
    def of(cls, path: str) -> "Address":
        parts = _PATH.fullmatch(path)
        assert parts
        return cls(*parts.groups(""))

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}".lstrip("/")


class DemoServer:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._store = fleet, fleet.store

    async def get(
        self, path: str, params: Params | None = None, *, accept: str = JSON, timeout: float | None = None
    ) -> bytes:
        address, params = Address.of(path), params or {}
        if not address.plural:
            return encode(self._discovery(address.group))
        if not address.name:
            items = filter(chooser(address.namespace, params), self._store.objects[address.plural].values())
            return encode({"metadata": {"resourceVersion": str(self._store.version)}, "items": list(items)})
        if address.plural == "pods" and address.subresource == "proxy/metrics":
            pod = self._find(address._replace(name=address.name.partition(":")[0]))
            return _exporter(self._fleet.machines[pod["spec"]["nodeName"]])
        thing = self._find(address)
        if address.subresource.startswith("proxy/logs"):
            return b"<pre>\n</pre>"
        if address.subresource == "log":
            return "\n".join(self._fleet.logs[address.key, "previous" in params]).encode()
        return _metrics(self._fleet.machines[address.name]) if address.subresource else encode(thing)

    async def tail(self, path: str, size: int) -> bytes:
        raise Refused(HTTPStatus.NOT_FOUND, "404 page not found")

    @asynccontextmanager
    async def stream(
        self, path: str, params: Params | None = None, *, accept: str = JSON, idle: float | None = None
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        address, params = Address.of(path), params or {}
        if address.subresource:
            yield self._follow(address)
        else:
            yield self._store.watch(address.plural, chooser(address.namespace, params), int(params["resourceVersion"]))

    async def review(self, path: str, body: Body) -> bytes:
        return encode({"status": {"allowed": True, "userInfo": {"username": "demo"}}})

    async def create(self, path: str, body: Body) -> bytes:
        address = Address.of(path)
        if address.subresource == "eviction":
            return await self.delete(path, body)
        key, spec = f"{address.namespace}/{body['metadata']['name']}", body["spec"]
        spec = {name: value for name, value in spec.items() if value is not None}
        node = spec.get("nodeName") or msgspec.convert(spec, PodSpec).pinned_node()
        pod = objects.pod(key, node, time.time(), spec)
        pod["metadata"]["labels"] = body["metadata"]["labels"]
        self._store.put(pod)
        if TEST_LABEL in pod["metadata"]["labels"].items():
            self._fleet.later(POD_START, lambda: self._fleet.end_test(pod))
        return encode(pod)

    async def patch(self, path: str, body: Body) -> bytes:
        node = self._find(Address.of(path))
        if "spec" in body:
            node["spec"]["unschedulable"] = bool(body["spec"]["unschedulable"])
        annotations = node["metadata"].get("annotations", {}) | body["metadata"]["annotations"]
        node["metadata"]["annotations"] = {key: value for key, value in annotations.items() if value is not None}
        self._store.put(node)
        return encode(node)

    async def delete(self, path: str, options: Body) -> bytes:
        self._fleet.delete_pod(pod := self._find(Address.of(path)))
        return encode(pod)

    async def execute(self, pod_path: str, container: str, command: Sequence[str]) -> tuple[int, str]:
        self._fleet.rescan(self._fleet.machines[self._find(Address.of(pod_path))["spec"]["nodeName"]])
        return 0, "process 1"

    def _find(self, address: Address) -> Json:
        if thing := self._store.objects[address.plural].get(address.key):
            return thing
        raise Refused(HTTPStatus.NOT_FOUND, f'{address.plural} "{address.name}" not found')

    def _discovery(self, group: str) -> Json:
        samples = (thing for things in self._store.objects.values() for thing in list(things.values())[:1])
        served = [
            {"name": plural_of(each), "kind": each["kind"]} for each in samples if each["apiVersion"] == f"{group}/v1"
        ]
        return {"versions": [{"version": "v1"}], "resources": served}

    async def _follow(self, address: Address) -> AsyncIterator[bytes]:
        pod, sent, view = self._find(address), 0, b""
        while address.key in self._store.objects["pods"]:
            if address.name.startswith("devconsole-probe"):
                await asyncio.sleep(POD_START / 2)
                if view != (view := encode(_host_view(self._fleet.machines[pod["spec"]["nodeName"]]))):
                    yield view
                continue
            log = self._fleet.logs[address.key, False]
            for line in log[sent:]:
                yield f"{timestamp(time.time())} {line}".encode()
            sent = len(log)
            await asyncio.sleep(0.5)


def _metrics(machine: Machine) -> bytes:
    counter = f'kubelet_device_plugin_registration_total{{resource_name="{machine.pool.resource}"}} 1'
    return f"process_start_time_seconds {machine.kubelet_started}\n{counter * machine.registered}\n".encode()


def _exporter(machine: Machine) -> bytes:
    lines = []
    for index, device in enumerate(machine.device_ids):
        labels = f'gpu="{index}",UUID="{device}",pci_bus_id="00000000:{0x18 + 0x10 * index:02X}:00.0"'
        labels += ',modelName="NVIDIA H100 80GB HBM3",DCGM_FI_DRIVER_VERSION="570.133.20"'
        for holder in machine.holders[index // machine.pool.request :][:1]:
            labels += f',namespace="{holder["metadata"]["namespace"]}",pod="{holder["metadata"]["name"]}"'
        figures = {"GPU_TEMP": 58 + index * 7 % 11, "XID_ERRORS": 94 * (index < machine.unhealthy)}
        lines += [f"DCGM_FI_DEV_{name}{{{labels}}} {value}" for name, value in figures.items()]
    return "\n".join(lines).encode()


def _host_view(machine: Machine) -> Json:
    pool, ids = machine.pool, machine.device_ids
    sockets = ["kubelet.sock", *[pool.socket] * machine.registered]
    return {
        "sockets": [{"directory": "device-plugins", "name": name, "state": "present"} for name in sockets],
        "healthy": {pool.resource: ids[machine.unhealthy :] * machine.registered},
        "holdings": [
            {
                "pod_uid": pod["metadata"]["uid"],
                "resource": pool.resource,
                "devices": ids[n * pool.request :][: pool.request],
            }
            for n, pod in enumerate(machine.holders)
        ],
        "functions": [{"address": "0000:3b:00.0", "drivers": ["iavf"] * machine.hardware}] * (pool.resource == VF),
    }
