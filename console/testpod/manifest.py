"""The test's pod, and its claim."""

import json
from importlib.resources import files
from typing import Any

from console.model.device_tests import TEST_LABEL
from console.planning.plan import PodOrder

PATIENCE = 60
"""A step has hung after this many seconds. CUDA can take half of that to start on eight idle GPUs."""
NOBODY = 65534


def pod_manifest(name: str, node: str, order: PodOrder, deadline: int) -> dict[str, Any]:
    """The scheduler places the pod, so that the pod cannot take a device which a job has just been given."""
    on_the_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    placement = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_the_node]}}
    asks = {"claims": [{"name": "devices"}]} if order.device_class else {"limits": {order.resource: str(order.amount)}}
    user = {"runAsNonRoot": True, "runAsUser": NOBODY} if order.as_nobody else {}
    container = {
        "name": "test",
        "image": order.image,
        "imagePullPolicy": "IfNotPresent",
        # The kubelet would replace $(NAME) and $$ in a command.
        "command": [word.replace("$", "$$") for word in order.command or _built_in(order)],
        "resources": asks,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, **user},
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],  # NCCL needs more than the default 64 MiB
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": dict([TEST_LABEL])},
        "spec": {
            "affinity": {"nodeAffinity": placement},
            "tolerations": [{"operator": "Exists"}],
            "priorityClassName": order.priority_class or None,
            "runtimeClassName": order.runtime_class or None,
            "resourceClaims": [{"name": "devices", "resourceClaimName": name}] if order.device_class else None,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": deadline,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
        },
    }


def _built_in(order: PodOrder) -> tuple[str, ...]:
    known = order.known
    wanted = {"files": known.files, "variable": known.variable, "asked": order.amount, "is_shared": known.asks != "all"}
    script = files("console.testpod").joinpath("script.py").read_text(encoding="utf-8")
    return "python3", "-c", script, json.dumps({**wanted, "patience": PATIENCE}), "/dev"


def claim_manifest(name: str, pod_uid: str, order: PodOrder, version: str) -> dict[str, Any]:
    """The pod owns the claim, so Kubernetes removes the claim with the pod."""
    wanted = {"deviceClassName": order.device_class, "allocationMode": "ExactCount", "count": order.amount}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod_uid}
    request = {"name": "devices", **(wanted if version == "v1beta1" else {"exactly": wanted})}
    return {
        "apiVersion": f"resource.k8s.io/{version}",
        "kind": "ResourceClaim",
        "metadata": {"name": name, "labels": dict([TEST_LABEL]), "ownerReferences": [owner]},
        "spec": {"devices": {"requests": [request]}},
    }
