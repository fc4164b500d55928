"""`devconsole why` on dumps: what it finds by a name, and what it reads beyond the diagnosis."""

import json

import pytest

from console.sources.demo import objects
from tests.command import devconsole
from tests.jobs import condition, job, owned_by, pod_of
from tests.world import GPU, LONG_AGO, NOW


@pytest.fixture
def ask(tmp_path):
    def asking(name, *things, logs=None):
        node = objects.node("node-1", LONG_AGO, {GPU: (8, 8)}, {})
        system = objects.pod("kube-system/dns", "node-1", NOW, objects.workload_spec({}))
        other = objects.pod("web/front-1", "node-1", NOW, objects.workload_spec({}), "StatefulSet")
        (tmp_path / "all.json").write_text(json.dumps({"kind": "List", "items": [node, system, other, *things]}))
        for pod, lines in (logs or {}).items():
            (tmp_path / f"{pod}.log").write_text("\n".join(lines))
        done = devconsole("why", name, "--from", str(tmp_path), "-o", "json")
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return asking


def clues(answer, source):
    return " ".join(each["text"] for each in answer["clues"] if each["source"] == source)


@pytest.mark.parametrize("name", ["train", "ml/train", "ml/job/train", "ml/jobs.batch/train"])
def test_a_job_is_found_with_or_without_its_namespace_and_kind(ask, name):
    answer = ask(name, job("train", suspend=True))
    assert (answer["kind"], answer["namespace"], answer["reason"]) == ("Job", "ml", "suspended")


def test_a_name_that_fits_two_jobs_or_none_is_an_error_that_says_what_to_type(ask):
    assert "lab/Job/train and ml/Job/train" in ask("train", job("train"), pod_of("train", "node-1", namespace="lab"))
    assert "the nearest is ml/train" in ask("trian", job("train"))
    assert "is not NAME" in ask("a/b/c/d")


def test_a_kind_that_is_not_watched_leads_down_to_its_job_and_a_pod_leads_up_to_it(ask):
    status = {"conditions": [condition("Ready", False, "the quux is missing")]}
    owner = objects.new("acme.example/v1", "Experiment", "ml/study", NOW - 600, status=status)
    child = job("study-run", metadata=owned_by("Experiment", "study"))
    refusal = {**objects.event("Job", "ml/study-run", NOW, "FailedCreate", "exceeded quota: gpus"), "type": "Warning"}
    answer = ask("study", owner, child, refusal)
    assert (answer["reason"], "the quux is missing" in clues(answer, "status")) == ("quota", True)
    assert "the quux is missing" in clues(ask("study-run-0", owner, child, pod_of("study-run", "node-1")), "status")


def test_the_line_that_explains_is_not_the_last(ask):
    log = ["Traceback (most recent call last):", "ValueError: bad shape \x1b[2J", "errors.ChildFailedError:", "bye"]
    answer = ask("train", objects.ended(pod_of("train", "node-1"), NOW), logs={"train-0": log})
    assert "ValueError: bad shape" in clues(answer, "log")


def test_a_running_pods_log_gives_its_signatures_step(ask):
    answer = ask(
        "ml/train-0", pod_of("train", "node-1"), logs={"train-0": ["Failed to initialize NVML: Unknown Error", "idle"]}
    )
    assert (answer["reason"], answer["advice"].startswith("Recreate the pod.")) == ("running", True)


@pytest.mark.parametrize(("own", "differs"), [("", True), ("nvidia", False)])
def test_a_pod_is_compared_with_those_that_work_and_else_gets_a_command(ask, own, differs):
    pods = [pod_of(name, "node-1") for name in ("train", "other")]
    for pod, name in zip(pods, (own, "nvidia"), strict=True):
        pod["spec"]["runtimeClassName"] = name
    answer = ask("ml/train-0", *pods, logs={"train-0": ["step 1"]})
    assert ("runtimeClassName" in clues(answer, "differs"), bool(clues(answer, "checked"))) == (differs, not differs)
    assert answer["advice"].endswith("-n ml exec train-0 -c main -- nvidia-smi")


def test_the_controllers_log_is_read_where_nothing_else_explains(ask):
    owner = objects.new("acme.example/v1", "Experiment", "ml/study", NOW - 600)
    controller = objects.pod("lab/acme-controller-abc-x1", "node-1", LONG_AGO, objects.workload_spec({}), "ReplicaSet")
    log = ["ERROR ml/study: no such quux", "ERROR ml/study-2: another fault"]
    assert clues(ask("study", owner, controller, logs={"acme-controller-abc-x1": log}), "controller").endswith(
        'no such quux".'
    )


@pytest.mark.parametrize(
    ("asked", "says"), [("fast@net1", "needs acme.example/vf"), ('[{"name": "slow"}]', "does not exist")]
)
def test_a_pods_networks_are_looked_up(ask, asked, says):
    annotations = {"annotations": {"k8s.v1.cni.cncf.io/resourceName": "acme.example/vf"}}
    network = objects.new(
        "k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "ml/fast", LONG_AGO, metadata=annotations
    )
    pod = pod_of("train", "node-1")
    pod["metadata"]["annotations"] = {"k8s.v1.cni.cncf.io/networks": asked}
    assert says in clues(ask("ml/train-0", pod, network), "network")


def test_a_job_that_gave_up_has_failed_although_its_only_pod_succeeded(ask):
    status = {"conditions": [condition("Failed", True, "Job was active longer than specified deadline")]}
    pod = pod_of("train", "node-1")
    pod["status"]["phase"] = "Succeeded"
    assert ask("train", job("train", status=status), pod)["reason"] == "failed"
