"""What a dump's descriptions add to its objects."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from console.model.nodes import Counts, Event, Node, ResourceSlice
from console.model.observations import Stored
from console.model.workloads import DaemonSet, Pod
from console.sources.dump.described_events import DescribedEvent, events_of
from console.sources.dump.described_nodes import Json, is_complete, last_renewal, node_of, requested, slices_of
from console.sources.dump.descriptions import Description
from console.sources.dump.inventory import Inventory
from console.sources.kinds import UNREADABLE
from console.state.cluster import State
from console.text.phrases import listing


class _Subject(NamedTuple):
    file: PurePosixPath
    kind: str
    namespace: str
    name: str
    events: list[DescribedEvent]


class Described:
    def __init__(self, inventory: Inventory, complain: Callable[[str], None]) -> None:
        self._inventory, self._complain = inventory, complain
        self._subjects: dict[tuple[str, str, str], _Subject] = {}
        self._printed: dict[PurePosixPath, float] = {}
        """By file, when `kubectl describe` ran, as far as the heartbeats in the file show that."""
        self._requested: dict[str, Counts] = {}
        self._slices: dict[str, list[ResourceSlice]] = {}
        self._unlabelled: set[str] = set()

    @property
    def has_nodes(self) -> bool:
        return bool(self._requested)

    def read(self, file: PurePosixPath, descriptions: Sequence[Description]) -> None:
        partial = []
        for each in descriptions:
            if (kind := each.kind) == "Node":
                try:
                    self._read_node(file, each)
                except UNREADABLE as error:
                    self._complain(f"{file}: cannot read the description of Node {each.name}: {error}.")
                    continue
                partial += [] if is_complete(each) else [each.name]
            if kind:
                subject = _Subject(file, kind, each.value("Namespace"), each.name, list(events_of(each)))
                self._subjects[kind, subject.namespace, subject.name] = subject
        if partial:
            self._complain(f"{file} has only a part of the description of {listing(partial)}, so faults may be missed.")

    def _read_node(self, file: PurePosixPath, description: Description) -> None:
        node, renewed = node_of(description), last_renewal(description)
        self._requested[description.name] = requested(description)
        self._slices[description.name] = slices_of(description)
        self._inventory.read(file, [_raw(node)], intact=False)
        if "Labels" not in description.sections:
            self._unlabelled.add(description.name)
        if renewed:
            self._inventory.clocks.read_renewal(description.name, renewed.timestamp())
            if any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"]["conditions"]):
                self._printed[file] = max(self._printed.get(file, 0), renewed.timestamp())

    def date_events(self, captured: float, now: float) -> None:
        """Gives times to the described Events, which have only ages. Events saved as objects are preferred."""
        if not self._subjects:
            return
        records = list(self._inventory.records())
        saved = {(each.about, each.reason) for each in records if isinstance(each, Event)}
        saved |= {(about, each.reason) for about, events in self._inventory.events.items() for each in events}
        daemonsets = [each for each in records if isinstance(each, DaemonSet)]
        for subject in self._subjects.values():
            namespace = subject.namespace
            if subject.kind == "DaemonSet" and not namespace:  # older kubectls leave it out
                homes = [each.namespace for each in daemonsets if each.name == subject.name]
                namespace = homes[0] if len(homes) == 1 else ""
            about = f"{subject.kind} {namespace}/{subject.name}" if namespace else f"{subject.kind} {subject.name}"
            # Without a heartbeat the dump's newest time may be long before it was taken, and --at knows better.
            printed = min(self._printed.get(subject.file, captured), captured) if self._printed else now
            events = [
                _raw(_event(subject._replace(namespace=namespace), number, event, printed))
                for number, event in enumerate(subject.events)
                if (about, event.reason) not in saved
            ]
            self._inventory.read(subject.file, events, intact=False)

    def completed(self, records: list[Stored]) -> list[Stored]:
        """Returns the records with what a node's description leaves out filled in, where other objects show it."""
        if not self.has_nodes:
            return records
        labels = self._implied_labels(records)
        events = sorted((each for each in records if isinstance(each, Event)), key=lambda event: event.at)
        cordons = {each.about: each.at for each in events if each.reason == "NodeNotSchedulable"}

        def complete(node: Node) -> Node:
            cordoned_at = node.cordoned_at or cordons.get(f"Node {node.name}", 0) if node.cordoned else 0
            return replace(node, labels=node.labels or labels.get(node.name, {}), cordoned_at=cordoned_at)

        saved = {each.node for each in records if isinstance(each, ResourceSlice)}
        described = (piece for node, slices in self._slices.items() if node not in saved for piece in slices)
        return [*(complete(each) if isinstance(each, Node) else each for each in records), *described]

    def _implied_labels(self, records: list[Stored]) -> dict[str, dict[str, str]]:
        """Infers labels for nodes whose description was cut: a node has the labels that its pods' DaemonSets select."""
        selectors = {each.key: each.placement.selector for each in records if isinstance(each, DaemonSet)}
        labels: dict[str, dict[str, str]] = {name: {} for name in self._unlabelled}
        for pod in records:
            if isinstance(pod, Pod) and pod.node in labels and pod.owner_kind == "DaemonSet" and not pod.deleted:
                needs = selectors.get(f"{pod.namespace}/{pod.workload}", ())
                labels[pod.node] |= {need.key: need.values[0] for need in needs if need.operator == "In"}
        return labels

    def shortfalls(self, state: State) -> Iterator[str]:
        """Yields a warning if a described node's unseen pods ask for more devices than are allocatable."""
        short = [
            f"{name} ({amount} of {resource}, with {node.allocatable.get(resource, 0)} allocatable)"
            for name, requests in sorted(self._requested.items())
            if (node := state.get(Node, name))
            for resource, amount in requests.items()
            if amount > node.allocatable.get(resource, 0)
        ]
        if short and not state.sources.covers("pods"):
            yield f"Pods hold more devices than their node has left: {listing(short)}."


def _event(subject: _Subject, number: int, event: DescribedEvent, printed: float) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{subject.name}.{subject.kind}.{number}", "namespace": subject.namespace or "default"},
        "involvedObject": {"kind": subject.kind, "namespace": subject.namespace, "name": subject.name},
        "type": event.type,
        "reason": event.reason,
        "message": event.message,
        "count": event.count,
        "source": {"component": event.component},
        "lastTimestamp": datetime.fromtimestamp(max(0, printed - event.age), UTC),
    }


def _raw(document: Json) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(document))
