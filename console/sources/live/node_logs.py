"""The kubelet's journal and the kernel's log, where the node serves them. They are shown and never recorded."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from shlex import join

from console.kube.api import KubeError, Reader, Refused
from console.sources.kinds import NODES
from console.sources.logs import scrubbed
from console.text.address import Address, addressed

LINES, BYTES = 200, 2**19
_KERNEL_FILES = ("kern.log", "messages", "syslog")


async def read_node_logs(reader: Reader, node: str, address: Address) -> list[str]:
    path = f"{NODES.path(name=node)}/proxy/logs/"
    journal, kernel, why = [], [], "The node does not serve it."
    try:
        page = (await reader.get(path, {"query": "kubelet", "tailLines": str(LINES)}, accept="*/*")).decode(
            errors="replace"
        )
        # A kubelet whose query is switched off answers 200 all the same, with a listing of /var/log.
        if "<pre>" not in page[:200] and "log not found for" not in page[:200] and "-- No entries --" not in page[:200]:
            journal = page.splitlines()
    except KubeError as error:
        if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
            why = "It needs get on nodes/proxy."
    kernel = await _kernel_log(reader, path)
    return [
        *_section("The kernel's log", kernel, why, _debug(node, address, "dmesg", "-T")),
        *_section(
            "The kubelet's journal",
            journal,
            why,
            _debug(node, address, "journalctl", "-u", "kubelet", "-n", str(LINES), "--no-pager"),
        ),
    ]


async def _kernel_log(reader: Reader, path: str) -> list[str]:
    for name in _KERNEL_FILES:
        with suppress(KubeError):
            lines = (await reader.tail(path + name, BYTES)).decode(errors="replace").splitlines()
            if ours := [line for line in lines if name == "kern.log" or " kernel: " in line]:
                return ours
    return []


def _debug(node: str, address: Address, *command: str) -> str:
    start = ["kubectl", "debug", f"node/{node}", "-it", "--image=busybox", "--profile=sysadmin"]
    return addressed(join([*start, "--", "chroot", "/host", *command]), address)


def _section(title: str, lines: list[str], why_not: str, command: str) -> Iterator[str]:
    yield from ("", f"── {title} ──")
    yield from scrubbed(lines[-LINES:]) or (f"{why_not} This gets it, and leaves a pod for you to delete:", command)
