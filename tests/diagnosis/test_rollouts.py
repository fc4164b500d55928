"""Which rollout is a suspect, and where its command goes back to."""

import msgspec
import pytest

from console.model.workloads import DaemonSet
from console.sources.demo import objects
from console.sources.wire.revisions import WireRevision, history_of
from console.text.phrases import timestamp
from tests.world import GPU, LONG_AGO, NOW

HAS = {"nvidia.com/gpu.present": "true"}
PLUGIN = "kube-system/nvidia-device-plugin"


def spec(image):
    made = objects.plugin_spec()
    made["containers"][0]["image"] = f"images.example.com/{image}"
    return made


def rolled(world, image, generation, desired=1, updated=1):
    thing = objects.daemonset(PLUGIN, LONG_AGO, spec(image), desired)
    thing["metadata"] |= {"uid": "ds", "generation": generation}
    thing["status"]["updatedNumberScheduled"] = updated
    return world.put(thing)


def revisions(world, *history):
    """Each has its time, its image or whole template, and for a rollback the time when it was first made."""
    found = [
        msgspec.convert(
            objects.new(
                "apps/v1",
                "ControllerRevision",
                f"{PLUGIN}-{n}",
                first[0] if first else at,
                metadata={
                    "ownerReferences": [{"uid": "ds", "kind": "DaemonSet", "name": "x"}],
                    "managedFields": [{"time": timestamp(at)}],
                },
                revision=n,
                data={"spec": {"template": {"spec": spec(what)} if isinstance(what, str) else what}},
            ),
            WireRevision,
        )
        for n, (at, what, *first) in enumerate(history, 1)
    ]
    world.session.observe(history_of(world.session.state.get(DaemonSet, PLUGIN), found))
    world.session.settle()


def restarted(image):
    return {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "then"}}, "spec": spec(image)}


def pod(image, started, node="node-1"):
    return objects.pod(f"{PLUGIN}-{node.replace('-', '')}", node, started, spec(image), "DaemonSet")


def test_undo_after_a_bad_image_and_a_rollout_restart(world):
    world.node({GPU: "0/0"}, HAS)
    rolled(world, "plugin:v2", 3)
    world.crashes(pod("plugin:v2", NOW - 400), "panic: boom")
    revisions(world, (LONG_AGO, "plugin:v1"), (NOW - 900, "plugin:v2"), (NOW - 400, restarted("plugin:v2")))
    assert any("--to-revision=1" in each.undo for each in world.alarm.changes)


def bad_rollout(world, counts="8/0"):
    rolled(world, "plugin:v2", 2)
    world.crashes(pod("plugin:v2", world.now - 20), "panic: boom", restarts=2)
    world.node({GPU: counts}, HAS)
    world.wait(60, step=10)


def test_a_rollout_is_a_suspect_on_a_node_that_had_one_bad_gpu(world):
    rolled(world, "plugin:v1", 1)
    world.put(pod("plugin:v1", LONG_AGO))
    world.node({GPU: "8/8"}, HAS)
    world.wait(60, step=10)
    world.node({GPU: "8/7"}, HAS)
    world.wait(7200, step=10)
    bad_rollout(world)
    assert (world.alarm.code, len(world.alarm.changes)) == ("plugin-down", 1)


def test_a_slow_rollout_is_a_suspect_on_its_last_node(world):
    world.node({GPU: "0/0"}, HAS)
    rolled(world, "plugin:v2", 2, desired=200, updated=200)
    world.crashes(pod("plugin:v2", NOW - 400), "panic: boom")
    revisions(world, (LONG_AGO, "plugin:v1"), (NOW - 7200, "plugin:v2"))
    assert world.alarm.changes


def test_a_rollout_that_has_not_reached_the_node_is_no_suspect(world):
    rolled(world, "plugin:v1", 1, 200, 200)
    world.put(pod("plugin:v1", LONG_AGO))
    world.node({GPU: "8/8"}, HAS)
    rolled(world, "plugin:v2", 2, 200, 3)
    world.wait(300, step=10)
    world.node({GPU: "8/7"}, HAS)
    assert not any(each.undo for each in world.alarm.changes)


@pytest.mark.parametrize("reads_revisions", [True, False])
def test_a_rollback_is_called_one_and_is_never_undone(world, reads_revisions):
    rolled(world, "plugin:v1", 1)
    world.put(pod("plugin:v1", LONG_AGO))
    world.node({GPU: "8/8"}, HAS)
    bad_rollout(world)
    rolled(world, "plugin:v1", 3)
    world.put(pod("plugin:v1", back := world.now))
    world.node({GPU: "8/8"}, HAS)
    world.wait(60, step=10)
    world.node({GPU: "8/7"}, HAS)
    if reads_revisions:
        revisions(world, (NOW, "plugin:v2"), (back, "plugin:v1", LONG_AGO))
    (change,) = world.alarm.changes
    assert (change.undo, "rolled back from plugin:v2 to plugin:v1" in change.text) == ("", True)


@pytest.mark.parametrize(("later", "offered"), [(10, True), (600, False)])
def test_devices_that_worked_under_the_new_release_get_no_undo(world, later, offered):
    rolled(world, "plugin:v1", 1)
    world.node({GPU: "8/8"}, HAS)
    rolled(world, "plugin:v2", 2)
    world.put(pod("plugin:v2", world.now))
    world.wait(later, step=10)
    world.node({GPU: "8/7"}, HAS)
    assert [bool(change.undo) for change in world.alarm.changes] == [offered]


def test_a_plugins_rollout_is_not_undone_for_a_driver_that_fails(world):
    rolled(world, "plugin:v1", 1)
    node = world.node({GPU: "8/8"}, HAS)
    rolled(world, "plugin:v2", 2)
    world.put(pod("plugin:v2", world.now))
    world.wait(60, step=10)
    world.crashes(world.agent("gpu-operator/nvidia-driver-daemonset"), "Could not resolve Linux kernel version")
    node = world.with_status(node, allocatable={GPU: "0"})
    assert (world.alarm.code, [each.undo for each in world.alarm.changes]) == ("driver-stack-down", [""])
    world.marked(node, {"nvidia.com/gpu-driver-upgrade-state": "upgrade-failed"})
    assert (world.alarm.code, [each.undo for each in world.alarm.changes]) == ("maintenance-stuck", [""])


def test_after_two_bad_releases_the_undo_needs_proof_and_goes_to_the_one_that_worked(world):
    world.node({GPU: "0/0"}, HAS)
    rolled(world, "plugin:v3", 3, desired=2)
    world.crashes(pod("plugin:v3", NOW - 400), "panic: boom")
    revisions(world, (LONG_AGO, "plugin:v1"), (NOW - 90_000, "plugin:v2"), (NOW - 400, "plugin:v3"))
    assert [each.undo for each in world.alarm.changes] == [""]
    world.node({GPU: "8/8"}, HAS, name="node-2")
    world.put(pod("plugin:v1", LONG_AGO, "node-2"))
    assert world.alarm.changes[0].undo.endswith("--to-revision=1")


def test_a_job_that_got_devices_vouches_for_the_release_of_its_time(world):
    world.node({GPU: "0/0"}, HAS)
    rolled(world, "plugin:v3", 3)
    world.crashes(pod("plugin:v3", NOW - 400), "panic: boom")
    revisions(world, (LONG_AGO, "plugin:v1"), (NOW - 90_000, "plugin:v2"), (NOW - 400, "plugin:v3"))
    world.holder("train", GPU, started=NOW - 5000)
    assert world.alarm.changes[0].undo.endswith("--to-revision=2")


def test_a_rollout_names_the_fields_that_changed_and_never_their_values(world):
    world.node({GPU: "0/0"}, HAS)
    rolled(world, "plugin:v1", 2)
    world.crashes(pod("plugin:v1", NOW - 400), "panic: boom")
    changed = {**spec("plugin:v1"), "runtimeClassName": "other"}
    changed["containers"][0]["env"] = [{"name": "MODE", "value": "private"}]
    revisions(world, (LONG_AGO, "plugin:v1"), (NOW - 400, {"spec": changed}))
    (change,) = world.alarm.changes
    assert change.text.endswith("rolled out with a change of main.env and runtimeClassName")
    assert "private" not in repr(list(world.session.state.objects()))
