"""A session orders observations, folds them, diagnoses, and records. Live, replay, dump and demo all run on it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, TypeVar

from console.diagnosis.engine import Diagnosis
from console.diagnosis.tracker import Tracker
from console.lookups import Lookups
from console.model.nodes import Node
from console.model.observations import ActionStep, FindingChange, Gap, Moment, Observation, SourceStatus, Story, Trouble
from console.model.past import Past
from console.pacing import Ration, paced, timed
from console.profiles import Profiles
from console.recording.writer import Recorder
from console.state import chronicle
from console.state.clocks import clocks_ahead
from console.state.cluster import State
from console.state.sightings import Sightings
from console.text.address import NO_CLUSTER, Address

T = TypeVar("T")
Mode = Literal["live", "demo", "replay", "dump"]

TICK, FIRST_TICK = 0.1, 0.02
FLEET_TICK = 1.0
"""The seconds between diagnoses of the cluster-wide scopes, which cost too much to run on every tick."""
FLEET_SHARE = 0.1
ASLEEP = 10.0
MOST_MOMENTS = 20_000
_log = logging.getLogger(__name__)


class SteadyClock:
    """A wall clock that carries on if the system's clock is set back, so that deadlines still come."""

    def __init__(self, ahead: float = 0) -> None:
        """The clock runs `ahead` seconds ahead of this machine's clock."""
        self._offset, self._ahead = 0.0, ahead

    def __call__(self) -> float:
        self._offset = max(self._offset, time.time() - time.monotonic())
        return self._offset + time.monotonic() + self._ahead


class Session:
    """The one way in for observations.

    Each gets a time that never goes backwards, and is folded and recorded in the order in which it came. So playing
    the recording gives the same state again.
    """

    def __init__(
        self,
        context: str,
        mode: Mode,
        profiles: Profiles,
        *,
        version: str = "",
        selector: str = "",
        recorder: Recorder | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.context, self.mode, self.version, self.profiles = context, mode, version, profiles
        self.selector, self.recorder = selector, recorder
        self.address: Address = NO_CLUSTER
        self.state = State(profiles)
        self.state.is_dump, self.state.has_every_node = mode == "dump", not selector
        self.lookups = Lookups()
        self.past = Past()
        """What earlier runs have seen. It is empty until a live session has recalled it."""
        self.sightings = Sightings(self.state.all(Node))
        self.diagnosis = Diagnosis(self.state, profiles)
        self.timeline = deque[Moment](maxlen=MOST_MOMENTS)
        self.troubles = deque[str](maxlen=20)
        self.omissions = deque[str](maxlen=20)
        """The troubles that left something unread."""
        self.revision = 0
        """A counter that rises when there may be something new to show."""
        self.on_finding: Callable[[float, FindingChange], None] = lambda at, change: None
        self._clock = clock or SteadyClock()
        self._latest = 0.0
        self._tracker = Tracker()
        self._ticked = asyncio.Event()

    def now(self) -> float:
        """Returns the session's time, which never goes backwards, whatever the machine's clock does."""
        self._latest = max(self._latest, round(self._clock(), 3))
        return self._latest

    def observe(self, observation: Observation) -> None:
        at = self.now()
        changes = [*chronicle.changes(self.state, observation), *clocks_ahead(self.state, at, observation)]
        if not self.fold(at, observation):
            return
        if isinstance(observation, Story):
            self.timeline.append(Moment(at, observation))
            self.sightings.note(at, observation)
        if _log.isEnabledFor(logging.DEBUG):
            _log_milestone(observation)
        if isinstance(observation, FindingChange):
            self.on_finding(at, observation)
        if isinstance(observation, Trouble):
            self.troubles.append(observation.text)
            if observation.omits:
                self.omissions.append(observation.text)
        if self.recorder:
            self.recorder.append(at, observation)
        for change in changes:
            self.observe(change)

    def fold(self, at: float, observation: Observation) -> bool:
        """Applies an observation without recording it. Returns whether the observation said anything new."""
        # Conclusions are frozen while their sources are stale, so bring them up to the last good moment first.
        match observation:
            case SourceStatus(state="stale"):
                self.diagnosis.settle(at)
            case Gap(since, "asleep"):
                self.diagnosis.settle(since)
        scopes = self.state.apply(at, observation)
        if scopes is None:
            return False
        self.diagnosis.invalidate(scopes)
        self.revision += 1
        return True

    def is_over(self, identity: str) -> bool:
        """Whether a finding is known to be over, and has not just left the diagnosis during its fix."""
        return not (self.diagnosis.finding(identity) or self._tracker.is_open(identity))

    def settle(self) -> None:
        """Brings the diagnosis up to date without pausing."""
        self.diagnosis.settle(self.now())
        self._note_conclusions()

    async def run(self) -> None:
        fleet_due, ration = 0.0, Ration(FLEET_SHARE)
        while True:
            at, longest = self.now(), 0.0
            fleet = at >= fleet_due and ration.is_due
            async for seconds in paced(timed(self.diagnosis.advance(at, fleet=fleet))):
                self.revision += 1
                longest = max(longest, seconds)
            if fleet:
                fleet_due = at + FLEET_TICK
                ration.used(longest)
            awake = self.now()  # from here, so that a listener that holds up the loop leaves a gap too
            self._note_conclusions()
            if self.recorder:
                self.recorder.offer_keyframe(self.now(), self.state)
            self._ticked.set()
            self._ticked = asyncio.Event()
            has_nothing_yet = not self.diagnosis.devices and self.state.sources.any_in("syncing", ("nodes",))
            await asyncio.sleep(FIRST_TICK if has_nothing_yet else TICK)
            if self.now() - awake > ASLEEP:
                self.woke_up(awake)

    def woke_up(self, since: float) -> None:
        self.observe(Gap(since, "asleep"))

    async def until(self, condition: Callable[[], T | None], timeout: float | None = None) -> T | None:
        """Waits for a condition, checked after each diagnosis. Returns its true value, or None on timeout."""
        try:
            async with asyncio.timeout(timeout):
                while True:
                    await self._ticked.wait()
                    if value := condition():
                        return value
        except TimeoutError:
            return None

    def _note_conclusions(self) -> None:
        for change in self._tracker.changes(self.now(), self.diagnosis):
            self.observe(change)
        if (failure := next(iter(self.diagnosis.failures.values()), None)) and failure not in self.troubles:
            self.observe(Trouble(failure))


def _log_milestone(observation: Observation) -> None:
    """Writes a source's state, a finding's id or an action's stage to the debug log. Objects and logs are left out."""
    match observation:
        case SourceStatus() | Trouble() | Gap():
            _log.debug("%r", observation)
        case FindingChange(change, finding):
            _log.debug("%s %s (%s)", change, finding.id, finding.severity)
        case ActionStep(verb=verb, stage=stage, nodes=nodes, outcome=outcome):
            _log.debug("%s on %s: %s", verb, ", ".join(nodes), outcome or stage)
