"""Reading the kubelet's metrics page for its start time and its plugin registrations."""

from console.model.inspections import KubeletReport

_STARTED = "process_start_time_seconds"
_REGISTRATIONS = "kubelet_device_plugin_registration_total"
_REGISTRY = "plugin_manager_total_plugins"


def kubelet_report(node: str, at: float, text: str) -> KubeletReport:
    from prometheus_client.parser import text_string_to_metric_families  # kept out of start-up

    # The page has thousands of lines, and the parser is slow.
    wanted = "\n".join(line for line in text.splitlines() if line.startswith((_STARTED, _REGISTRATIONS, _REGISTRY)))
    try:
        samples = [sample for family in text_string_to_metric_families(wanted) for sample in family.samples]
    except ValueError:
        samples = []
    started = next((sample.value for sample in samples if sample.name == _STARTED), 0)
    if not 0 < started < at + 86400:
        # Without this series it is some other page, on which an absent counter proves nothing.
        return KubeletReport(name=node, at=at, error="the answer is not a kubelet's metrics")
    return KubeletReport(
        name=node,
        at=at,
        started=started,
        registered=tuple(
            sample.labels.get("resource_name", "")
            for sample in samples
            if sample.name == _REGISTRATIONS and sample.value
        ),
        registry_sockets=tuple(
            sample.labels.get("socket_path", "")
            for sample in samples
            if sample.name == _REGISTRY and sample.labels.get("state") == "actual_state_of_world" and sample.value
        ),
    )
