"""Judging a plugin's devices after a restart or a rescan, against what the plan saw."""

from collections.abc import Sequence
from typing import NamedTuple

from console.model import codes
from console.model.findings import Device
from console.planning.plan import Task
from console.text.phrases import listing


class Comparison(NamedTuple):
    before: Device | None
    after: Device | None
    wanted: bool
    """Whether the action is meant to mend this resource. The plugin's other resources only have to be no worse."""

    @property
    def is_good(self) -> bool:
        before, after = self.before, self.after
        had = (before.allocatable or 0) if before else 0
        has = (after.allocatable or 0) if after else 0
        if not self.wanted:
            return has >= had or (after is not None and _is_served(after))
        if not (after and has):
            return False
        # The pod's age is all that speaks for a stale configuration, and a scan leaves that as it is.
        if _is_served(after) or (after.finding and after.finding.code == codes.CONFIG_STALE):
            return True
        # Devices that were unhealthy before the plugin was lost are not this action's to mend.
        return not had and after.status == "warning" and has >= ((before and before.was) or 1)

    def __str__(self) -> str:
        row = self.after or self.before
        assert row
        before, after = (each.counts if each else "none" for each in (self.before, self.after))
        if before == after:
            return f"{row.resource}: no change ({before})"
        return f"{row.resource} went from {before} to {after}"


class Recovery:
    """Compares a node's present `rows` with the plan's. `plugin` is the key of the pod that now serves them."""

    def __init__(self, task: Task, rows: Sequence[Device], plugin: str) -> None:
        now = {row.resource: row for row in rows}
        known = {row.resource for row in (*task.devices, *task.siblings)}
        found = [row for row in rows if row.plugin == plugin and row.allocatable and row.resource not in known]
        # A plugin that had never registered had a row under a guessed name, which its real resources replace.
        guessed = [row for row in task.devices if found and row.resource not in now]
        self.comparisons = [
            *(Comparison(row, now.get(row.resource), wanted=True) for row in task.devices if row not in guessed),
            *(Comparison(None, row, wanted=bool(guessed)) for row in found),
            *(Comparison(row, now.get(row.resource), wanted=False) for row in task.siblings),
        ]
        self._rows = [each.after for each in self.comparisons if each.after]

    @property
    def is_back(self) -> bool:
        return all(each.is_good for each in self.comparisons)

    @property
    def lacks_nothing(self) -> bool:
        """Whether every resource is either back, or at zero on purpose."""
        return all(each.is_good or (each.after and _is_retired(each.after)) for each in self.comparisons)

    @property
    def is_renamed(self) -> bool:
        """Whether the resources that are not back have been replaced by another resource of the same plugin."""
        return self.lacks_nothing and any(row.status == "healthy" for row in self._rows)

    @property
    def is_settled(self) -> bool:
        return all(row.status != "settling" for row in self._rows)

    def has_risen(self, baseline: Sequence[Device]) -> bool:
        """Whether every count is above its baseline, which only a new report from the kubelet can do."""
        was = {row.resource: row.allocatable or 0 for row in baseline}
        return all(row.allocatable > was.get(row.resource, 0) for row in self._rows if row.allocatable)

    @property
    def counts(self) -> str:
        told = [each for each in self.comparisons if each.wanted or _changed(each)]
        return f"{listing([str(each) for each in told], 6)}."

    @property
    def verdicts(self) -> list[str]:
        """The verdicts of the plugin's rows that still have an alarm."""
        return list(dict.fromkeys(row.verdict for row in self._rows if row.status in ("critical", "warning")))


def _is_served(row: Device) -> bool:
    """Whether the plugin serves the row. Pods and tests that failed earlier do not count against the new plugin."""
    has_failed_test = row.finding is not None and row.finding.code == codes.TEST_FAILED
    return row.status in ("healthy", "info") or row.only_pods_fail or has_failed_test


def _is_retired(row: Device) -> bool:
    """Whether the resource is at zero on purpose. A loss during somebody's maintenance does not count."""
    return row.status == "info" and not (row.finding and row.finding.code == codes.MAINTENANCE)


def _changed(comparison: Comparison) -> bool:
    before, after = comparison.before, comparison.after
    return not (before and after and before.counts == after.counts)
