"""What changed just before a finding is a suspect, and what changed long before or elsewhere is none."""

import pytest

from console.model.nodes import Node
from console.sources.demo import objects
from console.views.details.node import node_json
from console.views.moments import line_of
from tests.world import GPU, LONG_AGO, NOW

PLUGIN = "kube-system/nvidia-device-plugin"


def plugin_spec(image):
    spec = objects.plugin_spec(config_map="settings")
    spec["containers"][0]["image"] = f"images.example.com/nvidia/{image}"
    return spec


def daemonset(key, spec, **metadata):
    thing = objects.daemonset(key, LONG_AGO, spec, 1)
    thing["metadata"] |= {"uid": key, **metadata}
    return thing


@pytest.fixture
def node(world):
    world.configure("kube-system/settings", {"config": "a"})
    world.put(daemonset(PLUGIN, plugin_spec("plugin:v1")))
    world.put(objects.pod(f"{PLUGIN}-x7k2p", "node-1", LONG_AGO, plugin_spec("plugin:v1"), "DaemonSet"))
    return world.with_status(
        world.node({GPU: "8/8"}), nodeInfo={"bootID": "first", "kernelVersion": "6.8.0-49-generic"}
    )


def suspects(world, node):
    world.crashes(objects.pod(f"{PLUGIN}-x7k2p", "node-1", world.now, plugin_spec("plugin:v2"), "DaemonSet"), "panic")
    world.with_status(node, capacity={GPU: "0"}, allocatable={GPU: "0"})
    world.wait(30)
    return world.alarm.changes


def timeline(world):
    return "\n".join(line_of(moment).text for moment in world.session.timeline)


def test_a_rollout_names_both_images_and_the_way_back(world, node):
    world.put(daemonset(PLUGIN, plugin_spec("plugin:v2")))
    (change,) = suspects(world, node)
    assert "from plugin:v1 to plugin:v2" in change.text
    assert change.text in timeline(world)
    assert change.undo.endswith("set image daemonset/nvidia-device-plugin main=images.example.com/nvidia/plugin:v1")


def test_an_operators_daemonset_gets_no_command_that_the_operator_would_undo(world, node):
    owner = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "name": "policy", "controller": True}
    world.put(daemonset(PLUGIN, plugin_spec("plugin:v2"), ownerReferences=[owner]))
    (change,) = suspects(world, node)
    assert (change.undo, "ClusterPolicy policy" in change.text) == ("", True)


def test_a_reboot_a_new_kernel_and_a_new_configuration_are_suspects(world, node):
    world.configure("kube-system/settings", {"config": "b"}, changed=world.now)
    node = world.with_status(node, nodeInfo={"bootID": "second", "kernelVersion": "6.8.0-52"})
    texts = " ".join(change.text for change in suspects(world, node))
    for words in ("rebooted", "kernel 6.8.0-49-generic to 6.8.0-52", "ConfigMap kube-system/settings"):
        assert words in texts
        assert words in timeline(world)


def test_a_rollout_of_days_ago_or_of_something_unrelated_is_no_suspect(world, node):
    world.put(daemonset(PLUGIN, plugin_spec("plugin:v2")))
    world.now += 2 * 86400
    for image in ("logs:v1", "logs:v2"):
        world.put(daemonset("logging/shipper", {"containers": [{"name": "main", "image": image}]}))
    world.agent("logging/shipper")
    assert suspects(world, node) == ()


def test_a_changed_row_of_the_timeline_says_what_changed(world):
    world.node({GPU: "8/6"})
    world.wait(20)
    world.node({GPU: "8/7"}, name="node-2")
    world.wait(20)
    assert "now also on node-2" in timeline(world)


@pytest.mark.parametrize(("age", "is_dated"), [(600, True), (86400, False)])
def test_a_crash_loop_from_before_launch_is_dated_only_if_its_pod_never_worked(world, age, is_dated):
    world.node({GPU: "0/0"}, {"nvidia.com/gpu.present": "true"})
    world.crashes(world.plugin("nvidia-device-plugin", started=world.now - age), "panic")
    assert world.alarm.since == (world.now - age if is_dated else 0)


def test_a_reboot_before_launch_is_a_suspect(world):
    world.node({GPU: "0/0"}, {"nvidia.com/gpu.present": "true"})
    world.put(objects.event("Node", "node-1", NOW - 900, "Rebooted", "Node node-1 has been rebooted", "kubelet"))
    world.kubelet_start(900)
    world.put(objects.held_in_init(world.plugin("nvidia-device-plugin"), "toolkit-validation", NOW - 880))
    world.crashes(world.agent("gpu-operator/nvidia-driver-daemonset"), "Could not resolve Linux kernel version")
    assert [change.text for change in world.alarm.changes] == ["node-1 rebooted"]


def test_a_nodes_json_aims_the_way_back_at_the_cluster_on_the_screen(world, node):
    world.session.address = ("--context=prod-east",)
    world.put(daemonset(PLUGIN, plugin_spec("plugin:v2")))
    suspects(world, node)
    (finding,) = node_json(world.session, world.session.state.get(Node, "node-1"))["findings"]
    assert finding["changes"][0]["undo"].startswith("kubectl --context=prod-east ")


def test_the_first_jobs_to_wait_are_noted_without_the_usual_quiet_time(world, node):
    world.crashes(objects.pod(f"{PLUGIN}-x7k2p", "node-1", world.now, plugin_spec("plugin:v2"), "DaemonSet"), "panic")
    world.with_status(node, capacity={GPU: "0"}, allocatable={GPU: "0"})
    world.wait(2)
    assert "opened: " in timeline(world)
    world.put(objects.waiting_pod("research/train-0", world.now, GPU))
    world.wait(1)
    assert "pods of Pod research/train-0 now wait" in timeline(world)
