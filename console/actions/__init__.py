"""Changing the cluster: read afresh, plan, confirm, check again, execute, verify."""

from importlib import import_module
from typing import TYPE_CHECKING

# The command line reads the table of actions as it starts, so the code that the table names is loaded on first use.
__all__ = ["cordon", "device_test", "drain", "plugin", "pods", "probes"]

if TYPE_CHECKING:
    from console.actions import cordon, device_test, drain, plugin, pods, probes
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
