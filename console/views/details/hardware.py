"""This module shows a node's physical devices as a table, and a hardware fault as a ticket for the vendor."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from console.model.findings import Finding
from console.model.hardware import PhysicalDevice, name_of
from console.model.nodes import Node
from console.model.observations import ActionStep
from console.session import Session
from console.state.peers import instance_type_of
from console.text.phrases import inert, listing, timestamp
from console.views.grid import without_empty_columns
from console.views.marks import Cell, styled
from console.views.theme import Palette, Role

TITLES = ("GPU", "ID", "HEALTH", "HOLDER", "LAST XID", "MEMORY ERRORS", "TEMP")
NOT_COLLECTED = "not collected"
_ROLES: dict[str, Role] = {"faulty": "failed", "unhealthy": "degraded", "unknown": "unknown"}


def device_rows(devices: Iterable[PhysicalDevice]) -> list[list[Cell]]:
    def figure(value: float | None, text: str) -> Cell:
        return Cell(NOT_COLLECTED, "muted") if value is None else Cell(text)

    return [
        [
            Cell(reading.index or "?"),
            Cell(reading.uuid or reading.pci or "not known", "muted"),
            Cell(device.health, _ROLES.get(device.health, "text")),
            Cell(listing(device.holders, 2) or "none known", "text" if device.holders else "muted"),
            figure(device.xid, str(device.xid or "none")),
            figure(reading.memory_errors, str(reading.memory_errors)),
            figure(reading.temperature, f"{reading.temperature or 0:g} °C"),
        ]
        for device in devices
        for reading in (device.reading,)
    ]


def device_table(palette: Palette, devices: Iterable[PhysicalDevice]) -> list[Text]:
    """Returns the devices as aligned lines, without the columns of which nothing is known."""
    unknown = (NOT_COLLECTED, "none known", "not known", "?")
    rows = [[Cell("") if cell.text in unknown else cell for cell in row] for row in device_rows(devices)]
    rows = without_empty_columns([[Cell(title, "muted") for title in TITLES], *rows])
    widths = [max(len(cell.text) for cell in column) + 2 for column in zip(*rows, strict=True)]
    padded = (
        (Cell(cell.text.ljust(width), cell.role) for cell, width in zip(row, widths, strict=True)) for row in rows
    )
    return [styled(palette, *row) for row in padded]


def device_lines(devices: Sequence[PhysicalDevice]) -> list[str]:
    rows = [list(TITLES), *([cell.text for cell in row] for row in device_rows(devices))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def ticket(session: Session, finding: Finding) -> str:
    node = session.state.get(Node, finding.witness) or Node(name=finding.witness)
    readings = [each.reading for each in finding.physical]
    faulty = [each.reading for each in finding.physical if each.health in ("faulty", "unhealthy")]
    driver = next((each.driver for each in readings if each.driver), session.state.traits["driver"](node))
    fields = {
        "Node": [node.name],
        "Provider ID": [node.provider_id],
        "Instance type": [instance_type_of(node)],
        "Device": [f"{name_of(each)} {each.model}".strip() for each in faulty],
        "Driver": [driver],
        "Kernel": [node.kernel],
        "Fault": [
            f"{timestamp(each.at) if each.at else 'Time unknown'}, {each.source}: {each.text}"
            for each in finding.hardware
        ],
        "Since": [timestamp(finding.since) if finding.since else ""],
        "As of": [timestamp(session.now())],
        "Tried": _tried_on(session, node.name) or ["nothing from this console"],
    }
    return inert(f"{title}: {value or 'unknown'}" for title, values in fields.items() for value in values or [""])


def _tried_on(session: Session, node: str) -> list[str]:
    return [
        f"{timestamp(moment.at)} {step.verb} {step.outcome}: {step.text}"
        for moment in session.timeline
        if moment.at <= session.now() and isinstance(step := moment.story, ActionStep)
        if step.outcome and node in step.nodes
    ]
