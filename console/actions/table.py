"""Every action: its key, command, timeout, permissions, planner and executor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from console import actions
from console.model.verbs import Verb

if TYPE_CHECKING:
    from console.actions.plan_inputs import PlanInputs
    from console.actions.task_run import Result, TaskRun
    from console.planning.plan import Task


class Action(NamedTuple):
    key: str
    key_help: str
    key_hint: str
    """The words that follow the key where a finding offers the action, such as "restarts the plugin"."""
    command_help: str
    """The help text of the action's shell command, or "" if the action has no command of its own."""
    aims_at: Literal["plugin", "devices", "node", "pods"]
    timeout: float
    """How many seconds the action may take for each node, or 0 for no limit."""
    permissions: tuple[tuple[str, str], ...]
    """The RBAC verbs and resources that the action's plans can need beyond reading."""
    planner: Callable[[], Callable[[PlanInputs], Awaitable[list[Task]]]]
    executor: Callable[[], Callable[[TaskRun], Awaitable[Result]]]
    is_remedy: bool = True
    """Whether the postmortem counts the action as an attempt to fix a finding."""
    only_looks: bool = False
    """Whether the action changes nothing that runs. Such an action needs no trial node, and goes on after a failure."""
    runs_beside_others: bool = False
    cordons: bool = False
    evicts: bool = False
    """Whether the action drains nodes: it takes drain's flags, goes one node at a time, and is all or nothing."""
    removes_pods: bool = False
    returns_to_service: bool = False
    """Whether the action may let new pods have a faulty device, so that its plan reads the hardware evidence first."""


ACTIONS: dict[Verb, Action] = {
    "restart": Action(
        key="R",
        key_help="Restart the plugin's pod",
        key_hint="restarts the plugin",
        command_help="Replace a plugin's pod, and see the devices come back.",
        aims_at="plugin",
        timeout=90,
        permissions=(("delete", "pods"),),
        planner=lambda: actions.plugin.plan,
        executor=lambda: actions.plugin.replace_pod,
        returns_to_service=True,
    ),
    "rescan": Action(
        key="S",
        key_help="Make the plugin look for devices again",
        key_hint="rescans",
        command_help="Make a plugin look for devices again.",
        aims_at="plugin",
        timeout=90,
        permissions=(("delete", "pods"), ("get", "pods/exec"), ("create", "pods/exec")),
        planner=lambda: actions.plugin.plan,
        executor=lambda: actions.plugin.rescan,
        returns_to_service=True,
    ),
    "cordon": Action(
        key="c",
        key_help="Cordon",
        key_hint="cordons",
        command_help="Let no new pod be scheduled on a node.",
        aims_at="node",
        timeout=30,
        permissions=(("patch", "nodes"),),
        planner=lambda: actions.cordon.plan,
        executor=lambda: actions.cordon.set_cordon,
        cordons=True,
    ),
    "uncordon": Action(
        key="u",
        key_help="Uncordon",
        key_hint="uncordons",
        command_help="Let pods be scheduled on a node again.",
        aims_at="node",
        timeout=30,
        permissions=(("patch", "nodes"),),
        planner=lambda: actions.cordon.plan,
        executor=lambda: actions.cordon.set_cordon,
        is_remedy=False,
        returns_to_service=True,
    ),
    "drain": Action(
        key="D",
        key_help="Drain, after a preview of each pod's fate",
        key_hint="drains",
        command_help="Preview each pod's fate, then cordon a node and evict its pods.",
        aims_at="node",
        timeout=0,  # as in kubectl: a disruption budget can rightly hold it up for long
        permissions=(("patch", "nodes"), ("create", "pods/eviction"), ("delete", "pods")),
        planner=lambda: actions.drain.plan,
        executor=lambda: actions.drain.drain,
        cordons=True,
        evicts=True,
        removes_pods=True,
    ),
    "probe": Action(
        key="P",
        key_help="Probe the node's sockets with a short-lived pod, or stop that",
        key_hint="probes",
        command_help="",
        aims_at="node",
        timeout=130,
        permissions=(("create", "pods"), ("delete", "pods")),
        planner=lambda: actions.probes.plan,
        executor=lambda: actions.probes.probe,
        is_remedy=False,
        only_looks=True,
        runs_beside_others=True,
    ),
    "test": Action(
        key="T",
        key_help="Test the node's free devices with a short-lived pod",
        key_hint="tests the devices",
        command_help="Prove that a node's free devices work, with a short-lived pod.",
        aims_at="devices",
        timeout=300,
        permissions=(("create", "pods"), ("delete", "pods"), ("create", "resourceclaims.resource.k8s.io")),
        planner=lambda: actions.device_test.plan,
        executor=lambda: actions.device_test.test,
        is_remedy=False,
        only_looks=True,
    ),
    "evict": Action(
        key="E",
        key_help="Evict the chosen pods, or those known to hold an unhealthy device",
        key_hint="evicts the holder",
        command_help="Evict chosen pods, within their disruption budgets.",
        aims_at="pods",
        timeout=300,
        permissions=(("create", "pods/eviction"),),
        planner=lambda: actions.pods.plan_eviction,
        executor=lambda: actions.pods.remove,
        removes_pods=True,
    ),
    "clean": Action(
        key="F",
        key_help="Delete the node's Failed pods that asked for devices",
        key_hint="deletes the Failed pods",
        command_help="Delete a node's Failed pods that asked for devices.",
        aims_at="node",
        timeout=900,
        permissions=(("delete", "pods"),),
        planner=lambda: actions.pods.plan_cleaning,
        executor=lambda: actions.pods.remove,
        is_remedy=False,
        removes_pods=True,
    ),
}


def action_named(verb: str) -> Action | None:
    """Returns the action for a verb, or None for an unknown verb from a later release's recording."""
    return next((action for known, action in ACTIONS.items() if known == verb), None)
