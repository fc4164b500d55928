"""Runs on the node, and prints a line of JSON whenever what it sees changes.

It is sent as source to a stock Python image, so it uses the standard library alone. It connects to a socket and
closes it, and never speaks gRPC: a second ListAndWatch stream steals health events from some plugins and kills others.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Any

INTERVAL = 1.0
KEEPALIVE = 10


def socket_state(path: Path) -> str:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(1)
        try:
            client.connect(str(path))
        except ConnectionRefusedError:
            return "stale"
        except OSError:
            return "unknown"
    return "present"


def sockets_in(directory: Path) -> list[dict[str, str]]:
    return [
        {"directory": directory.name, "name": path.name, "state": socket_state(path)}
        for path in sorted(directory.iterdir())
        if path.is_socket()
    ]


def checkpoint(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())["Data"]
        healthy = {resource: sorted(ids or ()) for resource, ids in (data["RegisteredDevices"] or {}).items()}
        holdings = [
            {"pod_uid": entry["PodUID"], "resource": entry["ResourceName"], "devices": device_ids(entry["DeviceIDs"])}
            for entry in data["PodDeviceEntries"] or ()
        ]
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    return {"healthy": healthy, "holdings": sorted(holdings, key=str)}


def device_ids(ids: dict[str, list[str]] | list[str]) -> list[str]:
    """Returns a checkpoint entry's device ids, which are grouped by NUMA node, or a flat list on old kubelets."""
    return sorted({device for group in ids.values() for device in group} if isinstance(ids, dict) else ids)


def physical_functions(pci: Path) -> list[dict[str, Any]]:
    functions = []
    for device in sorted(path.parent for path in pci.glob("*/sriov_numvfs")):
        links = [vf / "driver" for vf in sorted(device.glob("virtfn*"))]
        functions.append(
            {"address": device.name, "drivers": [link.resolve().name if link.is_symlink() else "" for link in links]}
        )
    return functions


def look(kubelet: Path, pci: Path) -> dict[str, Any]:
    sockets, unreadable = [], []
    for directory in ("device-plugins", "plugins_registry"):
        try:
            sockets += sockets_in(kubelet / directory)
        except OSError:
            unreadable.append(directory)
    # Without the kubelet's own socket, this is not the directory that it uses, and an absence there means nothing.
    if "device-plugins" not in unreadable and all(each["name"] != "kubelet.sock" for each in sockets):
        unreadable.append("device-plugins")
    return {
        "sockets": sockets,
        "unreadable": unreadable,
        "functions": physical_functions(pci),
        **checkpoint(kubelet / "device-plugins" / "kubelet_internal_checkpoint"),
    }


def main(kubelet: Path, pci: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # process 1 ignores signals that it has no handler for
    last, printed = None, 0.0
    while True:
        view = look(kubelet, pci)
        if view != last or time.monotonic() > printed + KEEPALIVE:
            print(json.dumps(view) if view != last else "", flush=True)
            last, printed = view, time.monotonic()
        time.sleep(INTERVAL)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
