"""The incidents, staged on the demo's fleet."""

import json
import time
from collections.abc import Callable

from console.sources.demo import objects
from console.sources.demo.fleet import GPU, KVM, Fleet, node_name
from console.text.phrases import timestamp

SECOND_FAULT = 6
"""How many seconds into the demo a second kubelet restarts."""
RELAPSE = 45
"""How many seconds after a restart of the plugin its devices are unhealthy again."""

_FAILED_BUILD = (
    "Updating the package cache...",
    "Resolving Linux kernel version...",
    "Could not resolve Linux kernel version",
    "Stopping NVIDIA persistence daemon...",
)

_ECC_ERROR = (
    "RuntimeError: CUDA error: uncorrectable ECC error encountered",
    "CUDA kernel errors might be asynchronously reported at some other API call.",
)
_LOST_PEER = ("DistBackendError: NCCL error: remote process exited or there was a network error",)


def kubelet_restart(fleet: Fleet) -> None:
    """Kubelets restart and lose their KVM plugin: one node before the demo starts, and another a few seconds in."""
    fleet.restart_kubelet(fleet.machines[node_name("vm", 2)], ago=260)
    for number in range(1, 7):
        pod = objects.waiting_pod(f"vms/virt-launcher-{fleet.suffix()}", time.time() - 200, KVM)
        pod["metadata"] |= {
            "labels": {"kubevirt.io": "virt-launcher"},
            "annotations": {"kubevirt.io/domain": f"web-{number}"},
        }
        fleet.store.put(pod)
    fleet.later(SECOND_FAULT, lambda: fleet.restart_kubelet(fleet.machines[node_name("vm", 5)]))


def unhealthy(fleet: Fleet) -> None:
    machine, exporter = fleet.machines[node_name("gpu", 3)], f"gpu-operator/nvidia-dcgm-exporter-{fleet.suffix()}"
    spec = {**objects.workload_spec({}), "nodeSelector": {"pool": "gpu"}}
    fleet.store.put(
        objects.daemonset(exporter.rpartition("-")[0], fleet.born, spec, 1),
        objects.pod(exporter, machine.name, fleet.born, spec, "DaemonSet"),
    )

    def fail() -> None:
        fleet.logs[objects.key_of(machine.plugin), False] += [
            "Skipping non-nvmlEventTypeXidCriticalError event",
            *(
                f"XidCriticalError: Xid=94 on Device={each}; marking device as unhealthy."
                for each in machine.device_ids[:2]
            ),
        ]
        machine.unhealthy = 2
        fleet.report(machine, machine.hardware)

    fail()
    # A restart only hides the fault.
    machine.on_rescan = lambda: fleet.later(RELAPSE, fail)


def driver(fleet: Fleet) -> None:
    """A node has rebooted into a kernel for which the driver cannot be built."""
    machine, now, spec = fleet.machines[node_name("gpu", 4)], time.time(), objects.workload_spec({})
    name, booted = "gpu-operator/nvidia-driver-daemonset", now - 540
    fleet.store.put(objects.daemonset(name, fleet.born, {**spec, "nodeSelector": {"pool": "gpu"}}, machine.pool.nodes))
    for each in fleet.machines.values():
        if each.pool is machine.pool:
            pod = objects.pod(
                f"{name}-{fleet.suffix()}", each.name, fleet.born, spec, "DaemonSet", ready=each is not machine
            )
            fleet.store.put(objects.restarted(pod, 6, (now - 70, now - 40)) if each is machine else pod)
            lines = _FAILED_BUILD if each is machine else ["Done, now waiting for signal"]
            fleet.logs[objects.key_of(pod), False] = fleet.logs[objects.key_of(pod), True] = list(lines)
    for holder in machine.holders:
        fleet.store.remove(holder)
    machine.holders.clear()
    fleet.store.objects["nodes"][machine.name]["status"]["nodeInfo"]["kernelVersion"] = "6.8.0-52-generic"
    fleet.restart_kubelet(machine, ago=now - booted)
    machine.hardware, machine.held_in = 0, "toolkit-validation"
    fleet.store.remove(machine.plugin)
    fleet.start_plugin(machine, booted + 20)
    for rank in range(2):
        pod = objects.waiting_pod(f"research/llm-train-{rank}", booted, GPU, 4)
        pod["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "llm-train"}
        fleet.store.put(pod)


def pending(fleet: Fleet) -> None:
    """Nothing is broken, and four jobs wait, each for a reason of its own."""
    since = time.time() - 1500

    def wait(job: str, pods: int, resource: str, amount: int, label: str, **spec: object) -> None:
        for rank in range(pods):
            pod = objects.waiting_pod(f"{job}-{rank}", since, resource, amount)
            pod["metadata"]["labels"] = {label: job.partition("/")[2], "kueue.x-k8s.io/queue-name": "batch"}
            pod["spec"] |= spec
            fleet.store.put(pod)

    wait("research/protein-fold", 2, GPU, 6, "jobset.sigs.k8s.io/jobset-name")
    wait("research/sweep-42", 3, GPU, 1, "job-name", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    wait("serving/chat-v2", 1, "nvidia.com/gpus", 1, "leaderworkerset.sigs.k8s.io/name")
    wait("vision/detector", 1, GPU, 1, "ray.io/cluster", nodeSelector={"nvidia.com/gpu.product": "NVIDIA-H200"})


def bad_node(fleet: Fleet) -> None:
    """A GPU's memory fails. The node keeps its counts, and a distributed job dies whenever a rank lands there."""
    ranks, ended = [fleet.machines[node_name("gpu", number)] for number in (1, 2, 3)], time.time() - 240
    for rank, machine in enumerate(ranks):
        is_cause = machine is ranks[1]
        key = f"research/llm-finetune-workers-0-{rank}-{fleet.suffix()}"
        pod = objects.pod(key, machine.name, ended - 600, objects.workload_spec({GPU: 2}))
        pod["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "llm-finetune"}
        pod["metadata"]["annotations"] = {"dgxc.nvidia.com/devices": json.dumps(machine.device_ids[-2:])}
        machine.memory_error = "cuMemcpyDtoH_v2: uncorrectable ECC error encountered" * is_cause
        fleet.store.put(objects.ended(pod, ended if is_cause else ended + 20))
        error = _ECC_ERROR if is_cause else _LOST_PEER
        fleet.logs[key, False] += [f"[rank{rank}]: {line}" for line in ("step 4210: loss 1.92", *error)]


def scan_once(fleet: Fleet) -> None:
    machine, now = fleet.machines[node_name("net", 2)], time.time()
    machine.hardware = 8
    spec = {"interfaces": [{"numVfs": 8, "vfGroups": [{"resourceName": "sriov_netdevice", "vfRange": "0-7"}]}]}
    group = "sriovnetwork.openshift.io"
    fleet.store.put(
        _definition(f"sriovnetworknodestates.{group}", fleet.born),
        objects.new(
            f"{group}/v1",
            "SriovNetworkNodeState",
            f"sriov/{machine.name}",
            now,
            spec=spec,
            status={"syncStatus": "Succeeded"},
        ),
    )


def leader(fleet: Fleet) -> None:
    pod = fleet.run_operator("inteldeviceplugins-system/inteldeviceplugins-controller-manager")
    key, lock, life = objects.key_of(pod), "inteldeviceplugins-system/d1c7b6d5.intel.com", 40
    fleet.logs[key, True] += [
        f"Throttling request took 9.8s, request: GET:/api/v1/namespaces/{lock.replace('/', '/configmaps/')}",
        f"failed to renew lease {lock}: timed out waiting for the condition",
        '"msg"="problem running manager" "error"="leader election lost"',
    ]
    fleet.logs[key, False].append(f"successfully acquired lease {lock}")

    def begin(run: int, at: float) -> str:
        holder = f"{pod['metadata']['name']}_{fleet.suffix()}"
        fleet.store.put(
            objects.restarted(pod, run, (at - life, at - 1), again=at),
            objects.event("ConfigMap", lock, at, "LeaderElection", f"{holder} became leader"),
        )
        return holder

    def lead(run: int, since: float, holder: str) -> None:
        now = time.time()
        if now > since + life:
            run, since, holder = run + 1, now, begin(run + 1, now)
        if now < since + life - 10:
            claim = {**objects.claim(holder, since, now), "leaderTransitions": run}
            annotation = {"control-plane.alpha.kubernetes.io/leader": json.dumps(claim)}
            fleet.store.put(objects.new("v1", "ConfigMap", lock, fleet.born, metadata={"annotations": annotation}))
        fleet.later(2, lambda: lead(run, since, holder))

    start = time.time()
    holders = [begin(run, start - (7 - run) * life) for run in range(4, 8)]
    lead(7, start, holders[-1])


def teardown(fleet: Fleet) -> None:
    born, deleted = fleet.born, {"deletionTimestamp": timestamp(time.time() - 1500)}
    service, group, plural = "old-virt/virt-api", "kubevirt.io", "virtualmachineinstances"
    backend = fleet.run_operator(service, ready=False)
    fleet.logs[objects.key_of(backend), False].append(
        "Failed to watch *v1alpha1.VirtualMachineRestore: the server could not find the requested resource "
        "(get virtualmachinerestores.snapshot.kubevirt.io)"
    )
    remaining = {
        "type": "NamespaceContentRemaining",
        "status": "True",
        "message": f"{plural}.{group} has 1 resource instances",
    }
    stuck = {**deleted, "finalizers": ["foregroundDeleteVirtualMachine"]}
    fleet.store.put(
        objects.new("v1", "Service", service, born),
        objects.endpoint_slice(service, born, {backend["metadata"]["name"]: False}),
        _definition(f"{plural}.{group}", born),
        objects.new("v1", "Namespace", "old-vms", born, metadata=deleted, status={"conditions": [remaining]}),
        objects.new(f"{group}/v1", "VirtualMachineInstance", "old-vms/fedora-minimal", born, metadata=stuck),
        *(
            objects.new(
                "admissionregistration.k8s.io/v1",
                f"{kind}WebhookConfiguration",
                f"virt-api-{role}",
                born,
                webhooks=[objects.webhook(f"{plural}-{role}.{group}", service, group, plural)],
            )
            for kind, role in (("Mutating", "mutator"), ("Validating", "validator"))
        ),
    )


def _definition(name: str, created: float) -> objects.Json:
    return objects.new("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, created)


SCENARIOS: dict[str, Callable[[Fleet], None]] = {
    "kubelet-restart": kubelet_restart,
    "teardown": teardown,
    "scan-once": scan_once,
    "leader": leader,
    "unhealthy": unhealthy,
    "driver": driver,
    "pending": pending,
    "bad-node": bad_node,
}
