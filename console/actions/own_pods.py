"""The pods that the console starts itself, and removes whatever happens."""

import asyncio
import secrets
from http import HTTPStatus

from console.actions.task_run import may_have_happened
from console.kube.api import Body, KubeError, Reader, Refused, Writer
from console.model.observations import Trouble
from console.model.workloads import Pod
from console.session import Session
from console.sources.kinds import PODS
from console.sources.live.listing import answer
from console.sources.wire.meta import WireObject
from console.sources.wire.workloads import WirePod

REMOVAL_TIMEOUT = 5.0


class OwnPod:
    """The console chooses the name, so that the pod can be removed even if the answer to its creation is lost."""

    def __init__(self, session: Session, reader: Reader, writer: Writer, namespace: str, prefix: str) -> None:
        self._session, self._reader, self._writer = session, reader, writer
        self.namespace, self.name, self.uid = namespace, f"{prefix}-{secrets.token_hex(5)}", ""
        self.path = PODS.path(namespace, self.name)
        self._creation: asyncio.Future[bytes] | None = None

    async def create(self, manifest: Body) -> None:
        # A request that is cancelled half way could make the pod after its removal.
        self._creation = asyncio.ensure_future(self._writer.create(PODS.path(self.namespace), manifest))
        self.uid = answer(await asyncio.shield(self._creation), WireObject).metadata.uid

    async def read(self) -> Pod:
        return answer(await self._reader.get(self.path), WirePod).record()

    async def remove(self) -> None:
        if self._creation is None:
            return
        await asyncio.wait([self._creation], timeout=REMOVAL_TIMEOUT)
        error = self._creation.exception() if self._creation.done() else None
        if not isinstance(error, KubeError) or may_have_happened(error):
            await remove_pod(self._session, self._writer, f"{self.namespace}/{self.name}", self.uid)


async def remove_pod(session: Session, writer: Writer, key: str, uid: str) -> None:
    try:
        async with asyncio.timeout(REMOVAL_TIMEOUT):
            # With no grace at all, a kubelet can panic on a pod that has limits.
            options = {"gracePeriodSeconds": 1, "preconditions": {"uid": uid or None}}
            await writer.delete(PODS.path(*key.split("/")), options)
    except (KubeError, TimeoutError) as error:
        if not (isinstance(error, Refused) and error.status == HTTPStatus.NOT_FOUND):
            session.observe(Trouble(f"The console's pod {key} could not be removed. It will end by itself."))
