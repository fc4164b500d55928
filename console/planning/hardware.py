"""What a plan says of the hardware when it would return a node or a device to service."""

from collections.abc import Iterable, Sequence

from console.diagnosis.devices.hardware.reports import EXPORTER, PLUGINS_LOG
from console.model import codes
from console.model.findings import Device
from console.model.hardware import ExporterReport, HardwareFault, name_of
from console.model.inspections import LogExcerpt
from console.profiles import Profiles, like
from console.state.cluster import State
from console.text.phrases import count, listing

MOST_FAULTS = 3


def returns_to_service(rows: Iterable[Device], how: str) -> list[str]:
    """A risk for each of the first few hardware faults. `how` is a verb phrase, such as "returns to service"."""
    faults = (fault for row in rows if row.finding for fault in row.finding.hardware if fault.kind == "fault")
    told = list(dict.fromkeys(map(_told, faults)))
    risks = [f"This {how} {text}. The device has not been repaired." for text in told[:MOST_FAULTS]]
    if others := told[MOST_FAULTS:]:
        risks.append(f"The node's devices have {count(len(others), 'other fault')}.")
    return risks


def _told(fault: HardwareFault) -> str:
    source = fault.source.lower() if fault.source in (EXPORTER, PLUGINS_LOG) else fault.source
    return (
        f"{name_of(fault) or 'a device'}, for which {source} reports {f'Xid {fault.xid}' if fault.xid else fault.name}"
    )


def clears_unhealthy_mark(rows: Iterable[Device]) -> str:
    """Returns a warning if restarting the plugin could clear the unhealthy mark of an unrepaired device, or else ""."""
    marked = [f"{_unhealthy(row):,} {row.resource}" for row in rows if _needs_repair(row)]
    if not marked:
        return ""
    return (
        f"This may clear the unhealthy mark of {listing(marked)}, and nothing shows a repair. "
        "New pods may then get a faulty device."
    )


def _unhealthy(row: Device) -> int:
    # The kubelet also marks all the devices of a plugin that has gone, which says nothing about the hardware.
    is_plugins_word = row.allocatable or (row.finding and row.finding.code == codes.DEVICES_UNHEALTHY)
    has_fault = row.finding and any(fault.kind == "fault" for fault in row.finding.hardware)
    return max(0, (row.capacity or 0) - (row.allocatable or 0)) if is_plugins_word or has_fault else 0


def _needs_repair(row: Device) -> bool:
    """Whether the row has an unhealthy device that no harmless Xid accounts for."""
    faults = row.finding.hardware if row.finding else ()
    if any(fault.kind == "fault" for fault in faults):
        return _unhealthy(row) > 0
    return _unhealthy(row) > len({name_of(fault) for fault in faults if fault.kind == "harmless"})


def unread_evidence(state: State, profiles: Profiles, node: str, rows: Sequence[Device]) -> tuple[str, ...]:
    """A risk for each source of the node's hardware evidence that has just failed to answer."""
    if not rows:
        return ()
    gaps = _exporter_gaps(state, profiles, node, rows)
    for key in dict.fromkeys(row.plugin for row in rows):
        if (log := state.get(LogExcerpt, key)) and log.error:
            gaps.append(f"the log of {key} cannot be read: {log.error}")
    gaps += [f"the state of {row.resource} is unknown. {row.verdict}" for row in rows if row.status == "unknown"]
    return tuple(f"A hardware fault may be hidden, because {gap.rstrip('.')}." for gap in gaps)


def _exporter_gaps(state: State, profiles: Profiles, node: str, rows: Sequence[Device]) -> list[str]:
    if state.sources.any_in("stale", ("pods", "daemonsets", "resourceslices")):
        return ["the console's view of the cluster is stale"]
    if exporter := next((row.exporter for row in rows if row.exporter), ""):
        report = state.get(ExporterReport, node)
        if report and report.error:
            return [f"the exporter {exporter} cannot be read: {report.error}"]
        return _unjudged_alarms(report, rows) if report else []
    if not state.sources.covers("pods"):
        return ["not all pods can be read, and an exporter may be among the others"]
    names = [name for profile in profiles if profile.exporter for name in profile.exporter.workloads]
    down = (pod for pod in state.agents_on[node] if pod.phase != "Running" and like(pod.workload, names))
    return [f"the exporter {pod.key} is not running" for pod in down]


def _unjudged_alarms(report: ExporterReport, rows: Sequence[Device]) -> list[str]:
    """Returns the exporter's alarms that no finding covers, as on a node whose plugin is turned off."""
    if any(row.finding and row.finding.hardware for row in rows) or all(row.status != "info" for row in rows):
        return []
    alarms = dict.fromkeys(alarm for reading in report.readings for alarm in reading.alarms)
    return [f"the exporter reports {listing(alarms)}, which no finding covers"] if alarms else []
