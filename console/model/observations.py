"""Everything that a session can be told, and so everything that a recording can hold."""

from typing import Literal

from console.model.crashes import Crash
from console.model.device_tests import DeviceTest
from console.model.findings import Finding
from console.model.hardware import ExporterReport
from console.model.inspections import KubeletReport, LogExcerpt, PluginConfig, ProbeReport
from console.model.locks import ConfigMap, Endpoints, Lease
from console.model.nodes import (
    DeviceClass,
    DeviceTaintRule,
    Event,
    EventList,
    Node,
    NodeClock,
    ResourceClaim,
    ResourceSlice,
    SilentKubelet,
    SriovNodeState,
)
from console.model.operators import (
    APIService,
    CustomResourceDefinition,
    EndpointSlice,
    Instance,
    MutatingWebhookConfiguration,
    Namespace,
    Service,
    ValidatingWebhookConfiguration,
)
from console.model.record import Record
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet, Deployment, Pod, Revisions

SourceState = Literal["syncing", "live", "stale", "forbidden", "unavailable", "not-collected"]
Outcome = Literal["verified", "failed", "timed-out", "cancelled", "unknown", "not-tested"]

Stored = (
    Node
    | Pod
    | DaemonSet
    | Deployment
    | Event
    | Lease
    | ConfigMap
    | Endpoints
    | SriovNodeState
    | ResourceSlice
    | ResourceClaim
    | DeviceClass
    | DeviceTaintRule
    | MutatingWebhookConfiguration
    | ValidatingWebhookConfiguration
    | APIService
    | Service
    | EndpointSlice
    | Namespace
    | CustomResourceDefinition
    | Instance
    | KubeletReport
    | ProbeReport
    | LogExcerpt
    | PluginConfig
    | NodeClock
    | ExporterReport
    | Revisions
    | ObjectStatus
    | EventList
    | SilentKubelet
    | Crash
)


class Gone(Record, frozen=True, tag="gone"):
    kind: str
    """The tag of the record that is gone."""
    key: str


class SourceStatus(Record, frozen=True, tag="source"):
    name: str
    state: SourceState
    detail: str = ""
    namespace: str = ""
    """The only namespace that the source covers, or "" if the source covers the whole cluster."""
    lacks: str = ""
    """The permission that a forbidden source needs, in short."""


class Gap(Record, frozen=True, tag="gap"):
    """From `since` until the time of this record, the machine was asleep or the console could not record."""

    since: float
    cause: Literal["asleep", "not-recorded"]
    detail: str = ""


class Trouble(Record, frozen=True, tag="trouble"):
    """An object that could not be read, or a part of the console that failed."""

    text: str
    omits: bool = False
    """Whether this trouble left something unread, so that finding nothing does not show that all is well."""


class Change(Record, frozen=True, tag="change"):
    """A line of the timeline."""

    text: str
    node: str = ""
    happened: float = 0
    """When the change happened, if that was before the console watched. The time then comes from the cluster."""
    about: str = ""
    """The object that changed, as 'Kind namespace/name', if the change is on no node."""


class Note(Record, frozen=True, tag="note"):
    author: str
    text: str


class ActionStep(Record, frozen=True, tag="action"):
    id: str
    verb: str
    actor: str
    stage: Literal["intent", "evidence", "progress", "outcome"]
    text: str
    nodes: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    outcome: Outcome | None = None
    pod: str = ""
    """The key of the pod that this step evicted or deleted."""
    test: DeviceTest | None = None


class FindingChange(Record, frozen=True, tag="finding"):
    """A finding as it was shown when it opened, changed or closed. Later changes to the rules do not alter it."""

    change: Literal["opened", "changed", "closed"]
    finding: Finding
    what: str = ""
    """What is different about a finding that changed. Recordings of the first release leave this empty."""


Story = Gap | Trouble | Change | Note | ActionStep | FindingChange
"""The observations that the timeline shows."""

Observation = Stored | Gone | SourceStatus | Story


class Moment(Record, frozen=True):
    at: float
    story: Story
