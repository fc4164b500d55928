"""A node's description, as the objects that kubectl made it from."""

import re
from datetime import datetime
from typing import Any

from console.model.nodes import Counts, ResourceSlice, SliceDevice
from console.sources.dump.descriptions import Description
from console.sources.wire.meta import devices

Json = dict[str, Any]

_TIME = r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d [+-]\d{4}"
_CONDITION = re.compile(rf"\s*(\S+)\s+(\S+)\s+({_TIME})\s+({_TIME})(\s*)(.*)")
_TABLE_HEAD = re.compile(r"\s*(?:Type\s+Status|-+\s+-+)\s")
_EMPTY_REASON = len("  Reason")
_ANNOTATION = re.compile(r"([\w./-]+)[:=] ?(.*)")
_TAINT = re.compile(r"([^\s=:]+)(?:=([^\s:]*))?:(\w+)")
_NODE_INFO = {
    "Boot ID": "bootID",
    "Kernel Version": "kernelVersion",
    "OS Image": "osImage",
    "Container Runtime Version": "containerRuntimeVersion",
    "Kubelet Version": "kubeletVersion",
}


def node_of(description: Description) -> Json:
    """A described node as the API's JSON. Raises ValueError if damaged text would give the node a wrong state."""
    labels = (line.strip().partition("=") for line in description.lines("Labels"))
    info = description.fields("System Info")
    capacity, allocatable = _resources(description)
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": description.name,
            "creationTimestamp": _time(description.value("CreationTimestamp")),
            "labels": {key: value for key, _, value in labels},
            "annotations": _annotations(*description.sections.get("Annotations", [])),
        },
        "spec": {
            "unschedulable": description.value("Unschedulable").lower() == "true",
            "taints": [_taint(line.strip()) for line in description.lines("Taints")],
            "providerID": description.value("ProviderID"),
        },
        "status": {
            "conditions": _conditions(description.lines("Conditions")),
            "capacity": capacity,
            "allocatable": allocatable,
            "nodeInfo": {field: info.get(title, "") for title, field in _NODE_INFO.items()},
        },
    }


def is_complete(description: Description) -> bool:
    """Whether a node's description has its first and last sections. Its Events are optional."""
    titles = description.sections.keys()
    return "Labels" in titles and bool(titles & {"Allocated resources", "Pods"})


def last_renewal(description: Description) -> datetime | None:
    """When the kubelet last renewed its Lease. On a Ready node, that was at most ten seconds before kubectl ran."""
    return _time(description.fields("Lease").get("RenewTime", ""))


def requested(description: Description) -> Counts:
    """Returns how many devices the described node's pods ask for, by resource."""
    rows = (line.split() for line in description.lines("Allocated resources"))
    return devices({row[0]: row[1] for row in rows if len(row) == 3})


def _resources(description: Description) -> tuple[dict[str, str], dict[str, str]]:
    capacity, allocatable = description.fields("Capacity"), description.fields("Allocatable")
    if "System Info" in description.sections and allocatable:
        return capacity, allocatable
    # In an excerpt, a line that is missing says nothing. But what has no capacity has nothing allocatable either.
    if not capacity and "System Info" not in description.sections:
        raise ValueError("it is cut short, or has no Capacity")
    if lacking := [name for name, amount in capacity.items() if amount != "0" and not allocatable.get(name)]:
        raise ValueError(f"it is cut short, or has no Allocatable for {lacking[-1]}")
    # A line that was cut has a smaller number.
    if list(description.sections)[-1] == "Allocatable" and description.sections["Allocatable"][-1]:
        last = next(reversed(allocatable), "")
        if capacity.get(last) != allocatable.get(last) and capacity.get(last, "").startswith(allocatable[last]):
            raise ValueError(f"it is cut short at {last}")
    return capacity, dict.fromkeys(capacity, "0") | allocatable


def _time(text: str) -> datetime | None:
    if not text or text.startswith("<"):
        return None
    try:
        return datetime.strptime(text, "%a, %d %b %Y %H:%M:%S %z")
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time as kubectl prints it") from None


def _taint(text: str) -> Json:
    if not (taint := _TAINT.fullmatch(text)):
        raise ValueError(f"{text[:80]!r} is not a taint")
    return {"key": taint[1], "value": taint[2] or "", "effect": taint[3]}


def _annotations(first: str = "", *others: str) -> dict[str, str]:
    """Parses a description's annotations, where a long value continues on the indented lines below its key."""
    values: dict[str, list[str]] = {}
    current: list[str] = []
    column = len(first) - len(first.lstrip())
    for line in (first, *others):
        if len(line) - len(line.lstrip()) <= column and (pair := _ANNOTATION.fullmatch(line.strip())):
            current = values[pair[1]] = [pair[2]] if pair[2] else []
        else:
            current.append(line[column + 2 :])
    return {key: "\n".join(parts) for key, parts in values.items()}


def _conditions(lines: list[str]) -> list[Json]:
    conditions: list[Json] = []
    for line in lines:
        if row := _CONDITION.fullmatch(line):
            name, status, heartbeat, changed, gap, rest = row.groups()
            reason, message = ("", rest) if len(gap) >= _EMPTY_REASON else first_cell(rest)
            times = {"lastHeartbeatTime": _time(heartbeat), "lastTransitionTime": _time(changed)}
            conditions.append({"type": name, "status": status, "reason": reason, "message": message, **times})
        elif re.match(r"\s+\S+\s+(?:True|False|Unknown)\s", line):
            raise ValueError(f"its condition {line.split()[0]} is cut short, or has no times as kubectl prints them")
        elif conditions and not _TABLE_HEAD.match(line):
            conditions[-1]["message"] += f"\n{line}"
    return conditions


def first_cell(row: str) -> tuple[str, str]:
    """Splits a table's row into its first cell and the rest, also where a paste has squeezed the spaces."""
    first, *rest = re.split(r"\s{2,}|\t" if "  " in row or "\t" in row else " ", row, maxsplit=1)
    return first, "".join(rest)


def slices_of(description: Description) -> list[ResourceSlice]:
    """Returns a stand-in for each pool that kubectl 1.36 lists. A description has only the number of devices."""
    rows = (line.split() for line in description.lines("Node-Local ResourceSlices"))
    return [
        ResourceSlice(
            row[0],
            description.name,
            row[1],
            devices=tuple(SliceDevice(f"device-{number}") for number in range(int(row[3]))),
            name=f"{description.name}-{row[0]}-{row[1]}",
        )
        for row in rows
        if len(row) == 4 and re.fullmatch(r"\d{1,4}", row[3])
    ]
