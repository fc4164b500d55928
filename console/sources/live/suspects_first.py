"""On a large cluster the list of all pods takes a while, so a few nodes that look wrong get theirs first."""

from collections import Counter
from contextlib import suppress

from console.kube.api import KubeError, Reader
from console.model.nodes import Node
from console.model.observations import SourceStatus
from console.session import Session
from console.sources.kinds import PODS
from console.sources.live.listing import cached_items
from console.sources.live.reflector import Reflector
from console.state.sources import PODS_OF_NODE

MOST_EARLY_NODES = 20
MOST_ALIKE = 5
"""At most this many nodes with the same counts are read early, because they most likely have the same fault."""


class SuspectsFirst:
    def __init__(self, session: Session, reader: Reader, pods: Reflector) -> None:
        self._session, self._reader, self._pods = session, reader, pods
        self._read: list[str] = []
        self._looks = Counter[object]()

    async def run(self) -> None:
        session = self._session
        with suppress(KubeError):
            while self._is_needed() and session.state.sources.any_in("syncing", ("nodes",)):
                await session.until(lambda: True)
                await self._read_new_suspects()
            await self._read_new_suspects()

    def _is_needed(self) -> bool:
        return len(self._read) < MOST_EARLY_NODES and self._session.state.sources.any_in("syncing", ("pods",))

    async def _read_new_suspects(self) -> None:
        for node in [node for node in self._session.state.all(Node).values() if not node.looks_whole]:
            looks = *node.capacity.items(), *node.allocatable.items(), node.ready, node.alerts, node.kernel
            is_new = node.name not in self._read and self._looks[looks] < MOST_ALIKE
            if is_new and self._is_needed():
                self._looks[looks] += 1
                await self._read_pods_of(node.name)

    async def _read_pods_of(self, node: str) -> None:
        items = await cached_items(self._reader, PODS, fields=f"spec.nodeName={node}")
        if self._is_needed():
            for raw in items:
                self._pods.preview(raw)
            self._read.append(node)
            self._session.observe(SourceStatus(PODS_OF_NODE, "live", namespace=node))
