"""The node's container images, put together from this machine's own files so that no registry is needed."""

import hashlib
import importlib.util
import io
import json
import marshal
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path

from tests.cluster.programs import cached, linked_libraries, runtime_program

BUSYBOX = "images.test/busybox:1"
PYTHON = "images.test/python:3"
DEVICE_PLUGIN = "images.test/device-plugin:1"

STDLIB = Path(sysconfig.get_path("stdlib"))
STDLIB_IN_IMAGE = f"usr/{sys.platlibdir}/python{sys.version_info.major}.{sys.version_info.minor}"
LEFT_OUT = {"site-packages", "test", "tests", "idlelib", "lib2to3", "tkinter", "turtledemo", "ensurepip", "pydoc_data"}

Files = dict[str, bytes | str]
"""The content at each path. A string is the target of a symbolic link."""


def image_archive() -> Path:
    """All the images, as `docker save` would write them. Each adds one layer to the one before."""
    ingredients = f"{sys.version} {metadata.version('grpcio')} {Path(__file__).read_text()}"
    return cached(f"images-{_digest(ingredients.encode())[:12]}", _build) / "images.tar"


def _build(directory: Path) -> None:
    archive: Files = {}
    manifest = []
    digests = []
    for image, files in {BUSYBOX: _busybox(), PYTHON: _python(), DEVICE_PLUGIN: _grpc()}.items():
        layer = _tar(files)
        digests.append(_digest(layer))
        config = {
            "os": "linux",
            "architecture": "arm64" if sysconfig.get_platform().endswith("aarch64") else "amd64",
            "config": {"Env": ["PATH=/bin", "LD_LIBRARY_PATH=/lib", "PYTHONHOME=/usr"], "Cmd": ["sleep", "365d"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
        }
        config_name = f"{digests[-1]}.json"
        archive |= {digests[-1]: layer, config_name: json.dumps(config).encode()}
        manifest.append({"RepoTags": [image], "Config": config_name, "Layers": digests.copy()})
    archive["manifest.json"] = json.dumps(manifest).encode()
    (directory / "images.tar").write_bytes(_tar(archive))


def _busybox() -> Files:
    busybox = runtime_program("busybox")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    return {f"bin/{applet}": "busybox" for applet in applets} | {"bin/busybox": busybox.read_bytes(), "tmp/.keep": b""}


def _python() -> Files:
    interpreter = Path(sys.executable).resolve()
    extensions = list(STDLIB.glob("lib-dynload/*.so"))
    return {
        "bin/python3": interpreter.read_bytes(),
        "bin/python": "python3",
        f"{STDLIB_IN_IMAGE.replace('.', '')}.zip": _compiled_stdlib(),
        **{f"{STDLIB_IN_IMAGE}/lib-dynload/{path.name}": path.read_bytes() for path in extensions},
        **_libraries(interpreter, *extensions),
    }


def _compiled_stdlib() -> bytes:
    """One file unpacks much faster than a thousand, and no container has to compile what it imports."""
    pyc_header = importlib.util.MAGIC_NUMBER + bytes(12)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for source in STDLIB.rglob("*.py"):
            module = source.relative_to(STDLIB)
            if LEFT_OUT.isdisjoint(module.parts):
                archive.writestr(f"{module}c", pyc_header + marshal.dumps(compile(source.read_bytes(), module, "exec")))
    return buffer.getvalue()


def _grpc() -> Files:
    files = [file for package in ("grpcio", "typing_extensions") for file in metadata.files(package) or ()]
    modules = {file: Path(file.locate()) for file in files if file.suffix in (".py", ".so")}
    return {
        **{f"{STDLIB_IN_IMAGE}/{file}": path.read_bytes() for file, path in modules.items()},
        **_libraries(*(path for path in modules.values() if path.suffix == ".so")),
    }


def _libraries(*binaries: Path) -> Files:
    """They all go to /lib, except the loader, whose path is written into each binary."""
    return {
        str(path.relative_to("/")) if path.name.startswith("ld-") else f"lib/{path.name}": path.read_bytes()
        for path in linked_libraries(*binaries)
    }


def _tar(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
