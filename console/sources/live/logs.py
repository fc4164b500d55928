"""Reading a pod's log from the cluster, once or as it grows."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from http import HTTPStatus

from console.kube.api import KubeError, Reader, Refused
from console.model.inspections import LogHeading
from console.model.workloads import Pod
from console.session import Session
from console.sources.kinds import PODS
from console.sources.logs import TAIL, telling_container

RECONNECT_AFTER = 2.0


def _request(pod: Pod, container: str, **params: str) -> tuple[str, dict[str, str]]:
    params["container"] = container or telling_container(pod)
    return f"{PODS.path(pod.namespace, pod.name)}/log", {name: value for name, value in params.items() if value}


async def read_log(
    reader: Reader, pod: Pod, *, previous: bool = False, tail: int | None = TAIL, container: str = ""
) -> list[str]:
    body = await reader.get(
        *_request(pod, container, previous="true" if previous else "", tailLines=str(tail or "")), accept="*/*"
    )
    # The kubelet says this with status 200, as if it were the log.
    if body.startswith(b"unable to retrieve container logs for "):
        raise Refused(HTTPStatus.GONE, "the kubelet no longer has that log")
    return body.decode(errors="replace").splitlines()


def plugin_finder(session: Session, pod: Pod) -> Callable[[], Pod | None]:
    """Returns a function that finds the pod, or the newest pod that has taken its place on the node."""

    def find() -> Pod | None:
        here = session.state.pods_on[pod.node] if pod.host else session.state.agents_on[pod.node] if pod.agent else []
        kin = [each for each in here if (each.namespace, each.workload) == (pod.namespace, pod.workload)]
        return max(kin, key=lambda each: (not each.deleted, each.created), default=session.state.get(Pod, pod.key))

    return find


async def follow_log(
    reader: Reader, session: Session, find: Callable[[], Pod | None], container: str
) -> AsyncGenerator[str, None]:
    """Yields the log lines of the pod that `find` gives, across restarts, with a heading for each run."""
    run, newest, complaint = None, "", ""
    while True:
        pod = find() or await session.until(find)
        assert pod
        # An init container that has finished has no more to say.
        followed = container if pod.container(container) and not pod.held_by else telling_container(pod)
        if run != (run := (pod.uid, pod.all_restarts, followed)):
            newest = ""
            yield LogHeading(f"── {pod.key} ({run[2]}), restarts: {run[1]} ──")
        # Timestamps let us come back after a dropped connection without repeating lines.
        request = _request(pod, followed, follow="true", timestamps="true", tailLines=str(TAIL))
        try:
            async with reader.stream(*request, accept="*/*") as lines:
                shown = newest
                async for line in lines:
                    stamp, _, text = line.decode(errors="replace").partition(" ")
                    if stamp > shown:
                        newest, complaint = stamp, ""
                        yield text
        except KubeError as error:
            if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
                raise
            # Anything else may pass: the container has not started yet, or the kubelet is away.
            if complaint != (complaint := str(error)):
                yield LogHeading(f"── the log cannot be read, and is tried again: {complaint} ──")
        await asyncio.sleep(RECONNECT_AFTER)
