"""The part of kubectl's preferences file that says which login plugins may run."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec
import yaml


class _Allowed(msgspec.Struct, frozen=True):
    command: str = ""
    name: str = ""
    """The older spelling of `command`."""


class _Preference(msgspec.Struct, frozen=True, rename="camel"):
    credential_plugin_policy: Literal["", "AllowAll", "DenyAll", "Allowlist"] = ""
    credential_plugin_allowlist: tuple[_Allowed, ...] = ()


def objection_to(command: str) -> str:
    """Says why the user's kuberc keeps a login plugin from running, or returns "" if the plugin may run."""
    named = os.environ.get("KUBERC", "")
    path = Path(named) if named else Path.home() / ".kube/kuberc"
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false" or not (named or path.exists()):
        return ""
    try:
        preferences = [msgspec.convert(each, _Preference) for each in yaml.safe_load_all(path.read_bytes()) if each]
    except (OSError, yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        return f"{path} cannot be read, and may forbid it: {error}"
    for each in preferences:
        policy, allowed = each.credential_plugin_policy, each.credential_plugin_allowlist
        programs = {shutil.which(entry.command or entry.name) for entry in allowed} - {None}
        if policy == "DenyAll" or (policy == "Allowlist" and shutil.which(command) not in programs):
            return f"{path} has credentialPluginPolicy {policy}"
    return ""
