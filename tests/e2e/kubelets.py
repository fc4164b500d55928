"""The kubelets of a fleet, played by the test against a real API server."""

import time
from collections import Counter

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.e2e.checking import GPU

NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/kube-system/pods"
DAEMONSETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"
HAS_GPU = {"nvidia.com/gpu.present": "true"}


class Kubelets:
    def __init__(self, cluster):
        self.cluster = cluster

    def deploy(self, name, spec, metadata=None):
        for container in spec["containers"]:
            container["image"] = f"{name}:v1"
            for mount in container.get("volumeMounts", ()):
                mount["mountPath"] = f"/{mount['name']}"
        body = objects.daemonset(
            name, 0, {**spec, "nodeSelector": HAS_GPU, "tolerations": [{"operator": "Exists"}]}, 0
        )["spec"]
        body["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": "50%"}}
        self.cluster.request("POST", DAEMONSETS, {"metadata": {"name": name, **(metadata or {})}, "spec": body})

    def join(self, node, ready=True):
        body = {"metadata": {"name": node, "labels": HAS_GPU}, "status": {"capacity": {"pods": "110"}}}
        self.cluster.request("POST", NODES, body)
        self.report(node, ready=ready)

    def report(self, node, devices=None, ready=True):
        now = timestamp(time.time())
        status = {
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now, "lastHeartbeatTime": now}]
        }
        if devices is not None:
            status |= {"capacity": {GPU: "8"}, "allocatable": {GPU: str(devices)}}
        self.cluster.request("PATCH", f"{NODES}/{node}/status", {"status": status})

    def pods(self):
        return [pod for pod in self.cluster.request("GET", PODS)["items"] if pod["spec"].get("nodeName")]

    def set_status(self, pod, like):
        self.cluster.request("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": like["status"]})

    def work(self):
        """Ends the pods that were deleted, and starts the new ones. Returns the images that were running."""
        running = Counter()
        for pod in self.pods():
            name, node = pod["metadata"]["name"], pod["spec"]["nodeName"]
            if "deletionTimestamp" in pod["metadata"]:
                self.report(node, devices=0)
                self.cluster.request("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
            elif pod["status"]["phase"] == "Pending":
                self.set_status(pod, objects.pod(name, node, time.time(), {}))
                self.report(node, devices=8)
            else:
                running[pod["spec"]["containers"][0]["image"]] += 1
        return running
