"""Each pod that has no node gets its own reason, and only a loss that explains it starves it."""

import pytest
from msgspec.structs import replace

from console.model.nodes import Event
from console.sources.demo import objects
from console.sources.logs import event_list
from console.views.details.pod import waiting_pods
from tests.world import GPU, LONG_AGO, NOW, World, record_of


@pytest.fixture
def fleet(world):
    """Two nodes of 8 GPUs and 16 CPUs, with 3 and 2 free."""
    nodes = []
    for name, held in (("node-1", 5), ("node-2", 6)):
        node = world.node({GPU: "8/8"}, {"pool": name}, name)
        nodes.append(world.with_status(node, allocatable={GPU: "8", "cpu": "16"}))
        world.plugin("nvidia-device-plugin", node=name)
        world.holder(f"on-{name}", GPU, held, name)
    return nodes


def wait(world, amount=1, resource=GPU, says=None, cpu="1", ago=600, name="job", **spec):
    pod = objects.waiting_pod(f"work/{name}", NOW - ago, resource, amount)
    pod["spec"] |= spec
    pod["spec"]["containers"][0]["resources"]["requests"] = {"cpu": cpu}
    if says is not None:
        pod["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": says}] * bool(says)
    return world.put(pod)


def why(world):
    ((_, found),) = waiting_pods(world.session)
    return found


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(
    ("pod", "reason", "names"),
    [
        ({"resource": "nvidia.com/gpus"}, "not-offered", f"is {GPU}."),
        ({"amount": 9}, "too-large", "8"),
        ({"amount": 4}, "fragmented", "5 are free"),
        ({"amount": 6}, "in-use", "Pod default/on-node-2"),
        ({"nodeSelector": {"pool": "h100"}}, "unselected", "pool=h100"),
        ({"cpu": "64"}, "other-resource", "64 CPUs"),
        ({"says": "0/2 nodes are available: 2 Insufficient memory. preemption: none"}, "other-resource", 'memory".'),
        ({"says": "0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules."}, "rule", "anti-affinity"),
        ({"says": "3/8 tasks in gang unschedulable: pod group is not ready"}, "gang", "3/8"),
        ({"says": "Non-preemptible workload is over quota"}, "quota", "over quota"),
        ({"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}, "queued", "admission"),
        ({"schedulingGates": [{"name": "acme.example/hold"}]}, "gated", "acme.example/hold"),
        ({"says": "", "ago": 5}, "new", "default-scheduler"),
    ],
)
def test_a_wait_with_a_reason_is_no_alarm(world, pod, reason, names):
    wait(world, **pod)
    assert (why(world).reason, world.alarms) == (reason, [])
    assert names in why(world).text
    assert world.session.state.jobs.pending[pod.get("resource", GPU)] == 1


@pytest.mark.parametrize(
    ("marks", "tolerations", "reason"),
    [
        ({"unschedulable": True}, [], "cordoned"),
        ({"taints": [{"key": "repair", "effect": "NoSchedule"}]}, [], "tainted"),
        (
            {"taints": [{"key": "repair", "effect": "NoSchedule"}]},
            [{"key": "repair", "operator": "Exists"}],
            "unexplained",
        ),
    ],
)
def test_devices_that_are_free_only_where_it_cannot_go(world, fleet, marks, tolerations, reason):
    world.marked(fleet[0], **marks)
    wait(world, 3, tolerations=tolerations)
    assert (why(world).reason, "node-1" in why(world).text) == (reason, True)
    assert ("repair" in why(world).text) == (reason == "tainted")


def test_usable_devices_leave_out_a_cordoned_node(world, fleet):
    total = world.session.diagnosis.totals[GPU]
    assert (total.usable, total.largest_fit) == (5, 3)
    world.marked(fleet[0], unschedulable=True)
    assert (total.usable, total.largest_fit) == (2, 2)


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(
    ("says", "reason"), [("0/2 nodes are available: 2 rejected by extender.", "unexplained"), ("", "no-scheduler")]
)
def test_a_long_wait_beside_idle_devices_is_a_warning(world, says, reason):
    wait(world, says=says, ago=200)
    assert [(each.code, each.severity) for each in world.findings] == [("pods-waiting", "info")]
    world.wait(101)
    assert (world.alarm.code, why(world).reason) == ("pods-waiting", reason)


@pytest.mark.usefixtures("fleet")
def test_devices_that_have_only_just_come_free_are_not_idle(world):
    holder = world.holder("more", GPU, 3)
    wait(world, 3)
    world.remove(holder)
    world.wait(5)
    assert world.ever_raised == []


@pytest.mark.usefixtures("fleet")
def test_a_loss_starves_only_the_pods_that_it_explains(world):
    wait(world, 3, name="fits")
    wait(world, 9, name="too-many-gpus")
    wait(world, 3, name="too-many-cpus", cpu="64")
    wait(world, 3, name="elsewhere", nodeSelector={"pool": "node-2"})
    wait(world, 3, name="cpus-in-use", says=f"0/2 nodes are available: 1 Insufficient cpu, 2 Insufficient {GPU}.")
    wait(world, 3, name="gated", schedulingGates=[{"name": "hold"}])
    world.with_status(world.node({GPU: "8/6"}, {"pool": "node-1"}), allocatable={GPU: "6", "cpu": "16"})
    assert (world.alarm.code, world.alarm.starved) == ("devices-unhealthy", ("work/fits",))
    assert [(job.name, job.waiting) for job in world.alarm.workloads] == [("fits", 1), ("on-node-1", 0)]


def test_a_finding_gives_the_devices_of_the_whole_job(world):
    for number in range(1, 5):
        world.node({GPU: "8/7" if number == 1 else "8/8"}, name=f"node-{number}")
        pod = objects.pod(
            f"research/train-{number}", f"node-{number}", LONG_AGO, objects.workload_spec({GPU: 8}), "Job"
        )
        pod["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "llm", "job-name": f"llm-{number}"}
        world.put(pod)
    assert [(str(job), job.pods, job.devices, job.nodes) for job in world.alarm.workloads] == [
        ("JobSet research/llm", 4, 32, 4)
    ]


def test_with_some_nodes_out_of_sight_no_arithmetic_is_done():
    world = World()
    world.session.state.has_every_node = False
    wait(world)
    assert why(world).reason == "unknown"


@pytest.mark.usefixtures("fleet")
def test_a_pod_that_the_first_release_recorded_is_never_called_idle(world):
    pod = record_of(objects.waiting_pod("work/old", LONG_AGO, GPU))
    world.session.observe(replace(pod, job=None, scheduling=None))
    world.wait(1)
    assert (world.alarms, "not recorded" in why(world).text) == ([], True)


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(
    "says", ["0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims.", "over quota"]
)
def test_a_pod_that_something_else_holds_back_is_not_starved_by_a_later_loss(world, says):
    wait(world, 3, says=says)
    world.node({GPU: "8/5"})
    assert world.alarm.starved == ()


@pytest.mark.usefixtures("fleet")
def test_a_gate_that_has_just_gone_and_room_that_is_promised_are_not_idle(world):
    wait(world, says="Scheduling is blocked due to non-empty scheduling gates", name="admitted")
    pod = objects.waiting_pod("work/urgent", NOW - 600, GPU, 3)
    world.with_status(pod, nominatedNodeName="node-1")
    assert world.ever_raised == []


def keeping_off(*names, key="kubernetes.io/hostname", operator="NotIn"):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(names)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    ("rule", "reason", "says"),
    [
        (keeping_off("host-0"), "fragmented", "9 are free"),
        (keeping_off("host-0", "host-3", "gone"), "fragmented", "6 are free"),
        (keeping_off("host-2", operator="In"), "in-use", "3 are free. The rest are held by Pod default/on-2."),
        (keeping_off(*(f"host-{number}" for number in range(4))), "unselected", "On node-0 and 3 more"),
    ],
)
def test_a_node_that_a_pod_names_is_told_apart_from_its_like_nodes(world, rule, reason, says):
    for number in range(4):
        world.node({GPU: "8/8"}, {"kubernetes.io/hostname": f"host-{number}"}, f"node-{number}")
        world.holder(f"on-{number}", GPU, 5, f"node-{number}")
    wait(world, 4, affinity=rule)
    assert (why(world).reason, says in why(world).text) == (reason, True)


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(("least", "is_incomplete"), [(2, True), (1, False)])
def test_a_gang_that_lacks_members_is_told_from_one_that_lacks_room(world, least, is_incomplete):
    wait(world, says=f"pod group is not ready, 1 Pending, {least} minAvailable")
    assert (why(world).reason, "has only 1 pod" in why(world).text) == ("gang", is_incomplete)


@pytest.mark.usefixtures("fleet")
def test_an_autoscalers_refusal_is_quoted_although_the_scheduler_sends_the_same_reason_later(world):
    wait(world, 6)
    events = [
        Event("Pod work/job", "FailedScheduling", words, sender, at=NOW + at, is_warning=True, name=sender)
        for at, sender, words in (
            (-9, "karpenter", "all instance types exceed limits"),
            (0, "default-scheduler", "0/2"),
        )
    ]
    world.session.observe(event_list("Pod work/job", NOW, events))
    world.session.settle()
    assert ("exceed limits" in why(world).text, "No node is coming" in why(world).advice, world.alarms) == (
        True,
        True,
        [],
    )


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(("ago", "is_named"), [(3600, True), (60, False)])
def test_a_holder_that_never_gets_past_its_init_containers_is_named(world, ago, is_named):
    stray = objects.pod("work/stray", "node-1", NOW - ago, objects.workload_spec({GPU: 3}))
    world.put(objects.held_in_init(stray, "wait-for-master", NOW - ago))
    wait(world, 6)
    assert (why(world).reason, "stray" in why(world).advice) == ("in-use", is_named)
