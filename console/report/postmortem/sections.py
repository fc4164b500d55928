"""This module builds each section's content for both Markdown and HTML. A list that is cut short says so."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from shlex import quote
from typing import NamedTuple

from console.diagnosis.workloads.impact import MOST_WORKLOADS
from console.model.findings import Finding, Link
from console.model.hardware import PhysicalDevice
from console.report.postmortem import prose
from console.report.postmortem.chapters import Chapter, Postmortem
from console.report.postmortem.episodes import Action
from console.report.postmortem.incident import Incident, JobImpact, Series
from console.report.postmortem.timeline import Row, abridged
from console.text.phrases import count, in_quotes, listing, moment

MOST_INCIDENTS = 12
"""At most this many incidents are described in full. The overview table lists four times as many."""
MOST_JOBS = MOST_OPEN = MOST_EVIDENCE = 6
MOST_DEVICES = 8
MOST_FINDINGS = MOST_CHANGES = 5


class Table(NamedTuple):
    titles: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[int] = ()
    """The indexes of the numeric columns, which are aligned to the right."""


def rest(items: Collection[object], shown: int, noun: str) -> list[str]:
    return [f"The JSON report has {count(len(items) - shown, f'more {noun}')}."] if len(items) > shown else []


def heading(postmortem: Postmortem) -> str:
    chapters = postmortem.chapters
    if len(chapters) > 1:
        return f"{count(len(chapters), 'incident')} in {postmortem.total.header.context}"
    return chapters[0].title if chapters else prose.title(postmortem.total)


def extent(postmortem: Postmortem) -> str:
    """Returns a sentence that says which incidents the report covers, or "" if the report covers them all."""
    if len(postmortem.chapters) == postmortem.in_recording:
        return ""
    numbers = [str(chapter.number) for chapter in postmortem.chapters]
    which = f"incident{'s' * (len(numbers) > 1)} {listing(numbers, MOST_INCIDENTS)}"
    return f"This report covers {which} of the {postmortem.in_recording:,} in the recording."


def worst(chapters: Sequence[Chapter], most: int) -> list[Chapter]:
    """Returns the `most` worst incidents, in the order in which they happened."""
    ranked = sorted(chapters, key=lambda each: (each.severity, each.times.recovered is not None, -len(each.nodes)))
    return sorted(ranked[:most], key=lambda each: each.number)


def overview(chapters: Sequence[Chapter]) -> Table:
    def row(chapter: Chapter) -> list[str]:
        began, _, _, recovered = milestones(chapter)
        took = prose.as_printed(chapter.times).to_recover
        lasted = "" if took is None else prose.short(took)
        return [str(chapter.number), chapter.severity, began.at, recovered.at, lasted, chapter.title]

    rows = [row(chapter) for chapter in worst(chapters, 4 * MOST_INCIDENTS)]
    return Table(("No.", "Severity", "Began", "Recovered", "Lasted", "Cause"), rows, {0, 4})


def untold(chapters: Sequence[Chapter]) -> str:
    if len(chapters) <= MOST_INCIDENTS:
        return "To get one incident with all its detail, run the report again with --finding and an id from below."
    listed = min(len(chapters), 4 * MOST_INCIDENTS)
    return (
        f"The table has {listed} of the {len(chapters):,} incidents, and the {MOST_INCIDENTS} worst follow. "
        "Choose others with --since, --until or --finding. The JSON report has them all."
    )


def milestones(chapter: Chapter) -> list[prose.Milestone]:
    began, detected, acted, recovered = prose.milestones(chapter.times, chapter.started)
    if chapter.times.began is None:
        began = began._replace(at=f"by {moment(chapter.start, chapter.started)}", meaning="the start was not seen")
    if prose.is_open(chapter):
        recovered = recovered._replace(at="still open")
    elif chapter.nodes and chapter.departed == chapter.nodes:
        recovered = recovered._replace(at=f"node{'s' * (len(chapter.nodes) > 1)} left", interval="", meaning="")
    return [began, detected, acted._replace(name="First remedy"), recovered]


def milestone_table(chapter: Chapter) -> Table:
    rows = [(each.name, each.at, f"{each.interval} {each.meaning}") for each in milestones(chapter)]
    return Table(("Milestone", "Time", "Interval"), rows)


def summary(chapter: Chapter) -> list[str]:
    gaps = ["The record has gaps in this time. They are listed at the end."] if chapter.holes else []
    cause = chapter.root.finding.cause
    return [f"{chapter.title}{f': {in_quotes(cause.text)}' if cause else ''}.", *prose.course(chapter), *gaps]


def root_cause(chapter: Chapter) -> list[str]:
    root = chapter.root
    finding = root.finding
    lines = [finding.detail or f"{chapter.title}. The finding also named other nodes, and described one of those."]
    if finding.cause and not finding.cause.lead and finding.cause.text.removesuffix(".") not in finding.detail:
        lines.append(f"{finding.cause.object} says {in_quotes(finding.cause.text)}.")
    # Advice that still holds is under "Still open".
    if finding.advice and (root.closed or finding.advice != root.latest.advice):
        lines.append(f"Advice at the time: {finding.advice}")
    return lines


def places(chapter: Chapter) -> str:
    if not chapter.nodes:
        return "The findings name no node."
    return f"{count(len(chapter.nodes), 'node')}: {listing(chapter.nodes)}."


def resources(chapter: Chapter) -> Table:
    """Returns a table of the losses of each resource. The table has no rows if the summary names every resource."""
    rows = [
        (each.resource, f"{len(each.nodes):,}", _number(each.most_missing), prose.hours(each))
        for each in (chapter.impacts if chapter.impacts[prose.MOST_NAMED :] else ())
    ]
    return Table(("Resource", "Nodes", "Most missing at once", "Device-hours lost"), rows, {1, 2, 3})


def _number(value: int | None) -> str:
    return "unknown" if value is None else f"{value:,}"


def jobs(incident: Incident) -> Table:
    """Returns a table of the affected jobs. Jobs that do not fit share the last row, so totals match the summary."""

    def row(name: str, impacts: Sequence[JobImpact]) -> tuple[str, ...]:
        sizes = [each.devices for each in impacts if each.devices is not None]
        waits = [each.longest_wait for each in impacts if each.longest_wait is not None]
        waited = sum(each.waited for each in impacts)
        return (
            name,
            _number(sum(sizes) if len(sizes) == len(impacts) else None),
            _number(waited if waited or incident.knows_pods else None),
            prose.short(max(waits)) if waits else "",
            _number(sum(each.evicted for each in impacts)),
        )

    impacts = incident.job_impacts
    shown = MOST_JOBS if len(impacts) <= MOST_JOBS else MOST_JOBS - 1
    rows = [row(str(each.job), [each]) for each in impacts[:shown]]
    if others := impacts[shown:]:
        rows.append(row(count(len(others), "other job"), others))
    return Table(("Job", "Job's devices", "Pods starved", "Longest wait", "Evicted by us"), rows, {1, 2, 3, 4})


def caveats(chapter: Chapter) -> list[str]:
    lines = list(prose.caveats(chapter))
    if chapter.nodes and chapter.knows_pods and not chapter.knows_jobs:
        lines.append("This recording does not say which jobs ran on the nodes.")
    elif chapter.nodes and chapter.knows_pods and not chapter.job_impacts:
        lines.append("The findings name no job.")
    if any(len(episode.finding.workloads) >= MOST_WORKLOADS for episode in chapter.episodes):
        lines.append(f"A finding keeps only {MOST_WORKLOADS} jobs, so more may have run on the nodes.")
    return lines


def moving(chapter: Chapter) -> list[Series]:
    """Returns the affected resources' series whose allocatable count changes. A flat sparkline would look healthy."""
    return [each for each in chapter.series if each.affected and len({one.allocatable for one in each.history}) > 1]


def notes_and_actions(incident: Incident, most: int) -> list[str]:
    """Returns lines, in time order, for up to `most` notes and half as many actions, whose lines are longer."""
    notes, actions = incident.notes, incident.actions
    lines = [(at, f"Note by {note.author}: {note.text}") for at, note in notes[:most]]
    # Where there are too many: the first, the last, and then those that went wrong.
    ranked = sorted(
        actions, key=lambda each: (each is not actions[0], each is not actions[-1], each.outcome == "verified")
    )
    lines += [(action.started, _told(action)) for action in ranked[: most // 2]]
    told = [f"{moment(at, incident.started)} {line}" for at, line in sorted(lines, key=lambda pair: pair[0])]
    return [*told, *rest(notes, most, "note"), *rest(actions, most // 2, "action")]


def _told(action: Action) -> str:
    end = ", because the recording ends first"
    if action.ended:
        end = f" after {prose.short(int(action.ended) - int(action.started))}"
    results = sorted(action.results, key=lambda result: result.outcome == "verified")
    texts = [f"{listing(each.nodes, 1)}: {each.text}" if results[1:] else each.text for each in results[:2]]
    head = f"{action.intent.text}, by {action.intent.actor}: {action.outcome}{end}."
    reason = [
        f"Reason: {in_quotes(line.strip())}." for above, line in pairwise(action.intent.lines) if above == "Reason"
    ]
    return " ".join([head, *reason, *texts, *rest(results, 2, "result")])


def still_open(incident: Incident) -> list[str]:
    items = list(prose.still_open(incident))
    return [*items[:MOST_OPEN], *rest(items, MOST_OPEN, "open item")]


def findings(chapter: Chapter) -> list[str]:
    lines, by_id = [], chapter.findings
    for identity, episodes in list(by_id.items())[:MOST_FINDINGS]:
        ends = [episode.closed or 0 for episode in episodes]
        until = moment(max(ends), chapter.started) if all(ends) else "the end"
        often = f" {len(episodes):,} times" if episodes[1:] else ""
        shown = f"{quote(identity)}, shown{often} from {moment(episodes[0].opened, chapter.started)} to {until}"
        lines.append(f"{shown}: {chapter.summary_of(identity)}." if len(by_id) > 1 else f"{shown}.")
    return [*lines, *rest(by_id, MOST_FINDINGS, "finding id")]


def witness(finding: Finding) -> str:
    """Returns the node that the finding's detail describes, or "" if no evidence is labelled with that node."""
    return finding.witness if any(each.node == finding.witness for each in finding.evidence) else ""


def evidence(chapter: Chapter, finding: Finding, most: int = MOST_EVIDENCE) -> list[str]:
    """Returns lines of the finding's evidence, from only the witness node if there is one, as other nodes repeat it."""
    node, lines = witness(finding), []
    for each in [each for each in finding.evidence if node in ("", each.node)][:most]:
        when = f", {moment(each.at, chapter.started)}" if each.at else ""
        lines.append(f"{each.text if node else each} ({each.source}{when})")
    return [*lines, *rest(finding.evidence, len(lines), "line")]


def chain(chapter: Chapter) -> Sequence[Link]:
    return max((episode.finding.chain for episode in chapter.episodes), key=len)


def devices(chapter: Chapter) -> Finding | None:
    """Returns the incident's first finding that lists a node's physical devices, trying the root cause first."""
    return next((each.finding for each in (chapter.root, *chapter.episodes) if each.finding.physical), None)


def suspect_first(physical: Sequence[PhysicalDevice]) -> list[PhysicalDevice]:
    if len(physical) <= MOST_DEVICES:
        return list(physical)
    return sorted(physical, key=lambda each: (each.health not in ("faulty", "unhealthy"), not each.xid))[:MOST_DEVICES]


def timeline(incident: Incident, most: int) -> list[str]:
    """Returns up to `most` timeline lines, without the notes, actions and finding updates that other sections cover."""
    rows = [row for row in incident.rows if row.line.kind not in ("note", "action") and not row.is_update]
    shown = abridged(rows, set(incident.nodes), most)
    return [*(_happened(incident, row) for row in shown), *rest(rows, len(shown), "row")]


def _happened(incident: Incident, row: Row) -> str:
    place = ""
    if row.line.kind == "change" and row.nodes:  # a finding's summary says where
        place = f"{listing(row.nodes) if len(row.nodes) == 1 else count(len(row.nodes), 'node')}: "
    text = f"Finding {row.text}" if row.line.kind == "finding" else row.text.replace("-* ", "-… ")
    if row.text.startswith("closed: ") and 0 < len(row.nodes) < len(incident.nodes):
        text = ", last on ".join(text.rsplit(" on ", 1))
    remarks = [f"{row.times:,} times"] * (row.times > max(1, len(row.nodes)))
    remarks += [f"until {moment(row.until, incident.started)}"] * (int(row.until) > int(row.line.at))
    remarks += ["reconstructed"] * row.line.reconstructed
    aside = f" ({', '.join(remarks)})" if remarks else ""
    return f"{moment(row.line.at, incident.started)} {place}{text}{aside}"


def gaps(incident: Incident, most: int) -> list[str]:
    lines = []
    for hole in incident.holes[:most]:
        until = f" to {moment(hole.until, incident.started) if hole.until else 'the end'}" * (hole.until != hole.since)
        lines.append(f"{moment(hole.since, incident.started)}{until}: {hole.text}" if hole.since else hole.text)
    return [*lines, *rest(incident.holes, most, "gap")]
