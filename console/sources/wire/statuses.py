"""Reading the status of an object of any kind, by the API's conventions and the paths that its profile gives."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

import msgspec

from console.model.nodes import Counts
from console.model.statuses import Condition, ObjectStatus
from console.profiles.jobs import WatchedKind
from console.sources.wire.meta import OwnedMeta, WireCondition, WireObject, devices, message, seconds

_NOTHING = msgspec.Raw(b"{}")
_STATES = ("printableStatus", "state.phase", "jobDeploymentStatus", "state", "phase")
_FINISHED = ("Complete", "Completed", "Succeeded", "Failed", "Finished", "Terminated", "Aborted", "Stopped")
_COPIES = ("replicas", "parallelism", "count")
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
MOST_CONDITIONS = 12


class WireStatus(WireObject, frozen=True):
    """The spec and the status stay unparsed until they are needed, because most jobs in a cluster have finished."""

    metadata: OwnedMeta
    spec: msgspec.Raw = _NOTHING
    status: msgspec.Raw = _NOTHING

    def worth_keeping(self, kind: WatchedKind) -> ObjectStatus | None:
        """Returns the record, unless the object has finished, or is a job or a machine that wants no device."""
        if kind.role in ("operator", "queue"):
            return self.as_kind(kind)
        status = msgspec.json.decode(self.status)
        # An object that failed on a node is evidence about that node.
        if _is_finished(status) and not (kind.node and _text(status, *_STATES) == "Failed"):
            return None
        record = self.as_kind(kind)
        is_launched = kind.role == "machine" and not any(each.is_unmet for each in record.conditions)
        return record if record.wants_devices and not is_launched else None

    def as_kind(self, kind: WatchedKind) -> ObjectStatus:
        meta, spec, status = self.metadata, msgspec.json.decode(self.spec), msgspec.json.decode(self.status)
        whole = {"spec": spec, "status": status}
        requests = _requests(spec) or _requests({"limits": _at(status, "capacity")})
        observed, states = _at(status, "observedGeneration"), _at(whole, kind.node_states)
        # An operator explains itself in good conditions too, and there are too many jobs to keep theirs.
        conditions = [each for each in _conditions(status) if kind.role == "operator" or not each.is_good]
        return ObjectStatus(
            **meta.identity,
            kind=kind.kind,
            job_kind=kind.job_kind,
            resource=kind.resource,
            role=kind.role,
            created=seconds(meta.creation_timestamp),
            deleted=seconds(meta.deletion_timestamp),
            owner=meta.owner,
            state=_text(status, *_STATES),
            message=_text(status, "message", "state.message", "reason"),
            conditions=tuple(conditions[:MOST_CONDITIONS]),
            is_outdated=isinstance(observed, int) and observed < meta.generation,
            is_suspended=_at(spec, "suspend") is True or _text(spec, "stopPolicy").startswith("Hold"),
            is_finished=kind.role in ("job", "admission") and _is_finished(status),
            requests={**({kind.needs: 1} if kind.needs else {}), **requests},
            has_claims=b'"resourceClaims"' in bytes(self.spec),
            queue=self._queue(kind, whole),
            node=_text(whole, kind.node),
            node_states={node: _text(each, "status") for node, each in states.items()}
            if isinstance(states, dict)
            else {},
            settings={path: text for path in (*kind.settings, *kind.makes_needless) if (text := _text(whole, path))},
        )

    def _queue(self, kind: WatchedKind, whole: object) -> str:
        if kind.queue and (name := _text(whole, kind.queue[1])):
            return f"{kind.queue[0]} {name}"
        name = (self.metadata.labels or {}).get(_QUEUE_LABEL, "")
        return f"LocalQueue {name}" if name else ""


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: object, *paths: str) -> str:
    """Returns the first of the fields that holds a string or is true."""
    found = ("true" if each is True else each for each in (_at(value, path) for path in paths))
    return message(next((each for each in found if each and isinstance(each, str)), ""))


def _conditions(status: object) -> Iterator[Condition]:
    listed = _at(status, "conditions")
    for each in listed if isinstance(listed, list) else ():
        with suppress(msgspec.ValidationError):  # some kinds keep something else under that name
            yield msgspec.convert(each, WireCondition).record()


def _is_finished(status: object) -> bool:
    listed = _at(status, "conditions")
    true = (each for each in (listed if isinstance(listed, list) else ()) if _at(each, "status") == "True")
    return any(each.get("type") in _FINISHED for each in true) or _text(status, *_STATES) in _FINISHED


def _requests(part: object) -> Counts:
    """Adds up the devices that any part of a spec asks for. A template counts once for each of its replicas."""
    total: Counts = {}
    fields = part.items() if isinstance(part, dict) else zip(repeat(""), part) if isinstance(part, list) else ()
    for name, value in fields:
        if name in ("limits", "requests", "minResources") and isinstance(value, dict):
            total |= {resource: max(amount, total.get(resource, 0)) for resource, amount in devices(value).items()}
        elif name == "deviceName" and isinstance(value, str) and "/" in value:
            total[value] = total.get(value, 0) + 1
        elif name not in ("metadata", "initContainers", "env") and isinstance(value, dict | list):
            total |= {resource: amount + total.get(resource, 0) for resource, amount in _requests(value).items()}
    if not (total and isinstance(part, dict)):
        return total
    copies = next((part[name] for name in _COPIES if isinstance(part.get(name), int)), 1)
    return {resource: amount * copies for resource, amount in total.items() if amount * copies > 0}
