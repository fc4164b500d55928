"""The spec that pods and their controllers' templates share."""

import re
from functools import lru_cache

from msgspec import field

from console.model.nodes import Counts
from console.model.workloads import Agent, HostAccess, Images, Placement, Scheduling, Toleration
from console.sources.wire.meta import (
    Labels,
    LabelSelector,
    Named,
    NodeSelector,
    Quantities,
    Wire,
    devices,
    fraction,
    one_copy,
)

_KUBELET_PATH = re.compile(r"/(device-plugins|plugins_registry|kubelet|cdi)$")
_RESOURCE_NAME = re.compile(r"(?:-[\w-]*resource[\w-]*=)?((?:rdma|[a-z0-9.-]+\.[a-z]+)/[\w.-]+)")
_PREFIX = re.compile(r"-resource-prefix[= ]([a-z0-9.-]+)")
_ELECTION_FLAG = re.compile(r"-(?:enable-)?leader-elect(?:ion)?(?:=true|=True)?(?!\S)")
_ROLLOUT_LABELS = ("controller-revision-hash", "pod-template-generation", "pod-template-hash")


class Resources(Wire, frozen=True):
    requests: Quantities = None
    limits: Quantities = None
    claims: tuple[Wire, ...] | None = None


class Mount(Wire, frozen=True):
    name: str = ""
    read_only: bool = False


class EnvFrom(Wire, frozen=True):
    config_map_ref: Named | None = None


class StartupProbe(Wire, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    failure_threshold: int = 3

    @property
    def allowance(self) -> int:
        return self.initial_delay_seconds + self.period_seconds * self.failure_threshold


class WireContainer(Wire, frozen=True):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] | None = None
    args: tuple[str, ...] | None = None
    restart_policy: str = ""
    resources: Resources | None = None
    volume_mounts: tuple[Mount, ...] | None = None
    env_from: tuple[EnvFrom, ...] | None = None
    startup_probe: StartupProbe | None = None

    def devices(self) -> Counts:
        # An extended resource's request must equal its limit, and may be left out.
        return devices(self.resources.limits) or devices(self.resources.requests) if self.resources else {}


class HostPath(Wire, frozen=True):
    path: str = ""


class Volume(Wire, frozen=True):
    name: str = ""
    host_path: HostPath | None = None
    config_map: Named | None = None
    empty_dir: Wire | None = None


class ClaimName(Wire, frozen=True):
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class Gang(Wire, frozen=True):
    """A pod's reference to its gang. Kubernetes 1.35 calls the field `name`, and later versions `podGroupName`."""

    name: str = ""
    pod_group_name: str = ""


class NodeAffinity(Wire, frozen=True):
    required: NodeSelector = field(default=NodeSelector(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()


class PodSpec(Wire, frozen=True):
    node_name: str = ""
    host_network: bool = False
    containers: tuple[WireContainer, ...] = ()
    init_containers: tuple[WireContainer, ...] = ()
    volumes: tuple[Volume, ...] | None = None
    node_selector: Labels = None
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    scheduler_name: str = ""
    runtime_class_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[ClaimName, ...] = ()
    resources: Resources | None = None
    scheduling_group: Gang | None = None
    workload_ref: Gang | None = None

    def requests(self) -> Counts:
        """The pod's device requests as the scheduler counts them: an init container's devices are used again."""
        total: Counts = {}
        peak: Counts = {}
        for container in self.init_containers:
            for resource, amount in container.devices().items():
                peak[resource] = max(peak.get(resource, 0), total.get(resource, 0) + amount)
                if container.restart_policy == "Always":
                    total[resource] = total.get(resource, 0) + amount
        for container in self.containers:
            for resource, amount in container.devices().items():
                total[resource] = total.get(resource, 0) + amount
                peak[resource] = max(peak.get(resource, 0), total[resource])
        return {resource: amount for resource, amount in peak.items() if amount} if peak else peak

    def device_containers(self) -> list[WireContainer]:
        return [each for each in self.containers if each.resources and (each.resources.claims or each.devices())]

    def images(self) -> Images:
        return tuple((each.name, each.image) for each in (*self.containers, *self.init_containers))

    def elects(self) -> bool:
        words = (word for each in self.containers for word in (*(each.command or ()), *(each.args or ())))
        return any("leader-elect" in word and _ELECTION_FLAG.search(word) for word in words)

    def placement(self) -> Placement:
        selector = LabelSelector(self.node_selector).selector()
        return Placement(selector, self.affinity.node_affinity.required.terms(), self.tolerations)

    def scheduling(self, namespace: str, *, tried: bool, nominated: str) -> Scheduling:
        def asked(resources: Resources | None, name: str) -> float:
            return fraction({**(resources.limits or {}), **(resources.requests or {})}.get(name, 0)) if resources else 0

        # What the pod as a whole asks for replaces the sum of its containers.
        cpu, memory = (
            asked(self.resources, name) or sum(asked(each.resources, name) for each in self.containers)
            for name in ("cpu", "memory")
        )
        gang = self.scheduling_group or self.workload_ref or Gang()
        claims = (each.resource_claim_name or each.resource_claim_template_name for each in self.resource_claims)
        scheduling = Scheduling(
            placement=self.placement(),
            scheduler=self.scheduler_name,
            gates=tuple(gate.name for gate in self.scheduling_gates),
            tried=tried,
            cpu=cpu,
            memory=int(memory),
            nominated=nominated,
            group=gang.pod_group_name or gang.name,
            claims=tuple(f"{namespace}/{name}" for name in claims),
        )
        return one_copy(scheduling)

    def pinned_node(self) -> str:
        """Returns the node that a DaemonSet's pod is pinned to by affinity, which is known before the pod is bound."""
        needs = (need for term in self.affinity.node_affinity.required.terms() for need in term)
        return next((need.values[0] for need in needs if need.key == "metadata.name" and need.values), "")

    def agent(self, labels: Labels) -> Agent:
        startup = max([each.startup_probe.allowance for each in self.containers if each.startup_probe], default=0)
        return _agent(tuple((labels or {}).items()), self.containers[0].image if self.containers else "", startup)

    def host_access(self, labels: Labels) -> HostAccess | None:
        paths = {
            volume.name: path
            for volume in self.volumes or ()
            if volume.host_path and _KUBELET_PATH.search(path := volume.host_path.path.rstrip("/"))
        }
        if not paths:
            return None
        # Nobody can make a socket through a read-only mount: such a pod is a monitor or a probe.
        writes = [
            (container, paths[mount.name])
            for container in self.containers
            for mount in container.volume_mounts or ()
            if mount.name in paths and not mount.read_only
        ]
        if not writes:
            return None
        main = writes[0][0]
        words = (*(main.command or ()), *(main.args or ()))
        config_maps = [volume.config_map for volume in self.volumes or ()]
        config_maps += [source.config_map_ref for source in main.env_from or ()]
        return one_copy(
            HostAccess(
                paths=tuple(sorted({path for _, path in writes})),
                containers=tuple(dict.fromkeys(container.name for container, _ in writes)),
                labels=_lasting(labels),
                image=main.image,
                mentions=tuple(found[1] for word in words if (found := _RESOURCE_NAME.fullmatch(word))),
                config_maps=tuple(reference.name for reference in config_maps if reference),
                prefix=found[1] if (found := _PREFIX.search(" ".join(words))) else "",
            )
        )


@lru_cache(maxsize=256)
def _agent(labels: tuple[tuple[str, str], ...], image: str, startup: int) -> Agent:
    return Agent(_lasting(dict(labels)), image, startup)


def _lasting(labels: Labels) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(pair for pair in (labels or {}).items() if pair[0] not in _ROLLOUT_LABELS))
