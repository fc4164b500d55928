"""What no test of the product would notice: that a cluster leaves nothing behind."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.cluster import NodeCluster, until
from tests.cluster.programs import CACHE

ROOT = Path(__file__).parents[2]

RUN_A_POD = """
import pathlib, sys
from tests.cluster import NodeCluster

with NodeCluster(pathlib.Path(sys.argv[1])) as cluster:
    cluster.run_pod("idle", {})
    cluster.pause("scheduler")
    print("running", flush=True)
    sys.stdin.read()
"""


def traces_on_host() -> dict[str, object]:
    """The places where a kubelet, containerd, runc and CNI leave their mark."""
    folders = ("/etc", "/opt", "/run", "/usr/libexec", "/var/lib", "/var/log")
    names = ("cni", "containerd", "containers", "kubelet", "kubernetes", "netns", "pods")
    settings = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")
    directories = [Path(folder, name) for folder in folders for name in names]
    return {
        "directories": {path: set(path.iterdir()) for path in directories if path.is_dir()},
        "mounts": Path("/proc/self/mounts").read_text(),
        "container cgroups": set(Path("/sys/fs/cgroup").rglob("[0-9a-f]" * 64)),
        "interfaces": set(psutil.net_if_addrs()),
        "kernel settings": {name: Path("/proc/sys", name).read_text() for name in settings},
    }


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("ending", ["finishes", "is killed"])
def test_nothing_is_left_when_the_test_process(ending: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if reason := NodeCluster.why_unavailable():
        pytest.skip(reason)
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE.parent))
    before = traces_on_host()

    command = [sys.executable, "-c", RUN_A_POD, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tests:
        assert tests.stdout.readline() == "running\n"
        started = psutil.Process(tests.pid).children(recursive=True)
        assert {"etcd", "kubelet", "containerd-shim-runc-v2"} <= {
            process.name() for process in filter(is_alive, started)
        }
        if ending == "is killed":
            tests.kill()

    until(lambda: not any(map(is_alive, started)), what="every process of the cluster to end")
    assert traces_on_host() == before
