"""A node's physical GPUs, joined from every source that knows one, and the pods that hold each."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.model.hardware import ExporterReport, HardwareFault, PhysicalDevice, Reading
from console.model.inspections import HostView
from console.model.workloads import Pod
from console.profiles import Profiles, like


def physical_id(device: str) -> str:
    """A device's id without its replica number. Time-slicing offers one GPU as "GPU-…::0", "GPU-…::1" and so on."""
    return device.partition("::")[0]


def checkpointed(view: HostView, pod: Pod, resource: str) -> list[str]:
    held = (each for each in view.holdings if (each.pod_uid, each.resource) == (pod.uid, resource))
    return list(dict.fromkeys(physical_id(device) for each in held for device in each.devices))


def _replicas_in(view: HostView, resource: str) -> Counter[str]:
    """How many healthy replicas of each physical device the kubelet's checkpoint lists."""
    return Counter(map(physical_id, (view.healthy or {}).get(resource, ())))


def sound_in(view: HostView, resource: str) -> set[str]:
    """The GPUs of which the checkpoint lists every replica as healthy. A plugin marks only one replica of a bad GPU."""
    replicas = _replicas_in(view, resource)
    return {device for device, number in replicas.items() if number == max(replicas.values())}


def is_exporter(family: Profiles, pod: Pod) -> bool:
    return any(profile.exporter and like(pod.workload, profile.exporter.workloads) for profile in family)


def exporter_of(facts: ResourceFacts) -> Pod | None:
    pods = facts.node_facts.agents if any(profile.exporter for profile in facts.family) else ()
    return next((pod for pod in pods if pod.phase == "Running" and is_exporter(facts.family, pod)), None)


def is_same(reading: Reading, fault: HardwareFault) -> bool:
    """Whether a reading and a fault are about the same device, by UUID, or else PCI slot, or else index."""
    for ours, theirs in (
        (reading.uuid, fault.uuid),
        (_slot(reading.pci), _slot(fault.pci)),
        (reading.index, fault.index),
    ):
        if ours and theirs:
            return ours == theirs
    return False


def _slot(address: str) -> str:
    return address.lower().partition(".")[0][-10:]


def physical_devices_of(facts: ResourceFacts, faults: Sequence[HardwareFault]) -> tuple[PhysicalDevice, ...]:
    if not any(profile.exporter or profile.health for profile in facts.family):
        return ()
    report = facts.state.get(ExporterReport, facts.node.name)
    holders, unhealthy, sound = _as_the_kubelet_has_them(facts, report.readings if report else ())
    readings = list(report.readings) if report else []
    readings += [
        Reading(uuid=each) for each in sorted({*holders, *unhealthy, *sound} - {each.uuid for each in readings})
    ]
    for fault in (each for each in faults if each.index or each.uuid or each.pci):
        match = next((position for position, each in enumerate(readings) if is_same(each, fault)), len(readings))
        known = readings[match] if readings[match:] else Reading()
        readings[match : match + 1] = [
            replace(known, index=known.index or fault.index, uuid=known.uuid or fault.uuid, pci=known.pci or fault.pci)
        ]

    def device(reading: Reading) -> PhysicalDevice:
        own = [fault for fault in faults if is_same(reading, fault)]
        # The exporter's word on a holder is as old as its page.
        named = [key for key in reading.holders if (pod := facts.state.get(Pod, key)) and not pod.finished]
        found = PhysicalDevice(
            reading,
            holders=tuple(dict.fromkeys((*holders.get(reading.uuid, ()), *named))),
            xid=next((each.xid for each in own if each.xid), reading.last_xid),
        )
        if any(each.kind == "fault" for each in own):
            return replace(found, health="faulty")
        is_marked = is_short and any("marking device as unhealthy" in each.text for each in own)
        if reading.uuid in unhealthy or (is_marked and reading.uuid not in sound):
            return replace(found, health="unhealthy")
        is_seen = reading.uuid in sound or (report and reading in report.readings)
        return replace(found, health="no fault seen") if is_seen else found

    is_short = facts.capacity != facts.allocatable
    return _with_unnamed_losses(facts, tuple(map(device, readings)), sound)


def _with_unnamed_losses(
    facts: ResourceFacts, devices: tuple[PhysicalDevice, ...], sound: set[str]
) -> tuple[PhysicalDevice, ...]:
    """Adds or doubts devices where the kubelet counts more unhealthy devices than any source identifies."""
    named = sum(each.health in ("faulty", "unhealthy") for each in devices)
    unnamed = (facts.capacity or 0) - (facts.allocatable or 0) - named
    if replicas := _healthy_replicas(facts):
        unnamed = min(unnamed, (facts.capacity or 0) // max(replicas.values()) - len(sound) - named)
    if unnamed <= 0:
        return devices
    doubted = (
        replace(each, health="unknown") if each.health == "no fault seen" and each.reading.uuid not in sound else each
        for each in devices
    )
    return (*doubted, *[PhysicalDevice(Reading(), "unhealthy")] * (unnamed if replicas else 0))


def _healthy_replicas(facts: ResourceFacts) -> Counter[str]:
    view = facts.node_facts.probe.view if facts.node_facts.probe else None
    return _replicas_in(view, facts.resource) if view else Counter()


def _as_the_kubelet_has_them(
    facts: ResourceFacts, exported: Sequence[Reading]
) -> tuple[dict[str, list[str]], set[str], set[str]]:
    """The holders of each device, the ids of the unhealthy devices, and the ids of those known to be healthy."""
    view = facts.node_facts.probe.view if facts.node_facts.probe else None
    holders, unhealthy = defaultdict[str, list[str]](list), set[str]()
    sound = sound_in(view, facts.resource) if view else set()
    for pod in facts.holders:
        for device in (*map(physical_id, pod.device_ids), *(checkpointed(view, pod, facts.resource) if view else ())):
            holders[device].append(pod.key)
        unhealthy.update(physical_id(device) for name, device in pod.unhealthy if name == facts.resource)
    if view and view.healthy is not None and facts.capacity != facts.allocatable:
        # The checkpoint leaves out an unhealthy device. The exporter can name it, if both use the same ids.
        known, uuids = {*holders, *_healthy_replicas(facts)}, {each.uuid for each in exported}
        unhealthy |= (known | uuids if known & uuids else known) - sound
    return holders, unhealthy, sound - unhealthy
