"""What a file's path says about it, in the bundles whose files do not say it themselves."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from console.sources.kinds import KINDS, REVISIONS

_BY_PLURAL = {kind.plural: kind.kind for kind in (*KINDS, REVISIONS)}
_INSIGHTS_FOLDERS = {
    "Node": r"node",
    "Pod": r"pod/[^/]+|conditional/namespaces/[^/]+/pods/[^/]+",
    "CustomResourceDefinition": r"crd",
    "MutatingWebhookConfiguration": r"mutatingwebhookconfigurations",
    "ValidatingWebhookConfiguration": r"validatingwebhookconfigurations",
}
_INSIGHTS = re.compile(
    r"(?:^|/)(?:{})/[^/]+\.json$".format("|".join(f"(?P<{kind}>{path})" for kind, path in _INSIGHTS_FOLDERS.items()))
)
_NAMESPACE, _POD, _CONTAINER = (f"(?P<{part}>[^/]+?)" for part in ("namespace", "pod", "container"))
_LOGS = tuple(
    re.compile(rf"(?:^|/){path}\.log$")
    for path in (
        # must-gather
        rf"namespaces/{_NAMESPACE}/pods/{_POD}/{_CONTAINER}/\3/logs/(?:current|(?P<previous>previous))(?:\.insecure)?",
        # Insights
        rf"pod/{_NAMESPACE}/logs/{_POD}/{_CONTAINER}_(?:current|(?P<previous>previous))",
        rf"namespaces/{_NAMESPACE}/pods/{_POD}/containers/{_CONTAINER}/logs(?P<previous>-previous)?/last-\d+-lines",
        # troubleshoot.sh
        rf"cluster-resources/pods/logs/{_NAMESPACE}/{_POD}/{_CONTAINER}(?P<previous>-previous)?",
    )
)


class LogOwner(NamedTuple):
    pod: str
    container: str
    previous: bool


def kind_at(name: PurePosixPath) -> str:
    """Returns the kind that the file's path implies, for objects in the file that do not state their own kind."""
    if insights := _INSIGHTS.search(str(name)):
        return insights.lastgroup or ""
    return _BY_PLURAL.get(name.parent.name if _is_named_after_namespace(name) else name.stem, "")


def namespace_at(name: PurePosixPath, plural: str) -> tuple[str, ...]:
    """The namespace that the path of an empty list implies, as in `namespaces/NS/GROUP/pods.yaml` or `NS/pods.json`."""
    if _is_named_after_namespace(name):
        return (name.stem,)
    if name.stem != plural:
        return ()
    return name.parts[-3:-2] if name.parts[-4:-3] == ("namespaces",) else name.parts[-2:-1]


def log_at(name: PurePosixPath) -> LogOwner | None:
    for layout in _LOGS if name.suffix == ".log" else ():
        if found := layout.search(str(name)):
            return LogOwner(f"{found['namespace']}/{found['pod']}", found["container"], bool(found["previous"]))
    return None


def _is_named_after_namespace(name: PurePosixPath) -> bool:
    """Whether the file is named after its namespace, as troubleshoot.sh's `cluster-resources/pods/NS.json` is."""
    return name.parts[-3:-2] == ("cluster-resources",)
