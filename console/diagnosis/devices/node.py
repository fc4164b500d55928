"""Diagnosing one node."""

from console.diagnosis.conclusions import Conclusions, Question
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.rules.admission import admission_failures, is_effect_of
from console.diagnosis.devices.rules.dra import dra_drivers
from console.diagnosis.devices.rules.order import judge
from console.diagnosis.devices.rules.unusable import NO_BLAMES, Blames, unless_pods_fail
from console.diagnosis.devices.verdict import Verdict, row
from console.diagnosis.health.quotes import log_of
from console.diagnosis.now import Now
from console.model.findings import Device, Finding
from console.model.hardware import ExporterReport
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State

READ_AGAIN, READ_AGAIN_SOON = 300, 60


def diagnose_node(state: State, profiles: Profiles, name: str, now: Now, blames: Blames = NO_BLAMES) -> Conclusions:
    node = state.get(Node, name)
    # A node that the selector leaves out still has its slices in the state.
    left_out = not name.startswith("pool/") and state.sources.covers("nodes")
    if node is None and (left_out or name not in state.slices_at):
        return Conclusions()
    if node and state.can_wait(name):
        return Conclusions(devices=tuple(_while_loading(node, resource) for resource in node.capacity))
    node_facts = NodeFacts(state, profiles, node or Node(name=name), now)
    devices, refusals, questions = [], {}, []
    for resource, candidates in node_facts.served_by.items():
        facts = ResourceFacts(node_facts, resource, candidates)
        devices.append(device := row(facts, verdict := judge(facts)))
        if verdict.code or verdict.reads:
            questions += _questions(facts, verdict, device)
        if facts.users and (refusal := admission_failures(facts)) and not is_effect_of(refusal, device):
            refusals[resource] = refusal
    for driver in dra_drivers(node_facts):
        devices.append(device := driver.row(verdict := driver.judge()))
        questions += _questions(driver, verdict, device)
    blames = {**{name: each for name, each in refusals.items() if each.action == "cordon"}, **blames}
    return Conclusions(
        findings=(*(device.finding for device in devices if device.finding), *refusals.values()),
        questions=tuple(dict.fromkeys(questions)),
        devices=tuple(unless_pods_fail(device, blames.get(device.resource)) for device in devices),
        undecided=any(device.status == "settling" for device in devices),
    )


def _while_loading(node: Node, resource: str) -> Device:
    return Device(
        node=node.name,
        resource=resource,
        capacity=node.capacity[resource],
        allocatable=node.allocatable[resource],
        in_use=None,
        status="unknown",
        verdict="Every device is allocatable. Pods are still loading, so the plugin and its driver are not judged yet.",
        brief="loading",
        lacks_data=True,
    )


def _questions(facts: ResourceFacts, verdict: Verdict, device: Device) -> list[Question]:
    finding, questions, pods = device.finding, [], verdict.reads
    cause = finding.id if finding else f"{facts.plugin_id}/{verdict.status}"
    if finding and finding.traits.needs_evidence and facts.pod and not pods:
        pods = (facts.pod,)
        if facts.started and not facts.capacity and facts.metrics is None:
            # Where the verdict hangs on the answer, each node must be asked.
            hangs = device.registration == "unknown" and not (facts.plugin and facts.plugin.dra)
            questions.append(Question("metrics", facts.node.name, facts.node.name if hangs else cause))
    if device.exporter and _needs_exporter(facts, finding):
        questions.append(Question("exporter", device.exporter, cause))
    return questions + [Question("log", pod.key, cause) for pod in pods if not _is_read(facts, pod, verdict)]


def _needs_exporter(facts: ResourceFacts, finding: Finding | None) -> bool:
    if not (finding and finding.alarming and finding.traits.harms_holders):
        return False
    report = facts.state.get(ExporterReport, facts.node.name)
    return report is None or not facts.now.before(report.at + (READ_AGAIN if report.error else READ_AGAIN_SOON))


def _is_read(facts: ResourceFacts, pod: Pod, verdict: Verdict) -> bool:
    log = log_of(facts.state, pod)
    if log is None or log.restarts != pod.all_restarts or (facts.history and log.at < facts.history[-1].at):
        return False
    if pod is facts.pod and facts.started:
        return log.at >= max([facts.started, *(change.at for change in facts.config_changes)])
    # A pod that hangs, or has not said why yet, may say more later.
    return facts.now.before(log.at + (READ_AGAIN if verdict.cause else READ_AGAIN_SOON))
