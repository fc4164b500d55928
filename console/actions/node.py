"""Cordoning and draining."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

from console.actions.job import Job, Result
from console.kube.api import Refused, Unreachable
from console.model.nodes import Node
from console.model.workloads import Pod
from console.sources.kinds import NODES, PODS
from console.text import count, listing

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 10.0
AT_ONCE = 10


async def set_cordon(job: Job) -> Result:
    cordon, name = job.task.method != "uncordon", job.task.node
    word = "cordoned" if cordon else "uncordoned"

    def shown() -> bool:
        node = job.session.state.get(Node, name)
        return node is not None and node.cordoned == cordon

    # The uid makes the server refuse the patch if the node has been replaced by another of the same name.
    patch = {"metadata": {"uid": job.task.node_uid}, "spec": {"unschedulable": cordon or None}}
    answered = False
    with suppress(Unreachable):
        await job.writer.patch(NODES.path(name=name), patch)
        answered = True
    if await job.session.until(lambda: not job.blind and shown(), min(job.remaining or 30, 30)):
        return Result("verified", f"It is {word}.")
    if not answered:
        return Result("unknown", f"The request got no answer, and the node does not show as {word}.")
    return job.ran_out(f"The server accepted it, but the node does not show as {word}.")


async def drain(job: Job) -> Result:
    state = job.session.state
    if any(permission.resource == "nodes" for permission in job.task.permissions):
        cordoned = await set_cordon(job)
        if cordoned.outcome != "verified":
            return Result(cordoned.outcome, f"{cordoned.text} No pod was evicted.")
        job.say("Cordoned.")
    pods = [fate.pod for fate in job.task.fates if fate.fate == "evict"]
    if failed := [f"{pod.key}: {pod.reason} {pod.message}" for pod in pods if pod.phase == "Failed"]:
        job.journal.evidence(job.task.node, "Messages of failed pods", failed)

    troubles: dict[str, str] = {}
    given_up: set[str] = set()
    turns = asyncio.Semaphore(AT_ONCE)

    def left() -> list[Pod]:
        return [pod for pod in pods if (now := state.get(Pod, pod.key)) and now.uid == pod.uid]

    async def remove(pod: Pod) -> None:
        if not await _evict(job, pod, troubles, turns):
            given_up.add(pod.key)

    with suppress(TimeoutError):
        async with asyncio.timeout(job.remaining):
            await asyncio.gather(*map(remove, pods))
            await job.until(lambda: all(pod.key in given_up for pod in left()))
    staying = [fate.pod.key for fate in job.task.fates if fate.fate == "skip"]
    text = f"Evicted {len(pods) - len(left())} of {count(len(pods), 'pod')}. It stays cordoned."
    text += f" Left on purpose: {listing(staying)}." if staying else ""
    if remaining := [f"{pod.key} ({troubles.get(pod.key, 'still terminating')})" for pod in left()]:
        text += f" Still there: {listing(remaining, 10)}."
        return Result("failed", text) if given_up else job.ran_out(text)
    planned = {fate.pod.uid for fate in job.task.fates}
    late = [
        pod.key for pod in state.pods_on[job.task.node] if pod.requests and not pod.finished and pod.uid not in planned
    ]
    if late and not job.request.drain.pod_selector:
        return Result("failed", f"{text} These arrived after the plan was made: {listing(late)}.")
    return Result("verified", text)


async def _evict(job: Job, pod: Pod, troubles: dict[str, str], turns: asyncio.Semaphore) -> bool:
    """Keeps trying while a budget or an overload is in the way. Returns False if it is no use."""
    options, pause = job.request.drain, FIRST_PAUSE
    path = PODS.path(pod.namespace, pod.name)
    deletion: dict[str, object] = {"preconditions": {"uid": pod.uid}}
    if options.grace_period >= 0:
        deletion["gracePeriodSeconds"] = options.grace_period
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": deletion}
    eviction["metadata"] = {"name": pod.name, "namespace": pod.namespace}
    while True:
        try:
            async with turns:
                await (
                    job.writer.delete(path, deletion)
                    if options.disable_eviction
                    else job.writer.create(f"{path}/eviction", eviction)
                )
        except Unreachable as error:
            why, asked = str(error), 0.0
        except Refused as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return True
            why, asked = str(error), error.retry_after or 0
            passing = (
                error.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT)
                or "NamespaceTerminating" in error.causes
            )
            if not passing:
                troubles[pod.key] = why
                job.say(f"{pod.key} cannot be evicted: {why}")
                return False
        else:
            troubles.pop(pod.key, None)
            job.say(f"{'Deleted' if options.disable_eviction else 'Evicted'} {pod.key}.")
            return True
        if troubles.get(pod.key) != why:
            troubles[pod.key] = why
            job.say(f"{pod.key} must wait: {why}")
        await asyncio.sleep(max(pause, min(asked, LONGEST_PAUSE)))
        pause = min(2 * pause, LONGEST_PAUSE)
        # The server spends the budget before it checks the uid, so never ask again for a pod that is gone.
        current = job.session.state.get(Pod, pod.key)
        if current is None or current.uid != pod.uid or current.deleted:
            return True
