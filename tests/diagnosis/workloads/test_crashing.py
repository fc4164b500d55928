"""Jobs that start and then crash: is it the node, or the job? Each alarm has a twin that must stay quiet."""

import pytest

from console.model.statuses import JobKey
from console.sources.demo import objects
from console.views.details.pod import Reasons
from tests.jobs import condition, launcher, machine, pod_of
from tests.world import GPU, KVM, NOW, World

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
EITHER = "RuntimeError: CUDA error: unspecified launch failure"
OWN = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"
VICTIM = "NCCL WARN socketProgress: Connection closed by remote peer {}<41234>"
UNKNOWN = "QuuxError: the quux is loose"


@pytest.fixture
def world():
    world = World()
    for number in range(1, 6):
        world.node({GPU: "8/8"}, name=f"node-{number}")
    return world


def blamed(world):
    return [node for each in world.alarms for node in each.nodes]


def why(world, name, kind="Job", namespace="ml"):
    return Reasons(world.session).of_job(JobKey(kind, namespace, name))


def test_a_nodes_signature_counts_once_and_takes_the_devices_out_of_use(world):
    world.put(pod_of("train", "node-2", number=1))
    world.dies(pod_of("train", "node-1"), "secret step 5", ECC, "For debugging consider passing CUDA_LAUNCH_BLOCKING=1")
    alarm = world.alarm
    assert (alarm.code, alarm.nodes, alarm.action) == ("jobs-crashing", ("node-1",), "cordon")
    assert alarm.cause.text == "uncorrectable ECC error encountered"
    assert (world.row(GPU).status, world.row(GPU).usable, world.row(GPU, "node-2").status) == ("warning", 0, "healthy")
    assert (why(world, "train").reason, why(world, "train").node) == ("bad-node", "node-1")


def test_the_blame_outlasts_the_pod_and_ends_with_a_reboot(world):
    world.remove(world.dies(pod_of("train", "node-1"), ECC))
    world.wait(7200, step=600)
    assert blamed(world) == ["node-1"]
    world.ready(world.node({GPU: "8/8"}), True, world.now)
    assert world.findings == []


def test_the_blame_ends_after_an_hour_if_a_later_job_works_there(world):
    world.dies(pod_of("train", "node-1"), ECC)
    world.put(pod_of("later", "node-1", NOW + 1))
    world.wait(3000, step=600)
    assert blamed(world) == ["node-1"]
    world.wait(1200, step=600)
    assert world.alarms == []


@pytest.mark.parametrize("line", [EITHER, OWN, UNKNOWN])
def test_retries_of_one_job_prove_nothing(world, line):
    world.put(pod_of("train", "node-2", number=9))
    for number in range(4):
        world.dies(pod_of("train", "node-1", NOW - 500 + 100 * number, number), line, ago=450 - 100 * number)
    assert [(each.code, each.severity) for each in world.findings] == [("jobs-crashing", "info")]
    assert (world.row(GPU).status, why(world, "train").reason) == ("healthy", "crashing")


def test_the_runs_of_a_cron_job_are_one_job(world):
    for name in ("nightly-29000001", "nightly-29000002"):
        world.dies(pod_of(name, "node-1"), EITHER)
    assert world.alarms == []


@pytest.mark.parametrize(
    ("lines", "works_elsewhere", "fails_elsewhere", "nodes"),
    [
        ((EITHER, EITHER), False, False, ["node-1"]),
        ((EITHER, EITHER), False, True, []),
        ((UNKNOWN, "other words"), True, False, ["node-1"]),
        ((UNKNOWN, UNKNOWN), False, False, []),
        ((UNKNOWN, UNKNOWN), True, True, []),
        ((OWN, OWN), True, False, ["node-1"]),
        ((OWN, OWN), False, False, []),
        ((OWN, UNKNOWN), True, False, []),
    ],
)
def test_two_jobs_on_one_node(world, lines, works_elsewhere, fails_elsewhere, nodes):
    for index, (name, line) in enumerate(zip("ab", lines, strict=True)):
        world.dies(pod_of(name, "node-1"), line, ago=300)
        if works_elsewhere:
            world.put(pod_of(name, "node-2", number=1))
        for number in range(2, 4) if fails_elsewhere else ():
            world.dies(
                pod_of(
                    name,
                    f"node-{number + index + 1}" if number + index < 5 else "node-3",
                    NOW - 400 + 70 * number,
                    number,
                ),
                line,
                ago=350 - 70 * number,
            )
    assert [node for node in blamed(world) if node == "node-1"] == nodes


def test_an_unknown_error_is_not_the_nodes_if_a_later_pod_works_there(world):
    world.put(pod_of("later", "node-1", NOW - 200))
    for name in "ab":
        world.put(pod_of(name, "node-2", number=1))
        world.dies(pod_of(name, "node-1"), UNKNOWN, ago=300)
    assert world.alarms == []


@pytest.mark.parametrize("code", [137, 143])
def test_a_pod_that_was_killed_has_not_crashed(world, code):
    world.dies(pod_of("train", "node-1"), ECC, code=code)
    assert world.findings == []


def test_in_distributed_jobs_the_first_error_that_is_no_victims_leads(world):
    for name in "ab":
        world.dies(pod_of(name, "node-1", number=0), VICTIM.format("192.0.2.9"), ago=100)
        world.dies(pod_of(name, "node-2", number=1), EITHER, ago=95)
        world.dies(pod_of(name, "node-3", number=2), UNKNOWN, ago=60)
    assert blamed(world) == ["node-2"]


@pytest.mark.parametrize(("names", "nodes"), [("ab", ["node-3"]), ("a", [])])
def test_a_peers_address_names_its_node(world, names, nodes):
    for number, name in enumerate(names):
        world.with_status(pod_of(name, "node-3", number=1), podIP=f"192.0.2.{number}")
        world.dies(pod_of(name, "node-1"), VICTIM.format(f"192.0.2.{number}"))
    assert blamed(world) == nodes
    assert "node-3" in why(world, "a").text


def test_a_crash_on_a_node_with_a_known_fault_is_that_faults_effect(world):
    world.node({GPU: "8/7"})
    world.dies(pod_of("train", "node-1"), ECC)
    assert [each.code for each in world.findings] == ["devices-unhealthy"]


def test_no_cordon_is_offered_for_most_of_the_fleet(world):
    for number in range(1, 5):
        world.dies(pod_of(f"job{number}", f"node-{number}"), "CUDA failure 'system not yet initialized'")
    assert (len(world.alarm.nodes), world.alarm.action, world.row(GPU).usable) == (4, None, 0)


def test_only_a_few_logs_are_asked_for_and_the_first_rank_to_end_is_among_them(world):
    for number in range(100):
        world.put(
            objects.ended(pod_of("big", f"node-{number % 5 + 1}", number=number), NOW - 100 + (number + 63) % 100)
        )
    asked = [each.key for each in world.session.diagnosis.questions()]
    assert ("ml/big-37" in asked, len(asked) <= 6) == (True, True)


def test_a_pod_that_ran_once_does_not_keep_crashing(world):
    world.dies(pod_of("train", "node-1", NOW - 200_000), ago=100_000)
    assert "has crashed" in why(world, "train").text


@pytest.mark.parametrize(("phase", "nodes"), [("Failed", ["virt-1"]), ("Running", [])])
def test_a_machine_whose_card_cannot_be_attached_blames_the_cards_row(world, phase, nodes):
    world.node({KVM: "110/110", "acme.example/card": "1/1"}, name="virt-1")
    world.put(launcher("desk", "virt-1"))
    error = condition("Synchronized", False, "vfio 0000:01:00.0: group 1 is not viable", at=NOW)
    world.remove(world.put(machine("desk", "virt-1", phase, error)))
    assert blamed(world) == nodes
    assert (world.row(KVM, "virt-1").status, world.row("acme.example/card", "virt-1").usable) == (
        "healthy",
        1 - len(nodes),
    )


@pytest.mark.parametrize(("counts", "affected"), [("0/0", []), ("8/7", ["train"])])
def test_a_running_job_is_affected_only_by_a_fault_that_can_harm_it(world, counts, affected):
    world.put(pod_of("train", "node-1"))
    world.plugin("nvidia-device-plugin")
    world.node({GPU: counts})
    if counts == "0/0":
        world.kubelet_start()
    world.wait(60)
    assert [each.name for each in world.alarm.workloads] == affected
