"""What keeps one job from getting pods: its queue, its suspension, or the API server's refusal."""

import re
from functools import lru_cache
from typing import NamedTuple

from console.diagnosis.health.log_lines import shortened
from console.diagnosis.health.origins import step_for
from console.diagnosis.health.statuses import status_symptom
from console.model.findings import Account, Cause
from console.model.nodes import Event, EventList
from console.model.statuses import Condition, ObjectStatus
from console.profiles import Profiles, watched_kinds
from console.profiles.jobs import KnownHold, Outlook
from console.state.cluster import State
from console.text.phrases import in_quotes

_OUTLOOKS: dict[Outlook, str] = {
    "passes": "This passes by waiting.",
    "never": "Waiting will not help.",
    "platform": "Waiting will not help, and the job is not at fault.",
    "on-purpose": "",
    "unknown": "",
}
_QUOTA_FIGURES = re.compile(r"requested: (\S+), used: \S+, limited: (\S+)")
_OF_ADMISSION = ("QuotaReserved", "Admitted", "Unschedulable")


class Hold(NamedTuple):
    reason: str
    account: Account
    outlook: Outlook = "unknown"
    advice: str = ""

    @property
    def with_outlook(self) -> Account:
        return self.account.with_impact(_OUTLOOKS[self.outlook])


class HeldJob:
    """A job with no pod that a scheduler may place. The hold that lies furthest upstream is the one that counts."""

    def __init__(self, state: State, profiles: Profiles, family: list[ObjectStatus], *, is_gated: bool) -> None:
        """`family` is the job's object, followed by all that it owns."""
        self._state, self._profiles, self._family, self._is_gated = state, profiles, family, is_gated
        self._job = family[0]
        self._admissions = [each for each in family if each.role == "admission" and not each.deleted]
        self.wanted_events: list[ObjectStatus] = []
        """The objects whose Events were consulted, and so must be read."""

    def hold(self) -> Hold | None:
        return self._in_its_queue() or self._suspended() or (None if self._is_gated else self._refused())

    def _in_its_queue(self) -> Hold | None:
        for admission in self._admissions:
            unmet = [each for each in admission.conditions if each.type in _OF_ADMISSION and each.is_unmet]
            is_waiting = admission.state == "Pending" or (not admission.state and (unmet or self._is_kept_back))
            if is_waiting:
                return self._by_a_queue(admission) or self._by_its_admission(admission, unmet)
        return None

    @property
    def _is_kept_back(self) -> bool:
        return self._is_gated or self._job.is_suspended

    def _by_a_queue(self, admission: ObjectStatus) -> Hold | None:
        statuses = self._state.statuses
        nearer = statuses.queue_of(admission)
        for queue in filter(None, (nearer and statuses.queue_of(nearer), nearer)):
            if symptom := status_symptom(queue, ()):
                # Only the last queue of the chain can tell a fault from a stop that is meant.
                outlook: Outlook = "platform" if not queue.queue or self._is_seen(queue.queue) else "unknown"
                otherwise = Hold("queue-broken", Account(), outlook, f"Mend {queue.reference}. Its jobs then start.")
                return self._quoting(queue.reference, symptom.quotes[0].text, otherwise)
        return None

    def _by_its_admission(self, admission: ObjectStatus, unmet: list[Condition]) -> Hold:
        queued = Hold("queued", Account(f"The job waits in {admission.queue or 'a queue'}."), advice="Wait.")
        said = [each.message for each in unmet if each.message]
        if admission.state:  # a PodGroup gives its real reason only in an Event
            said += [each.message for each in self._events_of(admission)]
        hold = self._quoting(admission.reference, min(said, key=self._rank), queued) if said else queued
        evictions = (each.message for each in admission.conditions if (each.type, each.status) == ("Evicted", "True"))
        note = "".join(f"The job was running, and was evicted: {in_quotes(shortened(each))}." for each in evictions)
        return hold._replace(account=hold.account.with_note(note))

    def _suspended(self) -> Hold | None:
        job = self._job
        if not job.is_suspended:
            return None
        if not job.queue:
            advice = "Set spec.suspend to false, or ask whoever suspended the job."
            return Hold("suspended", Account(f"{job.reference} has spec.suspend set."), "on-purpose", advice)
        kinds = watched_kinds(self._profiles).values()
        admitting = [
            each for each in kinds if each.role == "admission" and each.queue and job.queue.startswith(each.queue[0])
        ]
        if not any(self._state.sources.covers(each.resource, job.namespace) for each in admitting):
            return Hold("queued", Account(f"The job waits in {job.queue}, whose objects cannot be read."))
        text = f"{job.reference} is suspended for {job.queue}, and owns no {admitting[0].kind} that could be admitted."
        advice = "Read the lines of the queue's controller that name the job. `devconsole why` shows them."
        return Hold("not-queued", Account(text), "platform", advice)

    def _refused(self) -> Hold:
        jobs = [each for each in self._family if each.role == "job"]
        refused = Hold("refused", Account(), "never", step_for("Error creating"))
        for job in jobs:
            if failure := next((each for each in job.conditions if each.type == "ReplicaFailure"), None):
                return self._quoting(job.reference, failure.message, refused)
        unexplained = Hold("no-pods", Account(f"{self._job.reference} has no pods."), advice="Read the job's Events.")
        warnings = [(each, job) for job in (jobs[0], *jobs[1:3]) for each in self._events_of(job) if each.is_warning]
        if warnings:
            event, job = max(warnings, key=lambda pair: (pair[0].reason == "FailedCreate", pair[0].at))
            return self._quoting(
                job.reference, event.message, refused if event.reason == "FailedCreate" else unexplained
            )
        symptoms = filter(None, (status_symptom(each, ()) for each in jobs))
        if symptom := next(symptoms, None):
            return self._quoting(symptom.object, symptom.quotes[0].text, unexplained)
        return unexplained

    def _events_of(self, status: ObjectStatus) -> list[Event]:
        self.wanted_events.append(status)
        listed = self._state.get(EventList, status.reference)
        return [each for each in listed.events if each.at >= status.created] if listed else []

    def _is_seen(self, queue: str) -> bool:
        kinds = (each for each in watched_kinds(self._profiles).values() if queue.startswith(f"{each.kind} "))
        return any(self._state.sources.covers(each.resource) for each in kinds)

    def _rank(self, message: str) -> tuple[bool, bool]:
        known = _known(self._profiles, message)
        return known is None, known is None or known.outlook == "unknown"

    def _quoting(self, origin: str, message: str, otherwise: Hold) -> Hold:
        account = Account(cause=Cause(origin, shortened(message), f"{origin} says"))
        if (known := _known(self._profiles, message)) is None:
            return otherwise._replace(account=account)
        if _outgrows_its_quota(message):
            advice = "One pod asks for more than the whole ResourceQuota. Ask for less, or raise the quota."
            return Hold(known.reason, account, "never", advice)
        if known.outlook == "passes" and self._is_alone:
            note = "No pod holds such devices, so there is nothing to wait for."
            return Hold(known.reason, account.with_note(note), "unknown", known.advice)
        return Hold(known.reason, account, known.outlook, known.advice)

    @property
    def _is_alone(self) -> bool:
        requests, state = self._job.requests, self._state
        is_unused = bool(requests) and not any(
            state.jobs.used.get(name) or state.jobs.pending[name] for name in requests
        )
        return is_unused and state.sources.covers("pods") and state.has_every_node


@lru_cache(maxsize=1024)
def _known(profiles: Profiles, message: str) -> KnownHold | None:
    return next((each for profile in profiles for each in profile.hold if re.search(each.pattern, message)), None)


def _outgrows_its_quota(message: str) -> bool:
    """Whether a ResourceQuota's refusal shows that one pod asks for more than the quota's whole limit."""
    found = _QUOTA_FIGURES.search(message)
    asked, limits = (
        dict(re.findall(r"([^,=]+)=(\d+)(?=,|$)", part)) for part in (found.groups() if found else ("", ""))
    )
    return any(int(amount) > int(limits.get(name, amount)) for name, amount in asked.items())
