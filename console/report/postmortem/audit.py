"""The audit log supplies the actions that a recording lacks, such as a `devconsole cordon` in another shell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from msgspec.structs import replace

from console.actions.journal import audited_steps
from console.model.nodes import Node
from console.model.observations import ActionStep, Gone, Moment
from console.model.workloads import Pod
from console.recording.format import Snapshot
from console.recording.reader import Recording

_PLANNED = re.compile(r" +(?:(?P<node>\S+): )?evict (?P<pod>[^\s/]+/[^\s:]+)(?::.*)?")


class _Traces:
    """Collects a recording's node names, pod departures and first uid, to match them against the audit log."""

    def __init__(self, recording: Recording) -> None:
        self.nodes: set[str] = set()
        self.first_uid = ""
        self.departures = defaultdict[str, list[float]](list)
        """Maps a pod's key to the times at which the pod was seen terminating or gone."""
        for entry in recording.entries():
            for record in entry.record.objects if isinstance(entry.record, Snapshot) else (entry.record,):
                self.first_uid = self.first_uid or getattr(record, "uid", "")
                if isinstance(record, Node):
                    self.nodes.add(record.name)
                elif (isinstance(record, Pod) and record.deleted) or (
                    isinstance(record, Gone) and record.kind == "pod"
                ):
                    self.departures[record.key].append(entry.at)

    @property
    def has_aliases(self) -> bool:
        """Whether the recording is an anonymized export whose header lacks the mark. Its uids come from Random(0)."""
        random = Random(0)
        return any(self.first_uid.startswith(f"{random.getrandbits(32):08x}") for _ in range(1000))


def add_audited_actions(recording: Recording, audit_log: Path) -> int:
    """Adds audited actions on the recording's nodes to its timeline, unless it is anonymized. Returns how many."""
    if recording.header.anonymized or not (actions := _actions_during(recording, audit_log)):
        return 0
    traces = _Traces(recording)
    if traces.has_aliases:
        return 0
    # Many clusters have a context called `default`, so the name alone does not show that this is the same cluster.
    actions = [steps for steps in actions if not traces.nodes.isdisjoint(steps[0][1].nodes)]
    moments = [
        Moment(max(at, recording.header.started), step)
        for steps in actions
        for at, step in (*steps, *_evictions(steps, traces, recording.ended))
    ]
    recording.timeline = sorted([*recording.timeline, *moments], key=lambda moment: moment.at)
    return len(actions)


def _actions_during(recording: Recording, audit_log: Path) -> list[list[tuple[float, ActionStep]]]:
    """Returns the timed steps of each audited action that began during the recording and is missing from it."""
    recorded = {each.story.id for each in recording.timeline if isinstance(each.story, ActionStep)}
    actions: dict[str, list[tuple[float, ActionStep]]] = {}
    for context, at, step in audited_steps(audit_log):
        # The log's times have no fraction of a second.
        is_new = step.id not in recorded and int(recording.header.started) <= at <= recording.ended
        if context == recording.header.context and is_new and (step.stage == "intent" or step.id in actions):
            actions.setdefault(step.id, []).append((at, step))
    return list(actions.values())


def _evictions(
    steps: Sequence[tuple[float, ActionStep]], traces: _Traces, ended: float
) -> Iterator[tuple[float, ActionStep]]:
    """Yields a timed "Evicted" step for each pod that the action evicted. The audit log has no such steps."""
    began, intent = steps[0]
    outcomes = {node: (at, step) for at, step in steps if step.outcome for node in step.nodes}
    plans = (_PLANNED.fullmatch(line) for _, step in steps if step.stage == "intent" for line in step.lines)
    planned = {match["pod"]: match["node"] or intent.nodes[0] for match in plans if match}
    for pod, node in planned.items():
        until, outcome = outcomes.get(node, (ended, None))
        left = next((at for at in traces.departures[pod] if began <= at < until + 1), None)
        if outcome and outcome.lines:
            is_evicted = f"Evicted {pod}." in outcome.lines or f"Deleted {pod}." in outcome.lines
        else:
            # An earlier release listed no evictions, and a run that was killed or is still going has no outcome.
            is_evicted = left is not None or (outcome is not None and outcome.outcome == "verified")
        if is_evicted:
            step = replace(intent, stage="progress", text=f"Evicted {pod}.", nodes=(node,), lines=(), pod=pod)
            yield min(left or until, until), step
