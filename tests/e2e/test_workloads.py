"""Pods that wait, on the real scheduler, and pods that are evicted and cleaned, on the real kubelet."""

import json

import pytest

from tests.actions.scene import BUDGETS, ON_CALL, Writes, audited, grant_printed_roles
from tests.cluster import BUSYBOX, PYTHON, until
from tests.command import devconsole
from tests.e2e.checking import GPU, Check
from tests.recording.test_job_output import text_of
from tests.terminal import Terminal

PODS = "/api/v1/namespaces/default/pods"


def ask(cluster, name, limits, **spec):
    container = {"name": "main", "image": BUSYBOX, "resources": {"limits": limits}}
    body = {"containers": [container], "terminationGracePeriodSeconds": 1, **spec}
    cluster.request("POST", PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": body})
    until(
        lambda: (status := cluster.request("GET", f"{PODS}/{name}")["status"]).get("conditions") or status.get("reason")
    )


def names(cluster):
    return {pod["metadata"]["name"] for pod in cluster.request("GET", PODS)["items"]}


@pytest.mark.timeout(420)
def test_each_waiting_pod_has_its_own_reason_and_a_later_fault_takes_the_blame_for_none(node_cluster):
    cluster = node_cluster
    plugin = cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    ask(cluster, "picky", {GPU: 1}, nodeSelector={"nvidia.com/gpu.product": "H200"})
    ask(cluster, "greedy", {GPU: 9})
    ask(cluster, "hungry", {GPU: 1, "cpu": 640})
    ask(cluster, "misspelt", {"nvidia.com/gpus": 1})
    ask(cluster, "held", {GPU: 1}, schedulingGates=[{"name": "example.com/hold"}])
    cluster.kubectl("cordon", cluster.node)
    ask(cluster, "late", {GPU: 1})
    reasons = {
        "picky": "unselected",
        "greedy": "too-large",
        "hungry": "other-resource",
        "misspelt": "not-offered",
        "held": "gated",
        "late": "cordoned",
    }
    for name, reason in reasons.items():
        assert (
            json.loads(devconsole("why", f"default/{name}", "-o", "json", cluster=cluster).stdout)["reason"] == reason
        )
    assert "640 CPUs" in devconsole("why", "default/hungry", cluster=cluster).stdout
    assert "the nearest is default/hungry" in devconsole("why", "default/hungy", cluster=cluster).stderr

    with Terminal(cluster=cluster) as console:
        console.shows("6 Workloads 6")
        plugin.set_devices(8, unhealthy=[f"dev-{number}" for number in range(1, 9)])
        console.shows("✖", "gpu 8 0 0")
        console.press("6")
        for name, reason in reasons.items():
            console.shows(name, reason)
    check = Check(cluster)
    assert {each["pod"].removeprefix("default/"): each["reason"] for each in check.json["waiting"]} == reasons
    assert [each["starvedPods"] for each in check.alarms] == [[]]
    cluster.kubectl("uncordon", cluster.node)
    assert [each["starvedPods"] for each in Check(cluster).alarms] == [["default/late"]]


@pytest.mark.timeout(420)
def test_the_holder_of_a_bad_device_is_evicted_and_its_neighbours_stay(node_cluster):
    cluster = node_cluster
    plugin = cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 3)
    for number, name in enumerate(("first", "second", "third"), 1):
        plugin.set_devices(3, unhealthy=[f"dev-{later}" for later in range(number + 1, 4)])
        until(lambda number=number: cluster.counts(GPU) == (3, number), what="one more device")
        ask(cluster, name, {GPU: 1})
        until(lambda name=name: cluster.request("GET", f"{PODS}/{name}")["status"]["phase"] == "Running")
    plugin.set_devices(3, unhealthy=["dev-2"])
    with Terminal("--probe-image", PYTHON, cluster=cluster) as console:
        console.shows("▲", "gpu 3 2 3")
        for key, then in (
            ("P", "default/second holds the unhealthy device dev-2"),
            ("E", "Evict default/second verified"),
        ):
            console.press(key)
            console.shows("ready · tab chooses")
            console.press("\t\r")
            console.shows(then)
    assert names(cluster) == {"first", "third"}

    grant_printed_roles(cluster)
    guard = {"minAvailable": 1, "selector": {"matchLabels": {"app": "first"}}}
    cluster.request("POST", BUDGETS, {"metadata": {"name": "guarded"}, "spec": guard})
    until(lambda: cluster.request("GET", f"{BUDGETS}/guarded")["status"].get("currentHealthy"))
    done = devconsole("evict", "default/first", "default/third", "--yes", "--timeout=10s", ON_CALL, cluster=cluster)
    assert (done.returncode, names(cluster)) == (1, {"first"})
    assert "1 of 2 evicted; default/first waits on budget guarded" in done.stderr
    assert done.stderr.index("must wait for the PDB") < done.stderr.index("Effect")

    ask(cluster, "bypass", {GPU: 8}, nodeName=cluster.node)
    assert "admission-failures" in [each["code"] for each in Check(cluster).alarms]
    uid, writes = cluster.request("GET", f"{PODS}/bypass")["metadata"]["uid"], Writes(cluster)
    done = devconsole("clean", cluster.node, "--yes", ON_CALL, cluster=cluster)
    assert (done.returncode, names(cluster)) == (0, {"first"}), done.stderr
    assert [entry["requestObject"]["preconditions"] for entry in writes.entries()] == [{"uid": uid}]
    assert "Requested: 8" in audited("evidence")[-1]["lines"][0]


@pytest.mark.timeout(300)
def test_the_log_that_the_kubelet_copies_into_a_pods_status_is_not_recorded(node_cluster, tmp_path):
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo patient Smith$((1 + 1))son; exit 3"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {"containers": [container], "restartPolicy": "Never"}
    node_cluster.request("POST", PODS, {"metadata": {"name": "scan"}, "spec": spec})
    until(lambda: "Smith2son" in str(node_cluster.request("GET", f"{PODS}/scan")["status"]))
    Check(node_cluster, "--observe", "0", "--record", str(tmp_path / "run.jsonl.zst"))
    assert '"code":3' in (text := text_of(tmp_path / "run.jsonl.zst"))
    assert "Smith2son" not in text
