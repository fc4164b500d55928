"""The layouts of vendors' and distributions' support bundles."""

import copy
import gzip
import json
from pathlib import Path

import pytest
import yaml

from console.config import load_profiles
from console.sources.dump.load import Dump
from console.sources.kinds import PODS
from tests.sources.dump.describing import describe_daemonset, describe_nodes, describe_pod
from tests.sources.dump.saved import (
    GPU,
    Json,
    alarms,
    as_json,
    as_yaml,
    capture,
    checked,
    device,
    finding,
    named,
    of_kind,
    seconds,
    shifted,
    source,
    typed_list,
    write,
)

OBJECTS, TAKEN = capture("plugin-crashing-6min"), "2026-12-25T03:46:25Z"
AT = seconds(TAKEN)
PLUGIN = named(OBJECTS, "Pod", "nvidia")
POD, CONTAINER = PLUGIN["metadata"]["name"], PLUGIN["spec"]["containers"][0]["name"]
LAST_WORDS = "Error: could not load NVML library"


def nvidia_bundle(objects: list[Json]) -> dict[str, str | bytes]:
    pods, daemonsets = (of_kind(objects, kind, namespace="kube-system") for kind in ("Pod", "DaemonSet"))
    return {
        "gpu_nodes.descr": describe_nodes(objects, AT),
        "gpu_nodes.status": "NAME STATUS\nreal-1 Ready\n",
        "gpu_operand_pods.yaml": as_yaml(pods),
        "gpu_operand_ds.yaml": as_yaml(daemonsets),
        "cluster_policy.missing": "",
        f"gpu_operand_pod_{POD}.previous.log": "",
        "nvidia-bug-report_real-1.log.gz": gzip.compress(b"kind: [")[:-4],
        **{f"gpu_operand_pod_{each['metadata']['name']}.descr": describe_pod(each, objects, AT) for each in pods},
        **{f"ds_{each['metadata']['name']}.descr": describe_daemonset(each, objects, AT) for each in daemonsets},
    }


def event(about: Json, reason: str, message: str) -> Json:
    subject = {"kind": about["kind"], "name": about["metadata"]["name"]}
    fields = {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": shifted(TAKEN, -20)}
    return {"kind": "Event", "metadata": {}, "involvedObject": subject, **fields}


@pytest.mark.parametrize(
    "log",
    [
        f"{LAST_WORDS}\nRequest log error: the container is waiting to start\n",
        f"[pod/{POD}/{CONTAINER}] {LAST_WORDS}\n[pod/{POD}/sidecar] Error: not its own\n",
        f'[pod/{POD}/init] {{"kind": "Pod"\n[pod/{POD}/{CONTAINER}] 2026-12-25T03:45:54.000000001Z {LAST_WORDS}\n',
    ],
    ids=["plain", "prefixed", "with times"],
)
def test_nvidias_must_gather(log: str, tmp_path: Path) -> None:
    result = checked(write(tmp_path, {**nvidia_bundle(OBJECTS), f"gpu_operand_pod_{POD}.log": log}))
    assert (alarms(result), result["warnings"]) == (["plugin-down", "plugin-not-registered"], [])
    assert finding(result, "plugin-down")["cause"]["text"] == LAST_WORDS
    assert device(result, GPU)["inUse"] is None


def test_a_log_beside_one_pods_file_is_that_pods(tmp_path: Path) -> None:
    write(tmp_path, {"gpu_operator_pod.yaml": yaml.safe_dump(PLUGIN), "gpu_operator_pod.previous.log": LAST_WORDS})
    excerpt = Dump(tmp_path, load_profiles()).logs.excerpt(load_profiles(), PODS.read(json.dumps(PLUGIN).encode()), AT)
    assert excerpt.previous == (LAST_WORDS,)


def test_a_pod_that_never_started_is_explained_by_its_description(tmp_path: Path) -> None:
    objects = capture("plugin-crashing-6min")
    pod = named(objects, "Pod", "nvidia")
    waiting = {"name": CONTAINER, "state": {"waiting": {"reason": "ContainerCreating"}}}
    pod["status"] = {"phase": "Pending", "containerStatuses": [waiting]}
    objects.append(event(pod, "FailedCreatePodSandBox", 'no runtime for "nvidia" is configured'))
    result = checked(write(tmp_path, nvidia_bundle(objects)))
    assert "no runtime for" in finding(result, "plugin-down")["cause"]["text"]


def test_a_refused_pod_is_explained_by_its_daemonsets_description(tmp_path: Path) -> None:
    objects = [each for each in OBJECTS if each is not PLUGIN]
    objects.append(event(named(objects, "DaemonSet", "nvidia"), "FailedCreate", "Error creating: exceeded quota"))
    assert "exceeded quota" in json.dumps(finding(checked(write(tmp_path, nvidia_bundle(objects))), "plugin-missing"))


def test_a_node_without_its_labels_has_those_that_its_daemonsets_need(tmp_path: Path) -> None:
    objects = [copy.deepcopy(named(OBJECTS, kind, "nvidia")) for kind in ("Pod", "DaemonSet")]
    objects[1]["spec"]["template"]["spec"]["nodeSelector"] = {"nvidia.com/gpu.present": "true"}
    write(tmp_path, {"all.json": as_json(objects), "node": f"Name: real-1\nCapacity:\n  {GPU}: 0\n"})
    result = checked(tmp_path, AT, selector="nvidia.com/gpu.present=true")
    assert alarms(result) == ["plugin-down"]
    assert "only a part of the description of real-1" in result["warnings"][0]


def test_a_failing_plugin_on_a_node_that_was_not_described_is_said(tmp_path: Path) -> None:
    [warning] = checked(write(tmp_path, {**nvidia_bundle(OBJECTS), "gpu_nodes.descr": ""}))["warnings"]
    assert "lacks real-1" in warning
    assert POD in warning


def without_kind(each: Json) -> str:
    return json.dumps({key: value for key, value in each.items() if key not in ("kind", "apiVersion")})


def test_an_insights_archive_has_every_node_and_only_some_pods(tmp_path: Path) -> None:
    [node] = of_kind(capture("plugin-crashing-6min"), "Node")
    node["metadata"]["labels"]["nvidia.com/gpu.present"] = "true"
    files = {
        "config/node/real-1.json": without_kind(node),
        f"config/pod/kube-system/{POD}.json": without_kind(PLUGIN),
        f"config/pod/kube-system/logs/{POD}/{CONTAINER}_previous.log": LAST_WORDS,
        "config/secrets/openshift-config/support/data.json": '{"metadata": ',
        "config/network.json": '{"metadata": {"name": "cluster"}, "spec": []}',
        "events/kube-system.json": '{"items": [{"namespace": "kube-system", "reason": "BackOff"}]}',
    }
    result = checked(write(tmp_path, files))
    assert (alarms(result), result["warnings"]) == (["plugin-down"], [])
    assert finding(result, "plugin-down")["cause"]["text"] == LAST_WORDS
    assert source(result, "pods")["state"] == "not-collected"


def test_an_insights_archive_names_its_webhooks_and_definitions_by_folder(tmp_path: Path) -> None:
    objects = capture("teardown-deadlock")
    folders = {
        "CustomResourceDefinition": "crd",
        "MutatingWebhookConfiguration": "mutatingwebhookconfigurations",
        "ValidatingWebhookConfiguration": "validatingwebhookconfigurations",
    }
    files = {
        f"config/{folders[each['kind']]}/{each['metadata']['name']}.json": without_kind(each)
        for each in of_kind(objects, *folders)
    }
    files["rest.json"] = as_json([each for each in objects if each["kind"] not in folders])
    whole = checked(write(tmp_path / "whole", {"all.json": as_json(objects)}))
    assert checked(write(tmp_path / "insights", files))["findings"] == whole["findings"]


def test_a_troubleshoot_bundle_has_a_list_for_each_namespace(tmp_path: Path) -> None:
    files = {"cluster-resources/nodes.json": json.dumps(typed_list("Node", of_kind(OBJECTS, "Node")))}
    for namespace in ("default", "kube-system", "kube-public", "kube-node-lease"):
        pods = typed_list("Pod", of_kind(OBJECTS, "Pod", namespace=namespace))
        files[f"cluster-resources/pods/{namespace}.json"] = json.dumps(pods)
    files[f"cluster-resources/pods/logs/kube-system/{POD}/{CONTAINER}-previous.log"] = LAST_WORDS
    result = checked(write(tmp_path, files))
    assert (device(result, GPU)["inUse"], finding(result, "plugin-down")["cause"]["text"]) == (2, LAST_WORDS)


def test_controller_revisions_show_a_rollout_as_a_change(tmp_path: Path) -> None:
    objects = capture("plugin-crashing")
    daemonset = named(objects, "DaemonSet", "virt-handler")
    daemonset["metadata"]["generation"] = daemonset["status"]["observedGeneration"] = 2
    began = finding(checked(write(tmp_path, {"all.json": as_json(objects)})), "plugin-not-registered")["since"]
    owner = {"kind": "DaemonSet", "name": daemonset["metadata"]["name"], "uid": daemonset["metadata"]["uid"]}
    for pod in of_kind(objects, "Pod"):
        if pod["metadata"]["name"].startswith("virt-handler"):
            pod["metadata"]["creationTimestamp"] = shifted(began, -50)
    (tmp_path / "all.json").write_text(as_json(objects))
    revisions = []
    for number, ago in ((1, 86400), (2, 60)):
        spec = copy.deepcopy(daemonset["spec"])
        if number == 1:
            spec["template"]["spec"]["containers"][0]["image"] = "plugin:old"
        metadata = {"name": f"r{number}", "namespace": "kube-system", "creationTimestamp": shifted(began, -ago)}
        revision = {"metadata": {**metadata, "ownerReferences": [owner]}, "revision": number, "data": {"spec": spec}}
        revisions.append({"apiVersion": "apps/v1", "kind": "ControllerRevision", **revision})
    revisions.append({**revisions[0], "metadata": {"name": "vm", "namespace": "kube-system"}, "data": "anything"})
    result = checked(write(tmp_path, {"revisions.yaml": as_yaml(revisions)}))
    changes = json.dumps(finding(result, "plugin-not-registered")["changes"])
    assert "was rolled out from plugin:old" in changes
    assert "--to-revision=1" in changes
    assert result["warnings"] == []
