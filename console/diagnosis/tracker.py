"""Noticing when findings open, change and close."""

from msgspec.structs import replace

from console.model.findings import Finding
from console.model.observations import FindingChange

QUIET = 10
"""A finding that spreads from node to node is noted at most this often."""
MOST_PODS = 200


class Tracker:
    def __init__(self) -> None:
        self._shown: dict[str, tuple[float, Finding]] = {}

    def changes(self, at: float, findings: list[Finding]) -> list[FindingChange]:
        current = {finding.id: finding for finding in findings}
        changes = [FindingChange("closed", self._shown.pop(gone)[1]) for gone in sorted(self._shown.keys() - current)]
        for identity, finding in current.items():
            noted, old = self._shown.get(identity, (0, None))
            if old is None or (at >= noted + QUIET and _gist(old) != _gist(finding)):
                kept = replace(finding, objects=finding.objects[:MOST_PODS], starved=finding.starved[:MOST_PODS])
                self._shown[identity] = at, kept
                changes.append(FindingChange("changed" if old else "opened", kept))
        return changes


def _gist(finding: Finding) -> object:
    return finding.summary, finding.nodes, finding.advice, {evidence.source for evidence in finding.evidence}
