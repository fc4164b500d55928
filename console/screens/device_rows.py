"""Which rows the first screen has, and in what order."""

from collections import defaultdict
from collections.abc import Sequence

from console.diagnosis.engine import Diagnosis
from console.model.findings import WORST_FIRST, Device, Finding

Key = tuple[str, str]
"""The key of a row: a node and a resource. A finding without a device row has "" and the finding's id."""


class DeviceRows:
    def __init__(self) -> None:
        self.alike: dict[Key, list[str]] = {}
        """For a row that stands for several resources with the same fault, the names of the other resources."""
        self.findings: dict[Key, Finding] = {}
        self._by_name: Sequence[Key] = ()
        self._on_rows: set[str] = set()

    def has(self, finding: Finding) -> bool:
        """Whether the finding has a row of its own, or is told by a device's row."""
        return finding.id in self._on_rows or ("", finding.id) in self.findings

    def arrange(self, diagnosis: Diagnosis) -> list[Key]:
        """Returns the keys of the rows, worst first, with the rows of one cause together."""
        rows, findings = diagnosis.devices, diagnosis.findings()
        # Starting from the last order makes the sort nearly free.
        kept = [key for key in self._by_name if key in rows]
        self._by_name = sorted([*kept, *rows.keys() - kept]) if len(kept) < len(rows) else kept
        healthy, unjudged, others = [], [], defaultdict[object, list[Device]](list)
        for key in self._by_name:
            if (row := rows[key]).status == "healthy":
                healthy.append(key)
            elif row.status == "unknown" and row.allocatable and row.allocatable == row.capacity:
                unjudged.append(key)  # while pods load, that is nearly every row
            else:
                others[row.node, row.cause_key].append(row)
        leads = self._fold(list(others.values()))
        place = {finding.id: index for index, finding in enumerate(findings)}
        leads.sort(key=lambda row: (WORST_FIRST[row.status], place.get(row.finding.id, 0) if row.finding else 0))
        self._on_rows = {row.finding.id for row in leads if row.finding}
        worst = WORST_FIRST[leads[0].status if leads else "healthy"]
        self.findings = {
            ("", each.id): each
            for each in findings
            if each.alarming and not each.traits.has_device_row and WORST_FIRST[each.severity] < worst
        }
        return [
            *self.findings,
            *(row.key for row in leads if row.status != "info"),
            *unjudged,
            *healthy,
            *(row.key for row in leads if row.status == "info"),
        ]

    def _fold(self, groups: list[list[Device]]) -> list[Device]:
        """Returns one row for each group of resources with the same fault: the row whose resource is most in use."""
        leads = [max(group, key=lambda row: row.in_use or 0) for group in groups]
        self.alike = {
            lead.key: [row.resource for row in group if row is not lead]
            for lead, group in zip(leads, groups, strict=True)
            if len(group) > 1
        }
        return leads
