"""Pods that reach a node and cannot start or end there: is it the node, or the job?"""

import pytest

from console.model.inspections import PodWarning
from console.sources.demo import objects
from console.sources.logs import events_excerpt
from console.text.phrases import timestamp
from tests.world import GPU, KVM, LONG_AGO, NOW, record_of

CDI = "failed to create containerd container: unresolvable CDI devices nvidia.com/gpu=GPU-{}"


@pytest.fixture(autouse=True)
def nodes(world):
    for number in range(1, 4):
        world.node({GPU: "8/8"}, name=f"node-{number}")


def placed(world, name, node, reason, message="", ago=600):
    pod = objects.pod(f"work/{name}", node, NOW - ago, objects.workload_spec({GPU: 1}), "Job")
    return world.waits(pod, reason, message)


def test_one_error_from_several_jobs_on_one_node_is_the_node(world):
    for number, job in enumerate("abc"):
        placed(world, f"{job}-0", "node-1", "CreateContainerError", CDI.format(number))
    assert (world.alarm.code, world.alarm.nodes, world.alarm.action) == ("pods-failing", ("node-1",), "cordon")
    assert len(world.alarm.workloads) == 3


def test_one_job_that_fails_everywhere_is_the_job(world):
    for number in range(1, 4):
        placed(world, f"a-{number}", f"node-{number}", "CreateContainerError", CDI.format(number))
    assert (world.alarm.nodes, world.alarm.action) == ((), None)
    assert "may be at fault" in world.alarm.detail
    world.holder("another-job", GPU)
    assert "The job is at fault" in world.alarm.detail


def test_an_error_of_the_driver_is_the_nodes_although_only_one_job_has_met_it(world):
    for node in ("node-1", "node-2"):
        placed(world, f"a-{node[-1]}", node, "RunContainerError", "nvml error: driver/library version mismatch")
    assert (world.alarm.nodes, world.alarm.action) == (("node-1", "node-2"), "cordon")


def test_a_range_of_addresses_that_all_nodes_share_is_no_reason_for_a_cordon(world):
    for job in "ab":
        pod = placed(world, f"{job}-0", "node-1", "ContainerCreating")
        world.warned(pod, ("FailedCreatePodSandBox", "error at storage engine: Could not allocate IP in range"))
    assert (world.alarm.nodes, world.alarm.action) == ((), None)


@pytest.mark.parametrize(("runs_elsewhere", "blamed"), [(True, [("node-1",)]), (False, [])])
def test_a_program_that_several_jobs_miss_on_only_one_node_is_that_nodes(world, runs_elsewhere, blamed):
    for job in "ab":
        placed(world, f"{job}-0", "node-1", "RunContainerError", 'exec: "nvidia-smi": executable file not found')
    if runs_elsewhere:
        world.put(objects.pod("work/a-1", "node-2", LONG_AGO, objects.workload_spec({GPU: 1}), "Job"))
    assert [each.nodes for each in world.alarms] == blamed


@pytest.mark.parametrize(("state", "codes"), [("running", ["pods-failing"]), ("terminated", [])])
def test_a_pod_long_past_its_grace_period_is_a_fault_only_while_its_container_runs(world, state, codes):
    pod = objects.pod("work/a-0", "node-1", LONG_AGO, objects.workload_spec({GPU: 8}), "Job")
    pod["metadata"]["deletionTimestamp"] = timestamp(NOW - 3600)
    world.with_status(pod, containerStatuses=[{"name": "main", "state": {state: {"startedAt": timestamp(LONG_AGO)}}}])
    assert [each.code for each in world.alarms] == codes


def test_pods_that_went_around_a_sharing_scheduler_are_not_the_nodes_fault(world):
    world.plugin("hami-device-plugin")
    for job in "ab":
        pod = objects.pod(f"work/{job}-0", "node-1", NOW, objects.workload_spec({GPU: 1}), "Job")
        refusal = {"reason": "UnexpectedAdmissionError", "message": "rpc error: no binding pod found on node node-1"}
        world.with_status(pod, phase="Failed", containerStatuses=[], conditions=[], **refusal)
    assert (world.alarm.code, world.alarm.action) == ("admission-failures", None)
    assert "webhook" in world.alarm.advice


@pytest.mark.parametrize(
    ("reason", "message", "ago"),
    [
        ("ImagePullBackOff", "Back-off pulling image", 600),
        ("CrashLoopBackOff", "back-off 5m0s", 600),
        ("ContainerCreating", "", 600),
        ("RunContainerError", 'exec: "trian.py": executable file not found in $PATH', 600),
        ("CreateContainerError", "executable file `trian.py` not found in $PATH", 600),
        ("CreateContainerError", CDI, 20),
    ],
)
def test_jobs_own_mistakes_slow_pulls_and_first_tries_raise_nothing(world, reason, message, ago):
    for job in "ab":
        placed(world, f"{job}-0", "node-1", reason, message, ago)
    assert world.alarms == []


def test_events_are_read_for_a_few_suspects_and_speak_for_their_neighbours(world):
    pods = {f"work/job{n}-0": placed(world, f"job{n}-0", "node-1", "ContainerCreating") for n in range(8)}
    questions = [each for each in world.session.diagnosis.questions() if each.about == "events"]
    assert len(questions) == 2
    error = 'error adding container to network "sriov": failed to get VF information'
    world.warned(pods[questions[0].key], ("FailedCreatePodSandBox", error))
    assert (world.alarm.cause.text, len(world.alarm.objects), world.alarm.action) == (error, 8, "test")
    world.warned(pods[questions[1].key], ("FailedCreatePodSandBox", error))
    assert world.alarm.action == "cordon"


def test_a_sandbox_error_that_the_pod_got_past_is_no_fault(world):
    pod = placed(world, "a-0", "node-1", "ContainerCreating")
    warning = PodWarning(NOW - 295, "FailedCreatePodSandBox", "no IP addresses available")
    world.session.observe(events_excerpt(record_of(pod), NOW, [warning]))
    world.wait(1)
    assert world.alarms == []


def test_pods_that_fail_because_the_driver_does_are_that_one_finding(world):
    world.plugin("nvidia-device-plugin")
    world.crashes(world.agent("gpu-operator/nvidia-driver-daemonset"), "ERROR: modpost: no")
    for job in "ab":
        placed(world, f"{job}-0", "node-1", "RunContainerError", "nvml error: driver not loaded")
    assert world.alarm.code == "driver-stack-down"


@pytest.mark.parametrize(("driver_is_there", "codes"), [(False, ["pods-failing"]), (True, [])])
def test_a_pod_that_cannot_end_because_its_dra_driver_is_gone(world, driver_is_there, codes):
    dra, driver = "resource.k8s.io/v1", "gpu.example.com"
    results = [{"driver": driver, "pool": "node-1", "device": "gpu-0"}]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"resource": "pods", "name": "a"}]}
    world.put(objects.new(dra, "ResourceClaim", "work/gpu", LONG_AGO, status=status))
    if driver_is_there:
        spec = {"driver": driver, "nodeName": "node-1", "pool": {"name": "node-1"}, "devices": [{"name": "gpu-0"}]}
        world.put(objects.new(dra, "ResourceSlice", "gpus", LONG_AGO, spec=spec))
    pod = objects.pod(
        "work/a", "node-1", LONG_AGO, {"containers": [{"name": "main"}], "resourceClaims": [{"name": "gpu"}]}
    )
    pod["metadata"]["deletionTimestamp"] = timestamp(NOW - 600)
    world.put(pod)
    assert [each.code for each in world.alarms] == codes


@pytest.mark.parametrize(
    ("reason", "message", "identity"),
    [
        ("TopologyAffinityError", "Resources cannot be allocated with Topology locality", "topology"),
        (f"OutOf{GPU}", f"Node didn't have enough resource: {GPU}, requested: 8, used: 0, capacity: 4", "out-of"),
        ("OutOfcpu", "Node didn't have enough resource: cpu", None),
    ],
)
def test_many_refusals_are_one_finding(world, reason, message, identity):
    status = {"phase": "Failed", "reason": reason, "message": message}
    pods = (
        objects.pod(f"work/job{n % 2}-{n}", "node-1", NOW - 30, objects.workload_spec({GPU: 8}), "Job")
        for n in range(200)
    )
    world.put(*({**pod, "status": status} for pod in pods))
    assert [(each.id, each.action) for each in world.alarms] == [(f"admission-failures/{identity}", "cordon")] * bool(
        identity
    )


@pytest.mark.parametrize(
    ("labels", "owner", "job"),
    [
        ({"kubevirt.io": "virt-launcher"}, "VirtualMachineInstance", "VMI work/fedora"),
        ({"leaderworkerset.sigs.k8s.io/name": "chat"}, "StatefulSet", "LeaderWorkerSet work/chat"),
        ({"training.kubeflow.org/job-name": "bert"}, "PyTorchJob", "PyTorchJob work/bert"),
        ({"ray.io/cluster": "tune"}, "RayCluster", "RayCluster work/tune"),
        ({"volcano.sh/job-name": "mpi"}, "Job", "VolcanoJob work/mpi"),
        ({"batch.kubernetes.io/job-name": "once"}, "Job", "Job work/once"),
        ({}, "ReplicaSet", "Deployment work/serve"),
        ({}, "", "Pod work/serve-59b46b7949-x7k2p"),
    ],
)
def test_a_job_is_named_from_its_pod(labels, owner, job):
    pod = objects.pod("work/serve-59b46b7949-x7k2p", "node-1", NOW, objects.workload_spec({GPU: 1}), owner)
    pod["metadata"]["labels"] |= labels
    pod["metadata"]["annotations"] = {"kubevirt.io/domain": "fedora"}
    assert str(record_of(pod).job_key) == job


@pytest.mark.parametrize(
    ("error", "started", "alarms"),
    [
        ("nvml error: driver/library version mismatch", LONG_AGO, 1),
        ("nvml error: driver/library version mismatch", NOW - 60, 0),
        ("nvml error: GPU is lost", NOW - 60, 1),
    ],
)
def test_a_fault_of_the_whole_node_is_over_once_another_pod_has_started_there(world, error, started, alarms):
    pod = objects.pod("work/a-0", "node-1", NOW - 300, objects.workload_spec({GPU: 1}), "Job")
    ended = {"reason": "StartError", "exitCode": 128, "message": error, "finishedAt": timestamp(NOW - 290)}
    world.with_status(
        pod, phase="Failed", conditions=[], containerStatuses=[{"name": "main", "state": {"terminated": ended}}]
    )
    world.holder("another", GPU, started=started)
    assert len(world.alarms) == alarms


def test_a_pod_that_fails_while_its_nodes_driver_starts_is_no_alarm(world):
    world.node({GPU: "8/0"})
    world.ready(world.agent("gpu-operator/nvidia-driver-daemonset", started=NOW - 120), False, NOW - 120)
    placed(world, "a-0", "node-1", "RunContainerError", "nvml error: driver not loaded")
    assert (world.alarms, world.row(GPU).status) == ([], "settling")


@pytest.mark.parametrize(
    ("ending", "action"),
    [("fork/exec /usr/bin/runtime: no such file or directory", "cordon"), ("exit status 137", "test")],
)
def test_the_missing_log_of_the_runtime_is_not_a_missing_runtime(world, ending, action):
    error = f"unable to retrieve OCI runtime error (open /run/log.json: no such file or directory): {ending}"
    placed(world, "a-0", "node-1", "RunContainerError", error)
    assert world.alarm.action == action


@pytest.mark.parametrize(("running", "alarms"), [("new", 1), ("old", 0)])
def test_an_older_revision_that_runs_elsewhere_says_nothing_against_the_node(world, running, alarms):
    spec = objects.workload_spec({GPU: 1})
    for job in "ab":
        pod = objects.pod(f"work/{job}-new-0", "node-1", NOW - 600, spec, "ReplicaSet")
        world.waits(pod, "RunContainerError", 'exec: "python": executable file not found')
        world.put(objects.pod(f"work/{job}-{running}-1", "node-2", LONG_AGO, spec, "ReplicaSet"))
    assert len(world.alarms) == alarms


@pytest.mark.parametrize(
    ("error", "ago", "blamed"),
    [
        ("error asserting ComputeDomain Ready", 400, []),
        ("error asserting ComputeDomain Ready", 700, [()]),
        ("DRA driver gpu.example.com is not registered", 100, []),
        ("DRA driver gpu.example.com is not registered", 400, [("node-1",)]),
    ],
)
def test_an_error_that_is_normal_for_a_while_gets_its_time(world, error, ago, blamed):
    world.warned(placed(world, "a-0", "node-1", "ContainerCreating", ago=ago), ("FailedPrepareDynamicResources", error))
    assert [each.nodes for each in world.alarms] == blamed


def test_a_node_that_is_at_fault_has_no_healthy_row_and_no_free_devices(world):
    world.node({GPU: "8/8", KVM: "100/100"})
    pods = [placed(world, f"{job}-0", "node-1", "CreateContainerError", CDI.format(1)) for job in "ab"]
    row = world.row(GPU)
    assert (row.status, row.usable, row.finding.id) == ("critical", 0, world.alarm.id)
    assert (world.row(KVM).status, world.row(GPU, "node-2").status) == ("healthy", "healthy")
    assert world.session.diagnosis.totals[GPU].usable == 16
    for pod in pods:
        world.remove(pod)
    assert (world.row(GPU).status, world.row(GPU).usable, world.alarms) == ("healthy", 8, [])


def test_a_job_that_is_at_fault_leaves_the_rows_healthy(world):
    for number in range(1, 4):
        placed(world, f"a-{number}", f"node-{number}", "CreateContainerError", CDI.format(number))
    assert world.alarm.code == "pods-failing"
    assert {row.status for row in world.session.diagnosis.devices.values()} == {"healthy"}


@pytest.mark.parametrize(("error", "status"), [("GPU is lost", "warning"), ("maximum request size is 1", "healthy")])
def test_refusals_show_on_the_row_while_they_last_if_they_are_the_nodes(world, error, status):
    world.refused(f"Allocate failed due to rpc error: {error}", at=NOW - 10)
    assert (world.alarm.code, world.row(GPU).status) == ("admission-failures", status)
    world.wait(600, step=10)
    assert world.row(GPU).status == status
    world.holder("later", GPU, started=world.now)
    assert (world.alarms, world.row(GPU).status) == ([], "healthy")


def test_a_dra_driver_that_the_kubelet_does_not_know_has_no_healthy_row(world):
    dra, driver = "resource.k8s.io/v1", "gpu.example.com"
    spec = {"driver": driver, "nodeName": "node-1", "pool": {"name": "node-1"}, "devices": [{"name": "gpu-0"}]}
    world.put(objects.new(dra, "ResourceSlice", "gpus", LONG_AGO, spec=spec))
    results = [{"driver": driver, "pool": "node-1", "device": "gpu-0"}]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"resource": "pods", "name": "a"}]}
    world.put(objects.new(dra, "ResourceClaim", "work/gpu", LONG_AGO, status=status))
    assert world.row(driver).status == "healthy"
    claiming = {"containers": [{"name": "main"}], "resourceClaims": [{"name": "gpu"}]}
    pod = world.waits(objects.pod("work/a", "node-1", NOW - 600, claiming), "ContainerCreating")
    error = f"Failed to prepare dynamic resources: DRA driver {driver} is not registered"
    world.warned(pod, ("FailedPrepareDynamicResources", error))
    assert (world.row(driver).status, world.row(GPU).status) == (world.alarm.severity, "healthy")


def test_a_row_quotes_an_error_under_the_name_of_the_pod_that_has_it(world):
    errors = {}
    for node in (1, 2):
        for job in "ab":
            pod = placed(world, f"{job}-{node}", f"node-{node}", "ContainerCreating")
            error = errors[f"Pod work/{job}-{node}"] = f"failed to get VF information for 0000:3{job}:02.{node}"
            world.warned(pod, ("FailedCreatePodSandBox", error))
    world.node({GPU: "8/8", KVM: "100/100"}, name="node-2")
    unread = objects.pod("work/c-0", "node-2", NOW - 600, objects.workload_spec({KVM: 1}), "Job")
    world.waits(unread, "ContainerCreating")
    cause = world.row(KVM, "node-2").finding.cause
    assert cause.text == errors[cause.object]


@pytest.mark.parametrize(
    ("message", "codes"),
    [
        (
            "Failed to prepare dynamic resources: pod probe-image (1f) is not allowed to use ResourceClaim nic",
            ["pods-failing"],
        ),
        ('MountVolume.SetUp failed for volume "data" : secret "data" not found', []),
        ('Failed to pull image "trainer": not found', []),
    ],
)
def test_an_event_is_sorted_by_what_it_says_and_not_by_the_pods_name(world, message, codes):
    world.warned(placed(world, "probe-image-0", "node-1", "ContainerCreating"), ("Failed", message))
    assert [each.code for each in world.alarms] == codes
