"""A verdict in parts: the path, and labelled lines. The console, `check`, `why` and a chat all get these."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from console.diagnosis.workloads.impact import named
from console.model.findings import Device, Finding
from console.model.nodes import Node
from console.session import Session
from console.state.upgrades import cordon_of
from console.text.phrases import age, clean, clock, count, in_quotes, moment
from console.views.details.pod import Why
from console.views.history import recurrence
from console.views.path import PathLink, Paths

_VERSION = re.compile(r"\d+\.[\w.+-]*\w")
_SHELL_SAFE = str.maketrans("`$;|&<>()!", "\u2019\uff04,¦+\u2039\u203a[].")


class Part(NamedTuple):
    label: str
    text: str


class Briefing(NamedTuple):
    parts: Sequence[Part]
    path: Sequence[PathLink] = ()
    finding: Finding | None = None
    recurrence: str = ""
    """How often the node has had a fault lately, in a few words, or "" for its first."""


def plainly(text: str) -> Briefing:
    return Briefing([Part("", text)])


def _filled(*parts: tuple[str, Iterable[str]]) -> list[Part]:
    joined = (Part(label, " ".join(filter(None, sentences))) for label, sentences in parts)
    return [part for part in joined if part.text]


def of_finding(
    session: Session, finding: Finding, *, under_its_title: bool = True, row: Device | None = None
) -> Briefing:
    """With `row`, the briefing is about that row's node. Otherwise the finding's witness stands for all its nodes."""
    node = row.node if row else finding.witness or next(iter(finding.nodes), "")
    rows = (each for each in session.diagnosis.devices_on(node) if each.finding and each.finding.id == finding.id)
    row, account = row or next(rows, None), finding.account
    if not (account.text or account.cause) and account.impact:  # what follows is then all that is known
        account = replace(account, text=account.impact[0], impact=account.impact[1:])
    change, versions = _change(finding, session.now()), _VERSION.findall(finding.shared)
    is_the_difference = bool(versions) and all(each in change for each in versions)
    parts = _filled(
        ("Cause", _cause(replace(finding, account=account), under_its_title=under_its_title)),
        ("Changed", [change]),
        ("Differs", ["No working node has that change." if is_the_difference else finding.shared]),
        ("Hits", [_jobs_hit(finding), *account.impact]),
        ("Also", account.notes),
        ("Next", [finding.advice]),
    )
    path = Paths(session).of(row) if row else ()
    return Briefing(parts, path, finding, recurrence(session, node, finding) if finding.alarming else "")


def _cause(finding: Finding, *, under_its_title: bool) -> list[str]:
    account, cause = finding.account, finding.cause
    if cause is None or cause.text.removesuffix(".") in account.text:
        sentences = [account.text]
    elif under_its_title and cause.lead == finding.title:
        sentences = [account.text, f"{in_quotes(cause.text)}.", cause.meaning]
    else:
        sentences = [account.text, replace(cause, lead=cause.lead or f"{cause.object} says", place="").sentence]
    return sentences if any(sentences) else [f"{finding.title}."]


def _change(finding: Finding, now: float) -> str:
    """Tells of the change that is most likely to blame: one that can be undone, or else the newest."""
    untold = [each for each in finding.changes if each.undo or f"restarted at {clock(each.at)}" not in finding.detail]
    change = max(untold, key=lambda each: bool(each.undo), default=None)
    return f"{age(now - change.at)} ago, {change.text}." if change else ""


def _jobs_hit(finding: Finding) -> str:
    waiting = [job for job in finding.workloads if job.waiting]
    if not finding.starved:
        is_untold = any(str(job) not in str(finding.account) for job in finding.workloads[:2])
        return f"{named(finding.workloads, 2)}." if is_untold and finding.alarming else ""
    pods = f"{count(len(finding.starved), 'pod')} Pending or Failed"
    # Without its devices, a job is shown by its name alone.
    return f"{named([replace(job, devices=0) for job in waiting], 2)}: {pods}." if waiting else f"{pods}."


def of_row(session: Session, row: Device) -> Briefing:
    """The row's own account and step, with the jobs and the changes of all the nodes that have the same cause."""
    own, node = row.finding, session.state.get(Node, row.node)
    if own is None:
        briefing = Briefing([Part("State", row.verdict)], Paths(session).of(row))
    else:
        whole = session.diagnosis.finding(own.id)
        if whole is None or row.node not in whole.nodes:
            whole = own
        elif whole.cause and not (own.cause or own.log_read):
            whole = replace(
                whole,
                account=whole.account.with_note(f"That error is of {whole.witness}. This node's log was not fetched."),
            )
        else:
            whole = replace(whole, account=own.account, advice=own.advice, action=own.action)
        briefing = of_finding(session, whole, under_its_title=False, row=row)
    test = session.state.tests_on(row.node).get(row.resource)
    more = _filled(
        ("Tested", [f"{age(session.now() - test.at)} ago by {test.who}: {test}"] if test and test.passed else []),
        ("Cordon", [cordon_note(node, session.now())] if node and node.cordoned else []),
        ("Stale", ["This is the last known state."] * session.diagnosis.held("node")),
    )
    return with_parts(briefing, more)


def of_job(session: Session, why: Why, advice: str = "") -> Briefing:
    """A pod's or a job's own state, and then the fault behind that state. `advice` replaces the usual next step."""
    step, finding = _filled(("Next", [advice or why.advice])), why.finding
    if finding is None or not finding.alarming:
        return Briefing([Part("Cause" if step else "State", why.text), *step])
    behind = of_finding(session, finding, under_its_title=False)
    if finding.traits.about == "pods" or why.reason == "bad-node":
        return behind._replace(parts=[Part("Cause", why.text), *step])
    own = _filled(("Job", [why.text.replace(finding.detail, "").strip()]))
    return behind._replace(parts=[*own, *(part for part in behind.parts if part.label not in ("Hits", "Next")), *step])


def with_parts(briefing: Briefing, more: Iterable[Part]) -> Briefing:
    """Adds parts before the next step, which stays last."""
    return briefing._replace(parts=sorted([*briefing.parts, *more], key=lambda part: part.label == "Next"))


def cordon_note(node: Node, now: float) -> str:
    at = node.cordoned_since
    return f"{f'At {moment(at, now)} the' if at else 'The'} node {cordon_of(node).removesuffix('.')}."


def for_a_chat(session: Session, finding: Finding) -> str:
    """Returns four plain lines. They mention nobody in a chat, and run nothing if they are pasted into a shell."""
    briefing = of_finding(session, finding)
    parts, since = dict(briefing.parts), f" since {moment(finding.since, session.now())}" if finding.since else ""
    again = f", {briefing.recurrence}" if briefing.recurrence else ""
    lines = (
        f"Cluster {session.context}: {finding.summary}, {finding.severity}{since}{again}",
        f"Cause: {parts['Cause']}{f' Changed {changed}' if (changed := parts.get('Changed')) else ''}",
        f"Hits: {parts.get('Hits', 'No job is known to be hit.')}",
        f"Next: {parts.get('Next', 'Nothing.')}",
    )
    return "\n".join(re.sub(r"(?<!\w)@", "\uff20", clean(line).translate(_SHELL_SAFE)) for line in lines)
