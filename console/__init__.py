"""A terminal console for Kubernetes device incidents."""

__version__ = "0.1.0"
