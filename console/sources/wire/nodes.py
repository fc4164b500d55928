"""Nodes, Events, and the SR-IOV operator's node state."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from sys import intern

import msgspec
from msgspec import field

from console.model.device_tests import TEST_ANNOTATION, DeviceTest
from console.model.inspections import PodWarning
from console.model.nodes import HANDOVER_ANNOTATION, Event, Handover, Node, SriovNodeState, Taint
from console.model.workloads import Pod
from console.sources.wire.meta import (
    ConditionStatus,
    LabelledMeta,
    Labels,
    Meta,
    Named,
    Quantities,
    Time,
    Wire,
    WireObject,
    devices,
    fraction,
    message,
    seconds,
    shared,
)

# Other annotations can hold anything, a join token included.
_PROGRESS_ANNOTATIONS = ("state", "status", "reason", "progress", "drain", "maintenance")
_LONGEST_ANNOTATION = 500
_CLOCK_ERROR = 1
_TAINT_DELAY = 60
"""A cordoned node gets its "unschedulable" taint within this many seconds, so the taint can date the cordon."""
_KUBELETS_CONDITIONS = ("Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


class WireTaint(Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: Time = None


class SpecFields(Wire, frozen=True):
    unschedulable: Wire | None = field(default=None, name="f:unschedulable")


class NodeFields(Wire, frozen=True):
    spec: SpecFields = field(default=SpecFields(), name="f:spec")


class NodeWrite(Wire, frozen=True):
    time: Time = None
    fields_v1: NodeFields = NodeFields()
    manager: str = ""


class WireHandover(Wire, frozen=True):
    by: str
    at: Time
    reason: str = ""


class NodeMeta(LabelledMeta, frozen=True):
    annotations: Labels = None
    managed_fields: tuple[NodeWrite, ...] | None = None


class NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[WireTaint, ...] | None = None
    provider_id: str = field(default="", name="providerID")


class NodeInfo(Wire, frozen=True):
    kubelet_version: str = ""
    kernel_version: str = ""
    os_image: str = ""
    container_runtime_version: str = ""
    boot_id: str = field(default="", name="bootID")


class NodeStatus(ConditionStatus, frozen=True):
    capacity: Quantities = None
    allocatable: Quantities = None
    node_info: NodeInfo = NodeInfo()


class WireNode(WireObject, frozen=True):
    metadata: NodeMeta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def record(self) -> Node:
        meta, status = self.metadata, self.status
        ready = status.condition("Ready")
        capacity, cordoned = devices(status.capacity), self.spec.unschedulable
        listed = (each for each in status.conditions or () if each.type != "Ready")
        conditions = [
            each.record() for each in listed if each.type not in _KUBELETS_CONDITIONS or each.status == "True"
        ]
        return Node(
            name=intern(meta.name),
            uid=meta.uid,
            created=seconds(meta.creation_timestamp),
            labels=shared(meta.labels),
            taints=tuple(
                Taint(each.key, each.value, each.effect, seconds(each.time_added)) for each in self.spec.taints or ()
            ),
            cordoned=cordoned,
            ready=ready.status == "True" if ready.status else None,
            ready_changed=seconds(ready.last_transition_time),
            ready_message="" if ready.status == "True" else message(ready.message),
            alerts=tuple(f"{each.type}: {each.reason}" for each in conditions if each.is_bad),
            capacity=capacity,
            allocatable=capacity if status.allocatable is None else devices(status.allocatable),
            cpu=fraction((status.allocatable or {}).get("cpu", 0)),
            memory=int(fraction((status.allocatable or {}).get("memory", 0))),
            conditions=tuple(each for each in conditions if each.type not in _KUBELETS_CONDITIONS),
            boot_id=status.node_info.boot_id,
            provider_id=self.spec.provider_id,
            kubelet=intern(status.node_info.kubelet_version),
            kernel=intern(status.node_info.kernel_version),
            os_image=intern(status.node_info.os_image),
            runtime=intern(status.node_info.container_runtime_version),
            deleted=seconds(meta.deletion_timestamp),
            cordoned_at=self._cordoned_at() if cordoned else 0,
            cordoned_by=message(self._cordon().manager) if cordoned else "",
            handover=self._handover() if cordoned else None,
            tests=tuple(self._tests()) if meta.annotations else (),
            annotations={
                intern(key): message(value[:_LONGEST_ANNOTATION])
                for key, value in (meta.annotations or {}).items()
                if key.lower().endswith(_PROGRESS_ANNOTATIONS)
            },
        )

    def _cordoned_at(self) -> float:
        tainted = [each.time_added for each in self.spec.taints or () if each.key == "node.kubernetes.io/unschedulable"]
        return next(filter(None, map(seconds, (*tainted, self._cordon().time))), 0)

    def _cordon(self) -> NodeWrite:
        writes = self.metadata.managed_fields or ()
        return next((each for each in writes if each.fields_v1.spec.unschedulable), NodeWrite())

    def _tests(self) -> Iterator[DeviceTest]:
        for key, text in (self.metadata.annotations or {}).items():
            if key.startswith(TEST_ANNOTATION):
                with suppress(msgspec.DecodeError, RecursionError):
                    test = msgspec.json.decode(text, type=DeviceTest)
                    if test.passed or test.fault:
                        yield test

    def _handover(self) -> Handover | None:
        try:
            note = msgspec.json.decode((self.metadata.annotations or {})[HANDOVER_ANNOTATION], type=WireHandover)
        except (KeyError, msgspec.DecodeError, RecursionError):
            return None
        # `kubectl uncordon` leaves the annotation, which then says nothing about somebody's later cordon.
        cordon = self._cordon()
        set_at = seconds(cordon.time) - _CLOCK_ERROR if cordon.time else self._cordoned_at() - _TAINT_DELAY
        if cordon.manager != "devconsole" and set_at > seconds(note.at):
            return None
        return Handover(message(note.by[:_LONGEST_ANNOTATION]), seconds(note.at), message(note.reason))


class EventSource(Wire, frozen=True):
    component: str = ""


class Involved(Named, frozen=True):
    uid: str = ""


class EventSeries(Wire, frozen=True):
    count: int = 1
    last_observed_time: Time = None


class WireEvent(WireObject, frozen=True):
    """An Event in its core form, or in the events.k8s.io form, which dumps may hold."""

    involved_object: Involved | None = None
    regarding: Involved = Involved()
    reason: str = ""
    message: str = ""
    note: str = ""
    source: EventSource = EventSource()
    reporting_component: str = ""
    reporting_controller: str = ""
    count: int = 1
    series: EventSeries | None = None
    last_timestamp: Time = None
    event_time: Time = None
    type: str = ""

    def warning_about(self, pod: Pod) -> PodWarning | None:
        """Returns the Event as a warning about this pod, or None if it is Normal or about an earlier namesake."""
        event, uid = self.record(), (self.involved_object or self.regarding).uid
        is_ours = event.about == f"Pod {pod.key}" and (uid in ("", pod.uid) or event.at >= pod.created)
        return (
            PodWarning(event.at, event.reason, event.message, event.repeats)
            if is_ours and self.type == "Warning"
            else None
        )

    def record(self) -> Event:
        about, series = self.involved_object or self.regarding, self.series or EventSeries(self.count)
        at = series.last_observed_time or self.last_timestamp or self.event_time or self.metadata.creation_timestamp
        return Event(
            **self.metadata.identity,
            about=intern(f"{about.kind} {about.name if about.kind == 'Node' else about.key}"),
            reason=intern(self.reason),
            message=message((self.message or self.note).removeprefix("(combined from similar events): ")),
            component=intern(self.source.component or self.reporting_component or self.reporting_controller),
            at=seconds(at),
            repeats=series.count,
            is_warning=self.type == "Warning",
        )


class SriovAnnotations(Wire, frozen=True):
    current: str = field(default="Idle", name="sriovnetwork.openshift.io/current-state")


class SriovMeta(Meta, frozen=True):
    annotations: SriovAnnotations | None = None


class VfGroup(Wire, frozen=True):
    resource_name: str = ""
    vf_range: str = ""


class SriovInterface(Wire, frozen=True):
    num_vfs: int = 0
    vf_groups: tuple[VfGroup, ...] | None = None


class SriovSpec(Wire, frozen=True):
    interfaces: tuple[SriovInterface, ...] | None = None


class SriovStatus(Wire, frozen=True):
    sync_status: str = ""
    last_sync_error: str = ""


class WireSriovNodeState(WireObject, frozen=True):
    metadata: SriovMeta
    spec: SriovSpec = SriovSpec()
    status: SriovStatus = SriovStatus()

    def record(self) -> SriovNodeState:
        pools = Counter[str]()
        for interface in self.spec.interfaces or ():
            for group in interface.vf_groups or ():
                first, _, last = group.vf_range.partition("-")
                pools[group.resource_name] += int(last or first) - int(first) + 1 if first else interface.num_vfs
        current = (self.metadata.annotations or SriovAnnotations()).current
        return SriovNodeState(
            name=self.metadata.name,
            pools=dict(pools),
            sync=self.status.sync_status,
            error=message(self.status.last_sync_error),
            busy="" if current == "Idle" else current,
        )
