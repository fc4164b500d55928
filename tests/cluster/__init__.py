"""Real Kubernetes clusters, small enough to start one for a test."""

from tests.cluster.control_plane import ControlPlane, RequestFailed
from tests.cluster.device_plugin import DevicePlugin
from tests.cluster.flapping import flapping_operator
from tests.cluster.images import BUSYBOX, PYTHON
from tests.cluster.node_cluster import NodeCluster
from tests.cluster.programs import conda_install
from tests.cluster.waiting import eventually, until

__all__ = [
    "BUSYBOX",
    "PYTHON",
    "ControlPlane",
    "DevicePlugin",
    "NodeCluster",
    "RequestFailed",
    "conda_install",
    "eventually",
    "flapping_operator",
    "until",
]
