"""Whether crashes point to a node. A node's signature counts once, and anything else takes different jobs."""

import re
from collections import defaultdict
from collections.abc import Iterable

from console.diagnosis.now import Now
from console.model.crashes import Crash
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.profiles import Profiles, signatures
from console.profiles.jobs import Signature
from console.state.cluster import State

SAME_MOMENT = 1
"""Pods' times have steps of a second, so ranks that end this close together cannot be put in order."""
PROVEN = 120
"""A pod that has run for this many seconds counts as working."""
MOST_BAD_NODES = 2
"""A job that works elsewhere is still a witness if it fails on this many nodes."""
_RUN_OF_A_CRON_JOB = re.compile(r"-\d{8}$")


class CrashBlame:
    def __init__(self, state: State, profiles: Profiles, crashes: list[Crash], now: Now) -> None:
        """`crashes` are in the order in which they ended."""
        self._state, self._signatures, self._now = state, signatures(profiles), now
        self.by_job = defaultdict[JobKey, list[Crash]](list)
        self._nodes_of_error = defaultdict[tuple[str, str], set[str]](set)
        for crash in crashes:
            self.by_job[crash.job_key].append(crash)
            if crash.signature and self.blame_of(crash) != "victim":
                self._nodes_of_error[crash.job.image, crash.signature].add(crash.suspect)
        self.leads = {job: self._leads(own) for job, own in self.by_job.items()}
        """By job, the crashes that began each of its failures."""
        self.against = self._witnesses(crashes)
        """By node, the crashes that show the node to be at fault."""

    def signature_of(self, crash: Crash) -> Signature | None:
        return self._signatures.get(crash.signature)

    def blame_of(self, crash: Crash) -> str:
        """Returns whose fault the crash's signature says it is, or "" if the crash has no known signature."""
        known = self._signatures.get(crash.signature)
        return known.blame if known else ""

    def _leads(self, crashes: list[Crash]) -> list[Crash]:
        """Of the pods that ran at the same time, returns the first that ended with an error of its own."""
        attempts: list[list[Crash]] = []
        for crash in crashes:
            if attempts and crash.started < attempts[-1][0].ended:
                attempts[-1].append(crash)
            else:
                attempts.append([crash])
        leads = []
        for attempt in attempts:
            own = [each for each in attempt if self.blame_of(each) != "victim"]
            # A rank whose log is unread, and that ended after a victim, is most likely a victim too.
            own = [each for each in own if each.read_at or each.ended <= attempt[0].ended]
            first = own or [each for each in attempt if each.peer] or attempt
            leads += [each for each in first if each.ended <= first[0].ended + SAME_MOMENT]
        return leads

    def _witnesses(self, crashes: list[Crash]) -> dict[str, list[Crash]]:
        sure, suspected = defaultdict[str, list[Crash]](list), defaultdict[str, list[Crash]](list)
        for crash in crashes:
            if self.blame_of(crash) == "node":
                sure[crash.suspect].append(crash)
        for crash in (lead for leads in self.leads.values() for lead in leads if lead.read_at):
            suspected[crash.suspect].append(crash)
        against = {}
        for node, leads in suspected.items():
            if _different_jobs(leads) > 1 and _different_jobs(credible := self._credible(node, leads)) > 1:
                against[node] = sorted(credible, key=lambda each: (each.ended, each.key))
        return against | sure

    def _credible(self, node: str, leads: list[Crash]) -> list[Crash]:
        first = min(each.ended for each in leads)
        has_recovered = has_worked_since(self._state.pods_on.unordered(node), first, self._now)

        def is_credible(crash: Crash) -> bool:
            blame, job = self.blame_of(crash), crash.job_key
            failing = {each.suspect for each in self.leads[job]}
            failing |= self._nodes_of_error.get((crash.job.image, crash.signature), set())
            others = (pod for pod in self._state.jobs.pods.unordered(job) if pod.node not in failing)
            works_elsewhere = len(failing) <= MOST_BAD_NODES and has_worked_since(others, 0, self._now)
            if blame == "either" or (blame == "victim" and crash.peer):
                return len(failing) == 1 or works_elsewhere
            is_shared = _different_jobs([each for each in leads if each.signature == crash.signature]) > 1
            return works_elsewhere and not has_recovered and (blame == "" or (blame == "job" and is_shared))

        return list(filter(is_credible, leads))


def has_worked_since(pods: Iterable[Pod], since: float, now: Now) -> bool:
    """Whether any of the device pods started after `since`, and then succeeded or kept running."""
    for pod in (
        pod for pod in pods if pod.uses_devices and not pod.is_test and (pod.ready or pod.phase == "Succeeded")
    ):
        # The start of a restarted container is not used, because the diagnosis does not follow a Ready pod's restarts.
        started = pod.placed or pod.created
        if started > since and (pod.finished or not now.before(started + PROVEN)):
            return True
    return False


def _different_jobs(crashes: list[Crash]) -> int:
    return len({(each.namespace, _RUN_OF_A_CRON_JOB.sub("", each.job.name)) for each in crashes})
