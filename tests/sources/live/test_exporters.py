"""Exporters are read within the budget, suspects first, and what was not read is counted."""

import pytest

from console.kube.api import KubeError
from console.sources.demo import objects
from console.sources.live import inspector
from console.sources.live.exporters import AT_ONCE, MOST_FAILURES_IN_A_ROW
from console.views.blind_spots import unread_exporters
from tests.world import GPU, LONG_AGO, World

NODES = [f"node-{number}" for number in range(10, 40)]


class Pages:
    def __init__(self, page):
        self.page, self.asked = page, []

    async def get(self, path, **_):
        self.asked.append(path.partition("exporter-node")[2].partition(":")[0])
        if self.page is None:
            raise KubeError("no answer")
        return self.page


@pytest.fixture
def world():
    world = World()
    for name in NODES:
        world.node({GPU: "8/8"}, name=name)
        world.agent("gpu-operator/nvidia-dcgm-exporter", node=name)
    return world


async def test_cordoned_nodes_and_those_with_failed_pods_come_first_and_the_rest_are_counted(world, monkeypatch):
    monkeypatch.setattr(inspector, "SURVEY_BUDGET", 5)
    world.marked(world.node({GPU: "8/8"}, name="node-39"), unschedulable=True)
    world.with_status(objects.pod("a/job", "node-30", LONG_AGO, objects.workload_spec({GPU: 1})), phase="Failed")
    pages = Pages(b'DCGM_FI_DEV_GPU_TEMP{gpu="0"} 60')
    reading = inspector.Inspector(world.session, pages)
    for _ in range(2):
        await reading.survey_exporters()
    assert pages.asked == ["30", "39", "10", "11", "12"]
    assert unread_exporters(world.session).startswith("Not read: 25 of 30 GPU exporters.")


async def test_the_survey_stops_where_no_exporter_answers(world):
    pages = Pages(None)
    reading = inspector.Inspector(world.session, pages)
    for _ in range(2):
        await reading.survey_exporters()
    assert len(pages.asked) < MOST_FAILURES_IN_A_ROW + AT_ONCE
    assert "30 of 30 GPU exporters (no answer)" in unread_exporters(world.session)


async def test_a_fault_stays_when_its_exporter_stops_answering(world):
    pages = Pages(b'DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="0"} 1')
    reading = inspector.Inspector(world.session, pages)
    for page in (pages.page, None):
        pages.page = page
        await reading.read_exporter("gpu-operator/nvidia-dcgm-exporter-node10")
        world.session.settle()
        assert world.alarm.code == "hardware-fault"
