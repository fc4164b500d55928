"""Noticing a node whose clock is ahead, which would prolong every grace period that starts at the node's times."""

from collections.abc import Iterator

from console.model.nodes import Event, Node, NodeClock
from console.model.observations import Observation, Trouble
from console.model.workloads import Pod
from console.state.cluster import State
from console.text.phrases import roughly

TOLERANCE = 10


def clocks_ahead(state: State, at: float, observation: Observation) -> Iterator[NodeClock | Trouble]:
    node, newest = _kubelets_newest_time(observation)
    if newest < at + TOLERANCE:
        return
    known = state.get(NodeClock, node)
    if known is None:
        yield Trouble(f"The clock of {node} is at least {roughly(newest - at)} ahead. Its times are corrected by that.")
    ahead = max(newest - at, known.ahead if known and known.newest > at else 0)
    yield NodeClock(round(ahead, 3), max(newest, known.newest if known else 0), name=node)


def _kubelets_newest_time(observation: Observation) -> tuple[str, float]:
    match observation:
        case Pod() if observation.host or observation.agent:
            times = [observation.ready_changed]
            for each in filter(None, (observation.held_by, *observation.containers)):
                times += [each.running_since, each.last_exit.at if each.last_exit else 0]
            return observation.node, max(times)
        case Node():
            return observation.name, observation.ready_changed
        case Event(component="kubelet") if observation.about.startswith("Node "):
            return observation.about.removeprefix("Node "), observation.at
    return "", 0
