"""Devices that DRA drivers publish in ResourceSlices. They get the same rows, and the same walk, as a plugin's."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from msgspec.structs import replace

from console.diagnosis.devices.facts.device_taints import keeps_claims_away, taints_of
from console.diagnosis.devices.facts.expectations import plausible, whole_devices
from console.diagnosis.devices.facts.labels import Hardware
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.plugins import Plugin, dra_driver, dra_drivers_of, likeness
from console.diagnosis.devices.facts.resource_facts import PLUGIN_GRACE, ResourceFacts
from console.diagnosis.devices.facts.sockets import Sighting, dra_socket
from console.diagnosis.devices.facts.stack import JOIN_GRACE
from console.diagnosis.devices.rules.order import POD_START_GRACE, REPLACEMENT_GRACE, not_ready, slow_to_start
from console.diagnosis.devices.rules.plugin_down import plugin_down, plugin_missing
from console.diagnosis.devices.rules.walk import walk
from console.diagnosis.devices.rules.wrong_count import DROP_GRACE
from console.diagnosis.devices.verdict import NO_HARDWARE, Verdict, row, takes_pods
from console.model import codes
from console.model.findings import Device, Evidence, Registration
from console.model.inspections import Socket
from console.model.nodes import Taint, physical_devices
from console.model.workloads import Pod
from console.profiles import Profile
from console.text.phrases import count, in_quotes, listing

REPUBLISH_GRACE = 44
"""A restarting kubelet deletes the node's slices, and a driver publishes them again 30 s later."""

_WITHDRAWAL = re.compile(r"(?i)health|xid|ecc|fault|fail|error|bad|broken|degrad|lost|repair|quarantin|rma\b|overheat")
Address = tuple[str, str]
"""The address of a DRA device: the name of its pool, and its own name."""


def dra_drivers(node_facts: NodeFacts) -> list["DriverFacts"]:
    """Returns the facts of each DRA driver that the node has, had or should have."""
    has_plugins = any(plugin.dra for plugin in (*node_facts.plugin_pods, *node_facts.absent))
    has_slices = node_facts.node.name in node_facts.state.slices_at
    if not (has_plugins or has_slices or node_facts.state.sources.covers("resourceslices")):
        return []
    drivers, plugins = _drivers_seen(node_facts), _plugins_due(node_facts) if has_plugins else []
    if not (drivers or plugins):
        return []
    served_by = node_facts.assign(sorted(drivers), dra=True)
    elsewhere = (
        node_facts.assign(sorted(node_facts.state.slices_by.groups() - served_by.keys()), dra=True) if plugins else {}
    )
    for plugin in plugins:
        lacking = [driver for driver, candidates in elsewhere.items() if candidates == (plugin,)]
        served_by |= dict.fromkeys(_unpublished(node_facts, plugin, served_by, lacking), (plugin,))
    return [DriverFacts(node_facts, driver, candidates) for driver, candidates in served_by.items()]


def _drivers_seen(node_facts: NodeFacts) -> set[str]:
    state, home = node_facts.state, node_facts.node.name
    drivers = {piece.driver for piece in state.slices_at[home]}
    drivers.update(name for name in node_facts.histories if "/" not in name)
    drivers.update(device.driver for claim in state.claims_at[home] if claim.node == home for device in claim.devices)
    return drivers


def _plugins_due(node_facts: NodeFacts) -> list[Plugin]:
    plugins = [plugin for plugin in node_facts.plugin_pods if plugin.dra]
    if not any(node_facts.node.allocatable.get(resource) for resource in node_facts.hardware):
        plugins += [plugin for plugin, obstacle in node_facts.absent.items() if plugin.dra and not obstacle]
    return list(dict.fromkeys((*plugins, *filter(None, map(node_facts.dra_is_meant_for, node_facts.hardware)))))


def _unpublished(
    node_facts: NodeFacts, plugin: Plugin, served_by: dict[str, tuple[Plugin, ...]], lacking: list[str]
) -> list[str]:
    """The plugin's drivers that need a row although they have no slice here. `lacking` have slices on other nodes."""
    main = [name for name in dra_drivers_of(node_facts.profiles, plugin.name) if name not in served_by]
    if any(plugin in candidates for candidates in served_by.values()):
        # One of its drivers may have nothing to do here, so it takes a kubelet restart or a crash to be suspect.
        return [name for name in (*lacking, *main) if _is_suspect(node_facts, name, plugin, lacking)]
    main = [
        name for name in main if name in lacking or dra_driver(node_facts.profiles, name)[1].replaces_plugin
    ] or main
    return [name for name in main if name in lacking or not lacking] or lacking or [f"({plugin.name})"]


def _is_suspect(node_facts: NodeFacts, driver: str, plugin: Plugin, lacking: list[str]) -> bool:
    facts = DriverFacts(node_facts, driver, (plugin,))
    crashes = facts.container and facts.health and facts.health.standing == "failing"
    return bool(crashes) or (driver in lacking and likeness(driver, plugin.name) > 0 and facts.outlived_kubelet)


def _is_grave(taint: Taint) -> bool:
    """Whether a rule's taint withdraws a device. Any other such taint only reserves the device for some claims."""
    return taint.effect == "NoExecute" or _WITHDRAWAL.search(f"{taint.key}={taint.value}") is not None


class DriverFacts(ResourceFacts):
    def __init__(self, node_facts: NodeFacts, driver: str, candidates: tuple[Plugin, ...]) -> None:
        self._profile, self._known = dra_driver(node_facts.profiles, driver)
        super().__init__(node_facts, driver, candidates, self._known.container)
        self.slices = self.state.current_slices(node_facts.node.name, driver)
        self.published = {(piece.pool, each.name): (piece, each) for piece in self.slices for each in piece.devices}
        self.claimed: dict[Address, list[str]] = {}
        """The holders of each device that is claimed. A claim that no pod holds stands for itself."""
        for claim in self.state.claims_at[node_facts.node.name]:
            for device in (each for each in claim.devices if each.driver == driver):
                holders = self.claimed.setdefault((device.pool, device.device), [])
                holders += self.state.holders_of(claim) or [f"ResourceClaim {claim.key}"]
        self.taints = {address: taints_of(self.state, *found) for address, found in self.published.items()}
        self.faults = {address: fault for address in self.published if (fault := self._fault(address))}
        self.capacity = physical_devices(self.slices)
        self.allocatable = self.capacity - len(self._units(self.faults))
        if node_facts.probe and node_facts.probe.view and "plugins_registry" not in node_facts.probe.view.unreadable:
            self.sighting = self._sighting(node_facts.probe.view.sockets)

    @property
    def profile(self) -> Profile:
        return self._profile

    @property
    def hardware(self) -> Hardware | None:
        return super().hardware if self._known.replaces_plugin else None

    @property
    def device_taints(self) -> list[tuple[Taint, str]]:
        tainted = ((address, taint) for address, taints in self.taints.items() for taint in taints)
        return [(taint, f"{address[1]} has the taint {taint}") for address, taint in tainted]

    def judge(self) -> Verdict:
        return walk(self, self._judge)

    def row(self, verdict: Verdict) -> Device:
        in_use = len(self._units(self.claimed)) if self.state.sources.covers("resourceclaims") else None
        idle = self._units(self.published) - self._units(self.claimed) - self._units([*self.faults, *self._reserved])
        usable = len(idle) if takes_pods(self, verdict) else 0
        device = replace(row(self, verdict), in_use=in_use, usable=usable, idle=len(idle))
        known = self.state.sources.covers("resourceslices")
        return device if known else replace(device, capacity=None, allocatable=None)

    def _units(self, addresses: Iterable[Address]) -> set[Address]:
        """Returns the physical devices behind these addresses. The partitions of a device count as that device."""
        return {
            (pool, self.published[pool, name][1].unit if (pool, name) in self.published else name)
            for pool, name in addresses
        }

    def _fault(self, address: Address) -> str:
        own = self.published[address][1].taints
        if taints := [
            each for each in self.taints[address] if keeps_claims_away(each) and (each in own or _is_grave(each))
        ]:
            return f"has the taint {listing(list(map(str, taints)))}"
        for pod in filter(None, (self.state.get(Pod, key) for key in self.claimed.get(address, ()))):
            for name, device in pod.unhealthy:
                if name.startswith("claim:") and device.endswith((f"/{address[1]}", f"-{address[1]}")):
                    words = dict(pod.health_messages).get(device)
                    return f"is unhealthy, as its pod's status says{f': {in_quotes(words)}' if words else ''}"
        return ""

    @cached_property
    def _reserved(self) -> dict[Address, Taint]:
        """The sound devices that a taint rule keeps for the claims that tolerate its taint."""
        sound = ((address, taints) for address, taints in self.taints.items() if address not in self.faults)
        return {address: taint for address, taints in sound for taint in taints if keeps_claims_away(taint)}

    def _sighting(self, sockets: Iterable[Socket]) -> Sighting:
        return dra_socket(sockets, self.resource, self.state.slices_by.groups())

    @cached_property
    def registration(self) -> Registration:
        if self.sighting.state in ("missing", "stale"):
            return "not-registered"
        if not (self.started and self.metrics) or self.metrics.error or self.is_unnamed:
            return "unknown"
        known = [
            Socket("plugins_registry", PurePosixPath(path).name, "present") for path in self.metrics.registry_sockets
        ]
        state = self._sighting(known).state
        return "registered" if state == "present" else "not-registered" if state == "missing" else "unknown"

    @property
    def _reasons(self) -> list[Evidence]:
        """The reasons to expect devices from this DRA driver on this node."""
        reasons = plausible(self)
        if self.claimed:
            reasons.append(Evidence("resourceclaims", 0, f"Claims hold {count(len(self.claimed), 'device')} here."))
        if self.capacity:
            reasons.append(
                Evidence("resourceslices", 0, "The driver's ResourceSlices remain, so pods are still sent here.")
            )
        elif self.drop:
            reasons.append(
                Evidence("resourceslices", self.drop[1], f"The driver published {count(self.drop[0], 'device')}.")
            )
        elif self.resource in self.state.slices_by and not self.slices and (self.symptom or self.outlived_kubelet):
            reasons.append(Evidence("resourceslices", 0, "The driver publishes devices on other nodes."))
        return reasons

    def _judge(self) -> Verdict:
        return not_ready(self) or self._judge_pod() or self._judge_slices()

    def _judge_pod(self) -> Verdict | None:
        symptom = self.symptom
        lasting = bool(symptom and symptom.lasting)
        if not (lasting or self.claimed) and (wait := self._is_new()):
            return self._waiting(f"{wait} Waiting for the DRA driver to publish.")
        is_late = symptom is not None and symptom.kind != "end" and not self._is_settling()
        if self.is_failing or lasting or is_late:
            # Slices outlive their driver, and no pod can use the devices in them.
            verdict = plugin_down(self, self._reasons)
            return replace(verdict, status="critical", registration="not-registered") if verdict.alarming else verdict
        has_no_pod = self.plugin and self.pod is None and self.state.sources.covers("pods", self.plugin.namespace)
        if self.faults or not (has_no_pod and self._reasons):
            return None
        if self.now.before(self.awaited_since + REPLACEMENT_GRACE):
            return self._waiting("The DaemonSet is about to create the DRA driver's pod.")
        return plugin_missing(self, self._reasons)

    def _waiting(self, text: str) -> Verdict:
        return Verdict("settling", text, reads=slow_to_start(self), brief="waiting for devices")

    def _judge_slices(self) -> Verdict:
        if self.faults:
            return self._unhealthy()
        if not self.state.sources.covers("resourceslices"):
            return Verdict("unknown", "ResourceSlices cannot be read.", brief="slices unreadable", lacks_data=True)
        lack = self._lack()
        if not lack and self.registration != "not-registered":
            text = f"The DRA driver publishes {count(self.capacity or 0, 'device')}, none with a fault."
            if reserved := self._reserved:
                text += f" The taint {min(map(str, reserved.values()))} reserves {len(self._units(reserved))} of them."
            return Verdict(
                "healthy", text, self.registration, "present" if self.registration == "registered" else "unknown"
            )
        if self._is_settling():
            return self._waiting("Waiting for the DRA driver to publish its ResourceSlices.")
        if not (self.slices or self.pod or self.claimed) and self.plugin not in self.node_facts.absent:
            return Verdict(
                "info", "The DRA driver and its ResourceSlices are gone from this node.", brief="no longer offered"
            )
        if not self._reasons:
            return Verdict(
                "info" if self.slices or not self.pod else "unknown",
                f"{lack} {NO_HARDWARE}",
                brief="no sign of hardware",
            )
        return self._not_registered() if self.registration == "not-registered" else self._lost(lack)

    def _is_new(self) -> str:
        is_new = not (self.capacity or self.drop) and self.now.before(
            self.node.created + (self.profile.join_time if self.started else JOIN_GRACE)
        )
        return "The node has just joined." if is_new and not self.outlived_kubelet else ""

    def _lack(self) -> str:
        """Says in a sentence what the driver's ResourceSlices lack, or returns "" if they are complete."""
        if not self.slices:
            if self.outlived_kubelet:
                return "The kubelet deleted the ResourceSlices as it restarted, and the driver has not published again."
            return "The node has no ResourceSlice of this driver."
        if any(sum(each.pool == piece.pool for each in self.slices) < piece.pool_slices for piece in self.slices):
            return "Some ResourceSlices of the node's pool are missing."
        if gone := [address for address in self.claimed if address not in self.published]:
            holders = listing(dict.fromkeys(pod for address in gone for pod in self.claimed[address]))
            return f"The driver no longer publishes {listing([name for _, name in gone])}, held by {holders}."
        if not self.capacity:
            return "The driver publishes a ResourceSlice with no devices."
        if self.drop:
            return "The driver publishes fewer devices than it did."
        number = whole_devices(self.profile, self.node) if self._known.replaces_plugin else None
        if number and number.devices > self.capacity:
            return f"The driver publishes {self.capacity} of {count(number.devices, 'device')}. {number.evidence.text}"
        return ""

    def _is_settling(self) -> bool:
        start, now, health = self.node_facts.kubelet_start, self.now, self.health
        grace = POD_START_GRACE if health and health.standing == "starting" else PLUGIN_GRACE
        return (
            (start is not None and now.before(start.at + REPUBLISH_GRACE))
            or (health is not None and now.before(health.since + grace))
            or (
                len(self.history) > 1
                and now.before(self.history[-1].at + (DROP_GRACE if self.slices else REPUBLISH_GRACE))
            )
        )

    def _unhealthy(self) -> Verdict:
        evidence = []
        for address, fault in self.faults.items():
            held = f" The device is held by {listing(self.claimed[address])}." if address in self.claimed else ""
            evidence.append(Evidence("resourceslices", 0, f"{address[1]} {fault}.{held}"))
        holders = (key for address in self.faults for key in self.claimed.get(address, ()))
        bad = (self.capacity or 0) - (self.allocatable or 0)
        return Verdict(
            "warning" if self.allocatable else "critical",
            f"{bad} of {count(self.capacity or 0, 'device')} cannot be used. {evidence[0].text}",
            self.registration,
            code=codes.DEVICES_UNHEALTHY,
            identity=self.resource,
            title=f"{self.resource} has unhealthy devices",
            brief=f"{bad} unhealthy",
            advice="Read the driver's log and check the hardware, or find the DeviceTaintRule.",
            action="cordon",
            evidence=evidence[:16],
            bad_holders=tuple(dict.fromkeys(key for key in holders if not key.startswith("ResourceClaim "))),
        )

    def _not_registered(self) -> Verdict:
        return Verdict(
            "critical",
            f"{self.name} is Running but not registered with the kubelet, so no claim can be prepared on this node.",
            "not-registered",
            code=codes.PLUGIN_NOT_REGISTERED,
            identity=self.plugin_id,
            title=f"{self.name} is not registered with the kubelet",
            brief="driver not registered",
            advice="Restart the driver's pod. If that fails, check that it mounts the kubelet's plugins_registry.",
            action="restart" if self.pod else None,
            evidence=[*self.pod_evidence(), *self._reasons],
        )

    def _lost(self, lack: str) -> Verdict:
        start, found_none = (
            self.node_facts.kubelet_start,
            bool(self.slices) and not (self.capacity or self.drop or self.claimed),
        )
        if self.pod is None:
            advice = "Find out why the driver has no pod on this node."
        elif self.capacity:
            advice = "Look for the devices on the host (lspci, dmesg). A driver restart can lose the working ones too."
        else:
            advice = (
                "If the devices and their kernel driver are there now, restart the DRA driver's pod."
                if self.slices
                else "Restart the driver's pod."
            )
        return Verdict(
            "warning" if self.capacity else "critical",
            lack,
            self.registration,
            code=codes.DEVICES_UNDISCOVERED if found_none else codes.DEVICES_LOST,
            identity=self.resource,
            title=f"{self.resource} {'has found no devices' if found_none else 'has lost devices'}",
            brief="driver found no devices" if found_none else "devices vanished",
            advice=advice,
            action=None if self.pod is None else "cordon" if self.capacity else "restart",
            evidence=[*([start] if start else []), *self.pod_evidence(), *self._reasons],
        )
