"""A test's hold on a device plugin that runs on the real node."""

import json
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from tests.cluster.control_plane import ControlPlane, Object
from tests.cluster.images import DEVICE_PLUGIN
from tests.cluster.waiting import until

Mode = Literal["once", "reregister", "registry"]
"""Registers only when it starts, also after a kubelet restart, or through the kubelet's plugins_registry."""


class DevicePlugin:
    """Orders reach the plugin through a file, so its pod says as little about the resource as a real one does."""

    def __init__(
        self, cluster: ControlPlane, name: str, namespace: str, resource: str, socket: str, mode: Mode
    ) -> None:
        self.name = name
        self.namespace = namespace
        self._cluster = cluster
        self._daemonsets = f"/apis/apps/v1/namespaces/{namespace}/daemonsets"
        self._directory = cluster.directory / "plugins" / namespace / name
        self._directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("inside") / "plugin.py", self._directory)
        self._orders: Object = {"resource": resource, "socket": socket, "mode": mode, "crash": None, "mute": False}

    def deploy(self, node: str, labels: Mapping[str, str], process: str) -> None:
        sockets = "plugins_registry" if self._orders["mode"] == "registry" else "device-plugins"
        container = {
            "name": "plugin",
            "image": DEVICE_PLUGIN,
            # The kernel names a process after the link that it was started through.
            "command": ["sh", "-c", f"ln -s python3 /bin/{process} && exec {process} -u /plugin/plugin.py"],
            "volumeMounts": [
                {"name": "sockets", "mountPath": f"/var/lib/kubelet/{sockets}"},
                {"name": "plugin", "mountPath": "/plugin"},
            ],
        }
        pod = {
            "containers": [container],
            "volumes": [
                {"name": "sockets", "hostPath": {"path": f"/var/lib/kubelet/{sockets}"}},
                {"name": "plugin", "hostPath": {"path": str(self._directory)}},
            ],
            "nodeSelector": {"kubernetes.io/hostname": node},
            "terminationGracePeriodSeconds": 2,
        }
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        if not self._cluster.answers(f"/api/v1/namespaces/{self.namespace}"):
            self._cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        self._cluster.request("POST", self._daemonsets, {"metadata": {"name": self.name}, "spec": spec})

    def set_devices(self, count: int, unhealthy: Collection[str] = ()) -> None:
        """The node now has dev-1 to dev-`count`. Health shows at once, but a new id takes a start or a SIGHUP."""
        ids = [f"dev-{number}" for number in range(1, count + 1)]
        assert set(unhealthy) <= set(ids), f"{unhealthy} are not all among dev-1 to dev-{count}"
        self._order(devices={device: "Unhealthy" if device in unhealthy else "Healthy" for device in ids})

    def hand_out(self, files: Mapping[str, str], mounts: Mapping[str, str] = {}, env: Mapping[str, str] = {}) -> None:
        """What each later container gets. Files and mounts map a path in the container to a path on the node."""
        self._order(allocation=[list(env.items()), list(mounts.items()), [(*paths, "rw") for paths in files.items()]])

    def crash(self, last_words: str = "fatal error") -> None:
        """Logs `last_words` and exits 1, leaving its socket file behind: now, and at every start until `heal`."""
        before = self._container()
        self._order(crash=last_words)
        until(lambda: not self.is_running() or self._container() != before, what=f"{self.name} to crash")

    def change(self, **pod_spec: object) -> None:
        """Merges into the DaemonSet's template, which replaces the pod. None removes a field."""
        patch = {"spec": {"template": {"spec": pod_spec}}}
        self._cluster.request(
            "PATCH", f"{self._daemonsets}/{self.name}", patch, "application/strategic-merge-patch+json"
        )

    def mute(self) -> None:
        """From its next start, and until one after `heal`, it runs without ever registering."""
        self._order(mute=True)

    def heal(self, *, mute: bool = False) -> None:
        """Its next start goes well. After a crash, that is when the kubelet's back-off ends or the pod is replaced."""
        self._order(crash=None, mute=mute)

    def say(self, line: str) -> None:
        """Has the plugin print `line` to its log, as soon as it is running."""
        self._write(f"{time.time_ns()}.line", line)

    def pod(self) -> Object:
        """Its current pod. While one is being replaced, this waits for the next."""
        return until(
            lambda: next((pod for pod in self._pods() if "deletionTimestamp" not in pod["metadata"]), None),
            what=f"a pod of {self.name}",
        )

    def is_running(self) -> bool:
        return "running" in self._container().get("state", {})

    def remove(self) -> None:
        """Deletes the DaemonSet, and returns once its pod is gone."""
        self._cluster.request("DELETE", f"{self._daemonsets}/{self.name}")
        until(lambda: not self._pods(), what=f"the pod of {self.name} to go")

    def _pods(self) -> list[Object]:
        pods = self._cluster.request("GET", f"/api/v1/namespaces/{self.namespace}/pods")["items"]
        return [pod for pod in pods if pod["metadata"].get("generateName") == f"{self.name}-"]

    def _container(self) -> Object:
        return self.pod()["status"].get("containerStatuses", [{}])[0]

    def _order(self, **changes: object) -> None:
        self._orders |= changes
        self._write("orders.json", json.dumps(self._orders))

    def _write(self, name: str, text: str) -> None:
        """By renaming, so that the plugin never reads half a file."""
        draft = self._directory / "draft"
        draft.write_text(text)
        draft.replace(self._directory / name)
