"""Jobs that want devices and have no pods."""

import pytest

from console.model.statuses import ObjectStatus
from console.report.check import check_json
from console.sources.demo import objects
from tests.jobs import condition, job, owned_by, pod_of, queues, template, workload
from tests.world import GPU, LONG_AGO, NOW, World

QUOTA = "exceeded quota: gpus, requested: nvidia.com/gpu={}, used: nvidia.com/gpu=4, limited: nvidia.com/gpu=4"


@pytest.fixture
def world():
    world = World()
    world.node({GPU: "8/8"})
    world.holder("holder", GPU, 4)
    return world


def jobs(world):
    assert not world.session.diagnosis.failures
    return {each["name"]: each for each in check_json(world.session)["jobs"]}


@pytest.mark.parametrize(
    ("refusal", "reason", "outlook", "alarms"),
    [
        (QUOTA.format(1), "quota", "passes by waiting", 0),
        (QUOTA.format(8), "quota", "will not help", 0),
        (
            "ValidatingAdmissionPolicy 'teams' with binding 'teams' denied request: no team",
            "policy",
            "will not help",
            0,
        ),
        ('failed calling webhook "check.acme.example": connection refused', "webhook", "not at fault", 1),
        ("the quux is forbidden here", "refused", "will not help", 0),
    ],
)
def test_a_refusal_is_quoted_with_whether_it_passes(world, refusal, reason, outlook, alarms):
    world.put(job("train"))
    assert [each[:2] for each in world.session.diagnosis.questions()] == [("all-events", "Job ml/train")]
    world.events("Job ml/train", ("Warning", "FailedCreate", refusal))
    train = jobs(world)["train"]
    assert (train["reason"], train["resources"], len(world.alarms)) == (reason, {GPU: 1}, alarms)
    assert refusal in train["text"]
    assert outlook in train["text"]
    assert [each.id for each in world.findings] == [train["finding"]]

    world.put(pod_of("train", "node-1"))
    assert (jobs(world), world.findings) == ({}, [])


@pytest.mark.parametrize(
    ("said", "queue_says", "reason", "alarms"),
    [
        ("insufficient unused quota for nvidia.com/gpu in flavor a, 2 more needed", "", "queued", 0),
        ("insufficient quota for nvidia.com/gpu in flavor a, request > maximum capacity (9 > 8)", "", "unqueueable", 0),
        ("LocalQueue bacth doesn't exist", "", "no-queue", 0),
        ("ClusterQueue gpus is inactive", "Can't admit new workloads: is stopped.", "queue-stopped", 0),
        ("ClusterQueue gpus is inactive", "Can't admit new workloads: the quux is missing.", "queue-broken", 1),
    ],
)
def test_kueues_reason_comes_from_the_workload_or_else_from_its_queue(world, said, queue_says, reason, alarms):
    world.put(job("train", queue="batch", suspend=True), workload("Job", "train", said), *queues(queue_says))
    assert (jobs(world)["train"]["reason"], len(world.alarms)) == (reason, alarms)
    assert (queue_says or said).removesuffix(".") in jobs(world)["train"]["text"]
    assert world.session.diagnosis.questions() == []


def test_a_stopped_queue_that_cannot_be_read_is_no_alarm():
    world = World(without=["clusterqueues.kueue.x-k8s.io"])
    world.put(job("train", queue="batch", suspend=True), workload("Job", "train", "inactive"), queues("stopped")[0])
    assert (len(world.findings), world.alarms) == (1, [])


@pytest.mark.parametrize(
    ("without", "reason", "alarms"), [([], "not-queued", 1), (["workloads.kueue.x-k8s.io"], "queued", 0)]
)
def test_a_job_that_its_queue_has_not_taken_up(without, reason, alarms):
    world = World(without=without)
    world.put(job("train", queue="batch", suspend=True))
    assert (jobs(world)["train"]["reason"], len(world.alarms)) == (reason, alarms)


def test_a_gated_pod_gets_the_reason_of_its_workload(world):
    pod = objects.waiting_pod("ml/notebook", NOW - 600, GPU)
    pod["spec"]["schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]
    world.put(pod, workload("Pod", "notebook", "LocalQueue bacth doesn't exist"))
    (waiting,) = check_json(world.session)["waiting"]
    assert (waiting["reason"], "bacth" in waiting["text"]) == ("queued", True)
    assert [each.code for each in world.findings] == ["job-blocked"]


def test_a_kind_that_is_not_watched_is_known_by_its_workload(world):
    world.put(workload("PyTorchJob", "train", "insufficient unused quota"))
    assert (jobs(world)["train"]["kind"], jobs(world)["train"]["reason"]) == ("PyTorchJob", "queued")


def test_a_jobset_speaks_for_its_jobs_and_counts_all_their_devices(world):
    replicated = {
        "replicatedJobs": [{"replicas": 2, "template": {"spec": {"parallelism": 2, "template": template(2)}}}]
    }
    jobset = objects.new("jobset.x-k8s.io/v1", "JobSet", "ml/llm", NOW - 600, spec={**replicated, "suspend": True})
    world.put(jobset, job("llm-workers-0", suspend=True, metadata=owned_by("JobSet", "llm")))
    assert [(name, each["reason"], each["resources"]) for name, each in jobs(world).items()] == [
        ("llm", "suspended", {GPU: 8})
    ]
    assert [each.devices for each in world.findings[0].workloads] == [8]


def test_volcanos_reason_is_in_a_normal_event_and_an_old_condition_means_nothing(world):
    spec = {"queue": "research", "tasks": [{"replicas": 1, "template": template()}]}
    stale = [condition("Unschedulable", True, "1/0 tasks in gang unschedulable")]
    group = objects.new(
        "scheduling.volcano.sh/v1",
        "PodGroup",
        "ml/group",
        NOW - 600,
        metadata=owned_by("Job", "train"),
        spec={"minResources": {GPU: "1"}},
        status={"phase": "Pending", "conditions": stale},
    )
    world.put(objects.new("batch.volcano.sh/v1", "Job", "ml/train", NOW - 600, spec=spec), group)
    world.events("PodGroup ml/group", ("Normal", "Unschedulable", "queue resource quota insufficient"))
    assert jobs(world)["train"]["kind"] == "VolcanoJob"
    assert "queue resource quota insufficient" in jobs(world)["train"]["text"]
    pod = pod_of("train", "node-1")
    pod["metadata"]["labels"] = {"volcano.sh/job-name": "train"}
    world.put(pod)
    assert (jobs(world), world.findings) == ({}, [])


def test_a_deployment_whose_pods_are_refused(world):
    deployment = objects.deployment("ml/serve", LONG_AGO, 0)
    deployment["spec"]["template"] = template()
    world.with_status(deployment, conditions=[condition("ReplicaFailure", True, QUOTA.format(1))])
    assert (jobs(world)["serve"]["kind"], jobs(world)["serve"]["reason"]) == ("Deployment", "quota")


def test_a_job_that_is_new_or_between_two_pods_is_not_blocked(world):
    world.put(job("new", created=NOW), job("retrying"))
    world.dies(pod_of("retrying", "node-1"), code=137)
    assert world.findings == []
    world.wait(420, step=60)
    assert {name: each["reason"] for name, each in jobs(world).items()} == {"new": "no-pods", "retrying": "no-pods"}
    assert world.alarms == []


def test_nothing_is_kept_of_a_job_that_has_finished_or_wants_no_device(world):
    world.put(job("done", status={"conditions": [condition("Complete", True)]}), job("report", amount=0))
    assert world.session.state.all(ObjectStatus) == {}


def test_many_blocked_jobs_are_one_finding_and_few_questions(world):
    world.put(*(job(f"sweep-{number}") for number in range(200)))
    assert (len(world.findings), len(world.session.diagnosis.questions())) == (1, 10)


def test_a_job_that_was_preempted_says_so_and_raises_nothing(world):
    entry = workload("Job", "train", "insufficient unused quota for nvidia.com/gpu in flavor a100, 1 more needed")
    entry["status"]["conditions"].append(condition("Evicted", True, "Preempted to accommodate a workload"))
    world.put(*queues(), job("train", queue="batch", suspend=True), entry)
    assert ("Preempted" in world.findings[0].detail, world.alarms) == (True, [])
