"""Device jobs that start and then fail: which logs to read, and what the crashes say of each node and job."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from console.diagnosis.conclusions import JobVerdict, Question, Shortfalls
from console.diagnosis.health.crashes import crash_of
from console.diagnosis.health.log_lines import shortened
from console.diagnosis.now import Now
from console.diagnosis.workloads.crash_blame import CrashBlame, has_worked_since
from console.diagnosis.workloads.impact import MOST_WORKLOADS, ranked
from console.model import codes
from console.model.crashes import Crash
from console.model.findings import Account, Cause, Evidence, Finding, Remedy
from console.model.nodes import Node
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.profiles import Profiles, like, signatures, watched_kinds
from console.state.cluster import State
from console.text.phrases import count, listing

RECENT, OLDEST = 3600, 86400
"""A crash counts for RECENT seconds, and then until a later pod has worked on its node or it is OLDEST seconds old."""
READ_AGAIN = 600
READS_A_JOB, READS_A_NODE, MOST_QUESTIONS = 3, 3, 20
MOST_NAMED = 10
_OWN = f"{codes.JOBS_CRASHING}/own"
_UNKNOWN_ERROR = "Read the pod's log. `devconsole why` picks out the lines that explain."


class CrashingJobs:
    def __init__(self, state: State, profiles: Profiles, faults: Shortfalls, now: Now) -> None:
        self._state, self._profiles, self._faults, self._now = state, profiles, faults, now
        crashes, self._unread = dict(state.all(Crash)), set[str]()
        for pod in state.jobs.unready.unordered(None):
            if crash := crash_of(state, profiles, pod):
                known = crashes.get(crash.key)
                if known is None or known.read_at < crash.ended - READ_AGAIN:
                    self._unread.add(crash.key)
                crashes[crash.key] = replace(known, started=crash.started, ended=crash.ended) if known else crash
        recent = sorted(filter(self._counts, crashes.values()), key=lambda each: (each.ended, each.key))
        self._crashes = [each for each in recent if not self._fault_behind(each)]
        self._effects = {each.job_key: (each, fault) for each in recent if (fault := self._fault_behind(each))}
        """By job, the latest crash that a known fault of its node accounts for."""
        self._blame = CrashBlame(state, profiles, self._crashes, now)

    def _counts(self, crash: Crash) -> bool:
        """Whether a crash is recent enough, and happened since its node last came up or passed a test."""
        node, now = self._state.get(Node, crash.suspect), self._now
        if node is None or crash.ended < max(node.created, node.ready_changed) or not now.before(crash.ended + OLDEST):
            return False
        if self._has_passed_since(crash):
            return False
        neighbours = self._state.pods_on.unordered(node.name)
        return now.before(crash.ended + RECENT) or not has_worked_since(neighbours, crash.ended, now)

    def _fault_behind(self, crash: Crash) -> Finding | None:
        rows = (row for row in self._faults.get(crash.suspect, ()) if row.resource in crash.resources)
        faults = (row.finding for row in rows if row.has_own_fault and row.finding)
        return next((fault for fault in faults if fault.traits.harms_holders), None)

    def _has_passed_since(self, crash: Crash) -> bool:
        """Whether later tests have passed on the devices that the crash is evidence against."""
        tests, ids = self._state.tests_on(crash.suspect), () if crash.peer else crash.device_ids
        return bool(tests) and all(
            (test := tests.get(name)) and test.passed and test.at > crash.ended and test.covers(ids)
            for name in self._resources([crash]) or [""]
        )

    def questions(self) -> list[Question]:
        """Asks for a few logs of each job's latest failure. Nodes on which several jobs fail come first."""
        jobs_on, asked_on = Counter[str](), Counter[str]()
        wanted: list[Crash] = []
        for crashes in self._blame.by_job.values():
            jobs_on.update({each.node for each in crashes})
            latest = [each for each in crashes if each.ended >= crashes[-1].started][:READS_A_JOB]
            wanted += [each for each in dict.fromkeys([*latest, *crashes[-READS_A_JOB:]]) if each.key in self._unread]
        questions = []
        for crash in sorted(wanted, key=lambda each: (-jobs_on[each.node], -each.ended, each.key)):
            asked_on[crash.node] += 1
            if asked_on[crash.node] <= READS_A_NODE and crash.node not in self._blame.against:
                questions.append(Question("crash", f"{crash.namespace}/{crash.name}", crash.key))
        return questions[:MOST_QUESTIONS]

    def findings(self) -> list[Finding]:
        own = sorted((pair for pair in self.verdicts.items() if not pair[1].node), key=lambda pair: -pair[1].since)
        return [*self._of_nodes.values(), *([self._of_the_jobs(own)] if own else [])]

    def blames(self) -> dict[str, dict[str, Finding]]:
        """For each node that is at fault, its share of the finding, by resource or DRA driver."""
        blames = {}
        for node, witnesses in self._blame.against.items():
            whole = self._of_nodes[self._identity(witnesses)]
            share = replace(whole, nodes=(node,), account=self._account(witnesses), workloads=(), objects=())
            blames[node] = dict.fromkeys(self._resources(witnesses), replace(share, evidence=(), pod=""))
        return blames

    @cached_property
    def verdicts(self) -> dict[JobKey, JobVerdict]:
        state, verdicts = self._state, {}
        for job in sorted(self._blame.by_job.keys() | self._effects.keys()):
            pods = state.jobs.pods.unordered(job)
            if not (pods or job in state.statuses.of_job):
                continue
            counts = next((pod.requests for pod in state.jobs.pods[job][:1]), None) or {}
            crashes = self._blame.by_job.get(job, [])
            if job in self._effects and not has_worked_since(pods, self._effects[job][0].ended, self._now):
                crash, fault = self._effects[job]
                text = f"{self._told(crash)} {fault.summary}. {fault.account}"
                verdicts[job] = JobVerdict(
                    "warning", "bad-node", text, fault.advice, crash.ended, counts, fault.id, crash.suspect
                )
            elif on_bad_node := [each for each in crashes if each.suspect in self._blame.against]:
                node = on_bad_node[-1].suspect
                witnesses = self._blame.against[node]
                finding, account = self._of_nodes[self._identity(witnesses)], self._account(witnesses)
                told = "bad-node", str(account), finding.advice, on_bad_node[0].ended
                verdicts[job] = JobVerdict("warning", *told, counts, finding.id, node)
            elif crashes and self._is_current(crashes[-1]) and not has_worked_since(pods, crashes[-1].ended, self._now):
                text, advice = self._own_fault(job)
                verdicts[job] = JobVerdict("info", "crashing", text, advice, crashes[0].ended, counts, _OWN)
        return verdicts

    def _is_current(self, crash: Crash) -> bool:
        pod = self._state.get(Pod, f"{crash.namespace}/{crash.name}")
        has_recovered = pod is not None and (pod.ready or pod.phase == "Succeeded")
        return self._now.before(crash.ended + (READ_AGAIN if has_recovered else RECENT))

    def _own_fault(self, job: JobKey) -> tuple[str, str]:
        """Returns the text and the advice for a job whose crashes show no node to be at fault."""
        leads = self._blame.leads[job]
        lead = max(leads, key=lambda each: (bool(each.signature), each.ended))
        known, nodes = self._blame.signature_of(lead), {each.suspect for each in leads}
        if known and known.blame == "job":
            whose = "The job is at fault, and not the node."
        elif len(nodes) > 1:
            whose = f"The job fails on {count(len(nodes), 'node')}, so no one node is at fault."
        elif lead.peer:
            whose = f"That line names a pod on {lead.peer}. That node is a suspect, but one job is no proof."
        else:
            whose = "One job proves nothing against a node."
        advice = known.advice if known else _UNKNOWN_ERROR
        is_suspect = len(nodes) == 1 and known is not None and (known.blame == "either" or bool(lead.peer))
        return str(self._told(lead).with_impact(whose)), f"Test the devices of {lead.suspect}. " * is_suspect + advice

    def _told(self, crash: Crash) -> Account:
        who, known = f"{crash.namespace}/{crash.name} failed on {crash.node}", self._blame.signature_of(crash)
        if not crash.words:
            return Account(f"{who} with exit code {crash.exit_code}.")
        origin = f"Pod {crash.namespace}/{crash.name}" if crash.exit_code else str(crash.job_key)
        return Account(cause=Cause(origin, shortened(crash.words), who, meaning=known.meaning if known else ""))

    def _account(self, witnesses: list[Crash]) -> Account:
        lead, jobs = _most_telling(witnesses), sorted({str(each.job_key) for each in witnesses})
        if self._blame.blame_of(lead) == "node":
            return self._told(lead).with_note(f"That error is a fault of {lead.suspect}, and not of the job.")
        return self._told(lead).with_impact(
            f"Different jobs fail on {lead.suspect}, and not in general: {listing(jobs)}."
        )

    def _identity(self, witnesses: list[Crash]) -> str:
        lead = _most_telling(witnesses)
        return f"{codes.JOBS_CRASHING}/{lead.signature if self._blame.blame_of(lead) == 'node' else 'several-jobs'}"

    def _resources(self, witnesses: list[Crash]) -> list[str]:
        """Returns the resources that the crashes are about. A virtual machine's host device comes before its KVM."""
        asked = sorted({name for each in witnesses for name in each.resources})
        known = signatures(self._profiles).get(_most_telling(witnesses).signature)
        needed = {each.needs.partition("/")[0] for each in watched_kinds(self._profiles).values()}
        asked = [name for name in asked if name.partition("/")[0] not in needed] or asked
        vendors = [each for each in self._profiles if known in each.signature]
        return [name for name in asked if any(like(name, each.resources) for each in vendors)] or asked

    @cached_property
    def _of_nodes(self) -> dict[str, Finding]:
        groups = defaultdict[str, dict[str, list[Crash]]](dict)
        for node, witnesses in sorted(self._blame.against.items()):
            groups[self._identity(witnesses)][node] = witnesses
        return {identity: self._against(identity, nodes) for identity, nodes in groups.items()}

    def _against(self, identity: str, nodes: dict[str, list[Crash]]) -> Finding:
        first, crashes = next(iter(nodes.values())), [each for witnesses in nodes.values() for each in witnesses]
        lead, resources = (
            _most_telling(first),
            sorted({name for each in nodes.values() for name in self._resources(each)}),
        )
        known = self._blame.signature_of(lead)
        step = known.advice if known else "Read the node's kernel log, and the logs of the pods that failed there."
        is_widespread = len(nodes) > max([2, *(self._state.listing.size(name) / 2 for name in resources)])
        action, first_step = (None, "") if is_widespread else self._first_step(lead, nodes)
        hit = {each.job_key for each in self._crashes if each.suspect in nodes}
        return Finding(
            id=identity,
            code=codes.JOBS_CRASHING,
            severity="warning",
            title="Jobs with devices crash",
            account=self._account(first),
            advice=f"{first_step} {step}".strip(),
            action=action,
            since=min(each.ended for each in crashes),
            nodes=tuple(nodes),
            resources=tuple(resources),
            objects=tuple(f"Pod {each.namespace}/{each.name}" for each in crashes[:MOST_NAMED] if each.exit_code),
            evidence=tuple(Evidence("log", each.ended, str(self._told(each))) for each in crashes[:MOST_NAMED]),
            pod=f"{lead.namespace}/{lead.name}" if lead.exit_code else "",
            workloads=ranked(self._state, hit),
        )

    def _first_step(self, lead: Crash, names: Iterable[str]) -> tuple[Remedy, str]:
        """A node's own error calls for a cordon. A node that is only suspected, or is cordoned, is tested."""
        is_open = any(node and not node.cordoned for node in (self._state.get(Node, name) for name in names))
        if self._blame.blame_of(lead) != "node":
            return "test", "Test the node's devices." + " Cordon the node until a test has passed." * is_open
        return ("cordon", "Cordon the node, so that no more jobs are sent there.") if is_open else ("test", "")

    def _of_the_jobs(self, verdicts: list[tuple[JobKey, JobVerdict]]) -> Finding:
        job, newest = verdicts[0]
        return Finding(
            id=_OWN,
            code=codes.JOBS_CRASHING,
            severity="info",
            title=f"{job if len(verdicts) == 1 else count(len(verdicts), 'job')} crashed, and nothing points to a node",
            account=Account(newest.text),
            advice=newest.advice,
            since=verdicts[-1][1].since,
            resources=tuple(sorted({name for _, each in verdicts for name in each.resources})),
            evidence=tuple(Evidence("pods", each.since, each.text) for _, each in verdicts[:MOST_NAMED]),
            workloads=ranked(self._state, [job for job, _ in verdicts[:MOST_WORKLOADS]]),
        )


def _most_telling(witnesses: list[Crash]) -> Crash:
    return min(witnesses, key=lambda each: not each.words)
