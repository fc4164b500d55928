"""What the state knows beyond the objects themselves."""

from collections.abc import Iterable

from msgspec import Struct

from console.model.device_tests import DeviceTest
from console.model.findings import RecentChange
from console.model.inspections import LogExcerpt
from console.model.nodes import Node
from console.state.history import History, LockHistory
from console.state.sources import Source

KEPT_UPGRADES = 6


class Memory(Struct):
    """What the console has seen happen, of which the API keeps nothing. Keyframes store these fields."""

    sources: list[Source] = []
    """The state of each source. This is filled only in the copy for a keyframe."""
    histories: dict[str, dict[str, History]] = {}
    """The history of device counts, by node and then by resource or DRA driver."""
    locks: dict[str, LockHistory] = {}
    failed_restarts: dict[str, float] = {}
    """By node, when a plugin restart last failed to bring the devices back."""
    departures: dict[str, float] = {}
    """By node, when a pod of a plugin or of its driver stack was last seen to leave."""
    reconfigured: dict[str, float] = {}
    """By node, when a label last changed how the devices are divided or shared."""
    rescans: dict[str, float] = {}
    """By node, when the console last made a plugin scan for devices again."""
    marked: dict[str, dict[str, float]] = {}
    """By node, when the console saw each label, annotation or taint get its present value."""
    began: float = 0
    """When the console saw its first node."""
    weakened: dict[str, float] = {}
    """When the console saw each webhook's policy go from Fail to Ignore while the webhook had no ready endpoint."""
    last_logs: dict[str, LogExcerpt] = {}
    """By Deployment, the log excerpt of its most recently removed pod, if that log had been read."""
    freed: dict[str, float] = {}
    """By node, when the console last saw a change that may have made room for a pod."""
    upgrades: dict[str, dict[str, float]] = {}
    """By node, the latest reboot and changes of version, each with the time when the console saw it."""
    rollouts: dict[str, RecentChange] = {}
    """By DaemonSet, the last change of its images that the console saw."""

    served: dict[str, float] = {}
    """By node, when the latest of the pods that got their devices there, and have left since, was scheduled."""
    tests: dict[str, tuple[DeviceTest, ...]] = {}
    """By node, this run's latest test of each resource. A user may be unable to write the result to the node."""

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
        times = (self.failed_restarts, self.departures, self.reconfigured, self.rescans, self.freed, self.served)
        for by_node in (*times, self.histories, self.marked, self.upgrades, self.tests):
            by_node.pop(node, None)


def _modes(node: Node) -> dict[str, str]:
    return {key: value for key, value in node.labels.items() if key.endswith((".config", ".replicas"))}
