"""Somebody else's work on a node: its losses are expected for a time, and then it is stuck."""

import re
from functools import cached_property

from msgspec.structs import replace

from console.diagnosis.devices.facts.marks import Mark
from console.diagnosis.devices.facts.operators import Operator
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.stack import Stack
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.log_lines import explanation, is_error, mentions, time_of
from console.diagnosis.health.quotes import Quote, log_of, quoted, signed_lines
from console.model import codes
from console.model.findings import Evidence, Maintenance
from console.model.workloads import Pod
from console.text.phrases import duration, listing, timestamp

_REJECTED_EVENT = "&Event{"
"""A controller that cannot record an Event logs the whole Event, with the node's name. That error blocks no work."""


class WorkUnderWay:
    def __init__(self, facts: ResourceFacts, stack: Stack, marks: list[Mark]) -> None:
        """`marks` all belong to one actor, and the first mark decides which work is under way."""
        self._facts, self._stack, self._marks = facts, stack, marks
        self.work = marks[0].work

    @cached_property
    def worker(self) -> Pod | None:
        return next(iter(self._stack.pods_of(self.work.worker)), None) if self.work.worker else None

    @cached_property
    def _worker_lines(self) -> tuple[float, tuple[str, ...]]:
        """When the worker pod's log was read, and the log's lines since this work began."""
        log = log_of(self._facts.state, self.worker) if self.worker else None
        if log is None:
            return 0, ()
        begins = self.work.begins
        starts = [index for index, line in enumerate(log.current) if begins and re.search(begins, line)]
        return log.at, log.current[starts[-1] if starts else 0 :]

    @cached_property
    def since(self) -> float:
        """The time of the work's latest sign of progress, by the cluster's own times, or 0 if there is no sign."""
        facts, work, node = self._facts, self.work, self._facts.node
        events = facts.state.events_about[f"Node {node.name}"]
        seen = facts.state.seen.marked.get(node.name, {})
        times = [time for mark in self._marks for time in (mark.at, seen.get(mark.key, 0))]
        times += [event.at for event in events if event.reason in work.dated_by]
        if work.cordons:
            times.append(node.cordoned_at)
        if work.restarts_worker and self.worker:
            times += [self.worker.created, self.worker.ready_changed if self.worker.ready else 0]
        read_at, lines = self._worker_lines
        if work.begins:
            times += [time_of(line, read_at) for line in lines if re.search(work.begins, line) or is_error(line)][:1]
        # A new plugin pod shows that the work has moved on, but an old one does not show when it began.
        return max(*times, facts.pod.created if facts.pod else 0) if any(times) else 0

    @property
    def is_overdue(self) -> bool:
        facts = self._facts
        since = self.since or max(facts.state.seen.began, facts.node.created)
        return bool(self.work.patience) and not facts.now.before(since + self.work.patience)

    @property
    def is_stuck(self) -> bool:
        if self.work.failed:
            return True
        # An Event is never taken back, so one that has had its time is simply over.
        return not self.work.event and self.is_overdue and self._stack.building is None

    @property
    def is_over(self) -> bool:
        return bool(self.work.event) and self.is_overdue

    @property
    def explains_counts(self) -> bool:
        expect = self.work.expect
        return expect in ("new-counts", "removal") or (expect == "outage" and not self._facts.allocatable)

    @property
    def keeps_pods_away(self) -> bool:
        return self._facts.node.cordoned or bool(self.work.taint) or self.work.expect == "removal"

    @property
    def record(self) -> Maintenance:
        state = "failed" if self.work.failed else "overdue" if self.is_stuck else ""
        return Maintenance(self.work.actor, f"{state}: {self.work.doing}" if state else self.work.doing, self.since)

    @property
    def sentence(self) -> str:
        work, marks = self.work, listing([str(mark) for mark in self._marks])
        if work.idle:
            return f"{work.actor} has left the node in a state that the console does not know ({marks})."
        if work.failed:
            return f"{work.actor} failed while {work.doing} ({marks})."
        since = f"has been {work.doing} since {timestamp(self.since)}" if self.since else f"is {work.doing}"
        return f"{work.actor} {since} ({marks})."

    @property
    def _id(self) -> str:
        return re.sub(r"\W+", "-", self.work.actor.lower().removeprefix("the "))

    @property
    def _actor(self) -> str:
        return self.work.actor.removeprefix("The ")

    def expected(self) -> Verdict:
        work = self.work
        undated = "" if self.since else " The start time is not known."
        limit = (
            f" The work counts as stuck after {duration(work.patience)}." if work.patience and not work.event else ""
        )
        advice = "Check when the work began." if limit and undated else "Nothing to do: let the work finish."
        return Verdict(
            "info",
            f"{self.sentence} Missing devices are normal meanwhile.{undated}",
            code=codes.MAINTENANCE,
            identity=self._id,
            title=f"{work.actor} is {work.doing}",
            advice=advice + limit,
            brief=f"{self._actor}: {work.doing}",
            since=self.since,
            reads=(self.worker,) if self.worker and work.begins else (),
        )

    def stuck(self) -> Verdict:
        work, fault = self.work, self._stack.fault
        overdue = "" if work.failed else f" That should take no more than {duration(work.patience)}."
        verdict = Verdict(
            "warning" if self._facts.allocatable else "critical",
            f"{self.sentence}{overdue}",
            code=codes.MAINTENANCE_STUCK,
            identity=self._id,
            title=f"{work.actor} {'failed while' if work.failed else 'is stuck'} {work.doing}",
            advice=work.advice or f"Find out why {self._actor} has not finished {work.doing}.",
            brief=f"{self._actor} {'failed' if work.failed else 'is stuck'}",
            evidence=[Evidence("nodes", mark.at, f"The node has {mark}.") for mark in self._marks],
            since=self.since,
            reads=(*filter(None, [self.worker]), *self._operator_pods),
        )
        if not (fault and fault.symptom) or work.expect == "removal":
            return self._with_its_error(verdict)
        account = fault.symptom.account(fault.link.title)
        account = replace(account, text=f"{verdict.text} {account.text}".strip())
        advice = f"{fault.advice} {work.advice}".strip() if work.failed else fault.advice
        return replace(verdict.blaming(fault.symptom, account), advice=advice)

    @cached_property
    def _operator_pods(self) -> list[Pod]:
        operator = Operator(self._facts.state, self._marks[0].profile, self._facts.family, self._facts.now)
        return [pod for pod in operator.pods if pod.ready][:2]

    def _operators_error(self) -> tuple[Quote, str] | None:
        """Returns the operator's last error about this node. An error that also names a pod on the node comes first."""
        facts = self._facts
        for pod in self._operator_pods:
            if (log := log_of(facts.state, pod)) is None:
                continue
            errors = [line for line in log.current if is_error(line) and _REJECTED_EVENT not in line]
            errors = [line for line in errors if mentions(line, facts.node.name)]
            named = (
                [each.name for each in facts.node_facts.pods if mentions(line, each.name)] for line in errors[::-1]
            )
            blocking = next(filter(None, named), list[str]())
            about_them = [line for line in log.current if any(mentions(line, name) for name in blocking)]
            if lines := about_them or errors[-1:]:
                sign, line = next(iter(signed_lines(lines, facts.family)), (None, explanation(lines) or lines[-1]))
                return quoted("log", log.at, line, sign), f"Pod {pod.key}"
        return None

    def _with_its_error(self, verdict: Verdict) -> Verdict:
        quote, origin = self._error()
        if quote is None:
            return verdict
        known = quote.sign.advice if quote.sign else ""
        return replace(
            verdict,
            cause=quote.cause(origin, f"{origin} says"),
            advice=f"{known} {self.work.advice * self.work.failed}".strip() if known else verdict.advice,
            evidence=[*verdict.evidence, quote.evidence],
        )

    def _error(self) -> tuple[Quote | None, str]:
        """Returns the error that stopped the work, and the object that reported the error."""
        facts, (read_at, lines) = self._facts, self._worker_lines
        if self.worker:
            errors = [line for line in lines if is_error(line)]
            known = [quoted("log", read_at, line, sign) for sign, line in signed_lines(lines, facts.family)]
            if quote := next(iter(known), quoted("log", read_at, explanation(errors)) if errors else None):
                return quote, f"Pod {self.worker.key}"
        if logged := self._operators_error():
            return logged
        node = facts.node
        events = facts.state.events_about[f"Node {node.name}"]
        ours = [each for each in events if each.reason in self.work.dated_by or "Drain" in each.reason]
        if failed := [each for each in ours if explanation([f"{each.reason} {each.message}"])]:
            event = max(failed, key=lambda each: each.at)
            return quoted("events", event.at, event.message), f"Node {node.name}"
        domain = self._marks[0].key.partition("/")[0]
        if reason := node.annotations.get(f"{domain}/reason"):
            return quoted("nodes", 0, reason), f"Node {node.name}"
        if (sriov := facts.node_facts.sriov) and sriov.error and facts.profile.serves_vfs:
            return quoted("sriovnetworknodestates", 0, sriov.error), f"SriovNetworkNodeState {node.name}"
        return None, ""


def work_under_way(facts: ResourceFacts, stack: Stack) -> WorkUnderWay | None:
    """The work that affects this resource. A vendor's work affects other vendors' devices only if the node is down."""
    node_down = facts.node.ready is False
    marks = [
        mark
        for mark in facts.node_facts.marks
        if mark.profile in facts.family or (node_down and mark.work.expect != "nothing" and not mark.work.failed)
    ]
    for actor in dict.fromkeys(mark.work.actor for mark in marks):
        own = list({mark.key: mark for mark in reversed(marks) if mark.work.actor == actor}.values())
        work = WorkUnderWay(facts, stack, sorted(own, key=marks.index))
        if not work.is_over:
            return work
    return None
