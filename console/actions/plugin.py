"""Restarting or rescanning a plugin, and seeing whether the devices came back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from shlex import join

from msgspec.structs import replace

from console.actions.fresh import read_heartbeat, read_pod
from console.actions.job import LOG_TIMEOUT, Job, Result, may_have_happened
from console.actions.plan_inputs import PlanInputs
from console.address import addressed
from console.diagnosis.health.containers import main_container
from console.kube.api import KubeError, Refused
from console.model.findings import Device
from console.model.workloads import Pod
from console.planning.plan import Task
from console.planning.plugin import plan_plugin, signal_command, with_log
from console.planning.recovery import Recovery
from console.sources.kinds import PODS
from console.sources.live.logs import read_log
from console.text import duration

REPORT_TIME = 12
"""The kubelet reports every 10 s, so counts that have not moved prove nothing before then."""
SCAN_TIME = 3
MISSED_HEARTBEATS = 30


async def plan(inputs: PlanInputs) -> list[Task]:
    tasks = plan_plugin(inputs.request, await inputs.facts_with_pods(every_daemonset=False), inputs.profiles)
    return [await _checked_against_heartbeat(inputs, await _checked_against_log(inputs, task)) for task in tasks]


async def _checked_against_heartbeat(inputs: PlanInputs, task: Task) -> Task:
    """A node stays Ready for a while after its kubelet has died. Its clock may be wrong, so this is only a risk."""
    heartbeat = await read_heartbeat(inputs.reader, task.node) if task.method == "replace" else None
    if not heartbeat or (silence := inputs.facts.at - heartbeat) < MISSED_HEARTBEATS:
        return task
    risk = f"The kubelet last renewed its Lease {duration(silence)} ago. If it is down, no new pod will start."
    return replace(task, risks=(risk, *task.risks))


async def _checked_against_log(inputs: PlanInputs, task: Task) -> Task:
    """The diagnosis reads only a few nodes' logs, and this node's may be the one that warns against a restart."""
    is_sick = any(row.status in ("critical", "warning") for row in (*task.devices, *task.siblings))
    if task.method not in ("replace", "signal") or task.pod is None or not is_sick:
        return task
    lines: list[str] = []
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(LOG_TIMEOUT):
            lines = await read_log(inputs.reader, task.pod)
    return with_log(task, lines, inputs.profiles)


async def rescan(job: Job) -> Result:
    return await {"replace": replace_pod, "signal": send_signal, "wait": await_scan}[job.task.method](job)


async def replace_pod(job: Job) -> Result:
    old = job.task.pod
    assert old
    await job.save_logs(old)
    earlier = {pod.uid for pod in job.pods} | {old.uid}
    try:
        await job.writer.delete(PODS.path(old.namespace, old.name), {"preconditions": {"uid": old.uid}})
    except KubeError as error:
        if isinstance(error, Refused) and error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            return Result("failed", f"{old.key} was removed or replaced by someone else, so nothing was deleted.")
        if not may_have_happened(error):
            raise
        job.say(f"No answer to the delete ({error}). Watching whether it happened.")
    else:
        job.standing = f"{old.key} was deleted, and its devices have not been seen to come back."
        job.say(f"Deleted {old.key}. Waiting for its replacement.")

    if not await job.until(lambda: all(pod.uid != old.uid for pod in job.pods)):
        if any(pod.uid == old.uid and not pod.deleted for pod in job.pods):
            return Result("unknown", f"{old.key} does not seem to have been deleted.")
        return job.ran_out(f"{old.key} is still terminating. {_where_to_look(job)}")
    # A count that rose before now may be the old pod's doing.
    baseline = job.devices
    new = await job.until(lambda: _replacement(job, old, earlier))
    if new is None:
        verdicts = Recovery(job.task, job.devices, old.key).verdicts
        events = f"Read the events of {old.owner_kind} {old.namespace}/{old.workload} and of its new pod."
        return job.ran_out(" ".join([f"No replacement of {old.key} is running.", *verdicts, events]))
    job.say(f"{new.key} is running. Waiting for the kubelet to report its devices.")
    return await _verify(job, new, baseline, quiet=REPORT_TIME)


async def send_signal(job: Job) -> Result:
    pod = job.task.pod
    assert pod
    container = main_container(pod)
    assert container
    await job.save_logs(pod)
    # An exec takes no UID, so the pod is read once more, as late as possible.
    present = await read_pod(job.reader, pod)
    if present is None or present.uid != pod.uid:
        return Result("failed", f"{pod.key} was removed or replaced by someone else, so no signal was sent.")
    baseline, path = job.devices, PODS.path(pod.namespace, pod.name)
    try:
        code, output = await job.writer.execute(path, container.name, signal_command(job.task.process))
    except KubeError as error:  # as when the image has no shell
        if may_have_happened(error):
            raise
        code, output = 1, str(error)
    if code:
        return Result("failed", f"The signal was not sent: {output.strip()}. A restart rescans too.")
    job.standing = "The signal was sent."
    job.say(f"Sent SIGHUP to {output.strip()}. Waiting for the kubelet to report.")
    return await _verify(job, pod, baseline, quiet=SCAN_TIME + REPORT_TIME)


async def await_scan(job: Job) -> Result:
    assert job.task.pod
    job.standing = "Nothing was changed."
    job.say(f"Waiting {job.task.period} s for the plugin's own scan, and then for the kubelet to report.")
    return await _verify(job, job.task.pod, job.devices, quiet=job.task.period + REPORT_TIME)


def _replacement(job: Job, old: Pod, earlier: set[str]) -> Pod | None:
    for pod in job.pods:
        main = main_container(pod)
        same = (pod.namespace, pod.workload) == (old.namespace, old.workload)
        if same and pod.uid not in earlier and not pod.deleted and main and main.running_since:
            return pod
    return None


async def _verify(job: Job, pod: Pod, baseline: Sequence[Device], *, quiet: float) -> Result:
    """Counts are believed when they have risen above `baseline`, or after `quiet` seconds of a live kubelet."""
    heartbeat = await read_heartbeat(job.reader, job.task.node)
    reported = job.session.now() + quiet

    def judged() -> Recovery | None:
        recovery = Recovery(job.task, job.devices, pod.key)
        if job.session.now() < reported:
            return recovery if recovery.is_back and recovery.has_risen(baseline) else None
        # A scan that has been reported is over. After a restart, the plugin may yet recover.
        is_over = recovery.is_settled and (job.request.verb == "rescan" or recovery.is_renamed)
        return recovery if recovery.is_back or is_over else None

    final = await job.until(judged)
    recovery = final or Recovery(job.task, job.devices, pod.key)
    text = " ".join([recovery.counts, *recovery.verdicts])
    if final is None and job.session.now() < reported:
        return Result("unknown", f"The time ran out before the kubelet had reported. {text} {_where_to_look(job)}")
    if final is None:
        return job.ran_out(f"The devices are not back. {text} {_where_to_look(job)}")
    if not recovery.lacks_nothing:
        return Result("failed", f"{text} {_where_to_look(job)}")
    if heartbeat and job.session.now() >= reported and heartbeat == await read_heartbeat(job.reader, job.task.node):
        return Result("unknown", f"The kubelet has stopped renewing its Lease, so the counts may be old. {text}")
    return Result("verified", text)


def _where_to_look(job: Job) -> str:
    words = ["devconsole", "logs", job.task.node, "--plugin", "--resource", job.task.devices[0].resource]
    command = addressed(join(words), job.session.address)
    return f"Read the plugin's log ({command}), and the kubelet's on the node (journalctl -u kubelet)."
