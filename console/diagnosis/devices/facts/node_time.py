"""Correcting the times that a kubelet wrote, where the node's clock is ahead."""

from msgspec.structs import replace

from console.diagnosis.now import Now
from console.model.nodes import Node, NodeClock
from console.model.workloads import Container, Pod

LONGEST_WAIT = 1800


class NodeTime:
    def __init__(self, clock: NodeClock | None, now: Now) -> None:
        # The correction lapses, so that a clock which has been put right is believed again.
        self._ahead = clock.ahead if clock and now.before(clock.newest + LONGEST_WAIT) else 0

    def corrected(self, at: float) -> float:
        return at - self._ahead if at else 0

    def node(self, node: Node) -> Node:
        return replace(node, ready_changed=self.corrected(node.ready_changed)) if self._ahead else node

    def pods(self, pods: list[Pod]) -> list[Pod]:
        return [self._pod(pod) for pod in pods] if self._ahead else pods

    def _pod(self, pod: Pod) -> Pod:
        return replace(
            pod,
            containers=tuple(map(self._container, pod.containers)),
            held_by=pod.held_by and self._container(pod.held_by),
            ready_changed=self.corrected(pod.ready_changed),
            failed_at=self.corrected(pod.failed_at),
        )

    def _container(self, container: Container) -> Container:
        ended = container.last_exit
        ended = ended and replace(ended, started=self.corrected(ended.started), at=self.corrected(ended.at))
        return replace(container, running_since=self.corrected(container.running_since), last_exit=ended)
