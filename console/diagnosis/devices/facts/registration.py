"""Inferring whether the kubelet is connected to a running plugin that has nothing allocatable."""

from pathlib import PurePosixPath
from typing import NamedTuple

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.facts.sockets import match_sockets
from console.model.findings import Evidence, Registration
from console.model.inspections import KubeletReport, Socket
from console.text.phrases import listing, moment

ENDPOINT_GRACE = 300
"""How long the kubelet keeps a lost plugin's capacity before it sets that to 0 as well."""


class Connection(NamedTuple):
    registration: Registration
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()


def connection(facts: ResourceFacts) -> Connection:
    """Says whether the plugin is registered, by the surest sign. The plugin's own log can be wrong, so is ignored."""
    pod = facts.pod.name if facts.pod else "The plugin"
    socket = facts.sighting
    metrics = facts.metrics if facts.metrics and not facts.metrics.error else None
    has_registered = _has_registered(facts, metrics) if metrics else None
    counter = (_counter_evidence(facts, metrics, has_registered),) if metrics else ()

    if socket.state in ("missing", "stale") or has_registered is False:
        seen = {"missing": ", and its socket is gone", "stale": ", and nothing listens on its socket"}
        return Connection("not-registered", f"{_not_registered(facts, pod)}{seen.get(socket.state, '')}.", counter)
    blocked = any(sign.blocks_restart and not sign.restart_loses_all for sign, _ in facts.signs)
    if blocked and not (facts.own_profile.registers_empty or facts.own_profile.always or facts.live_siblings):
        return Connection("not-registered", f"{_not_registered(facts, pod)}.", counter)
    if facts.capacity:
        return _while_capacity_is_kept(facts, pod)
    if _faded(facts):
        reason = f"{_not_registered(facts, pod)}: its devices turned unhealthy and then vanished."
        return Connection("not-registered", reason, counter)
    if has_registered:
        if facts.holders and not facts.drop and not facts.own_profile.registers_empty:
            reason = f"{pod} is Running but no longer registered: {facts.resource} is 0/0."
            return Connection("not-registered", reason, counter)
        return Connection("registered", evidence=counter)
    return _by_inference(facts, pod)


def _by_inference(facts: ResourceFacts, pod: str) -> Connection:
    """Infers the registration of a resource with no capacity, where the kubelet's metrics do not say."""
    socket = facts.sighting
    # A socket in device-plugins that is there after a kubelet restart was made again, so the plugin noticed.
    if facts.outlived_kubelet and not (socket.socket and socket.socket.directory == "device-plugins"):
        return Connection("not-registered", f"{_not_registered(facts, pod)}.")
    if _emptied(facts):
        return Connection("registered")
    if not facts.own_profile.registers_empty:
        lack = "has never registered" if facts.capacity is None else f"not registered: {facts.resource} is 0/0"
        return Connection("not-registered", f"{pod} is Running but {lack}.")
    if facts.capacity is None:
        return Connection(
            "not-registered", f"{pod} is Running but has never registered: the node lists none of its resources."
        )
    if facts.siblings and not facts.live_siblings:
        return Connection(
            "not-registered", f"{pod} is Running but not registered: {listing(facts.siblings)} fell to 0 as well."
        )
    return Connection("registered" if socket.state == "present" else "unknown")


def _not_registered(facts: ResourceFacts, pod: str) -> str:
    start = facts.node_facts.kubelet_start
    if start and facts.outlived_kubelet:
        restart = moment(start.at, facts.history[-1].at if facts.history else start.at)
        return f"The kubelet restarted at {restart}, and {pod} has not registered again"
    return f"{pod} is Running but not registered with the kubelet"


def _while_capacity_is_kept(facts: ResourceFacts, pod: str) -> Connection:
    """Tells the two causes of capacity with nothing allocatable apart: unhealthy devices, or a disconnection."""
    probe = facts.node_facts.probe
    if probe and probe.view and probe.view.healthy is not None:
        # The checkpoint is written when the plugin reports, and not when it disconnects.
        if not probe.view.healthy.get(facts.resource):
            return Connection("registered")
        evidence = Evidence("probe", probe.at, "The plugin's last report, in the checkpoint, had healthy devices.")
        return Connection("not-registered", f"{pod} is Running but has disconnected from the kubelet.", (evidence,))
    if any(facts.node.allocatable.get(sibling) for sibling in facts.siblings):
        return Connection("registered")
    return Connection("unknown" if facts.now.before(facts.history[-1].at + ENDPOINT_GRACE + 20) else "registered")


def _last_before_zero(facts: ResourceFacts) -> int | None:
    """What was allocatable just before capacity fell to 0, if we saw that and no kubelet restart explains it."""
    start = facts.node_facts.kubelet_start
    if len(facts.history) < 2 or (start and start.at > facts.history[-1].at - 60):
        return None
    return facts.history[-2].allocatable


def _faded(facts: ResourceFacts) -> bool:
    return _last_before_zero(facts) == 0


def _emptied(facts: ResourceFacts) -> bool:
    """Whether healthy devices went straight to a capacity of 0, with no kubelet restart to explain that."""
    return bool(_last_before_zero(facts)) and facts.state.sources.covers("events")


def _has_registered(facts: ResourceFacts, metrics: KubeletReport) -> bool | None:
    """Whether the kubelet's metrics show that the resource has registered, or None if they cannot tell.

    A plugin that registers through plugins_registry does not move the counter, and shows only as a socket's path.
    """
    if facts.resource in metrics.registered:
        return True
    if facts.plugin and not (facts.plugin.mounts("plugins_registry") or facts.plugin.mounts("kubelet")):
        return False
    node_facts = facts.node_facts
    sockets = [Socket("plugins_registry", PurePosixPath(path).name, "present") for path in metrics.registry_sockets]
    others = {name: node_facts.profile(name) for name in node_facts.served_by if name not in metrics.registered}
    advertised = [name for name in others if node_facts.node.allocatable.get(name)]
    state = match_sockets(sockets, others, advertised)[facts.resource].state
    if state == "present" and facts.outlived_kubelet:
        # The kubelet finds such a socket again by itself, whether or not the plugin then sends any devices.
        return None
    return {"present": True, "missing": False}.get(state)


def _counter_evidence(facts: ResourceFacts, metrics: KubeletReport, has_registered: bool | None) -> Evidence:
    text = {
        True: f"{facts.resource} has registered since the kubelet started.",
        False: f"The kubelet has counted no registration of {facts.resource} since it started.",
        None: "The kubelet knows a socket in plugins_registry that may be this plugin's.",
    }
    return Evidence("kubelet-metrics", metrics.at, text[has_registered])
