"""How a pod stands, by its status alone."""

from typing import Literal, NamedTuple

from console.diagnosis.health.containers import STARTING, by_a_reboot, failing_container, in_crash_loop, keeps_crashing
from console.diagnosis.now import Now
from console.model.workloads import Container, Pod

Standing = Literal["running", "starting", "waiting", "failing", "ending", "done"]
RESTART_GRACE = 25
TERMINATION_GRACE = 30


class PodHealth(NamedTuple):
    standing: Standing
    label: str
    """The state as kubectl's STATUS column would put it."""
    since: float
    grace_ends: float = 0
    """Until this time a pod that should always run is expected to come back by itself."""


def health_of(pod: Pod, container: Container | None = None) -> PodHealth:
    """Judges the pod by `container`, or by the container that is worst off."""
    if pod.finished:
        standing: Standing = "failing" if pod.phase == "Failed" else "done"
        # The kubelet gives a deleted pod a final phase just before the pod goes.
        grace_ends = pod.deleted and pod.deleted + TERMINATION_GRACE
        return PodHealth(standing, pod.reason or pod.phase, pod.deleted or pod.failed_at, grace_ends)
    if pod.deleted:
        return PodHealth("ending", "Terminating", pod.deleted, pod.deleted + TERMINATION_GRACE)
    if not pod.node:
        return PodHealth("waiting", "Pending", pod.created)
    if init := pod.held_by:
        label, since = f"Init:{init.waiting or init.name}", init.running_since or pod.created
        return PodHealth("failing" if _init_fails(init) else "starting", label, since)
    if container := container or failing_container(pod):
        return _by_container(pod, container)
    if pod.phase == "Running":
        return PodHealth("running", "Running", pod.created)
    return PodHealth("failing" if pod.message else "starting", "Pending", pod.created)


def daemon_health(pod: Pod, now: Now, container: Container | None) -> PodHealth:
    """The health of a pod that should always run. Its standing is "running", "starting" or "failing"."""
    health = health_of(pod, container)
    if health.standing in ("running", "starting"):
        return health
    return health._replace(standing="starting" if now.before(health.grace_ends) else "failing")


def is_steady(pod: Pod, now: Now) -> bool:
    """Whether the pod is Ready, and not merely between two crashes."""
    return pod.ready and not any(in_crash_loop(each, now) for each in pod.containers)


def _init_fails(init: Container) -> bool:
    """An init container that has succeeded runs again after each reboot, and that run counts as a restart."""
    ended = init.last_exit
    if ended and (by_a_reboot(ended) or not ended.code):
        return init.waiting not in (*STARTING, ended.reason)
    return init.waiting not in STARTING or keeps_crashing(init)


def _by_container(pod: Pod, container: Container) -> PodHealth:
    waiting, ended = container.waiting, container.last_exit
    if container.running_since or (waiting == "Completed" and not (pod.host or pod.agent)):
        return PodHealth("running", "Running", container.running_since)
    if ended is None:
        return PodHealth("starting" if waiting in STARTING else "failing", waiting or "Pending", pod.created)
    if by_a_reboot(ended) and waiting in (*STARTING, ended.reason):
        return PodHealth("starting", waiting or ended.reason, ended.at or pod.ready_changed)
    # A single crash is followed at once by a restart.
    return PodHealth(
        "failing", waiting or "Error", ended.at, 0 if keeps_crashing(container) else ended.at + RESTART_GRACE
    )
