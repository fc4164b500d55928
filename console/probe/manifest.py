"""The probe's pod, and what it means when that does not run."""

from importlib.resources import files
from typing import Any

from console.config import ProbeSettings
from console.model.inspections import PROBE_LABEL
from console.model.workloads import Pod

DEADLINE = 900
"""The kubelet ends the probe's pod after this many seconds, even if the console is gone."""
DEVICE_PLUGINS = "/var/lib/kubelet/device-plugins"
"""The directory of the device plugins' sockets, which is fixed in the kubelet whatever its root directory is."""


def manifest(name: str, node: str, settings: ProbeSettings) -> dict[str, Any]:
    directories = {"device-plugins": DEVICE_PLUGINS, "plugins_registry": f"{settings.kubelet_root}/plugins_registry"}
    volumes = {directory.replace("_", "-"): (directory, path) for directory, path in directories.items()}
    script = files("console.probe").joinpath("script.py").read_text(encoding="utf-8")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": dict([PROBE_LABEL])},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": DEADLINE,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "tolerations": [{"operator": "Exists"}],
            "containers": [
                {
                    "name": "probe",
                    "image": settings.image,
                    "imagePullPolicy": "IfNotPresent",
                    "command": ["python3", "-c", script, "/kubelet", "/sys/bus/pci/devices"],
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "200m", "memory": "64Mi"}},
                    "securityContext": {
                        "runAsUser": 0,  # the owner of the sockets, which needs no capability to connect to them
                        "allowPrivilegeEscalation": False,
                        "readOnlyRootFilesystem": True,
                        "capabilities": {"drop": ["ALL"]},
                    },
                    "volumeMounts": [
                        {"name": volume, "mountPath": f"/kubelet/{directory}", "readOnly": True}
                        for volume, (directory, _) in volumes.items()
                    ],
                }
            ],
            "volumes": [
                {"name": volume, "hostPath": {"path": path, "type": "Directory"}}
                for volume, (_, path) in volumes.items()
            ],
        },
    }


def explain_refusal(message: str, settings: ProbeSettings) -> str:
    if "PodSecurity" in message or "security context constraint" in message:
        return (
            f"Pod security refuses hostPath mounts in {settings.namespace}. Set probe.namespace to a namespace "
            "labelled pod-security.kubernetes.io/enforce=privileged."
        )
    if "cannot create resource" in message or "cannot get resource" in message:
        return (
            f"RBAC refuses the probe: it needs create, get and delete on pods and get on pods/log in "
            f"{settings.namespace}. `devconsole rbac --probe {settings.namespace}` prints the role."
        )
    return f"The probe failed: {message}"


def explain_failure(pod: Pod, settings: ProbeSettings) -> str:
    """Says why the probe's pod will not run, or returns "" if the pod still may."""
    container = next(iter(pod.containers), None)
    if container and "Image" in container.waiting:
        return f"The image {settings.image} cannot be pulled ({container.waiting}). Name another with --probe-image."
    if container and container.waiting not in ("", "ContainerCreating"):
        return f"The probe did not run ({container.waiting}). Its image needs python3. {container.message}".strip()
    return f"The probe's pod ended: {pod.reason or pod.phase}. {pod.message}".strip() if pod.finished else ""
