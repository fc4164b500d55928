"""Reading the metrics pages of dcgm-exporter and of AMD's exporter."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from console.model.hardware import ExporterReport, Reading
from console.profiles import Profiles, Series

_ABOUT_A_GPU = re.compile(r'^\w+\{gpu(?:_id)?="\d+"', re.MULTILINE)
_NOT_UNDERSTOOD = "its page is not understood, as no profile knows any of its series"


class _Sample(NamedTuple):
    name: str
    series: Series
    labels: dict[str, str]
    value: float


def is_exporters(profiles: Profiles, text: str) -> bool:
    """Whether the text has series about single GPUs, known or not."""
    return any(f"{name}{{" in text for name in _known(profiles)) or _ABOUT_A_GPU.search(text) is not None


def _known(profiles: Profiles) -> dict[str, Series]:
    return {name: each for profile in reversed(profiles) for each in profile.series for name in each.names}


def exporter_report(profiles: Profiles, node: str, at: float, text: str) -> ExporterReport:
    by_device = defaultdict[str, list[_Sample]](list)
    for sample in _samples(_known(profiles), text):
        # Under MIG the figures of a whole GPU are repeated for each instance, so they are never summed.
        by_device[sample.labels.get("gpu") or sample.labels.get("gpu_id", "")].append(sample)
    readings = tuple(
        _reading(index, by_device[index]) for index in sorted(by_device, key=lambda each: (len(each), each)) if index
    )
    return ExporterReport(at, readings, "" if readings else _NOT_UNDERSTOOD, name=node)


def _samples(known: Mapping[str, Series], text: str) -> list[_Sample]:
    from prometheus_client.parser import text_string_to_metric_families  # kept out of start-up

    found = []
    for line in text.splitlines():
        name = next((each for each in known if line.partition("{")[0].endswith(each)), "")
        try:
            samples = [each for family in text_string_to_metric_families(line * bool(name)) for each in family.samples]
        except ValueError:
            continue
        for each in (each for each in samples if math.isfinite(each.value)):
            found.append(
                _Sample(name, known[name], {key.lower(): value[:200] for key, value in each.labels.items()}, each.value)
            )
    return found


def _reading(index: str, samples: Sequence[_Sample]) -> Reading:
    def label(*names: str) -> str:
        return next((value for each in samples for name in names if (value := each.labels.get(name))), "")

    def figure(meaning: str) -> int | None:
        return max((int(each.value) for each in samples if each.series.means == meaning), default=None)

    recent = (each.labels.get("xid", "") for each in samples if each.series.means == "recent-xid" and each.value)
    pods = (
        (
            each.labels.get("namespace") or each.labels.get("pod_namespace"),
            each.labels.get("pod") or each.labels.get("pod_name"),
        )
        for each in samples
    )
    return Reading(
        index=index,
        uuid=label("uuid", "gpu_uuid", "serial_number"),
        pci=label("pci_bus_id"),
        model=label("modelname", "card_model"),
        driver=label("dcgm_fi_driver_version", "dcgm_fi_system_driver_version", "driver_version"),
        temperature=figure("temperature"),
        last_xid=figure("last-xid"),
        recent_xids=tuple(sorted({int(xid) for xid in recent if xid.isdecimal()} - {0})),
        memory_errors=figure("memory-errors"),
        alarms=tuple(dict.fromkeys(filter(None, map(_alarm, samples)))),
        holders=tuple(dict.fromkeys(f"{namespace}/{pod}" for namespace, pod in pods if namespace and pod)),
    )


def _alarm(sample: _Sample) -> str:
    series = sample.series
    if series.fault_from is not None and sample.value >= series.fault_from:
        return sample.labels.get("health_error_code") or sample.name
    return f"{sample.name}=0" if series.means == "is-healthy" and not sample.value else ""
