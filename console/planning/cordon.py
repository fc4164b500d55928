"""Planning to cordon or uncordon."""

from shlex import join

from msgspec.structs import replace

from console.model.nodes import HANDOVER_ANNOTATION, Handover, Node
from console.planning.facts import Facts, other_automation
from console.planning.hardware import returns_to_service
from console.planning.plan import Permission, Task
from console.text.address import addressed
from console.text.phrases import clock, in_quotes, listing, timestamp


def plan_cordon(facts: Facts, *, cordon: bool, reason: str = "") -> Task:
    node, verb = facts.node, "cordon" if cordon else "uncordon"
    task = Task(node=node.name, node_uid=node.uid, cordoned=node.cordoned, risks=tuple(other_automation(facts)))
    if node.cordoned == cordon and not reason:
        return replace(task, effect=f"The node is already {verb}ed, so nothing changes.")
    task = replace(
        task, commands=(facts.command(verb, node.name),), permissions=(Permission("patch", "nodes", name=node.name),)
    )
    if cordon:
        effect = "The node stays cordoned." if node.cordoned else "Let no new pod be scheduled here. Running pods stay."
        return replace(task, method="cordon", effect=effect, notes=handover_notes(node))
    risks = [*returns_to_service(facts.devices, "returns to service")]
    if drain := facts.drain:
        risks.append(
            f"{drain.by} began draining the node at {drain.at}, and that drain has not been seen to finish. "
            "If the drain is still running, this makes it fail."
        )
    risks += filter(None, (mark.work.uncordon_risk for mark in facts.marks))
    risks += [f"{_earlier(node.handover)}."] if node.handover and node.handover.why else []
    broken = [row.resource for row in facts.devices if row.status in ("critical", "warning")]
    risks += [*task.risks, *([f"Still not healthy: {listing(broken)}."] if broken else [])]
    task = replace(
        task, method="uncordon", effect="Let pods be scheduled here again.", risks=tuple(risks), unread=facts.unread
    )
    return _with_tests(task, facts) if any(row.allocatable for row in facts.devices) else task


def _with_tests(task: Task, facts: Facts) -> Task:
    """Says whether a test has passed since the node's last fault, or else since its cordon."""
    node = facts.node
    since = facts.last_fault or node.cordoned_since
    passes = [test for test in facts.tests.values() if test.passed and test.at >= since]
    task = replace(task, notes=tuple(f"At {clock(test.at)}, {test}" for test in passes))
    if passes and not any(test.fault for test in facts.tests.values()):
        return task
    command = addressed(join(["devconsole", "test", node.name]), facts.address)
    offer = f"No test has passed since the {'fault' if facts.last_fault else 'cordon'}. To run one first: {command}"
    if facts.last_fault:
        return replace(task, risks=(*task.risks, offer), offers_test=True)
    return replace(task, notes=(*task.notes, offer), offers_test=True)


def handover_notes(node: Node) -> tuple[str, ...]:
    """Returns the notes for a plan that writes the cordon's annotation, including any earlier note that it replaces."""
    replaced = (f"{_earlier(node.handover)}. This replaces that note.",) if node.handover else ()
    return f"Your name, the time and any reason go in the annotation {HANDOVER_ANNOTATION}.", *replaced


def _earlier(note: Handover) -> str:
    return f"{note.who} cordoned the node at {timestamp(note.at)}{f': {in_quotes(note.why)}' if note.why else ''}"
