"""The jobs that want devices and have no pods, and the findings about them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from console.diagnosis.conclusions import JobVerdict, Question
from console.diagnosis.devices.facts.expectations import LONG_WAIT
from console.diagnosis.now import Now
from console.diagnosis.workloads.holds import HeldJob, Hold
from console.diagnosis.workloads.impact import MOST_WORKLOADS, ranked
from console.model import codes
from console.model.findings import Evidence, Finding, Severity
from console.model.nodes import EventList
from console.model.record import split_reference
from console.model.statuses import JobKey, ObjectStatus
from console.model.workloads import Pod
from console.profiles import Profiles, watched_kinds
from console.state.cluster import State
from console.text.phrases import count

LONGEST_RETRY = 400
"""A Job whose pod has failed makes the next pod within this many seconds."""
TIME_FOR_A_POD = 30
READ_AGAIN, READ_AGAIN_SOON = 300, 20
MOST_QUESTIONS, MOST_NAMED = 10, 10


class Blocked(NamedTuple):
    job: JobKey
    status: ObjectStatus
    hold: Hold
    is_alarming: bool

    @property
    def identity(self) -> str:
        return f"{codes.JOB_BLOCKED}/{self.hold.reason}{'/platform' * self.is_alarming}"

    @property
    def verdict(self) -> JobVerdict:
        hold, status = self.hold, self.status
        severity: Severity = "warning" if self.is_alarming else "info"
        return JobVerdict(
            severity, hold.reason, str(hold.with_outlook), hold.advice, status.created, status.requests, self.identity
        )


class BlockedJobs:
    def __init__(self, state: State, profiles: Profiles, now: Now) -> None:
        self._state, self._profiles, self._now = state, profiles, now
        self._unread: list[ObjectStatus] = []
        found = filter(None, map(self._judge, self._outermost()))
        self._blocked = sorted(found, key=lambda each: (each.status.created, each.status.key))

    def verdicts(self) -> dict[JobKey, JobVerdict]:
        return {each.job: each.verdict for each in self._blocked}

    def questions(self) -> list[Question]:
        """Asks for the Events of a few jobs at a time, the newest jobs first."""
        newest = sorted(self._unread, key=lambda each: (-each.created, each.key))[:MOST_QUESTIONS]
        return [Question("all-events", each.reference, each.reference) for each in newest]

    def findings(self, explained: Collection[JobKey]) -> Iterator[Finding]:
        """Yields a finding for each reason. `explained` are the jobs that lack pods because their pods crash."""
        by_identity = defaultdict[str, list[Blocked]](list)
        for each in self._blocked:
            if each.job not in explained:
                by_identity[each.identity].append(each)
        for identity, group in sorted(by_identity.items()):
            first = group[0]
            who = str(first.job) if len(group) == 1 else count(len(group), "job")
            yield Finding(
                id=identity,
                code=codes.JOB_BLOCKED,
                severity="warning" if first.is_alarming else "info",
                title=f"{who} cannot get pods ({first.hold.reason})",
                account=first.hold.with_outlook,
                advice=first.hold.advice,
                since=first.status.created,
                resources=tuple(sorted({name for each in group for name in each.status.requests})),
                objects=tuple(each.status.reference for each in group[:MOST_NAMED]),
                evidence=tuple(
                    Evidence(each.status.resource, each.status.created, f"{each.job}: {each.hold.with_outlook}")
                    for each in group[:MOST_NAMED]
                ),
                workloads=ranked(self._state, {each.job for each in group[:MOST_WORKLOADS]}),
            )

    def _outermost(self) -> Iterator[ObjectStatus]:
        """Yields the jobs that no watched job owns, and the queue entries of pods and of kinds that are not watched."""
        statuses = self._state.statuses
        watched = {"", "ReplicaSet", "Deployment", *(each.kind for each in watched_kinds(self._profiles).values())}
        for job in statuses.of_role.unordered("job"):
            if not (job.is_finished or job.deleted or job.owner in statuses.referred_to):
                yield job
        for entry in statuses.of_role.unordered("admission"):
            if entry.owner.partition(" ")[0] not in watched and not entry.deleted:
                yield entry

    def _judge(self, status: ObjectStatus) -> Blocked | None:
        state = self._state
        family = [status, *state.statuses.descendants(status.reference)]
        job, pods = self._job_and_pods(status, family)
        has_placed = any(not (pod.finished or pod.deleted or _is_gated(pod)) for pod in pods)
        is_refused = any(each.type == "ReplicaFailure" for each in status.conditions)
        if (has_placed and not is_refused) or not state.sources.covers("pods", status.namespace):
            return None
        held = HeldJob(state, self._profiles, family, is_gated=any(map(_is_gated, pods)))
        hold = held.hold()
        if hold is None or (status.role == "admission" and hold.reason == "no-pods"):
            return None
        is_silent = hold.reason in ("no-pods", "not-queued") and hold.account.cause is None
        self._unread += (each for each in held.wanted_events if self._is_unread(each, is_silent=is_silent))
        if is_silent and (self._is_between_pods(status, pods) or any(pod.refused for pod in pods)):
            return None
        is_alarming = hold.outlook == "platform" and not self._now.before(status.created + LONG_WAIT)
        return Blocked(job, status, hold, is_alarming)

    def _job_and_pods(self, status: ObjectStatus, family: list[ObjectStatus]) -> tuple[JobKey, list[Pod]]:
        state, job = self._state, status.job_key
        if status.role == "admission":
            job = JobKey(*split_reference(status.owner))
        names = {job.name, *(each.name for each in family)}
        kinds = {job.kind.removeprefix("Pod"), *(each.kind for each in family)}
        owned = (pod for name in names for pod in state.pods_of.unordered((status.namespace, name)))
        pods = [*state.jobs.pods.unordered(job)] or [
            pod for pod in owned if pod.uses_devices and pod.owner_kind in kinds
        ]
        return min((pod.job_key for pod in pods), default=job), pods

    def _is_between_pods(self, status: ObjectStatus, pods: list[Pod]) -> bool:
        retries = (pod.failed_at + LONGEST_RETRY for pod in pods if pod.failed_at)
        ends = (each.last_exit.at + TIME_FOR_A_POD for pod in pods for each in pod.containers if each.last_exit)
        is_ending = any(pod.deleted for pod in pods)
        return is_ending or self._now.before(max([status.created + TIME_FOR_A_POD, *retries, *ends]))

    def _is_unread(self, status: ObjectStatus, *, is_silent: bool) -> bool:
        listed = self._state.get(EventList, status.reference)
        if listed is None:
            return True
        # A controller reports a refusal at once, so a job that stays silent is asked about less and less often.
        pause = min(max(READ_AGAIN_SOON, listed.at - status.created), READ_AGAIN) if is_silent else READ_AGAIN
        return not self._now.before(listed.at + pause)


def _is_gated(pod: Pod) -> bool:
    return pod.is_unscheduled and pod.scheduling is not None and bool(pod.scheduling.gates)
