"""Noticing when findings open, change and close."""

from collections.abc import Iterator

from msgspec.structs import replace

from console.diagnosis.engine import Diagnosis
from console.model import codes
from console.model.findings import Finding
from console.model.observations import FindingChange
from console.text.phrases import in_quotes, listing

QUIET = 10
"""A finding that spreads from node to node is noted at most this often."""
MOST_PODS = 200


class Tracker:
    def __init__(self) -> None:
        self._shown: dict[str, tuple[float, Finding]] = {}

    def is_open(self, identity: str) -> bool:
        return identity in self._shown

    def changes(self, at: float, diagnosis: Diagnosis) -> list[FindingChange]:
        """The findings that opened, changed or closed since the last call. An alarm that turns into info has closed."""
        current = {finding.id: finding for finding in diagnosis.findings()}
        changes = []
        for identity, (_, old) in sorted(self._shown.items()):
            new = current.get(identity)
            if new is None or (old.alarming and not new.alarming):
                if _in_doubt(old, diagnosis):
                    current.pop(identity, None)
                else:
                    changes.append(FindingChange("closed", self._shown.pop(identity)[1]))
        for identity, finding in current.items():
            noted, shown = self._shown.get(identity, (0, None))
            opened = shown is None or shown.alarming != finding.alarming
            if (
                shown is None
                or shown.severity != finding.severity
                or _has_first_victims(shown, finding)
                or (at >= noted + QUIET and _gist(shown) != _gist(finding))
            ):
                kept = _as_recorded(finding)
                self._shown[identity] = at, kept
                changes.append(
                    FindingChange("changed", kept, _what_changed(shown, finding))
                    if shown and not opened
                    else FindingChange("opened", kept)
                )
        return changes


def _as_recorded(finding: Finding) -> Finding:
    return replace(
        finding,
        objects=finding.objects[:MOST_PODS],
        starved=finding.starved[:MOST_PODS],
        shown_summary=finding.summary,
        shown_detail=finding.detail,
        shown_cause=finding.cause,
    )


def _in_doubt(finding: Finding, diagnosis: Diagnosis) -> bool:
    """Whether a vanished finding may still hold, because a restart or a deletion is under way, or the view was lost."""
    if finding.traits.about == "operator":
        return any(each.state == "deleting" and each.key in finding.objects for each in diagnosis.components())
    if finding.traits.about == "election":
        return diagnosis.lost_sight
    rows = (row for node in finding.nodes for row in diagnosis.devices_on(node) if row.resource in finding.resources)
    return any(row.status == "settling" or (row.status == "unknown" and diagnosis.lost_sight) for row in rows)


def _has_first_victims(old: Finding, new: Finding) -> bool:
    """Whether pods have just begun to wait because of the finding, which a quick fix would otherwise hide."""
    had, has = (any(job.waiting for job in finding.workloads) for finding in (old, new))
    return new.traits.has_device_row and has and not had


def _gist(finding: Finding) -> object:
    is_routine = finding.code in (codes.JOB_BLOCKED, codes.JOBS_CRASHING) and not finding.alarming
    if is_routine or finding.code == codes.PODS_WAITING:  # a queue moves all day long
        return None
    return (
        finding.summary,
        finding.nodes,
        finding.advice,
        finding.cause,
        [each.health for each in finding.physical],
        _waiting_jobs(finding),
        [step.done for step in finding.steps],
        {evidence.source for evidence in finding.evidence},
        finding.changes,
    )


def _what_changed(old: Finding, new: Finding) -> str:
    return "; ".join(_news(old, new)) or _lesser_change(old, new)


def _news(old: Finding, new: Finding) -> Iterator[str]:
    if old.severity != new.severity:
        yield f"{old.severity} became {new.severity}"
    if came := sorted(set(new.nodes) - set(old.nodes)):
        yield f"now also on {listing(came, 2)}"
    if went := sorted(set(old.nodes) - set(new.nodes)):
        yield f"no longer on {listing(went, 2)}"
    if new.cause and new.cause != old.cause:
        yield f"{new.cause.object} says {in_quotes(new.cause.text)}"
    if jobs := sorted(_waiting_jobs(new) - _waiting_jobs(old)):
        yield f"pods of {listing(jobs, 2)} now wait"
    if done := [str(number) for number, step in enumerate(new.steps, 1) if step.done and step not in old.steps]:
        yield f"step {listing(done)} is done"
    known = {each.text for each in old.changes}
    if suspects := [each.text for each in new.changes if each.text not in known]:
        yield f"just before, {suspects[0]}"


def _lesser_change(old: Finding, new: Finding) -> str:
    if old.summary != new.summary:
        return f"it was {in_quotes(old.summary)}"
    if old.advice != new.advice:
        return f"the advice is now {in_quotes(new.advice)}"
    if old.physical != new.physical:
        return "a device's health is different"
    if sources := {each.source for each in new.evidence} - {each.source for each in old.evidence}:
        return f"new evidence from {listing(sorted(sources))}"
    return "some evidence no longer holds"


def _waiting_jobs(finding: Finding) -> set[str]:
    return {str(job) for job in finding.workloads if job.waiting}
