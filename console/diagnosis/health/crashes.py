"""The crash of a job's program: whether a pod has had one, and which line of its output tells why."""

import re
from collections.abc import Sequence

from console.model.crashes import Crash
from console.model.workloads import Container, Job, Pod
from console.profiles import Profiles, signature_in, signatures
from console.profiles.jobs import Signature
from console.state.cluster import State

_NOT_THE_PROGRAMS = ("OOMKilled", "StartError", "ContainerCannotRun", "Unknown", "ContainerStatusUnknown")
_KILLED = (137, 143)
_NAMES = re.compile(r"\w[\w.-]*")


def crashed_container(pod: Pod) -> Container | None:
    """Returns the container that uses the pod's devices and whose program failed. Being killed is no such failure."""
    if pod.deleted or pod.reason or pod.is_test or not pod.node:
        return None
    users = [each for each in pod.containers if pod.job and each.name in pod.job.containers] or pod.containers[:1]
    for container in [pod.held_by] if pod.held_by else users:
        ended = container.last_exit
        if ended and ended.code not in (0, *_KILLED) and ended.reason not in _NOT_THE_PROGRAMS:
            return container
    return None


def failed_sidecar(pod: Pod) -> Container | None:
    """Returns the sidecar that made a pod fail, if all the containers that use its devices ended well."""
    failed = [each for each in pod.containers if each.last_exit and each.last_exit.code]
    users = pod.job.containers if pod.job and pod.finished else ()
    return failed[0] if failed and users and not any(each.name in users for each in failed) else None


def crash_of(state: State, profiles: Profiles, pod: Pod, log: Sequence[str] = (), read_at: float = 0) -> Crash | None:
    """Returns the pod's latest crash, with the signature in its log or in its termination message."""
    if (container := crashed_container(pod)) is None or (ended := container.last_exit) is None:
        return None
    known, line = signed_line(profiles, [*log, *ended.message.splitlines()])
    return Crash(
        pod.job or Job(pod.job_key.kind, pod.job_key.name),
        pod.node,
        tuple(sorted(pod.requests or {piece.driver for piece in state.slices_at.unordered(pod.node)})),
        ended.started,
        ended.at,
        ended.code,
        read_at,
        known.name if known else "",
        known.words_in(line) if known else "",
        peer_in(state, pod, line) if known and read_at else "",
        pod.device_ids,
        name=pod.name,
        namespace=pod.namespace,
    )


def signed_line(profiles: Profiles, lines: Sequence[str]) -> tuple[Signature | None, str]:
    """Returns the most telling signature in a job's output, and the last line that has it."""
    if (known := signature_in(profiles, "\n".join(lines))) is None:
        return None, ""
    return known, next((line for line in reversed(lines) if re.search(known.pattern, line)), "")


def without_advice(profiles: Profiles, lines: Sequence[str]) -> list[str]:
    """Removes the lines that a framework prints after every error, so that the last error left is the real one."""
    patterns = [each.pattern for each in signatures(profiles).values() if each.blame == "nothing"]
    return [line for line in lines if not any(re.search(pattern, line) for pattern in patterns)]


def peer_in(state: State, pod: Pod, line: str) -> str:
    """Returns the other node that a line names, by the address or the host name of a device pod there."""
    names = set(_NAMES.findall(line))
    hosts = {name.partition(".")[0] for name in names}
    for job in (job for job in state.jobs.pods.groups() if job.namespace == pod.namespace):
        for peer in state.jobs.pods.unordered(job):
            # The host name of an indexed Job's pod is the pod's name without its random ending.
            host = peer.name.rpartition("-")[0]
            is_named = peer.ip in names or peer.name in hosts or (host[-1:].isdecimal() and host in hosts)
            if is_named and peer.node not in ("", pod.node) and not _left_before(peer, pod):
                return peer.node
    return ""


def _left_before(peer: Pod, pod: Pod) -> bool:
    """Whether the peer had ended before the pod was made, so that its address may have been given to another pod."""
    return peer.finished and all(each.last_exit and each.last_exit.at < pod.created for each in peer.containers)
