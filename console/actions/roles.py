"""The least RBAC that the console needs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from console.actions.table import ACTIONS
from console.planning.plan import Method, Permission
from console.profiles import Profiles, watched_kinds
from console.sources.kinds import KINDS

_EXEC = (("get", "pods/exec"), ("create", "pods/exec"))
_RUNS_CODE = (*_EXEC, ("create", "pods"), ("create", "resourceclaims.resource.k8s.io"))
"""The permissions that let a user run code, and so act as a namespace's service accounts. No ClusterRole has them."""


def _rule(group: str, resources: list[str], *verbs: str) -> dict[str, list[str]]:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}


def _role(kind: str, metadata: dict[str, str], rules: list[dict[str, list[str]]]) -> dict[str, Any]:
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, "rules": rules}


def roles(
    profiles: Profiles, *, write: bool, exec_in: Iterable[str], probe_in: Iterable[str], test_in: Iterable[str]
) -> list[dict[str, Any]]:
    """Returns the RBAC roles as documents. None grants nodes/proxy, which would allow commands in every container."""
    watched = defaultdict[str, set[str]](set)
    for kind in KINDS:
        watched[kind.group].add(kind.plural)
    for resource in watched_kinds(profiles):
        plural, _, group = resource.partition(".")
        watched[group].add(plural)
    reading = [_rule(group, sorted(plurals), "list", "watch") for group, plurals in sorted(watched.items())]
    # The last three are for making plans, which --dry-run does without any right to write.
    reading += [
        _rule("", ["nodes", "pods", "pods/log"], "get"),
        _rule("apps", ["controllerrevisions"], "list"),
        _rule("apps", ["daemonsets"], "get"),
        _rule("policy", ["poddisruptionbudgets"], "list"),
        _rule("scheduling.k8s.io", ["priorityclasses"], "list"),
    ]
    documents = [_role("ClusterRole", {"name": "devconsole-read"}, reading)]
    if write:
        needs = (need for action in ACTIONS.values() for need in action.permissions if need not in _RUNS_CODE)
        documents.append(_role("ClusterRole", {"name": "devconsole-write"}, _rules(needs)))
    for name, namespaces, granted in (
        ("exec", exec_in, _EXEC),
        ("probe", probe_in, ACTIONS["probe"].permissions),
        ("test", test_in, ACTIONS["test"].permissions),
    ):
        documents += [
            _role("Role", {"name": f"devconsole-{name}", "namespace": namespace}, _rules(granted))
            for namespace in dict.fromkeys(namespaces)
        ]
    return documents


def rbac_command(missing: Iterable[Permission], method: Method) -> str:
    """The command that prints the roles with these permissions, for a task of this method."""
    return " ".join(["devconsole", "rbac", *dict.fromkeys(_flag_for(each, method) for each in missing)])


def _flag_for(permission: Permission, method: Method) -> str:
    if method in ("probe", "test"):
        return f"--{method} {permission.namespace}"
    return f"--exec {permission.namespace}" if (permission.verb, permission.resource) in _EXEC else "--write"


def _rules(needs: Iterable[tuple[str, str]]) -> list[dict[str, list[str]]]:
    verbs = defaultdict[str, dict[str, None]](dict)
    for verb, resource in needs:
        verbs[resource][verb] = None
    names = {resource: resource.partition(".") for resource in sorted(verbs)}
    return [_rule(group, [plural], *verbs[resource]) for resource, (plural, _, group) in names.items()]
