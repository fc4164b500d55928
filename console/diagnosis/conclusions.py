"""What diagnosing one part of the cluster yields."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from console.model.findings import Component, Device, Election, Finding, Status, Wait
from console.model.nodes import Counts
from console.model.statuses import JobKey
from console.state.jobs import Need

Shortfalls = Mapping[str, tuple[Device, ...]]
"""By node, the device rows that have an alarm or nothing allocatable."""


class Question(NamedTuple):
    """Evidence that a rule lacks. A live session fetches it; a dump or a replay may already have it."""

    about: str
    """What to read: 'metrics', 'log', 'crash', 'events', 'all-events', 'exporter', 'config' or 'revisions'."""
    key: str
    cause: str
    """An id for the suspected cause. Only a few questions with the same cause are asked."""


class JobVerdict(NamedTuple):
    """Why a job has no pods, or why its pods crash."""

    status: Status
    reason: str
    text: str
    advice: str
    since: float
    resources: Counts
    finding: str = ""
    """The id of the finding that lists the job."""
    node: str = ""
    """The node that is blamed for the job's crashes."""


class Conclusions(Struct, frozen=True):
    findings: tuple[Finding, ...] = ()
    questions: tuple[Question, ...] = ()
    devices: tuple[Device, ...] = ()
    elections: tuple[Election, ...] = ()
    components: tuple[Component, ...] = ()
    undecided: bool = False
    """Whether some object is within a grace period, so that a later diagnosis may differ without any new data."""
    waits: dict[Need, Wait] = {}
    jobs: dict[JobKey, JobVerdict] = {}
    blames: dict[str, dict[str, Finding]] = {}
    """The findings about pods that must show on a device row, by node and then by resource or DRA driver."""
