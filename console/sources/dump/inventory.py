"""The objects of a dump, as the records that a live session would have made of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import cast

import msgspec
from msgspec.structs import replace

from console.model.inspections import PluginConfig
from console.model.locks import ConfigMap, Endpoints, Lease
from console.model.nodes import Event
from console.model.observations import Stored
from console.model.operators import CustomResourceDefinition, EndpointSlice, Instance, Namespace
from console.model.workloads import Pod
from console.profiles.jobs import WatchedKind
from console.sources.dump.clocks import Clocks
from console.sources.dump.coverage import Batch, Coverage
from console.sources.dump.layouts import kind_at, namespace_at
from console.sources.dump.limits import Entries
from console.sources.dump.wire import Definition, Document, Head, HeadMeta, Label, WireAddresses
from console.sources.kinds import KINDS, REVISIONS, UNREADABLE, Kind, any_kind
from console.sources.wire.locks import NODE_LEASES, WireLease
from console.sources.wire.meta import seconds
from console.sources.wire.nodes import WireEvent
from console.sources.wire.plugin_config import WirePluginConfig
from console.sources.wire.revisions import WireRevision
from console.sources.wire.statuses import WireStatus

_BY_NAME = {kind.kind: kind for kind in KINDS}
_EVENT_FIELDS = [set(kind.fields.split(",")) for kind in KINDS if kind.kind == "Event"]
_HEAD = msgspec.json.Decoder(Head)

_Taken = tuple[Kind | None, Stored | None, HeadMeta]


class Inventory:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self.coverage, self.clocks = Coverage(), Clocks()
        self.found = False
        """Whether there was any object that the console has a use for."""
        self._complain = complain
        self._records: dict[tuple[type, str], tuple[tuple[float, int], Stored]] = {}
        self._addresses: dict[str, EndpointSlice] = {}
        self.events = defaultdict[str, list[WireEvent]](list)
        """All the Events, by the object that they are about. A live session fetches most only when asked."""
        self.heartbeats: list[WireLease] = []
        self.others = defaultdict[tuple[str, str], dict[str, bytes]](dict)
        """The objects of kinds that have no record of their own, by API group and kind, and then by key."""
        self.configs: dict[str, PluginConfig] = {}
        self.revisions = defaultdict[str, dict[str, WireRevision]](dict)
        """The ControllerRevisions, by namespace and name. A live session fetches these only when the diagnosis asks."""
        self.lone_pods: dict[PurePosixPath, str] = {}
        """For each file that holds exactly one pod, the name of that pod."""
        self._resources: dict[tuple[str, str], str] = {}
        """The name of each custom resource, by its group and kind, as the dump's CRDs give it."""

    def read(self, name: PurePosixPath, documents: Iterable[msgspec.Raw], *, intact: bool) -> None:
        loose: list[msgspec.Raw] = []
        for raw in documents:
            try:
                document = msgspec.json.decode(raw, type=Document | list[msgspec.Raw] | None)
            except UNREADABLE:
                document = Document()
            if isinstance(document, list):  # as `jq .items` leaves it
                self._read_list(name, Document(items=document))
            elif document and (document.items is not None or document.kind.endswith("List")):
                self._read_list(name, document)
            elif document:
                loose.append(raw)
        # Several in a file are a list that was taken apart. must-gather takes apart those of the whole cluster.
        whole = intact and (len(loose) > 1 or "cluster-scoped-resources" in name.parts)
        self._read_items(name, loose, Document(), Batch(str(name), whole))

    def _read_list(self, name: PurePosixPath, document: Document) -> None:
        kind = document.kind.removesuffix("List")
        batch = Batch(str(name), whole=not (document.metadata and document.metadata.token), exact=bool(kind))
        if document.items:
            entries = Entries()
            for item in document.items:
                entries.add(item)
            self._read_items(name, document.items, replace(document, kind=kind), batch)
        elif known := _known(document.api_version, kind):
            if known.namespaced:
                batch.namespaces.update(namespace_at(name, known.plural))
            self._note(known.kind, batch)

    def _read_items(self, name: PurePosixPath, items: list[msgspec.Raw], of: Document, like: Batch) -> None:
        # The server leaves the kind out of a list's items.
        usual_kind, usual_version = (of.kind, of.api_version) if of.kind else (kind_at(name), "")
        batches: dict[str, Batch] = {}
        for raw in items:
            try:
                kind, record, meta = self._take_leniently(raw, usual_version, usual_kind)
            except (*UNREADABLE, RecursionError) as error:
                self._reject(name, raw, usual_kind, error)
                continue
            if isinstance(record, Pod) and len(items) == 1:
                self.lone_pods[name] = record.name
            if kind:
                if kind.kind not in batches:
                    batches[kind.kind] = Batch(like.origin, like.whole, like.exact)
                _add(batches[kind.kind], record, meta)
        for kind_name, batch in batches.items():
            self._note(kind_name, batch)

    def _note(self, kind: str, batch: Batch) -> None:
        self.coverage.batches[kind].append(batch)
        self.coverage.namespaces |= batch.namespaces - {""}

    def _take_leniently(self, raw: msgspec.Raw, usual_version: str, usual_kind: str) -> _Taken:
        """Reads one object, and retries without its null fields, which Kubernetes treats as absent."""
        try:
            return self._take(raw, usual_version, usual_kind)
        except msgspec.ValidationError:
            plain = msgspec.json.encode(_without_nulls(msgspec.json.decode(raw)))
            return self._take(msgspec.Raw(plain), usual_version, usual_kind)

    def _take(self, raw: msgspec.Raw, usual_version: str, usual_kind: str) -> _Taken:
        head = _HEAD.decode(raw)
        version, kind, meta = head.api_version or usual_version, head.kind or usual_kind, head.metadata
        known = _known(version, kind)
        if known and not meta.name:
            raise ValueError("it has no name")
        if kind in ("", "Secret") or not meta.name:
            return None, None, meta
        record = known.read(raw) if known else None
        if record:
            self.clocks.read(record, raw)
            self._read_more(record, raw)
            if _is_watched(record):
                self._keep(record, meta)
        if kind == REVISIONS.kind:
            self._read_revision(raw, meta)
        elif not known and kind != "ReplicaSet":
            self.others[version.rpartition("/")[0], kind][meta.key] = bytes(raw)
        # Namespaces and CRDs have records of their own that say they are being deleted.
        if not known or (meta.deletion_timestamp and not isinstance(record, Namespace | CustomResourceDefinition)):
            self._keep(cast(Instance, _unknown(version, kind).read(raw)), meta)
        self.clocks.read_metadata(meta)
        self.found |= bool(known or meta.deletion_timestamp)
        return known, record, meta

    def _read_more(self, record: Stored, raw: msgspec.Raw) -> None:
        match record:
            case Endpoints():
                self._addresses[record.key] = msgspec.json.decode(raw, type=WireAddresses).record()
            case CustomResourceDefinition():
                spec = msgspec.json.decode(raw, type=Definition).spec
                self._resources[spec.group, spec.names.kind] = record.name
            case Event(about=about):
                self.events[about].append(msgspec.json.decode(raw, type=WireEvent))
            case Lease() if record.namespace == NODE_LEASES:
                self.heartbeats.append(msgspec.json.decode(raw, type=WireLease))
            case ConfigMap():
                with suppress(*UNREADABLE):
                    self.configs[record.key] = msgspec.json.decode(raw, type=WirePluginConfig).config()
            case Namespace():
                self.coverage.namespaces.add(record.name)

    def _read_revision(self, raw: msgspec.Raw, meta: HeadMeta) -> None:
        with suppress(*UNREADABLE):  # other controllers keep anything in theirs
            revision = msgspec.json.decode(raw, type=WireRevision)
            known = self.revisions[meta.namespace].get(meta.name, revision)
            # Going back gives an old one a higher number.
            self.revisions[meta.namespace][meta.name] = max(revision, known, key=lambda each: each.revision)

    def _keep(self, record: Stored, meta: HeadMeta) -> None:
        """Stores a record, unless the dump has already given a newer copy or a newer object of the same name."""
        age = seconds(meta.creation_timestamp), int(meta.resource_version) if meta.resource_version.isdecimal() else 0
        key = type(record), record.key
        if key not in self._records or age >= self._records[key][0]:
            self._records[key] = age, record

    def _reject(self, name: PurePosixPath, raw: msgspec.Raw, usual_kind: str, error: Exception) -> None:
        label = Label()
        with suppress(*UNREADABLE, RecursionError):
            label = msgspec.json.decode(raw, type=Label)
        if (kind := label.kind or usual_kind) in _BY_NAME:
            self.coverage.holes[kind].add(label.metadata.namespace)
        if kind in _BY_NAME or (not kind and bytes(raw).startswith(b"{")):
            self._complain(f"{name}: cannot read {f'{kind} {label.metadata.key}'.strip() or 'an object'}: {error}")

    def records(self) -> Iterator[Stored]:
        """Yields the records in a fixed order that does not depend on how the dump was saved."""
        for _, (_, record) in sorted(self._records.items(), key=lambda pair: (pair[0][0].__name__, pair[0][1])):
            if not isinstance(record, Instance):
                yield record

    def instances(self) -> Iterator[tuple[Instance, bool]]:
        """Yields each object that was read as bare metadata, with whether its kind also has a full record."""
        for _, record in self._records.values():
            if isinstance(record, Instance):
                group = record.resource.partition(".")[2]
                resource = self._resources.get((group, record.kind), record.resource)
                yield replace(record, resource=resource), _known(f"{group}/", record.kind) is not None

    def resource_of(self, group: str, kind: str) -> str:
        return self._resources.get((group, kind)) or _unknown(f"{group}/", kind).resource

    def statuses(self, kind: WatchedKind) -> Iterator[WireStatus]:
        for key, raw in sorted(self.others.get((kind.resource.partition(".")[2], kind.kind), {}).items()):
            try:
                yield msgspec.json.decode(raw, type=WireStatus)
            except UNREADABLE as error:
                self._complain(f"cannot read {kind.kind} {key}: {error}")

    def slices_from_endpoints(self) -> list[EndpointSlice]:
        """Returns an EndpointSlice for each Service that has only v1 Endpoints in the dump."""
        self.coverage.batches["EndpointSlice"] += self.coverage.batches["Endpoints"]
        self.coverage.holes["EndpointSlice"] |= self.coverage.holes["Endpoints"]
        served = {record.service for _, record in self._records.values() if isinstance(record, EndpointSlice)}
        return [piece for service, piece in self._addresses.items() if service not in served]


def _add(batch: Batch, record: Stored | None, meta: HeadMeta) -> None:
    batch.namespaces.add(meta.namespace)
    if isinstance(record, Pod):
        labels = set((meta.labels or {}).items())
        batch.shared_labels = labels if batch.shared_labels is None else batch.shared_labels & labels
        batch.pods.append(record)


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _known(api_version: str, kind: str) -> Kind | None:
    """The watched Kind with this name and API group, or None. Other groups reuse names, as Knative's Service does."""
    known, group = _BY_NAME.get(kind), api_version.rpartition("/")[0]
    return known if known and (not api_version or group in (known.group, "events.k8s.io")) else None


@lru_cache(maxsize=256)
def _unknown(api_version: str, kind: str) -> Kind:
    """Returns a metadata-only Kind for an unknown kind. The plural is guessed, and a CRD in the dump overrules it."""
    group, _, version = api_version.rpartition("/")
    word = kind.lower()
    if known := _known(api_version, kind):
        plural = known.plural
    elif word.endswith("y") and word[-2:-1] not in "aeiou":
        plural = f"{word[:-1]}ies"
    else:
        plural = word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    return any_kind(f"{plural}.{group}" if group else plural, kind, version)


def _is_watched(record: Stored) -> bool:
    """Whether a live watch's field selector would have delivered the record. The rules rely on those selectors."""
    if isinstance(record, Event):
        fields = {f"involvedObject.kind={record.about.partition(' ')[0]}", f"reason={record.reason}"}
        return any(wanted <= fields for wanted in _EVENT_FIELDS)
    return not (isinstance(record, Lease) and record.namespace == NODE_LEASES)
