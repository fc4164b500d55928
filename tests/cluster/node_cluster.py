"""A control plane with one real node, in namespaces of their own."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.cluster.control_plane import Command, ControlPlane, Object
from tests.cluster.device_plugin import DevicePlugin, Mode
from tests.cluster.images import BUSYBOX, image_archive
from tests.cluster.programs import MINOR, kubernetes_program, runtime_program
from tests.cluster.runtime import CONTAINERD_SOCKET, NODE_IP, write_containerd_config, write_kubelet_config
from tests.cluster.waiting import until

INSIDE = Path(__file__).with_name("inside")


class NodeCluster(ControlPlane):
    """Adds the parts kubelet and containerd. Nothing in this cluster has a route to anything outside it.

    The kubelet reports every second at first, to keep set-up short. Once restarted it takes the usual ten, because the
    gap in device counts that follows a restart is one of the things under test.
    """

    node = "real-1"

    def __init__(self, directory: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(directory, flags=flags)
        self._status_period = "1s"
        self._relayed_ports = {"etcd": self._etcd_port, "apiserver": self.port}

    @staticmethod
    def why_unavailable() -> str | None:
        if sys.platform != "linux" or os.geteuid() != 0:
            return "a real kubelet needs Linux and root"
        trial = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, text=True)
        return f"a real kubelet needs namespaces of its own: {trial.stderr.strip()}" if trial.returncode else None

    def add_plugin(
        self,
        name: str,
        resource: str,
        socket: str,
        count: int,
        mode: Mode = "once",
        labels: Mapping[str, str] | None = None,
        namespace: str = "kube-system",
        process: str = "device-plugin",
    ) -> DevicePlugin:
        """Runs a plugin as the DaemonSet `name`, and returns once its pod is ready and the node has its devices."""
        plugin = DevicePlugin(self, name, namespace, resource, socket, mode)
        plugin.set_devices(count)
        plugin.deploy(self.node, labels or {"name": name}, process)
        until(lambda: self.counts(resource) == (count, count), what=f"{self.node} to report {count} of {resource}")
        until(plugin.is_running, what=f"the pod of {name} to run")
        return plugin

    def counts(self, resource: str) -> tuple[int, int] | None:
        """The node's capacity and allocatable, or None if it does not list the resource."""
        status = self.request("GET", f"/api/v1/nodes/{self.node}")["status"]
        if resource not in status["capacity"]:
            return None
        capacity, allocatable = (int(status[key][resource].replace("k", "000")) for key in ("capacity", "allocatable"))
        return capacity, allocatable

    def run_pod(self, name: str, devices: Mapping[str, int], wait: bool = True) -> Object:
        """An idle pod in `default` that holds `devices`. With `wait`, it is running when this returns."""
        container = {"name": "main", "image": BUSYBOX, "resources": {"limits": dict(devices)}}
        spec = {
            "containers": [container],
            "nodeSelector": {"kubernetes.io/hostname": self.node},
            "terminationGracePeriodSeconds": 1,
        }
        pods = "/api/v1/namespaces/default/pods"
        self.request("POST", pods, {"metadata": {"name": name}, "spec": spec})
        if wait:
            until(lambda: self.request("GET", f"{pods}/{name}")["status"]["phase"] == "Running", what=f"{name} to run")
        return self.request("GET", f"{pods}/{name}")

    def start(self, part: str) -> None:
        if port := self._relayed_ports.get(part):
            with socket.create_server(("127.0.0.1", port)) as listener:
                relay = [sys.executable, "-IS", INSIDE / "relay.py", str(listener.fileno())]
                self._launch(f"{part}-relay", self._in_network(relay), pass_fds=[listener.fileno()])
        super().start(part)

    def stop(self, part: str) -> None:
        super().stop(part)
        if part in self._relayed_ports:
            super().stop(f"{part}-relay")  # So that a client is refused, as it would be without a relay.

    def _boot(self) -> None:
        self.start("sandbox")
        self._daemons["sandbox"].wait_until((self.directory / "sandbox.ready").exists)
        self._sandbox_pid = self._daemons["sandbox"].children()[0].pid

        self.start("containerd")
        self._daemons["containerd"].wait_until(Path(f"/proc/{self._sandbox_pid}/root{CONTAINERD_SOCKET}").exists)
        load_images = [runtime_program("ctr"), "--namespace=k8s.io", "images", "import", image_archive()]
        with subprocess.Popen(self._on_node(load_images), stdout=subprocess.DEVNULL) as loading:
            super()._boot()
        assert loading.returncode == 0, "containerd did not take the images"

        self.start("kubelet")
        self._daemons["kubelet"].wait_until(self._node_is_ready)
        self._status_period = "10s"

    def _node_is_ready(self) -> bool:
        return any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for node in self.request("GET", "/api/v1/nodes")["items"]
            for condition in node["status"]["conditions"]
        )

    def _command(self, part: str) -> Command:
        match part:
            case "sandbox":
                unshare = ["unshare", "--net", "--mount", "--ipc", "--uts", "--pid", "--fork", "--mount-proc"]
                return [*unshare, "sh", INSIDE / "sandbox.sh", runtime_program("busybox"), NODE_IP]
            case "containerd":
                config = write_containerd_config(self.directory)
                return self._on_node([runtime_program("containerd"), f"--config={config}"])
            case "kubelet":
                flags = [
                    f"--config={write_kubelet_config(self.directory, self.ca_file, self._status_period)}",
                    f"--kubeconfig={self.harness_kubeconfig}",
                    f"--hostname-override={self.node}",
                    f"--node-ip={NODE_IP}",
                    # As flags, because an old kubelet ignores the setting and looks for Docker.
                    f"--container-runtime-endpoint=unix://{CONTAINERD_SOCKET}",
                    *["--container-runtime=remote"] * (MINOR < 24),
                ]
                return self._on_node([kubernetes_program("kubelet"), *flags])
        return self._in_network(super()._command(part))

    def _in_network(self, command: Command) -> Command:
        return ["nsenter", f"--target={self._sandbox_pid}", "--net", *command]

    def _on_node(self, command: Command) -> Command:
        return ["nsenter", f"--target={self._sandbox_pid}", "--net", "--mount", "--ipc", "--uts", "--pid", *command]
