"""The keys that write, on the demo's fleet."""

import pytest

from console.config import Config, ProbeSettings
from console.model.inspections import ProbeReport
from console.model.nodes import Node
from console.model.workloads import Pod
from console.modes.live import agree
from console.planning.plan import Request
from console.sources.demo import objects
from tests.cluster import eventually
from tests.demo_nodes import GPU_3, NET_2, VM_1, VM_2, short
from tests.world import GPU, KVM, record_of


def cordoned(user):
    return sorted(node.name for node in user.session.state.all(Node).values() if node.cordoned)


async def test_the_target_stays_the_same_when_the_table_sorts_again_under_the_dialog(demo):
    async with demo("unhealthy") as user:
        await user.sees(f"{GPU_3} · nvidia.com/gpu")
        table = user.app.screen.table
        await user.press("c")
        await user.sees(f"Cordon {GPU_3} in demo", f"kubectl --context=demo cordon {GPU_3}")
        user.session.observe(record_of(objects.node(VM_1, 1, {KVM: (110, 100)}, {})))
        await eventually(lambda: table.keys[0][0] == VM_1, what="another row to come first")
        await user.confirms()
        await user.sees(f"Cordon {short(GPU_3)} verified", f"{short(GPU_3)} ⊘")
        assert cordoned(user) == [GPU_3]


@pytest.mark.parametrize("key", ["enter", "escape"])
async def test_a_dialog_starts_on_cancel(demo, key):
    async with demo("unhealthy") as user:
        await user.press("R")
        await user.sees("A restart may only hide the fault", "Xid=94")
        await user.may_answer()
        await user.press(key)
        await user.sees("R restart", "Cancelled. Nothing was changed.")
        assert (user.actions, user.app.screen_context.work) == ([], [])


async def test_keys_that_are_dangerous_in_k9s_do_nothing_here(demo):
    async with demo("unhealthy") as user:
        await user.press("ctrl+k", "ctrl+d", "r")
        await user.sees("r does nothing here")
        assert len(user.app.screen_stack) == 1


async def test_a_read_only_console_offers_no_way_to_write(demo):
    async with demo("unhealthy", readonly=True) as user:
        await user.press(*"RScuDP")
        await user.sees("This session is read-only")
        assert (len(user.app.screen_stack), "R restart" in user.text) == (1, False)


async def test_marked_rows_are_acted_on_together_and_a_large_share_needs_the_name_typed(demo):
    async with demo() as user:
        await user.press("space", "space", "c")
        await user.sees("2 of the 6 nodes", "type demo to go ahead")
        await user.may_answer()
        await user.press("tab", *"dem", "enter")
        assert user.actions == []
        await user.press("o", "enter")
        await user.sees("2 of 2 verified")
        assert cordoned(user) == [VM_1, VM_2]


async def test_marks_never_take_in_a_plugin_whose_row_is_not_marked(demo):
    async with demo() as user:
        for name in ("a", "b"):
            user.session.observe(record_of(objects.node(name, 1, {KVM: (8, 7), GPU: (8, 7)}, {})))
            for plugin in ("virt-handler", "nvidia-device-plugin"):
                user.session.observe(
                    record_of(objects.pod(f"x/{plugin}-{name}", name, 1, objects.plugin_spec(), "DaemonSet"))
                )
        table, rows = user.app.screen.table, [("a", KVM), ("b", KVM), ("a", GPU), ("b", GPU)]
        await eventually(lambda: table.keys[:4] == rows, what="the rows of both nodes")
        await user.press("space", "j", "j", "space", "R")
        await user.sees("Mark one plugin's at a time")


async def test_quitting_during_an_action_asks_first_and_x_cancels_it(demo, monkeypatch):
    monkeypatch.setattr("console.sources.demo.fleet.POD_START", 3600)
    async with demo() as user:
        await user.press("R")
        await user.confirms()
        await user.sees("x cancels")
        await user.press("q")
        await user.sees(f"Restart the plugin on {VM_1} is still running")
        await user.may_answer()
        await user.press("enter", "x")
        await user.sees(f"Restart the plugin on {short(VM_1)} cancelled")
        assert user.actions[-1].outcome == "cancelled"


async def test_a_drain_is_planned_again_when_a_switch_changes(demo):
    async with demo("unhealthy") as user:
        await user.press("D")
        await user.sees("evict 3 pods", "[ ] force")
        await user.may_answer()
        await user.click("Button:last-of-type")
        await user.sees("[x] devices only", "holds no devices")


async def test_space_ticks_a_switch_and_is_never_a_yes(demo):
    async with demo("unhealthy") as user:
        await user.press("D")
        await user.sees("evict 3 pods", "[ ] force")
        await user.may_answer()
        await user.press("tab", "space", "tab", "space")
        await user.sees("[x] force")
        assert not user.actions


async def test_the_log_follows_the_plugin_across_its_restart(demo):
    async with demo("scan-once") as user:
        await user.press("l")
        await user.sees("Found 4 devices")
        await user.session.executor.carry_out(await user.session.planner.plan(Request("rescan", (NET_2,))), agree)
        await user.sees("Found 4 devices", "Found 8 devices")


async def test_suspect_nodes_are_probed_unasked_only_with_the_setting(demo):
    async with demo("unhealthy", config=Config(probe=ProbeSettings(automatic=True))) as user:
        user.session.spawn(user.session.probe_suspects())
        await user.sees("holds the unhealthy devices GPU-6b1f02c4")
        assert list(user.session.state.all(ProbeReport)) == [GPU_3]


async def test_a_restart_that_would_lose_good_gpus_cannot_be_confirmed_until_that_is_accepted(demo):
    async with demo("unhealthy") as user:
        await user.sees(f"{GPU_3} · nvidia.com/gpu")
        plugin = user.session.diagnosis.devices[GPU_3, GPU].plugin
        user.session.reader._fleet.logs[plugin, False].append("XidCriticalError: Xid=79 on Device=GPU-1")
        await user.press("R")
        await user.sees("Danger", "fallen off the bus")
        assert user.app.screen.query_one("#confirm").disabled
        await user.may_answer()
        await user.click("#accept")
        await eventually(lambda: not user.app.screen.query_one("#confirm").disabled, what="Confirm to be offered")


@pytest.mark.parametrize("key", ["R", "c", "D"])
async def test_keys_typed_ahead_confirm_cancel_and_tick_nothing(demo, key):
    async with demo("unhealthy") as user:
        await user.sees(f"{GPU_3} · nvidia.com/gpu")
        user.types_ahead(key, "tab", "enter")
        await user.may_answer()
        assert (user.actions, "[x]" in user.text, user.app.focused.id) == ([], False, "cancel")


async def test_the_probes_key_also_stops_it(demo):
    async with demo("unhealthy") as user:
        await user.press("P")
        await user.confirms()
        await user.sees(f"Probe {short(GPU_3)} verified")
        await user.press("P")
        await user.sees(f"The probe on {short(GPU_3)} is stopped")
        await eventually(lambda: not any("devconsole-probe" in key for key in user.session.state.all(Pod)))


async def test_a_cordon_takes_a_reason_and_the_row_then_shows_it(demo):
    async with demo("driver") as user:
        await user.press("j", "c")
        await user.may_answer()
        await user.press("w", *"Dead fan", "enter")
        assert cordoned(user) == []
        await user.press("enter")
        await user.sees("verified", "by demo", "Dead fan")
