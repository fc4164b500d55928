from console.config import Config, load_profiles
from console.model.workloads import Pod
from console.modes.live import Options, agree, open_demo
from console.planning.plan import DrainOptions, Request
from console.sources.demo.server import DemoServer
from tests.cluster import eventually
from tests.demo_nodes import GPU_1, GPU_2, GPU_3, NET_2, VM_2


async def test_no_more_probes_run_at_once_than_the_limit(monkeypatch):
    monkeypatch.setattr("console.actions.probes.MOST_PROBES", 2)
    async with open_demo(Options(Config(), load_profiles()), []) as session:
        plan = await session.planner.plan(Request("probe", (GPU_1, GPU_2, GPU_3)))
        assert await session.executor.carry_out(plan, agree) == "failed"
        assert sum("devconsole-probe" in key for key in session.state.all(Pod)) == 2


async def test_a_probe_does_not_block_a_drain_of_its_node():
    async with open_demo(Options(Config(), load_profiles()), []) as session:
        await session.executor.carry_out(await session.planner.plan(Request("probe", (GPU_1,))), agree)
        plan = await session.planner.plan(Request("drain", (GPU_1,), drain=DrainOptions(ignore_daemonsets=True)))
        assert await session.executor.carry_out(plan, agree) == "verified"


async def test_automatic_probing_stops_only_its_own_and_no_pod_is_removed_without_grace(monkeypatch):
    graces, delete = [], DemoServer.delete

    async def noting(server, path, options):
        graces.extend([options.get("gracePeriodSeconds")] * ("devconsole-probe" in path))
        return await delete(server, path, options)

    monkeypatch.setattr(DemoServer, "delete", noting)
    async with open_demo(Options(Config(), load_profiles()), ["kubelet-restart", "scan-once"]) as session:
        await session.concluded(wait=False)
        probes, by_hand, other = session.executor.probes, VM_2, NET_2
        await session.executor.carry_out(await session.planner.plan(Request("probe", (by_hand,))), agree)
        session.spawn(session.probe_suspects())
        await eventually(lambda: other in probes.automatic)
        plan = await session.planner.plan(Request("restart", (by_hand, other)))
        assert await session.executor.carry_out(plan, agree) == "verified"
        await eventually(lambda: other not in probes)
        assert by_hand in probes
    assert set(graces) == {1}
