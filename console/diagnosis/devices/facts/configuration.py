"""A plugin's own configuration: which resources it names for a node, and when that last changed."""

from collections.abc import Iterator
from typing import NamedTuple

from console.diagnosis.conclusions import Question
from console.diagnosis.devices.facts.plugins import Plugin, plugin_of
from console.model.inspections import ConfigEntry, PluginConfig
from console.model.locks import ConfigMap
from console.model.nodes import Node
from console.profiles import Profiles, like
from console.state.cluster import State


class ConfigChange(NamedTuple):
    config_map: str
    at: float
    sure: bool
    """Whether this node's configuration surely changed. Otherwise only a label, or another node's key, may have."""


def config_questions(state: State, profiles: Profiles) -> Iterator[Question]:
    """Asks for each plugin ConfigMap that has changed since it was last read, once for all the nodes that use it."""
    for daemonset in state.host_daemonsets[None]:
        plugin = plugin_of(profiles, daemonset)
        for key in _keys(plugin) if plugin and daemonset.desired else ():
            watched, read = state.get(ConfigMap, key), state.get(PluginConfig, key)
            if watched and state.plugin_config_maps[key] and (read is None or read.changed < watched.changed):
                yield Question("config", key, key)


def configured_names(state: State, plugin: Plugin, node: Node) -> list[str]:
    """Returns the resource names in the plugin's configuration for this node. A name may lack its domain."""
    configs = filter(None, (state.get(PluginConfig, key) for key in _keys(plugin)))
    names = [name for config in configs for entry in _entries(config, plugin, node) for name in entry.resources]
    prefix = plugin.access.prefix
    return [f"{prefix}/{name}" if prefix and "/" not in name else name for name in names]


def is_named(resource: str, names: list[str]) -> bool:
    return resource in names or resource.rpartition("/")[2] in names


def config_changes(state: State, plugin: Plugin, node: Node) -> Iterator[ConfigChange]:
    """Yields the last change of each of the plugin's ConfigMaps, unless an operator applies its changes."""
    for key in _keys(plugin):
        watched, read = state.get(ConfigMap, key), state.get(PluginConfig, key)
        if watched is None or like(watched.name, plugin.profile.managed_config):
            continue
        if read is None or read.error:
            yield ConfigChange(key, watched.changed, not watched.doubtful)
        elif entries := _entries(read, plugin, node):
            last = max(entries, key=lambda entry: entry.changed)
            maybe_others = last.with_other_keys and len(entries) < len(read.entries)
            yield ConfigChange(key, last.changed, not (last.with_labels or maybe_others))


def _keys(plugin: Plugin) -> list[str]:
    return [f"{plugin.namespace}/{name}" for name in plugin.access.config_maps]


def _entries(config: PluginConfig, plugin: Plugin, node: Node) -> list[ConfigEntry]:
    label = plugin.profile.config_label
    chosen = node.labels.get(label, "default") if label else node.name
    if chosen in config.entries:
        return [config.entries[chosen]]
    # An operator's ConfigMap has a key for each node, and the others are not this node's.
    return [] if like(config.name, plugin.profile.managed_config) else list(config.entries.values())
