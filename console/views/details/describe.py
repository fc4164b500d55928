"""This module lists the fields that the console keeps of a pod or a node, in the manner of `kubectl describe`."""

from collections.abc import Iterable, Iterator

from console.model.nodes import Node
from console.model.workloads import Container, Pod
from console.text.phrases import timestamp


def _fields(*fields: tuple[str, str | Iterable[str]]) -> Iterator[str]:
    for title, value in fields:
        for position, line in enumerate(filter(None, [value] if isinstance(value, str) else value)):
            yield f"  {'' if position else title:14}{line}"


def _container(container: Container) -> Iterator[str]:
    state = f"running since {timestamp(container.running_since)}" if container.running_since else container.waiting
    yield f"{container.name}: {state}, restarts: {container.restarts} {container.message}"
    if ended := container.last_exit:
        yield f"  last exit: code {ended.code} ({ended.reason}) at {timestamp(ended.at)} {ended.message}".rstrip()


def describe_pod(pod: Pod) -> list[str]:
    fields = _fields(
        ("Node", pod.node),
        ("Controller", f"{pod.owner_kind} {pod.workload}" if pod.owner_kind else "none"),
        ("Job", str(pod.job_key) if pod.job else ""),
        ("Queue", pod.job.queue if pod.job else ""),
        ("Created", timestamp(pod.created)),
        ("Status", f"{pod.phase}, {'ready' if pod.ready else 'not ready'} {pod.reason} {pod.message}"),
        ("Terminating", f"by {timestamp(pod.deleted)}" if pod.deleted else ""),
        ("Held by", _container(pod.held_by) if pod.held_by else ""),
        ("Containers", (line for container in pod.containers for line in _container(container))),
        ("Devices", (f"{amount} {resource}" for resource, amount in (pod.requests or {}).items())),
        ("Image", pod.host.image if pod.host else pod.agent.image if pod.agent else ""),
        ("Host paths", pod.host.paths if pod.host else ""),
        ("ConfigMaps", pod.host.config_maps if pod.host else ""),
    )
    return ["", f"Pod {pod.key}", *fields]


def describe_node(node: Node) -> list[str]:
    counts = (
        f"{name}: capacity {amount}, allocatable {node.allocatable.get(name, 0)}"
        for name, amount in node.capacity.items()
    )
    fields = _fields(
        ("Created", timestamp(node.created)),
        ("Kubelet", node.kubelet),
        ("System", (node.os_image, node.kernel, node.runtime)),
        (
            "Ready",
            f"{node.ready} since {timestamp(node.ready_changed)} {node.ready_message}" if node.ready_changed else "",
        ),
        ("Conditions", node.alerts),
        ("Cordoned", "yes" if node.cordoned else "no"),
        ("Taints", map(str, node.taints)),
        ("Devices", counts),
        ("Labels", (f"{key}={value}" for key, value in sorted(node.labels.items()))),
        ("Annotations", (f"{key}={value}" for key, value in sorted(node.annotations.items()))),
    )
    return ["", f"Node {node.name}", *fields]
