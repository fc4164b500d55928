import ast
import json
import socket
import sys
from pathlib import Path

import msgspec
import pytest

from console.config import ProbeSettings
from console.model.inspections import Holding, HostView, PhysicalFunction
from console.probe import script
from console.probe.manifest import manifest


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path has to be short
    for directory in ("device-plugins", "plugins_registry", "pci"):
        Path(directory).mkdir()
    return Path()


def look(node):
    return msgspec.convert(script.look(node, node / "pci"), HostView)


def listening(path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen()
    return server


def test_sockets_are_present_or_stale_and_nothing_is_ever_sent_to_them(node):
    listening("device-plugins/dead.sock").close()
    with listening("device-plugins/kubelet.sock"), listening("plugins_registry/amd.com_gpu") as plugin:
        view = look(node)
        connection, _ = plugin.accept()
        with connection:
            assert connection.recv(1) == b""
    assert [(each.directory, each.name, each.state) for each in view.sockets] == [
        ("device-plugins", "dead.sock", "stale"),
        ("device-plugins", "kubelet.sock", "present"),
        ("plugins_registry", "amd.com_gpu", "present"),
    ]
    assert view.unreadable == ()


def test_a_directory_without_the_kubelets_own_socket_proves_nothing(node):
    assert look(node).unreadable == ("device-plugins",)


@pytest.mark.parametrize("ids", [{"0": ["b"], "1": ["a"]}, ["b", "a"]])
def test_the_checkpoint_in_its_new_and_old_form(node, ids):
    entry = {"PodUID": "1", "ResourceName": "a/gpu", "DeviceIDs": ids, "AllocResp": "not passed on"}
    data = {"PodDeviceEntries": [entry], "RegisteredDevices": {"a/gpu": ["a"], "a/empty": None}}
    (node / "device-plugins/kubelet_internal_checkpoint").write_text(json.dumps({"Data": data}))
    view = look(node)
    assert (view.healthy, view.holdings) == ({"a/gpu": ("a",), "a/empty": ()}, (Holding("1", "a/gpu", ("a", "b")),))


def test_a_damaged_checkpoint_is_unknown_and_not_empty(node):
    (node / "device-plugins/kubelet_internal_checkpoint").write_text('{"Data": {"PodDev')
    assert look(node).healthy is None


def test_vfs_and_their_drivers(node):
    for directory in ("3b:00.0", "3b:02.0", "3b:02.1", "drivers/iavf"):
        (node / "pci" / directory).mkdir(parents=True)
    (node / "pci/3b:00.0/sriov_numvfs").write_text("2\n")
    (node / "pci/3b:02.0/driver").symlink_to("../drivers/iavf")
    for number in range(2):
        (node / f"pci/3b:00.0/virtfn{number}").symlink_to(f"../3b:02.{number}")
    assert look(node).functions == (PhysicalFunction("3b:00.0", ("iavf", "")),)


def test_the_pod_has_no_power_and_its_script_needs_only_the_standard_library():
    spec = manifest("probe", "node-1", ProbeSettings(kubelet_root="/var/lib/k0s/kubelet"))["spec"]
    (container,) = spec["containers"]
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    assert (container["securityContext"]["capabilities"], spec["automountServiceAccountToken"]) == (
        {"drop": ["ALL"]},
        False,
    )
    paths = [volume["hostPath"]["path"] for volume in spec["volumes"]]
    assert paths == ["/var/lib/kubelet/device-plugins", "/var/lib/k0s/kubelet/plugins_registry"]
    imports = [
        each for each in ast.walk(ast.parse(container["command"][2])) if isinstance(each, ast.Import | ast.ImportFrom)
    ]
    assert {getattr(each, "module", None) or each.names[0].name for each in imports} <= sys.stdlib_module_names
