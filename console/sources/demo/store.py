"""Objects that can be listed and watched."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec

from console.kube.api import Params
from console.model.selectors import matches, parse_selector
from console.sources.demo.objects import Json, key_of

MOST_EVENTS = 2000


def plural_of(thing: Json) -> str:
    kind: str = thing["kind"].lower()
    return kind if kind.endswith("s") else f"{kind}s"


def chooser(namespace: str, params: Params) -> Callable[[Json], bool]:
    fields, labels = parse_selector(params.get("fieldSelector", "")), parse_selector(params.get("labelSelector", ""))

    def chosen(thing: Json) -> bool:
        def field(path: str) -> Any:
            part: Any = thing
            for name in path.split("."):
                part = (part or {}).get(name)
            return part

        return (
            namespace in ("", thing["metadata"].get("namespace"))
            and matches(fields, {need.key: field(need.key) for need in fields})
            and matches(labels, thing["metadata"].get("labels", {}))
        )

    return chosen


class Store:
    def __init__(self) -> None:
        self.objects: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        self.version = 1
        self._events = deque[tuple[int, str, Json]](maxlen=MOST_EVENTS)
        self._changed = asyncio.Event()

    def put(self, *things: Json) -> None:
        for thing in things:
            self.objects[plural_of(thing)][key_of(thing)] = thing
            self._announce("MODIFIED", thing)

    def remove(self, thing: Json) -> None:
        if self.objects[plural_of(thing)].pop(key_of(thing), None):
            self._announce("DELETED", thing)

    async def watch(self, plural: str, chosen: Callable[[Json], bool], after: int) -> AsyncIterator[bytes]:
        while True:
            changed, latest = self._changed, self.version
            for version, change, thing in list(self._events):
                if version > after and plural_of(thing) == plural and chosen(thing):
                    yield msgspec.json.encode({"type": change, "object": thing})
            after = latest
            await changed.wait()

    def _announce(self, change: str, thing: Json) -> None:
        self.version += 1
        thing["metadata"]["resourceVersion"] = str(self.version)
        self._events.append((self.version, change, thing))
        self._changed.set()
        self._changed = asyncio.Event()
