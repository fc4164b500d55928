"""A plugin's ConfigMap, of whose text only the resource names and a digest are kept."""

import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from console.model.inspections import ConfigEntry, PluginConfig
from console.sources.wire.locks import WireConfigMap
from console.sources.wire.meta import Labels, seconds

_NAME = re.compile(r"(?:[a-z0-9.-]{1,253}/)?[\w.-]{1,63}")


class WirePluginConfig(WireConfigMap, frozen=True):
    data: Labels = None

    def config(self, earlier: PluginConfig | None = None) -> PluginConfig:
        """Returns what the ConfigMap configures. With an `earlier` reading, the changed keys are known for certain."""
        changed, entries = self.record().changed, {}
        for key, text in (self.data or {}).items():
            entry = self._entry(key, text)
            if earlier and not earlier.error:
                known = earlier.entries.get(key)
                is_same = known is not None and known.digest == entry.digest
                entry = known if known and is_same else ConfigEntry(entry.resources, entry.digest, changed)
            entries[key] = entry
        return PluginConfig(changed, entries, **self.metadata.identity)

    def _entry(self, key: str, text: str) -> ConfigEntry:
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
        entry = ConfigEntry(_resources_in(text), digest, self.record().changed)
        for write in self.metadata.data_writes():
            if key in (fields := write.fields_v1).keys:
                labelled, several = fields.metadata.labels is not None, len(fields.keys) > 1
                entry = replace(entry, changed=seconds(write.time), with_labels=labelled, with_other_keys=several)
        return entry


def _resources_in(text: str) -> tuple[str, ...]:
    try:
        return tuple(name for name in _pools(msgspec.json.decode(text)) if _NAME.fullmatch(name))
    except (msgspec.DecodeError, RecursionError):
        return ()


def _pools(value: object) -> Iterator[str]:
    """Yields the resource names in a configuration of the form that the SR-IOV and RDMA plugins share."""
    if isinstance(value, dict) and isinstance(name := value.get("resourceName"), str):
        yield f"{prefix}/{name}" if (prefix := value.get("resourcePrefix")) else name
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _pools(each)
