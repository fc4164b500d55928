"""The device nodes that are cordoned: who did that, why, for how long, and how many devices stand idle."""

from typing import NamedTuple

from console.model.nodes import Counts, Node
from console.session import Session
from console.text.phrases import age, listing
from console.views.as_json import Json, when
from console.views.marks import Cell

CORDON_TITLES = ("", "CORDONED", "FOR", "BY", "IDLE", "WHY")


class Cordon(NamedTuple):
    node: str
    by: str
    at: float
    reason: str
    idle: Counts | None
    """The allocatable devices that no pod holds, or None if the node's pods are not known."""


def cordons(session: Session) -> list[Cordon]:
    """Returns the cordons, the oldest first."""
    found = []
    for node in (node for node in session.state.all(Node).values() if node.cordoned):
        if rows := session.diagnosis.devices_on(node.name):
            work = next((row.maintenance for row in rows if row.maintenance), None)
            by, at, why = (
                (work.actor, node.cordoned_at, work.state) if work else (node.cordoned_by, node.cordoned_at, "")
            )
            if note := node.handover:
                by, at, why = note.who, note.at, note.why
            idle = {row.resource: row.idle for row in rows if row.idle}
            found.append(Cordon(node.name, by, at, why, None if any(row.in_use is None for row in rows) else idle))
    return sorted(found, key=lambda each: (each.at, each.node))


def cordon_json(cordon: Cordon) -> Json:
    return {
        "node": cordon.node,
        "by": cordon.by or None,
        "at": when(cordon.at),
        "reason": cordon.reason or None,
        "idleDevices": None if cordon.idle is None else sum(cordon.idle.values()),
    }


def cordon_cells(cordon: Cordon, now: float) -> list[Cell]:
    idle = "?" if cordon.idle is None else listing([f"{number:,} {name}" for name, number in cordon.idle.items()], 2)
    return [
        Cell("⊘", "degraded"),
        Cell(cordon.node),
        Cell(age(now - cordon.at) if cordon.at else "?"),
        Cell(cordon.by or "?"),
        Cell(idle or "none"),
        Cell(cordon.reason),
    ]
