"""How far each source can be trusted."""

from console.model.observations import SourceState, SourceStatus
from console.model.record import Record

_WORST_FIRST: tuple[SourceState, ...] = ("stale", "syncing", "forbidden", "unavailable", "live", "not-collected")


class Source(Record, frozen=True):
    name: str
    state: SourceState
    since: float = 0
    detail: str = ""
    namespace: str = ""


class Sources:
    def __init__(self) -> None:
        self._by_name: dict[str, dict[str, Source]] = {}

    def update(self, at: float, status: SourceStatus) -> bool:
        """Returns whether anything changed."""
        scopes = self._by_name.setdefault(status.name, {})
        old = scopes.get(status.namespace)
        since = old.since if old and old.state == status.state else at
        scopes[status.namespace] = Source(status.name, status.state, since, status.detail, status.namespace)
        return scopes[status.namespace] != old

    def each(self) -> list[Source]:
        return [source for scopes in self._by_name.values() for source in scopes.values()]

    def get(self, name: str) -> Source:
        """The source as a whole, which is as bad as its worst namespace."""
        scopes = self._by_name.get(name)
        if not scopes:
            return Source(name, "not-collected")
        return min(scopes.values(), key=lambda source: _WORST_FIRST.index(source.state))

    def summary(self) -> list[Source]:
        return [self.get(name) for name in self._by_name]

    def covers(self, name: str, namespace: str = "") -> bool:
        """Whether an object's absence means that it does not exist: in the namespace, or else anywhere."""
        scopes = self._by_name.get(name, {})
        source = scopes.get(namespace) or scopes.get("")
        return source is not None and source.state in ("live", "stale")

    def namespaces(self, name: str) -> list[str]:
        """The only namespaces that the source covers, if it is limited to some."""
        return sorted(namespace for namespace in self._by_name.get(name, ()) if namespace)

    def any_in(self, state: SourceState, names: tuple[str, ...]) -> bool:
        return any(source.state == state for name in names for source in self._by_name.get(name, {}).values())
