"""The devices of a DeviceClass on each node, as far as its driver's ResourceSlices can be counted.

A class may select only some of a driver's devices, so these counts are upper bounds: they can prove a shortage, and
never that a pod fits.
"""

from typing import NamedTuple

from console.diagnosis.devices.facts.device_taints import keeps_claims_away
from console.model.nodes import CLASS_RESOURCE, DeviceClass
from console.state.cluster import State


class ClassCount(NamedTuple):
    size: int
    free: int
    holders: list[str]
    """The key of the pod that holds each claimed device."""


def driver_behind(state: State, resource: str) -> str | None:
    """Returns the DRA driver whose class serves a resource: "" if the class names none, and None without a class."""
    for each in state.all(DeviceClass).values():
        if resource in (each.extended_resource, CLASS_RESOURCE + each.name):
            return each.driver
    return "" if resource.startswith(CLASS_RESOURCE) else None


def counts_of(state: State, driver: str) -> dict[str, ClassCount]:
    """Returns the counts by node, or nothing if a device can be divided or shared, or belongs to no single node."""
    slices = state.slices_by[driver]
    is_countable = all(
        piece.node and not (each.part_of or each.is_shared) for piece in slices for each in piece.devices
    )
    if not (is_countable and state.sources.covers("resourceslices") and state.sources.covers("resourceclaims")):
        return {}
    return {node: _count(state, driver, node) for node in sorted({piece.node for piece in slices})}


def _count(state: State, driver: str, node: str) -> ClassCount:
    held = {
        (device.pool, device.device): state.holders_of(claim)[:1]
        for claim in state.claims_at[node]
        for device in claim.devices
        if device.driver == driver
    }
    devices = [(piece, each) for piece in state.current_slices(node, driver) for each in piece.devices]
    # A claim may tolerate a rule's taint, so only the driver's own taints rule a device out.
    free = sum(
        (piece.pool, each.name) not in held and not any(map(keeps_claims_away, each.taints)) for piece, each in devices
    )
    return ClassCount(len(devices), free, [key for keys in held.values() for key in keys])
