"""The taints of a DRA device, which come from its driver or from a DeviceTaintRule."""

from console.model.nodes import DeviceTaintRule, ResourceSlice, SliceDevice, Taint
from console.state.cluster import State


def taints_of(state: State, piece: ResourceSlice, device: SliceDevice) -> list[Taint]:
    ruled = [
        rule.taint
        for rule in state.all(DeviceTaintRule).values()
        if rule.taint
        and rule.driver in ("", piece.driver)
        and rule.pool in ("", piece.pool)
        and rule.device in ("", device.name)
    ]
    return sorted((*device.taints, *ruled), key=str)


def keeps_claims_away(taint: Taint) -> bool:
    """Whether the taint has any effect. Kubernetes says to take an effect that is not known as None."""
    return taint.effect in ("NoSchedule", "NoExecute")
