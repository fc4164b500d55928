"""Small facts to make plans from."""

from typing import Any

from console.model.findings import Device, Finding
from console.model.nodes import Node
from console.model.workloads import Pod
from console.planning.facts import Facts

GPU = "nvidia.com/gpu"
NOW = 1000.0


def pod(name: str = "web", **fields: Any) -> Pod:
    usual = {"namespace": "ns", "uid": name, "owner_kind": "Deployment", "workload": name, "phase": "Running"}
    return Pod(name=name, **{**usual, "ready": True, **fields})


def facts(**fields: Any) -> Facts:
    return Facts(**{"at": NOW, "kubectl": ("kubectl",), "node": Node(name="n1"), **fields})


def row(counts: str, status: str = "healthy", resource: str = GPU, code: str = "", **fields: Any) -> Device:
    capacity, allocatable = (None, None) if counts == "none" else map(int, counts.split("/"))
    usual = {"node": "n1", "in_use": 0, "verdict": f"It is {status}.", "plugin": "ns/plugin", "profile": "nvidia"}
    if code:
        usual["finding"] = Finding(id=code, code=code, severity="warning", title="", advice="Fix the driver.")
    return Device(resource=resource, capacity=capacity, allocatable=allocatable, status=status, **{**usual, **fields})
