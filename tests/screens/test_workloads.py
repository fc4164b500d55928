"""From a job's name to its cause."""

import pytest

from console.model.nodes import Node
from console.sources.demo.fleet import node_name
from tests.cluster import eventually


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
