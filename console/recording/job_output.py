"""Keeping what a job wrote out of stored files. A job's output is its owner's, so only a known signature is kept."""

import re

import msgspec
from msgspec.structs import replace

from console.model.inspections import LogExcerpt, PodWarning
from console.model.observations import ActionStep, Stored
from console.model.workloads import Container, Pod
from console.profiles import Profiles, links_of, operated_by, signature_in
from console.profiles.jobs import words_of
from console.recording.format import Entry, Snapshot

_WRITTEN_BY_THE_NODE = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")
"""The reasons for an exit whose message comes from the runtime or the kubelet, because the program never wrote one."""
_QUOTING_THE_POD = ("Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook")
"""The reasons of Events that quote the output of a probe or a hook."""
_EXIT = re.compile(r"[\w-]+ exited with code -?\d+ \(\w*\)\.")


def without_job_output(entry: Entry, profiles: Profiles) -> Entry:
    match record := entry.record:
        case Snapshot(objects):
            return Entry(entry.at, Snapshot(tuple([_stored(each, profiles) for each in objects])))
        case Pod() | LogExcerpt():
            return Entry(entry.at, _stored(record, profiles))
    return entry


def without_quoted_job_output(entry: Entry, profiles: Profiles) -> Entry:
    """The entry without a job's output, also where an earlier release's action saved that output as evidence."""
    match step := entry.record:
        case ActionStep(text="State of the pods"):
            return Entry(entry.at, replace(step, lines=tuple(_saved_pod(line, profiles) for line in step.lines)))
        case ActionStep(text="Messages of failed pods"):
            lines = (" ".join([_EXIT.split(line)[0].strip(), *_EXIT.findall(line)]) for line in step.lines)
            return Entry(entry.at, replace(step, lines=tuple(lines)))
    return without_job_output(entry, profiles)


def without_own_output(pod: Pod, profiles: Profiles) -> Pod:
    """The pod with the messages of the kubelet and the runtime, and only the signature of what its programs wrote."""
    containers = tuple(_container(each, profiles) for each in pod.containers)
    return replace(pod, containers=containers, held_by=pod.held_by and _container(pod.held_by, profiles))


def signature(output: str, profiles: Profiles) -> str:
    """Returns the words of the known error in a job's output, or "" if the output has no known error."""
    if known := signature_in(profiles, output):
        return known.words_in(output)
    return next(filter(None, (words_of(sign.pattern, output) for profile in profiles for sign in profile.log)), "")


def _saved_pod(line: str, profiles: Profiles) -> str:
    try:
        return msgspec.json.encode(without_own_output(msgspec.json.decode(line, type=Pod), profiles)).decode()
    except msgspec.DecodeError:  # redaction may have cut the line's JSON short
        return "(The state of a pod was left out, because it may hold the pod's own output.)"


def _stored(thing: Stored, profiles: Profiles) -> Stored:
    if isinstance(thing, Pod) and _has_last_words(thing) and not _is_platform(thing, profiles):
        return without_own_output(thing, profiles)
    if isinstance(thing, LogExcerpt) and not thing.container:  # only the Events were read, as for a job's pod
        return replace(thing, warnings=tuple(_warning(each, profiles) for each in thing.warnings))
    return thing


def _has_last_words(pod: Pod) -> bool:
    return any(each and (each.message or each.last_exit) for each in (pod.held_by, *pod.containers))


def _is_platform(pod: Pod, profiles: Profiles) -> bool:
    """Whether the pod is a device plugin, its operator or a part of its stack, whose errors are the evidence."""
    is_operator = pod.owner_kind == "Deployment" and operated_by(profiles, pod.workload)
    return bool(pod.host or is_operator or links_of(profiles, pod.name, pod.agent.labels if pod.agent else ()))


def _container(container: Container, profiles: Profiles) -> Container:
    ended, message = container.last_exit, container.message
    if ended and ended.reason not in _WRITTEN_BY_THE_NODE:
        ended = replace(ended, message=signature(ended.message, profiles))
        if container.waiting == ended.reason:  # the container is terminated, so its own message is that of the exit
            message = ended.message
    if container.waiting == "PostStartHookError":
        message = signature(message, profiles)
    return replace(container, message=message, last_exit=ended)


def _warning(warning: PodWarning, profiles: Profiles) -> PodWarning:
    is_output = warning.reason in _QUOTING_THE_POD
    return replace(warning, message=signature(warning.message, profiles)) if is_output else warning
