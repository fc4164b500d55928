"""Runs an exec credential plugin, such as those of EKS, GKE, AKS and kubelogin."""

import asyncio
import math
import os
import signal
import tempfile
import textwrap
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

import msgspec

from console.kube.api import LoginFailed
from console.kube.auth.credential import Credential, KeyPair, bearer
from console.kube.auth.tls import authority
from console.kube.config.entries import Cluster, Confidential, Plugin
from console.kube.config.kuberc import objection_to

DEADLINE = 30.0
"""How many seconds a login plugin may run when no user can see or answer it."""

_COMPLAINT_LENGTH = 600
_SECRET_NAMES = ("SECRET", "TOKEN", "PASSWORD")


class _Status(Confidential, frozen=True, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(Confidential, frozen=True, rename="camel"):
    api_version: str = ""
    status: _Status | None = None


async def run_plugin(plugin: Plugin, cluster: Cluster, previous: Credential, *, attended: bool) -> Credential:
    """Runs a login plugin for a credential. Only an `attended` plugin gets the terminal, and has no time limit."""
    if objection := objection_to(plugin.command):
        raise _failure(plugin, "may not run", objection)
    prompts = attended and plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not prompts:
        raise _failure(plugin, "needs a terminal (interactiveMode: Always); start devconsole in one to log in")
    environment = {
        **os.environ,
        **{variable.name: variable.value for variable in plugin.env},
        "KUBERNETES_EXEC_INFO": _exec_info(plugin, cluster, prompts),
    }
    # Unlike a pipe, a nameless file never fills up, and a browser that the plugin leaves running cannot hold it open.
    with tempfile.TemporaryFile() as stderr:
        try:
            process = await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args,
                env=environment,
                stdin=None if prompts else DEVNULL,
                stdout=PIPE,
                stderr=None if attended else stderr,
                start_new_session=not attended,  # so that it cannot open /dev/tty either
            )
        except FileNotFoundError:
            raise _failure(plugin, "is not installed", plugin.install_hint) from None
        except (OSError, ValueError) as error:
            raise _failure(plugin, "cannot be run", getattr(error, "strerror", "")) from None

        output = await _output(process, attended)
        if output is not None and process.returncode == 0:
            return _credential(plugin, output)
        problem = f"did not finish in {DEADLINE:g} s" if output is None else f"exited with code {process.returncode}"
        raise _failure(plugin, problem, _complaint(stderr, plugin, previous))


async def _output(process: asyncio.subprocess.Process, attended: bool) -> bytes | None:
    """Returns the login plugin's standard output, or None if the plugin ran past its deadline."""
    output = None
    try:
        with suppress(TimeoutError):
            output, _ = await asyncio.wait_for(process.communicate(), None if attended else DEADLINE)
    finally:
        if output is None:
            with suppress(ProcessLookupError, PermissionError):
                (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
    return output


def _exec_info(plugin: Plugin, cluster: Cluster, prompts: bool) -> str:
    spec: dict[str, Any] = {"interactive": prompts}
    if plugin.provide_cluster_info:
        extensions = {item.name: item.extension for item in cluster.extensions}
        details = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": authority(cluster),
            "proxy-url": cluster.proxy_url,
            "disable-compression": cluster.disable_compression,
        }
        spec["cluster"] = {key: value for key, value in details.items() if value}
        spec["cluster"]["config"] = extensions.get("client.authentication.k8s.io/exec")
    return msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}).decode()


def _credential(plugin: Plugin, output: bytes) -> Credential:
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _failure(plugin, "did not print a valid ExecCredential") from None
    if answer.api_version != plugin.api_version:
        raise _failure(plugin, f"did not answer in {plugin.api_version}, which `exec.apiVersion` asks for")
    status = answer.status or _Status()
    certificate, key = status.client_certificate_data, status.client_key_data
    if bool(certificate) != bool(key):
        raise _failure(plugin, "returned only one of a certificate and its key")
    if not (status.token or certificate):
        raise _failure(plugin, "returned neither a token nor a certificate")
    return Credential(
        authorization=bearer(status.token or ""),
        key_pair=KeyPair(certificate.encode(), key.encode()) if certificate and key else None,
        expires=status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
    )


def _complaint(stderr: IO[bytes], plugin: Plugin, previous: Credential) -> str:
    """Returns the end of the login plugin's error output, with its known secrets hidden."""
    stderr.seek(0)
    text = previous.redact(stderr.read().decode(errors="replace"))
    flags = [argument.partition("=")[::2] for argument in plugin.args if "=" in argument]
    for name, value in [*flags, *((variable.name, variable.value) for variable in plugin.env)]:
        if value and any(word in name.upper() for word in _SECRET_NAMES):
            text = text.replace(value, "[redacted]")
    return text[-_COMPLAINT_LENGTH:]


def _failure(plugin: Plugin, problem: str, detail: str = "") -> LoginFailed:
    detail = textwrap.shorten(detail, _COMPLAINT_LENGTH, placeholder="…")
    return LoginFailed(f"login plugin {Path(plugin.command).name} {problem}" + (f": {detail}" if detail else ""))
