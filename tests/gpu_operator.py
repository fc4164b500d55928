"""The objects of NVIDIA's GPU operator, in the shapes that the real operator writes."""

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, LONG_AGO

HAS_GPU = {"nvidia.com/gpu.present": "true"}
OPERATOR = "gpu-operator/gpu-operator"


def owned(daemonset, api_version="nvidia.com/v1", kind="ClusterPolicy", name="cluster-policy", uid="1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}
    return {**daemonset, "metadata": {**daemonset["metadata"], "ownerReferences": [owner]}}


def status_with(error, since):
    conditions = [
        {"type": "Ready", "status": str(not error), "lastTransitionTime": timestamp(since)},
        {"type": "Error", "status": str(bool(error)), "message": error, "lastTransitionTime": timestamp(since)},
    ]
    return {"state": "notReady" if error else "ready", "conditions": conditions}


def cluster_policy(error="", since=LONG_AGO):
    return objects.new("nvidia.com/v1", "ClusterPolicy", "cluster-policy", LONG_AGO, status=status_with(error, since))


def operator(world, replicas=1):
    """Puts the operator's Deployment into the world, and returns its pod if it has one."""
    world.put(objects.deployment(OPERATOR, LONG_AGO, replicas, replicas))
    pod = objects.pod(f"{OPERATOR}-59b46b7949-x7k2p", "cpu-1", LONG_AGO, objects.workload_spec({}), "ReplicaSet")
    return world.put(pod) if replicas else None


def serving_node(world, name="node-1"):
    """Puts a node whose GPUs work into the world, and returns the pod of its plugin."""
    world.node({GPU: "8/8"}, HAS_GPU, name)
    return world.plugin("nvidia-device-plugin", node=name)
