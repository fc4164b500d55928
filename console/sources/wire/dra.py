"""Dynamic resource allocation, in its v1 and beta forms."""

import re
from collections import Counter

from console.model.nodes import (
    Allocation,
    Counts,
    DeviceClass,
    DeviceTaintRule,
    ResourceClaim,
    ResourceSlice,
    SliceDevice,
    Taint,
)
from console.sources.wire.meta import Named, NodeSelector, Wire, WireObject, seconds


class Consumption(Wire, frozen=True):
    counter_set: str = ""


class Tainted(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()


class Basic(Tainted, frozen=True):
    consumes_counters: tuple[Consumption, ...] = ()


class WireDevice(Tainted, frozen=True):
    name: str = ""
    basic: Basic = Basic()
    allow_multiple_allocations: bool | None = None
    consumes_counters: tuple[Consumption, ...] = ()

    def device(self) -> SliceDevice:
        counters = self.consumes_counters or self.basic.consumes_counters
        part_of = counters[0].counter_set if counters else ""
        return SliceDevice(self.name, self.taints or self.basic.taints, part_of, bool(self.allow_multiple_allocations))


class Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Wire, frozen=True):
    driver: str = ""
    node_name: str = ""
    pool: Pool = Pool()
    devices: tuple[WireDevice, ...] | None = None


class WireResourceSlice(WireObject, frozen=True):
    spec: SliceSpec = SliceSpec()

    def record(self) -> ResourceSlice:
        spec = self.spec
        return ResourceSlice(
            name=self.metadata.name,
            driver=spec.driver,
            node=spec.node_name,
            pool=spec.pool.name,
            generation=spec.pool.generation,
            pool_slices=spec.pool.resource_slice_count,
            devices=tuple(each.device() for each in spec.devices or ()),
        )


class DeviceAddress(Wire, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool | None = None


class AllocatedDevices(Wire, frozen=True):
    results: tuple[DeviceAddress, ...] = ()


class ClaimAllocation(Wire, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()
    node_selector: NodeSelector = NodeSelector()


class Consumer(Named, frozen=True):
    resource: str = "pods"


class ClaimStatus(Wire, frozen=True):
    allocation: ClaimAllocation = ClaimAllocation()
    reserved_for: tuple[Consumer, ...] = ()


class DeviceRequest(Wire, frozen=True):
    """The beta forms have the fields of `exactly` in the request itself."""

    device_class_name: str = ""
    count: int = 1
    admin_access: bool | None = None
    exactly: "DeviceRequest | None" = None
    first_available: tuple["DeviceRequest", ...] = ()


class DeviceRequests(Wire, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()


class ClaimSpec(Wire, frozen=True):
    devices: DeviceRequests = DeviceRequests()

    def wanted(self) -> Counts:
        wanted = Counter[str]()
        for each in self.devices.requests:
            request = each.exactly or next(iter(each.first_available), each)
            wanted[request.device_class_name] += 0 if request.admin_access else request.count
        return dict(+wanted)


class WireResourceClaim(WireObject, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    def record(self) -> ResourceClaim:
        allocation = self.status.allocation
        needs = (need for term in allocation.node_selector.terms() for need in term)
        return ResourceClaim(
            **self.metadata.identity,
            node=next((need.values[0] for need in needs if need.key == "metadata.name" and need.values), ""),
            devices=tuple(
                Allocation(result.driver, result.pool, result.device)
                for result in allocation.devices.results
                if not result.admin_access
            ),
            pods=tuple(
                f"{self.metadata.namespace}/{user.name}" for user in self.status.reserved_for if user.resource == "pods"
            ),
            deleted=seconds(self.metadata.deletion_timestamp),
            wanted=self.spec.wanted(),
        )


class Cel(Wire, frozen=True):
    expression: str = ""


class ClassSelector(Wire, frozen=True):
    cel: Cel = Cel()


class ClassSpec(Wire, frozen=True):
    extended_resource_name: str = ""
    selectors: tuple[ClassSelector, ...] = ()


class WireDeviceClass(WireObject, frozen=True):
    spec: ClassSpec = ClassSpec()

    def record(self) -> DeviceClass:
        expressions = " ".join(selector.cel.expression for selector in self.spec.selectors)
        named = re.search(r"""device\.driver\s*==\s*["']([\w.-]+)""", expressions)
        return DeviceClass(self.spec.extended_resource_name, named[1] if named else "", name=self.metadata.name)


class TaintSelector(DeviceAddress, frozen=True):
    device_class_name: str = ""
    selectors: tuple[Wire, ...] = ()


class TaintRuleSpec(Wire, frozen=True):
    device_selector: TaintSelector | None = None
    taint: Taint | None = None


class WireDeviceTaintRule(WireObject, frozen=True):
    spec: TaintRuleSpec = TaintRuleSpec()

    def record(self) -> DeviceTaintRule:
        chosen = self.spec.device_selector
        # The alpha form can select by CEL. Ignoring that part would blame every device.
        if chosen is None or chosen.device_class_name or chosen.selectors:
            return DeviceTaintRule(name=self.metadata.name)
        return DeviceTaintRule(self.spec.taint, chosen.driver, chosen.pool, chosen.device, name=self.metadata.name)
