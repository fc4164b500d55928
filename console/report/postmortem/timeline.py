"""This module builds the postmortem's timeline, and merges the same event on many nodes into one row."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from console.model.observations import ActionStep, FindingChange, Moment
from console.views.moments import Line, line_of

TOGETHER = 60
MOST_ROWS = 150
_POD_SUFFIX = re.compile(r"(?<=\w)-[bcdfghjklmnpqrstvwxz2-9]{5}(?= |$)")


@dataclass
class Row:
    line: Line
    until: float
    nodes: dict[str, None] = field(default_factory=dict)
    """The keys are the names of the row's nodes, in order of appearance. The dict serves as an ordered set."""
    times: int = 1
    is_update: bool = False
    """Whether the row only says that an open finding has changed."""

    @property
    def text(self) -> str:
        return _POD_SUFFIX.sub("-*", self.line.text) if self.times > 1 else self.line.text


def rows_of(timeline: Iterable[Moment]) -> list[Row]:
    rows: list[Row] = []
    latest: dict[tuple[str, str, bool], Row] = {}
    lines = [(line_of(moment), moment.story) for moment in timeline if _is_told(moment)]
    for line, story in sorted(lines, key=lambda pair: pair[0].at):
        alike = line.kind, _POD_SUFFIX.sub("", line.text), line.reconstructed
        repeats = line.kind == "change" or (isinstance(story, ActionStep) and story.stage == "outcome")
        row = latest.get(alike) if repeats else None
        if row and line.at <= row.until + TOGETHER:
            row.until, row.times = line.at, row.times + 1
        else:
            row = latest[alike] = Row(line, line.at)
            rows.append(row)
        match story:
            case FindingChange(change, finding):
                row.is_update = change == "changed"
                row.nodes |= dict.fromkeys(finding.nodes)
            case ActionStep(nodes=nodes):
                row.nodes |= dict.fromkeys(nodes)
            case _ if line.node:
                row.nodes[line.node] = None
    return rows


def _is_told(moment: Moment) -> bool:
    match moment.story:
        case FindingChange(finding=finding):
            return finding.alarming
        case ActionStep(stage=stage):
            return stage in ("intent", "outcome")
    return True


def abridged(rows: list[Row], affected: Collection[str], most: int) -> list[Row]:
    """Keeps `most` rows, in time order. Changes on unaffected nodes are dropped first, and notes and actions last."""

    def worth(row: Row) -> tuple[bool, bool, bool, bool]:
        kind = row.line.kind
        routine = kind in ("change", "trouble") or row.is_update
        return kind == "note", kind == "action", not routine, any(node in affected for node in row.nodes)

    return sorted(sorted(rows, key=worth, reverse=True)[:most], key=lambda row: row.line.at)
