"""What a screen shows before any key is pressed, on a narrow and on a wide terminal."""

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.model.observations import SourceStatus, Trouble
from console.modes.live import Options, open_live
from tests.actions.scene import add_node, grant_printed_roles
from tests.cluster import eventually
from tests.screens.cloud_fleet import cloud_fleet
from tests.world import GPU, World


async def test_a_wide_terminal_has_the_selected_rows_evidence_devices_and_jobs_beside_the_table(demo):
    async with demo("unhealthy", size=(200, 50)) as user:
        await user.sees("Evidence", "GPU-6b1f161b unhealthy", "holds research/trainer")


async def test_without_a_fault_the_first_screen_points_to_the_jobs_that_wait(demo):
    async with demo("pending", size=(80, 24)) as user:
        await user.sees("7 pods Pending", "press 6 for why", "fragmented")


async def test_on_a_short_terminal_the_notices_take_one_line_and_the_help_has_them_all(console):
    world = World(without=["events"])
    world.node({GPU: "8/8"})
    world.session.observe(SourceStatus("leases", "stale", "connection refused"))
    world.session.observe(Trouble("The last trouble."))
    async with console(world.session, (80, 24)) as user:
        await user.sees("? shows all 3")
        assert user.lines[3].startswith("RESOURCE")
        await user.press("question_mark")
        await user.sees("connection refused", "The last trouble.")


async def test_the_map_has_a_cell_for_each_node(console):
    async with console(cloud_fleet().session) as user:
        await user.press("b")
        await user.sees("6.8.0-52-generic ✖✖✖", "Each cell is a node")
        assert user.text.count("▪") == 200 - 7


async def test_enter_in_the_copy_dialog_copies_and_opens_nothing(demo):
    async with demo("driver") as user:
        await user.press("C")
        await user.sees("Four lines for a chat")
        await user.press("enter")
        await user.sees("Copied")
        assert (user.app.clipboard.startswith("Cluster demo:"), user.app.screen.TAB) == (True, "Devices")


async def test_cordoned_nodes_can_be_filtered_for(console):
    world = World()
    world.node({GPU: "8/8"}, name="open")
    world.marked(world.node({GPU: "8/8"}), unschedulable=True)
    async with console(world.session) as user:
        await user.press("slash", *"cordoned", "enter")
        assert user.app.screen.table.keys == [("node-1", GPU)]


async def test_a_user_who_may_not_write_is_told_so_and_offered_no_such_key(api, console):
    add_node(api, "gpu-1", {GPU: 8})
    grant_printed_roles(api)
    for name, mode in (("reader", "read-only"), ("on-call", "read-write")):
        flags = Flags(str(api.kubeconfig), as_user=name)
        async with open_live(Options(Config(), load_profiles(), flags)) as session, console(session) as user:
            everything = session.permitted
            session.keep_investigating()
            await eventually(lambda session=session, before=everything: session.permitted is not before)
            await user.sees("gpu-1", mode)
            assert ("c cordon" in user.text) == (mode == "read-write")
