"""What an action's planner is given for one node."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from console.actions.fresh import read_daemonset, read_machines, read_residents
from console.config import Config
from console.kube.api import Reader
from console.planning.facts import Facts
from console.planning.plan import Request
from console.profiles import Profiles
from console.state.cluster import State


@dataclass(frozen=True)
class PlanInputs:
    request: Request
    facts: Facts
    reader: Reader
    config: Config
    profiles: Profiles
    state: State
    namespaces: tuple[str, ...]
    shown: Mapping[str, str]
    """The UID of each pod that the first plan showed, by the pod's key. It is empty for the first plan."""

    async def facts_with_pods(self, *, every_daemonset: bool) -> Facts:
        """Returns the facts with the node's pods read afresh, and the DaemonSets of its plugins or of all its pods."""
        node, page = self.facts.node.name, self.request.drain.chunk_size
        residents = await read_residents(self.reader, node, self.namespaces, page)
        concerned = [each.pod for each in residents if each.daemonset and (each.pod.host or every_daemonset)]
        owners = {f"{pod.namespace}/{pod.workload}" for pod in concerned}
        daemonsets = {key: await read_daemonset(self.reader, key) for key in owners}
        machines = await read_machines(self.reader, self.profiles, residents) if every_daemonset else {}
        return replace(self.facts, residents=residents, daemonsets=daemonsets, machines=machines)
