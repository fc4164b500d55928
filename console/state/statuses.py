"""The watched objects of the kinds that profiles name, and how they belong to each other, to jobs and to nodes."""

from console.model.crashes import Crash
from console.model.statuses import JobKey, KindRole, ObjectStatus
from console.model.workloads import Job
from console.profiles import Profiles, signature_in
from console.state.index import Index


class Statuses:
    def __init__(self) -> None:
        self.of_role = Index[KindRole, ObjectStatus](lambda each: (each.role,))
        self.referred_to = Index[str, ObjectStatus](lambda each: (each.reference,))
        self.owned_by = Index[str, ObjectStatus](lambda each: (each.owner,) if each.owner else ())
        self.of_job = Index[JobKey, ObjectStatus](lambda each: (each.job_key,) if each.role == "job" else ())

    def replace(self, old: ObjectStatus | None, new: ObjectStatus | None) -> bool:
        """Updates the indexes for a changed object, and returns whether there was any change."""
        if (changed := new or old) is None or old == new:
            return False
        self.of_role.replace(changed.key, old, new)
        self.referred_to.replace(changed.key, old, new)
        self.owned_by.replace(changed.key, old, new)
        self.of_job.replace(changed.key, old, new)
        return True

    def descendants(self, reference: str, depth: int = 4) -> list[ObjectStatus]:
        """Returns what an object owns, directly or not. `depth` ends the walk where objects own each other."""
        children = self.owned_by[reference] if depth else []
        return [each for child in children for each in (child, *self.descendants(child.reference, depth - 1))]

    def queue_of(self, status: ObjectStatus) -> ObjectStatus | None:
        kind, _, name = status.queue.partition(" ")
        return next(iter(self.referred_to[f"{kind} {status.namespace}/{name}"] or self.referred_to[status.queue]), None)


def crash_of_machine(status: ObjectStatus, profiles: Profiles) -> Crash | None:
    """Returns the crash of a virtual machine that has its node and does not run, in the words of its hypervisor."""
    errors = [each for each in status.conditions if each.is_bad and each.message and each.type != "Ready"]
    if not (errors and status.node and status.role == "job") or status.state == "Running":
        return None
    known, at = signature_in(profiles, errors[0].message), errors[0].since or status.created
    return Crash(
        Job(status.job_key.kind, status.name),
        status.node,
        tuple(sorted(status.requests)),
        status.created,
        at,
        read_at=at,
        signature=known.name if known else "",
        words=errors[0].message,
        name=status.name,
        namespace=status.namespace,
    )
