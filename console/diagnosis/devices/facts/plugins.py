"""Telling plugins from other pods, and which of them serves a resource."""

import re
from functools import lru_cache
from itertools import chain

from msgspec import Struct

from console.model.workloads import DaemonSet, HostAccess, Pod
from console.profiles import NO_PROFILE, DraDriver, Profile, Profiles, like, selected

_FILLER = frozenset(["com", "io", "org", "k8s", "kube", "device", "devices", "plugin", "daemonset", "sock", "driver"])
_DRA_NAME = re.compile(r"\bdra\b|kubelet-?plugin|resource-driver")
# How strong a plugin's claim to a resource is. Words that their names share count for a few points each.
_BY_NAME, _BY_PREFIX, _BY_PROFILE = 200, 150, 100


class Plugin(Struct, frozen=True, cache_hash=True):
    """A device plugin or DRA driver as one workload, across all the nodes on which it runs."""

    namespace: str
    name: str
    profile: Profile
    access: HostAccess
    dra: bool

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def mounts(self, directory: str) -> bool:
        return any(path.endswith(f"/{directory}") for path in self.access.paths)


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower())) - _FILLER


def likeness(resource: str, name: str) -> int:
    """Scores the words that a resource and a name share. Words after the slash count double, and the domain's once."""
    domain, _, short = resource.rpartition("/")
    return 2 * len(words(short) & words(name)) + len(words(domain) & words(name))


@lru_cache(maxsize=4096)
def _identify(profiles: Profiles, namespace: str, name: str, access: HostAccess) -> Plugin | None:
    labels = dict(access.labels)
    by_label = (profile for profile in profiles if selected(labels, profile.pod_labels))
    by_name = (profile for profile in profiles if like(name, profile.workloads))
    by_image = (profile for profile in profiles if like(access.image, profile.images))
    profile = next(chain(by_label, by_name, by_image), NO_PROFILE)
    plugin = Plugin(namespace, name, profile, access, dra=False)
    if any(like(name, each.ignored_workloads) for each in profiles):
        return None
    if plugin.mounts("device-plugins"):
        return plugin
    # CSI drivers and network agents mount the other directories too, so those need a second sign.
    known = profile is not NO_PROFILE or "device-plugin" in name
    if plugin.mounts("plugins_registry") and (
        _DRA_NAME.search(name) or dra_drivers_of(profiles, name) or (plugin.mounts("cdi") and not known)
    ):
        return Plugin(namespace, name, NO_PROFILE, access, dra=True)
    return plugin if known and (plugin.mounts("plugins_registry") or plugin.mounts("kubelet")) else None


def dra_drivers_of(profiles: Profiles, workload: str) -> list[str]:
    """Returns the DRA drivers that the profiles say this workload serves."""
    return [each.driver for profile in profiles for each in profile.dra if like(workload, each.workloads)]


@lru_cache(maxsize=256)
def dra_driver(profiles: Profiles, name: str) -> tuple[Profile, DraDriver]:
    known = ((profile, each) for profile in profiles for each in profile.dra if each.driver == name)
    return next(known, (NO_PROFILE, DraDriver(name)))


def plugin_of(profiles: Profiles, workload: Pod | DaemonSet) -> Plugin | None:
    name = workload.workload if isinstance(workload, Pod) else workload.name
    return _identify(profiles, workload.namespace, name, workload.host) if workload.host else None


@lru_cache(maxsize=4096)
def profile_for(profiles: Profiles, resource: str) -> Profile:
    """Returns the profile that matches a resource's name, for a resource whose plugin is not known."""
    return next((profile for profile in profiles if like(resource, profile.resources + profile.unserved)), NO_PROFILE)


def _claim(profiles: Profiles, plugin: Plugin, resource: str) -> int:
    profile = plugin.profile
    if resource in plugin.access.mentions or (plugin.dra and resource in dra_drivers_of(profiles, plugin.name)):
        return _BY_NAME
    if resource.partition("/")[0] == plugin.access.prefix and not any(
        like(resource, each.resources) for each in profiles if not each.any_resource
    ):
        return _BY_PREFIX
    if profile.one_per_domain and resource.partition(".")[0] not in words(plugin.name):
        return 0
    if like(resource, profile.resources):
        return _BY_PROFILE + likeness(resource, plugin.name)
    if profile is NO_PROFILE or profile.any_resource:
        return likeness(resource, f"{plugin.name} {plugin.access.image.rpartition('/')[2].partition(':')[0]}")
    return 0


def is_made_for(profiles: Profiles, plugin: Plugin, resource: str) -> bool:
    """Whether the plugin's arguments or profile show that it serves the resource, under any configuration."""
    if plugin.dra or plugin.profile.any_resource or like(resource, plugin.profile.unserved):
        return False
    return _claim(profiles, plugin, resource) >= _BY_PROFILE


@lru_cache(maxsize=4096)
def assign(
    profiles: Profiles, listed: tuple[str, ...], running: tuple[Plugin, ...], absent: tuple[tuple[Plugin, bool], ...]
) -> dict[str, tuple[Plugin, ...]]:
    """The plugin of each resource: several where that is ambiguous, and none where there is no sign of one.

    `running` have a pod on the node. Each of the `absent` comes with whether it should have one.
    """
    resources = [name for name in listed if not like(name, profile_for(profiles, name).unserved)]
    due = [plugin for plugin, wanted in absent if wanted]
    elsewhere = [plugin for plugin, wanted in absent if not wanted]
    served = {resource: _strongest_claims(profiles, resource, running, due, elsewhere) for resource in resources}

    busy = set[Plugin]().union(*served.values())
    idle = [plugin for plugin in (*running, *due) if plugin not in busy]
    spare = tuple(plugin for plugin in idle if plugin in running and plugin.profile.any_resource)
    if len(spare) == 1:
        served |= {resource: spare for resource in resources if _is_weakly_claimed(profiles, resource, served)}
    for resource in resources:
        served[resource] = served[resource] or _by_elimination(profiles, resource, served, idle, running)
    return dict.fromkeys(listed, ()) | served


def _strongest_claims(
    profiles: Profiles, resource: str, running: tuple[Plugin, ...], due: list[Plugin], elsewhere: list[Plugin]
) -> tuple[Plugin, ...]:
    ranks = {
        plugin: (plugin not in elsewhere, claim >= _BY_PROFILE, plugin in running, claim)
        for plugin in (*running, *due, *elsewhere)
        if (claim := _claim(profiles, plugin, resource))
    }
    return tuple(plugin for plugin, rank in ranks.items() if rank == max(ranks.values()))


def _is_weakly_claimed(profiles: Profiles, resource: str, served: dict[str, tuple[Plugin, ...]]) -> bool:
    """Whether a configurable plugin with resources of its own got this resource only by a shared word."""
    match served[resource]:
        case (plugin,) if plugin.profile.any_resource and _claim(profiles, plugin, resource) < _BY_PROFILE:
            return any(like(other, plugin.profile.resources) for other in served)
    return False


def _by_elimination(
    profiles: Profiles,
    resource: str,
    served: dict[str, tuple[Plugin, ...]],
    idle: list[Plugin],
    running: tuple[Plugin, ...],
) -> tuple[Plugin, ...]:
    """The likeliest of the plugins that could be serving a resource which none has claimed."""
    if unknown := tuple(plugin for plugin in idle if plugin.profile is NO_PROFILE):
        return unknown
    domain = f"{resource.partition('/')[0]}/"
    kin = [plugin for other, plugins in served.items() if other.startswith(domain) for plugin in plugins]
    # Nobody configures another plugin to use a name such as nvidia.com/gpu.
    if profile_for(profiles, resource) is not NO_PROFILE:
        return tuple(plugin for plugin in kin[:1] if plugin.profile is NO_PROFILE)
    # A hardware vendor's name is not one that somebody patched in by hand, so some plugin must be behind it.
    from_vendor = any(pattern.startswith(domain) for profile in profiles for pattern in profile.resources)
    return tuple(_configurable(idle, kin, running if from_vendor else ()))


def _configurable(idle: list[Plugin], kin: list[Plugin], running: tuple[Plugin, ...]) -> list[Plugin]:
    """Returns the plugins that could have been configured to use any resource name, the likeliest kind only."""
    able = [plugin for plugin in running if plugin.profile.any_resource]
    return (
        [plugin for plugin in idle if plugin.profile.any_resource and not plugin.profile.always]
        or [plugin for plugin in kin if plugin.profile is NO_PROFILE or plugin.profile.any_resource][:1]
        or [plugin for plugin in able if not plugin.profile.always]
        or able
    )
