"""Fetching a whole node or pod as YAML, with secrets hidden. The YAML is shown and never recorded."""

from typing import Any

import yaml

from console.kube.api import Reader
from console.model.nodes import Node
from console.model.workloads import Pod
from console.sources.kinds import NODES, PODS
from console.sources.live.listing import answer
from console.text.credentials import is_secret_flag, scrub


async def read_yaml(reader: Reader, thing: Node | Pod) -> str:
    path = (NODES if isinstance(thing, Node) else PODS).path(thing.namespace, thing.name)
    document = answer(await reader.get(path), dict[str, Any])
    meta, spec = document.get("metadata", {}), document.get("spec", {})
    meta.pop("managedFields", None)
    # Screens get shared during an incident, so values that may be secrets stay off them.
    meta.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    for group in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.get(group, ()):
            _hide_secrets(container)
    # A folded line would part a flag from its value.
    return scrub(yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=2**20))


def _hide_secrets(container: dict[str, Any]) -> None:
    for variable in container.get("env", ()):
        if "value" in variable:
            variable["value"] = "(hidden)"
    before = ""
    for words in (container.get("command") or [], container.get("args") or []):
        for position, word in enumerate(words):
            if is_secret_flag(before) and not word.startswith("-"):
                words[position] = "(hidden)"
            before = word
