"""Evidence that is fetched on demand. It is stored like an object, and named after the node or pod it is about."""

from typing import Literal

from console.model.record import Object, Record

PROBE_LABEL = ("app.kubernetes.io/name", "devconsole-probe")


class KubeletReport(Object, frozen=True, tag="kubelet-report"):
    at: float = 0
    started: float = 0
    registered: tuple[str, ...] = ()
    """The resources that have registered through the device-plugins directory since the kubelet started."""
    registry_sockets: tuple[str, ...] = ()
    error: str = ""


class Socket(Record, frozen=True):
    directory: Literal["device-plugins", "plugins_registry"]
    name: str
    state: Literal["present", "stale", "unknown"]


class Holding(Record, frozen=True):
    pod_uid: str
    resource: str
    devices: tuple[str, ...]


class PhysicalFunction(Record, frozen=True):
    address: str
    drivers: tuple[str, ...] = ()
    """The kernel driver of each VF, or "" for a VF that has no driver bound."""


class HostView(Record, frozen=True):
    """One line of the probe's output."""

    sockets: tuple[Socket, ...] = ()
    healthy: dict[str, tuple[str, ...]] | None = None
    """The healthy device ids in the kubelet's checkpoint, by resource. None if the checkpoint could not be read."""
    holdings: tuple[Holding, ...] = ()
    functions: tuple[PhysicalFunction, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Directories that could not be listed, or that the kubelet does not use."""


class ProbeReport(Object, frozen=True, tag="probe-report"):
    at: float = 0
    phase: Literal["starting", "running", "ended", "failed"] = "starting"
    detail: str = ""
    view: HostView | None = None


class ContainerLog(Record, frozen=True):
    container: str
    current: tuple[str, ...] = ()
    previous: tuple[str, ...] = ()


class PodWarning(Record, frozen=True):
    """A Warning Event about a pod."""

    at: float
    reason: str
    message: str
    repeats: int = 1


class LogExcerpt(Object, frozen=True, tag="log-excerpt"):
    """The lines of a pod's log that may explain a fault, oldest first, with credentials scrubbed."""

    at: float = 0
    uid: str = ""
    restarts: int = 0
    current: tuple[str, ...] = ()
    previous: tuple[str, ...] = ()
    error: str = ""
    container: str = ""
    """The container that wrote `current` and `previous`."""
    others: tuple[ContainerLog, ...] = ()
    """The logs of the pod's other containers that serve devices or are failing."""
    warnings: tuple[PodWarning, ...] = ()

    def of(self, container: str) -> ContainerLog:
        if not self.container or container in ("", self.container):
            return ContainerLog(container, self.current, self.previous)
        return next((log for log in self.others if log.container == container), ContainerLog(container))


class ConfigEntry(Record, frozen=True):
    """One key of a ConfigMap, without its text."""

    resources: tuple[str, ...] = ()
    """The resource names that this key defines. A name has a domain only if the configuration gives one."""
    digest: str = ""
    changed: float = 0
    with_labels: bool = False
    """Whether the write at the time `changed` may have changed only a label of the ConfigMap."""
    with_other_keys: bool = False


class PluginConfig(Object, frozen=True, tag="plugin-config"):
    """What a plugin's ConfigMap says. It has the ConfigMap's name."""

    changed: float = 0
    """When the ConfigMap had last been changed, as of this reading."""
    entries: dict[str, ConfigEntry] = {}
    error: str = ""


class LogHeading(str):
    """A line that the console inserts among log lines, to say which pod and run the lines come from."""
