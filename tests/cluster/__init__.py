"""Real Kubernetes clusters, small enough to start one for a test."""

from tests.cluster.control_plane import ControlPlane
from tests.cluster.programs import conda_install
from tests.cluster.waiting import eventually, until

__all__ = ["ControlPlane", "conda_install", "eventually", "until"]
