"""This module renders one finding in full: its detail, evidence, affected jobs, recent changes and repair steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import quote

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from console.actions.table import ACTIONS
from console.diagnosis.workloads.impact import named, sized
from console.model.findings import Device, Evidence, Finding, Link
from console.session import Session
from console.text.address import Address, addressed
from console.text.phrases import age, clock, count, inert, listing, moment
from console.views.marks import MARKS, Cell, styled
from console.views.theme import Palette

MOST_JOBS = 8
KEYS: dict[str, str] = {verb: f"{action.key} {action.key_hint}" for verb, action in ACTIONS.items()}


def remedy_command(finding: Finding, address: Address) -> str:
    if finding.action is None or not finding.alarming:
        return ""
    nodes = [quote(node) for node in finding.nodes[:5]]
    if finding.action == "probe":
        return addressed(f"devconsole check {' '.join(f'--probe {node}' for node in nodes)}", address)
    resource = (
        f" --resource {quote(finding.resources[0])}" if ACTIONS[finding.action].aims_at in ("plugin", "devices") else ""
    )
    rest = f"  # and {len(finding.nodes) - 5} more" if finding.nodes[5:] else ""
    return addressed(f"devconsole {finding.action} {' '.join(nodes)}{resource}{rest}", address)


def starving(finding: Finding) -> str:
    """Returns sentences that count the finding's Pending or Failed pods and name the affected jobs, or "" if none."""
    starved, jobs = len(finding.starved), [job for job in finding.workloads if job.waiting] or finding.workloads
    pods = f"{count(starved, 'pod')} {'is' if starved == 1 else 'are'} Pending or Failed." if starved else ""
    return f"{pods} Affected: {named(jobs, 2)}.".strip() if jobs else pods


def just_before(finding: Finding) -> str:
    """Returns a sentence about the change most likely to blame (one with an undo, or else the newest), or ""."""
    # The verdict may have told of the kubelet's restart already.
    untold = [each for each in finding.changes if each.undo or f"restarted at {clock(each.at)}" not in finding.detail]
    change = max(untold, key=lambda each: bool(each.undo), default=None)
    return f"At {moment(change.at, finding.since)}, {change.text}." if change else ""


def with_whole_story(session: Session, row: Device) -> Finding | None:
    """Returns the row's finding with the jobs and changes of all its nodes, but this node's own advice and action."""
    own = row.finding
    merged = session.diagnosis.finding(own.id) if own else None
    if not (own and merged and row.node in merged.nodes):
        return own
    return replace(merged, advice=own.advice, action=own.action)


def tree(links: Sequence[Link], indent: str | None = None) -> Iterator[tuple[str, str]]:
    """Yields a pair for each link of a chain, depth first: the tree-drawing prefix and the link's text."""
    for position, link in enumerate(links, 1):
        branch, trunk = ("└ ", "  ") if position == len(links) else ("├ ", "│ ")
        lead, below = ("", "") if indent is None else (indent + branch, indent + trunk)
        yield lead, link.text
        yield from tree(link.waits_for, below)


def hanging(lead: Text, body: Text) -> Table:
    """Returns a grid with a hanging indent: `lead` is on the left, and `body` wraps beside it."""
    grid = Table.grid()
    grid.add_column(width=lead.cell_len, no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(lead, body)
    return grid


def heading(palette: Palette, title: str) -> Text:
    return Text("\n") + styled(palette, Cell(title, "accent"), bold=True)


def evidence_table(palette: Palette, evidence: Iterable[Evidence], now: float) -> Table:
    grid = Table.grid(padding=(0, 2))
    for wraps in (False, False, True):
        grid.add_column(no_wrap=not wraps, overflow="fold")
    for each in evidence:
        when = f"{age(now - each.at)} ago" if each.at else ""
        grid.add_row(*(styled(palette, cell) for cell in (Cell(each.source, "muted"), Cell(when, "muted"), str(each))))
    return grid


def describe(
    palette: Palette, finding: Finding, now: float, next_step: str = "", shorten: Callable[[str], str] = str
) -> Group:
    """Renders a finding's summary, advice, evidence, jobs and nodes. `shorten` abbreviates node names in a text."""
    mark = MARKS[finding.severity]
    since = f" since {moment(finding.since, now)}" if finding.since else ""
    parts: list[RenderableType] = [
        styled(palette, Cell(f"{mark.text} {finding.summary}", mark.role), bold=True),
        styled(palette, Cell(f"{finding.severity} {finding.code}{since}", "muted")),
        styled(palette, f"{shorten(finding.detail)} {just_before(finding)}".rstrip()),
        styled(palette, Cell("Next: ", "accent"), finding.advice, " ", Cell(next_step, "accent")),
    ]
    if finding.chain:
        parts.append(heading(palette, "Chain"))
        parts += [
            hanging(styled(palette, Cell(lead, "muted")), styled(palette, text)) if lead else styled(palette, text)
            for lead, text in tree(finding.chain)
        ]
    elif finding.evidence:
        evidence = (Evidence(each.source, each.at, shorten(str(each))) for each in finding.evidence)
        parts += [heading(palette, "Evidence"), evidence_table(palette, evidence, now)]
    if finding.workloads:
        parts.append(heading(palette, "Jobs"))
        parts += [
            styled(palette, sized(job), Cell(f", {job.waiting:,} Pending or Failed" * bool(job.waiting), "degraded"))
            for job in finding.workloads[:MOST_JOBS]
        ]
        parts += [styled(palette, Cell("and more; -o json lists them", "muted"))] * bool(finding.workloads[MOST_JOBS:])
    # Where there are jobs to name, they say more than a long list of their pods.
    starved = () if finding.workloads and finding.starved[3:] else finding.starved
    for title, names in (("Nodes", finding.nodes[1:] and finding.nodes), ("Pods Pending or Failed", starved)):
        if names:
            parts += [heading(palette, f"{title} ({len(names):,})"), styled(palette, listing(names, 12))]
    return Group(*parts)


def manual_steps(palette: Palette, finding: Finding, address: Address) -> list[Text]:
    """Returns the finding's recent changes and repair steps as whole lines, so that their commands can be copied."""
    lines = [heading(palette, "Changed just before")] if finding.changes else []
    for change in finding.changes:
        lines.append(styled(palette, Cell(f"{moment(change.at, finding.since)} ", "muted"), f"{change.text}."))
        if change.undo:
            lines.append(styled(palette, Cell("   To go back:", "muted")))
            lines.append(styled(palette, Cell(f"   {addressed(change.undo, address)}", "accent")))
    lines += [heading(palette, "Way out")] if finding.steps else []
    for position, step in enumerate(finding.steps, 1):
        lines.append(styled(palette, f"{position}. ", Cell("✔ Done. " if step.done else "", "healthy"), step.text))
        lines += [styled(palette, Cell(f"   {addressed(command, address)}", "accent")) for command in step.commands]
        lines += [styled(palette, Cell("   To undo:", "muted"))] if step.undo else []
        lines += [styled(palette, Cell(f"   {addressed(command, address)}", "muted")) for command in step.undo]
    return lines


def plain(finding: Finding, now: float) -> str:
    """Returns the finding as plain text for a chat or a ticket. Each line is a comment, so a shell runs nothing."""
    lines = [f"[{finding.severity}] {finding.code}: {finding.summary}", finding.detail, f"Next: {finding.advice}"]
    lines += [lead + text for lead, text in tree(finding.chain)]
    lines += [f"- {each.source}{f' {moment(each.at, now)}' if each.at else ''}: {each}" for each in finding.evidence]
    lines += [f"Changed at {moment(each.at, now)}: {each.text}" for each in finding.changes]
    lines += [f"Jobs: {named(finding.workloads, MOST_JOBS)}"] if finding.workloads else []
    lines += [f"Nodes: {listing(finding.nodes, 50)}"] if finding.nodes else []
    lines += [f"{position}. {'Done. ' * step.done}{step.text}" for position, step in enumerate(finding.steps, 1)]
    return inert(lines)
