"""A fleet on a real API server, with the real DaemonSet controller. The test plays the kubelets."""

import asyncio
import time
from collections import Counter

from console.sources.demo import objects
from tests.actions.scene import session_on
from tests.cluster import eventually, until
from tests.e2e.checking import Check
from tests.e2e.kubelets import DAEMONSETS, NODES, Kubelets


async def test_nodes_that_join_slowly_leave_and_return_and_a_rolling_update_raise_nothing(plane):
    kubelets = Kubelets(plane)
    kubelets.deploy("nvidia-device-plugin", objects.plugin_spec())
    for number in range(8):
        kubelets.join(f"gpu-{number}")

    async def reaches(image, pods):
        await eventually(lambda: kubelets.work() == {image: pods}, what=f"{pods} pods of {image}")
        await eventually(lambda: statuses() == {"healthy": pods}, what="every row to be healthy")

    def statuses():
        return Counter(row.status for row in session.diagnosis.devices.values())

    async with session_on(plane) as session:
        await reaches("nvidia-device-plugin:v1", 8)
        patch = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "plugin:v2"}]}}}}
        plane.request("PATCH", f"{DAEMONSETS}/nvidia-device-plugin", patch, "application/strategic-merge-patch+json")
        await reaches("plugin:v2", 8)

        kubelets.join("gpu-slow", ready=False)
        await eventually(lambda: statuses()["settling"], what="the new node's row")
        assert (await asyncio.to_thread(Check, plane)).alarms == []
        await reaches("plugin:v2", 9)

        plane.request("DELETE", f"{NODES}/gpu-0")
        await eventually(lambda: statuses() == {"healthy": 8}, what="the node to leave")
        kubelets.join("gpu-0")
        await eventually(lambda: statuses()["settling"], what="its successor's row")
        kubelets.report("gpu-0", devices=8)
        await reaches("plugin:v2", 9)
        opened = [each.story.finding for each in session.timeline if getattr(each.story, "change", "") == "opened"]
        assert [finding for finding in opened if finding.alarming] == []


def test_the_load_on_the_api_server_does_not_grow_with_the_broken_nodes(plane):
    kubelets = Kubelets(plane)
    kubelets.deploy("nvidia-driver-daemonset", {"containers": [{"name": "main"}]})

    def requests_with(nodes):
        for number in range(len(kubelets.pods()), nodes):
            kubelets.join(f"gpu-{number}")
        until(lambda: len(kubelets.pods()) == nodes, what="the driver's pods")
        for pod in kubelets.pods():
            now = time.time() + 1
            running = objects.pod("driver", "", now, {}, ready=False)
            kubelets.set_status(pod, objects.restarted(running, 5, (now - 2, now)))
        before = len(plane.audit())
        (alarm,) = Check(plane).alarms
        assert (alarm["code"], len(alarm["nodes"])) == ("driver-stack-down", nodes)
        ours = [each for each in plane.audit()[before:] if each["userAgent"].startswith("devconsole")]
        return len({each["auditID"] for each in ours if each["verb"] != "watch" and "objectRef" in each})

    few = requests_with(5)
    assert 0 < requests_with(40) <= few
