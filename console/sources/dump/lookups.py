"""Looking up Events, logs and objects of any kind in a dump."""

from collections.abc import Sequence

from console.errors import ConsoleError
from console.lookups import Found, Lookups, is_called
from console.model.nodes import Event
from console.model.workloads import Pod
from console.sources.dump.attachments import Logs
from console.sources.dump.inventory import Inventory


class DumpLookups(Lookups):
    def __init__(self, inventory: Inventory, logs: Logs) -> None:
        self._inventory, self._logs = inventory, logs

    async def events(self, reference: str) -> list[Event]:
        return [each.record() for each in self._inventory.events.get(reference, ())]

    async def log(self, pod: Pod, container: str, *, previous: bool = False) -> Sequence[str]:
        if lines := self.saved_log(pod, container, previous=previous):
            return lines
        raise ConsoleError("the dump does not have it")

    def saved_log(self, pod: Pod, container: str, *, previous: bool) -> Sequence[str]:
        """Returns the log of the wanted run, or else of the other run, as a dump often has only one of the two."""
        return self._logs.lines(pod, container, previous) or self._logs.lines(pod, container, not previous)

    async def objects(self, namespace: str, name: str, kind: str) -> list[Found]:
        found, has_kind = [], not kind
        for (group, own_kind), bodies in sorted(self._inventory.others.items()):
            resource = self._inventory.resource_of(group, own_kind)
            if is_called(kind, own_kind, resource):
                has_kind = True
                keys = (
                    key
                    for key in bodies
                    if key.partition("/")[2] == name and key.startswith(f"{namespace}/" * bool(namespace))
                )
                found += [Found(resource, own_kind, bodies[key]) for key in keys]
        if not has_kind:
            raise ConsoleError(f"the dump has no {kind}")
        return found
