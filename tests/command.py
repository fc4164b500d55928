"""The real command, run as its users run it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.cluster import ControlPlane

PROGRAM = Path(sys.executable).with_name("devconsole")


def environment(cluster: ControlPlane | None = None, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """The test's own, which has a private home, with the cluster's kubeconfig and then `env`."""
    kubeconfig = {"KUBECONFIG": str(cluster.kubeconfig)} if cluster else {}
    return {**os.environ, **kubeconfig, **(env or {})}


def devconsole(
    *args: str | Path,
    cluster: ControlPlane | None = None,
    input: str | None = None,  # noqa: A002
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
) -> subprocess.CompletedProcess[str]:
    """It never has a terminal: without `input`, its standard input is empty."""
    return subprocess.run(
        [PROGRAM, *args],
        input=input or "",
        env=environment(cluster, env),
        timeout=timeout,
        capture_output=True,
        text=True,
    )
