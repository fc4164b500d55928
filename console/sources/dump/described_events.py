"""The Events at the end of a description. In NVIDIA's must-gather there are no others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from console.sources.dump.described_nodes import first_cell
from console.sources.dump.descriptions import Description

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_ROW = re.compile(
    r"\s+(?P<type>Normal|Warning)\s+(?P<reason>\S+)\s+(?P<age>(?:\d{1,4}[smhdy]){1,2}|<\w+>)"
    r"(?: \(x(?P<count>\d{1,9}) over \S+\))?(?P<gap>\s*)(?P<rest>.*)"
)
_CONTAINER = re.compile(r"^spec\.\w+\{[^}]*\}: ")


@dataclass
class DescribedEvent:
    type: str
    reason: str
    age: float
    count: int
    component: str
    message: str


def events_of(description: Description) -> Iterator[DescribedEvent]:
    """Yields the Events in a description, except those whose age kubectl did not know."""
    lines = description.sections.get("Events", [])
    message_column = next((line.find("Message") for line in lines if line.split()[:2] == ["Type", "Reason"]), -1)
    event = None
    for line in (*lines, ""):
        row = _ROW.fullmatch(line)
        if event and line[:1].strip():
            event.message += f"\n{line}"
            continue
        if event:
            yield event
        event = None
        if row and not row["age"].startswith("<"):
            has_source = row.start("rest") != message_column or len(row["gap"]) < len("  From")
            source, message = first_cell(row["rest"]) if has_source else ("", row["rest"])
            # Before 1.19, the source is "kubelet, NODE".
            component, repeats = source.partition(",")[0], int(row["count"] or 1)
            event = DescribedEvent(
                row["type"], row["reason"], _age(row["age"]), repeats, component, _CONTAINER.sub("", message)
            )


def _age(text: str) -> float:
    """The seconds that one of kubectl's ages stands for. kubectl rounds down, so "50m" may be nearly 51 minutes."""
    parts = [(int(number), _UNITS[unit]) for number, unit in re.findall(r"(\d+)(\w)", text)]
    seconds = sum(number * unit for number, unit in parts)
    # Below these ages it prints the smaller unit too, unless that is 0.
    finest = next((unit for below, unit in ((600, 1), (8 * 3600, 60), (8 * 86400, 3600)) if seconds < below), 86400)
    return seconds + finest
