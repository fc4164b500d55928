"""Importing kubernetes-asyncio's client without the rest of it."""

import sys
from importlib.util import find_spec, module_from_spec

_PACKAGES = ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models")


def skip_generated_code() -> None:
    """Keeps the Kubernetes client from importing its 800 generated modules, a third of the start-up time."""
    for name in _PACKAGES:
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)
