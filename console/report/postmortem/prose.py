"""This module writes a postmortem's sentences, which say what happened and what is not known, and blame nobody."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from console.model.nodes import Node
from console.report.postmortem.incident import Impact, Incident, Times
from console.report.postmortem.losses import Basis
from console.text.phrases import LATEST, count, duration, listing, moment

MOST_NAMED = 3
_YARDSTICKS: dict[Basis, str] = {
    "capacity": "the node's capacity",
    "later-count": "the count that came back",
    "configured": "the count that labels, configuration or similar nodes give",
}


class Milestone(NamedTuple):
    name: str
    at: str
    interval: str
    """The formatted time between this milestone and the reference point that `meaning` names, or empty."""
    meaning: str


def title(incident: Incident) -> str:
    if not incident.episodes:
        return "No finding at warning or above"
    worst = max(incident.episodes, key=lambda each: (each.finding.severity == "critical", len(each.spans)))
    others = len(incident.episodes) - 1
    return worst.finding.summary + (f", and {count(others, 'other finding')}" if others else "")


def hours(impact: Impact) -> str:
    if impact.is_slots:
        return f"{'at least ' * impact.at_least}{short(impact.node_hours * 3600)} of node time"
    if impact.device_hours is None:
        return "unknown"
    figure = f"{impact.device_hours:,.{1 if impact.device_hours >= 10 else 2}f}"
    if 0 < impact.device_hours < 0.01:
        figure = f"{impact.device_hours:.4f}"
    return f"at least {figure}" if impact.at_least else figure


def short(seconds: float) -> str:
    """Formats a duration in at most two units, such as "3m20s", as kubectl writes an age."""
    minutes, rest = divmod(round(min(max(0, seconds), LATEST)), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "m"), (rest, "s")]
    first = next((index for index, (number, _) in enumerate(parts) if number), 3)
    return "".join(f"{number}{unit}" for number, unit in parts[first : first + 2] if number) or "0s"


def as_printed(times: Times) -> Times:
    """Returns the times cut to whole seconds, so that a printed interval is the difference of the printed times."""
    return Times(*(at and int(at) for at in times))


def summary(incident: Incident) -> list[str]:
    times, start = as_printed(incident.times), incident.started
    length = duration(incident.ended - start)
    if times.detected is None:
        unread = "" if incident.knows_nodes else " The nodes were never read, so that says nothing about devices."
        return [f"In {length} of recording, the console showed no finding at warning or above.{unread}"]
    at = "at" if all(cause.times.began for cause in incident.causes) else "no later than"
    began = f"The first fault began {at} {moment(times.began, start)}" if times.began else "The start is unknown"
    early = ", before the recording." if times.began and times.began < int(start) else "."
    return [f"{began}{early} The first finding was shown at {moment(times.detected, start)}.", *course(incident)]


def course(incident: Incident) -> list[str]:
    """Returns sentences that say what was lost, what responders did, and how the incident ended."""
    lines = []
    for impact in incident.impacts[:MOST_NAMED]:
        if impact.is_slots:
            lines.append(f"{count(len(impact.nodes), 'node')} lacked {impact.resource}, for {hours(impact)}.")
            continue
        amount = "an unknown number of" if impact.most_missing is None else f"up to {impact.most_missing:,}"
        cost = "" if impact.device_hours is None else f", which cost {hours(impact)} device-hours"
        lines.append(f"{count(len(impact.nodes), 'node')} lacked {amount} {impact.resource}{cost}.")
    if more := incident.impacts[MOST_NAMED:]:
        lines.append(f"{count(len(more), 'other resource')} fell short too.")
    if waited := [job.waited for job in incident.job_impacts if job.waited]:
        whose = f" of {count(len(waited), 'job')}" if incident.knows_jobs else ""
        lines.append(f"{count(sum(waited), 'pod')}{whose} could not get devices.")
    if incident.actions:
        outcomes = Counter(action.outcome for action in incident.actions)
        tally = listing([f"{number} {outcome}" for outcome, number in outcomes.items()], 5)
        evicted = f", and evicted {count(len(incident.evictions), 'pod')}" if incident.evictions else ""
        lines.append(f"Responders took {count(len(incident.actions), 'action')} in the console ({tally}){evicted}.")
    else:
        lines.append("No action through the console is on record.")
    if incident.departed:
        lines.append(f"{listing(incident.departed, 2)} left the cluster without recovering.")
    return [*lines, _ending(incident)]


def _ending(incident: Incident) -> str:
    times, start = as_printed(incident.times), incident.started
    if times.recovered:
        took = "" if times.to_recover is None else f", after {duration(times.to_recover)}"
        what = "The devices were back" if _ends_with_devices(incident) else "The last finding closed"
        return f"{what} at {moment(times.recovered, start)}{took}."
    if is_open(incident):
        return f"A finding was still open when the recording ended at {moment(incident.ended, start)}."
    if nodes := sorted({node for nodes in incident.unconfirmed.values() for node in nodes}):
        return f"No repair was seen on {listing(nodes, 2)}: a finding closed only because the probe had stopped."
    return "Every finding closed, but the devices were not seen to come back."


def _ends_with_devices(incident: Incident) -> bool:
    return not incident.departed and any(loss.until == incident.times.recovered for loss in incident.losses)


def is_open(incident: Incident) -> bool:
    return any(episode.closed is None for episode in incident.episodes)


def milestones(times: Times, start: float) -> list[Milestone]:
    def milestone(name: str, at: float | None, absent: str, interval: float | None, meaning: str) -> Milestone:
        if at is None:
            return Milestone(name, absent, "", "")
        measured = ("", "") if interval is None else (short(interval), meaning)
        return Milestone(name, moment(at, start), *measured)

    times = as_printed(times)
    early = int(start) - times.began if times.began and times.began < int(start) else None
    return [
        milestone("Began", times.began, "unknown", early, "before the recording"),
        milestone("Detected", times.detected, "never", times.to_detect, "after the start"),
        milestone("First action", times.acted, "none", times.to_act, "after detection"),
        milestone("Recovered", times.recovered, "not seen", times.to_recover, "after the start"),
    ]


def caveats(incident: Incident) -> Iterator[str]:
    """Yields a sentence for each gap or assumption that limits the accuracy of the impact figures."""
    if not incident.knows_nodes:
        yield "The nodes were never read in full, so what they lost is unknown."
    if not incident.knows_pods:
        yield "The pods were never read in full, so how many starved is unknown."
    for impact in incident.impacts:
        by_basis = defaultdict[Basis, set[str]](set)
        for loss in impact.losses:
            by_basis[loss.basis].add(loss.node)
        for basis, yardstick in _YARDSTICKS.items():
            if nodes := by_basis[basis]:
                yield (
                    f"{impact.resource} was not seen to fall on {listing(sorted(nodes), 2)}. "
                    f"The loss is measured against {yardstick}, and time before the recording is not counted."
                )
        if (nodes := by_basis["unknown"]) and not impact.is_slots:
            yield (
                f"Nothing recorded says how many {impact.resource} {listing(sorted(nodes), 2)} should have, "
                "so the device-hours leave that loss out."
            )
        if impact.blind_device_hours >= 0.005 and not impact.is_slots:
            yield (
                f"{impact.blind_device_hours:,.2f} of the device-hours of {impact.resource} fall in gaps "
                "of the record, and rest on the last count known."
            )


def still_open(incident: Incident) -> Iterator[str]:
    ledger = incident.ledger
    for episode in incident.episodes:
        if episode.closed is None:
            yield f"{episode.latest.summary}. {episode.latest.advice}".strip()
    for episode, nodes in incident.unconfirmed.items():
        yield f"{episode.latest.summary}, when last probed. Probe {listing(nodes)} again to see whether that holds."
    for impact in incident.impacts:
        last = {loss.node: loss for loss in impact.losses}
        if short := sorted(node for node, loss in last.items() if not loss.restored and node not in ledger.left):
            yield f"{impact.resource} was not seen to come back on {listing(short)}."
    if waiting := [wait.pod for wait in incident.starved if wait.until is None]:
        yield f"Still waiting for devices: {listing(waiting)}."
    yield from _left_by_actions(incident)


def _left_by_actions(incident: Incident) -> Iterator[str]:
    start, ledger = incident.started, incident.ledger
    for action in incident.actions:
        if action.is_remedy and action.outcome == "unknown":
            yield f"The outcome of the {action.intent.verb} at {moment(action.started, start)} is unknown."
    closed = {node for action in incident.actions if action.cordons for node in action.intent.nodes}
    if cordoned := [name for name in sorted(closed) if (node := ledger.state.get(Node, name)) and node.cordoned]:
        yield f"Still cordoned: {listing(cordoned)}."
