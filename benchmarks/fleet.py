"""A seeded GPU fleet whose objects are as large as real ones."""

import hashlib
import random

from console.sources.demo import objects
from console.sources.demo.objects import Json
from console.text import timestamp

GPU, VF = "nvidia.com/gpu", "intel.com/sriov_netdevice"
PLUGIN = "nvidia-device-plugin"
TEAMS = [f"team-{number:02}" for number in range(20)]
BORN = 1_767_225_600
SICK = 12
"""The node that has an unhealthy GPU."""


def node_name(number: int) -> str:
    return f"gpu-{number:05}"


def _digest(*seed: object) -> str:
    return hashlib.sha256(repr(seed).encode()).hexdigest()


def node(number: int, gpus: tuple[int, int] | None = None) -> Json:
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{feature}": "true" for feature in range(27)}
    labels |= {"kubernetes.io/hostname": node_name(number), "kubernetes.io/os": "linux", "rack": str(number // 16)}
    labels |= {"node.kubernetes.io/instance-type": "gpu-8x", "topology.kubernetes.io/zone": f"zone-{number % 3}"}
    labels |= {f"{GPU}.count": "8", f"{GPU}.present": "true", f"{GPU}.product": "NVIDIA-H100-80GB-HBM3"}
    made = objects.node(node_name(number), BORN, {GPU: gpus or (8, 7 if number == SICK else 8), VF: (16, 16)}, labels)
    made["metadata"]["uid"] = _digest(number)[:32]
    status, times = made["status"], dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp(BORN))
    for counts in (status["capacity"], status["allocatable"]):
        counts |= {"cpu": "192", "memory": "2113412456Ki", "ephemeral-storage": "3750000000Ki", "pods": "110"}
    status["conditions"] = [
        {
            "type": name,
            "status": str(name == "Ready"),
            "reason": f"Kubelet{name}",
            "message": f"kubelet {name}",
            **times,
        }
        for name in ("Ready", "MemoryPressure", "DiskPressure", "PIDPressure")
    ]
    status["nodeInfo"] |= {field: _digest(number, field)[:32] for field in ("machineID", "systemUUID", "bootID")}
    status["images"] = [
        {"names": [f"images.test/ml/{image}@sha256:{_digest(image)}", f"images.test/ml/{image}:v1"], "sizeBytes": 10**9}
        for image in random.Random(number).sample(range(300), 30)
    ]
    return made


def plugin_daemonset(nodes: int) -> Json:
    return objects.daemonset(f"kube-system/{PLUGIN}", BORN, _filled(objects.plugin_spec(), 0), nodes)


def pod(number: int, nodes: int) -> Json:
    """The first on each node is its plugin. One in five of the others holds a GPU."""
    if number < nodes:
        key, spec, owner = f"kube-system/{PLUGIN}-{number:05x}", objects.plugin_spec(), "DaemonSet"
    else:
        key = f"{TEAMS[number // 50 % len(TEAMS)]}/job-{number // 50}-59b46b7949-{number:05x}"
        spec, owner = objects.workload_spec({GPU: 1} if (number + number // nodes) % 5 == 0 else {}), "ReplicaSet"
    made = objects.pod(key, node_name(number % nodes), BORN, _filled(spec, number), owner)
    made["metadata"]["ownerReferences"][0]["uid"] = _digest(number // 50)[:32]
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    made["status"]["conditions"] = [
        {"type": name, "status": "True", "lastTransitionTime": timestamp(BORN)} for name in stages
    ]
    made["status"]["containerStatuses"][0] |= {
        "ready": True,
        "restartCount": 0,
        "image": "images.test/ml/trainer:v1",
        "imageID": f"images.test/ml/trainer@sha256:{_digest('trainer')}",
        "containerID": f"containerd://{_digest(number)}",
    }
    return made


def refused_pod(number: int, nodes: int, at: float) -> Json:
    made = pod(10**6 + number, nodes)
    made["spec"]["containers"][0]["resources"]["limits"][GPU] = "1"
    message = (
        f"Pod was rejected: Allocate failed due to no healthy devices present; cannot allocate unhealthy devices {GPU}"
    )
    made["status"] = {
        "phase": "Failed",
        "reason": "UnexpectedAdmissionError",
        "message": message,
        "startTime": timestamp(at),
    }
    return made


def _filled(spec: Json, number: int) -> Json:
    container = spec["containers"][0]
    container["image"] = "images.test/ml/trainer:v1"
    container["env"] = [{"name": f"SETTING_{each}", "value": _digest(number, each)[:12]} for each in range(10)]
    container["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": 8080}}
    container.setdefault("resources", {"limits": {}})["limits"] |= {"cpu": "2", "memory": "8Gi"}
    for mount in container.get("volumeMounts", ()):
        mount["mountPath"] = f"/{mount['name']}"
    return spec
