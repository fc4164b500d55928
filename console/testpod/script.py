"""Runs in the test pod, and prints a line of JSON before and after each step.

This file is sent as source to any image with Python 3.8 or later, so it uses the standard library alone. The device
files in the container choose the steps. The constants are those of linux/kvm.h, linux/vfio.h, linux/kfd_ioctl.h,
nvml.h and cuda.h.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import json
import os
import re
import struct
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

KVM_GET_API_VERSION, KVM_CREATE_VM, KVM_API_VERSION = 0xAE00, 0xAE01, 12
VFIO_GET_API_VERSION, VFIO_GROUP_GET_STATUS, VFIO_API_VERSION, VFIO_GROUP_FLAGS_VIABLE = 0x3B64, 0x3B67, 0, 1
AMDKFD_IOC_GET_VERSION = 0x80084B01
NVML_DEVICE_UUID_V2_BUFFER_SIZE = 96
CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_DEVICE_UNAVAILABLE = 2, 34, 46

MEMORY = 32 << 20
GKE_LIBRARIES = "/usr/local/nvidia/lib64/"
# Every container has the first of these. Opening a watchdog would arm it, and that can reboot the node.
LEFT_ALONE = re.compile(r"null|zero|full|u?random|tty|console|ptmx|pts/.*|watchdog\d*")


class Fault(Exception):
    """The device or its driver did something wrong."""


class CannotRun(Exception):
    """The step cannot be tried here, which says nothing about the device."""


class Steps:
    """Prints each step's result, and remembers the step that is under way, in case that step hangs."""

    def __init__(self) -> None:
        self.current, self.since = ("opens", ""), time.monotonic()

    def say(self, result: str, words: str = "") -> None:
        name, device = self.current
        print(json.dumps({"name": name, "device": device, "result": result, "words": words}), flush=True)

    @contextmanager
    def step(self, name: str, device: str = "") -> Iterator[None]:
        self.current, self.since = (name, device), time.monotonic()
        self.say("began")
        yield
        self.say("passed")


class Driver:
    """One of NVIDIA's libraries. A call that returns an error raises it in the library's own words."""

    def __init__(self, library: str, *, is_shared: bool = False) -> None:
        self._harmless = {CUDA_ERROR_STUB_LIBRARY}
        if is_shared:  # the jobs that share the GPU may have filled it
            self._harmless |= {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_DEVICE_UNAVAILABLE}
        if any(Path("/lib").glob("ld-musl-*")):
            raise CannotRun("NVIDIA's libraries need an image with glibc, and this image has musl")
        try:
            self._library = ctypes.CDLL(GKE_LIBRARIES + library if Path(GKE_LIBRARIES, library).exists() else library)
        except OSError as error:
            raise CannotRun(f"{error}. The pod may need a RuntimeClass that adds NVIDIA's libraries") from None

    def call(self, function: str, *arguments: Any) -> None:
        code = getattr(self._library, function)(*arguments)
        if code and function.startswith("nvml"):
            self._library.nvmlErrorString.restype = ctypes.c_char_p
            raise Fault(f"{function}: {self._library.nvmlErrorString(code).decode()}")
        if code:
            words = ctypes.c_char_p()
            self._library.cuGetErrorString(code, ctypes.byref(words))
            kind = CannotRun if code in self._harmless else Fault
            raise kind(f"{function}: {words.value.decode() if words.value else f'error {code}'}")

    def result(self, kind: Any, function: str, *arguments: Any) -> Any:
        """Calls a function whose first parameter points to its result."""
        result = kind()
        self.call(function, ctypes.byref(result), *arguments)
        return result


def try_nvidia(steps: Steps, asked: int, *, is_shared: bool) -> None:
    with steps.step("nvml"):
        nvml = Driver("libnvidia-ml.so.1")
        nvml.call("nvmlInit_v2")
        found = nvml.result(ctypes.c_uint, "nvmlDeviceGetCount_v2").value
        check_count("NVML", found, asked)
        for index in range(found):
            handle, name = ctypes.c_void_p(), ctypes.create_string_buffer(NVML_DEVICE_UUID_V2_BUFFER_SIZE)
            nvml.call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(handle))
            nvml.call("nvmlDeviceGetUUID", handle, name, len(name))
    with steps.step("context"):
        cuda = Driver("libcuda.so.1", is_shared=is_shared)
        cuda.call("cuInit", 0)
        check_count("CUDA", cuda.result(ctypes.c_int, "cuDeviceGetCount").value, asked)
        gpus = [cuda.result(ctypes.c_int, "cuDeviceGet", index) for index in range(asked)]
        names = [uuid.UUID(bytes=cuda.result(ctypes.c_char * 16, "cuDeviceGetUuid", gpu).raw) for gpu in gpus]
    for index, gpu in enumerate(gpus):
        with steps.step("context", f"GPU-{names[index]}"):
            cuda.call("cuCtxSetCurrent", cuda.result(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", gpu))
        with steps.step("memory", f"GPU-{names[index]}"):
            write_and_read(cuda)


def check_count(library: str, found: int, asked: int) -> None:
    if found < asked:
        raise Fault(f"{library} sees {found} of the pod's {asked} GPUs")
    if found > asked:
        raise CannotRun(f"{library} sees {found} GPUs and the pod asked for {asked}, so some may be other jobs'")


def write_and_read(cuda: Driver) -> None:
    size, copy = ctypes.c_size_t(MEMORY), ctypes.create_string_buffer(MEMORY)
    address = cuda.result(ctypes.c_ulonglong, "cuMemAlloc_v2", size)
    for pattern in (0xA5, 0x5A):  # each bit must hold both of its values
        cuda.call("cuMemsetD8_v2", address, ctypes.c_ubyte(pattern), size)
        cuda.call("cuMemcpyDtoH_v2", copy, address, size)
        if wrong := MEMORY - copy.raw.count(pattern):
            raise Fault(f"{wrong} of {MEMORY} bytes came back changed")
    cuda.call("cuMemFree_v2", address)


def try_kvm(path: Path) -> None:
    kvm = os.open(path, os.O_RDWR)
    if (version := fcntl.ioctl(kvm, KVM_GET_API_VERSION)) != KVM_API_VERSION:
        raise Fault(f"KVM's API has version {version}")
    try:
        os.close(fcntl.ioctl(kvm, KVM_CREATE_VM, 0))
    except OSError as error:  # EBUSY is a fault here: another hypervisor has the processor's extensions
        raise Fault(f"KVM_CREATE_VM: {error.strerror}") from None


def try_vfio(group: Path) -> None:
    if (version := fcntl.ioctl(os.open(group.with_name("vfio"), os.O_RDWR), VFIO_GET_API_VERSION)) != VFIO_API_VERSION:
        raise Fault(f"VFIO's API has version {version}")
    status = fcntl.ioctl(os.open(group, os.O_RDWR), VFIO_GROUP_GET_STATUS, struct.pack("II", 8, 0))
    if not struct.unpack("II", status)[1] & VFIO_GROUP_FLAGS_VIABLE:
        raise Fault(f"group {group.name} is not viable")


def try_kfd(path: Path) -> None:
    fcntl.ioctl(os.open(path, os.O_RDWR), AMDKFD_IOC_GET_VERSION, bytes(8))


def try_rdma(verbs: Path, sysfs: Path = Path("/sys/class")) -> None:
    # The container's sysfs shows only the adapters of its own network namespace.
    named = sysfs / "infiniband_verbs" / verbs.name / "ibdev"
    adapter = named.read_text().strip() if named.exists() else verbs.name
    states = [port.read_text().split()[-1] for port in sysfs.glob(f"infiniband/{adapter}/ports/*/state")]
    if not states:
        raise CannotRun(f"sysfs shows no port of {adapter} in the pod")
    if "ACTIVE" not in states:
        raise Fault(f"the port of {adapter} is {states[0]}")


PROOFS = (
    ("kvm", r"kvm", try_kvm),
    ("vfio", r"vfio/\d+", try_vfio),
    ("kfd", r"kfd", try_kfd),
    ("rdma", r"infiniband/uverbs\d+", try_rdma),
)


def try_devices(steps: Steps, order: dict[str, Any], dev: Path) -> None:
    files = {str(path.relative_to(dev)): path for path in sorted(dev.rglob("*")) if is_device(path)}
    files = {name: path for name, path in files.items() if not LEFT_ALONE.fullmatch(name)}
    variables = [value for name, value in os.environ.items() if re.fullmatch(order["variable"], name)]
    addresses = [address for value in variables for address in value.split(",")]
    for address in addresses:
        with steps.step("assigned", address):
            pass
    if addresses and not (files or order["files"]):
        return
    with steps.step("opens"):
        for wanted in order["files"]:
            if not any(re.fullmatch(wanted, name) for name in files):
                raise Fault(f"the container has no {'device file' if wanted == '.*' else f'/dev/{wanted}'}")
        if not files:
            raise CannotRun("the container got no device file, and no profile says which file to expect")
        for path in files.values():
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
    for step, pattern, prove in PROOFS:
        if step == "rdma" and addresses:  # a VF's port stays down until a network is attached
            continue
        for name in filter(re.compile(pattern).fullmatch, files):
            with steps.step(step, f"/dev/{name}"):
                prove(files[name])
    if "nvidiactl" in files:
        try_nvidia(steps, order["asked"], is_shared=order["is_shared"])


def is_device(path: Path) -> bool:
    return not path.is_symlink() and (path.is_char_device() or path.is_block_device())


def attempt(steps: Steps, order: dict[str, Any], dev: Path) -> None:
    try:
        try_devices(steps, order, dev)
    except Fault as error:
        steps.say("failed", str(error))
    except OSError as error:
        # A file's mode and a device that is in use are no faults. The device cgroup refuses with EPERM.
        steps.say("not-run" if error.errno in (errno.EACCES, errno.EBUSY) else "failed", str(error))
    except Exception as error:
        steps.say("not-run", str(error) if isinstance(error, CannotRun) else repr(error))


def main(order: dict[str, Any], dev: Path) -> None:
    """Runs the steps on a thread, because a call into a broken driver may never return."""
    steps = Steps()
    worker = threading.Thread(target=attempt, args=(steps, order, dev), daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
        if time.monotonic() > steps.since + order["patience"]:
            steps.say("hung", f"the call has not returned after {order['patience']} s")
            os._exit(1)
    os._exit(0)  # a driver's own clean-up can hang too


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
