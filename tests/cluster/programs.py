"""Finds the programs that a cluster is made of, and fetches the missing ones into the user's cache."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import platformdirs

# Read at import, because tests run with HOME pointing elsewhere and without the proxy that a download may need.
USER_ENVIRONMENT = dict(os.environ)
CACHE = platformdirs.user_cache_path("devconsole-tests")
KUBERNETES = os.environ.get("DEVCONSOLE_TEST_KUBERNETES", "1.34.3")
MINOR = int(KUBERNETES.split(".")[1])


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A directory of the cache, filled once however many processes ask for it at the same time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    directory = CACHE / name
    complete = directory / ".complete"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            with mock.patch.dict(os.environ, USER_ENVIRONMENT):
                fill(directory)
            complete.touch()
    return directory


def conda_install(*specs: str) -> Path:
    """The `bin` directory of these conda-forge packages, such as `conda_install("k9s=0.50")`."""

    async def install(prefix: Path) -> None:
        import rattler  # Slow to import, and unused once the cache is warm.

        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=CACHE / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)

    def fill(prefix: Path) -> None:
        # In a thread of its own, because the caller's may already be running an event loop.
        with ThreadPoolExecutor() as thread:
            thread.submit(asyncio.run, install(prefix)).result()

    return cached(re.sub(r"[^\w.]+", "-", " ".join(specs)), fill) / "bin"


def kubernetes_program(name: str) -> Path:
    """etcd, kubectl or a Kubernetes server. envtest's bundle has only some of them, so each is looked up alone."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and Path(assets, name).exists():
        return Path(assets, name).absolute()
    return conda_install(f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}", "etcd") / name


def runtime_program(name: str) -> Path:
    """containerd, ctr, runc, busybox or a CNI plugin: the machine's own if it has one, or else Debian's."""
    installed = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/opt/cni/bin", "/usr/lib/cni"]))
    if installed and (name != "busybox" or not linked_libraries(Path(installed))):  # An image needs a static one.
        return Path(installed)
    root = cached("debian", _unpack_debian_packages)
    return next(path for folder in ("usr/bin", "usr/sbin", "bin", "usr/lib/cni") for path in (root / folder).glob(name))


def linked_libraries(*binaries: Path) -> set[Path]:
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    return {Path(library) for library in re.findall(r"(/\S+) \(0x", listing)}


def _unpack_debian_packages(root: Path) -> None:
    if not shutil.which("apt-get"):
        raise FileNotFoundError("install containerd, runc, a static busybox and the CNI plugins")
    # With package lists of its own, apt works on a machine that has none, and leaves the machine's alone.
    (root / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={root / 'lists'}", "-o", f"Dir::Cache={root / 'lists'}"]
    subprocess.run([*apt, "update"], check=True)
    packages = ["containerd", "runc", "busybox-static", "containernetworking-plugins"]
    subprocess.run([*apt, "download", *packages], cwd=root, check=True)
    for package in root.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, root], check=True)
        package.unlink()
    shutil.rmtree(root / "lists")
