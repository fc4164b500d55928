"""This module explains the status of one pod or one job: whether it runs, and if not, why."""

from collections.abc import Iterator
from typing import NamedTuple

from console.diagnosis.conclusions import JobVerdict
from console.diagnosis.health.crashes import crashed_container, failed_sidecar
from console.diagnosis.health.jobs import tally_of
from console.diagnosis.health.pod_symptom import symptom_of
from console.diagnosis.health.pods import Standing, health_of
from console.diagnosis.workloads.failing import own_trouble
from console.model import codes
from console.model.findings import WORST_FIRST, Finding, Status
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.session import Session
from console.state.cluster import State
from console.state.jobs import need_of, schedulers_words
from console.text.phrases import in_quotes
from console.views.as_json import Json, when


class Why(NamedTuple):
    status: Status
    reason: str
    text: str
    advice: str = ""
    finding: Finding | None = None
    node: str = ""
    """The node that is blamed for a crash, which need not be the pod's own."""


class Reasons:
    """Explains why each pod or job is in its state. An instance is valid for only one moment of the session."""

    def __init__(self, session: Session) -> None:
        self._session, self._state = session, session.state
        self._verdicts = session.diagnosis.jobs()
        self._failing: dict[str, Finding] = {}
        self._on_node: dict[str, list[Finding]] = {}
        for finding in reversed(session.diagnosis.findings()):
            if finding.code == codes.PODS_FAILING:
                self._failing |= dict.fromkeys(finding.objects, finding)
            elif finding.alarming:
                for node in finding.nodes:
                    self._on_node.setdefault(node, []).insert(0, finding)

    def of_pod(self, pod: Pod) -> Why:
        if finding := self._failing.get(f"Pod {pod.key}"):
            return Why(
                finding.severity,
                "cannot-end" if pod.deleted else "cannot-start",
                finding.detail,
                finding.advice,
                finding,
            )
        standing, verdict = health_of(pod).standing, self._verdicts.get(pod.job_key)
        if verdict and (why := self._by_its_job(pod, standing, verdict)):
            return why
        match standing:
            case "waiting":
                return self._waiting(pod)
            case "done":
                return Why("info", "done", "The pod has finished.")
            case "ending":
                return Why("settling", "ending", f"The pod is Terminating{f' on {pod.node}' if pod.node else ''}.")
            case "running":
                return self._running(pod)
        return self._not_running(pod)

    def jobs(self) -> dict[JobKey, Why]:
        """Returns the reason of each job that has device pods or is blocked, the worst job first."""
        whys = {job: self.of_job(job) for job in {*self._state.jobs.pods.groups(), *self._verdicts}}
        return {
            job: whys[job] for job in sorted(whys, key=lambda job: (rank(whys[job]), job.namespace, job.name, job.kind))
        }

    def of_job(self, job: JobKey) -> Why:
        verdict, by_pods = self._verdicts.get(job), self._by_its_pods(job)
        if verdict is None or WORST_FIRST[by_pods.status] < min(WORST_FIRST[verdict.status], WORST_FIRST["unknown"]):
            return by_pods
        return self._of_verdict(verdict)

    def _of_verdict(self, verdict: JobVerdict) -> Why:
        finding = self._session.diagnosis.finding(verdict.finding)
        return Why(verdict.status, verdict.reason, verdict.text, verdict.advice, finding, verdict.node)

    def _by_its_job(self, pod: Pod, standing: Standing, verdict: JobVerdict) -> Why | None:
        """Explains a pod by the queue that holds its job, or by what its job's crashes show."""
        why, is_crash = self._of_verdict(verdict), verdict.reason in ("bad-node", "crashing")
        if standing == "waiting" and pod.scheduling and pod.scheduling.gates and not is_crash:
            return why._replace(reason=self._waiting(pod).reason)
        if standing == "done" and verdict.node == pod.node and pod.job_key.kind == "VMI":
            return why._replace(reason="failed")  # a launcher exits with 0 when its machine has crashed
        if standing == "failing" and is_crash and crashed_container(pod):
            own = f"The pod {'failed' if pod.finished else 'crashed'} on {pod.node}. " * (pod.key not in why.text)
            return why._replace(reason="failed" if pod.finished else "failing", text=own + why.text)
        return None

    def _by_its_pods(self, job: JobKey) -> Why:
        jobs = self._state.jobs
        tally = tally_of(self._state, job)
        # Failed pods linger, and are history once another has taken over.
        has_gone_on = tally.pods["running"] or tally.pods["done"]
        whys = [self._with_name(pod) for pod in tally.samples if not (pod.finished and has_gone_on)]
        if not self._on_node.keys().isdisjoint(tally.nodes):
            at_risk = (pod for pod in jobs.pods[job] if pod.node in self._on_node and not pod.finished)
            whys += [why for pod in at_risk if (why := self.of_pod(pod)).finding]
        return min(
            whys,
            key=rank,
            default=Why("healthy", "running", "The job's pods run.")
            if tally.pods["running"]
            else Why("info", "done", "The job has finished."),
        )

    def _with_name(self, pod: Pod) -> Why:
        why = self.of_pod(pod)
        return why if pod.name in why.text else why._replace(text=f"{pod.name}: {why.text}")

    def _waiting(self, pod: Pod) -> Why:
        if not pod.uses_devices:
            said = (
                f"The scheduler says: {in_quotes(schedulers_words(pod.message))}."
                if pod.message
                else "The scheduler gives no reason."
            )
            return Why("info", "no-devices", f"The pod asks for no devices. {said}")
        diagnosis = self._session.diagnosis
        if (wait := diagnosis.waits().get(need_of(pod))) is None:
            return Why("unknown", "unknown", "The pod is Pending, and has not been diagnosed yet.")
        finding = diagnosis.finding(wait.findings[0]) if wait.findings else None
        text = f"{wait.text} {finding.detail}" if finding else wait.text
        return Why(wait.status, wait.reason, text, finding.advice if finding else wait.advice, finding)

    def _finding_under(self, pod: Pod) -> Finding | None:
        ours = (each for each in self._on_node.get(pod.node, ()) if each.traits.has_device_row or pod.refused)
        return next(
            (each for each in ours if pod.has_claims or not set(pod.requests or ()).isdisjoint(each.resources)), None
        )

    def _running(self, pod: Pod) -> Why:
        finding = self._finding_under(pod)
        if finding is None or not finding.traits.harms_holders:
            return Why("healthy", "running", f"The pod runs on {pod.node}.")
        if pod.key in finding.bad_holders:
            text = f"{pod.key} holds an unhealthy device on {pod.node}."
            return Why(finding.severity, "bad-device", text, "Evict it.", finding)
        return Why(
            finding.severity, "node-fault", f"{pod.key} runs on {pod.node}. {finding.summary}.", finding.advice, finding
        )

    def _not_running(self, pod: Pod) -> Why:
        finding = self._finding_under(pod)
        if pod.refused:
            text = f"The kubelet of {pod.node} refused the pod: {in_quotes(pod.message)}."
            return Why(
                finding.severity if finding else "info", "refused", text, finding.advice if finding else "", finding
            )
        if sidecar := failed_sidecar(pod):
            return Why(
                "info", "failed", f"The pod's work ended well. Only its sidecar {sidecar.name} exited with an error."
            )
        symptom, status = symptom_of(self._state, self._session.profiles, pod), finding.severity if finding else "info"
        if trouble := own_trouble(self._state, pod):
            text = f"The pod cannot start on {pod.node}: {in_quotes(trouble.error)}."
            return Why(status, "cannot-start", text, finding.advice if finding else "", finding)
        if health_of(pod).standing == "starting":
            last = f" Its last warning: {in_quotes(symptom.quote.text)}." if symptom.quote else ""
            return Why("settling", "starting", f"The pod is starting on {pod.node}.{last}", finding=finding)
        text = str(symptom.account(pod.name))
        if finding and finding.traits.harms_holders:
            text, advice = f"{text} Its node has a fault. {finding.detail}", finding.advice
        else:
            advice = symptom.step
        return Why(status, "failed" if pod.finished else "failing", text, advice, finding)


def rank(why: Why) -> float:
    """Returns a sort key, worst first. A queued pod is no fault, but still sorts before a running pod."""
    return (
        WORST_FIRST["healthy"] - 0.5
        if why.status == "info" and why.reason not in ("done", "failed")
        else WORST_FIRST[why.status]
    )


def pod_json(pod: Pod, why: Why) -> Json:
    job = pod.job_key
    return {
        "pod": pod.key,
        "workload": {"kind": job.kind, "namespace": job.namespace, "name": job.name},
        "resources": pod.requests or {},
        "since": when(pod.created),
        "reason": why.reason,
        "text": why.text,
        "finding": why.finding.id if why.finding else None,
    }


def waiting_pods(session: Session) -> Iterator[tuple[Pod, Why]]:
    """Yields each unscheduled pod that wants devices, oldest first, with the reason for its wait."""
    reasons, waiting = Reasons(session), session.state.jobs.waiting
    whys = {need: reasons.of_pod(waiting[need][0]) for need in waiting.groups()}
    pairs = ((pod, why) for need, why in whys.items() for pod in waiting.unordered(need))
    yield from sorted(pairs, key=lambda pair: (pair[0].created, pair[0].key))


def job_json(state: State, job: JobKey, why: Why) -> Json:
    objects, pods = state.statuses.of_job[job], state.jobs.pods[job]
    templates = [each.requests for each in objects] or [pod.requests or {} for pod in pods[:1]]
    wanted = dict(tally_of(state, job).devices) or dict(*templates[:1])
    return {
        "kind": job.kind,
        "namespace": job.namespace,
        "name": job.name,
        "resources": wanted,
        "since": when(min((each.created for each in objects), default=min((pod.created for pod in pods), default=0))),
        "reason": why.reason,
        "text": why.text,
        "finding": why.finding.id if why.finding else None,
    }


def unwell_jobs(session: Session) -> Iterator[tuple[JobKey, Why]]:
    whys = Reasons(session).jobs().items()
    return ((job, why) for job, why in whys if why.reason not in ("running", "done", "starting", "ending"))
