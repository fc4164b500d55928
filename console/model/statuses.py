"""What any object says of its own health, by the API's conventions: an operator's resource, a job or a queue."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from console.model.record import Object, Record

KindRole = Literal["operator", "machine", "job", "admission", "queue"]
"""What a kind is: an operator's configuration, a machine being launched, a job, a job's place in a queue, a queue."""

_BAD_WHEN_TRUE = re.compile(
    r"(?i)pressure|unavailable|unschedulable|unhealthy|not(?:ready|healthy|available)|fail|problem|error|missing"
    r"|degraded|stalled|deadlock|fault|corrupt|frequent|flapping|readonly|inactive|invalid|lost|down$"
)
_BAD_WHEN_FALSE = re.compile(
    r"(?i)(?:ready|healthy?|available|active|ok|synchronized|reserved|admitted|launched|registered|initialized)$"
)


@lru_cache(maxsize=1024)
def _bad_status(condition_type: str) -> str:
    return "True" if _BAD_WHEN_TRUE.search(condition_type) else "False" * bool(_BAD_WHEN_FALSE.search(condition_type))


class Condition(Record, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    since: float = 0

    @property
    def is_bad(self) -> bool:
        """Whether the condition reads as trouble. The words of its type say which status is the bad one."""
        return self.status == _bad_status(self.type)

    @property
    def is_unmet(self) -> bool:
        """Whether the condition is bad, or is one that should be True and is still Unknown."""
        return self.is_bad or (self.status == "Unknown" and _bad_status(self.type) == "False")

    @property
    def is_good(self) -> bool:
        return bool(_bad_status(self.type)) and self.status != "Unknown" and not self.is_bad

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.type}={self.status}{reason}: {self.message}".removesuffix(": ")


class JobKey(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class ObjectStatus(Object, frozen=True, tag="object-status"):
    """The status of an object whose kind a profile names, or that owns a plugin."""

    kind: str = ""
    job_kind: str = ""
    """The kind by which the object's pods name their job, where that is not the API's: "VMI", or "VolcanoJob"."""
    resource: str = ""
    """The object's resource as 'plural.group'."""
    role: KindRole = "job"
    created: float = 0
    deleted: float = 0
    owner: str = ""
    """The object's controller, as 'Kind namespace/name'."""
    state: str = ""
    """The status's own summary, such as "notReady" or "Running"."""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    is_outdated: bool = False
    """Whether the status describes an earlier generation of the object."""
    is_suspended: bool = False
    is_finished: bool = False
    requests: dict[str, int] = {}
    """The devices that all the object's pods ask for, by resource."""
    has_claims: bool = False
    queue: str = ""
    """The queue that the object waits in, as 'Kind name'."""
    node: str = ""
    node_states: dict[str, str] = {}
    """The state of each node on which an operator is at work, by the node's name."""
    settings: dict[str, str] = {}
    """The fields that the kind's profile asks for, by their paths."""

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def key(self) -> str:
        return f"{self.resource}/{self.namespace}/{self.name}"

    @property
    def reference(self) -> str:
        """The object as its Events and the objects that it owns refer to it."""
        return f"{self.kind} {self.place}"

    @property
    def job_key(self) -> JobKey:
        return JobKey(self.job_kind or self.kind, self.namespace, self.name)

    @property
    def wants_devices(self) -> bool:
        return bool(self.requests or self.has_claims)
