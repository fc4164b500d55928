"""This module renders one finding in full: its detail, evidence, affected jobs, recent changes and repair steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import quote

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from console.actions.table import ACTIONS
from console.diagnosis.workloads.impact import named, sized
from console.model.findings import Evidence, Finding, Link
from console.text.address import Address, addressed
from console.text.phrases import age, inert, listing, moment
from console.views.briefing import Briefing, Part
from console.views.labelled import MARGIN, labelled_lines
from console.views.marks import MARKS, Cell, styled
from console.views.theme import Palette, Role

MOST_JOBS = 8
LONGEST_STEP = 1500
"""A step whose commands have more characters than this is shown without them."""
KEYS: dict[str, str] = {verb: f"{action.key} {action.key_hint}" for verb, action in ACTIONS.items()}


def remedy_command(finding: Finding, address: Address) -> str:
    if finding.action is None or not finding.alarming:
        return ""
    nodes = [quote(node) for node in finding.nodes[:5]]
    if finding.action == "probe":
        return addressed(f"devconsole check {' '.join(f'--probe {node}' for node in nodes)}", address)
    needs_one = ACTIONS[finding.action].aims_at in ("plugin", "devices")
    resource = "".join(f" --resource {quote(each)}" for each in finding.resources[:1] if needs_one)
    rest = f"  # and {len(finding.nodes) - 5} more" if finding.nodes[5:] else ""
    return addressed(f"devconsole {finding.action} {' '.join(nodes)}{resource}{rest}", address)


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


def evidence_lines(palette: Palette, evidence: Iterable[Evidence], width: int) -> list[Text]:
    return labelled_lines(
        palette, [Part(each.source.rpartition("-")[2][: MARGIN - 1], str(each)) for each in evidence], width
    )


def title_lines(palette: Palette, briefing: Briefing, now: float) -> list[Text]:
    finding = briefing.finding
    assert finding
    mark, since = MARKS[finding.severity], f" since {moment(finding.since, now)}" if finding.since else ""
    return [
        styled(palette, Cell(f"{mark.text} {finding.summary}", mark.role), bold=True),
        styled(
            palette,
            Cell(f"{finding.severity} {finding.code}{since}", "muted"),
            Cell(briefing.recurrence and f", {briefing.recurrence}", "degraded"),
        ),
    ]


def _without_the_cause(finding: Finding, text: str) -> str:
    quote = finding.cause.text.removesuffix(".") if finding.cause else ""
    return text.replace(quote, "the error above") if len(quote) > len("the error above") else text


def new_evidence(finding: Finding) -> list[Evidence]:
    """Returns the evidence that the verdict has not given already. Other nodes' copies of a line are left out."""
    told, found = str(finding.account), dict[str, Evidence]()
    for each in sorted(finding.evidence, key=lambda each: each.node not in ("", finding.witness)):
        is_told = each.text.removesuffix(".") in told or (
            finding.cause and each.text.removesuffix(".") in finding.cause.text
        )
        is_of_another = each.node not in ("", finding.witness)
        if not (is_told or (is_of_another and each.source != "log")):
            text = _without_the_cause(finding, each.text)
            found.setdefault(text, replace(each, text=text, node=each.node * is_of_another))
    return list(found.values())


def job_lines(palette: Palette, finding: Finding) -> list[Text]:
    lines = [
        styled(palette, sized(job), Cell(f", {job.waiting:,} Pending or Failed" * bool(job.waiting), "degraded"))
        for job in finding.workloads[:MOST_JOBS]
    ]
    return lines + [styled(palette, Cell("and more; -o json lists them", "muted"))] * bool(
        finding.workloads[MOST_JOBS:]
    )


def particulars(palette: Palette, finding: Finding, now: float, shorten: Callable[[str], str] = str) -> Group:
    """Renders what a briefing leaves out: the chain or the evidence, and long lists of jobs and nodes."""
    parts: list[RenderableType] = []
    if finding.chain:
        parts.append(heading(palette, "Chain"))
        links = ((lead, styled(palette, _without_the_cause(finding, text))) for lead, text in tree(finding.chain))
        parts += [hanging(styled(palette, Cell(lead, "muted")), text) if lead else text for lead, text in links]
    elif evidence := new_evidence(finding):
        shown = (Evidence(each.source, each.at, shorten(str(each))) for each in evidence)
        title = f"Evidence from {shorten(finding.witness)}" if finding.details else "Evidence"
        parts += [heading(palette, title), evidence_table(palette, shown, now)]
    if finding.workloads[2:]:
        parts += [heading(palette, "Jobs"), *job_lines(palette, finding)]
    starved = () if finding.workloads else finding.starved
    for title, names in (("Nodes", finding.nodes[1:] and finding.nodes), ("Pods Pending or Failed", starved)):
        if names:
            parts += [heading(palette, f"{title} ({len(names):,})"), styled(palette, listing(names, 12))]
    return Group(*parts)


def manual_steps(palette: Palette, finding: Finding, address: Address) -> list[Text]:
    """Returns the finding's changes and repair steps as whole lines, so that their commands can be copied."""

    def commands(texts: Sequence[str], role: Role) -> list[Text]:
        return [styled(palette, Cell(f"   {addressed(command, address)}", role)) for command in texts]

    # The briefing has told of a single change.
    lines = [heading(palette, "Changed just before")] if finding.changes[1:] else []
    for change in finding.changes:
        if finding.changes[1:]:
            lines.append(styled(palette, Cell(f"{moment(change.at, finding.since)} ", "muted"), f"{change.text}."))
        if change.undo:
            lines += [styled(palette, Cell("   To go back:", "muted")), *commands([change.undo], "accent")]
    lines += [heading(palette, "Way out")] if finding.steps else []
    for position, step in enumerate(finding.steps, 1):
        lines.append(styled(palette, f"{position}. ", Cell("✔ Done. " if step.done else "", "healthy"), step.text))
        if sum(map(len, (*step.commands, *step.undo))) > LONGEST_STEP:
            lines.append(
                styled(palette, Cell("   The commands are long. C in the console, or -o json, has them.", "muted"))
            )
        else:
            undo = [styled(palette, Cell("   To undo:", "muted")), *commands(step.undo, "muted")] if step.undo else []
            lines += [*commands(step.commands, "accent"), *undo]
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
