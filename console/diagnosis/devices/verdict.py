"""What a device rule answers, and how that becomes a row and a finding."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from console.diagnosis.devices.facts.expectations import configured
from console.diagnosis.devices.facts.operators import through_the_operator
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.hardware.physical import exporter_of
from console.diagnosis.health.pod_symptom import symptom_of
from console.diagnosis.health.quotes import log_of, quoted
from console.diagnosis.health.symptom import Symptom
from console.model import codes
from console.model.codes import Code, traits_of
from console.model.findings import (
    Account,
    Cause,
    Device,
    Evidence,
    Finding,
    Maintenance,
    Registration,
    Remedy,
    SocketState,
    Status,
)
from console.model.hardware import HardwareFault, PhysicalDevice
from console.model.workloads import Pod
from console.state.history import fall, since_last_calm, since_last_foothold
from console.text.phrases import clock

NO_FINDING = Code("")
_OF_A_POD = (codes.PLUGIN_DOWN, codes.DRIVER_STACK_DOWN)
NO_HARDWARE = "No label, pod or similar node suggests that this node has such devices."


class Verdict(Struct, frozen=True):
    status: Status
    text: str
    """What is seen on this node. With `cause`, `impact` and `notes`, it makes up the verdict's `Account`."""
    registration: Registration = "unknown"
    socket: SocketState = "unknown"
    """The socket's state as the rule infers it. A probe's observation overrules the inference."""
    code: Code = NO_FINDING
    title: str = ""
    """What is wrong, in words that hold for every node with the same cause. "on 3 nodes" can follow them."""
    advice: str = ""
    action: Remedy | None = None
    evidence: Sequence[Evidence] = ()
    since: float = 0
    """When the fault began by the cluster's own times, for a fault that began before the console watched."""
    identity: str = ""
    """What tells this finding from others of its code: names and fixed words, and never a count or a severity."""
    cause: Cause | None = None
    impact: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    reads: tuple[Pod, ...] = ()
    """The pods whose logs and Events should be read, the most telling first. If empty, the plugin's pod is read."""
    container: str = ""
    maintenance: Maintenance | None = None
    bad_holders: tuple[str, ...] = ()
    hardware: tuple[HardwareFault, ...] = ()
    physical: tuple[PhysicalDevice, ...] = ()
    brief: str = ""
    """The cause in a few words, for a table. Without it, the status is shown."""
    lacks_data: bool = False
    broken_link: str = ""
    failed_devices: tuple[str, ...] = ()

    @property
    def alarming(self) -> bool:
        return self.status in ("critical", "warning")

    @property
    def account(self) -> Account:
        return Account(self.text, self.cause, self.impact, self.notes)

    def telling(self, account: Account) -> "Verdict":
        return replace(self, **asdict(account))

    def because(self, reason: Account) -> "Verdict":
        return self.telling(self.account.because(reason))

    def with_note(self, sentence: str) -> "Verdict":
        return self.telling(self.account.with_note(sentence))

    def blaming(self, symptom: Symptom, account: Account) -> "Verdict":
        """The same verdict with the symptom's evidence. The symptom's pod is then the pod whose log is read."""
        evidence = [*symptom.evidence, *self.evidence]
        return replace(self.telling(account), evidence=evidence, reads=symptom.pods, container=symptom.container_name)


def row(facts: ResourceFacts, verdict: Verdict) -> Device:
    socket = facts.sighting.state
    lost = _loss(facts, verdict) if verdict.status not in ("healthy", "info") else None
    if lost and verdict.alarming:
        history = f"{facts.resource} fell from {lost[0]} to {facts.allocatable or 0} at {clock(lost[1])}."
        verdict = verdict.with_note(history)
    pods_known, in_use, health = facts.state.sources.covers("pods"), facts.in_use, facts.health
    was, since = lost or (None, 0)
    idle = max(0, (facts.allocatable or 0) - in_use)
    return Device(
        node=facts.node.name,
        resource=facts.resource,
        capacity=facts.capacity,
        allocatable=facts.allocatable,
        in_use=in_use if pods_known else None,
        status=verdict.status,
        verdict=str(verdict.account),
        registration=verdict.registration,
        socket=verdict.socket if socket == "unknown" else socket,
        socket_observed=socket != "unknown",
        plugin=facts.pod.key if facts.pod else "",
        plugin_state=health.label if health else "",
        plugin_since=health.since if health else 0,
        candidates=() if len(facts.candidates) < 2 else tuple(pod.key for pod in facts.candidate_pods),
        profile=facts.own_profile.name,
        was=was,
        since=since,
        finding=finding(facts, verdict) if verdict.code else None,
        maintenance=verdict.maintenance,
        usable=idle if takes_pods(facts, verdict) else 0,
        idle=idle,
        broken_link=verdict.broken_link,
        physical=verdict.physical,
        brief=verdict.brief,
        lacks_data=verdict.lacks_data and verdict.status == "unknown",
        exporter=exporter.key if (exporter := exporter_of(facts)) else "",
        should_have=_should_have(facts, was or 0) if verdict.alarming else 0,
    )


def _loss(facts: ResourceFacts, verdict: Verdict) -> tuple[int, float] | None:
    """The earlier allocatable count and the time of its fall. Devices that fail one by one date from the first."""
    whole = fall(facts.history, "allocatable")
    if whole is None or verdict.code in (codes.DEVICES_UNHEALTHY, codes.HARDWARE_FAULT):
        return whole
    return fall(since_last_foothold(since_last_calm(facts.history)), "allocatable") or whole


def takes_pods(facts: ResourceFacts, verdict: Verdict) -> bool:
    node = facts.node
    if node.cordoned or node.ready is False or verdict.status == "critical" or verdict.code == codes.HARDWARE_FAULT:
        return False
    # Other taints only choose which pods.
    is_worked_on = any(mark.work.taint for mark in facts.node_facts.marks)
    return not (is_worked_on or any(taint.key.startswith("node.kubernetes.io/") for taint in node.taints))


def _should_have(facts: ResourceFacts, was: int) -> int:
    number = configured(facts)
    return max(facts.capacity or 0, was, number.devices if number else 0)


def finding(facts: ResourceFacts, verdict: Verdict) -> Finding | None:
    if verdict.status not in ("critical", "warning", "info"):
        return None
    lost = _loss(facts, verdict)
    plugins = facts.candidate_pods if traits_of(verdict.code).about == "plugin" else []
    pods = list({pod.key: pod for pod in (*verdict.reads, *plugins)}.values())
    return Finding(
        id=f"{verdict.code}/{verdict.identity}" if verdict.identity else verdict.code,
        code=verdict.code,
        severity=verdict.status,
        title=verdict.title,
        account=verdict.account,
        advice=f"{verdict.advice} {_where_to_change(facts, verdict, pods)}".strip(),
        action=verdict.action,
        since=lost[1] if lost else verdict.since,
        nodes=(facts.node.name,),
        resources=(facts.resource,),
        objects=tuple(f"Pod {pod.key}" for pod in pods),
        pod=pods[0].key if pods else "",
        container=verdict.container or (facts.container if not verdict.reads else ""),
        bad_holders=verdict.bad_holders,
        hardware=verdict.hardware,
        physical=verdict.physical if traits_of(verdict.code).harms_holders else (),
        witness=facts.node.name,
        failed_devices=verdict.failed_devices,
        log_read=bool(pods) and log_of(facts.state, pods[0]) is not None,
        starved=tuple(pod.key for pod in facts.users if pod.refused) if verdict.status != "info" else (),
        evidence=_evidence(facts, verdict),
    )


def _where_to_change(facts: ResourceFacts, verdict: Verdict, pods: Sequence[Pod]) -> str:
    """Points to the operator's custom resource, if the step for a pod that does not run is to change that pod."""
    symptom = symptom_of(facts.state, facts.family, pods[0]) if pods and verdict.code in _OF_A_POD else None
    if symptom is None or not verdict.alarming or (symptom.sign and symptom.sign.proves_hardware):
        return ""
    return through_the_operator(facts.state, f"{pods[0].namespace}/{pods[0].workload}")


def _evidence(facts: ResourceFacts, verdict: Verdict) -> tuple[Evidence, ...]:
    at = facts.history[-1].at if facts.history else 0
    evidence = [Evidence("nodes", at, f"{facts.resource} has {facts.counts}."), *verdict.evidence]
    if (probe := facts.node_facts.probe) and (sighting := facts.sighting).state != "unknown":
        where = f"{sighting.socket.directory}/{sighting.socket.name}" if sighting.socket else "The plugin's socket"
        evidence.append(Evidence("probe", probe.at, f"{where} is {sighting.state}."))
    if facts.log and facts.started:
        evidence += [quoted("log", facts.log.at, line).evidence for _, line in facts.signs[:3]]
    return tuple(dict.fromkeys(evidence))
