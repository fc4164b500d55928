"""Builds small stand-ins for NVIDIA's two libraries."""

import subprocess
from pathlib import Path

GPU_0, GPU_1 = "GPU-00000000-0000-0000-0000-000000000000", "GPU-11111111-1111-1111-1111-111111111111"


def build_libraries(folder):
    for name in ("libnvidia-ml.so.1", "libcuda.so.1"):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", folder / name, Path(__file__).with_name("stand_in.c")], check=True
        )
    return folder
