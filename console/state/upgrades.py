"""Changes to what a node or a DaemonSet runs, in words, for the timeline and as suspects for a finding."""

from collections.abc import Iterator
from shlex import join

from console.model.findings import RecentChange
from console.model.nodes import Node
from console.model.workloads import DaemonSet, Images, Revision, Revisions
from console.state.traits import Trait
from console.text.phrases import listing

REBOOTED = "rebooted"
RESTART_TRIED_WITHIN = 3600


def node_upgrades(old: Node, new: Node, driver: Trait) -> Iterator[str]:
    """Yields a phrase, to follow the node's name, for a reboot and for each change of version."""
    if old.boot_id and new.boot_id and old.boot_id != new.boot_id:
        yield REBOOTED
    for title, before, after in (
        ("kernel", old.kernel, new.kernel),
        ("OS image", old.os_image, new.os_image),
        ("kubelet", old.kubelet, new.kubelet),
        ("runtime", old.runtime, new.runtime),
        ("driver", driver(old), driver(new)),
    ):
        if before and after and before != after:
            yield f"went from {title} {before} to {after}"


def cordon_of(node: Node) -> str:
    """Says who cordoned the node and why, in a phrase that follows the node's name in a sentence."""
    if note := node.handover:
        return f"was cordoned by {note.who}{f': {note.why}' if note.why else ''}"
    return f"was cordoned with {node.cordoned_by}" if node.cordoned_by else "was cordoned"


def seen_rollout(at: float, old: DaemonSet, new: DaemonSet, last: RecentChange | None) -> RecentChange | None:
    """Describes a change of images between two copies of a DaemonSet, as a rollback if it reverses `last`."""
    if old.uid != new.uid or not old.images or old.images == new.images:
        return None
    if last and last.text == _told(new, "rolled out", new.images, old.images):
        return RecentChange(at, _told(new, "rolled back", old.images, new.images))
    before = dict(old.images)
    back = [f"{name}={before[name]}" for name, image in new.images if before.get(name, image) != image]
    was_whole = 0 < old.desired == old.updated == old.ready
    undo = join(["kubectl", "-n", new.namespace, "set", "image", f"daemonset/{new.name}", *back])
    return RecentChange(at, _told(new, "rolled out", old.images, new.images), undo if back and was_whole else "")


def up_to_last_change(history: Revisions) -> tuple[Revision, ...]:
    """The revisions without the restarts that people tried just after a change, which would hide that change."""
    revisions = history.revisions
    while revisions[2:] and revisions[-1].is_restart and revisions[-1].at < revisions[-2].at + RESTART_TRIED_WITHIN:
        revisions = revisions[:-1]
    return revisions


def last_rollout(daemonset: DaemonSet, history: Revisions) -> RecentChange | None:
    if len(history.revisions) < 2:
        return None
    old, new = up_to_last_change(history)[-2:]
    verb = "rolled back" if new.is_rollback else "restarted" if new.is_restart else "rolled out"
    fields = f" with a change of {listing(new.changed, 4)}" if new.changed else ""
    return RecentChange(new.at, _told(daemonset, verb, old.images, new.images) + fields)


def _told(daemonset: DaemonSet, verb: str, old: Images, new: Images) -> str:
    before = dict(old)
    steps = dict.fromkeys(_step(before[name], image) for name, image in new if before.get(name, image) != image)
    return f"DaemonSet {daemonset.key} was {verb} {listing(steps, 2)}".rstrip()


def _step(old: str, new: str) -> str:
    """Returns "from OLD to NEW" for two images, without the registry and its folders unless those have changed."""
    (old_path, _, old_name), (new_path, _, new_name) = old.rpartition("/"), new.rpartition("/")
    return f"from {old_name} to {new_name}" if old_path == new_path else f"from {old} to {new}"
