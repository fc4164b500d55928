"""Reading the metrics pages of dcgm-exporter and of AMD's exporter."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from console.model.hardware import ExporterReport, Reading

_DCGM = (
    "DCGM_FI_DEV_GPU_TEMP",
    "DCGM_FI_DEV_GPU_UTIL",
    "DCGM_FI_DEV_XID_ERRORS",
    "DCGM_FI_DEV_ROW_REMAP_FAILURE",
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL",
    "DCGM_EXP_XID_ERRORS_COUNT",
    "DCGM_EXP_GPU_HEALTH_STATUS",
)
# Their prefix can be configured.
_AMD = ("gpu_health", "gpu_ecc_uncorrect_total", "gpu_junction_temperature", "gpu_edge_temperature")
_DCGM_FAILS = 20


class _Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def is_exporters(text: str) -> bool:
    return any(f"{name}{{" in text for name in (*_DCGM, *_AMD))


def exporter_report(node: str, at: float, text: str) -> ExporterReport:
    by_device = defaultdict[str, list[_Sample]](list)
    for sample in _samples(text):
        # Under MIG the figures of a whole GPU are repeated for each instance, so they are never summed.
        by_device[sample.labels.get("gpu") or sample.labels.get("gpu_id", "")].append(sample)
    readings = tuple(
        _reading(index, by_device[index]) for index in sorted(by_device, key=lambda each: (len(each), each)) if index
    )
    return ExporterReport(at, readings, "" if readings else "its page has no series about a GPU", name=node)


def _samples(text: str) -> list[_Sample]:
    from prometheus_client.parser import text_string_to_metric_families  # kept out of start-up

    found = []
    for line in text.splitlines():
        name = next((each for each in (*_DCGM, *_AMD) if line.partition("{")[0].endswith(each)), "")
        try:
            samples = [each for family in text_string_to_metric_families(line * bool(name)) for each in family.samples]
        except ValueError:
            continue
        for each in (each for each in samples if math.isfinite(each.value)):
            found.append(_Sample(name, {key.lower(): value[:200] for key, value in each.labels.items()}, each.value))
    return found


def _reading(index: str, samples: Sequence[_Sample]) -> Reading:
    def label(*names: str) -> str:
        return next((value for each in samples for name in names if (value := each.labels.get(name))), "")

    def figure(*names: str) -> int | None:
        return max((int(each.value) for each in samples if each.name in names), default=None)

    recent = (each.labels.get("xid", "") for each in samples if each.name == "DCGM_EXP_XID_ERRORS_COUNT" and each.value)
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
        driver=label("dcgm_fi_driver_version", "driver_version"),
        temperature=figure("DCGM_FI_DEV_GPU_TEMP", "gpu_junction_temperature", "gpu_edge_temperature"),
        last_xid=figure("DCGM_FI_DEV_XID_ERRORS"),
        recent_xids=tuple(sorted({int(xid) for xid in recent if xid.isdecimal()} - {0})),
        memory_errors=figure("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "gpu_ecc_uncorrect_total"),
        alarms=tuple(dict.fromkeys(filter(None, map(_alarm, samples)))),
        holders=tuple(dict.fromkeys(f"{namespace}/{pod}" for namespace, pod in pods if namespace and pod)),
    )


def _alarm(sample: _Sample) -> str:
    match sample.name:
        case "DCGM_FI_DEV_ROW_REMAP_FAILURE" | "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL" if sample.value:
            return sample.name
        case "DCGM_EXP_GPU_HEALTH_STATUS" if sample.value >= _DCGM_FAILS:
            return sample.labels.get("health_error_code") or sample.name
        case "gpu_health" if not sample.value:
            return "gpu_health=0"
    return ""
