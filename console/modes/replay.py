"""A session that is fed from a recording, and can be moved to any moment of it."""

import asyncio
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import chain
from time import monotonic

from msgspec.structs import replace

from console.diagnosis.engine import Diagnosis
from console.model.nodes import Node
from console.model.observations import Gap, Gone, Moment, Observation, SourceStatus, Trouble
from console.model.selectors import matches, parse_selector
from console.model.workloads import Pod
from console.pacing import work_through
from console.profiles import Profiles
from console.recording.format import End, Entry, Keyframe, Snapshot
from console.recording.reader import Recording
from console.session import TICK, Session
from console.state.cluster import EVERYTHING, Scope, State
from console.state.memory import Memory
from console.text.phrases import timestamp
from console.text.time_of_day import dated

SPEEDS = (0.5, 1, 2, 5, 10, 30, 60, 300)
BATCH = 100
_CAUSES = {"asleep": "asleep", "not-recorded": "this part was not recorded"}


class Playhead(Session):
    """The state at one moment of a recording. It only moves forward: a fold cannot be undone."""

    def __init__(self, recording: Recording, profiles: Profiles, near: float = 0, selector: str = "") -> None:
        """The playhead starts at the last keyframe before the time `near`."""
        super().__init__(recording.header.context, "replay", profiles, selector=selector or recording.header.selector)
        self._selector = parse_selector(selector)
        earlier = bisect_right(recording.keyframes, near, key=lambda position: position.at)
        self.at, offset = recording.keyframes[earlier - 1] if earlier else (recording.header.started, 0)
        self._entries = recording.entries(offset)
        self._next = next(self._entries, None)
        self._needs_keyframe = bool(offset)
        self._restoring: Keyframe | None = None
        self._skipping = False
        self._put_off: dict[tuple[str, str], Pod] = {}
        """During a skip, each pod's latest update that has not been applied to the state yet."""
        self._gaps = deque(sorted(_gaps_from(self.at, recording), key=lambda gap: gap.since))

    def play(self, until: float) -> Iterator[Entry]:
        """Folds the entries up to a time, yielding each after it is folded."""
        while (entry := self._next) and entry.at <= until:
            self._next = next(self._entries, None)
            self._enter_gaps(entry.at)
            self._take(entry)
            yield entry
        self._enter_gaps(until)
        self.at = max(self.at, until)

    def skip_to(self, until: float) -> Iterator[object]:
        """Moves to a time as `play` does, but faster: of each pod's updates on the way, only the last is applied."""
        self._skipping = True
        yield from self.play(until)
        yield from self._catch_up()
        self._skipping = False

    def conclude(self) -> Iterator[None]:
        yield from self.diagnosis.advance(self.at)

    def _catch_up(self) -> Iterator[None]:
        while self._put_off:
            scopes: set[Scope] = set()
            for _ in range(min(BATCH, len(self._put_off))):
                scopes.update(self.state.store(self.at, self._put_off.popitem()[1]) or ())
            self.diagnosis.invalidate(scopes)
            yield

    def fold(self, at: float, observation: Observation) -> bool:
        if self._selector and isinstance(observation, Node) and not matches(self._selector, observation.labels):
            observation = Gone("node", observation.name)
        if self._skipping:
            if isinstance(observation, Pod):
                self._put_off[observation.namespace, observation.name] = observation
                return True
            if isinstance(observation, Gone | SourceStatus | Gap):  # these look at the pods as they are then
                deque(self._catch_up(), maxlen=0)
        return super().fold(at, observation)

    def _enter_gaps(self, at: float) -> None:
        """Marks the sources as stale from the start of each gap before `at`, so that no Lease seems to lapse."""
        while self._gaps and self._gaps[0].since < at:
            gap = self._gaps.popleft()
            for status in self.state.sources.lost(_CAUSES[gap.cause]):
                self.fold(gap.since, status)

    def _take(self, entry: Entry) -> None:
        match entry.record:
            case Pod() as pod:  # nearly all are
                self.fold(entry.at, pod)
            case Keyframe() as keyframe if keyframe.after_gap or self._needs_keyframe:
                self.state, self._put_off = State(self.profiles), {}
                self.state.has_every_node = not self.selector
                self.diagnosis = Diagnosis(self.state, self.profiles)
                self._restoring, self._needs_keyframe = keyframe, False
            case Snapshot(objects) if self._restoring:
                for each in objects:
                    self.fold(entry.at, each)
            case Keyframe() | Snapshot() | End():
                pass
            case observation:
                self.fold(entry.at, observation)
        more_parts = self._next and isinstance(self._next.record, Snapshot)
        if self._restoring and not more_parts:
            self._recall(entry.at, self._restoring.memory)
            self._restoring = None

    def _recall(self, at: float, memory: Memory) -> None:
        # Nothing is diagnosed while its source is stale, so those go stale only after a first look.
        stale = [source for source in memory.sources if source.state == "stale"]
        sources = [replace(source, state="live") if source in stale else source for source in memory.sources]
        self.state.recall(replace(memory, sources=sources))
        self.diagnosis.invalidate(EVERYTHING)
        for source in stale:
            self.fold(min(at, source.since), SourceStatus(source.name, "stale", source.detail, source.namespace))


def _gaps_from(start: float, recording: Recording) -> Iterator[Gap]:
    for moment in recording.timeline:
        if isinstance(moment.story, Gap) and start <= moment.story.since < moment.at:
            yield moment.story


class ReplaySession(Session):
    def __init__(self, recording: Recording, profiles: Profiles, selector: str = "") -> None:
        super().__init__(
            recording.header.context, "replay", profiles, version=recording.header.server_version, selector=selector
        )
        self.recording = recording
        self.timeline = deque[Moment](recording.timeline)
        self._warned: list[str] = []
        self._warn()
        stories = (moment.story for moment in recording.timeline)
        self.omissions.extend(story.text for story in stories if isinstance(story, Trouble) and story.omits)
        self.playing = True
        self.speed: float = 1
        self._playhead = Playhead(recording, profiles, selector=selector)
        self._wanted: float | None = None

    def now(self) -> float:
        return self._playhead.at

    @property
    def target(self) -> float:
        """The time that the replay shows, or the time of a seek that is under way."""
        return self.now() if self._wanted is None else self._wanted

    def seek(self, at: float) -> None:
        """Asks the replay to move to a time. A newer seek replaces a seek that has not finished."""
        self._wanted = min(max(at, self.recording.header.started), self.recording.ended)

    def open_at(self, at: float) -> None:
        """Seeks to a time that the user typed, and warns if the time lies outside the recording."""
        at = dated(at, self.recording.header.started, self.recording.ended)
        self.seek(at)
        if abs(self.target - at) >= 1:
            span = f"{timestamp(self.recording.header.started)} to {timestamp(self.recording.ended)}"
            text = f"{timestamp(at)} is outside the recording, which runs from {span}. Its nearest end is shown."
            self.troubles.append(text)
            self.omissions.append(text)

    def change_speed(self, steps: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + steps, 0), len(SPEEDS) - 1)]

    async def run(self) -> None:
        while True:
            before = monotonic()
            await asyncio.sleep(TICK if self._wanted is None else 0)
            if self._wanted is not None:
                await self.move_to(self._wanted)
            elif self.playing:
                await self.move_to(min(self.now() + (monotonic() - before) * self.speed, self.recording.ended))
                self.playing &= self.now() < self.recording.ended

    async def move_to(self, at: float) -> None:
        wanted, playhead = self._wanted, self._playhead
        if at < playhead.at or any(playhead.at < position.at <= at for position in self.recording.keyframes):
            # Built aside, so that the screen never shows a cluster that is half restored.
            playhead = Playhead(self.recording, self.profiles, near=at, selector=self.selector)
        steps = chain(playhead.skip_to(at), playhead.conclude())
        if not await work_through(steps, lambda: self._wanted != wanted and playhead is not self._playhead):
            return
        self._playhead, self.state, self.diagnosis = playhead, playhead.state, playhead.diagnosis
        self.revision += 1
        self._warn()
        if self._wanted == wanted:
            self._wanted = None

    def _warn(self) -> None:
        warnings = self.recording.warnings
        for lines in (self.troubles, self.omissions):
            lines.extend(each for each in warnings if each not in self._warned)
        self._warned = warnings
