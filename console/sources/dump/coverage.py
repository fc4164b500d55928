"""Where an object's absence from a dump means that it did not exist.

No file says which command made it, so that is inferred. In doubt it is not trusted: unknown beats a wrong verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from console.model.observations import SourceStatus
from console.model.workloads import DaemonSet, Deployment, Pod
from console.sources.kinds import KINDS, Kind
from console.state.cluster import State
from console.text.phrases import listing

EVERYWHERE = ""
BUILT_IN_NAMESPACES = frozenset({"default", "kube-system", "kube-public", "kube-node-lease"})
# Rules draw conclusions from what these lack. Of any other kind, one object is enough to call it collected.
_ABSENCE_MATTERS = (
    "Pod",
    "DaemonSet",
    "Event",
    "Service",
    "Endpoints",
    "EndpointSlice",
    "ResourceSlice",
    "ResourceClaim",
)


@dataclass
class Batch:
    """The objects of one kind that one command printed."""

    origin: str
    whole: bool
    """Whether the objects are a list that was read to its end, and not objects that somebody picked."""
    exact: bool = False
    """Whether the list is in the server's own form, as dump tools write it. kubectl's `List` could hide a selector."""
    namespaces: set[str] = field(default_factory=set)
    pods: list[Pod] = field(default_factory=list)
    shared_labels: set[tuple[str, str]] | None = None


class Coverage:
    def __init__(self) -> None:
        self.batches = defaultdict[str, list[Batch]](list)
        """The batches of objects that the dump holds, by kind."""
        self.holes = defaultdict[str, set[str]](set)
        """By kind, the namespaces in which an object is known to be missing."""
        self.namespaces = set(BUILT_IN_NAMESPACES)
        self.damaged = False

    def distrust_filtered_pods(self, state: State, several_nodes: bool) -> Iterator[str]:
        """Marks lists of pods that look filtered by a selector as incomplete, and yields a warning for each."""
        batches = self.batches["Pod"]
        by_hand = [batch for batch in batches if batch.whole and not batch.exact]
        for batch in batches:
            if batch.whole and (sign := _sign_of_filter(batch, several_nodes)):
                batch.whole = False
                if not batch.exact:
                    yield f"The pods in {batch.origin} may have been filtered ({sign}), so others may exist."
        if short := _short_controllers(state, [batch for batch in by_hand if batch.whole]):
            self.holes["Pod"] |= {controller.namespace for controller in short}
            yield f"The dump lacks ready pods of {listing([each.key for each in short])}, so others may be missing too."

    def statuses(self) -> Iterator[SourceStatus]:
        for kind in KINDS:
            covered = self._covered(kind)
            if kind.source == "events":  # those about nodes, which are all kept in one namespace
                covered = {EVERYWHERE} if covered & {EVERYWHERE, "default"} else set()
            if not covered:
                some = any(batch.namespaces for batch in self.batches[kind.kind])
                yield SourceStatus(kind.source, "not-collected", "the dump has only some" if some else "")
            detail = "" if EVERYWHERE in covered else f"only in {listing(sorted(covered))}"
            yield from (SourceStatus(kind.source, "live", detail, namespace) for namespace in sorted(covered))

    def _covered(self, kind: Kind) -> set[str]:
        batches, holes = self.batches[kind.kind], set[str]()
        if kind.kind in _ABSENCE_MATTERS:
            batches, holes = [batch for batch in batches if batch.whole], self.holes[kind.kind]
        if not batches or EVERYWHERE in holes:
            return set()
        listed = {namespace for batch in batches for namespace in batch.namespaces}
        if not kind.namespaced or self._spans_cluster(batches, listed):
            return (listed | self.namespaces) - holes if holes else {EVERYWHERE}
        return listed - holes - {EVERYWHERE}

    def _spans_cluster(self, batches: Sequence[Batch], listed: set[str]) -> bool:
        # Only `-A` puts two namespaces in one list.
        if any(len(batch.namespaces) > 1 for batch in batches):
            return True
        # Tools write a list for each namespace. On standard output, an empty one does not say which.
        nameless = sum(not batch.namespaces for batch in batches)
        return len(self.namespaces - listed) <= nameless and not self.damaged


def _sign_of_filter(batch: Batch, several_nodes: bool) -> str:
    # A tool's list of one namespace is complete. One that spans several may be a kubelet's list of its own pods.
    if batch.exact and len(batch.namespaces) < 2:
        return ""
    nodes = {pod.node for pod in batch.pods}
    if batch.shared_labels:
        return "all have the label {}={}".format(*min(batch.shared_labels))
    if len(nodes) == 1 and several_nodes and EVERYWHERE not in nodes:
        return f"all are on {min(nodes)}"
    return "" if any(pod.phase == "Running" for pod in batch.pods) else "none is running"


def _short_controllers(state: State, batches: Sequence[Batch]) -> list[DaemonSet | Deployment]:
    """Returns the controllers that report more ready pods than the dump's lists of pods hold."""
    everywhere = any(len(batch.namespaces) > 1 for batch in batches)
    listed = {namespace for batch in batches for namespace in batch.namespaces}
    pods = Counter((pod.namespace, pod.workload) for pod in state.all(Pod).values())
    # A Deployment may scale between two lists, so only the lack of all its pods counts.
    wanted: list[tuple[DaemonSet | Deployment, int]] = [(each, each.ready) for each in state.all(DaemonSet).values()]
    wanted += [(each, min(each.ready, 1)) for each in state.all(Deployment).values()]
    return [
        each
        for each, least in wanted
        if (everywhere or each.namespace in listed) and pods[each.namespace, each.name] < least
    ]
