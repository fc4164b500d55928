"""The facts about one node that its resources' rules share: its plugins, its kubelet and what a probe saw."""

from functools import cached_property

from msgspec.structs import replace

from console.diagnosis.devices.facts.configuration import configured_names, is_named
from console.diagnosis.devices.facts.labels import hardware_of
from console.diagnosis.devices.facts.marks import Mark, marks_on
from console.diagnosis.devices.facts.nearby import Nearby
from console.diagnosis.devices.facts.node_time import NodeTime
from console.diagnosis.devices.facts.plugins import (
    Plugin,
    assign,
    dra_driver,
    dra_drivers_of,
    is_made_for,
    plugin_of,
    profile_for,
)
from console.diagnosis.devices.facts.sockets import Sighting, has_socket, match_sockets
from console.diagnosis.health.pods import is_steady
from console.diagnosis.now import Now
from console.model.findings import Evidence
from console.model.inspections import KubeletReport, ProbeReport
from console.model.nodes import DeviceClass, Node, NodeClock, SriovNodeState
from console.model.workloads import DaemonSet, Pod
from console.profiles import NO_PROFILE, Profile, Profiles, like, selected
from console.state.cluster import State

PROBE_SHELF_LIFE = 60


class NodeFacts:
    def __init__(self, state: State, profiles: Profiles, node: Node, now: Now) -> None:
        self._time = NodeTime(state.get(NodeClock, node.name), now)
        self.state, self.profiles, self.node, self.now = state, profiles, self._time.node(node), now
        self.pods = self._time.pods(state.pods_on[node.name])
        self.histories = state.seen.histories.get(node.name, {})
        self.sriov = state.get(SriovNodeState, node.name)

        # During a rollout there are two pods: the one that counts is the newest that is not on its way out.
        newest: dict[str, tuple[Plugin, Pod]] = {}
        for pod in sorted([pod for pod in self.pods if pod.host], key=lambda pod: (not pod.deleted, pod.created)):
            if (plugin := plugin_of(profiles, pod)) and (pod.owner_kind or not pod.finished):
                newest[plugin.key] = plugin, pod
        self.plugin_pods = dict(newest.values())

        self.absent: dict[Plugin, str] = {}
        """The plugins that have a DaemonSet and no pod here, each with the reason that keeps its pod away."""
        for daemonset in state.host_daemonsets[None]:
            if daemonset.key not in newest and (plugin := plugin_of(profiles, daemonset)):
                self.absent[plugin] = daemonset.placement.obstacle(node)

        self.hardware = hardware_of(profiles, node)
        self.configured = {
            plugin: names
            for plugin in (*self.plugin_pods, *self.absent)
            if plugin.access.config_maps and (names := configured_names(state, plugin, node))
        }
        """The resources that each plugin's configuration names for this node."""
        self.probe = self._current_probe()
        self.served_by = self.assign(sorted(node.capacity), dra=False)
        self._adopt_orphans()
        if unlisted := self._unlisted():
            self.served_by = self.assign(sorted({*node.capacity, *unlisted}), dra=False) | self.served_by
        # A plugin that has never registered has no resource to go by, and still needs a row.
        busy = set().union(*self.served_by.values())
        for plugin in (*self.plugin_pods, *filter(self._is_awaited, self.absent)):
            if not plugin.dra and plugin not in busy:
                name = next(iter(plugin.access.mentions), plugin.profile.primary) or self._wanted_of(plugin)
                self.served_by[name if name and name not in self.served_by else f"({plugin.name})"] = (plugin,)

    def assign(self, resources: list[str], *, dra: bool) -> dict[str, tuple[Plugin, ...]]:
        running = tuple([plugin for plugin in self.plugin_pods if plugin.dra == dra])
        absent = tuple([(plugin, not obstacle) for plugin, obstacle in self.absent.items() if plugin.dra == dra])
        served = dict(assign(self.profiles, tuple(resources), running, absent))
        if not dra and (self.sriov or self.configured or self.probe):
            served |= {name: (plugin,) for name in resources if (plugin := self._proven_plugin(name))}
        return served

    def _wanted_of(self, plugin: Plugin) -> str:
        """The resource that pods wait for from a plugin that has registered on no node, or "" if there is none."""
        wanted = [name for name in self.state.waiting_for.groups() if is_made_for(self.profiles, plugin, name)]
        if not wanted or any(is_made_for(self.profiles, plugin, name) for name in self.state.census.resources):
            return ""
        return min(wanted)

    def _is_awaited(self, plugin: Plugin) -> bool:
        """Whether the plugin's DaemonSet is aimed at this node, but its pod is refused or held back."""
        daemonset = self.daemonset(plugin)
        if daemonset is None or self.node.deleted or not daemonset.placement.targeted:
            return False
        if not self.absent[plugin]:
            return f"DaemonSet {plugin.key}" in self.state.events_about
        labels, profile = self.node.labels, plugin.profile
        unmet = [need.key for need in daemonset.placement.selector if not need.holds(labels)]
        is_held = bool(unmet) and all(key in labels and like(key, profile.operator_labels) for key in unmet)
        return is_held and not selected(labels, profile.paused_labels)

    def _adopt_orphans(self) -> None:
        """Gives unclaimed resources at zero to the one configurable plugin whose resources are all at zero too."""
        node = self.node
        orphans = [name for name, plugins in self.served_by.items() if not (plugins or node.allocatable.get(name))]
        down = [
            plugin
            for plugin in (self.plugin_pods if orphans else ())
            if plugin.profile.any_resource and not plugin.profile.always
            if not any(node.allocatable.get(name) for name, plugins in self.served_by.items() if plugin in plugins)
        ]
        if len(down) == 1:
            self.served_by |= {name: (down[0],) for name in orphans if profile_for(self.profiles, name) is NO_PROFILE}

    def _proven_plugin(self, resource: str) -> Plugin | None:
        """The plugin that its configuration, the SR-IOV node state or an observed socket ties to the resource."""
        in_node_state = self.sriov is not None and resource.rpartition("/")[2] in self.sriov.pools
        sockets = [each.name for each in self.probe.view.sockets] if self.probe and self.probe.view else []
        # Running plugins come first, and then those that should run.
        plugins = [*self.plugin_pods, *sorted(self.absent, key=lambda plugin: bool(self.absent[plugin]))]
        for proves in (
            lambda plugin: resource in self.configured.get(plugin, ()),
            lambda plugin: in_node_state and plugin.profile.serves_vfs,
            lambda plugin: is_named(resource, self.configured.get(plugin, [])) and self._may_name(plugin, resource),
            lambda plugin: plugin.profile.any_resource and has_socket(resource, plugin.profile, sockets),
        ):
            if found := next(filter(proves, plugins), None):
                return found
        return None

    def _may_name(self, plugin: Plugin, resource: str) -> bool:
        """Whether the plugin could own the resource. A pool called "gpu" does not make it own nvidia.com/gpu."""
        return profile_for(self.profiles, resource) in (NO_PROFILE, plugin.profile)

    def profile(self, resource: str) -> Profile:
        plugins = self.served_by.get(resource, ())
        known = len(plugins) == 1 and plugins[0].profile is not NO_PROFILE
        return plugins[0].profile if known else profile_for(self.profiles, resource)

    def daemonset(self, plugin: Plugin) -> DaemonSet | None:
        return self.state.get(DaemonSet, plugin.key)

    def _unlisted(self) -> set[str]:
        """Resources that the node should have, although its status has no key for them."""
        listed, state = self.node.capacity.keys(), self.state
        names = self._held_unlisted()
        names.update(name for name, sign in self.hardware.items() if self._lacks(name, sign.profile))
        names.update(name for name in state.peers.offered(self.node.name) - listed if self._twins_tell(name))
        for plugin in self.configured.keys() & self.plugin_pods.keys():
            wanted = state.waiting_for.groups() - state.census.resources.keys()
            names.update(name for name in wanted if is_named(name, self.configured[plugin]))
        if self.sriov:
            pools = {name.rpartition("/")[2] for name in (*listed, *names)}
            names |= {self._pool_resource(pool) for pool in self.sriov.pools if pool not in pools}
        return names - listed

    def _held_unlisted(self) -> set[str]:
        held = {name for pod in self.pods if pod.requests and pod.phase == "Running" for name in pod.requests}
        if held <= self.node.capacity.keys():
            return set()
        # Schedulers such as HAMi's invent resources that no node lists, so only a plugin's main one counts.
        return held & {plugin.profile.primary for plugin in (*self.plugin_pods, *self.absent) if not plugin.dra}

    def _lacks(self, resource: str, profile: Profile) -> bool:
        """Whether the node has the profile's hardware, and offers it under no name and through no DRA driver."""
        if resource in self.node.capacity or not profile.primary:
            return False
        if any(like(name, profile.resources) for name in self.served_by) or self.stand_ins(profile):
            return False
        has_plugin = any(plugin.profile.primary == resource for plugin in self.plugin_pods)
        return has_plugin or not (self.dra_instead_of(resource) or self.dra_is_meant_for(resource))

    def stand_ins(self, profile: Profile) -> list[str]:
        """The node's live resources that may be the profile's hardware under another name."""

        def may_be_the_same(name: str) -> bool:
            # NICs are named in a GPU vendor's domain too, by plugins that we know.
            owner = self.profile(name)
            return bool(owner is NO_PROFILE or owner is profile or owner.always or not owner.resources)

        live = (name for name, capacity in self.node.capacity.items() if capacity)
        return [name for name in live if like(name, profile.stand_ins) and may_be_the_same(name)]

    def _twins_tell(self, resource: str) -> bool:
        """Whether this node should offer a resource because similar nodes do.

        That does not follow for a count that was patched in, another mode of the same hardware, or a plugin that is
        kept off this node.
        """
        profile, plugins = profile_for(self.profiles, resource), self.assign([resource], dra=False)[resource]
        if selected(self.node.labels, profile.on_request_labels):
            return False
        if like(resource, profile.unserved) or (like(resource, profile.optional) and resource not in profile.always):
            return False
        if profile.primary and not profile.always and not self._lacks(profile.primary, profile):
            return False
        # A plugin with fixed resources passes on whatever cards were added to the machine.
        if any(plugin.profile.always and resource not in plugin.profile.always for plugin in plugins):
            return False
        if plugins:
            daemonsets = [self.daemonset(plugin) for plugin in plugins if plugin not in self.plugin_pods]
            return all(daemonset and daemonset.placement.selects(self.node) for daemonset in daemonsets)
        return bool(profile.primary) and not profile.always

    def _pool_resource(self, pool: str) -> str:
        """The full resource name of an SR-IOV pool. The node state gives no prefix, so the prefix is inferred."""
        ours = [plugin for plugin in (*self.plugin_pods, *self.absent) if plugin.profile.serves_vfs]
        named = [name for plugin in ours for name in self.configured.get(plugin, ())]
        elsewhere = sorted({*self.state.census.resources, *self.state.waiting_for.groups()})
        if known := next((name for name in (*named, *elsewhere) if name.endswith(f"/{pool}")), ""):
            return known
        prefixes = [plugin.access.prefix for plugin in ours]
        prefixes += [name.partition("/")[0] for name in self.node.capacity if self.profile(name).serves_vfs]
        return f"{next(filter(None, prefixes), 'openshift.io')}/{pool}"

    def dra_instead_of(self, resource: str) -> str:
        """Returns the DRA driver that serves the resource's devices on this node, or "" if there is none."""
        drivers = {piece.driver for piece in self.state.slices_at[self.node.name]}
        drivers.update(
            name for plugin in self.plugin_pods if plugin.dra for name in dra_drivers_of(self.profiles, plugin.name)
        )
        return next((driver for driver in sorted(drivers) if self._replaces(driver, resource)), "")

    def dra_is_meant_for(self, resource: str) -> Plugin | None:
        """The DRA driver's workload that should serve these devices but has no pod here, if no device plugin exists."""
        if any(plugin.profile.primary == resource for plugin in (*self.plugin_pods, *self.absent)):
            return None
        for plugin in self.absent:
            if plugin.dra and any(
                self._replaces(name, resource) for name in dra_drivers_of(self.profiles, plugin.name)
            ):
                return plugin
        return None

    def _replaces(self, driver: str, resource: str) -> bool:
        classes = self.state.all(DeviceClass).values()
        if any((each.extended_resource, each.driver or each.name) == (resource, driver) for each in classes):
            return True
        profile, known = dra_driver(self.profiles, driver)
        if profile is not NO_PROFILE:
            return known.replaces_plugin and like(resource, profile.resources)
        domain, _, name = resource.partition("/")
        return driver in (domain, f"{name}.{domain}")

    @cached_property
    def agents(self) -> list[Pod]:
        return self._time.pods(self.state.agents_on[self.node.name])

    @cached_property
    def failing_agents(self) -> list[Pod]:
        """The node's pods near the devices that are not well, apart from the plugins themselves."""
        plugins = self.plugin_pods.values()
        unwell = [pod for pod in self.agents if not (pod.finished or pod in plugins or is_steady(pod, self.now))]
        return list(filter(Nearby(self.state, self.profiles).has, unwell)) if unwell else []

    @cached_property
    def marks(self) -> list[Mark]:
        state, name = self.state, self.node.name
        events, operators = state.events_about[f"Node {name}"], state.statuses.of_role["operator"]
        return marks_on(self.profiles, self.node, self.sriov, state.reboot_locks[name], events, operators)

    @cached_property
    def kubelet_report(self) -> KubeletReport | None:
        report = self.state.get(KubeletReport, self.node.name)
        return report and replace(report, started=self._time.corrected(report.started))

    @cached_property
    def kubelet_start(self) -> Evidence | None:
        events = self.state.events_about[f"Node {self.node.name}"]
        # kube-proxy announces its start with the same reason.
        seen = max((each.at for each in events if (each.reason, each.component) == ("Starting", "kubelet")), default=0)
        seen, report = self._time.corrected(seen), self.kubelet_report
        if report and report.started > seen + 10:
            return Evidence("kubelet-metrics", report.started, "The kubelet started.")
        return Evidence("events", seen, "The kubelet started.") if seen else None

    def _current_probe(self) -> ProbeReport | None:
        """Returns the probe's report if the probe still runs, or ended a moment ago and nothing has changed since."""
        report = self.state.get(ProbeReport, self.node.name)
        if report is None or report.view is None or (self.kubelet_start and self.kubelet_start.at > report.at):
            return None
        unchanged = all(history[-1].at <= report.at for history in self.histories.values())
        recent = report.phase == "running" or (unchanged and self.now.before(report.at + PROBE_SHELF_LIFE))
        return report if recent else None

    @cached_property
    def sockets(self) -> dict[str, Sighting]:
        if not (self.probe and self.probe.view):
            return {}
        profiles = {name: self.profile(name) for name in self.served_by if name not in self.profile(name).unserved}
        advertised = [name for name in profiles if self.node.allocatable.get(name) and self.served_by[name]]
        sightings = match_sockets(self.probe.view.sockets, profiles, advertised)
        for name, sighting in list(sightings.items()):
            uses = ["device-plugins"]
            uses += ["plugins_registry" for plugin in self.served_by[name] if plugin.mounts("plugins_registry")]
            if sighting.socket is None and set(uses) & set(self.probe.view.unreadable):
                del sightings[name]
        return sightings
