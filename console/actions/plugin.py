"""Restarting or rescanning a plugin, and seeing whether the devices came back."""

from http import HTTPStatus

from console.actions.job import Job, Result
from console.diagnosis.plugins import main_container
from console.kube.api import Refused, Unreachable
from console.model.findings import Device
from console.model.workloads import Pod
from console.planning.plugin import signal_command
from console.sources.kinds import PODS
from console.text import listing

REPORT_TIME = 12
"""The kubelet reports every 10 s, so counts that have not moved prove nothing before then."""


async def replace_pod(job: Job) -> Result:
    old = job.task.pod
    assert old
    await job.save_logs(old)
    try:
        await job.writer.delete(PODS.path(old.namespace, old.name), {"preconditions": {"uid": old.uid}})
        job.say(f"Deleted {old.key}. Waiting for its replacement.")
    except Unreachable as error:
        job.say(f"No answer to the delete ({error}). Watching whether it happened.")
    except Refused as error:
        if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            return Result("failed", f"{old.key} was removed or replaced by someone else, so nothing was deleted.")
        raise
    new = await job.until(lambda: _replacement(job, old))
    if new is None:
        still = job.session.state.get(Pod, old.key)
        if still and still.uid == old.uid and not still.deleted:
            return Result("unknown", f"{old.key} does not seem to have been deleted.")
        return job.ran_out(f"No replacement of {old.key} is running. {_verdicts(job)}")
    job.say(f"{new.key} is running. Waiting for the kubelet to report its devices.")
    return await _verify(job, quiet=REPORT_TIME)


async def send_signal(job: Job) -> Result:
    pod = job.task.pod
    container = main_container(pod) if pod else None
    assert pod
    assert container
    await job.save_logs(pod)
    path = PODS.path(pod.namespace, pod.name)
    code, output = await job.writer.execute(path, container.name, signal_command(job.task.process))
    if code:
        return Result("failed", f"The signal was not sent: {output.strip()}. A restart rescans too.")
    job.say(f"Sent SIGHUP to {output.strip()}. Waiting for the kubelet to report.")
    return await _verify(job, quiet=REPORT_TIME + 3)


async def await_scan(job: Job) -> Result:
    job.say(f"Waiting {job.task.period} s for the plugin's own scan, and then for the kubelet to report.")
    return await _verify(job, quiet=job.task.period + REPORT_TIME)


def _replacement(job: Job, old: Pod) -> Pod | None:
    for pod in job.session.state.pods_on[job.task.node]:
        main = main_container(pod)
        same = (pod.namespace, pod.workload) == (old.namespace, old.workload)
        if same and pod.uid != old.uid and not pod.deleted and main and main.running_since:
            return pod
    return None


def _rows(job: Job) -> list[tuple[Device, Device | None]]:
    """Each row before and now. A plugin that had never registered has its real resources only now."""
    now = job.session.diagnosis.devices_on(job.task.node)
    plugin = job.task.pod.workload if job.task.pod else ""
    return [
        (before, next((row for row in now if row.resource == before.resource), None) or _successor(now, plugin))
        for before in job.task.devices
    ]


def _successor(rows: tuple[Device, ...], workload: str) -> Device | None:
    return next((row for row in rows if row.allocatable and row.plugin.partition("/")[2].startswith(workload)), None)


def _is_back(before: Device, after: Device | None) -> bool:
    if after is None or not after.allocatable:
        return False
    # Devices that were unhealthy before the plugin was lost are not this action's to mend.
    return after.status == "healthy" or (
        not before.allocatable and after.allocatable >= (before.was or 1) and after.status == "warning"
    )


def _verdicts(job: Job) -> str:
    return " ".join(dict.fromkeys(after.verdict for _, after in _rows(job) if after and after.status != "settling"))


def _comparison(job: Job) -> str:
    def compared(before: Device, after: Device | None) -> str:
        if after and after.counts == before.counts:
            return f"{before.resource}: no change ({before.counts})"
        return f"{(after or before).resource} went from {before.counts} to {after.counts if after else 'none'}"

    return listing([compared(*pair) for pair in _rows(job)], 6)


async def _verify(job: Job, *, quiet: float) -> Result:
    reported = job.session.now() + quiet
    rescanning = job.request.verb == "rescan"

    def judged() -> str:
        rows, waited = _rows(job), job.session.now() >= reported
        risen = all(after and (after.allocatable or 0) > (before.allocatable or 0) for before, after in rows)
        if all(_is_back(*pair) for pair in rows) and (risen or waited):
            return "back"
        # A scan that has been reported is over. Only a plugin that is starting is worth waiting longer for.
        return (
            "over" if rescanning and waited and all(after and after.status != "settling" for _, after in rows) else ""
        )

    verdict = await job.until(judged)
    text = f"{_comparison(job)}."
    if verdict == "back":
        return Result("verified", text)
    if verdict == "over":
        expected_none = all(after and after.status == "info" for _, after in _rows(job))
        return Result("verified" if expected_none else "failed", f"{text} {_verdicts(job)}")
    if job.session.now() < reported and all(_is_back(*pair) for pair in _rows(job)):
        return Result("unknown", f"The time ran out before the kubelet had reported. {text}")
    where = "Read the plugin's log, and the kubelet's journal on the node: journalctl -u kubelet."
    return job.ran_out(f"The devices are not back, so the {job.request.verb} did not help. {text} {where}")
