"""The test pod's script, on ordinary files that stand for devices, and on stand-ins for NVIDIA's libraries."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from console.testpod import script
from tests.testpod.stand_ins import GPU_0, GPU_1, build_libraries

RUN = """
import json, pathlib, sys
from console.testpod import script
script.is_device = pathlib.Path.is_file
script.main(json.loads(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    return build_libraries(tmp_path_factory.mktemp("libraries"))


@pytest.fixture
def run(tmp_path, libraries):
    def run(*devices, env=None, **order):
        for name in ("null", *devices):
            (tmp_path / name).touch()
        order = {"files": [], "variable": "", "asked": 2, "is_shared": False, "patience": 60} | order
        command = [sys.executable, "-c", RUN, json.dumps(order), tmp_path]
        env = {**os.environ, "LD_LIBRARY_PATH": str(libraries), **(env or {})}
        lines = subprocess.run(command, env=env, capture_output=True, text=True).stdout.splitlines()
        return [tuple(step.values()) for step in map(json.loads, lines) if step["result"] != "began"]

    return run


def test_each_gpu_gets_a_context_and_has_its_memory_read_back(run):
    assert [step[:3] for step in run("nvidiactl", files=["nvidiactl"])] == [
        *((name, "", "passed") for name in ("opens", "nvml", "context")),
        *((name, gpu, "passed") for gpu in (GPU_0, GPU_1) for name in ("context", "memory")),
    ]


@pytest.mark.parametrize(
    ("env", "last"),
    [
        ({"FAULT": "nvmlInit_v2=18"}, ("nvml", "", "failed", "nvmlInit_v2: Driver/library version mismatch")),
        ({"FAULT": "nvmlDeviceGetUUID=15"}, ("nvml", "", "failed", "nvmlDeviceGetUUID: GPU is lost")),
        ({"GPUS": "1"}, ("nvml", "", "failed", "NVML sees 1 of the pod's 2 GPUs")),
        ({"FAULT": "cuInit=802"}, ("context", "", "failed", "cuInit: system not yet initialized")),
        ({"FAULT": "cuCtxSetCurrent=999"}, ("context", GPU_1, "failed", "cuCtxSetCurrent: error 999")),
        ({"FAULT": "cuMemAlloc_v2=2"}, ("memory", GPU_1, "failed", "cuMemAlloc_v2: out of memory")),
        ({"FAULT": "flip"}, ("memory", GPU_1, "failed", f"1 of {script.MEMORY} bytes came back changed")),
    ],
)
def test_the_step_that_fails_is_told_in_the_drivers_words(run, env, last):
    assert run("nvidiactl", env=env)[-1] == last


def test_a_call_that_never_returns_is_a_result(run):
    assert run("nvidiactl", env={"FAULT": "cuInit=hang"}, patience=2)[-1][:3] == ("context", "", "hung")


@pytest.mark.parametrize(
    ("env", "order", "words"),
    [
        ({"LD_LIBRARY_PATH": ""}, {}, "RuntimeClass"),
        ({"GPUS": "8"}, {}, "some may be other jobs'"),
        ({"GPUS": "1", "FAULT": "cuMemAlloc_v2=2"}, {"asked": 1, "is_shared": True}, "out of memory"),
    ],
)
def test_a_step_that_cannot_run_is_no_fault(run, env, order, words):
    if env.get("LD_LIBRARY_PATH") == "" and Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has the real libraries")
    *_, result, text = run("nvidiactl", env=env, **order)[-1]
    assert (result, words in text) == ("not-run", True)


def test_a_missing_file_is_a_fault_only_where_one_is_expected(run):
    assert run(files=["kvm"]) == [("opens", "", "failed", "the container has no /dev/kvm")]
    assert run("watchdog")[0][2] == "not-run"
    assert run("ttyUSB0") == [("opens", "", "passed", "")]


@pytest.mark.parametrize("name", ["kvm", "kfd"])
def test_a_file_that_is_not_the_device_fails_its_ioctl(run, name):
    assert run(name)[-1][:3] == (name, f"/dev/{name}", "failed")


def test_a_network_function_has_only_its_address_to_show(run):
    steps = run(env={"PCIDEVICE_ACME": "0000:3b:02.0,0000:3b:02.1"}, variable="PCIDEVICE_.*")
    assert [step[:3] for step in steps] == [("assigned", f"0000:3b:02.{number}", "passed") for number in (0, 1)]


def test_a_vfio_group_must_be_viable(tmp_path, monkeypatch):
    (tmp_path / "vfio").touch()
    (tmp_path / "7").touch()
    answers = {script.VFIO_GET_API_VERSION: 0, script.VFIO_GROUP_GET_STATUS: struct.pack("II", 8, 1)}
    monkeypatch.setattr(script.fcntl, "ioctl", lambda _, request, *__: answers[request])
    script.try_vfio(tmp_path / "7")
    answers[script.VFIO_GROUP_GET_STATUS] = struct.pack("II", 8, 0)
    with pytest.raises(script.Fault, match="group 7 is not viable"):
        script.try_vfio(tmp_path / "7")


def test_an_rdma_port_must_be_visible_and_active(tmp_path):
    verbs, port = Path("/dev/infiniband/uverbs0"), tmp_path / "infiniband/mlx5_0/ports/1/state"
    with pytest.raises(script.CannotRun):
        script.try_rdma(verbs, tmp_path)
    for path, text in ((tmp_path / "infiniband_verbs/uverbs0/ibdev", "mlx5_0\n"), (port, "4: ACTIVE\n")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    script.try_rdma(verbs, tmp_path)
    port.write_text("1: DOWN\n")
    with pytest.raises(script.Fault, match="mlx5_0 is DOWN"):
        script.try_rdma(verbs, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="the headers are Linux's")
def test_the_constants_are_those_of_the_kernels_headers(tmp_path):
    (tmp_path / "drm").mkdir()
    (tmp_path / "drm/drm.h").write_text("#include <linux/types.h>\n")  # all that kfd_ioctl.h needs of it
    names = [name for name in vars(script) if name.startswith(("KVM_", "VFIO_", "AMDKFD_"))]
    source = [f"#include <{header}.h>" for header in ("sys/ioctl", "linux/kvm", "linux/vfio", "linux/kfd_ioctl")]
    source += [f'_Static_assert({name} == {getattr(script, name)}u, "{name}");' for name in names]
    command = ["cc", "-fsyntax-only", f"-I{tmp_path}", "-xc", "-"]
    compiled = subprocess.run(command, input="\n".join(source), capture_output=True, text=True)
    assert (len(names), compiled.stderr) == (8, "")
