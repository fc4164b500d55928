"""This module builds the full postmortem as JSON. The format is public: add fields, and never change or remove any."""

from collections.abc import Sequence

from console.report.postmortem import prose
from console.report.postmortem.chapters import Chapter
from console.report.postmortem.episodes import Action
from console.report.postmortem.gaps import Hole
from console.report.postmortem.incident import Impact, Incident, JobImpact, Series, TimedEpisode, Times
from console.report.postmortem.ledger import Wait
from console.report.postmortem.losses import Loss
from console.report.postmortem.timeline import Row
from console.text.address import NO_CLUSTER, addressed
from console.text.phrases import timestamp
from console.views.as_json import Json, finding_json, when, workload_json

SCHEMA = 1


def postmortem_json(incident: Incident, chapters: Sequence[Chapter]) -> Json:
    """Returns the whole JSON report. `incident` holds the combined figures of all the `chapters`."""
    header = incident.header
    return {
        "schema": SCHEMA,
        "context": header.context,
        "serverVersion": header.server_version,
        "demo": header.demo,
        "started": timestamp(incident.started),
        "ended": timestamp(incident.ended),
        "title": prose.title(incident),
        **_figures(incident),
        "series": [_series(series) for series in incident.series],
        "incidents": [_chapter(chapter) for chapter in chapters],
    }


def _figures(incident: Incident) -> Json:
    return {
        "summary": " ".join(prose.summary(incident)),
        "times": _times(incident.times),
        "impact": {
            "nodes": incident.nodes if incident.knows_nodes or incident.nodes else None,
            "resources": [_impact(incident, impact) for impact in incident.impacts],
            "starvedPods": [_wait(incident, wait) for wait in incident.starved] if incident.knows_pods else None,
            "workloads": [workload_json(job) for job in incident.jobs] if incident.knows_jobs else None,
            "caveats": list(prose.caveats(incident)),
            "jobs": [_job(job) for job in incident.job_impacts] if incident.knows_pods or incident.jobs else None,
            "evictedPods": [{"pod": each.pod, "node": each.node, "action": each.action} for each in incident.evictions],
        },
        "causes": [_cause(cause) for cause in incident.causes],
        "actions": [_action(action) for action in incident.actions],
        "stillOpen": list(prose.still_open(incident)),
        "gaps": [_hole(hole) for hole in incident.holes],
        "timeline": [_row(row) for row in incident.rows],
    }


def _chapter(chapter: Chapter) -> Json:
    root = chapter.root.finding
    return {
        "number": chapter.number,
        "title": chapter.title,
        "severity": chapter.severity,
        "findings": list(chapter.findings),
        "rootCause": {
            "finding": root.id,
            "detail": root.detail,
            "cause": root.cause and {"object": root.cause.object, "text": root.cause.text},
        },
        "changes": [
            {"at": when(each.at), "text": each.text, "undo": addressed(each.undo, NO_CLUSTER) if each.undo else None}
            for each in chapter.changes
        ],
        "notes": [{"at": timestamp(at), "author": note.author, "text": note.text} for at, note in chapter.notes],
        **_figures(chapter),
    }


def _hole(hole: Hole) -> Json:
    return {"since": when(hole.since), "until": when(hole.until), "text": hole.text}


def _job(impact: JobImpact) -> Json:
    return {
        **impact.job._asdict(),
        "devices": impact.devices,
        "waitingPods": impact.waited,
        "longestWaitSeconds": _rounded(impact.longest_wait, 1),
        "evictedPods": impact.evicted,
    }


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _times(times: Times) -> Json:
    return {
        **{name: when(at) for name, at in times._asdict().items()},
        "secondsToDetect": _rounded(times.to_detect, 1),
        "secondsToAct": _rounded(times.to_act, 1),
        "secondsToRecover": _rounded(times.to_recover, 1),
    }


def _impact(incident: Incident, impact: Impact) -> Json:
    return {
        "resource": impact.resource,
        "nodes": impact.nodes,
        "mostMissing": impact.most_missing,
        "deviceHours": _rounded(impact.device_hours, 4),
        "nodeHours": round(impact.node_hours, 4),
        "deviceHoursInGaps": round(impact.blind_device_hours, 4),
        "atLeast": impact.at_least,
        "losses": [_loss(loss, incident.ended) for loss in impact.losses],
    }


def _loss(loss: Loss, end: float) -> Json:
    return {
        "node": loss.node,
        "since": timestamp(loss.since),
        "until": when(loss.until),
        "restored": loss.restored,
        "expected": loss.expected,
        "basis": loss.basis,
        "mostMissing": loss.most_missing(end),
        "deviceHours": None if loss.expected is None else round(loss.device_hours(end), 4),
    }


def _wait(incident: Incident, wait: Wait) -> Json:
    return {
        "pod": wait.pod,
        "resources": wait.resources,
        "since": when(wait.since),
        "until": when(wait.until),
        "seconds": round(incident.waited(wait), 1),
        "refused": wait.refused,
    }


def _cause(cause: TimedEpisode) -> Json:
    episode = cause.episode
    return {
        **finding_json(episode.finding, episode.opened),
        "nodes": sorted(episode.spans),
        "opened": timestamp(episode.opened),
        "closed": when(episode.closed),
        "times": _times(cause.times),
    }


def _action(action: Action) -> Json:
    intent = action.intent
    return {
        "id": intent.id,
        "verb": intent.verb,
        "actor": intent.actor,
        "title": intent.text,
        "nodes": intent.nodes,
        "plan": intent.lines,
        "started": timestamp(action.started),
        "ended": when(action.ended),
        "outcome": action.outcome,
        "results": [result._asdict() for result in action.results],
        "evidence": [{"nodes": step.nodes, "text": step.text, "lines": step.lines} for step in action.evidence],
    }


def _row(row: Row) -> Json:
    return {
        "at": timestamp(row.line.at),
        "until": timestamp(row.until),
        "kind": row.line.kind,
        "text": row.text,
        "nodes": list(row.nodes),
        "times": row.times,
        "reconstructed": row.line.reconstructed,
    }


def _series(series: Series) -> Json:
    return {
        "resource": series.resource,
        "nodes": series.nodes,
        "scope": "affected" if series.affected else "all",
        "points": [
            {"at": timestamp(each.at), "capacity": each.capacity, "allocatable": each.allocatable}
            for each in series.history
        ],
    }
