"""What has happened to nodes over many runs: their faults, and what people did to them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from console.model.record import Record

RECALL = 30 * 86400
"""A verdict counts the faults of this many seconds."""
SAME_MOMENT = 2
LOADING_TIME = 60
"""A fault that a run shows within this many seconds of its start may have been there before the run."""


class Sighting(Record, frozen=True):
    """A time during which a node had an alarm."""

    node: str
    uid: str
    code: str
    text: str
    opened: float
    until: float = 0
    is_over: bool = False
    since: float = 0
    """When the fault began by the cluster's own times, or 0."""
    devices: tuple[str, ...] = ()
    """The ids of the devices that were named as faulty."""


class Deed(Record, frozen=True):
    """The outcome of an action on a node."""

    node: str
    uid: str
    at: float
    id: str
    verb: str
    actor: str
    outcome: str
    text: str


class Run(Record, frozen=True):
    """What one recording, or the audit log, says about the nodes of one context."""

    context: str
    started: float = 0
    ended: float = 0
    is_whole: bool = False
    """Whether the run watched every node, so that a fault which it lacks was not there."""
    is_demo: bool = False
    sightings: tuple[Sighting, ...] = ()
    deeds: tuple[Deed, ...] = ()
    births: dict[str, float] = {}
    """By UID, when each node that is named here was created."""


class Machine(NamedTuple):
    """A node's name can pass to another machine, which has another UID."""

    context: str
    name: str
    uid: str


class Past:
    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self.runs = sorted(runs, key=lambda run: run.started)
        self._sightings = defaultdict[tuple[str, str], list[tuple[Run, Sighting]]](list)
        self._deeds = defaultdict[tuple[str, str], dict[tuple[str, str], Deed]](dict)
        self.births = {uid: at for run in self.runs for uid, at in run.births.items()}
        for run in self.runs:
            for sighting in run.sightings:
                self._sightings[run.context, sighting.node].append((run, sighting))
            for deed in run.deeds:  # the audit log comes first, and a recording's copy knows the machine
                self._deeds[run.context, deed.node][deed.id, deed.text] = deed

    def machines(self) -> set[Machine]:
        seen = {Machine(*key, each.uid) for key, pairs in self._sightings.items() for _, each in pairs}
        seen |= {Machine(*key, each.uid) for key, deeds in self._deeds.items() for each in deeds.values()}
        # An action that only the audit log has goes to the machine that had the name then, if any is known.
        named = {each[:2] for each in seen if each.uid}
        return {each for each in seen if each.uid or each[:2] not in named}

    def faults(self, machine: Machine, after: float, present: Iterable[tuple[Run, Sighting]] = ()) -> list[Sighting]:
        """Returns the machine's faults, oldest first. A fault counts once, however many runs or findings showed it."""
        faults: list[Sighting] = []
        sightings = (*self._sightings.get(machine[:2], ()), *present)
        for run, new in sorted(
            (pair for pair in sightings if pair[1].uid == machine.uid), key=lambda pair: pair[1].opened
        ):
            if faults and self._goes_on(faults[-1], run, new):
                last = max(faults[-1], new, key=lambda each: each.until)
                devices = tuple(dict.fromkeys((*faults[-1].devices, *new.devices)))
                faults[-1] = replace(
                    faults[-1], code=last.code, until=last.until, is_over=last.is_over, devices=devices
                )
            else:
                faults.append(new)
        return [each for each in faults if each.until >= after]

    def _goes_on(self, old: Sighting, run: Run, new: Sighting) -> bool:
        if new.opened <= old.until + SAME_MOMENT * (not old.is_over):
            return True
        is_new = new.since > old.until if new.since else new.opened > run.started + LOADING_TIME
        if old.is_over or old.code != new.code or is_new:
            return False
        between = (each for each in self.runs if old.until < each.started and each.ended < run.started)
        return not any(each.context == run.context and each.is_whole for each in between)

    def deeds(self, machine: Machine, born: float, replaced: float, after: float) -> list[Deed]:
        """Returns the actions on a machine that had its name from `born` until `replaced`, oldest first."""
        deeds = self._deeds.get(machine[:2], {}).values()
        own = (each for each in deeds if (each.uid == machine.uid if each.uid else born <= each.at < replaced))
        return sorted((each for each in own if each.at >= after), key=lambda each: each.at)

    def recorded(self, context: str, after: float) -> float:
        """Returns for how many seconds since `after` some run was recording the context."""
        total, reached = 0.0, after
        for run in (run for run in self.runs if run.context == context and run.ended > after):
            total += max(0, run.ended - max(run.started, reached))
            reached = max(reached, run.ended)
        return total
