"""`kubectl describe` text gives the facts that the objects would, or says what it lacks."""

import re
import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest
from msgspec.structs import replace

from console.config import load_profiles
from console.errors import ConsoleError
from console.model.nodes import Event, Node
from console.sources.dump import read_dump
from console.text.phrases import timestamp
from tests.cluster import ControlPlane
from tests.sources.dump.describing import describe_nodes
from tests.sources.dump.saved import (
    GPU,
    KVM,
    Json,
    alarms,
    as_json,
    as_yaml,
    capture,
    checked,
    device,
    of_kind,
    seconds,
    source,
    without,
    write,
)

THEN = "2026-12-25T03:00:00Z"
NOW = seconds(THEN) + 600


def awkward_node(name: str) -> Json:
    times = {"lastHeartbeatTime": THEN, "lastTransitionTime": THEN}
    annotations = {
        "a.example/reason": "first line\nName: second\n  third/state: x",
        "b.example/state": "drain: required",
        "c.example/config": '{\n  "kind": "Settings",\n  "items": [',
        "d.example/status": "",
    }
    conditions = [
        {"type": "GpuLost", "status": "True", "reason": "Xid79", "message": "GPU 3:  gone\nDetail: bus", **times},
        {"type": "Unexplained", "status": "False", "message": "no reason given", **times},
        {"type": "Undated", "status": "Unknown", "reason": "Silent"},
        {"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": "PLEG is not healthy", **times},
    ]
    taints = [
        {"key": "dedicated", "effect": "NoExecute"},
        {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},
        {"key": GPU, "value": "present", "effect": "NoSchedule"},
    ]
    capacity = {"cpu": "64", "memory": "512Gi", "pods": "110", GPU: "8", KVM: "1k"}
    info = {"kubeletVersion": "v1.34.1", "osImage": "Ubuntu 24.04 LTS", "containerRuntimeVersion": "containerd://2.1"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"empty": "", f"{GPU}.count": "8"}, "annotations": annotations},
        "spec": {"unschedulable": True, "taints": taints, "providerID": "aws:///eu-west-1a/i-1"},
        "status": {
            "conditions": conditions,
            "capacity": capacity,
            "allocatable": {**capacity, "cpu": "63500m", GPU: "7"},
            "nodeInfo": info,
        },
    }


NODES = [awkward_node("gpu-1"), awkward_node("gpu-2")]
TEXT = describe_nodes(NODES, NOW)
FORMS: dict[str, Callable[[], str | bytes]] = {
    "plain": lambda: TEXT,
    "powershell": lambda: f"PS C:\\> kubectl describe nodes\n{TEXT}PS C:\\> ".replace("\n", "\r\n").encode("utf-16"),
    "prompts": lambda: f"sre@bastion:~$ kubectl describe nodes\nWarning: old client\n{TEXT}  sre@bastion:~$ exit\n",
    "one command a node": lambda: "$ kubectl describe node\n".join(describe_nodes([each], NOW) for each in NODES),
    "fenced": lambda: f"Here they are:\n```\n{TEXT}```\nThanks: a lot\n",
    "indented": lambda: textwrap.indent(TEXT, "    "),
    "from a browser": lambda: TEXT.replace("  ", "\xa0 "),
    "without events": lambda: re.sub("Events:.*\n", "", TEXT),
    "beside a volume": lambda: f"Name:  pv-1\nLabels:  <none>\nCapacity:  5Gi\n\n\n{TEXT}",
}


def facts(path: Path) -> list[Node]:
    """Without what a description leaves out."""
    session = read_dump(path, load_profiles(), NOW)
    assert list(session.troubles) == []
    return [
        replace(node, uid="", cordoned_at=0, cordoned_by="", taints=tuple(replace(t, added=0) for t in node.taints))
        for node in session.state.all(Node).values()
    ]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_facts_of_the_objects(form: str, tmp_path: Path) -> None:
    write(tmp_path, {"text": FORMS[form](), "json": as_json(NODES)})
    assert facts(tmp_path / "text") == facts(tmp_path / "json")


def test_what_kubectl_really_prints(api: ControlPlane, tmp_path: Path) -> None:
    for node in NODES:
        api.request("POST", "/api/v1/nodes", node)
    event = {
        "metadata": {"name": "started"},
        "involvedObject": {"kind": "Node", "name": "gpu-2", "uid": "gpu-2"},
        "type": "Normal",
        "reason": "Starting",
        "message": "Starting kubelet.",
        "source": {"component": "kubelet"},
    }
    created = api.get("node", "gpu-2")["metadata"]["creationTimestamp"]
    started = timestamp(seconds(created) - 60)
    api.request("POST", "/api/v1/namespaces/default/events", {**event, "firstTimestamp": started})
    saved = {"text": api.kubectl("describe", "nodes", "--show-events"), "json": api.kubectl("get", "nodes", "-ojson")}
    # An older kubectl has no KYAML.
    saved["kyaml"] = api.kubectl("get", "nodes", "-okyaml", check=False) or saved["json"]
    write(tmp_path, saved)
    assert facts(tmp_path / "text") == facts(tmp_path / "kyaml") == facts(tmp_path / "json")
    [read] = read_dump(tmp_path / "text", load_profiles(), NOW).state.all(Event).values()
    assert (read.about, read.component, read.message) == ("Node gpu-2", "kubelet", "Starting kubelet.")


def test_nodes_alone_show_a_loss_and_their_heartbeat_gives_the_time(tmp_path: Path) -> None:
    objects = capture("unhealthy")
    [renewal] = [each["spec"]["renewTime"] for each in of_kind(objects, "Lease", namespace="kube-node-lease")]
    result = checked(write(tmp_path, {"nodes.txt": describe_nodes(objects, seconds(renewal))}))
    assert (alarms(result), device(result, GPU)["inUse"]) == (["devices-unhealthy"], None)
    assert seconds(result["at"]) >= int(seconds(renewal))
    assert [source(result, name)["state"] for name in ("nodes", "leases")] == ["live", "not-collected"]


@pytest.mark.parametrize("form", [as_json, as_yaml])
def test_a_kubelets_restart_is_read_from_the_events_in_one_transcript(form: Callable, tmp_path: Path) -> None:
    objects, at = capture("kubelet-restarted"), seconds("2026-12-25T03:39:19Z")
    text = f"{describe_nodes(objects, at)}$ kubectl get pods,ds -A\n{form(without(objects, 'Node', 'Event'))}"
    result = checked(write(tmp_path, {"terminal.txt": text}))
    assert (alarms(result), result["warnings"]) == (["plugin-not-registered"], [])
    assert "The kubelet restarted at 03:38:5" in device(result, KVM)["verdict"]


def test_an_age_is_taken_at_its_most(tmp_path: Path) -> None:
    rows = "Events:\n  Normal  Starting  50m (x2 over 3h)  kubelet, gpu-1  Starting\nkubelet.\n$ exit\n"
    write(tmp_path, {"node": re.sub("Events:.*\n", rows, describe_nodes(NODES[:1], NOW))})
    [event] = read_dump(tmp_path, load_profiles(), NOW).state.all(Event).values()
    assert (NOW - event.at, event.repeats, event.component) == (51 * 60, 2, "kubelet")
    assert event.message.split() == ["Starting", "kubelet."]


def test_a_cordon_is_dated_by_its_event(tmp_path: Path) -> None:
    rows = "Events:\n  Normal  NodeNotSchedulable  90s  kubelet  Node gpu-1 status is now: NodeNotSchedulable\n"
    write(tmp_path, {"node": re.sub("Events:.*\n", rows, describe_nodes(NODES[:1], NOW))})
    assert read_dump(tmp_path, load_profiles(), NOW).state.all(Node)["gpu-1"].cordoned_at == NOW - 91


def test_a_number_that_was_cut_is_not_a_smaller_one(tmp_path: Path) -> None:
    with pytest.raises(ConsoleError, match="is cut short"):
        checked(write(tmp_path, {"node": f"Name: gpu-1\nCapacity:\n  {GPU}: 16\nAllocatable:\n  {GPU}: 1"}), NOW)


def test_the_object_wins_over_its_description(tmp_path: Path) -> None:
    files = {"a.json": as_json(capture("unhealthy")), "b.txt": describe_nodes(capture("healthy"), NOW + 3600)}
    assert device(checked(write(tmp_path, files)), GPU)["allocatable"] == 6


def test_no_cut_changes_a_count_or_goes_unsaid(tmp_path: Path) -> None:
    text = describe_nodes(NODES[:1], NOW)
    for end in range(text.index("Conditions:"), text.index("Allocated resources:"), 7):
        try:
            result = checked(write(tmp_path, {"node": text[:end]}), NOW)
        except ConsoleError as error:
            said = str(error)
        else:
            said = result["warnings"][0]
            assert [device(result, name)["allocatable"] for name in (GPU, KVM)] == [7, 1000], text[:end]
        assert "description of" in said


def test_capacity_alone_is_not_taken_for_healthy_devices(tmp_path: Path) -> None:
    with pytest.raises(ConsoleError, match=f"has no Allocatable for {GPU}"):
        checked(write(tmp_path, {"node": f"Name: gpu-1\nCapacity:\n  {GPU}: 8\n"}), NOW)


def test_requests_above_what_is_left_are_said(tmp_path: Path) -> None:
    text = describe_nodes(NODES[:1], NOW).replace("Events:", f"  {GPU}  8  8\nEvents:")
    [warning] = checked(write(tmp_path, {"node": text}), NOW)["warnings"]
    assert f"gpu-1 (8 of {GPU}, with 7 allocatable)" in warning


def test_a_description_inside_an_object_is_only_text(tmp_path: Path) -> None:
    notes = f"kind: ConfigMap\nmetadata:\n  name: notes\ndata:\n  text: |\n{textwrap.indent(TEXT, '    ')}"
    assert checked(write(tmp_path, {"notes.yaml": notes}), NOW)["devices"] == []


@pytest.mark.parametrize(("section", "alarms"), [("Node-Local ResourceSlices", 0), ("Something Else", 1)])
def test_a_described_node_whose_gpus_are_in_resource_slices_has_lost_nothing(tmp_path, section, alarms):
    lines = [
        "Name:               g1",
        "Labels:             nvidia.com/gpu.present=true",
        "CreationTimestamp:  Mon, 01 Jun 2026 12:00:00 +0000",
        "Conditions:",
        "  Ready  True  Wed, 30 Sep 2026 12:00:00 +0000  Mon, 01 Jun 2026 12:00:00 +0000  KubeletReady  ready",
        "Capacity:\n  cpu:  64\nAllocatable:\n  cpu:  64",
        f"{section}:\n  Driver          Pool  Slices  Devices\n  gpu.nvidia.com  g1    1       8",
        "System Info:\n  Kernel Version:  6.8.0\nAllocated resources:\n",
    ]
    (tmp_path / "nodes.txt").write_text("\n".join(lines))
    session = read_dump(tmp_path, load_profiles())
    assert sum(each.alarming for each in session.diagnosis.findings()) == alarms
