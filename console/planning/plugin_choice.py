"""Which plugin somebody means when they name only a node."""

from collections.abc import Sequence

from console.model.findings import Device
from console.text.phrases import listing


def rows_named(devices: Sequence[Device], resources: Sequence[str]) -> list[Device]:
    """The rows of the named resources, or all rows if none is named. An unambiguous name may lack its domain."""
    known = {row.resource for row in devices}
    wanted = set(resources)
    for short in wanted - known:
        whole = [name for name in known if name.endswith(f"/{short}")]
        wanted.update(whole if len(whole) == 1 else ())
    return [row for row in devices if not resources or row.resource in wanted]


def chosen_rows(devices: Sequence[Device], resources: Sequence[str], remedy: str = "") -> tuple[list[Device], str]:
    """The rows to act on, or no rows and the reason. Without `resources`, the broken rows or the only plugin count."""
    names = listing([row.resource for row in devices], 6)
    if not devices:
        return [], "The node has no device resources and no plugin."
    if resources:
        if not (rows := rows_named(devices, resources)):
            return [], f"The node has no {listing(resources)}. It has {names}."
    elif not (rows := [row for row in _broken(devices) if row.finding and row.finding.action == remedy]):
        rows = _likeliest(devices)
        if len({row.plugin for row in rows}) > 1:
            return [], f"The node has several plugins. Choose one with --resource: {names}."
    for row in rows:
        if row.candidates:
            return (
                [],
                f"The plugin of {row.resource} may be {listing(row.candidates)}. A devconsole profile can say which.",
            )
        if not row.plugin:
            return [], f"No plugin pod serves {row.resource} here. {row.verdict}"
    return rows, ""


def _broken(devices: Sequence[Device]) -> list[Device]:
    return [row for row in devices if row.finding and row.finding.alarming]


def _likeliest(devices: Sequence[Device]) -> list[Device]:
    settling, served = [row for row in devices if row.status == "settling"], [row for row in devices if row.plugin]
    return _broken(devices) or settling or [row for row in served if row.status != "info"] or served or list(devices)


def blamed_pod(devices: Sequence[Device], resources: Sequence[str]) -> tuple[str, str] | None:
    """Returns the pod and the container that the rows' alarms blame, if they all blame the same pod."""
    findings = (row.finding for row in rows_named(devices, resources))
    blamed = {each.pod: each.container for each in findings if each and each.alarming and each.pod}
    return blamed.popitem() if len(blamed) == 1 and not any(row.candidates for row in devices) else None
