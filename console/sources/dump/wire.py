"""The fields that only a dump needs: an object's kind, the times that date the dump, and v1 Endpoints' addresses."""

from msgspec import Raw, field

from console.model.operators import Endpoint, EndpointSlice
from console.sources.wire.locks import Claim
from console.sources.wire.meta import LabelledMeta, Named, Time, Wire, WireObject


class ListMeta(Wire, frozen=True):
    token: str | None = field(default=None, name="continue")


class Document(Wire, frozen=True):
    """The top level of a saved document. The document is a list if it has `items`, which may be null."""

    api_version: str = ""
    kind: str = ""
    metadata: ListMeta | None = None
    items: list[Raw] | None = None


class Write(Wire, frozen=True):
    time: Time = None


class HeadMeta(LabelledMeta, frozen=True):
    managed_fields: tuple[Write, ...] | None = None


class Head(Wire, frozen=True):
    """The part of an object that every kind has."""

    api_version: str = ""
    kind: str = ""
    metadata: HeadMeta = HeadMeta()


class Label(Wire, frozen=True):
    """The kind and the name of an object, which can often still be read when the rest is malformed."""

    kind: str = ""
    metadata: Named = Named()


class Heartbeat(Wire, frozen=True):
    last_heartbeat_time: Time = None


class Heartbeats(Wire, frozen=True):
    conditions: tuple[Heartbeat, ...] | None = None


class NodePulse(Wire, frozen=True):
    status: Heartbeats = Heartbeats()


class LeasePulse(Wire, frozen=True):
    spec: Claim = Claim()


class Reporter(Wire, frozen=True):
    host: str = ""


class EventOrigin(Wire, frozen=True):
    source: Reporter = Reporter()
    reporting_instance: str = ""


class Address(Wire, frozen=True):
    target_ref: Named = Named()


class Subset(Wire, frozen=True):
    addresses: tuple[Address, ...] | None = None
    not_ready_addresses: tuple[Address, ...] | None = None


class WireAddresses(WireObject, frozen=True):
    subsets: tuple[Subset, ...] | None = None

    def record(self) -> EndpointSlice:
        meta = self.metadata
        endpoints = tuple(
            Endpoint(ready, address.target_ref.key)
            for subset in self.subsets or ()
            for ready, addresses in ((True, subset.addresses), (False, subset.not_ready_addresses))
            for address in addresses or ()
        )
        return EndpointSlice(**meta.identity, service=f"{meta.namespace}/{meta.name}", endpoints=endpoints)


class Names(Wire, frozen=True):
    kind: str = ""


class DefinitionSpec(Wire, frozen=True):
    group: str = ""
    names: Names = Names()


class Definition(Wire, frozen=True):
    spec: DefinitionSpec = DefinitionSpec()
