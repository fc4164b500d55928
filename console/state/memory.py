"""What the state knows beyond the objects themselves."""

from collections.abc import Iterable

from msgspec import Struct

from console.model.findings import RecentChange
from console.model.inspections import LogExcerpt
from console.model.nodes import Node
from console.state.history import History, LockHistory
from console.state.sources import Source

KEPT_UPGRADES = 6


class Memory(Struct, frozen=True):
    """The state's history as a recording's keyframe stores it. The fields are a part of the recording format."""

    sources: list[Source] = []
    histories: dict[str, dict[str, History]] = {}
    locks: dict[str, LockHistory] = {}
    failed_restarts: dict[str, float] = {}
    departures: dict[str, float] = {}
    reconfigured: dict[str, float] = {}
    rescans: dict[str, float] = {}
    marked: dict[str, dict[str, float]] = {}
    began: float = 0
    weakened: dict[str, float] = {}
    last_logs: dict[str, LogExcerpt] = {}
    freed: dict[str, float] = {}
    upgrades: dict[str, dict[str, float]] = {}
    rollouts: dict[str, RecentChange] = {}


class NodeMemory:
    """What the console has seen happen on each node. The API keeps none of this history."""

    def __init__(self) -> None:
        self.histories: dict[str, dict[str, History]] = {}
        """The history of device counts, by node and then by resource or DRA driver."""
        self.failed_restarts: dict[str, float] = {}
        """By node, when a plugin restart last failed to bring the devices back."""
        self.departures: dict[str, float] = {}
        """By node, when a pod of a plugin or of its driver stack was last seen to leave."""
        self.reconfigured: dict[str, float] = {}
        """When a label last changed how each node's devices are divided or shared."""
        self.rescans: dict[str, float] = {}
        """By node, when the console last made a plugin scan for devices again."""
        self.marked: dict[str, dict[str, float]] = {}
        """By node, when the console saw each label, annotation or taint get its present value."""
        self.freed: dict[str, float] = {}
        """By node, when the console last saw a change that may have made room for a pod."""
        self.upgrades: dict[str, dict[str, float]] = {}
        """By node, the latest reboot and changes of version, each with the time when the console saw it."""
        self.began = 0.0
        """When the console saw its first node."""

    def note_marks(self, at: float, old: Node, new: Node) -> None:
        if (old.labels, old.annotations, old.taints) == (new.labels, new.annotations, new.taints):
            return
        before, after = (
            {**node.labels, **node.annotations, **{each.key: each.value for each in node.taints}} for node in (old, new)
        )
        kept = {key: since for key, since in self.marked.get(new.name, {}).items() if key in after}
        self.marked[new.name] = kept | {key: at for key, value in after.items() if before.get(key) != value}
        if _modes(old) != _modes(new):
            self.reconfigured[new.name] = at

    def note_upgrades(self, at: float, node: str, texts: Iterable[str]) -> None:
        if new := dict.fromkeys(texts, at):
            kept = [(text, when) for text, when in self.upgrades.get(node, {}).items() if text not in new]
            self.upgrades[node] = dict(kept[-KEPT_UPGRADES:]) | new

    def forget(self, node: str) -> None:
        for by_node in (
            self.histories,
            self.failed_restarts,
            self.departures,
            self.reconfigured,
            self.rescans,
            self.marked,
            self.freed,
            self.upgrades,
        ):
            by_node.pop(node, None)

    def memory(self) -> Memory:
        return Memory(
            histories={node: dict(by_resource) for node, by_resource in self.histories.items()},
            failed_restarts=dict(self.failed_restarts),
            departures=dict(self.departures),
            reconfigured=dict(self.reconfigured),
            rescans=dict(self.rescans),
            marked=dict(self.marked),
            began=self.began,
            freed=dict(self.freed),
            upgrades=dict(self.upgrades),
        )

    def recall(self, memory: Memory) -> None:
        self.histories, self.failed_restarts = memory.histories, memory.failed_restarts
        self.departures, self.reconfigured, self.freed = memory.departures, memory.reconfigured, memory.freed
        self.rescans, self.marked, self.began = memory.rescans, memory.marked, memory.began or self.began
        self.upgrades = memory.upgrades


def _modes(node: Node) -> dict[str, str]:
    return {key: value for key, value in node.labels.items() if key.endswith((".config", ".replicas"))}
