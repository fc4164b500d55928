"""The steps out of a deadlock, safest first. They are printed for the SRE, and never run."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from shlex import join

from msgspec.structs import replace

from console.diagnosis.operators.backends import Backend, explaining_line
from console.diagnosis.operators.webhooks import Gate
from console.model.findings import Step
from console.model.operators import APIService, Instance
from console.state.cluster import State

MOST_COMMANDS = 20


def revive(state: State, dead: Backend) -> Step:
    namespace, _, name = dead.service.partition("/")
    if dead.ready:
        return Step(f"Safest: bring back what serves {dead.service}.", done=True)
    if (idle := dead.deployment) and not idle.desired:
        scale = ["kubectl", "-n", namespace, "scale", "deployment", idle.name, "--current-replicas=0", "--replicas=1"]
        return Step(f"Safest: scale up Deployment {idle.key}, unless it was stopped on purpose.", (join(scale),))
    lines = " ".join(explaining_line(state, pod) for pod in dead.pods)
    missing = re.search(r"could not find the requested resource \(get ([\w.-]+)\)", lines)
    if missing:
        text = f"The backend cannot start without the CRD {missing[1]}: apply that again from the operator's release."
    else:
        text = "Fix its pod." if dead.pods else "Install or scale up the operator again."
    looks = [["logs", pod.name, "--tail=50"] for pod in dead.pods[:1]] or [["describe", "service", name]]
    return Step(
        f"Safest: bring back what serves {dead.service}. {text}",
        tuple(join(["kubectl", "-n", namespace, *look]) for look in looks),
    )


def open_gates(shut: Sequence[Gate]) -> Step:
    return Step(
        "Otherwise, let writes past the dead webhooks. Their checks are off until you undo this.",
        _set_policy([gate for gate in shut if not gate.weakened], "Ignore"),
        _set_policy(shut, "Fail"),
        done=all(gate.weakened for gate in shut),
    )


def open_then_revive(state: State, dead: Backend, shut: Sequence[Gate]) -> tuple[Step, Step]:
    """The two steps for dead webhooks that refuse their own backend's pod: let writes past, then revive the backend."""
    first = "Let writes past the dead webhooks. Their checks are off until you undo this."
    then = f"Then bring back what serves {dead.service}: install or scale up the operator again."
    return replace(open_gates(shut), text=first), replace(revive(state, dead), text=then)


def close_gates(weakened: Sequence[Gate]) -> Step:
    return Step("Set failurePolicy back to Fail.", _set_policy(weakened, "Fail"))


def try_a_write(instance: Instance) -> Step:
    command = [*_kubectl_in(instance.namespace), "annotate", instance.resource, instance.name, "devconsole-trial=1"]
    text = "See whether a webhook refuses writes to the object. This changes nothing, and a refusal names the webhook."
    return Step(text, (join([*command, "--dry-run=server"]),))


def _kubectl_in(namespace: str) -> list[str]:
    return ["kubectl", "-n", namespace] if namespace else ["kubectl"]


def _set_policy(gates: Sequence[Gate], policy: str) -> tuple[str, ...]:
    """Returns a command for each configuration. The patch finds each webhook by its name, wherever that stands."""
    webhooks = defaultdict[tuple[str, str], list[dict[str, str]]](list)
    for gate in gates:
        owner = type(gate.configuration).__name__.lower(), gate.configuration.name
        webhooks[owner].append({"name": gate.webhook.name, "failurePolicy": policy})
    return tuple(
        join(["kubectl", "patch", *owner, "-p", _compact({"webhooks": own})]) for owner, own in webhooks.items()
    )


def strip_finalizers(stuck: Sequence[Instance]) -> Step:
    patch = ["--type=merge", "-p", '{"metadata":{"finalizers":null}}']
    commands = [
        join([*_kubectl_in(each.namespace), "patch", each.resource, each.name, *patch])
        for each in stuck[:MOST_COMMANDS]
    ]
    more = f" These are the first {MOST_COMMANDS} of {len(stuck)}." if len(stuck) > MOST_COMMANDS else ""
    return Step(
        "Last, if no controller is left to do it, remove the finalizers. This skips their clean-up and cannot be "
        f"undone.{more}",
        tuple(commands),
    )


def unregister(api: APIService) -> Step:
    saved = f"./{re.sub(r'[^A-Za-z0-9.-]', '_', api.name)}.yaml"
    return Step(
        "Otherwise, if the operator was uninstalled, remove the APIService.",
        (
            f"{join(['kubectl', 'get', 'apiservice', api.name, '-o', 'yaml'])} > {saved} &&",
            join(["kubectl", "delete", "apiservice", api.name]),
        ),
        (f"kubectl create -f {saved}",),
    )


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
