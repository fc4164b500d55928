"""Objects from a real 1.34 cluster during staged incidents, and the ways in which tools save them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from console.config import load_profiles
from console.report.check import check_json
from console.sources.dump import read_dump
from console.text.phrases import timestamp

Json = dict[str, Any]

CAPTURES = Path(__file__).parents[2] / "fixtures" / "captures"
KVM, GPU, VF = "devices.kubevirt.io/kvm", "nvidia.com/gpu", "intel.com/sriov_netdevice"
CLUSTER_INFO = ("Event", "Service", "DaemonSet", "Deployment", "Pod")


def capture(name: str) -> list[Json]:
    return json.loads((CAPTURES / name / "objects.json").read_text())["items"]


def of_kind(objects: list[Json], *kinds: str, namespace: str | None = None) -> list[Json]:
    chosen = [each for each in objects if each["kind"] in kinds]
    return [each for each in chosen if namespace in (None, each["metadata"].get("namespace"))]


def without(objects: list[Json], *kinds: str) -> list[Json]:
    return [each for each in objects if each["kind"] not in kinds]


def named(objects: list[Json], kind: str, start: str) -> Json:
    return next(each for each in of_kind(objects, kind) if each["metadata"]["name"].startswith(start))


def listed(objects: list[Json]) -> Json:
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


def as_json(objects: list[Json]) -> str:
    return json.dumps(listed(objects), indent=4) + "\n"


def as_yaml(objects: list[Json]) -> str:
    return yaml.dump(listed(objects), Dumper=yaml.CSafeDumper)


def as_kyaml(objects: list[Json]) -> str:
    return f"---\n{_flow(listed(objects))}\n"


def _flow(value: object, indent: str = "") -> str:
    if isinstance(value, dict) and value:
        keys = (key if key.isalpha() else json.dumps(key) for key in value)
        pairs = zip(keys, (_flow(each, f"{indent}  ") for each in value.values()), strict=True)
        return "{\n" + "".join(f"{indent}  {key}: {text},\n" for key, text in pairs) + indent + "}"
    if isinstance(value, list):
        return f"[{', '.join(_flow(each, indent) for each in value)}]"
    return json.dumps(value, ensure_ascii=False)


def typed_list(kind: str, objects: list[Json]) -> Json:
    """As the server sends it: the items do not say what they are."""
    version = "apps/v1" if kind in ("DaemonSet", "Deployment") else "v1"
    items = [{key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in objects]
    return {"kind": f"{kind}List", "apiVersion": version, "metadata": {}, "items": items}


def cluster_info(objects: list[Json], *namespaces: str) -> dict[str, str]:
    files = {"nodes.json": typed_list("Node", of_kind(objects, "Node"))}
    for namespace in namespaces:
        for kind in CLUSTER_INFO:
            files[f"{namespace}/{kind.lower()}s.json"] = typed_list(kind, of_kind(objects, kind, namespace=namespace))
    return {name: json.dumps(document, indent=4) + "\n" for name, document in files.items()}


def write(folder: Path, files: dict[str, str | bytes]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def checked(path: Path, at: float | None = None, selector: str = "") -> Json:
    """What `check -o json` prints, without the dump's name."""
    return {**check_json(read_dump(path, load_profiles(), at, selector)), "context": ""}


def alarms(result: Json) -> list[str]:
    return sorted(finding["code"] for finding in result["findings"] if finding["severity"] != "info")


def finding(result: Json, code: str) -> Json:
    return next(each for each in result["findings"] if each["code"] == code)


def device(result: Json, resource: str) -> Json:
    return next(row for row in result["devices"] if row["resource"] == resource)


def source(result: Json, name: str) -> Json:
    return next(each for each in result["sources"] if each["name"] == name)


def elections(result: Json) -> dict[str, str]:
    return {row["name"]: row["state"] for row in result["elections"]}


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def shifted(time: str, by: float) -> str:
    return timestamp(seconds(time) + by)
