"""Kubernetes objects as JSON, with no more than the console reads."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from console.text.phrases import timestamp

Json = dict[str, Any]


def new(api_version: str, kind: str, key: str, created: float, *, metadata: Json | None = None, **rest: Any) -> Json:
    namespace, _, name = key.rpartition("/")
    meta = {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), "creationTimestamp": timestamp(created)}
    return {"apiVersion": api_version, "kind": kind, "metadata": meta | (metadata or {}), **rest}


def key_of(thing: Json) -> str:
    return f"{thing['metadata'].get('namespace', '')}/{thing['metadata']['name']}".lstrip("/")


def node(name: str, created: float, devices: Mapping[str, tuple[int, int]], labels: Mapping[str, str]) -> Json:
    status = {
        "capacity": {resource: str(counts[0]) for resource, counts in devices.items()},
        "allocatable": {resource: str(counts[1]) for resource, counts in devices.items()},
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": timestamp(created)}],
        "nodeInfo": {"kubeletVersion": "v1.34.3", "kernelVersion": "6.8.0-49-generic"},
    }
    return new("v1", "Node", name, created, metadata={"labels": dict(labels)}, spec={}, status=status)


def plugin_spec(directories: Sequence[str] = ("/var/lib/kubelet/device-plugins",), config_map: str = "") -> Json:
    volumes: list[Json] = [{"name": f"host-{n}", "hostPath": {"path": path}} for n, path in enumerate(directories)]
    volumes += [{"name": "config", "configMap": {"name": config_map}}] if config_map else []
    return {
        "containers": [{"name": "main", "volumeMounts": [{"name": volume["name"]} for volume in volumes]}],
        "volumes": volumes,
    }


def workload_spec(requests: Mapping[str, int]) -> Json:
    limits = {resource: str(amount) for resource, amount in requests.items()}
    return {"containers": [{"name": "main", "resources": {"limits": limits}}]}


def daemonset(key: str, created: float, spec: Json, pods: int) -> Json:
    labels = {"name": key.rpartition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": spec}
    status = dict.fromkeys(("desiredNumberScheduled", "numberReady", "updatedNumberScheduled"), pods)
    body = {"selector": {"matchLabels": labels}, "template": template}
    return new("apps/v1", "DaemonSet", key, created, spec=body, status=status)


def deployment(key: str, created: float, ready: int = 1, replicas: int = 1) -> Json:
    status = {"readyReplicas": ready, "updatedReplicas": replicas}
    return new("apps/v1", "Deployment", key, created, spec={"replicas": replicas}, status=status)


def pod(key: str, node_name: str, started: float, spec: Json, owner: str = "", *, ready: bool = True) -> Json:
    """A running pod. `owner` is a kind, and the owner's name is the pod's without its last part."""
    owner_name = key.rpartition("/")[2].rpartition("-")[0]
    labels = {"pod-template-hash": owner_name.rpartition("-")[2]} if owner == "ReplicaSet" else {"name": owner_name}
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": owner_name, "controller": True}] if owner else []
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": str(ready)}],
        "containerStatuses": [{"name": "main", "state": {"running": {"startedAt": timestamp(started)}}}],
    }
    metadata = {"labels": labels, "ownerReferences": owners}
    return new("v1", "Pod", key, started, metadata=metadata, spec={**spec, "nodeName": node_name}, status=status)


def restarted(running: Json, restarts: int, ran: tuple[float, float], *, again: float = 0) -> Json:
    """Returns the pod after a crash: running since the time `again`, or else in CrashLoopBackOff."""
    ended = {"exitCode": 1, "reason": "Error", "startedAt": timestamp(ran[0]), "finishedAt": timestamp(ran[1])}
    state = {"running": {"startedAt": timestamp(again)}} if again else {"waiting": {"reason": "CrashLoopBackOff"}}
    container = {"name": "main", "restartCount": restarts, "state": state, "lastState": {"terminated": ended}}
    return {**running, "status": {**running["status"], "containerStatuses": [container]}}


def ended(running: Json, at: float, code: int = 1) -> Json:
    """Returns the pod after its program has exited for good."""
    started = running["metadata"]["creationTimestamp"]
    end = {
        "exitCode": code,
        "reason": "Error" if code else "Completed",
        "startedAt": started,
        "finishedAt": timestamp(at),
    }
    containers = [{"name": "main", "state": {"terminated": end}}]
    return {**running, "status": {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}}


def held_in_init(running: Json, container: str, since: float) -> Json:
    init = {"name": container, "state": {"running": {"startedAt": timestamp(since)}}}
    status = {
        "phase": "Pending",
        "conditions": [{"type": "Ready", "status": "False"}],
        "initContainerStatuses": [init],
        "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }
    return {**running, "spec": {**running["spec"], "initContainers": [{"name": container}]}, "status": status}


def waiting_pod(key: str, created: float, resource: str, amount: int = 1) -> Json:
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "message": f"0/12 nodes are available: Insufficient {resource}.",
    }
    status = {"phase": "Pending", "conditions": [condition]}
    return new("v1", "Pod", key, created, spec=workload_spec({resource: amount}), status=status)


def event(kind: str, about: str, at: float, reason: str, message: str, component: str = "") -> Json:
    namespace, _, name = about.rpartition("/")
    return new(
        "v1",
        "Event",
        f"{namespace or 'default'}/{name}.{uuid.uuid4().hex[:8]}",
        at,
        involvedObject={"kind": kind, "namespace": namespace, "name": name},
        reason=reason,
        message=message,
        source={"component": component},
        lastTimestamp=timestamp(at),
    )


def kubelet_start(node_name: str, at: float) -> Json:
    return event("Node", node_name, at, "Starting", "Starting kubelet.", "kubelet")


def claim(holder: str, acquired: float, renewed: float, duration: int = 15) -> Json:
    times = {"acquireTime": timestamp(acquired), "renewTime": timestamp(renewed)}
    return {"holderIdentity": holder, "leaseDurationSeconds": duration, **times}


def lease(key: str, holder: str, renewed: float, duration: int = 15, acquired: float = 86400) -> Json:
    return new("coordination.k8s.io/v1", "Lease", key, renewed, spec=claim(holder, acquired, renewed, duration))


def webhook(
    name: str, service: str, group: str, resource: str, policy: str = "Fail", operation: str = "UPDATE"
) -> Json:
    namespace, _, service_name = service.partition("/")
    return {
        "name": name,
        "failurePolicy": policy,
        "clientConfig": {"service": {"namespace": namespace, "name": service_name}},
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": [operation]}],
    }


def endpoint_slice(service: str, created: float, pods: Mapping[str, bool]) -> Json:
    namespace, _, name = service.partition("/")
    endpoints = [
        {"conditions": {"ready": ready}, "targetRef": {"namespace": namespace, "name": pod_name}}
        for pod_name, ready in pods.items()
    ]
    metadata = {"labels": {"kubernetes.io/service-name": name}}
    return new("discovery.k8s.io/v1", "EndpointSlice", f"{service}-1", created, metadata=metadata, endpoints=endpoints)
