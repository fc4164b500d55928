"""Noticing when findings open, change and close."""

from msgspec.structs import replace

from console.diagnosis.engine import Diagnosis
from console.model.findings import Finding
from console.model.observations import FindingChange

QUIET = 10
"""A finding that spreads from node to node is noted at most this often."""
MOST_PODS = 200


class Tracker:
    def __init__(self) -> None:
        self._shown: dict[str, tuple[float, Finding]] = {}

    def changes(self, at: float, diagnosis: Diagnosis) -> list[FindingChange]:
        current = {finding.id: finding for finding in diagnosis.findings()}
        gone = [key for key in sorted(self._shown.keys() - current) if not _in_doubt(self._shown[key][1], diagnosis)]
        changes = [FindingChange("closed", self._shown.pop(key)[1]) for key in gone]
        for identity, finding in current.items():
            noted, old = self._shown.get(identity, (0, None))
            if old is None or (at >= noted + QUIET and _gist(old) != _gist(finding)):
                kept = replace(finding, objects=finding.objects[:MOST_PODS], starved=finding.starved[:MOST_PODS])
                self._shown[identity] = at, kept
                changes.append(FindingChange("changed" if old else "opened", kept))
        return changes


def _in_doubt(finding: Finding, diagnosis: Diagnosis) -> bool:
    """A plugin that is restarting is not yet mended. Closing now would date the recovery too early."""
    rows = (row for node in finding.nodes for row in diagnosis.devices_on(node))
    return any(row.status == "settling" and row.resource in finding.resources for row in rows)


def _gist(finding: Finding) -> object:
    return finding.summary, finding.nodes, finding.advice, {evidence.source for evidence in finding.evidence}
