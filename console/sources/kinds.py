"""The kinds that the console reads, and where the API serves them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from console.model.observations import Stored
from console.profiles.jobs import WatchedKind
from console.sources.wire import dra, locks, nodes, operators, revisions, statuses, workloads
from console.sources.wire.meta import WireObject

UNREADABLE = (msgspec.DecodeError, ValueError, ArithmeticError)
"""The exceptions that turning one malformed object into a record can raise."""


@dataclass(frozen=True)
class Kind:
    kind: str
    plural: str
    wire: type[WireObject]
    group: str = ""
    versions: tuple[str, ...] = ("v1",)
    """The API versions to try, in order, until the server serves one of them."""
    namespaced: bool = True
    metadata_only: bool = False
    fields: str = ""
    alias: str = ""
    """The source's name, where a kind is read through more than one field selector."""
    idle: float | None = 75
    """After this many seconds of silence a watch reconnects. Bookmarks come every minute, except for Events."""
    convert: Callable[[Any], Stored | None] = lambda wire: wire.record()
    """Turns a decoded object into its record, or into None if the console keeps nothing of that object."""

    @property
    def source(self) -> str:
        return self.alias or self.plural

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def path(self, namespace: str = "", name: str = "", version: str = "") -> str:
        root = f"/apis/{self.group}" if self.group else "/api"
        parts = (root, version or self.versions[0], namespace and f"namespaces/{namespace}", self.plural, name)
        return "/".join(filter(None, parts))

    @cached_property
    def decoder(self) -> msgspec.json.Decoder[WireObject]:
        return msgspec.json.Decoder(self.wire)

    def read(self, raw: bytes | msgspec.Raw) -> Stored | None:
        return self.convert(self.decoder.decode(raw))


def any_kind(resource: str, kind: str, version: str, *, namespaced: bool = True) -> Kind:
    """Returns a Kind for a resource that the console has no model of, to read only its deletions and finalizers."""
    plural, _, group = resource.partition(".")
    return Kind(
        kind,
        plural,
        operators.WireDeletable,
        group,
        (version,),
        namespaced,
        metadata_only=True,
        alias=f"instances/{resource}",
        convert=lambda wire: wire.instance(resource, kind, version),
    )


def status_kind(watched: WatchedKind, version: str, *, namespaced: bool) -> Kind:
    """Returns the Kind that reads the status of a kind which a profile names."""
    plural, _, group = watched.resource.partition(".")
    return Kind(
        watched.kind,
        plural,
        statuses.WireStatus,
        group,
        (version,),
        namespaced,
        alias=watched.resource,
        convert=lambda wire: wire.worth_keeping(watched),
    )


def is_built_in(resource: str) -> bool:
    """Whether a resource, given as 'plural.group', is one of Kubernetes' own kinds of job, which have no CRD."""
    return resource.partition(".")[2] in ("apps", "batch")


def owner_kind(resource: str, kind: str) -> WatchedKind:
    """Describes the kind of an operator's object that owns a plugin's DaemonSet, where no profile names that kind."""
    return WatchedKind(resource, kind, "operator")


def _cluster_wide(kind: str, wire: type[WireObject], group: str = "", **options: Any) -> Kind:
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    return Kind(kind, plural, wire, group, namespaced=False, **options)


_DRA, _DRA_VERSIONS = "resource.k8s.io", ("v1", "v1beta2", "v1beta1")
_ADMISSION = "admissionregistration.k8s.io"

NODES = _cluster_wide("Node", nodes.WireNode)
PODS = Kind("Pod", "pods", workloads.WirePod)
DAEMONSETS = Kind("DaemonSet", "daemonsets", workloads.WireDaemonSet, "apps")
# A dead connection must be found before it can be mistaken for a dead leader. The API servers'
# own Leases are renewed every 10 s, so a live one is never silent for this long.
LEASES = Kind(
    "Lease", "leases", locks.WireLease, "coordination.k8s.io", fields="metadata.namespace!=kube-node-lease", idle=12
)
EVENTS = Kind("Event", "events", nodes.WireEvent, idle=None)
SRIOV_STATES = Kind(
    "SriovNetworkNodeState", "sriovnetworknodestates", nodes.WireSriovNodeState, "sriovnetwork.openshift.io"
)
CONFIG_MAPS = Kind("ConfigMap", "configmaps", locks.WireConfigMap, metadata_only=True)
REVISIONS = Kind("ControllerRevision", "controllerrevisions", revisions.WireRevision, "apps")
"""ControllerRevisions are never watched. They are listed when a finding needs a DaemonSet's history."""
RESOURCE_CLAIMS = Kind("ResourceClaim", "resourceclaims", dra.WireResourceClaim, _DRA, _DRA_VERSIONS)
ENDPOINT_SLICES = Kind("EndpointSlice", "endpointslices", operators.WireEndpointSlice, "discovery.k8s.io")

ALWAYS_WATCHED = (
    NODES,
    DAEMONSETS,
    PODS,
    LEASES,
    replace(EVENTS, fields="involvedObject.kind=Node"),
    replace(EVENTS, fields="reason=LeaderElection", alias="leader-events"),
    replace(EVENTS, fields="involvedObject.kind=DaemonSet,reason=FailedCreate", alias="daemonset-events"),
    Kind("Deployment", "deployments", workloads.WireDeployment, "apps"),
    CONFIG_MAPS,
    Kind("Endpoints", "endpoints", locks.WireEndpoints, metadata_only=True),
    Kind("Service", "services", operators.WireService),
    _cluster_wide("Namespace", operators.WireNamespace),
    _cluster_wide(
        "CustomResourceDefinition", operators.WireCustomResourceDefinition, "apiextensions.k8s.io", metadata_only=True
    ),
    _cluster_wide("MutatingWebhookConfiguration", operators.WireMutatingWebhooks, _ADMISSION),
    _cluster_wide("ValidatingWebhookConfiguration", operators.WireValidatingWebhooks, _ADMISSION),
    _cluster_wide("APIService", operators.WireAPIService, "apiregistration.k8s.io"),
    _cluster_wide("ResourceSlice", dra.WireResourceSlice, _DRA, versions=_DRA_VERSIONS),
    RESOURCE_CLAIMS,
    _cluster_wide("DeviceClass", dra.WireDeviceClass, _DRA, versions=_DRA_VERSIONS),
    _cluster_wide("DeviceTaintRule", dra.WireDeviceTaintRule, _DRA, versions=("v1", "v1beta2", "v1alpha3")),
)
KINDS = (*ALWAYS_WATCHED, SRIOV_STATES, ENDPOINT_SLICES)
