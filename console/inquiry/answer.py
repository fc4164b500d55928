"""The answer about one pod or job: the diagnosis's verdict, the clues that go beyond it, and the next step."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from console.diagnosis.health.crashes import crashed_container, failed_sidecar
from console.diagnosis.health.statuses import status_symptom
from console.inquiry.clues import MOST_PEERS, Clue, of_claims, of_differences, of_nodes, settling_command
from console.inquiry.reading import MOST_OBJECTS, FreshLook
from console.inquiry.subject import Subject
from console.model.statuses import ObjectStatus
from console.model.workloads import Pod
from console.session import Session
from console.text.phrases import in_quotes, listing
from console.views.details.pod import Reasons, Why, rank

_UNEXPLAINED = ("no-pods", "not-queued", "gated", "no-scheduler")
_WITHOUT_A_STEP = ("running", "starting", "failing", "failed", "crashing", "no-devices", *_UNEXPLAINED)
"""The reasons whose advice is general, so that the advice of a clue is better."""


class Answer(NamedTuple):
    why: Why
    clues: list[Clue]
    advice: str
    command: str = ""
    """A command to which the advice leads."""

    @property
    def stands_alone(self) -> bool:
        """Whether the answer holds without a look at other jobs and nodes, or at the pods of a controller."""
        return self.why.reason not in ("unknown", "lost", "cannot-start", "cannot-end", *_UNEXPLAINED)


class Inquiry:
    def __init__(self, session: Session, subject: Subject) -> None:
        self._session, self._subject = session, subject
        self._read: list[Clue] = []
        self._checked = ""
        self._has_failed = False

    async def look(self) -> None:
        """Reads all that concerns the subject. The diagnosis learns of the job's Events and its crashes' signatures."""
        session, subject, reading = self._session, self._subject, FreshLook(self._session)
        pods = self._witnesses()
        objects = (await reading.with_owners(subject.objects(session.state), pods))[:MOST_OBJECTS]
        reads = [reading.log(pod) for pod in pods if (pod.has_started or pod.held_by) and not failed_sidecar(pod)]
        reads += [reading.events(each.reference, each.created) for each in objects if each.role != "queue"]
        reads += [reading.events(f"Pod {pod.key}", pod.created) for pod in pods[:1]]
        reads += [reading.networks(pod) for pod in pods[:1]]
        checked = ["status", "Events", *["log"] * any(pod.has_started for pod in pods), *["node"] * bool(pods)]
        if self.why().reason in _UNEXPLAINED:
            reads.append(reading.controllers(objects, subject.status.name if subject.status else subject.job.name))
            checked.append("controller's log")
        self._has_failed = any(each.is_finished and status_symptom(each, ()) for each in objects if each.role == "job")
        self._read = [*chain.from_iterable(await asyncio.gather(*reads)), *_of_statuses(objects)]
        self._checked = (
            f"Nothing more shows in the {listing([each for each in checked if each not in reading.unread], 5)}."
        )
        self._checked += "".join(f" The {source} could not be read: {why}." for source, why in reading.unread.items())

    def why(self) -> Why:
        session, subject = self._session, self._subject
        reasons, pods = Reasons(session), subject.pods(session.state)
        if not subject.pod and (subject.job in session.state.jobs.pods or subject.job in session.diagnosis.jobs()):
            return reasons.of_job(subject.job)
        if pods:
            return min(map(reasons.of_pod, pods[:MOST_PEERS]), key=rank)
        status = next(iter(subject.objects(session.state)), None)
        if status and status.is_finished:
            has_failed = status_symptom(status, ()) is not None
            return Why("info", "failed" if has_failed else "done", f"{status.reference} has ended, and has no pods.")
        if status and status.is_suspended:
            return Why("info", "suspended", f"{status.reference} has spec.suspend set.")
        return Why("info", "no-pods", f"{status.reference if status else subject.job} has no pods.")

    def answer(self) -> Answer:
        session, why, pods = self._session, self.why(), self._witnesses()
        if why.reason == "done" and self._has_failed and not self._subject.pod:
            why = Why("info", "failed", "The job has failed, although the pods that are left succeeded.")
        clues = [*self._read, *of_nodes(session.diagnosis.findings(), pods, why.finding)]
        for pod in pods[:1]:
            clues += [*of_claims(session.state, pod), *of_differences(session.state, pod)]
        steps = [each.advice for each in clues if each.advice]
        is_alarm = why.finding is not None and why.finding.alarming and why.reason not in _UNEXPLAINED
        is_settled = is_alarm or why.reason not in _WITHOUT_A_STEP
        advice = why.advice if is_settled or not steps else steps[0]
        news = (each for each in clues if not each.quote or each.quote.removesuffix(".") not in why.text)
        clues = list({each.quote or each.text: each.beside(why.text) for each in news}.values())
        if self._checked and not (steps or is_settled):
            clues.append(Clue("Checked", self._checked))
        running = next((pod for pod in pods if pod.ready and pod.uses_devices), None)
        if running and why.reason == "running":
            command = settling_command(session.profiles, running, session.address)
            return Answer(why, clues, f"{advice} To see whether the pod can use its device:".strip(), command)
        return Answer(why, clues, advice)

    def _witnesses(self) -> list[Pod]:
        """Returns the pods that tell most: the first and the last that crashed, or else the pod that is worst off."""
        pods = self._subject.pods(self._session.state)
        crashes = [
            (ended.at, pod.key, pod) for pod in pods if (each := crashed_container(pod)) and (ended := each.last_exit)
        ]
        if crashed := [pod for *_, pod in sorted(crashes)]:
            together = [pod for at, _, pod in sorted(crashes) if at >= crashed[-1].created]
            return list({pod.key: pod for pod in (together[0], crashed[-1])}.values())
        return sorted(pods, key=lambda pod: (pod.phase == "Succeeded", pod.ready, -pod.created))[:1]


def _of_statuses(objects: list[ObjectStatus]) -> Iterator[Clue]:
    for status in objects:
        if symptom := status_symptom(status, ()):
            quote = symptom.quotes[0].text
            yield Clue("Status", f"{status.reference} says {in_quotes(quote)}.", quote=quote)
