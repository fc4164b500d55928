"""Looking up Events, logs and objects of any kind on a cluster."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from console.kube.api import KubeError, Reader, Unreachable
from console.lookups import Found, Lookups, is_called
from console.model.nodes import Event
from console.model.operators import CustomResourceDefinition
from console.model.record import split_reference
from console.model.workloads import Pod
from console.sources.kinds import EVENTS
from console.sources.live.discovery import Discovery
from console.sources.live.listing import answer, selected_items
from console.sources.live.logs import read_log
from console.sources.wire.nodes import WireEvent
from console.state.cluster import State

TIMEOUT, SEARCH_TIMEOUT = 10.0, 20.0
AT_ONCE = 8
_BUILT_IN = ("jobs.batch", "cronjobs.batch", "deployments.apps", "statefulsets.apps", "replicasets.apps")


class LiveLookups(Lookups):
    def __init__(self, state: State, reader: Reader) -> None:
        self._state, self._reader, self._discovery = state, reader, Discovery(reader)

    async def events(self, reference: str) -> list[Event]:
        kind, namespace, name = split_reference(reference)
        fields = f"involvedObject.name={name},involvedObject.kind={kind}"
        return [
            answer(raw, WireEvent).record() for raw in await selected_items(self._reader, EVENTS, namespace, fields)
        ]

    async def log(self, pod: Pod, container: str, *, previous: bool = False) -> Sequence[str]:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await read_log(self._reader, pod, previous=previous, container=container)
        except TimeoutError:
            raise Unreachable("the kubelet did not answer") from None

    async def objects(self, namespace: str, name: str, kind: str) -> list[Found]:
        """Searches the built-in kinds of job, and only then the custom kinds, of which there may be hundreds."""
        found, turns = list[Found](), asyncio.Semaphore(AT_ONCE)
        refusals: list[KubeError] = []

        async def search(resource: str) -> None:
            async with turns:
                served = await self._discovery.kind(resource)
                if served and served.namespaced and is_called(kind, served.kind, resource):
                    try:
                        bodies = await selected_items(self._reader, served, namespace, f"metadata.name={name}")
                    except KubeError as error:
                        refusals.append(error)
                    else:
                        found.extend(Found(resource, served.kind, body) for body in bodies)

        # A plural begins like its kind, which saves asking every API group.
        stem = kind.lower()[:-1] if len(kind) > len("deploy") else ""
        custom = sorted(each for each in self._state.all(CustomResourceDefinition) if each.startswith(stem))
        with suppress(TimeoutError):
            async with asyncio.timeout(SEARCH_TIMEOUT):
                await asyncio.gather(*map(search, _BUILT_IN))
                await asyncio.gather(*map(search, () if found else custom))
        if kind and refusals and not found:
            raise refusals[0]
        return sorted(found)
