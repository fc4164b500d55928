"""The walk that gives each row its verdict, for device plugins and DRA drivers alike.

Is somebody else at work on the node? Is something beneath the plugin broken, or still starting? Only then is the
plugin to blame, and its log may yet say why. What is known about the hardware is added last, and outranks them all.
"""

from collections.abc import Callable

from msgspec.structs import replace

from console.diagnosis.devices.failure import LONGEST_BACKOFF, quoted
from console.diagnosis.devices.hardware_fault import with_hardware
from console.diagnosis.devices.maintenance import WorkUnderWay, work_under_way
from console.diagnosis.devices.resource_facts import ResourceFacts
from console.diagnosis.devices.stack import Stack
from console.diagnosis.devices.stack_down import link_down, sync_failed, with_suspect
from console.diagnosis.devices.verdict import Verdict
from console.model import codes
from console.state.sources import PODS_OF_NODE
from console.text import clock, in_quotes

REGISTER_AFTER_STACK = 60
_OF_THE_PLUGIN = (codes.PLUGIN_DOWN, codes.PLUGIN_NOT_REGISTERED)
_OF_THE_NODE_ALONE = (codes.DRIVER_STACK_DOWN, codes.HARDWARE_FAULT)
_EXPLAINED_BY_LOG = (
    codes.PLUGIN_NOT_REGISTERED,
    codes.DEVICES_UNHEALTHY,
    codes.DEVICES_UNDISCOVERED,
    codes.DEVICES_LOST,
)


def walk(subject: ResourceFacts, judge_plugin: Callable[[], Verdict]) -> Verdict:
    stack = Stack(subject)
    work = work_under_way(subject, stack) if subject.site.marks else None
    verdict = judge_plugin()
    # "info" is a zero that is meant, or a node without the hardware: neither has anything to lose.
    if verdict.status != "info" and subject.node.ready is not False:
        verdict = _beneath(subject, stack, verdict)
    if work:
        verdict = replace(_during(subject, stack, work, verdict), maintenance=work.record)
    verdict = with_hardware(subject, verdict)
    return verdict if verdict.status == "healthy" else _once_loaded(subject, verdict)


def _during(subject: ResourceFacts, stack: Stack, work: WorkUnderWay, verdict: Verdict) -> Verdict:
    if verdict.status == "info":
        return verdict
    lacks = verdict.status != "healthy"
    # Work that has not begun has stopped nothing, and no work makes a GPU fall off the bus.
    is_own_fault = _has_lost_a_device(subject) or (work.work.queued and verdict.code in _OF_THE_PLUGIN)
    explained = (
        lacks
        and not is_own_fault
        and (work.explains_counts or (subject.node.ready is False and work.work.expect != "nothing"))
    )
    if work.is_stuck:
        # A mark that was left behind on a node that works and takes pods harms nobody.
        if explained or (not verdict.alarming and (work.work.failed or work.keeps_pods_away)):
            return work.stuck()
    elif explained and (work.work.expect == "removal" or not (stack.fault and stack.fault.link.builds)):
        return work.expected()
    return replace(verdict, text=f"{verdict.text} {work.sentence}")


def _beneath(subject: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict:
    if verdict.code in _EXPLAINED_BY_LOG and subject.allocatable and _has_lost_a_device(subject):
        return _explained(subject, stack, verdict)
    fault = stack.fault
    # Unhealthy or missing devices can fail a validator, and are then the better lead.
    if fault and (fault.link.builds or not (subject.allocatable and verdict.alarming)):
        return link_down(subject, fault, verdict)
    if subject.site.sriov and (failed := sync_failed(subject, stack, verdict)):
        return failed
    if verdict.status == "healthy" and not stack.building:
        return verdict
    if waiting := _waiting_for_stack(subject, stack, verdict):
        return waiting
    if verdict.code in _EXPLAINED_BY_LOG and subject.started:
        verdict = _explained(subject, stack, verdict)
    return verdict if stack.is_known or subject.allocatable else with_suspect(subject, verdict)


def _waiting_for_stack(subject: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict | None:
    if subject.failure and subject.failure.kind == "pull":
        return None  # no driver will mend the plugin's image
    if (starting := stack.starting) and (stack.building or not subject.allocatable):
        link, pod = starting.link, starting.pod
        text = f"{link.title} is starting ({pod.name}). It should be Ready by {clock(starting.until)}."
        return Verdict("settling", text, reads=() if pod.held_by else (pod,), brief=f"{link.name} is starting")
    grace = REGISTER_AFTER_STACK if subject.started else LONGEST_BACKOFF
    if verdict.alarming and not subject.allocatable and subject.now.before(stack.ready_since + grace):
        text = f"The driver stack became Ready at {clock(stack.ready_since)}. Waiting for the plugin."
        return Verdict("settling", text, brief="waiting for devices")
    return None


def _has_lost_a_device(subject: ResourceFacts) -> bool:
    return bool(subject.started) and any(sign.restart_loses_all for sign, _ in subject.signs)


def _explained(subject: ResourceFacts, stack: Stack, verdict: Verdict) -> Verdict:
    """The next step follows from what a running plugin has logged, and not from the finding's code."""
    pod, at = subject.pod, subject.log.at if subject.log else 0
    assert pod
    if not subject.signs:
        if subject.allocatable or not subject.complaint:
            return verdict
        quote = quoted("log", at, subject.complaint)
        return replace(
            verdict,
            text=f"{verdict.text} {pod.name} logs: {in_quotes(quote.text)}.",
            advice=f"Start from that error. {verdict.advice}",
            evidence=[*verdict.evidence, quote.evidence],
            said=quote.cause(pod),
        )
    sign, line = subject.signs[0]
    quote = quoted("log", at, line, sign)
    told = f"{pod.name} logs: {in_quotes(quote.text)}. {sign.meaning}"
    verdict = replace(verdict, said=quote.cause(pod))
    if not sign.blocks_restart:
        return replace(verdict, text=f"{verdict.text} {told}", advice=sign.advice or verdict.advice)
    if subject.started < stack.ready_since and not sign.restart_loses_all:
        advice = f"Restart the plugin: it started before the driver stack was Ready, at {clock(stack.ready_since)}."
        return replace(verdict, text=f"{told} {verdict.text}", advice=advice, action="restart")
    action = "cordon" if sign.restart_loses_all and subject.allocatable else None
    return replace(verdict, text=f"{told} {verdict.text}", advice=sign.advice or sign.meaning, action=action)


def _once_loaded(subject: ResourceFacts, verdict: Verdict) -> Verdict:
    sources = subject.state.sources
    # A plugin that has never started, or has never registered, may be waiting for a pod that is not listed yet.
    stands_alone = subject.outlived_kubelet or subject.capacity or not any(each.stack for each in subject.family)
    early = not codes.traits_of(verdict.code).needs_all_pods and verdict.alarming and subject.pod and stands_alone
    early = early or (verdict.code in _OF_THE_NODE_ALONE and sources.covers(PODS_OF_NODE, subject.node.name))
    if sources.any_in("syncing", ("events", "daemonsets")) or (sources.any_in("syncing", ("pods",)) and not early):
        return Verdict(
            "unknown",
            "Pods, DaemonSets or Events are still loading, so the cause is not known yet.",
            maintenance=verdict.maintenance,
            brief="loading",
            lacks_data=True,
        )
    return verdict
