"""What is known of a node's physical devices."""

from typing import Literal

from console.model.record import Object, Record

Repair = Literal["none", "application", "unknown", "reset", "reboot", "support"]
"""What a faulty device needs. The values run from the mildest repair to the gravest."""


class Reading(Record, frozen=True):
    """An exporter's figures for one device. None is "not collected", which is not zero."""

    index: str = ""
    uuid: str = ""
    pci: str = ""
    model: str = ""
    driver: str = ""
    temperature: float | None = None
    last_xid: int | None = None
    """The exporter's gauge of the last Xid. The gauge has no time, and stays until the exporter restarts."""
    recent_xids: tuple[int, ...] = ()
    memory_errors: int | None = None
    """The number of uncorrectable memory errors."""
    alarms: tuple[str, ...] = ()
    """The names of the metrics that say that the device has failed."""
    holders: tuple[str, ...] = ()


class ExporterReport(Object, frozen=True, tag="exporter-report"):
    """One reading of a GPU exporter's metrics page. The record has the name of the exporter's node."""

    at: float = 0
    readings: tuple[Reading, ...] = ()
    error: str = ""


class HardwareFault(Record, frozen=True, kw_only=True):
    """One thing that an agent, a driver or an exporter says about a node's devices."""

    source: str
    text: str
    """The fault in the source's own words."""
    name: str
    """A name for the fault that is the same on every node, and that goes into the finding's id."""
    kind: Literal["fault", "harmless", "blind", "old"] = "fault"
    """The kind "blind" means that the agent cannot check, and "old" that the report predates the node's last boot."""
    at: float = 0
    xid: int = 0
    meaning: str = ""
    repair: Repair = "unknown"
    index: str = ""
    uuid: str = ""
    pci: str = ""


class PhysicalDevice(Record, frozen=True):
    """One GPU, however it is sliced or shared."""

    reading: Reading
    health: Literal["faulty", "unhealthy", "no fault seen", "unknown"] = "unknown"
    """A device is "unhealthy" if the kubelet marks it so, and "faulty" if a hardware fault names it."""
    holders: tuple[str, ...] = ()
    xid: int | None = None


def name_of(device: Reading | HardwareFault) -> str:
    ids = ", ".join(filter(None, (device.uuid, device.pci and f"PCI {device.pci}")))
    return f"GPU {device.index}{f' ({ids})' if ids else ''}" if device.index else ids
