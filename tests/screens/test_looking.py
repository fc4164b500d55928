"""Finding one's way around."""

import pytest

from console.model.observations import Note, SourceStatus, Trouble
from console.modes.replay import ReplaySession
from console.recording.reader import Recording
from console.report.postmortem.render import render_postmortem
from console.sources.demo import objects
from console.sources.demo.scenarios import SCENARIOS
from tests.cluster import eventually
from tests.demo_nodes import GPU_2, GPU_3, GPU_4, NET_1, NET_2, VM_1, short
from tests.recording.staging import PROFILES, Stage
from tests.world import GPU, NOW, World


@pytest.mark.parametrize(
    ("scenario", "keys", "cause", "next_step"),
    [
        ("kubelet-restart", [], "has not registered again", "R restarts the plugin"),
        ("unhealthy", [], "Xid 94 on GPU-6b1f02c4", "R restarts"),
        ("scan-once", [], "there should be 8", "S rescans"),
        ("leader", ["3"], "Cause Client-side throttling", "a client of its own"),
        ("teardown", ["2", "enter"], "Service old-virt/virt-api has no ready endpoint", "Try the numbered steps"),
    ],
)
async def test_each_incident_shows_its_cause_and_next_step_within_three_keys(demo, scenario, keys, cause, next_step):
    async with demo(scenario, size=(80, 24)) as user:
        await user.press(*keys)
        await user.sees("DEMO", cause, next_step)


async def test_the_first_screen_tells_of_a_finding_that_has_no_row(demo):
    async with demo("teardown") as user:
        await user.sees(f"✔ {short(VM_1)}", "✖ cluster deletion stuck")
        assert user.text.count("The deletion of Namespace old-vms") == 1
    async with demo("teardown", "driver") as user:
        await user.sees("driver crash-loops", "Also ✖ The deletion of Namespace old-vms")


async def test_filter_faults_only_and_sort(demo):
    async with demo("unhealthy", "scan-once") as user:
        table = user.app.screen.table

        def nodes():
            return [node for node, _ in table.keys]

        await user.press("slash", *"nvidia !87-117", "enter")
        assert nodes() == [GPU_3, GPU_2, GPU_4]
        await user.press("escape", "f")
        assert nodes() == [NET_2, GPU_3]
        await user.press("f", "i")
        assert nodes()[:2] == [NET_2, NET_1]
        await user.press("slash", *"nothing")
        await user.sees("No row gets through the filter")


async def test_findings_sort_by_the_time_behind_a_cell_and_not_by_its_text(console):
    world = World()
    for resource, lasted in (("a.example/long", 100), ("b.example/short", 30)):
        world.node({resource: "8/8"}, name=resource[0])
        world.node({resource: "8/7"}, name=resource[0])
        world.wait(lasted)
    async with console(world.session) as user:
        await user.press("2", *"sssss")
        assert user.app.screen.table.keys == ["devices-unhealthy/b.example/short", "devices-unhealthy/a.example/long"]


async def test_the_mouse_chooses_rows_sorts_and_presses_keys(demo):
    async with demo("unhealthy") as user:
        await user.sees(f"{GPU_3} · nvidia.com/gpu")
        await user.click("Table", offset=(5, 2))
        await user.sees(f"{VM_1} · devices.kubevirt.io/kvm")
        await user.click("Table", offset=(5, 0))
        await user.sees("↑NODE", f"{VM_1} · devices.kubevirt.io/kvm")
        await user.click("Table", offset=(5, 1), times=2)
        await user.sees("Pods with devices")
        await user.click("Tabs", offset=(30, 0))
        await user.sees("kube-system/kube-scheduler")


async def test_help_the_palette_commands_notes_and_copying(demo):
    async with demo("teardown") as user:
        await user.press("question_mark")
        await user.sees("Restart the plugin's pod", "Mark the row")
        await user.press("escape", "ctrl+p", *"show findings")
        await user.sees("Key: 2")
        await user.press("enter")
        await user.sees("deletion-stuck")
        await user.press("colon", *"theme light", "enter", "m", *"paged [b]", "enter", "5")
        await user.sees("paged [b]")
        assert not user.app.screen_context.palette.dark


async def test_describe_and_yaml(demo):
    async with demo("unhealthy") as user:
        await user.press("d")
        await user.sees("Controller DaemonSet nvidia-device-plugin", "capacity 8, allocatable 6")
        await user.press("escape", "y")
        await user.sees("apiVersion: v1", "kind: Pod")


@pytest.mark.parametrize("size", [(20, 6), (200, 50)])
async def test_every_screen_opens_at_any_size(demo, size):
    async with demo(*SCENARIOS, size=size) as user:
        for number, tab in enumerate(("Devices", "Findings", "Leaders", "Operators", "Timeline"), 1):
            await user.press(str(number), "G", "g", "s", "s", "enter", "question_mark", "escape", "escape")
            assert tab == user.app.screen.TAB


async def test_stale_data_is_marked_and_never_looks_healthy(console):
    world = World()
    world.node({GPU: "8/8"})
    async with console(world.session) as user:
        await user.sees("✔ node-1")
        world.session.observe(SourceStatus("nodes", "stale", "connection refused"))
        world.wait(42)
        await user.sees("stale 42s", "connection refused", "? node-1", "the last known state")
        assert "✔" not in user.text


async def test_empty_and_forbidden_say_so_and_say_what_to_do(console):
    world = World()
    world.node({})
    async with console(world.session) as user:
        await user.sees("has a device resource or a device plugin", "devconsole demo")
        world.session.observe(SourceStatus("pods", "forbidden", "needs list and watch on pods"))
        world.node({GPU: "8/8"})
        await user.sees("Forbidden, so shown as unknown: pods", "devconsole rbac", "8 8 ?")


HOSTILE = "open [/dev/nvidia0] [@click=app.quit]x[/] \x1b]0;title\x07\x9b31m \u202e設備 " + "long" * 3000


async def test_text_from_the_cluster_stays_text_on_every_screen(console):
    world = World()
    world.session.context = HOSTILE[:60]
    world.node({GPU: "8/0"}, {"note": HOSTILE})
    pod = world.put(objects.restarted(world.plugin("nvidia-device-plugin"), 3, (NOW - 9, NOW - 8)))
    world.log(pod, HOSTILE)
    world.put(
        objects.lease("kube-system/kube-scheduler", HOSTILE, NOW),
        objects.event("Node", "node-1", NOW, HOSTILE, HOSTILE),
        objects.new(
            "acme.example/v1",
            "Widget",
            f"a/{HOSTILE[:99]}",
            1,
            metadata={"deletionTimestamp": "2020-01-01T00:00:00Z", "finalizers": [HOSTILE]},
        ),
    )
    for story in (Note(HOSTILE, HOSTILE), Trouble(HOSTILE)):
        world.session.observe(story)
    async with console(world.session) as user:
        for key in ("1", "enter", "l", "1", "d", "2", "enter", "3", "4", "enter", "5", "colon", *"[/x]", "enter"):
            await user.press(key)
            await user.sees("open [/dev/nvidia0]")
            assert all(character.isprintable() for character in user.text)


async def test_the_log_key_opens_the_driver_that_is_blamed_and_not_the_plugin(demo):
    async with demo("driver") as user:
        await user.sees(GPU_4, "Could not resolve Linux kernel version", "6.8.0-52")
        await user.press("l")
        await user.sees("nvidia-driver-daemonset", "Resolving Linux kernel version...")


async def test_a_way_out_is_copied_one_step_at_a_time(demo):
    async with demo("teardown") as user:
        await user.press("2")
        await user.sees("deletion-stuck")
        await user.press("C", "down", "down", "down")
        await user.sees("Copy one of these", "patch mutatingwebhookconfiguration virt-api-mutator")
        assert user.app.clipboard == ""
        await user.press("enter")
        await user.sees("Copied")
        commands = user.app.clipboard.splitlines()
        assert all(each.startswith("kubectl --context=PUT-THE-CONTEXT-HERE patch ") for each in commands)
        assert all('"failurePolicy":"Ignore"' in each for each in commands)


@pytest.mark.parametrize("opening", [("m", "a"), ("colon", "2"), ("ctrl+p",), ("question_mark",)])
async def test_two_enters_at_once_close_one_dialog(demo, opening):
    async with demo("unhealthy") as user:
        await user.press(*opening, "down")
        user.types_ahead("enter", "enter", "escape", "escape")
        await user.pilot.pause()
        await user.press("escape", "escape", "1")
        await user.sees(f"{GPU_3} · nvidia.com/gpu")


async def test_a_click_on_faster_plays_faster(console, tmp_path):
    stage = Stage(tmp_path / "run")
    stage.tick(600)
    async with console(ReplaySession(Recording(stage.close()), PROFILES)) as user:
        await user.sees("+ faster")
        await user.click(offset=(user.picture.splitlines()[-1].index("faster"), user.app.size.height - 1))
        await eventually(lambda: user.session.speed == 2, what="the speed to double")


async def test_a_nodes_gpus_are_shown_recorded_replayed_and_in_the_postmortem(demo, console, tmp_path):
    line = "0 GPU-6b1f02c4 unhealthy research/trainer"
    async with demo("unhealthy", record=True, record_to=tmp_path / "run", size=(140, 50)) as user:
        await user.press("enter")
        await user.sees("LAST XID TEMP", line, "94 58 °C")
        await user.press("J")
        await user.sees("The kernel's log", f"debug node/{GPU_3}")
        await user.press("escape", "C", "down", "down", "enter")
        assert f"Node: {GPU_3}" in user.app.clipboard
        await user.session.until(
            lambda: any(
                getattr(each.story, "finding", None) and each.story.finding.physical for each in user.session.timeline
            )
        )
    replay = ReplaySession(Recording(tmp_path / "run"), PROFILES)
    await replay.move_to(replay.recording.ended)
    async with console(replay, (140, 50)) as user:
        await user.press("enter")
        await user.sees(line)
    for output in ("md", "html"):
        assert "GPU-6b1f161b" in render_postmortem(replay.recording, PROFILES, output)
