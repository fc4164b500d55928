"""The demo's nodes, and how their kubelets and plugins behave."""

import asyncio
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from console.sources.demo import objects
from console.sources.demo.objects import Json
from console.sources.demo.store import Store

DAY = 86400
KVM, GPU, VF = "devices.kubevirt.io/kvm", "nvidia.com/gpu", "intel.com/sriov_netdevice"
POD_START, REPORT = 1.5, 2.0
_DEVICE_PLUGINS, _REGISTRY = "/var/lib/kubelet/device-plugins", "/var/lib/kubelet/plugins_registry"


@dataclass(frozen=True)
class Pool:
    prefix: str
    nodes: int
    resource: str
    devices: int
    daemonset: str
    socket: str
    spec: Json
    workload: str
    request: int
    labels: dict[str, str] = field(default_factory=dict)
    instance_type: str = ""
    subnet: int = 0


REGION = "eu-central-1"
_GPU_LABELS = {f"{GPU}.count": "8", "nvidia.com/cuda.driver-version.full": "570.133.20"}
POOLS = (
    Pool("vm", 6, KVM, 110, "kubevirt/virt-handler", "kubevirt-kvm.sock",
         objects.plugin_spec(["/var/lib/kubelet"]), "vms/virt-launcher", 1, {}, "m6i.metal", 64),
    Pool("gpu", 4, GPU, 8, "gpu-operator/nvidia-device-plugin", "nvidia-gpu.sock",
         objects.plugin_spec(), "research/trainer", 2, _GPU_LABELS, "p5.48xlarge", 87),
    Pool("net", 2, VF, 4, "kube-system/sriov-device-plugin", "intel.com_sriov_netdevice.sock",
         objects.plugin_spec([_DEVICE_PLUGINS, _REGISTRY], "sriovdp-config"), "telco/upf", 1, {},
         "c6in.metal", 90),
)  # fmt: skip


def node_name(pool: str, number: int) -> str:
    """Returns the name of a pool's node in the form that EKS uses. Numbers start at 1."""
    subnet = next(each.subnet for each in POOLS if each.prefix == pool)
    return f"ip-10-112-{subnet}-{100 + 17 * number}.{REGION}.compute.internal"


@dataclass
class Machine:
    name: str
    pool: Pool
    hardware: int
    kubelet_started: float
    plugin: Json = field(default_factory=dict)
    registered: bool = True
    unhealthy: int = 0
    holders: list[Json] = field(default_factory=list)
    on_rescan: Callable[[], None] = lambda: None
    held_in: str = ""
    """The init container in which the machine's plugin is stuck, or ""."""
    memory_error: str = ""
    """The error of the machine's last GPU, which the next test finds."""

    @property
    def device_ids(self) -> list[str]:
        numbers = range(self.hardware)
        return [f"GPU-{0x6B1F02C4 + 0x1357 * n:08x}" if self.pool.resource == GPU else f"dev-{n}" for n in numbers]


class Fleet:
    def __init__(self) -> None:
        self.store = Store()
        self.logs: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
        """The log lines, keyed by the pod and by whether they are of the previous run."""
        self.machines: dict[str, Machine] = {}
        self._random = random.Random(7)
        self._timers: set[asyncio.TimerHandle] = set()
        self.born = time.time() - 8 * DAY
        for pool in POOLS:
            spec = {**pool.spec, "nodeSelector": {"pool": pool.prefix}}
            self.store.put(objects.daemonset(pool.daemonset, self.born, spec, pool.nodes))
            for number in range(1, pool.nodes + 1):
                self._add_machine(pool, number)
        for name in ("kube-controller-manager", "kube-scheduler"):
            self._keep_renewing(f"kube-system/{name}", "control-1_4f1c")
        for operator, lock in (
            ("kubevirt/virt-controller", "virt-controller"),
            ("gpu-operator/gpu-operator", "53822513.nvidia.com"),
        ):
            pod = self.run_operator(operator)
            self._keep_renewing(f"{pod['metadata']['namespace']}/{lock}", pod["metadata"]["name"])

    def later(self, seconds: float, happen: Callable[[], None]) -> None:
        def fire() -> None:
            self._timers.discard(timer)
            happen()

        self._timers.add(timer := asyncio.get_running_loop().call_later(seconds, fire))

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def suffix(self) -> str:
        return "".join(self._random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))

    def run_operator(self, key: str, *, ready: bool = True) -> Json:
        name = f"{key}-59b46b7949-{self.suffix()}"
        pod = objects.pod(name, node_name("vm", 1), self.born, objects.workload_spec({}), "ReplicaSet", ready=ready)
        self.store.put(objects.deployment(key, self.born, int(ready)), pod)
        return pod

    def report(self, machine: Machine, capacity: int) -> None:
        node, resource = self.store.objects["nodes"][machine.name], machine.pool.resource
        node["status"]["capacity"][resource] = str(capacity)
        node["status"]["allocatable"][resource] = str(max(0, capacity - machine.unhealthy))
        self.store.put(node)

    def restart_kubelet(self, machine: Machine, ago: float = 0) -> None:
        """Restarts the machine's kubelet. The plugin does not register again, so the counts fall to zero."""
        machine.kubelet_started, machine.registered = time.time() - ago, False
        self.store.put(objects.kubelet_start(machine.name, machine.kubelet_started))
        self.report(machine, 0)

    def rescan(self, machine: Machine) -> None:
        def reported() -> None:
            machine.registered, machine.unhealthy = True, 0
            self.report(machine, machine.hardware)
            self._schedule(machine)
            machine.on_rescan()

        if not machine.held_in:
            self.later(REPORT, reported)

    def delete_pod(self, pod: Json) -> None:
        self.store.remove(pod)
        machine = self.machines.get(pod["spec"].get("nodeName", ""))
        if machine and pod is machine.plugin:
            self.later(POD_START, lambda: self.start_plugin(machine, time.time()))
            self.later(POD_START, lambda: self.rescan(machine))

    def end_test(self, pod: Json) -> None:
        """Ends a test pod. A GPU that fails is reset at once, so that the demo can go on to a test that passes."""
        key, machine = objects.key_of(pod), self.machines[pod["spec"]["nodeName"]]
        if key not in self.store.objects["pods"]:
            return
        free = machine.device_ids[-int(pod["spec"]["containers"][0]["resources"]["limits"][machine.pool.resource]) :]
        steps = {
            GPU: [("opens", ""), ("nvml", ""), *((name, gpu) for gpu in free for name in ("context", "memory"))],
            KVM: [("opens", ""), ("kvm", "/dev/kvm")],
            VF: [("assigned", device) for device in free],
        }[machine.pool.resource]
        results = [{"name": name, "device": device, "result": "passed"} for name, device in steps]
        if machine.memory_error:
            results[-1] |= {"result": "failed", "words": machine.memory_error}
            machine.memory_error = ""
            self.store.put(objects.event("Node", machine.name, time.time(), "GPUReset", f"{free[-1]} was reset."))
        self.logs[key, False] = list(map(json.dumps, results))
        self.store.put(objects.ended(pod, time.time(), 0))

    def _add_machine(self, pool: Pool, number: int) -> None:
        name = node_name(pool.prefix, number)
        labels = {
            "pool": pool.prefix,
            "eks.amazonaws.com/nodegroup": pool.prefix,
            "node.kubernetes.io/instance-type": pool.instance_type,
            "topology.kubernetes.io/zone": f"{REGION}{'ab'[number % 2]}",
        }
        machine = self.machines[name] = Machine(name, pool, pool.devices, self.born)
        counts = {pool.resource: (pool.devices, pool.devices)}
        self.store.put(objects.node(name, self.born, counts, labels | pool.labels))
        self.start_plugin(machine, self.born + 60)
        for _ in range(self._random.randint(12, 40) if pool.resource == KVM else 3):
            spec = objects.workload_spec({pool.resource: pool.request})
            machine.holders.append(
                objects.pod(f"{pool.workload}-{self.suffix()}", name, self.born + DAY, spec, "StatefulSet")
            )
        self.store.put(*machine.holders)

    def start_plugin(self, machine: Machine, at: float) -> None:
        key = f"{machine.pool.daemonset}-{self.suffix()}"
        machine.plugin = objects.pod(key, machine.name, at, machine.pool.spec, "DaemonSet")
        if machine.held_in:
            machine.plugin = objects.held_in_init(machine.plugin, machine.held_in, at)
            self.logs[key, False].append("waiting for nvidia container stack to be setup")
        else:
            found, registered = (
                f"Found {machine.hardware} devices",
                f"Registered {machine.pool.resource} with the kubelet",
            )
            self.logs[key, False] += [found, registered]
        self.store.put(machine.plugin)

    def _schedule(self, machine: Machine) -> None:
        for pod in list(self.store.objects["pods"].values()):
            limits = pod["spec"]["containers"][0].get("resources", {}).get("limits", {})
            if pod["spec"].keys() == {"containers"} and limits.get(machine.pool.resource) == str(machine.pool.request):
                self.store.put(objects.pod(objects.key_of(pod), machine.name, time.time(), pod["spec"], "StatefulSet"))

    def _keep_renewing(self, key: str, holder: str) -> None:
        self.store.put(objects.lease(key, holder, time.time(), acquired=self.born))
        self.later(2, lambda: self._keep_renewing(key, holder))
