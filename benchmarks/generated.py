"""A server of prepared answers, for loads that a real API server cannot carry on a small machine."""

import asyncio
import gzip
import json
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import Event, Process
from pathlib import Path

from aiohttp import web

from benchmarks import fleet
from console.sources.demo import objects
from console.sources.demo.objects import Json

PAGE = 500
STORM_SECONDS, REFUSED_PODS = 10, 20_000


def _page(items: list[Json], following: int = 0) -> bytes:
    page = {"metadata": {"resourceVersion": "1", "continue": str(following or "")}, "items": items}
    return gzip.compress(json.dumps(page).encode(), 1)


class Generated:
    def __init__(self, nodes: int, pods: int, *, storm: bool) -> None:
        def pages(make: Callable[[int], Json], count: int) -> list[bytes]:
            starts = range(0, count, PAGE)
            return [_page([make(n) for n in range(at, at + PAGE)], (at // PAGE + 1) % len(starts)) for at in starts]

        self._pages = defaultdict(lambda: [_page([])])
        self._pages["nodes"] = pages(fleet.node, nodes)
        self._pages["pods"] = pages(lambda number: fleet.pod(number, nodes), pods)
        self._pages["daemonsets"] = [_page([fleet.plugin_daemonset(nodes)])]
        self._storm = _storm(nodes) if storm else {}
        self._breaking = asyncio.Event()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        kind, query = request.path.rpartition("/")[2], request.query
        if kind == "storm":
            self._breaking.set()
        if "watch" not in query:
            pages = self._pages["none" if "fieldSelector" in query else kind]
            return web.Response(body=pages[int(query.get("continue", 0))], headers={"Content-Encoding": "gzip"})
        await (response := web.StreamResponse()).prepare(request)
        await self._breaking.wait()
        # A server sends no event that a watch's field selector leaves out, as ours do those about pods.
        lines = self._storm.pop(kind, []) if query.get("fieldSelector") in (None, "involvedObject.kind=Node") else []
        began, size = time.monotonic(), max(1, len(lines) // 100)
        for start in range(0, len(lines), size):
            await asyncio.sleep(began + STORM_SECONDS * start / len(lines) - time.monotonic())
            await response.write(b"".join(lines[start : start + size]))
        await asyncio.Event().wait()
        return response


def _storm(nodes: int) -> dict[str, list[bytes]]:
    """Every kubelet restarts, no plugin registers again, and pods are refused."""
    at = time.time()
    changes = {
        "nodes": [fleet.node(number, (0, 0)) for number in range(nodes)],
        "events": [objects.kubelet_start(fleet.node_name(number), at) for number in range(nodes)],
        "pods": [fleet.refused_pod(number, nodes, at) for number in range(REFUSED_PODS)],
    }
    return {
        kind: [json.dumps({"type": "MODIFIED", "object": each}).encode() + b"\n" for each in things]
        for kind, things in changes.items()
    }


@contextmanager
def generated(folder: Path, nodes: int, pods: int, *, storm: bool = False) -> Iterator[tuple[Path, str]]:
    """Yields a kubeconfig, and the URL that sets off the storm."""
    ready = Event()

    def serve() -> None:
        application = web.Application()
        application.router.add_get("/{path:.*}", Generated(nodes, pods, storm=storm).answer)
        web.run_app(application, sock=listener, print=lambda _: ready.set())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        kubeconfig = {
            "current-context": "generated",
            "contexts": [{"name": "generated", "context": {"cluster": "generated"}}],
            "clusters": [{"name": "generated", "cluster": {"server": url}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        (process := Process(target=serve)).start()
        try:
            assert ready.wait(600)
            yield folder / "kubeconfig", f"{url}/storm"
        finally:
            process.kill()
            process.join()
