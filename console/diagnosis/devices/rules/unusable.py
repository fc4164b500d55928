"""The row of devices that are all advertised, on a node where the pods that ask for them cannot start, or crash."""

from collections.abc import Mapping
from types import MappingProxyType

from msgspec.structs import replace

from console.model import codes
from console.model.findings import Device, Finding

Blames = Mapping[str, Finding]
"""For one node, by resource or DRA driver: the finding about pods that puts the fault on that node."""
NO_BLAMES: Blames = MappingProxyType({})


def unless_pods_fail(row: Device, finding: Finding | None) -> Device:
    """Turns a healthy row into a fault if a finding blames the node for its failing pods. Other rows stay."""
    if finding is None or row.status != "healthy":
        return row
    fault = "jobs crash" if finding.code == codes.JOBS_CRASHING else "pods cannot start"
    return replace(
        row,
        status=finding.severity,
        verdict=f"The devices are advertised, but {fault} with them. {finding.account}",
        brief=fault,
        finding=finding,
        usable=0,
    )
