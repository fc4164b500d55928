"""Objects grouped by something other than their key."""

from collections.abc import Callable, Collection, Hashable, Iterable, KeysView
from typing import Any, Generic, TypeVar, cast

from console.model.record import Object

G = TypeVar("G", bound=Hashable)
S = TypeVar("S")
T = TypeVar("T", bound=Object)


class Index(Generic[G, T]):
    def __init__(self, groups_of: Callable[[T], Iterable[G]]) -> None:
        self._groups_of = groups_of
        self._members: dict[G, dict[str, T]] = {}
        self._summaries: dict[G, Any] = {}

    def __getitem__(self, group: G) -> list[T]:
        """Returns the group's members sorted by key, so that no result depends on the order of arrival."""
        members = self._members.get(group)
        return [members[key] for key in sorted(members)] if members else []

    def __contains__(self, group: G) -> bool:
        return group in self._members

    def unordered(self, group: G) -> Collection[T]:
        return self._members.get(group, {}).values()

    def size(self, group: G) -> int:
        return len(self._members.get(group, ()))

    def summary(self, group: G, summarize: Callable[[list[T]], S]) -> S:
        """Returns `summarize` of the group's members, cached until one changes. An index has one such function."""
        if group not in self._members:
            return summarize([])
        if group not in self._summaries:
            self._summaries[group] = summarize(self[group])
        return cast(S, self._summaries[group])

    def groups(self) -> KeysView[G]:
        return self._members.keys()

    def replace(self, key: str, old: T | None, new: T | None) -> list[G]:
        """Updates the index for a changed object, and returns the groups that the object left, joined or stayed in."""
        touched = []
        for group in self._groups_of(old) if old else ():
            del self._members[group][key]
            if not self._members[group]:
                del self._members[group]
            touched.append(group)
        if new:
            for group in self._groups_of(new):
                self._members.setdefault(group, {})[key] = new
                touched.append(group)
        for group in touched if self._summaries else ():
            self._summaries.pop(group, None)
        return touched
