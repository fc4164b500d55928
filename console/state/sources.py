"""The state of each source of data, such as a watch: live, stale, forbidden and so on."""

from console.model.observations import SourceState, SourceStatus
from console.model.record import Record

_WORST_FIRST: tuple[SourceState, ...] = ("stale", "syncing", "forbidden", "unavailable", "live", "not-collected")
PODS_OF_NODE = "pods-of-node"
"""The source for nodes whose pods were read ahead of the full list. Its "namespaces" are the names of those nodes."""
_ONE_OFF = ("kubelet-metrics", "logs", "custom-resources", PODS_OF_NODE)


class Source(Record, frozen=True):
    name: str
    state: SourceState
    since: float = 0
    detail: str = ""
    namespace: str = ""
    outage: float = 0
    """When the source last went stale."""
    lacks: str = ""


class Sources:
    def __init__(self) -> None:
        self._by_name: dict[str, dict[str, Source]] = {}
        self._covered: set[tuple[str, str]] = set()
        self._names_in: dict[SourceState, set[str]] = {state: set() for state in _WORST_FIRST}

    def update(self, at: float, status: SourceStatus) -> bool:
        """Stores a source's new status, and returns whether anything changed."""
        old = self._by_name.get(status.name, {}).get(status.namespace)
        # Watches that come and go with what is in the cluster would pile up.
        if status.state == "not-collected" and (status.name.startswith("instances/") or status.namespace):
            self._remove(status.name, status.namespace)
            return old is not None
        since = old.since if old and old.state == status.state else at
        outage = since if status.state == "stale" else old.outage if old else 0
        self.put(new := Source(status.name, status.state, since, status.detail, status.namespace, outage, status.lacks))
        if status.name == "pods" and status.state != "syncing":
            for node in self.namespaces(PODS_OF_NODE):
                self._remove(PODS_OF_NODE, node)
        return new != old

    def put(self, source: Source) -> None:
        scopes = self._by_name.setdefault(source.name, {})
        scopes[source.namespace] = source
        covered = source.state in ("live", "stale")
        (self._covered.add if covered else self._covered.discard)((source.name, source.namespace))
        self._index(source.name)

    def _remove(self, name: str, namespace: str) -> None:
        self._by_name.get(name, {}).pop(namespace, None)
        self._covered.discard((name, namespace))
        self._index(name)
        if not self._by_name.get(name, True):
            del self._by_name[name]

    def _index(self, name: str) -> None:
        states = {source.state for source in self._by_name.get(name, {}).values()}
        for state, names in self._names_in.items():
            (names.add if state in states else names.discard)(name)

    def lost(self, why: str) -> list[SourceStatus]:
        """Returns a "stale" status for each live watch, for when the console has stopped watching, as during sleep."""
        watches = (source for source in self.each() if source.state == "live" and source.name not in _ONE_OFF)
        return [SourceStatus(source.name, "stale", why, source.namespace) for source in watches]

    def each(self) -> list[Source]:
        return [source for scopes in self._by_name.values() for source in scopes.values()]

    def get(self, name: str) -> Source:
        """Returns the status of a source as a whole, which is the status of its worst namespace."""
        scopes = self._by_name.get(name)
        if not scopes:
            return Source(name, "not-collected")
        return min(scopes.values(), key=lambda source: _WORST_FIRST.index(source.state))

    def summary(self) -> list[Source]:
        return [self.get(name) for name in self._by_name]

    def covers(self, name: str, namespace: str = "") -> bool:
        """Whether the source was listed in full there, so that an object that is not listed does not exist."""
        return (name, "") in self._covered or (name, namespace) in self._covered

    def namespaces(self, name: str) -> list[str]:
        """Returns the namespaces to which the source is limited, or an empty list if the source is not limited."""
        return sorted(namespace for namespace in self._by_name.get(name, ()) if namespace)

    def any_in(self, state: SourceState, names: tuple[str, ...]) -> bool:
        return not self._names_in[state].isdisjoint(names)
