"""ControllerRevisions, in which a DaemonSet's earlier templates are kept."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import msgspec

from console.model.workloads import DaemonSet, Revision, Revisions
from console.sources.wire.meta import Meta, Owner, Wire, WireObject, seconds
from console.sources.wire.nodes import NodeWrite
from console.sources.wire.workloads import Template

MOST_REVISIONS = 6
RESTART_STAMP = "kubectl.kubernetes.io/restartedAt"


class RevisionMeta(Meta, frozen=True):
    owner_references: tuple[Owner, ...] = ()
    managed_fields: tuple[NodeWrite, ...] | None = None


class RawTemplate(Wire, frozen=True):
    template: dict[str, Any] = {}


class Patch(Wire, frozen=True):
    spec: RawTemplate = RawTemplate()


class WireRevision(WireObject, frozen=True):
    metadata: RevisionMeta
    revision: int = 0
    data: Patch = Patch()

    def __post_init__(self) -> None:
        self._template()  # a malformed template is refused as it is read

    def _template(self) -> Template:
        return msgspec.convert(self.data.spec.template, Template)

    def as_revision(self, previous: "WireRevision | None") -> Revision:
        # Going back makes no new object: the old revision gets a new number.
        created = seconds(self.metadata.creation_timestamp)
        renumbered = (seconds(write.time) for write in self.metadata.managed_fields or ())
        images, changed = self._template().spec.images(), self._fields_unlike(previous or self)
        return Revision(
            self.revision,
            max([created, *renumbered]),
            images,
            changed=tuple(name for name in changed if name != RESTART_STAMP),
            is_rollback=previous is not None and created < seconds(previous.metadata.creation_timestamp),
            is_restart=previous is not None
            and changed == (RESTART_STAMP,)
            and images == previous._template().spec.images(),
        )

    def _fields_unlike(self, other: "WireRevision") -> tuple[str, ...]:
        ours, theirs = dict(self._fields()), dict(other._fields())
        return tuple(name for name in theirs | ours if ours.get(name) != theirs.get(name))

    def _fields(self) -> Iterator[tuple[str, object]]:
        """The template's fields by name, apart from the images. The values can be secrets, and are never kept."""
        template = self.data.spec.template
        metadata, spec = template.get("metadata") or {}, dict(template.get("spec") or {})
        for container in (*spec.pop("containers", ()), *spec.pop("initContainers", ())):
            name = container.get("name", "")
            yield from ((f"{name}.{key}", value) for key, value in container.items() if key not in ("name", "image"))
        yield from spec.items()
        annotations = dict(metadata.get("annotations") or {})
        yield RESTART_STAMP, annotations.pop(RESTART_STAMP, None)
        yield from (("annotations", annotations), ("labels", metadata.get("labels")))


def history_of(daemonset: DaemonSet, found: Iterable[WireRevision]) -> Revisions:
    own = [each for each in found if any(owner.uid == daemonset.uid for owner in each.metadata.owner_references)]
    own.sort(key=lambda each: each.revision)
    history = tuple(new.as_revision(old) for old, new in pairwise([None, *own]) if new)[-MOST_REVISIONS:]
    # The controller writes a revision a moment after the DaemonSet has changed.
    is_behind = history and history[-1].images != daemonset.images
    return Revisions(
        0 if is_behind else daemonset.generation, history, name=daemonset.name, namespace=daemonset.namespace
    )
