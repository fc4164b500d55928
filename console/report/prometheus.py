"""`check -o prometheus`: the results in the text format that the node exporter's textfile collector reads."""

import time
from collections import Counter
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from console.text.phrases import clean
from console.views.as_json import Json

_COUNTS = {"expected": "expected", "capacity": "capacity", "allocatable": "allocatable", "in_use": "inUse"}


def as_prometheus(documents: Iterable[Json]) -> str:
    """Each document is a cluster's JSON result, or its `context` and `error`. What is unknown has no series."""
    registry = CollectorRegistry()

    def gauge(name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"devconsole_{name}", text, ("context", *labels), registry=registry)

    sees = gauge("could_see", "1 if the check could read all that it needs. At 0, no finding is no all-clear.")
    checked = gauge("check_timestamp_seconds", "When the check ran.")
    findings = gauge("findings", "Open findings.", "severity")
    finding = gauge("finding", "1 for each open finding.", "id", "code", "severity")
    faulty = gauge(
        "node_fault", "1 for each node that a finding at warning or above names.", "node", "code", "severity"
    )
    devices = {
        name: gauge(f"devices_{name}", f"The sum of {field} over the nodes.", "resource")
        for name, field in _COUNTS.items()
    }
    cordoned = gauge("cordoned_nodes", "Device nodes that are cordoned.")
    for document in documents:
        context = clean(document["context"])
        checked.labels(context).set(int(time.time()))
        sees.labels(context).set("error" not in document and not document["unseen"])
        if "error" in document:
            continue
        severities = Counter(each["severity"] for each in document["findings"])
        for severity in ("critical", "warning", "info"):
            if severities[severity] or not document["unseen"]:
                findings.labels(context, severity).set(severities[severity])
        for each in document["findings"]:
            finding.labels(context, clean(each["id"]), each["code"], each["severity"]).set(1)
            for node in each["nodes"] if each["severity"] != "info" else ():
                faulty.labels(context, clean(node), each["code"], each["severity"]).set(1)
        for row in document["devices"]:
            for name, field in _COUNTS.items():
                if row[field] is not None:
                    devices[name].labels(context, clean(row["resource"])).inc(row[field])
        if document["cordons"] or not document["unseen"]:
            cordoned.labels(context).set(len(document["cordons"]))
    return generate_latest(registry).decode()
