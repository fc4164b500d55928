"""Pods, DaemonSets and Deployments."""

import re
from functools import lru_cache
from sys import intern

import msgspec
from msgspec import field
from msgspec.structs import replace

from console.model.device_tests import TEST_LABEL
from console.model.statuses import Condition, ObjectStatus
from console.model.workloads import Container, DaemonSet, Deployment, Exit, Pod, Toleration
from console.sources.wire.jobs import job_of
from console.sources.wire.meta import (
    ConditionStatus,
    LabelledMeta,
    LabelSelector,
    Named,
    OwnedMeta,
    Time,
    Wire,
    WireObject,
    message,
    seconds,
)
from console.sources.wire.podspec import ClaimName, PodSpec

_NEEDS_NO_NETWORK = Toleration("node.kubernetes.io/network-unavailable", "Exists")
"""The toleration that the DaemonSet controller adds only to a pod on the host's network."""


class PodAnnotations(Wire, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    machine: str = field(default="", name="kubevirt.io/domain")
    devices: str = field(default="", name="dgxc.nvidia.com/devices")
    networks: str = field(default="", name="k8s.v1.cni.cncf.io/networks")


class PodMeta(OwnedMeta, frozen=True):
    annotations: PodAnnotations | None = None

    def workload(self) -> tuple[str, str]:
        owner = self.controller
        if owner is None:
            return "", self.name
        if owner.kind == "ReplicaSet" and (template := (self.labels or {}).get("pod-template-hash")):
            return "Deployment", intern(owner.name.removesuffix(f"-{template}"))
        return intern(owner.kind), self.name if owner.kind == "Node" else intern(owner.name)


class Phase(Wire, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: Time = None
    finished_at: Time = None

    def as_exit(self) -> Exit:
        # A termination message can be the end of the log, where the error comes last.
        last_words = message(self.message[-2000:]) if self.message else ""
        return Exit(self.exit_code, self.reason, seconds(self.started_at), seconds(self.finished_at), last_words)


class ContainerState(Wire, frozen=True):
    running: Phase | None = None
    waiting: Phase | None = None
    terminated: Phase | None = None


class DeviceHealth(Wire, frozen=True):
    id: str = field(default="", name="resourceID")
    health: str = ""
    message: str | None = None


class ResourceHealth(Wire, frozen=True):
    name: str = ""
    resources: tuple[DeviceHealth, ...] = ()


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    started: bool | None = None
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    allocated_resources_status: tuple[ResourceHealth, ...] = ()

    def container(self) -> Container:
        state = self.state
        stopped, ended = state.waiting or state.terminated, state.terminated or self.last_state.terminated
        return Container(
            name=intern(self.name),
            running_since=seconds(state.running.started_at) if state.running else 0,
            waiting=intern(stopped.reason) if stopped else "",
            message=message(stopped.message) if stopped else "",
            restarts=self.restart_count,
            last_exit=ended.as_exit() if ended else None,
        )


class PodStatus(ConditionStatus, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: Time = None
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    nominated_node_name: str = ""
    pod_ip: str = field(default="", name="podIP")
    resource_claim_statuses: tuple[ClaimName, ...] = ()
    extended_resource_claim_status: ClaimName | None = None

    def latest_time(self) -> float:
        """The newest time in the pod's status, which stands in for the time of failure that a refused pod lacks."""
        ends = (status.state.terminated for status in self.container_statuses)
        times = [self.start_time, *(end.finished_at for end in ends if end)]
        return max(map(seconds, times + [condition.last_transition_time for condition in self.conditions or ()]))


class WirePod(WireObject, frozen=True):
    metadata: PodMeta
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def record(self) -> Pod:
        meta, spec, status = self.metadata, self.spec, self.status
        owner_kind, workload = meta.workload()
        host, created = spec.host_access(meta.labels), seconds(meta.creation_timestamp)
        requests, ready, is_agent = spec.requests(), status.condition("Ready"), owner_kind == "DaemonSet"
        job, scheduling, placed, asked = None, None, 0.0, meta.annotations.networks if meta.annotations else ""
        # A DaemonSet's claims are those of monitors and validators, which take no device from anybody.
        has_claims = bool(spec.resource_claims or status.extended_resource_claim_status) and not is_agent
        is_test = meta.labels is not None and meta.labels.get(TEST_LABEL[0]) == TEST_LABEL[1]
        if is_test and (not spec.node_name or status.phase in ("Succeeded", "Failed")):
            requests, has_claims = {}, False
        unhealthy = [
            (resource.name, device)
            for container in status.container_statuses
            for resource in container.allocated_resources_status
            for device in resource.resources
            if device.health == "Unhealthy"
        ]
        if requests or has_claims:
            machine = meta.annotations.machine if meta.annotations else ""
            job = job_of(meta.labels or {}, owner_kind, workload, machine, spec)
            scheduled = status.condition("PodScheduled")
            if spec.node_name:
                placed = seconds(scheduled.last_transition_time) or created
            else:
                scheduling = spec.scheduling(
                    meta.namespace, tried=bool(scheduled.type), nominated=status.nominated_node_name
                )
        return Pod(
            name=meta.name,
            namespace=intern(meta.namespace),
            uid=meta.uid,
            node=intern(spec.node_name or (spec.pinned_node() if host or (is_agent and not requests) else "")),
            owner_kind=owner_kind,
            workload=workload,
            created=created,
            deleted=seconds(meta.deletion_timestamp),
            phase=intern(status.phase),
            reason=intern(status.reason),
            message=message(status.message if spec.node_name else status.condition("PodScheduled").message),
            failed_at=status.latest_time() or created if status.phase == "Failed" else 0,
            ready=ready.status == "True",
            host_network=spec.host_network,
            containers=tuple([each.container() for each in status.container_statuses]),
            held_by=self._held_by() if spec.init_containers else None,
            requests=requests or None,
            unhealthy=tuple([(name, device.id) for name, device in unhealthy]),
            health_messages=tuple([(device.id, message(device.message)) for _, device in unhealthy if device.message]),
            host=host,
            agent=spec.agent(meta.labels) if is_agent else None,
            ready_changed=seconds(ready.last_transition_time) if is_agent else 0,
            elects=owner_kind in ("Deployment", "StatefulSet") and spec.elects(),
            has_claims=has_claims,
            claims=self._claims() if job else (),
            job=job,
            scheduling=scheduling,
            placed=placed,
            device_ids=self._device_ids() if (requests or is_test) and spec.node_name else (),
            ip=status.pod_ip if job else "",
            networks=_networks(asked, meta.namespace) if asked else (),
            awaits_networks=bool(asked and spec.node_name) and status.phase == "Pending" and job is None,
            is_test=is_test,
        )

    def _claims(self) -> tuple[str, ...]:
        status = self.status
        named = (*self.spec.resource_claims, *status.resource_claim_statuses, status.extended_resource_claim_status)
        return tuple(dict.fromkeys(each.resource_claim_name for each in named if each and each.resource_claim_name))

    def _device_ids(self) -> tuple[str, ...]:
        resources = (each for status in self.status.container_statuses for each in status.allocated_resources_status)
        ids = [device.id for resource in resources for device in resource.resources]
        if self.metadata.annotations and self.metadata.annotations.devices:
            ids += re.findall(r'"((?:GPU|MIG)-[\w:-]+)"', self.metadata.annotations.devices)
        return tuple(dict.fromkeys(ids))

    def _held_by(self) -> Container | None:
        sidecars = {container.name for container in self.spec.init_containers if container.restart_policy == "Always"}
        for status in self.status.init_container_statuses:
            ended = status.state.terminated
            if not (status.started if status.name in sidecars else ended and ended.exit_code == 0):
                return status.container()
        return None


@lru_cache(maxsize=256)
def _networks(annotation: str, namespace: str) -> tuple[str, ...]:
    """Reads Multus's annotation, which is either a JSON list or 'namespace/name@interface' between commas."""
    try:
        names = [each.key for each in msgspec.json.decode(annotation, type=list[Named])]
    except (msgspec.DecodeError, RecursionError):
        names = [each.strip().partition("@")[0] for each in annotation.split(",")]
    return tuple(dict.fromkeys(name if "/" in name else f"{namespace}/{name}" for name in names if name))


class Template(Wire, frozen=True):
    metadata: LabelledMeta = LabelledMeta()
    spec: PodSpec = PodSpec()


class DaemonSetSpec(Wire, frozen=True):
    selector: LabelSelector = LabelSelector()
    template: Template = Template()


class DaemonSetStatus(Wire, frozen=True):
    desired_number_scheduled: int = 0
    number_ready: int = 0
    updated_number_scheduled: int = 0


class RebootLock(Wire, frozen=True):
    """The reboot lock that kured writes on its DaemonSet, with either one holder or a list of holders."""

    node: str = field(default="", name="nodeID")
    created: Time = None
    locks: tuple["RebootLock", ...] | None = None


class DaemonSetAnnotations(Wire, frozen=True):
    reboot_lock: str = field(default="", name="weave.works/kured-node-lock")

    def rebooting(self) -> tuple[tuple[str, float], ...]:
        try:
            lock = msgspec.json.decode(self.reboot_lock or "{}", type=RebootLock)
        except (msgspec.DecodeError, RecursionError):
            return ()
        return tuple((each.node, seconds(each.created)) for each in (lock, *(lock.locks or ())) if each.node)


class DaemonSetMeta(OwnedMeta, frozen=True):
    annotations: DaemonSetAnnotations | None = None


class WireDaemonSet(WireObject, frozen=True):
    metadata: DaemonSetMeta
    spec: DaemonSetSpec = DaemonSetSpec()
    status: DaemonSetStatus = DaemonSetStatus()

    def record(self) -> DaemonSet:
        meta, template, owner = self.metadata, self.spec.template, self.metadata.controller
        placement = template.spec.placement()
        if template.spec.host_network:
            placement = replace(placement, tolerations=(*placement.tolerations, _NEEDS_NO_NETWORK))
        return DaemonSet(
            **meta.identity,
            uid=meta.uid,
            created=seconds(meta.creation_timestamp),
            deleted=seconds(meta.deletion_timestamp),
            desired=self.status.desired_number_scheduled,
            ready=self.status.number_ready,
            updated=self.status.updated_number_scheduled,
            selector=self.spec.selector.selector(),
            placement=placement,
            host=template.spec.host_access(template.metadata.labels),
            rebooting=meta.annotations.rebooting() if meta.annotations else (),
            images=template.spec.images(),
            generation=meta.generation,
            owner=f"{owner.kind} {owner.name}" if owner else "",
            owner_group=owner.api_version.rpartition("/")[0] if owner else "",
        )


class DeploymentSpec(Wire, frozen=True):
    replicas: int = 1
    template: Template = Template()


class Replicas(ConditionStatus, frozen=True):
    ready_replicas: int = 0
    updated_replicas: int = 0


class WireDeployment(WireObject, frozen=True):
    metadata: OwnedMeta
    spec: DeploymentSpec = DeploymentSpec()
    status: Replicas = Replicas()

    def record(self) -> Deployment:
        failure = self.status.condition("ReplicaFailure")
        refusal = failure.record() if failure.status == "True" else None
        return Deployment(
            **self.metadata.identity,
            deleted=seconds(self.metadata.deletion_timestamp),
            desired=self.spec.replicas,
            ready=self.status.ready_replicas,
            updated=self.status.updated_replicas,
            refusal=refusal,
            labels=() if self.status.ready_replicas else tuple((self.spec.template.metadata.labels or {}).items()),
            as_job=self._as_job(refusal),
        )

    def _as_job(self, refusal: Condition | None) -> ObjectStatus | None:
        meta, replicas, pod = self.metadata, self.spec.replicas, self.spec.template.spec
        if not (replicas and (pod.requests() or pod.resource_claims)):
            return None
        return ObjectStatus(
            **meta.identity,
            kind="Deployment",
            resource="deployments.apps",
            created=seconds(meta.creation_timestamp),
            deleted=seconds(meta.deletion_timestamp),
            owner=meta.owner,
            conditions=(refusal,) if refusal else (),
            requests={resource: amount * replicas for resource, amount in pod.requests().items()},
            has_claims=bool(pod.resource_claims),
        )
