"""A walk over every string of a record, which says what each one holds.

A field that is not listed here is free text, so one that is added later still loses the names that are known.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.inspect import LiteralType, UnionType, type_info

from console.model.crashes import Crash
from console.model.findings import Finding, Workload
from console.model.hardware import ExporterReport
from console.model.inspections import KubeletReport, ProbeReport
from console.model.nodes import (
    DeviceClass,
    EventList,
    Node,
    NodeClock,
    SilentKubelet,
    SliceDevice,
    SriovNodeState,
    Taint,
)
from console.model.observations import ActionStep, Gone
from console.model.operators import APIService, CustomResourceDefinition, Instance, Namespace, WebhookConfiguration
from console.model.record import Object
from console.model.selectors import Requirement
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet, Job, Revision, Scheduling, Toleration
from console.recording.format import Header
from console.sharing.vocabulary import DISCOVERED, Vocabulary

T = TypeVar("T")

Role = Literal[
    "fixed",  # the console's own word, which is not visited
    "text",
    "reason",  # typed by a person
    "node",
    "namespace",
    "name",
    "quoted-name",  # a name that the diagnosis also reads out of sentences and longer keys
    "holder",  # of a lock: a pod or a host, and perhaps an id
    "reference",  # '[Kind ][namespace/]name'
    "identity",  # of a user or a cluster
    "image",
    "images",  # pairs of a container and its image
    "provider",
    "serial",
    "device",  # an id, which may be a serial
    "product",  # a vendor's name for hardware or software
    "labels",  # keys and values
    "label",  # a value that somebody chose
    "key",  # of a label or a taint, or the name of a scheduler, a gate or a controller, which a site may have coined
    "version",  # of software or hardware, to which a site may have added words
    "value",  # may equal a name, and teaches none
]

_BY_FIELD: dict[Role, str] = {
    "reason": "why",
    "node": "node nodes nominated witness rebooting peer",
    "namespace": "namespace",
    "name": "workload queue config_maps claims group",
    "quoted-name": "pool",
    "holder": "holder last_holder takeovers handovers",
    "reference": "about service pod pods holders bad_holders starved owner networks",
    "identity": "who actor author user context",
    "image": "image",
    "provider": "provider_id",
    "serial": "serial",
    "device": "uuid device devices device_ids failed_devices unhealthy healthy part_of",
    "product": "capacity allocatable requests driver model",
    "version": "kernel os_image runtime kubelet server_version",
    "key": "scheduler runtime_class gates finalizers component cordoned_by",
    "label": "entries",
    "labels": "labels selects",
}
_ROLES = {field: role for role, fields in _BY_FIELD.items() for field in fields.split()}
_BY_RECORD: tuple[tuple[Any, str, Role], ...] = (
    (Node | SriovNodeState | KubeletReport | ProbeReport | ExporterReport | NodeClock | SilentKubelet, "name", "node"),
    (Namespace, "name", "namespace"),
    (CustomResourceDefinition | APIService | DeviceClass, "name", "text"),
    (Instance | WebhookConfiguration | ObjectStatus | EventList, "name", "quoted-name"),
    (ObjectStatus, "queue", "reference"),
    (ObjectStatus, "node_states", "text"),
    (Object | Job | Workload, "name", "name"),
    (DaemonSet | Revision, "images", "images"),
    (Requirement | Taint | Toleration, "key", "key"),
    (Scheduling, "claims", "reference"),
    (SliceDevice, "name", "device"),
    (Gone, "key", "value"),
    (Gone, "kind", "fixed"),
    (Finding, "code", "fixed"),
    (Crash, "signature", "fixed"),
    (ActionStep, "verb", "fixed"),
    (Header, "format", "fixed"),
)
_PRODUCT_LABEL = re.compile(r"(?:instance-type|\.product|\.machine|\.family|accelerator)$")
# Under these keys, a vendor's program writes what it has found. Any other value may be a name that the site chose.
_MEASURED_LABEL = re.compile(
    r"(?:version|major|minor|rev|revision|full|count|replicas|memory|vram|cpu|size|bandwidth|nvme|timestamp|state|status"
    r"|strategy|mode|branch|autoscaler)$|\.(?:deploy|engines|slices)\.|multiprocessors"
)


class Walk:
    def __init__(self, vocabulary: Vocabulary, visit: Callable[[str, Role], str]) -> None:
        """`visit` is given each string and its role, and returns the string that replaces it."""
        self._vocabulary, self._visit = vocabulary, visit
        self._role_of_label = cache(self._label_role)
        self._latest: dict[tuple[type, str], tuple[Object, Struct]] = {}
        """Each object's latest copy before and after the walk, cached because keyframes repeat all objects."""

    def over(self, value: T, role: Role = "text") -> T:
        walked: T = self._any(value, role)
        return walked

    def _any(self, value: Any, role: Role) -> Any:
        if isinstance(value, str):
            return self._visit(value, role)
        if isinstance(value, Struct):
            return self._object(value) if isinstance(value, Object) else self._record(value)
        if role == "labels":
            pairs = value.items() if isinstance(value, dict) else value
            visit, role_of = self._visit, self._role_of_label
            return type(value)([(visit(key, "key"), visit(text, role_of(key))) for key, text in pairs])
        if role == "images":
            return tuple((self._visit(name, "text"), self._visit(image, "image")) for name, image in value)
        if isinstance(value, tuple | list):
            return type(value)([self._any(each, role) for each in value])
        if isinstance(value, dict):
            return {self._any(key, role): self._any(each, role) for key, each in value.items()}
        if value is None or isinstance(value, int | float):
            return value
        raise TypeError(f"cannot look for names in a {type(value).__name__}")

    def _object(self, thing: Object) -> Struct:
        key = type(thing), thing.key
        latest = self._latest.get(key)
        if latest is None or latest[0] != thing:
            latest = self._latest[key] = thing, self._record(thing)
        return latest[1]

    def _record(self, record: Struct) -> Struct:
        changes = {}
        for field, role in _fields_of(type(record)):
            if value := getattr(record, field):
                if field in ("value", "values") and isinstance(record, Requirement | Taint | Toleration):
                    role = self._role_of_label(record.key)
                changes[field] = self._visit(value, role) if type(value) is str else self._any(value, role)
        return msgspec.structs.replace(record, **changes)

    def _label_role(self, key: str) -> Role:
        name = key.lower().rpartition("/")[2]
        if name.endswith("hostname") or key == "metadata.name":
            return "node"
        if name == "metadata.name":
            return "namespace"
        if re.search(r"serial|guid", name):
            return "serial"
        if not self._vocabulary.is_vendors_key(key):
            return "label"
        if _PRODUCT_LABEL.search(name):
            return "product"
        return "version" if _MEASURED_LABEL.search(name) or DISCOVERED.match(key) else "label"


@cache
def _fields_of(kind: type[Struct]) -> list[tuple[str, Role]]:
    fields = [field.name for field in msgspec.structs.fields(kind) if _may_hold_text(field.type)]
    return [(field, role) for field in fields if (role := _role(kind, field)) != "fixed"]


def _role(kind: type[Struct], field: str) -> Role:
    special = (role for kinds, name, role in _BY_RECORD if name == field and issubclass(kind, kinds))
    return next(special, _ROLES.get(field, "text"))


def _may_hold_text(annotation: Any) -> bool:
    if annotation in (int, float, bool):
        return False
    info = type_info(annotation)
    return not any(isinstance(each, LiteralType) for each in (info.types if isinstance(info, UnionType) else [info]))
