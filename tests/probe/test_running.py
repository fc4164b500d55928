from console.config import Config, load_profiles
from console.live import Options, agree, open_demo
from console.model.workloads import Pod
from console.planning.plan import DrainOptions, Request


async def test_no_more_probes_run_at_once_than_the_limit(monkeypatch):
    monkeypatch.setattr("console.actions.probes.MOST_PROBES", 2)
    async with open_demo(Options(Config(), load_profiles()), []) as session:
        plan = await session.planner.plan(Request("probe", ("gpu-01", "gpu-02", "gpu-03")))
        assert await session.executor.carry_out(plan, agree) == "failed"
        assert sum("devconsole-probe" in key for key in session.state.all(Pod)) == 2


async def test_a_probe_does_not_block_a_drain_of_its_node():
    async with open_demo(Options(Config(), load_profiles()), []) as session:
        await session.executor.carry_out(await session.planner.plan(Request("probe", ("gpu-01",))), agree)
        plan = await session.planner.plan(Request("drain", ("gpu-01",), drain=DrainOptions(ignore_daemonsets=True)))
        assert await session.executor.carry_out(plan, agree) == "verified"
