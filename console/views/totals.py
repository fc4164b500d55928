"""A resource's totals over the fleet, as the cells of a table."""

from console.session import Session
from console.views.marks import Cell, number
from console.views.theme import Role

TOTAL_TITLES = ("RESOURCE", "NODES", "EXPECTED", "CAPACITY", "ALLOC", "IN USE", "USABLE", "MAX POD", "PENDING")


def total_cells(session: Session, resource: str) -> list[Cell]:
    total, sources = session.diagnosis.totals[resource], session.state.sources
    pods_known, plugin = sources.covers("pods"), "/" in resource
    in_use = total.in_use if sources.covers("pods" if plugin else "resourceclaims") else None
    pending = session.state.jobs.pending[resource] if pods_known and plugin else None
    likely = [session.state.peers.likely(node, resource) for node in total.uncounted]
    lacks: Role = "degraded" if total.allocatable < total.expected or likely else "text"
    return [
        Cell(resource),
        Cell(f"{total.nodes - total.faulty:,}/{total.nodes:,}", "degraded")
        if total.faulty
        else Cell(number(total.nodes)),
        Cell(number(total.expected + sum(likely)) + "+" * (0 in likely)),
        Cell(number(total.capacity)),
        Cell(number(total.allocatable), lacks),
        Cell(number(in_use, "?"), "unknown" if in_use is None else "text"),
        *(Cell("?", "unknown") if in_use is None else Cell(number(free)) for free in (total.usable, total.largest_fit)),
        Cell("?" * plugin, "unknown") if pending is None else Cell(number(pending or None, ""), "degraded"),
    ]
