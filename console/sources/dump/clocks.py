"""When a dump was taken. It rarely says, and its times come from many clocks, of which one may be wrong."""

import math
from collections import defaultdict

import msgspec

from console.model.locks import Lease
from console.model.nodes import Event, Node
from console.model.observations import Stored
from console.model.workloads import Pod
from console.sources.dump.wire import EventOrigin, HeadMeta, LeasePulse, NodePulse
from console.sources.wire.meta import seconds
from console.text.phrases import age

SERVER = ""
RENEWAL = 60
"""A Lease that is alive is renewed within this long."""
HEARTBEAT = 330
"""A kubelet with nothing new to say writes its node's status every five minutes."""


class Clocks:
    """The newest time that each clock in a dump wrote. A clock has the name of its node or of its Lease's holder."""

    def __init__(self) -> None:
        self._newest = defaultdict[str, float](float)
        self._due = dict[str, float]()
        """For each clock that writes regularly, the time by which it would have written again."""
        self._nodes = set[str]()

    def read_metadata(self, meta: HeadMeta) -> None:
        self._saw(SERVER, seconds(meta.creation_timestamp))
        for write in meta.managed_fields or ():
            self._saw(SERVER, seconds(write.time))

    def read(self, record: Stored, raw: msgspec.Raw) -> None:
        match record:
            case Node(name=name):
                conditions = msgspec.json.decode(raw, type=NodePulse).status.conditions or ()
                beat = max((seconds(each.last_heartbeat_time) for each in conditions), default=0)
                self._saw(name, beat, again_within=HEARTBEAT if record.ready else 0)
                self._nodes.add(name)
            case Lease():
                claim = msgspec.json.decode(raw, type=LeasePulse).spec
                holder = claim.holder_identity or record.key
                clock = SERVER if holder.startswith(("apiserver-", "kube-apiserver-")) else holder
                self._saw(clock, seconds(claim.renew_time), again_within=RENEWAL)
            case Pod(node=node) if node:
                for container in record.containers:
                    self._saw(node, max(container.running_since, container.last_exit.at if container.last_exit else 0))
            case Event() if record.repeats > 1:  # the server itself has timed the first
                origin = msgspec.json.decode(raw, type=EventOrigin)
                self._saw(origin.source.host or origin.reporting_instance or record.component, record.at)

    def read_renewal(self, node: str, at: float) -> None:
        """Notes the renewal time of a kubelet's Lease, as `kubectl describe node` prints it."""
        self._saw(node, at, again_within=RENEWAL)

    def _saw(self, clock: str, at: float, again_within: float = 0) -> None:
        self._newest[clock] = max(self._newest[clock], at)
        if at and again_within:
            self._due[clock] = min(self._due.get(clock, math.inf), at + again_within)

    def capture(self) -> tuple[float, str]:
        """Returns when the dump was taken, or 0 if no time is known, with a warning if a clock was not believed."""
        ranked = sorted(((at, clock) for clock, at in self._newest.items()), reverse=True)
        match ranked:
            case [(first, clock), (second, _), *_] if first > second + RENEWAL and self._is_ahead(clock):
                lead = age(first - second)
                return second, f"The clock of {clock} is {lead} ahead of all the others, and was not believed."
            case [(first, _), *_]:
                return first, ""
        return 0, ""

    def _is_ahead(self, clock: str) -> bool:
        """Whether a clock must be wrong, as otherwise all the other regular writers would have fallen silent."""
        others = {name: due for name, due in self._due.items() if name != clock}
        credible = len(others) > 1 or any(name == SERVER or name in self._nodes for name in others)
        return clock != SERVER and credible and max(others.values()) < self._newest[clock]
