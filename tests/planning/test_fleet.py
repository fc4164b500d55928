"""How much of the cluster a plan takes out, and where evicted pods can go."""

from collections import Counter

import pytest

from console.model.nodes import Node
from console.planning.fleet import room_on, sweeping, with_room
from console.planning.plan import Fate, Task
from tests.planning.samples import GPU, pod


@pytest.mark.parametrize(("nodes", "total", "sweeps"), [(1, 1, False), (2, 8, False), (3, 8, True), (2, 2, True)])
def test_more_than_the_share_is_sweeping(nodes: int, total: int, sweeps: bool) -> None:
    assert bool(sweeping(Counter({GPU: nodes}), {GPU: total}, 0.25)) == sweeps


def test_room_is_what_schedulable_nodes_have_free() -> None:
    pods = [pod(requests={GPU: 3}), pod(requests={GPU: 4}, phase="Failed")]
    nodes = [
        Node(name="open", allocatable={GPU: 8}),
        Node(name="overdrawn", allocatable={GPU: 2}),
        Node(name="cordoned", allocatable={GPU: 8}, cordoned=True),
        Node(name="down", allocatable={GPU: 8}, ready=False),
    ]
    assert room_on((node, pods) for node in nodes) == {GPU: [5]}


@pytest.mark.parametrize(
    ("needs", "free", "verdict"),
    [([2, 4], [4, 2], "enough by count."), ([4], [3, 3], "no room for 1 pod."), ([1, 1], [], "no room for 2 pods.")],
)
def test_a_pod_needs_all_its_devices_on_one_node(needs: list[int], free: list[int], verdict: str) -> None:
    task = Task(node="n1", fates=tuple(Fate(pod(requests={GPU: need}), "evict") for need in needs))
    [noted] = with_room([task], {GPU: free})
    assert noted.notes[0].endswith(verdict)
