"""A seeded GPU fleet whose objects are as large as real ones, with the GPU operator on every node.

One node in a hundred is broken: by a driver that cannot be built, by a plugin that lost its kubelet, or by an Xid.
"""

import hashlib
import random
from collections.abc import Iterator
from typing import Literal

from console.sources.demo import objects
from console.sources.demo.objects import Json
from console.text.phrases import timestamp
from tests.gpu_operator import owned

GPU = "nvidia.com/gpu"
OPERATOR, PLUGIN, DRIVER = "gpu-operator", "nvidia-device-plugin-daemonset", "nvidia-driver-daemonset"
OPERANDS = (
    "gpu-feature-discovery",
    "gpu-operator-node-feature-discovery-worker",
    "nvidia-container-toolkit-daemonset",
    "nvidia-dcgm-exporter",
    PLUGIN,
    DRIVER,
    "nvidia-operator-validator",
)
TEAMS = [f"team-{number:02}" for number in range(20)]
BORN = 1_767_225_600
BROKE = BORN + 86400
ROOT_CAUSE = "Could not resolve Linux kernel version"
_FAULTS = ("driver", "driver", "kubelet", "driver", "xid")


def fault_of(node: int) -> str:
    return _FAULTS[node // 100 % len(_FAULTS)] if node % 100 == 37 else ""


def short_name(node: int) -> str:
    return f"ip-10-112-{100 + node // 150}-{100 + node % 150}"


def node_name(node: int) -> str:
    return f"{short_name(node)}.eu-central-1.compute.internal"


def waiting_pods(nodes: int) -> int:
    return nodes * 2 // 5


def fewest_pods(nodes: int) -> int:
    """The operator's, one job's pod for each node, and those that wait."""
    return (len(OPERANDS) + 1) * nodes + waiting_pods(nodes)


def _digest(*seed: object) -> str:
    return hashlib.sha256(repr(seed).encode()).hexdigest()


def node(number: int, fault: str | None = None) -> Json:
    fault = fault_of(number) if fault is None else fault
    gpus = 0 if fault in ("driver", "kubelet") else 8
    made = objects.node(node_name(number), BORN, {GPU: (gpus, gpus)}, _labels(number))
    made["metadata"]["uid"] = _digest(number)[:32]
    made["spec"]["providerID"] = f"aws:///eu-central-1a/i-{_digest(number)[:17]}"
    status = made["status"]
    for counts in (status["capacity"], status["allocatable"]):
        counts |= {"cpu": "192", "memory": "2113412456Ki", "ephemeral-storage": "3750000000Ki", "pods": "110"}
    status["conditions"] = _conditions(has_xid=fault == "xid")
    status["nodeInfo"] |= {field: _digest(number, field)[:32] for field in ("machineID", "systemUUID", "bootID")}
    status["nodeInfo"] |= {"kernelVersion": "6.8.0-52-generic"} if fault == "driver" else {}
    status["images"] = [
        {"names": [f"images.test/ml/{image}@sha256:{_digest(image)}", f"images.test/ml/{image}:v1"], "sizeBytes": 10**9}
        for image in random.Random(number).sample(range(300), 30)
    ]
    return made


def _labels(node: int) -> dict[str, str]:
    return {
        **{f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{feature}": "true" for feature in range(27)},
        **{f"{GPU}.deploy.{name}": "true" for name in OPERANDS},
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "kubernetes.io/hostname": node_name(node),
        "kubernetes.io/os": "linux",
        "eks.amazonaws.com/nodegroup": f"h100-{node % 10}",
        "node.kubernetes.io/instance-type": "p5.48xlarge",
        "topology.kubernetes.io/zone": f"eu-central-1{'abc'[node % 3]}",
        "nvidia.com/cuda.driver-version.full": "570.133.20",
        f"{GPU}.count": "8",
        f"{GPU}.present": "true",
        f"{GPU}.product": "NVIDIA-H100-80GB-HBM3",
    }


def _conditions(*, has_xid: bool) -> list[Json]:
    """The kubelet's, and those of EKS's node monitoring agent."""
    states = {f"{name}Pressure": (False, f"KubeletHasNo{name}Pressure") for name in ("Memory", "Disk", "PID")}
    for name in ("", "ContainerRuntime", "Kernel", "Networking", "Storage"):
        states[f"{name}Ready"] = True, f"{name or 'Kubelet'}IsReady"
    states["AcceleratedHardwareReady"] = not has_xid, "NvidiaXID109Error" if has_xid else "NvidiaGPUIsReady"
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp(BORN))
    return [
        {"type": name, "status": str(status), "reason": reason, "message": f"Monitoring of {name} is active", **times}
        for name, (status, reason) in states.items()
    ]


def daemonsets(nodes: int) -> list[Json]:
    return [owned(objects.daemonset(f"{OPERATOR}/{name}", BORN, _operand_spec(name), nodes)) for name in OPERANDS]


def operator() -> list[Json]:
    """The operator's Deployment and its pod."""
    key, spec = f"{OPERATOR}/gpu-operator", filled(objects.workload_spec({}), "gpu-operator:v25.3.0")
    labels = {"app": "gpu-operator"}
    deployment = objects.deployment(key, BORN)
    deployment["spec"] |= {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": spec},
    }
    deployment["status"] |= {"replicas": 1}
    return [deployment, _running(f"{key}-59b46b7949-x7k2p", 0, spec, "ReplicaSet")]


def events(nodes: int) -> list[Json]:
    return [objects.kubelet_start(node_name(each), BROKE) for each in range(nodes) if fault_of(each) == "kubelet"]


def pod(number: int, nodes: int) -> Json:
    """The numbers run through the pods of `fewest_pods`, in that order. Any beyond them want no GPU."""
    layer, place = divmod(number, nodes)
    if layer < len(OPERANDS):
        return _operand(OPERANDS[layer], place, fault_of(place))
    if layer == len(OPERANDS) and fault_of(place) != "driver":
        return job_pod(number, place, "running")
    return job_pod(number, place, "waiting" if 0 <= fewest_pods(nodes) - 1 - number < waiting_pods(nodes) else "cpu")


def _operand_spec(name: str) -> Json:
    spec = objects.plugin_spec() if name == PLUGIN else objects.workload_spec({})
    if name not in (DRIVER, OPERANDS[1]):
        spec["initContainers"] = [{"name": "driver-validation", "image": "images.test/validator:v25.3.0"}]
    return filled(spec, f"{name}:v25.3.0") | {"nodeSelector": {f"{GPU}.deploy.{name}": "true"}}


def _operand(name: str, node: int, fault: str) -> Json:
    made = _running(f"{OPERATOR}/{name}-{node:05x}", node, _operand_spec(name), "DaemonSet")
    status, waits = made["status"], "initContainers" in made["spec"]
    if fault == "driver" and name == DRIVER:
        made["status"] = status = objects.restarted(made, 6, (BROKE, BROKE + 30))["status"]
        status["containerStatuses"][0]["lastState"]["terminated"]["message"] = ROOT_CAUSE
        status["conditions"] = [{"type": "Ready", "status": "False", "lastTransitionTime": timestamp(BROKE)}]
    elif fault == "driver" and waits:
        made["status"] = objects.held_in_init(made, "driver-validation", BROKE)["status"]
    elif waits:
        done = {"exitCode": 0, "reason": "Completed", "startedAt": timestamp(BORN), "finishedAt": timestamp(BORN)}
        status["initContainerStatuses"] = [{"name": "driver-validation", "state": {"terminated": done}}]
    return made


def job_pod(number: int, node: int, state: Literal["running", "waiting", "cpu"]) -> Json:
    """Jobs have 16 pods, and a pod takes a whole node's GPUs."""
    job = f"{'serve' if state == 'cpu' else 'train'}-{number // 16}"
    spec = filled(objects.workload_spec({} if state == "cpu" else {GPU: 8}), "trainer:v1")
    made = _running(f"{TEAMS[number // 16 % len(TEAMS)]}/{job}-{number:05x}", node, spec, "Job")
    made["metadata"]["ownerReferences"][0]["apiVersion"] = "batch/v1"
    made["metadata"]["labels"] |= {"jobset.sigs.k8s.io/jobset-name": job, "kueue.x-k8s.io/queue-name": "research"}
    if state == "waiting":
        del made["spec"]["nodeName"]
        made["status"] = objects.waiting_pod("", BORN, GPU)["status"]
    return made


def _running(key: str, node: int, spec: Json, owner: str) -> Json:
    made = objects.pod(key, node_name(node), BORN, spec, owner)
    made["metadata"]["ownerReferences"][0]["uid"] = _digest(key.rpartition("-")[0])[:32]
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    made["status"]["conditions"] = [
        {"type": name, "status": "True", "lastTransitionTime": timestamp(BORN)} for name in stages
    ]
    image = spec["containers"][0]["image"]
    made["status"]["containerStatuses"][0] |= {
        "ready": True,
        "restartCount": 0,
        "image": image,
        "imageID": f"{image}@sha256:{_digest(image)}",
        "containerID": f"containerd://{_digest(key)}",
    }
    return made


def filled(spec: Json, image: str) -> Json:
    container = spec["containers"][0]
    container["image"] = f"images.test/{image}"
    container["env"] = [{"name": f"SETTING_{each}", "value": _digest(image, each)[:12]} for each in range(10)]
    container["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": 8080}}
    container.setdefault("resources", {"limits": {}})["limits"] |= {"cpu": "2", "memory": "8Gi"}
    for mount in container.get("volumeMounts", ()):
        mount["mountPath"] = f"/{mount['name']}"
    return spec


def storm(nodes: int, at: float) -> Iterator[Json]:
    """Node by node: its driver crashes, its GPUs go, and its kubelet refuses four pods. Each has its Event."""
    message = f"Allocate failed due to no healthy devices present; cannot allocate unhealthy devices {GPU}"
    for number in range(nodes):
        driver = _operand(DRIVER, number, "driver")
        yield from (driver, _operand(PLUGIN, number, "driver"), node(number, "driver"))
        yield _warning(driver, at, "BackOff", "Back-off restarting failed container main")
        for refusal in range(4):
            refused = job_pod(10**6 + 4 * number + refusal, number, "running")
            failure = {"reason": "UnexpectedAdmissionError", "message": f"Pod was rejected: {message}"}
            refused["status"] = {"phase": "Failed", "startTime": timestamp(at), **failure}
            yield from (refused, _warning(refused, at, "UnexpectedAdmissionError", message))


def _warning(about: Json, at: float, reason: str, message: str) -> Json:
    return objects.event("Pod", objects.key_of(about), at, reason, message, "kubelet") | {"type": "Warning"}
