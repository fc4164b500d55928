"""A verdict in parts: the path, the labelled lines, the totals, and the text for a chat."""

import io
import subprocess

import pytest
from rich.console import Console

from console.model.findings import Finding
from console.model.observations import SourceStatus
from console.report.check import check_json, print_check
from console.sources.demo import objects
from console.views.briefing import Part, for_a_chat, of_finding
from console.views.details.finding import remedy_command
from console.views.labelled import labelled_lines
from console.views.theme import TERMINAL
from console.views.totals import TOTAL_TITLES, total_cells
from tests.screens.cloud_fleet import EKS, GKE, OPENSHIFT, cloud_fleet
from tests.world import GPU, KVM, LONG_AGO, World

TYPE = "node.kubernetes.io/instance-type"


@pytest.fixture(scope="module")
def fleet():
    return cloud_fleet()


def printed(world):
    console = Console(file=io.StringIO(), width=10_000)
    print_check(console, world.session)
    return console.file.getvalue()


def row_json(world, node, resource=GPU):
    return next(
        row for row in check_json(world.session)["devices"] if (row["node"], row["resource"]) == (node, resource)
    )


def path_of(world, *row):
    return {link["name"]: link["state"] for link in row_json(world, *row)["path"]}


def test_the_path_marks_what_broke_what_waits_for_it_and_what_was_not_checked(fleet):
    assert path_of(fleet, EKS[3]) == {
        "hardware": "not-checked",
        "driver": "failing",
        "plugin": "waiting",
        "devices": "failing",
        "jobs": "waiting",
    }
    assert path_of(fleet, OPENSHIFT[1], KVM)["plugin"] == "failing"
    assert [name for name, state in path_of(fleet, GKE[7]).items() if state == "failing"] == ["hardware"]


def test_a_link_that_nothing_watches_is_never_ok():
    world = World()
    world.node({GPU: "8/8"})
    assert [name for name, state in path_of(world, "node-1").items() if state == "ok"] == ["devices"]
    world.tested(GPU)
    assert path_of(world, "node-1")["hardware"] == "ok"
    world.session.observe(SourceStatus("nodes", "stale", "connection refused"))
    assert set(path_of(world, "node-1").values()) == {"not-checked"}


def test_check_leads_with_the_worst_finding_and_says_its_error_and_its_change_once(fleet):
    text = printed(fleet)
    assert "NVIDIA driver keeps crashing" in text.splitlines()[2]
    assert (text.count("Could not resolve Linux kernel version"), text.count("6.8.0-52")) == (1, 1)
    labels = [part.label for part in of_finding(fleet.session, fleet.alarms[0]).parts]
    assert [label for label in labels if label not in ("Also", "Differs")] == ["Cause", "Changed", "Hits", "Next"]


def test_a_healthy_cluster_takes_a_few_lines_however_large_it_is():
    world = World()
    for number in range(50):
        world.node({GPU: "8/8"}, name=f"node-{number}")
        world.put(objects.lease(f"kube-system/lock-{number}", "holder", world.now, acquired=LONG_AGO))
    assert len(printed(world).splitlines()) <= 6


@pytest.mark.parametrize(
    ("others", "expected", "total"),
    [
        ([(110, {}), (110, {})], 110, "330"),
        ([(110, {}), (1000, {})], None, "1,110+"),
        ([(110, {})], None, "110+"),
        ([(110, {TYPE: "large"}), (110, {TYPE: "large"})], None, "220+"),
    ],
)
def test_the_totals_count_an_empty_node_as_its_like_nodes_if_those_agree(others, expected, total):
    world = World()
    for number, (devices, labels) in enumerate(others):
        world.node({KVM: f"{devices}/{devices}"}, labels, name=f"other-{number}")
    world.node({KVM: "0/0"})
    world.plugin("virt-handler")
    world.kubelet_start(ago=300)
    cells = dict(zip(TOTAL_TITLES, total_cells(world.session, KVM), strict=True))
    assert (row_json(world, "node-1", KVM)["expected"], cells["EXPECTED"].text) == (expected, total)
    assert cells["NODES"].text == f"{len(others)}/{len(others) + 1}"


def test_a_cordoned_device_node_is_listed_with_its_idle_devices_and_raises_nothing():
    world = World()
    world.marked(world.node({GPU: "8/8"}), unschedulable=True)
    world.marked(world.node({}, name="no-devices"), unschedulable=True)
    world.holder("train", GPU, 3)
    (cordon,) = check_json(world.session)["cordons"]
    assert (cordon["node"], cordon["idleDevices"], world.alarms) == ("node-1", 5, [])
    assert f"5 {GPU}" in printed(world)


def test_where_room_is_short_every_main_part_keeps_a_line_and_an_error_keeps_both_ends():
    cause = Part("Cause", f"starting the plugin: {'wrapped again: ' * 40}GPU is lost")
    parts = [cause, Part("Also", "An aside. " * 9), Part("Hits", "A job."), Part("Next", "Reboot the node.")]
    lines = [line.plain for line in labelled_lines(TERMINAL, parts, 60, room=4)]
    assert [line.split()[0] for line in lines if line[0] != " "] == ["Cause", "Hits", "Next"]
    assert ("starting the plugin" in lines[0], lines[1].endswith("GPU is lost"), len(lines)) == (True, True, 4)


def test_the_lines_for_a_chat_name_the_cluster_and_neither_mention_nor_run_anything(tmp_path):
    world = World()
    world.node({GPU: "8/0"})
    world.crashes(world.plugin("nvidia-device-plugin"), "error: @here $(touch a) `touch b`; touch c\nd > e")
    text = for_a_chat(world.session, world.alarm)
    assert [line.split()[0] for line in text.splitlines()] == ["Cluster", "Cause:", "Hits:", "Next:"]
    assert (text.startswith("Cluster test:"), "touch a" in text, "@here" in text) == (True, True, False)
    subprocess.run(["bash"], input=text, text=True, cwd=tmp_path, capture_output=True)
    assert list(tmp_path.iterdir()) == []


def test_the_command_for_a_finding_about_dra_pods_needs_no_resource():
    finding = Finding(id="a", code="pods-failing", severity="warning", action="test", nodes=("node-1",))
    assert remedy_command(finding, ("--context=prod",)) == "devconsole --context=prod test node-1"


def test_the_counts_of_a_node_that_is_not_ready_are_not_ok():
    world = World()
    world.with_status(world.node({GPU: "8/8"}), conditions=[{"type": "Ready", "status": "Unknown"}])
    assert (path_of(world, "node-1")["node"], path_of(world, "node-1")["devices"]) == ("failing", "not-checked")
