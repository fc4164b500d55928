"""Finding the pod or the job that a user has named."""

from difflib import get_close_matches
from typing import NamedTuple

import msgspec

from console.errors import ConsoleError
from console.kube.api import KubeError
from console.lookups import Found, is_called
from console.model.statuses import JobKey, ObjectStatus
from console.model.workloads import Pod
from console.profiles import Profiles, watched_kinds
from console.profiles.jobs import WatchedKind
from console.session import Session
from console.sources.kinds import UNREADABLE
from console.sources.wire.statuses import WireStatus
from console.state.cluster import State
from console.text.phrases import listing

MOST_NEIGHBOURS = 2000


class Name(NamedTuple):
    """A name as the user typed it. An empty namespace or kind stands for any."""

    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    def fits(self, namespace: str, name: str, *kinds: str, resource: str = "") -> bool:
        is_there = name == self.name and self.namespace in ("", namespace)
        return is_there and any(is_called(self.kind, kind, resource) for kind in kinds)


class Subject(NamedTuple):
    job: JobKey
    pod: Pod | None = None
    """The pod that was asked about, or None if the question is about the whole job."""
    status: ObjectStatus | None = None
    """The object that was asked about, where no watch has it."""

    def objects(self, state: State) -> list[ObjectStatus]:
        """Returns the job's own objects, followed by all that those own, such as a queue's entry."""
        own = [self.status] if self.status else state.statuses.of_job[self.job]
        references = [each.reference for each in own] or [str(self.job)]
        owned = (each for reference in references for each in state.statuses.descendants(reference))
        return list({each.key: each for each in (*own, *owned)}.values())

    def pods(self, state: State) -> list[Pod]:
        if self.pod:
            return [state.get(Pod, self.pod.key) or self.pod]
        owners = [(self.job.kind, self.job.name), *((each.kind, each.name) for each in self.objects(state))]
        owned = (
            pod for kind, name in owners for pod in state.pods_of[self.job.namespace, name] if pod.owner_kind == kind
        )
        return list({pod.key: pod for pod in (*state.jobs.pods[self.job], *owned)}.values())


async def find_subject(session: Session, name: Name) -> Subject:
    """Returns the one pod or job of that name. Kinds that are not watched are searched only if no other fits."""
    state = session.state
    if is_called(name.kind, "Pod") and (pod := state.get(Pod, f"{name.namespace}/{name.name}")):
        return Subject(pod.job_key, pod)
    found = _watched(state, name) or await _looked_up(session, name)
    if len(found) > 1:
        names = sorted(f"{each.job.namespace}/{'Pod' if each.pod else each.job.kind}/{name.name}" for each in found)
        raise ConsoleError(f"{name} could be {listing(names, 6)}; give one of those")
    if not found:
        raise _missing(state, name, name.kind or "pod or job")
    return found[0]


def find_pod(state: State, key: str) -> Pod:
    if pod := state.get(Pod, key):
        return pod
    namespace, _, name = key.partition("/")
    raise _missing(state, Name(namespace, "", name), "pod")


def _missing(state: State, name: Name, what: str) -> ConsoleError:
    """Returns the error for a name that was not found, with the nearest name that exists."""
    if not state.sources.covers("pods", name.namespace):
        where = name.namespace or "every namespace"
        return ConsoleError(f"the pods of {where} cannot be seen. {state.sources.get('pods').detail}".strip())
    known = [*state.all(Pod).values(), *state.statuses.of_role.unordered("job")]
    neighbours = {each.name: each.namespace for each in known if name.namespace in ("", each.namespace)}
    similar = [each for each in neighbours if each.startswith(name.name) and each != name.name][:1]
    similar = similar or get_close_matches(name.name, list(neighbours)[:MOST_NEIGHBOURS], n=1)
    nearest = f"; the nearest is {neighbours[similar[0]]}/{similar[0]}" if similar else ""
    return ConsoleError(f"there is no {what} {name._replace(kind='')}{nearest}")


def status_of(found: Found, profiles: Profiles) -> ObjectStatus:
    kind = watched_kinds(profiles).get(found.resource) or WatchedKind(found.resource, found.kind, "job")
    try:
        return msgspec.json.decode(found.body, type=WireStatus).as_kind(kind)
    except (*UNREADABLE, RecursionError) as error:
        raise ConsoleError(f"a {found.kind} cannot be read: {error}") from None


def _watched(state: State, name: Name) -> list[Subject]:
    subjects: dict[JobKey | str, Subject] = {}
    for pod in state.all(Pod).values():
        if name.fits(pod.namespace, pod.name, "Pod"):
            subjects[pod.key] = Subject(pod.job_key, pod)
        elif pod.job_key.kind != "Pod" and name.fits(pod.namespace, pod.job_key.name, pod.job_key.kind):
            subjects[pod.job_key] = Subject(pod.job_key)
    for each in state.statuses.of_role["job"]:
        if name.fits(each.namespace, each.name, each.kind, each.job_key.kind, resource=each.resource):
            subject = _of_object(state, each)
            subjects.setdefault(subject.job, subject)
    return list(subjects.values())


async def _looked_up(session: Session, name: Name) -> list[Subject]:
    try:
        found = [
            status_of(each, session.profiles)
            for each in await session.lookups.objects(name.namespace, name.name, name.kind)
        ]
    except KubeError:
        raise
    except ConsoleError:
        return []
    # An operator gives its objects the name of the object that owns them.
    references = {each.reference for each in found}
    return [_of_object(session.state, each) for each in found if each.owner not in references]


def _of_object(state: State, status: ObjectStatus) -> Subject:
    """Returns the subject for an object, under the name by which its pods, or the watched job below it, are known."""
    subject = Subject(status.job_key, status=status)
    by_pods = [pod.job_key for pod in subject.pods(state) if pod.uses_devices]
    by_objects = [
        each.job_key for each in subject.objects(state) if each.key in state.all(ObjectStatus) and each.role == "job"
    ]
    return subject._replace(job=next(iter(by_pods or by_objects), subject.job))
