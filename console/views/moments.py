"""This module turns an entry of the timeline into a line of text."""

from typing import NamedTuple

from console.model.observations import ActionStep, Change, FindingChange, Gap, Moment, Note, Trouble
from console.text.phrases import duration, listing
from console.views.marks import MARKS
from console.views.theme import Role


class Line(NamedTuple):
    at: float
    kind: str
    node: str
    text: str
    role: Role = "text"
    reconstructed: bool = False


def line_of(moment: Moment) -> Line:
    at = moment.at
    match moment.story:
        case Change(text, node, happened):
            return Line(happened or at, "change", node, text, "muted" if happened else "text", bool(happened))
        case FindingChange(change, finding, what):
            role: Role = "healthy" if change == "closed" else MARKS[finding.severity].role
            tail = f" ({what})" if what else ""
            return Line(at, "finding", listing(finding.nodes, 1), f"{change}: {finding.summary}{tail}", role)
        case ActionStep(verb=verb, stage="outcome", outcome=outcome) as step:
            role = "healthy" if outcome == "verified" else "unknown" if outcome == "not-tested" else "failed"
            return Line(at, "action", listing(step.nodes, 1), f"{verb} {outcome}: {step.text}", role)
        case ActionStep(stage=stage) as step:
            text = {"intent": f"{step.actor}: {step.text}", "evidence": f"saved: {step.text}"}.get(stage, step.text)
            return Line(at, "action", listing(step.nodes, 1), text, "accent" if stage == "intent" else "muted")
        case Note(author, text):
            return Line(at, "note", "", f"{author}: {text}", "accent")
        case Gap(since, cause, detail):
            why = "this machine was asleep" if cause == "asleep" else f"nothing could be recorded ({detail})"
            return Line(at, "gap", "", f"For {duration(at - since)}, {why}.", "unknown")
        case Trouble(text):
            return Line(at, "trouble", "", text, "degraded")


def is_landmark(moment: Moment) -> bool:
    """Whether a replay can jump to the moment: a note, an action's start or outcome, or an alarm opening or closing."""
    match moment.story:
        case FindingChange(change, finding):
            return finding.alarming and change != "changed"
        case ActionStep(stage=stage):
            return stage in ("intent", "outcome")
    return isinstance(moment.story, Note)
