"""A stretch of a recording that opens on its own."""

from collections import deque
from collections.abc import Iterator

from msgspec.structs import replace

from console.errors import ConsoleError
from console.model.observations import ActionStep, Change, FindingChange, Gap, Story
from console.modes.replay import Playhead
from console.profiles import Profiles
from console.recording.format import End, Entry, Keyframe, Snapshot
from console.recording.job_output import without_quoted_job_output
from console.recording.reader import Recording
from console.recording.writer import CHUNK
from console.text.phrases import timestamp
from console.text.time_of_day import dated

_CUT_HERE = "The recording was cut here. Findings and actions at this moment began earlier"


class Cut:
    def __init__(self, recording: Recording, profiles: Profiles, since: float | None, until: float | None) -> None:
        """`since` and `until` bound the stretch. A time beyond an end of the recording stands for that end."""
        self._recording, self._profiles = recording, profiles
        first, last = recording.header.started, recording.ended
        until = None if until is None else dated(until, first, last)
        self.until = last if until is None else min(until, last)
        since = None if since is None else dated(since, first, self.until)
        self.since = first if since is None else max(since, first)
        if since is not None and until is not None and since >= until:
            raise ConsoleError(
                f"the range is empty: --since {timestamp(since)} is not before --until {timestamp(until)}"
            )
        if self.since >= self.until and (since, until) != (None, None):
            raise ConsoleError(
                f"the range is empty: {recording.path} runs from {timestamp(first)} to {timestamp(last)}. "
                f"{recording.damage}".rstrip(". ")
            )
        self.header = replace(recording.header, started=self.since)

    def entries(self) -> Iterator[Entry]:
        return (without_quoted_job_output(entry, self._profiles) for entry in self._in_range())

    def _in_range(self) -> Iterator[Entry]:
        recording, offset = self._recording, 0
        is_from_start = self.since == recording.header.started
        if not is_from_start:
            yield from self._state_at_start()
            yield from (Entry(self.since, story) for story in self._under_way())
            offset = max((each.offset for each in recording.keyframes if each.at <= self.since), default=0)
        for entry in recording.entries(offset):
            if entry.at > self.until:
                break
            if isinstance(entry.record, End) or (entry.at <= self.since and not is_from_start):
                continue
            yield Entry(entry.at, self._clipped(entry.record)) if isinstance(entry.record, Gap) else entry
        # A gap is written when it ends. Without it, the time up to the cut would seem to have been watched.
        for moment in recording.timeline:
            if isinstance(moment.story, Gap) and moment.story.since < self.until < moment.at:
                yield Entry(self.until, self._clipped(moment.story))
        if self.until < recording.ended or not recording.damage:
            yield Entry(self.until, End())

    def _clipped(self, gap: Gap) -> Gap:
        return replace(gap, since=max(gap.since, self.since))

    def _state_at_start(self) -> Iterator[Entry]:
        playhead = Playhead(self._recording, self._profiles, near=self.since)
        deque(playhead.play(self.since), maxlen=0)
        objects = tuple(playhead.state.objects())
        parts = [Snapshot(objects[start : start + CHUNK]) for start in range(0, len(objects), CHUNK)]
        yield Entry(self.since, Keyframe(len(parts), playhead.state.memory(), after_gap=True))
        yield from (Entry(self.since, part) for part in parts)

    def _under_way(self) -> Iterator[Story]:
        """Yields the openings of the findings and the intents of the actions that are under way at the cut."""
        timeline = self._recording.timeline
        later = [moment for moment in timeline if moment.at >= self.since]
        going_on = {moment.story.id for moment in later if isinstance(moment.story, ActionStep)}
        findings: dict[str, FindingChange] = {}
        intents: dict[str, ActionStep] = {}
        for story in (moment.story for moment in timeline if moment.at < self.since):
            match story:
                case FindingChange("closed", finding):
                    findings.pop(finding.id, None)
                case FindingChange(_, finding):
                    findings[finding.id] = FindingChange("opened", finding)
                case ActionStep(stage="intent") if story.id in going_on:
                    intents.setdefault(story.id, story)
        yield Change(_CUT_HERE)
        yield from findings.values()
        yield from intents.values()
        # The keyframe holds what the cluster did at that very moment, but not the timeline's lines.
        yield from (moment.story for moment in later if moment.at == self.since and not isinstance(moment.story, Gap))
