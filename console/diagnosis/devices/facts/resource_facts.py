"""One resource on one node: the facts that the device rules choose between."""

import re
from collections.abc import Sequence
from functools import cached_property

from console.diagnosis.devices.facts.configuration import ConfigChange, config_changes
from console.diagnosis.devices.facts.labels import Hardware
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.plugins import Plugin
from console.diagnosis.devices.facts.sockets import Sighting
from console.diagnosis.health.containers import in_crash_loop, main_container
from console.diagnosis.health.log_lines import complaint, mentions, time_of
from console.diagnosis.health.pod_symptom import PodSymptom, symptom_of
from console.diagnosis.health.pods import daemon_health
from console.diagnosis.health.quotes import current_run, log_of, signed_lines
from console.model.findings import Evidence
from console.model.hardware import ExporterReport
from console.model.inspections import KubeletReport, LogExcerpt
from console.model.nodes import Taint
from console.model.workloads import DaemonSet, Pod
from console.profiles import NO_PROFILE, LogSign, Profile, Profiles, family_of, selected
from console.state.history import fall

# A plugin gets this long to register before the kubelet's counters can be held against it.
REGISTRATION_TIME = 12
PLUGIN_GRACE = 30
_UNSEEN = Sighting("unknown")


class ResourceFacts:
    def __init__(
        self, node_facts: NodeFacts, resource: str, candidates: tuple[Plugin, ...], container: str = ""
    ) -> None:
        """`container` names the container that serves the resource, where the plugin's pod has a container for each."""
        self.node_facts, self.resource, self.candidates = node_facts, resource, candidates
        self.node, self.now, self.state = node_facts.node, node_facts.now, node_facts.state
        self.capacity = node_facts.node.capacity.get(resource)
        self.allocatable = None if self.capacity is None else node_facts.node.allocatable.get(resource, 0)
        self.history = node_facts.histories.get(resource, ())
        self.plugin = candidates[0] if len(candidates) == 1 else None
        self.pod = node_facts.plugin_pods.get(self.plugin) if self.plugin else None
        self.serving = (self.pod.container(container) or main_container(self.pod)) if self.pod else None
        """The container that serves the resource."""
        self.health = daemon_health(self.pod, node_facts.now, self.serving) if self.pod else None
        self.container = container if self.pod and self.pod.container(container) else ""
        self.users = [pod for pod in node_facts.pods if pod.requests and resource in pod.requests]
        self.holders = [pod for pod in self.users if pod.phase == "Running"]
        self.sighting = node_facts.sockets.get(resource, _UNSEEN) if node_facts.probe else _UNSEEN

    @property
    def profile(self) -> Profile:
        """The plugin's profile, or else the profile that matches the resource's name."""
        return self.node_facts.profile(self.resource)

    @property
    def own_profile(self) -> Profile:
        """The profile of the plugin itself. Unlike `profile`, this never falls back on the resource's name."""
        return self.plugin.profile if self.plugin else NO_PROFILE

    @cached_property
    def family(self) -> Profiles:
        return family_of(self.node_facts.profiles, self.resource, self.own_profile)

    @property
    def hardware(self) -> Hardware | None:
        """The label, taint or instance type that says that the node has this resource's hardware, if there is any."""
        signs = (self.node_facts.hardware.get(profile.primary or profile.name) for profile in self.family)
        return next(filter(None, signs), None)

    @property
    def twins_offer_it(self) -> bool:
        """Whether most nodes of the same instance type and pool offer the resource, so that this node should too."""
        is_offered = self.resource in self.state.peers.offered(self.node.name)
        return is_offered and not selected(self.node.labels, self.profile.on_request_labels)

    @property
    def lists_zero_anywhere(self) -> bool:
        """Whether the plugin lists the resource at zero even on nodes that have never had such a device."""
        profile = self.own_profile
        return profile.lands_anywhere and profile.registers_empty and not profile.serves_vfs

    @property
    def may_know_devices(self) -> bool:
        """Whether any source identifies single devices on this node: a probe, an exporter or a pod's status."""
        named = self.node_facts.probe or any(pod.device_ids for pod in self.holders)
        return bool(named or self.state.get(ExporterReport, self.node.name))

    @property
    def device_taints(self) -> list[tuple[Taint, str]]:
        """The taints of single devices, each with a sentence that names its device. Only DRA devices have any."""
        return []

    @property
    def daemonset(self) -> DaemonSet | None:
        return self.node_facts.daemonset(self.plugin) if self.plugin else None

    @property
    def is_placed(self) -> bool:
        """Whether the node has the labels that the plugin's DaemonSet asks for."""
        return self.daemonset is not None and self.daemonset.placement.selects(self.node)

    @cached_property
    def symptom(self) -> PodSymptom | None:
        """The symptom of the plugin's pod. A plugin that has settled down to run has none."""
        container = (self.pod.held_by if self.pod else None) or self.serving
        if self.pod is None or (self.started and not (container and in_crash_loop(container, self.now))):
            return None
        return symptom_of(self.state, self.family, self.pod, container)

    @property
    def is_failing(self) -> bool:
        """Whether the plugin's pod is down for good, or runs only between two crashes."""
        return self.health is not None and (self.health.standing == "failing" or bool(self.started and self.symptom))

    @property
    def is_pod_due(self) -> bool:
        """Whether the plugin has no pod here, although nothing keeps its DaemonSet off the node."""
        return self.plugin is not None and self.node_facts.absent.get(self.plugin) == ""

    @property
    def name(self) -> str:
        """The plugin's name, for a sentence that may be about many nodes."""
        return self.plugin.name if self.plugin else f"The plugin of {self.resource}"

    @property
    def is_unnamed(self) -> bool:
        """Whether the plugin has never registered here, so the row has the plugin's name in brackets for a resource."""
        return self.resource.startswith("(")

    @property
    def plugin_id(self) -> str:
        """The part of a finding's id that identifies the plugin."""
        return self.plugin.key if self.plugin else self.resource

    @property
    def candidate_pods(self) -> list[Pod]:
        return [pod for plugin in self.candidates if (pod := self.node_facts.plugin_pods.get(plugin))]

    @property
    def counts(self) -> str:
        return "no entry" if self.capacity is None else f"capacity {self.capacity}, allocatable {self.allocatable}"

    def amount(self, pods: list[Pod]) -> int:
        return sum([pod.requests[self.resource] for pod in pods if pod.requests])

    @property
    def in_use(self) -> int:
        return self.amount([pod for pod in self.users if not pod.finished])

    @property
    def started(self) -> float:
        """When the plugin's process started, or 0 if the process is not running."""
        return self.health.since if self.health and self.health.standing == "running" else 0

    @property
    def awaited_since(self) -> float:
        """Since when the plugin's pod has been due: the creation of its DaemonSet, or the departure of its last pod."""
        return max(self.state.seen.departures.get(self.node.name, 0), self.daemonset.created if self.daemonset else 0)

    @property
    def siblings(self) -> list[str]:
        """The plugin's other resources on this node."""
        others = [name for name in self.node.capacity if name != self.resource]
        if self.plugin:
            return [name for name in others if self.node_facts.served_by[name] == self.candidates]
        domain = self.resource.partition("/")[0]
        return [name for name in others if name.partition("/")[0] == domain and name not in self.profile.unserved]

    @property
    def live_siblings(self) -> list[str]:
        return [name for name in self.siblings if self.node.capacity[name]]

    @cached_property
    def succeeded(self) -> bool:
        """Whether another resource of the plugin grew as this one fell, as when MIG is switched on."""
        lost = fall(self.history, "allocatable")
        if lost is None:
            return False
        before = max(self.history[0].at, lost[1] - 60)
        for sibling in self.live_siblings:
            history = self.node_facts.histories[sibling]
            if history[-1].capacity > next((each.capacity for each in reversed(history) if each.at <= before), 0):
                return True
        return False

    @property
    def drop(self) -> tuple[int, float] | None:
        """The earlier capacity and the time of its fall, unless another resource took over the devices."""
        lost = fall(self.history, "capacity")
        return None if lost and self.succeeded else lost

    @property
    def outlived_kubelet(self) -> bool:
        """Whether the kubelet restarted after the plugin started. A restarting kubelet deletes the plugin's socket."""
        start = self.node_facts.kubelet_start
        return start is not None and 0 < self.started < start.at

    @cached_property
    def metrics(self) -> KubeletReport | None:
        """The kubelet's registration counters, unless a restart or a change of counts has outdated them."""
        report, start = self.node_facts.kubelet_report, self.node_facts.kubelet_start
        if report is None:
            return None
        settled = max(self.started, start.at if start else 0) + REGISTRATION_TIME
        return report if report.at >= max(settled, self.history[-1].at if self.history else 0) else None

    @cached_property
    def log(self) -> LogExcerpt | None:
        return log_of(self.state, self.pod) if self.pod else None

    @cached_property
    def log_lines(self) -> Sequence[str]:
        """The lines of the plugin's current run, without the lines that are only about its other resources."""
        if self.log is None:
            return ()
        log = self.log.of(self.container)
        lines = current_run(log.current if self.started else log.previous + log.current, self.family)
        return [
            line
            for line in lines
            if _names(line, self.resource) or not any(_names(line, each) for each in self.siblings)
        ]

    @cached_property
    def signs(self) -> list[tuple[LogSign, str]]:
        """Each known error in the plugin's log with its last line, the most telling error first."""
        return signed_lines(
            self.log_lines,
            # A long life leaves all sorts of errors in a log, and a kubelet restart explains more than those do.
            tuple(profile for profile in self.family if not (profile.general and self.outlived_kubelet)),
            lambda sign, line: self.is_unnamed or not sign.names_resource or _names(line, self.resource),
        )

    @property
    def complaint(self) -> str:
        """An error in the plugin's log that no profile knows, or "" after a kubelet restart, which explains more."""
        return "" if self.outlived_kubelet else complaint(self.log_lines)

    @property
    def config_changes(self) -> list[ConfigChange]:
        return (
            list(config_changes(self.state, self.plugin, self.node))
            if self.plugin and self.plugin.access.config_maps
            else []
        )

    @property
    def configured_names(self) -> list[str]:
        return self.node_facts.configured.get(self.plugin, []) if self.plugin else []

    @property
    def last_scan(self) -> float:
        """When the plugin last read its configuration: as it started, or on a signal since."""
        if not self.started:
            return 0
        signalled = self.state.seen.rescans.get(self.node.name, 0) if self.own_profile.rescan.method == "signal" else 0
        begins = self.own_profile.run_begins
        logged = [
            time_of(line, self.log.at) for line in self.log_lines[:1] if self.log and begins and re.search(begins, line)
        ]
        return max(self.started, signalled, *logged)

    def pod_evidence(self) -> list[Evidence]:
        if not (self.pod and self.health):
            return []
        main = main_container(self.pod)
        restarts = f", restarts: {main.restarts}" if main else ""
        return [Evidence("pods", self.health.since, f"{self.pod.key} is {self.health.label}{restarts}.")]


def _names(line: str, resource: str) -> bool:
    return mentions(line, resource.rpartition("/")[2])
