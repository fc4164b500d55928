"""From a job's name to its cause."""

import pytest

from console.model.nodes import Node
from console.sources.demo.fleet import node_name
from tests.cluster import eventually
from tests.command import devconsole


@pytest.mark.parametrize("from_its_page", [False, True])
async def test_a_jobs_name_leads_to_the_cordon_of_its_bad_node_within_six_keys(demo, from_its_page):
    async with demo("bad-node") as user:
        await user.press(*["6"] * from_its_page, "slash", *"llm-finetune", "enter")
        await user.sees("llm-finetune", "uncorrectable ECC error")
        if from_its_page:
            await user.press("enter")
            await user.sees("RuntimeError: CUDA error", "c cordon its node")
        await user.press("c")
        await user.confirms()
        await eventually(lambda: user.session.state.get(Node, node_name("gpu", 2)).cordoned)


async def test_a_bad_node_goes_from_its_crash_through_cordon_test_and_uncordon_to_the_postmortem(demo, tmp_path):
    path, bad = tmp_path / "run.jsonl.zst", node_name("gpu", 2)
    async with demo("bad-node", record=True, record_to=path) as user:
        await user.sees("jobs crash", "c cordons")
        await user.press("c")
        await user.confirms()
        await user.sees("verified", "T tests the devices")
        await user.press("u")
        await user.sees("No test has passed since the fault")
        await user.may_answer()
        await user.press("T")
        await user.sees("asks for 2 of 8 nvidia.com/gpu")
        await user.confirms()
        await user.sees("test failed: memory", "uncorrectable ECC error", "esc dismisses")
        await eventually(lambda: [each.code for each in user.session.diagnosis.findings()] == ["test-failed"])
        await user.press("T")
        await user.confirms()
        await user.sees("passed on 2 of 8 devices")
        await user.press("u")
        await user.sees(f"Uncordon {bad}", "nvidia.com/gpu passed")
        await user.confirms()
        await eventually(lambda: not user.session.state.get(Node, bad).cordoned and not user.app.screen_context.running)
        assert not any(each.alarming for each in user.session.diagnosis.findings())
    report = devconsole("report", path).stdout
    assert "could not write GPU memory" in report
    assert "passed on 2 of 8 devices" in report
