"""This module gives each status a sign or a word as well as a colour, and builds the cells of a device row."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.text import Text

from console.model.findings import WORST_FIRST, Device, ElectionState, Status
from console.text.phrases import age, clean
from console.views.theme import Palette, Role


class Cell(NamedTuple):
    text: str
    role: Role = "text"


MARKS: dict[Status, Cell] = {
    "critical": Cell("✖", "failed"),
    "warning": Cell("▲", "degraded"),
    "unknown": Cell("?", "unknown"),
    "settling": Cell("◌", "unknown"),
    "healthy": Cell("✔", "healthy"),
    "info": Cell("·", "muted"),
}
STALE = Cell("?", "stale")

ELECTION_STATUS: dict[ElectionState, Status] = {
    "stale": "critical",
    "flapping": "warning",
    "unknown": "unknown",
    "healthy": "healthy",
    "released": "info",
    "abandoned": "info",
}


def styled(palette: Palette, *parts: str | Cell, bold: bool = False) -> Text:
    """Joins the parts into coloured text, cleaned and never read as markup. All outside text must be shown this way."""
    text = Text()
    for part in parts:
        cell = Cell(part) if isinstance(part, str) else part
        text.append(clean(cell.text), f"{'bold ' * bold}{palette[cell.role]}")
    return text


def number(value: int | None, absent: str = "-") -> str:
    return absent if value is None else f"{value:,}"


DEVICE_TITLES = ("", "NODE", "RESOURCE", "CAP", "ALLOC", "USED", "PLUGIN", "REGISTRATION", "SOCKET", "SINCE", "POD")


def device_cells(row: Device, now: float, *, stale: bool) -> list[Cell]:
    mark = MARKS[row.status]
    alarm: Role = mark.role if row.status in ("critical", "warning") else "text"
    if row.plugin:
        plugin = Cell(
            f"{row.plugin_state} {age(now - row.plugin_since)}", "text" if row.plugin_state == "Running" else alarm
        )
    else:
        plugin = Cell(
            f"1 of {len(row.candidates)}" if row.candidates else "none seen", "unknown" if row.candidates else "muted"
        )
    roles: dict[str, Role] = {"unknown": "unknown", "registered": "text", "present": "text"}
    inferred = "" if row.socket_observed or row.socket == "unknown" else "~"
    since = row.since or (row.finding.since if row.finding and row.finding.alarming else 0)
    history = (age(now - since) if since else "", f"was {row.was:,}" if row.was else "")
    cells = [
        mark,
        Cell(row.node),
        Cell(row.resource),
        Cell(number(row.capacity), "text" if row.capacity else alarm),
        Cell(number(row.allocatable), alarm),
        Cell(number(row.in_use, "?"), "unknown" if row.in_use is None else "text"),
        plugin,
        Cell(row.registration.replace("-", " "), roles.get(row.registration, alarm)),
        Cell(inferred + row.socket, roles.get(row.socket, alarm)),
        Cell(", ".join(filter(None, history)), "muted"),
        Cell(row.plugin.partition("/")[2], "muted"),
    ]
    if stale:
        return [STALE, *(Cell(cell.text, "stale") for cell in cells[1:])]
    return [Cell(cell.text, "muted") for cell in cells] if row.status == "info" else cells


def worst_first(rows: Iterable[Device]) -> list[Device]:
    return sorted(rows, key=lambda row: (WORST_FIRST[row.status], row.key))
