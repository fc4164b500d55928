"""Leases, and the annotation that made ConfigMaps and Endpoints locks before them."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from console.model.locks import ConfigMap, Endpoints, Lease, Lock
from console.model.nodes import SilentKubelet
from console.sources.wire.meta import LabelledMeta, Named, Time, Wire, WireObject, seconds

NODE_LEASES = "kube-node-lease"
MISSED_HEARTBEATS = 30
"""A kubelet renews its Lease every 10 s, and has stopped if the Lease is this many seconds old."""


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


class AnnotatedClaim(Claim, frozen=True):
    """A lock in an annotation. The Python client writes numbers as strings, and Fabric8 has its own duration field."""

    lease_duration: timedelta | None = None


class MetaFields(Wire, frozen=True):
    labels: Wire | None = msgspec.field(default=None, name="f:labels")


class Fields(Wire, frozen=True):
    data: dict[str, Wire] | None = msgspec.field(default=None, name="f:data")
    binary_data: Wire | None = msgspec.field(default=None, name="f:binaryData")
    metadata: MetaFields = msgspec.field(default=MetaFields(), name="f:metadata")

    @property
    def keys(self) -> set[str]:
        return {name.removeprefix("f:") for name in self.data or () if name != "."}


class ManagedFields(Wire, frozen=True):
    time: Time = None
    fields_v1: Fields = Fields()


class LockAnnotations(Wire, frozen=True):
    leader: str = msgspec.field(default="", name="control-plane.alpha.kubernetes.io/leader")


class LockMeta(LabelledMeta, frozen=True):
    annotations: LockAnnotations | None = None
    managed_fields: tuple[ManagedFields, ...] | None = None
    owner_references: tuple[Named, ...] = ()

    def data_writes(self) -> list[ManagedFields]:
        """Returns the managed-fields entries that own the ConfigMap's data, oldest first."""
        writes = self.managed_fields or ()
        of_data = [each for each in writes if each.fields_v1.data is not None or each.fields_v1.binary_data]
        return sorted(of_data, key=lambda write: seconds(write.time))

    def lock_for_life(self) -> Lock | None:
        """Returns the Operator SDK's kind of lock, if this is one: an empty ConfigMap that its leader's pod owns."""
        owners = self.owner_references
        if len(owners) == 1 and owners[0].kind == "Pod" and "lock" in self.name.split("-") and not self.data_writes():
            return Lock(owners[0].name, acquired=seconds(self.creation_timestamp), for_life=True)
        return None

    def old_style_lock(self) -> Lock | None:
        if self.annotations and self.annotations.leader:
            claim = msgspec.json.decode(self.annotations.leader, type=AnnotatedClaim, strict=False)
            lock = claim.lock(self)
            return replace(lock, duration=int(claim.lease_duration.total_seconds())) if claim.lease_duration else lock
        return None


class WireLease(WireObject, frozen=True):
    metadata: LockMeta
    spec: Claim = Claim()

    def record(self) -> Lease:
        meta = self.metadata
        heartbeat = meta.namespace == NODE_LEASES or any(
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
        writes = meta.data_writes()
        changed = seconds(writes[-1].time if writes else meta.creation_timestamp)
        keys = {key for write in writes for key in write.fields_v1.keys}
        doubtful = len(keys) > 1 or (bool(writes) and writes[-1].fields_v1.metadata.labels is not None)
        return ConfigMap(
            **meta.identity, lock=meta.old_style_lock() or meta.lock_for_life(), changed=changed, doubtful=doubtful
        )


def silent_kubelets(leases: Iterable[WireLease], at: float) -> Iterator[SilentKubelet]:
    """Yields the kubelets whose Leases were overdue at the time `at`, by the server's clock where that is known."""
    for lease in leases:
        lock = lease.spec.lock(lease.metadata)
        if 0 < (renewed := lock.written or lock.renewed) < at - MISSED_HEARTBEATS:
            yield SilentKubelet(at, renewed, name=lease.metadata.name)
