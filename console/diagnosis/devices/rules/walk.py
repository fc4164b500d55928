"""The walk that gives each row its verdict, for device plugins and DRA drivers alike.

Is somebody else at work on the node? Is something beneath the plugin broken, or still starting? Only then is the
plugin to blame, and its log may yet say why. What is known about the hardware is added last, and outranks them all.
"""

from collections.abc import Callable

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.stack import Stack
from console.diagnosis.devices.rules.conditions import with_conditions
from console.diagnosis.devices.rules.hardware_fault import with_hardware
from console.diagnosis.devices.rules.maintenance import WorkUnderWay, work_under_way
from console.diagnosis.devices.rules.stack_down import link_down, operator_down, sync_failed, with_agents
from console.diagnosis.devices.rules.tested import with_test
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.origins import BY_THE_PROGRAM
from console.diagnosis.health.pod_symptom import LONGEST_BACKOFF
from console.diagnosis.health.quotes import quoted
from console.model import codes
from console.model.findings import Account
from console.state.sources import PODS_OF_NODE
from console.text.phrases import clock

REGISTER_AFTER_STACK = 60
_OF_THE_PLUGIN = (codes.PLUGIN_DOWN, codes.PLUGIN_NOT_REGISTERED)
_OF_THE_NODE_ALONE = (codes.DRIVER_STACK_DOWN, codes.HARDWARE_FAULT)
_EXPLAINED_BY_LOG = (
    codes.PLUGIN_NOT_REGISTERED,
    codes.DEVICES_UNHEALTHY,
    codes.DEVICES_UNDISCOVERED,
    codes.DEVICES_LOST,
)


def walk(facts: ResourceFacts, judge_plugin: Callable[[], Verdict]) -> Verdict:
    stack = Stack(facts)
    work = work_under_way(facts, stack) if facts.node_facts.marks else None
    verdict = judge_plugin()
    # "info" is a zero that is meant, or a node without the hardware: neither has anything to lose.
    if verdict.status != "info" and facts.node.ready is not False and verdict.code != codes.NODE_NOT_READY:
        verdict = _beneath(facts, stack, verdict)
    if work and work.work.idle:
        verdict = verdict.with_note(work.sentence)
    elif work:
        verdict = replace(_during(facts, stack, work, verdict), maintenance=work.record)
    verdict = with_hardware(facts, verdict)
    if verdict.status != "info" and not verdict.hardware:
        verdict = with_conditions(facts, verdict)
    verdict = with_test(facts, verdict)
    return verdict if verdict.status == "healthy" else _once_loaded(facts, verdict)


def _during(facts: ResourceFacts, stack: Stack, work: WorkUnderWay, verdict: Verdict) -> Verdict:
    if verdict.status == "info":
        return verdict
    is_explained = _is_explained_by(work, facts, verdict)
    if work.is_stuck:
        # A mark that was left behind on a node that works and takes pods harms nobody.
        does_harm = work.work.failed or work.keeps_pods_away
        if is_explained or (does_harm and not verdict.alarming):
            return work.stuck()
    elif is_explained:
        driver_build_fails = stack.fault is not None and stack.fault.link.builds
        if work.work.expect == "removal" or not driver_build_fails:
            return work.expected()
    return verdict.with_note(work.sentence)


def _is_explained_by(work: WorkUnderWay, facts: ResourceFacts, verdict: Verdict) -> bool:
    """Whether the work accounts for the verdict. Queued work stops no plugin, and no work makes a GPU get lost."""
    fails_before_the_work = work.work.queued and verdict.code in _OF_THE_PLUGIN
    if verdict.status == "healthy" or fails_before_the_work or _has_lost_a_device(facts):
        return False
    took_the_node_down = facts.node.ready is False and work.work.expect != "nothing"
    return work.explains_counts or took_the_node_down


def _beneath(facts: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict:
    if verdict.code in _EXPLAINED_BY_LOG and facts.allocatable and _has_lost_a_device(facts):
        return _explained(facts, stack, verdict)
    fault = stack.fault
    # Unhealthy or missing devices can fail a validator, and are then the better lead.
    some_devices_fail = facts.allocatable and verdict.alarming
    if fault and (fault.link.builds or not some_devices_fail):
        return link_down(facts, fault, verdict)
    if not (verdict.lacks_data or stack.starting) and (uninstalled := operator_down(facts, verdict)):
        return uninstalled
    if facts.node_facts.sriov and (failed := sync_failed(facts, stack, verdict)):
        return failed
    if verdict.status == "healthy" and not stack.building:
        return verdict
    if waiting := _waiting_for_stack(facts, stack, verdict):
        return waiting
    if verdict.code in _EXPLAINED_BY_LOG and facts.started:
        verdict = _explained(facts, stack, verdict)
    return with_agents(facts, stack, verdict)


def _waiting_for_stack(facts: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict | None:
    if facts.symptom and facts.symptom.kind == "pull":
        return None  # no driver will mend the plugin's image
    if (starting := stack.starting) and (stack.building or not facts.allocatable):
        link, pod = starting.link, starting.pod
        text = f"{link.title} is starting ({pod.name}). It should be Ready by {clock(starting.until)}."
        return Verdict("settling", text, reads=() if pod.held_by else (pod,), brief=f"{link.name} is starting")
    grace = REGISTER_AFTER_STACK if facts.started else LONGEST_BACKOFF
    if verdict.alarming and facts.pod and not facts.allocatable and facts.now.before(stack.ready_since + grace):
        text = f"The driver stack became Ready at {clock(stack.ready_since)}. Waiting for the plugin."
        return Verdict("settling", text, brief="waiting for devices")
    return None


def _has_lost_a_device(facts: ResourceFacts) -> bool:
    return bool(facts.started) and any(sign.restart_loses_all for sign, _ in facts.signs)


def _explained(facts: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict:
    """Returns the verdict with the cause and the next step that the running plugin's log gives."""
    pod, at = facts.pod, facts.log.at if facts.log else 0
    assert pod
    if not facts.signs:
        if not facts.complaint:
            return verdict
        quote = quoted("log", at, facts.complaint)
        verdict = replace(verdict, cause=quote.logged_by(pod), evidence=[*verdict.evidence, quote.evidence])
        if facts.capacity is None:  # the plugin has never worked here, and would only fail again
            return replace(verdict, advice=BY_THE_PROGRAM, action=None)
        return replace(verdict, advice=f"The plugin itself logged this error. {verdict.advice}")
    sign, line = facts.signs[0]
    cause = quoted("log", at, line, sign).logged_by(pod)
    if not sign.blocks_restart:
        fails_to_register = verdict.code == codes.PLUGIN_NOT_REGISTERED and facts.capacity is None
        action = None if fails_to_register and sign.advice and not facts.outlived_kubelet else verdict.action
        return replace(verdict, cause=cause, advice=sign.advice or verdict.advice, action=action)
    verdict = verdict.because(Account(cause=cause))
    if facts.started < stack.ready_since and not sign.restart_loses_all:
        advice = f"Restart the plugin: it started before the driver stack was Ready, at {clock(stack.ready_since)}."
        return replace(verdict, advice=advice, action="restart")
    action = "cordon" if sign.restart_loses_all and facts.allocatable else None
    return replace(verdict, advice=sign.advice or sign.meaning, action=action)


def _once_loaded(facts: ResourceFacts, verdict: Verdict) -> Verdict:
    sources = facts.state.sources
    waits_for_pods = sources.any_in("syncing", ("pods",)) and not _holds_without_all_pods(facts, verdict)
    if waits_for_pods or sources.any_in("syncing", ("events", "daemonsets")):
        return Verdict(
            "unknown",
            "Pods, DaemonSets or Events are still loading, so the cause is not known yet.",
            maintenance=verdict.maintenance,
            brief="loading",
            lacks_data=True,
        )
    return verdict


def _holds_without_all_pods(facts: ResourceFacts, verdict: Verdict) -> bool:
    if verdict.code in _OF_THE_NODE_ALONE and facts.state.sources.covers(PODS_OF_NODE, facts.node.name):
        return True
    if codes.traits_of(verdict.code).needs_all_pods or not (verdict.alarming and facts.pod):
        return False
    # A plugin that has never registered may be waiting for a pod of its stack that is not listed yet.
    has_registered = facts.outlived_kubelet or bool(facts.capacity)
    return has_registered or not any(profile.stack for profile in facts.family)
