"""A plugin that runs, and has never registered. A restart is offered only where that may help."""

import pytest

from console.sources.demo import objects
from tests.world import LONG_AGO


def plugin_on(world, nodes, image="plugin:v1"):
    spec = objects.plugin_spec() | {"nodeSelector": {"cards": "yes"}}
    spec["containers"][0]["image"] = image
    world.put(objects.daemonset("kube-system/card-plugin", LONG_AGO, spec, len(nodes)))
    for number, (name, devices) in enumerate(nodes.items()):
        world.node(devices, {"cards": "yes"}, name)
        world.put(objects.pod(f"kube-system/card-plugin-x7k{number}p", name, LONG_AGO, spec, "DaemonSet"))


@pytest.mark.parametrize(("other", "action"), [({}, None), ({"acme.example/card": "2/2"}, "restart")])
def test_a_restart_is_offered_only_if_the_plugin_has_registered_somewhere(world, other, action):
    plugin_on(world, {"node-1": {}, "node-2": other})
    assert (world.alarm.code, world.alarm.action) == ("plugin-not-registered", action)


def test_a_plugin_under_a_name_of_the_sites_own_is_known_by_its_image(world):
    plugin_on(world, {"node-1": {}}, "images.test/rocm/k8s-device-plugin:1.25")
    assert (world.alarm.resources, "/dev/kfd" in world.alarm.advice) == (("amd.com/gpu",), True)
