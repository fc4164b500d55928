"""Restarting or rescanning a plugin, and seeing whether the devices came back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from shlex import join

from msgspec.structs import replace

from console.actions.fresh import read_heartbeat, read_pod
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import LOG_TIMEOUT, Result, TaskRun, may_have_happened
from console.diagnosis.health.containers import main_container
from console.kube.api import KubeError, Refused
from console.model.findings import Device
from console.model.workloads import Pod
from console.planning.plan import Task
from console.planning.plugin import plan_plugin, signal_command, with_log
from console.planning.recovery import Recovery
from console.sources.kinds import PODS
from console.sources.live.logs import read_log
from console.sources.wire.locks import MISSED_HEARTBEATS
from console.text.address import addressed
from console.text.phrases import duration

REPORT_TIME = 12
"""The seconds until the kubelet has surely reported again. Until then, an unchanged count proves nothing."""
SCAN_TIME = 3


async def plan(inputs: PlanInputs) -> list[Task]:
    tasks = plan_plugin(inputs.request, await inputs.facts_with_pods(every_daemonset=False), inputs.profiles)
    return [await _checked_against_heartbeat(inputs, await _checked_against_log(inputs, task)) for task in tasks]


async def _checked_against_heartbeat(inputs: PlanInputs, task: Task) -> Task:
    """Adds a risk to a restart if the kubelet's Lease is overdue. A node stays Ready after its kubelet dies."""
    heartbeat = await read_heartbeat(inputs.reader, task.node) if task.method == "replace" else None
    if not heartbeat or (silence := inputs.facts.at - heartbeat) < MISSED_HEARTBEATS:
        return task
    risk = f"The kubelet last renewed its Lease {duration(silence)} ago. If it is down, no new pod will start."
    return replace(task, risks=(risk, *task.risks))


async def _checked_against_log(inputs: PlanInputs, task: Task) -> Task:
    """Reads the plugin's log afresh, and adds what the log says against a restart to the task."""
    is_sick = any(row.status in ("critical", "warning") for row in (*task.devices, *task.siblings))
    if task.method not in ("replace", "signal") or task.pod is None or not is_sick:
        return task
    lines: list[str] = []
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(LOG_TIMEOUT):
            lines = await read_log(inputs.reader, task.pod)
    return with_log(task, lines, inputs.profiles)


async def rescan(run: TaskRun) -> Result:
    return await {"replace": replace_pod, "signal": send_signal, "wait": await_scan}[run.task.method](run)


async def replace_pod(run: TaskRun) -> Result:
    old = run.task.pod
    assert old
    await run.save_logs(old)
    earlier = {pod.uid for pod in run.pods} | {old.uid}
    try:
        await run.writer.delete(PODS.path(old.namespace, old.name), {"preconditions": {"uid": old.uid}})
    except KubeError as error:
        if isinstance(error, Refused) and error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            return Result("failed", f"{old.key} was removed or replaced by someone else, so nothing was deleted.")
        if not may_have_happened(error):
            raise
        run.say(f"No answer to the delete ({error}). Watching whether it happened.")
    else:
        run.standing = f"{old.key} was deleted, and its devices have not been seen to come back."
        run.say(f"Deleted {old.key}. Waiting for its replacement.")

    if not await run.until(lambda: all(pod.uid != old.uid for pod in run.pods)):
        if any(pod.uid == old.uid and not pod.deleted for pod in run.pods):
            return Result("unknown", f"{old.key} does not seem to have been deleted.")
        return run.ran_out(f"{old.key} is still terminating. {_where_to_look(run)}")
    # A count that rose before now may be the old pod's doing.
    baseline = run.devices
    new = await run.until(lambda: _replacement(run, old, earlier))
    if new is None:
        verdicts = Recovery(run.task, run.devices, old.key).verdicts
        events = f"Read the events of {old.owner_kind} {old.namespace}/{old.workload} and of its new pod."
        return run.ran_out(" ".join([f"No replacement of {old.key} is running.", *verdicts, events]))
    run.say(f"{new.key} is running. Waiting for the kubelet to report its devices.")
    return await _verify(run, new, baseline, quiet=REPORT_TIME)


async def send_signal(run: TaskRun) -> Result:
    pod = run.task.pod
    assert pod
    container = main_container(pod)
    assert container
    await run.save_logs(pod)
    # An exec takes no UID, so the pod is read once more, as late as possible.
    present = await read_pod(run.reader, pod)
    if present is None or present.uid != pod.uid:
        return Result("failed", f"{pod.key} was removed or replaced by someone else, so no signal was sent.")
    baseline, path = run.devices, PODS.path(pod.namespace, pod.name)
    try:
        code, output = await run.writer.execute(path, container.name, signal_command(run.task.process))
    except KubeError as error:  # as when the image has no shell
        if may_have_happened(error):
            raise
        code, output = 1, str(error)
    if code:
        return Result("failed", f"The signal was not sent: {output.strip()}. A restart rescans too.")
    run.standing = "The signal was sent."
    run.say(f"Sent SIGHUP to {output.strip()}. Waiting for the kubelet to report.")
    return await _verify(run, pod, baseline, quiet=SCAN_TIME + REPORT_TIME)


async def await_scan(run: TaskRun) -> Result:
    assert run.task.pod
    run.standing = "Nothing was changed."
    run.say(f"Waiting {run.task.period} s for the plugin's own scan, and then for the kubelet to report.")
    return await _verify(run, run.task.pod, run.devices, quiet=run.task.period + REPORT_TIME)


def _replacement(run: TaskRun, old: Pod, earlier: set[str]) -> Pod | None:
    for pod in run.pods:
        main = main_container(pod)
        same = (pod.namespace, pod.workload) == (old.namespace, old.workload)
        if same and pod.uid not in earlier and not pod.deleted and main and main.running_since:
            return pod
    return None


async def _verify(run: TaskRun, pod: Pod, baseline: Sequence[Device], *, quiet: float) -> Result:
    """Waits for the devices to return. Counts are believed once above `baseline`, or after `quiet` seconds."""
    heartbeat = await read_heartbeat(run.reader, run.task.node)
    reported = run.session.now() + quiet

    def judged() -> Recovery | None:
        recovery = Recovery(run.task, run.devices, pod.key)
        if run.session.now() < reported:
            return recovery if recovery.is_back and recovery.has_risen(baseline) else None
        # A scan that has been reported is over. After a restart, the plugin may yet recover.
        is_over = recovery.is_settled and (run.request.verb == "rescan" or recovery.is_renamed)
        return recovery if recovery.is_back or is_over else None

    final = await run.until(judged)
    recovery = final or Recovery(run.task, run.devices, pod.key)
    text = " ".join([recovery.counts, *recovery.verdicts])
    if final is None and run.session.now() < reported:
        return Result("unknown", f"The time ran out before the kubelet had reported. {text} {_where_to_look(run)}")
    if final is None:
        return run.ran_out(f"The devices are not back. {text} {_where_to_look(run)}")
    if not recovery.lacks_nothing:
        return Result("failed", f"{text} {_where_to_look(run)}")
    if heartbeat and run.session.now() >= reported and heartbeat == await read_heartbeat(run.reader, run.task.node):
        return Result("unknown", f"The kubelet has stopped renewing its Lease, so the counts may be old. {text}")
    return Result("verified", text)


def _where_to_look(run: TaskRun) -> str:
    words = ["devconsole", "logs", run.task.node, "--plugin", "--resource", run.task.devices[0].resource]
    command = addressed(join(words), run.session.address)
    return f"Read the plugin's log ({command}), and the kubelet's on the node (journalctl -u kubelet)."
