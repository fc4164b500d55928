"""What no test of the product would notice: that a cluster leaves nothing behind."""

import os
import subprocess
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil
import pytest

from tests.cluster import NodeCluster, until
from tests.cluster.programs import CACHE
from tests.cluster.runtime import NODE_IP

ROOT = Path(__file__).parents[2]

RUN_A_POD = """
import pathlib, sys
from tests.cluster import NodeCluster

with NodeCluster(pathlib.Path(sys.argv[1])) as cluster:
    pod = cluster.run_pod("idle", {})
    cluster.pause("scheduler")
    print(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"][-64:], flush=True)
    sys.stdin.read()
"""


def traces_on_host(marks: set[str]) -> list[str]:
    """The host's mounts, cgroups, files and addresses that bear a mark. Other work on the machine has other marks."""
    folders = ("/etc", "/opt", "/run", "/usr/libexec", "/var/lib", "/var/log")
    names = ("cni", "containerd", "containers", "kubelet", "kubernetes", "netns", "pods")
    roots = ["/sys/fs/cgroup", *(f"{folder}/{name}" for folder in folders for name in names)]
    paths = (f"{folder}/{name}" for root in roots for folder, *entries in os.walk(root) for name in chain(*entries))
    addresses = (each.address for interface in psutil.net_if_addrs().values() for each in interface)
    found = (*Path("/proc/self/mounts").read_text().splitlines(), *paths, *addresses)
    return [each for each in found if any(mark in each for mark in marks)]


def kernel_settings() -> list[str]:
    """The settings that a kubelet or CNI would change."""
    names = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")
    return [Path("/proc/sys", name).read_text() for name in names]


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("ending", ["finishes", "is killed"])
def test_nothing_is_left_when_the_test_process(ending: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if reason := NodeCluster.why_unavailable():
        pytest.skip(reason)
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE.parent))
    before = kernel_settings()

    command = [sys.executable, "-c", RUN_A_POD, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tests:
        uid, container = tests.stdout.readline().split()
        started = psutil.Process(tests.pid).children(recursive=True)
        assert {"etcd", "kubelet", "containerd-shim-runc-v2"} <= {
            process.name() for process in filter(is_alive, started)
        }
        if ending == "is killed":
            tests.kill()

    until(lambda: not any(map(is_alive, started)), what="every process of the cluster to end")
    assert traces_on_host({uid, container, str(tmp_path), NODE_IP}) == []
    assert kernel_settings() == before
    assert traces_on_host({"127.0.0.1"}), "the search finds what is there"
