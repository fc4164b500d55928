"""Leases, and the annotation that made ConfigMaps and Endpoints locks before them."""

import msgspec

from console.model.locks import ConfigMap, Endpoints, Lease, Lock
from console.sources.wire.meta import LabelledMeta, Time, Wire, WireObject, seconds


class Claim(Wire, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    acquire_time: Time = None
    renew_time: Time = None
    lease_transitions: int | None = None
    leader_transitions: int = 0

    def lock(self, meta: "LockMeta") -> Lock:
        return Lock(
            holder=self.holder_identity or "",
            duration=self.lease_duration_seconds or 0,
            acquired=seconds(self.acquire_time),
            renewed=seconds(self.renew_time),
            transitions=self.lease_transitions or self.leader_transitions,
            written=max((seconds(entry.time) for entry in meta.managed_fields or ()), default=0),
        )


class Fields(Wire, frozen=True):
    data: Wire | None = msgspec.field(default=None, name="f:data")
    binary_data: Wire | None = msgspec.field(default=None, name="f:binaryData")


class ManagedFields(Wire, frozen=True):
    time: Time = None
    fields_v1: Fields = Fields()


class LockAnnotations(Wire, frozen=True):
    leader: str = msgspec.field(default="", name="control-plane.alpha.kubernetes.io/leader")


class LockMeta(LabelledMeta, frozen=True):
    annotations: LockAnnotations | None = None
    managed_fields: tuple[ManagedFields, ...] | None = None

    def old_style_lock(self) -> Lock | None:
        if self.annotations and self.annotations.leader:
            return msgspec.json.decode(self.annotations.leader, type=Claim).lock(self)
        return None


class WireLease(WireObject, frozen=True):
    metadata: LockMeta
    spec: Claim = Claim()

    def record(self) -> Lease:
        meta = self.metadata
        heartbeat = meta.namespace == "kube-node-lease" or any(
            label in (meta.labels or {}) for label in ("apiserver.kubernetes.io/identity", "k8s.io/component")
        )
        return Lease(**meta.identity, lock=None if heartbeat else self.spec.lock(meta))


class WireEndpoints(WireObject, frozen=True):
    metadata: LockMeta

    def record(self) -> Endpoints:
        return Endpoints(**self.metadata.identity, lock=self.metadata.old_style_lock())


class WireConfigMap(WireObject, frozen=True):
    metadata: LockMeta

    def record(self) -> ConfigMap:
        meta = self.metadata
        writes = (entry for entry in meta.managed_fields or () if entry.fields_v1 != Fields())
        changed = max((seconds(entry.time) for entry in writes), default=seconds(meta.creation_timestamp))
        return ConfigMap(**meta.identity, lock=meta.old_style_lock(), changed=changed)
