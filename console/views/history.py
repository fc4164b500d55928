"""A node's earlier faults, tests and actions, for `devconsole history`, the node's page and the verdict."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import humanize

from console.model.findings import Evidence, Finding
from console.model.nodes import Node
from console.model.past import RECALL, Deed, Machine, Past, Run, Sighting
from console.session import Session
from console.state.sightings import devices_named
from console.text.phrases import age, listing
from console.views.as_json import Json, when

_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth"}


class NodeHistory(NamedTuple):
    machine: Machine
    faults: list[Sighting]
    deeds: list[Deed]
    is_replaced: bool = False
    """Whether a later machine has taken the name."""

    @property
    def repeated_devices(self) -> list[str]:
        named = Counter(device for fault in self.faults for device in fault.devices)
        return [device for device, faults in named.items() if faults > 1]


def histories(past: Past, after: float) -> list[NodeHistory]:
    """Returns the history of each machine that has any since `after`, the worst offender first."""
    by_name, found = defaultdict[tuple[str, str], list[Machine]](list), []
    for machine in sorted(past.machines(), key=lambda each: (past.births.get(each.uid, 0), each)):
        by_name[machine[:2]].append(machine)
    for machines in by_name.values():
        changes = [0, *(past.births.get(each.uid, 0) for each in machines[1:]), math.inf]
        for machine, (born, replaced) in zip(machines, pairwise(changes), strict=True):
            deeds = past.deeds(machine, born, replaced, after)
            found.append(NodeHistory(machine, past.faults(machine, after), deeds, replaced < math.inf))
    found = [each for each in found if each.faults or each.deeds]
    return sorted(
        found,
        key=lambda each: (
            each.is_replaced,
            -len(each.faults),
            -max((fault.until for fault in each.faults), default=0),
            each.machine,
        ),
    )


def history_of(session: Session, node: Node) -> NodeHistory:
    """Returns what the earlier runs and this run say of the machine that is the node now."""
    machine, after = Machine(session.context, node.name, node.uid), session.now() - RECALL
    run = session.sightings.as_run(Run(session.context, session.state.seen.began, session.now()), node.name)
    faults = session.past.faults(machine, after, [(run, each) for each in run.sightings])
    earlier = session.past.deeds(machine, node.created, math.inf, after)
    deeds = {(each.id, each.text): each for each in (*earlier, *run.deeds) if each.uid in ("", node.uid)}
    return NodeHistory(machine, faults, list(deeds.values()))


def recurrence(session: Session, name: str, finding: Finding) -> str:
    """Says how often the node has had a fault lately, counting this finding. Returns "" if this is its first."""
    if (node := session.state.get(Node, name)) is None:
        return ""
    faults = history_of(session, node).faults
    # The last fault is the present one, unless the finding is too new to have been noted.
    earlier = faults if faults and faults[-1].is_over else faults[:-1]
    if not earlier:
        return ""
    is_same = any(not set(each.devices).isdisjoint(devices_named(node, finding)) for each in earlier)
    nth = _ORDINALS.get(len(earlier) + 1) or humanize.ordinal(len(earlier) + 1)
    return f"{nth} fault in {age(RECALL).removesuffix('d')} days{', the same GPU' * is_same}"


def entries(history: NodeHistory) -> list[Evidence]:
    """Returns the faults and the actions as one list, the newest first."""
    faults = (
        Evidence(
            "fault",
            each.opened,
            f"{each.text}{f', on {listing(each.devices, 2)}' if each.devices else ''}. {_lasted(each)}",
        )
        for each in history.faults
    )
    deeds = (Evidence(each.verb, each.at, f"{each.outcome}, by {each.actor}. {each.text}") for each in history.deeds)
    return sorted((*faults, *deeds), key=lambda each: -each.at)


def earlier_entries(session: Session, node: Node) -> list[Evidence]:
    """Returns the node's entries without the fault that is open now, which its verdict tells."""
    history = history_of(session, node)
    faults = [each for each in history.faults if each.is_over or each.until < session.now() - 1]
    return entries(history._replace(faults=faults)) if session.mode in ("live", "demo") else []


def _lasted(fault: Sighting) -> str:
    length = age(fault.until - fault.opened)
    return f"It was over after {length}." if fault.is_over else f"It was watched for {length}, and not seen to end."


def coverage(past: Past, context: str, after: float, now: float) -> str:
    seconds = past.recorded(context, after)
    share = seconds / max(1, now - after)
    percent = "under 1%" if share < 0.01 else f"{share:.0%}"
    return f"Recordings cover {age(seconds)} of the last {age(now - after)} of {context} ({percent})."


def history_json(history: NodeHistory) -> Json:
    machine = history.machine
    return {
        "context": machine.context,
        "node": machine.name,
        "uid": machine.uid or None,
        "replaced": history.is_replaced,
        "faults": [
            {
                "at": when(each.opened),
                "until": when(each.until) if each.is_over else None,
                "code": each.code,
                "text": each.text,
                "devices": each.devices,
            }
            for each in history.faults
        ],
        "actions": [
            {"at": when(each.at), "verb": each.verb, "by": each.actor, "outcome": each.outcome, "text": each.text}
            for each in history.deeds
        ],
    }
