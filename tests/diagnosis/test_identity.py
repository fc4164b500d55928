"""One cause is one finding, with one id for as long as the cause lasts."""

from console.model.observations import FindingChange
from console.report.check import check_json
from console.sources.demo import objects
from tests.world import GPU, NOW


def changes(world):
    stories = (moment.story for moment in world.session.timeline)
    return [(each.change, each.finding.severity) for each in stories if isinstance(each, FindingChange)]


def crashing(world, node):
    return world.put(objects.restarted(world.plugin("nvidia-device-plugin", node=node), 9, (NOW - 9, NOW - 8)))


def test_a_fault_that_gets_worse_or_better_stays_the_same_finding(world):
    world.plugin("nvidia-device-plugin")
    ids = set()
    for counts in ("8/7", "8/0", "8/6"):
        world.node({GPU: counts})
        world.wait(30)
        ids |= {finding["id"] for finding in check_json(world.session)["findings"]}
    assert ids == {f"devices-unhealthy/{GPU}"}
    assert changes(world) == [("opened", "warning"), ("changed", "critical"), ("changed", "warning")]


def test_a_finding_on_several_nodes_is_as_bad_as_the_worst_and_speaks_of_that_one(world):
    for number, counts in enumerate(["8/7", "8/7", "8/7", "8/0"]):
        world.plugin("nvidia-device-plugin", node=f"node-{number}")
        world.node({GPU: counts}, name=f"node-{number}")
    assert (world.alarm.severity, len(world.alarm.nodes)) == ("critical", 4)
    assert world.alarm.detail == f"node-3: {world.row(GPU, 'node-3').verdict}"
    assert any(each.node == "node-3" for each in world.alarm.evidence)


def test_nodes_without_the_hardware_stay_out_of_the_alarm_about_their_plugin(world):
    crashing(world, "node-1")
    crashing(world, "node-2")
    world.node({GPU: "8/0"})
    world.node({}, name="node-2")
    assert [(each.severity, each.nodes) for each in world.findings] == [
        ("critical", ("node-1",)),
        ("info", ("node-2",)),
    ]


def test_refusals_that_are_over_keep_their_id_and_leave_the_alarm(world):
    for node, ago in (("node-2", 1000), ("node-1", 0)):
        world.node({GPU: "8/8"}, name=node)
        world.holder(f"holder-{ago}", GPU, node=node, started=NOW - 500)
        world.refused("rpc failed", at=NOW - ago, node=node)
    alarm = world.alarm
    assert alarm.nodes == ("node-1",)
    world.wait(5)
    world.holder("later", GPU, started=world.now)
    assert [(each.id, each.severity) for each in world.findings] == [(alarm.id, "info")]
    assert changes(world)[-2:] == [("closed", "warning"), ("opened", "info")]
