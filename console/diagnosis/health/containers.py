"""Which container of a pod matters, and whether that container is in a crash loop."""

from console.diagnosis.now import Now
from console.model.workloads import Container, Exit, Pod

SHORT_RUN = 120
BETWEEN_CRASHES = 30
"""A container in a crash loop that has run for less than this is not yet taken to have recovered."""
PULLING = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
STARTING = ("", "ContainerCreating", "PodInitializing")


def main_container(pod: Pod) -> Container | None:
    """The container that serves a plugin's socket. Of several, a stopped container is chosen. Sidecars never are."""
    wanted = pod.host.containers if pod.host else ()
    if len(pod.containers) == 1:
        return pod.containers[0]
    serving = [each for each in pod.containers if each.name in wanted] or pod.containers[:1]
    return min(serving, key=lambda each: bool(each.running_since), default=None)


def failing_container(pod: Pod) -> Container | None:
    """The container that is worst off. A container that is down can be the reason why another container waits."""
    if pod.held_by or len(pod.containers) == 1:
        return pod.held_by or pod.containers[0]

    def gravity(container: Container) -> tuple[bool, ...]:
        is_stopped = not container.running_since and container.waiting != "Completed"
        return container.waiting in PULLING, is_stopped, has_crashed(pod, container), container.waiting not in STARTING

    return max(pod.containers, key=gravity, default=None)


def by_a_reboot(ended: Exit) -> bool:
    return ended.reason in ("Unknown", "ContainerStatusUnknown")


def keeps_crashing(container: Container) -> bool:
    ended = container.last_exit
    ran_briefly = ended is not None and not by_a_reboot(ended) and ended.at - ended.started < SHORT_RUN
    return (ran_briefly and container.restarts >= 2) or container.waiting == "CrashLoopBackOff"


def in_crash_loop(container: Container, now: Now) -> bool:
    """Whether the container keeps crashing, and is down or has only just started again."""
    started = container.running_since
    return keeps_crashing(container) and (not started or now.before(started + BETWEEN_CRASHES))


def has_crashed(pod: Pod, container: Container) -> bool:
    """Whether the container ended by its own fault, and the pod has not been ready since."""
    ended = container.last_exit
    if ended is None or by_a_reboot(ended):
        return False
    should_not_exit = keeps_crashing(container) and container != pod.held_by
    was_ready_since = not pod.ready and 0 < container.running_since < pod.ready_changed - SHORT_RUN
    return bool(ended.code or should_not_exit) and not was_ready_since
