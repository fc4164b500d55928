"""Finding one's way in a large fleet."""

import pytest

from console.screens.filtering import Query
from console.sources.demo import objects
from tests.cluster import eventually
from tests.screens.cloud_fleet import EKS, GKE, KUBEVIRT, METAL, NEW_KERNEL, OPENSHIFT, cloud_fleet
from tests.world import GPU, KVM, LONG_AGO, World, record_of


@pytest.fixture(scope="module")
def fleet():
    return cloud_fleet()


def nodes_shown(user):
    return [node for node, _ in user.app.screen.table.keys]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("pool=gpu", True),
        ("POOL=GPU", True),
        ("pool=g", False),
        ("pool!=gpu", False),
        ("!pool=gpu", False),
        ("team!=red", True),
        ("team=", True),
        ("pool=", False),
        ("zone=eu-1a,pool==gpu", True),
        ("zone=eu-1b,pool=gpu", False),
        ("topology.kubernetes.io/zone=eu-1a", True),
        ("one=eu-1a", False),
        ("kernel=6.8.0-49-generic", True),
        ("xid=94", True),
    ],
)
def test_a_filter_takes_labels_as_kubectl_does_and_still_finds_text(text, found):
    labels = {"cloud.google.com/gke-nodepool": "gpu", "topology.kubernetes.io/zone": "eu-1a"}
    node = record_of(objects.node("n", 1, {}, labels))
    assert Query(text, World().session.state.traits).finds("Xid=94 on GPU 3", lambda: [node]) == found


async def test_a_filter_by_label_leaves_that_pools_rows_and_findings(console, fleet):
    async with console(fleet.session) as user:
        await user.press("slash", *"pool=ran", "enter")
        assert nodes_shown(user) == METAL
        await user.press("2", "slash", *"pool=virt", "enter")
        assert [key.partition("/")[0] for key in user.app.screen.table.keys] == ["plugin-not-registered"]


async def test_the_group_that_sets_the_broken_nodes_apart_comes_first_and_leads_to_them(console, fleet):
    async with console(fleet.session) as user:
        await user.press("b")
        await user.sees(f"3 of the 3 nodes with kernel {NEW_KERNEL}")
        await user.press("enter")
        await eventually(lambda: user.app.screen.TAB == "Devices" and nodes_shown(user) == EKS[3:6])


async def test_resources_that_fail_together_are_one_row_that_is_found_by_each(console, fleet):
    async with console(fleet.session) as user:
        await user.press("f")
        assert nodes_shown(user) == [*EKS[3:6], *OPENSHIFT[1:3], GKE[7]]
        await user.press("slash", *"vhost-net", "enter")
        assert user.app.screen.table.keys == [(node, KVM) for node in OPENSHIFT[1:3]]
        await user.sees("kvm +2", "Findings ✖2 ▲1")


async def test_resources_of_one_plugin_that_differ_keep_their_rows(console):
    world = World()
    world.node(dict(zip(KUBEVIRT, ("110/100", "110/110", "110/110"), strict=True)))
    world.plugin("virt-handler")
    async with console(world.session) as user:
        assert len(user.app.screen.table.keys) == 3


@pytest.mark.parametrize(("counts", "first"), [("8/6", "leader-stale"), ("0/0", "plugin")])
async def test_the_first_box_has_the_worst_finding_also_if_that_has_no_device(console, counts, first):
    world = World()
    world.node({GPU: "8/8"})
    world.holder("trainer", GPU)
    plugin = world.plugin("nvidia-device-plugin")
    world.put(objects.lease("kube-system/kube-controller-manager", "control-1_a", world.now))
    world.node({GPU: counts})
    if counts == "0/0":
        world.crashes(plugin, "panic")
    world.wait(400)
    async with console(world.session) as user:
        assert len(world.alarms) == 2
        assert user.app.screen.finding().code.startswith(first)
        await user.press("enter")
        assert user.app.screen.finding().code.startswith(first)


async def test_the_next_step_is_in_the_box_however_long_the_verdict(console, fleet):
    async with console(fleet.session, (80, 24)) as user:
        await user.sees("Could not resolve Linux kernel version", "A plugin restart cannot help.")


async def test_only_keys_that_can_help_are_offered(demo):
    async with demo("driver", size=(160, 40)) as user:
        await user.sees("Could not resolve", "c cordon D drain")
        assert "restart" not in user.lines[-1]
        await user.press("j")
        await user.sees("R restart S rescan c cordon D drain")
        await user.press("c")
        await user.confirms()
        await user.sees("R restart S rescan u uncordon D drain")


async def test_a_search_leaves_the_lines_of_a_log_that_have_the_word(demo):
    async with demo("driver") as user:
        await user.sees("Could not resolve")
        await user.press("l")
        await user.sees("Updating the package cache", "persistence daemon")
        await user.press("slash", *"KERNEL", "enter")
        await user.sees("Found in 2 of 4 lines", "Resolving Linux kernel version")
        assert "package cache" not in user.text
        await user.press("escape")
        await user.sees("Updating the package cache")
        await user.press("escape", "d", "slash", *"6.8.0")
        await user.sees("Found in 1 of")


@pytest.mark.parametrize(("keys", "rings"), [([], 1), (["colon", *"bell off", "enter"], 0)])
async def test_a_finding_rings_once_when_it_becomes_critical(console, monkeypatch, keys, rings):
    world, rung = World(), []
    async with console(world.session) as user:
        monkeypatch.setattr(user.app, "bell", lambda: rung.append(world.now))
        await user.press(*keys)
        world.node({GPU: "8/6"})
        assert (world.alarm.severity, rung) == ("warning", [])
        for name in ("node-1", "node-2"):
            world.node({GPU: "8/0"}, name=name)
            world.wait(60)
        assert (world.alarms[0].severity, len(rung)) == ("critical", rings)


async def test_a_rollout_and_its_undo_are_on_the_first_screen_and_the_nodes_page(console):
    world = World()
    world.node({GPU: "8/8"})
    for image in ("plugin:v1", "plugin:v2"):
        spec = objects.plugin_spec()
        spec["containers"][0]["image"] = image
        daemonset = objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, spec, 1)
        daemonset["metadata"]["uid"] = "the-same"
        world.put(daemonset)
    pod = objects.pod("kube-system/nvidia-device-plugin-x7k2p", "node-1", world.now, spec, "DaemonSet")
    world.waits(pod, "ImagePullBackOff", "Back-off pulling image: " + "a very long error " * 20)
    world.node({GPU: "8/0"})
    async with console(world.session, (80, 24)) as user:
        await user.sees("from plugin:v1 to plugin:v2", "C copies the undo")
        await user.press("enter", "C", "j", "j", "enter")
        assert user.app.clipboard.endswith("main=plugin:v1")
