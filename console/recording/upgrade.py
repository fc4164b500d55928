"""Giving the records of earlier releases the fields that those releases only had inside sentences."""

import re

from msgspec.structs import replace

from console.model.findings import Account, Evidence, Finding, NodeDetail
from console.model.observations import ActionStep, Change, FindingChange
from console.recording.format import Entry

_REMOVAL = re.compile(r"(?:Evicted|Deleted) (\S+/\S+)\.")
_OBJECT = re.compile(r"[A-Z]\w+ [^\s:]+/[^\s:]+")


def upgraded(entry: Entry) -> Entry:
    if type(entry.record) not in (FindingChange, ActionStep, Change):
        return entry
    match record := entry.record:
        case FindingChange(finding=Finding(title="")):
            return Entry(entry.at, replace(record, finding=_with_parts(record.finding)))
        case ActionStep(stage="progress", pod="") if removal := _REMOVAL.fullmatch(record.text):
            return Entry(entry.at, replace(record, pod=removal[1]))
        case Change(node="", about="") if about := _OBJECT.match(record.text):
            return Entry(entry.at, replace(record, about=about[0]))
    return entry


def _with_parts(old: Finding) -> Finding:
    """Returns an earlier release's finding with the title, account and node fields taken out of its sentences."""
    node, _, text = old.shown_detail.partition(": ")
    by_node = len(old.nodes) > 1 and node in old.nodes
    account = Account((text if by_node else old.shown_detail).removesuffix(old.shared).strip(), old.shown_cause)
    return replace(
        old,
        title=old.shown_summary.removesuffix(old.summary),  # without a title, the summary is only the place
        account=account,
        witness=node if by_node else old.witness or "".join(old.nodes[:1]),
        details=(NodeDetail(node, old.severity, account, old.advice),) if by_node else (),
        evidence=tuple(_with_node(each, old.nodes) for each in old.evidence) if by_node else old.evidence,
    )


def _with_node(old: Evidence, nodes: tuple[str, ...]) -> Evidence:
    node, _, text = old.text.partition(": ")
    return replace(old, node=node, text=text) if node in nodes else old
