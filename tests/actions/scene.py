"""Made-up nodes and pods on a real API server, and ways to see what an action did to them."""

import json
import os
import pty
import select
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager, suppress

from console.actions.journal import audit_path
from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.modes.live import LiveSession, Options, open_live
from tests.cluster import ControlPlane, until
from tests.cluster.control_plane import Object
from tests.command import PROGRAM, devconsole, environment

GPU = "nvidia.com/gpu"
PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
DAEMONSETS = "/apis/apps/v1/namespaces/default/daemonsets"
ON_CALL, READER = "--as=on-call", "--as=reader"


def grant_printed_roles(cluster: ControlPlane) -> None:
    """`reader` gets the read role, and `on-call` the write role too, with exec in kube-system."""
    printed = devconsole("rbac", "--write", "--exec=kube-system").stdout
    cluster.kubectl("apply", "--validate=false", "--filename=-", input=printed)
    cluster.kubectl("-n", "kube-system", "create", "rolebinding", "exec", "--role=devconsole-exec", "--user=on-call")
    for role, users in {"devconsole-read": ["reader", "on-call"], "devconsole-write": ["on-call"]}.items():
        cluster.kubectl("create", "clusterrolebinding", role, f"--clusterrole={role}", *(f"--user={u}" for u in users))


def add_node(
    cluster: ControlPlane, name: str, devices: Mapping[str, int] | None = None, labels: Mapping[str, str] | None = None
) -> None:
    status = {"capacity": devices, "allocatable": devices, "conditions": [{"type": "Ready", "status": "True"}]}
    cluster.request("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "status": status})


def owned_by(kind: str, name: str, api_version: str = "apps/v1") -> Object:
    return {
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}]
    }


def add_pod(
    cluster: ControlPlane,
    name: str,
    node: str,
    metadata: Object | None = None,
    spec: Object | None = None,
    status: Object | None = None,
    devices: Mapping[str, int] | None = None,
) -> str:
    """Returns its uid. Unless `metadata` is given it has a ReplicaSet. With no grace period, it needs no kubelet."""
    metadata = {
        "name": name,
        "labels": {"app": name},
        **(owned_by("ReplicaSet", name) if metadata is None else metadata),
    }
    container = {"name": "main", "image": "images.test/none", "resources": {"limits": devices}}
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container], **(spec or {})}
    cluster.request("POST", PODS, {"metadata": metadata, "spec": spec})
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return cluster.request("PATCH", f"{PODS}/{name}/status", {"status": status or running})["metadata"]["uid"]


def add_daemonset(cluster: ControlPlane, name: str, spec: Object | None = None) -> None:
    spec = spec or {"containers": [{"name": "main", "image": "images.test/none"}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}
    cluster.request("POST", DAEMONSETS, body)


def add_plugin_pod(cluster: ControlPlane, name: str, node: str) -> str:
    """A pod of NVIDIA's plugin, which nothing will replace."""
    mount = {"name": "sockets", "mountPath": "/var/lib/kubelet/device-plugins"}
    spec = {
        "containers": [{"name": "main", "image": "images.test/none", "volumeMounts": [mount]}],
        "volumes": [{"name": "sockets", "hostPath": {"path": mount["mountPath"]}}],
    }
    if not cluster.answers(f"{DAEMONSETS}/nvidia-device-plugin"):
        add_daemonset(cluster, "nvidia-device-plugin", spec | {"nodeSelector": {"plugin": "nvidia"}})
    cluster.request("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": {"plugin": "nvidia"}}})
    return add_pod(cluster, name, node, owned_by("DaemonSet", "nvidia-device-plugin"), spec)


def add_budget(cluster: ControlPlane, name: str, app: str, allowed: int, **spec: str) -> None:
    selector = {"matchLabels": {"app": app}}
    body = {"metadata": {"name": name}, "spec": {"minAvailable": 1, "selector": selector, **spec}}
    cluster.request("POST", BUDGETS, body)
    allow(cluster, name, allowed)


def allow(cluster: ControlPlane, budget: str, disruptions: int) -> None:
    status = {"observedGeneration": 1, "disruptionsAllowed": disruptions}
    cluster.request("PATCH", f"{BUDGETS}/{budget}/status", {"status": status})


def is_cordoned(cluster: ControlPlane, node: str) -> bool:
    return cluster.request("GET", f"/api/v1/nodes/{node}")["spec"].get("unschedulable", False)


def pods_on(cluster: ControlPlane, node: str) -> set[str]:
    pods = cluster.request("GET", f"{PODS}?fieldSelector=spec.nodeName={node}")["items"]
    return {pod["metadata"]["name"] for pod in pods}


class Writes:
    """What the API server's audit log has gained since this was made, apart from reads and self-subject reviews."""

    def __init__(self, cluster: ControlPlane) -> None:
        self._cluster, self._start = cluster, len(cluster.audit())

    def entries(self) -> list[Object]:
        return [entry for entry in self._cluster.audit()[self._start :] if _is_write(entry)]

    def targets(self) -> list[str]:
        """Such as 'patch gpu-1' or 'eviction web'."""
        return [
            f"{entry['objectRef'].get('subresource', entry['verb'])} {entry['objectRef']['name']}"
            for entry in self.entries()
        ]


def _is_write(entry: Object) -> bool:
    target = entry.get("objectRef", {})
    if entry["stage"] != "ResponseComplete" or target.get("resource", "").startswith("selfsubject"):
        return False
    return entry["verb"] not in ("get", "list", "watch") or target.get("subresource") == "exec"


def audited(stage: str | None = None) -> list[Object]:
    """The console's own audit log."""
    steps = [json.loads(line) for line in audit_path().read_text().splitlines()]
    return [step for step in steps if stage in (None, step["stage"])]


def session_on(cluster: ControlPlane) -> AbstractAsyncContextManager[LiveSession]:
    return open_live(Options(Config(), load_profiles(), Flags(str(cluster.kubeconfig))))


class Terminal:
    def __init__(self, process: subprocess.Popen[bytes], keyboard: int) -> None:
        self.process, self._keyboard = process, keyboard
        self.screen, self._seen = "", 0

    def expect(self, text: str) -> None:
        """Waits for `text` to appear after what was last expected."""
        until(lambda: text in self._read()[self._seen :], what=repr(text))
        self._seen = self.screen.index(text, self._seen) + len(text)

    def answer(self, question: str, line: str) -> None:
        self.expect(question)
        os.write(self._keyboard, f"{line}\n".encode())

    def exit_code(self) -> int:
        until(lambda: self._read() and self.process.poll() is not None, what="the command to end")
        self._read()
        return self.process.returncode

    def _read(self) -> str:
        with suppress(OSError):  # the command has ended
            while select.select([self._keyboard], [], [], 0)[0] and (chunk := os.read(self._keyboard, 65536)):
                self.screen += chunk.decode()
        return self.screen


@contextmanager
def on_terminal(*args: str, cluster: ControlPlane) -> Iterator[Terminal]:
    keyboard, device = pty.openpty()
    process = subprocess.Popen([PROGRAM, *args], stdin=device, stdout=device, stderr=device, env=environment(cluster))
    os.close(device)
    terminal = Terminal(process, keyboard)
    try:
        yield terminal
    finally:
        print(terminal.screen)
        process.kill()
        process.wait()
        os.close(keyboard)
