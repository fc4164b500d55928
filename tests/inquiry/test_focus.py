"""`why` on a real API server reads what surrounds one job, and the whole cluster only where that decides the answer."""

import json
import time

import pytest

from console.text.phrases import timestamp
from tests.actions.scene import GPU, PODS, add_node, add_pod, owned_by
from tests.command import devconsole
from tests.e2e.test_jobs import job

ENDED = {"exitCode": 1, "reason": "Error", "startedAt": "2026-01-01T00:00:00Z"}


@pytest.fixture(scope="module")
def cluster(shared_api):
    def failed(name, node):
        state = {"terminated": ENDED | {"finishedAt": timestamp(time.time() + 1)}}
        status = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": state}]}
        add_pod(shared_api, f"{name}-0", node, owned_by("Job", name, "batch/v1"), status=status, devices={GPU: 1})

    for number in range(20):
        add_node(shared_api, f"gpu-{number:02}", {GPU: 8})
    add_pod(shared_api, "runs", "gpu-19", devices={GPU: 8})
    failed("alone", "gpu-18")
    failed("first", "gpu-17")
    failed("second", "gpu-17")
    add_pod(shared_api, "too-large", None, status={"phase": "Pending"}, devices={GPU: 9})
    unschedulable = {"type": "PodScheduled", "status": "False", "message": f"Insufficient {GPU}"}
    shared_api.request("PATCH", f"{PODS}/too-large/status", {"status": {"conditions": [unschedulable]}})
    shared_api.apply(job("paused", suspend=True))
    shared_api.apply(job("halfway", suspend=True, completions=10))
    shared_api.request("PATCH", "/apis/batch/v1/namespaces/default/jobs/halfway/status", {"status": {"succeeded": 1}})
    add_pod(
        shared_api,
        "halfway-0",
        "gpu-16",
        owned_by("Job", "halfway", "batch/v1"),
        status={"phase": "Succeeded"},
        devices={GPU: 1},
    )
    for number, devices in enumerate((8, 8, 8, 7)):
        add_node(shared_api, f"typed-{number}", {GPU: devices}, {"node.kubernetes.io/instance-type": "large"})
    add_pod(shared_api, "on-the-odd-node", "typed-3", devices={GPU: 1})
    return shared_api


@pytest.mark.parametrize(
    ("name", "reason", "reads_everything"),
    [
        ("default/runs", "running", False),
        ("alone-0", "failed", False),
        ("paused", "suspended", False),
        ("halfway", "suspended", False),
        ("on-the-odd-node", "running", True),
        ("default/first-0", "failed", True),
        ("too-large", "too-large", True),
    ],
)
def test_all_pods_are_listed_only_where_other_jobs_decide_the_answer(cluster, name, reason, reads_everything):
    before = len(cluster.audit())
    done = devconsole("why", name, "-o", "json", cluster=cluster)
    assert (json.loads(done.stdout)["reason"], done.stderr) == (reason, "")
    asked = [each["requestURI"] for each in cluster.audit()[before:]]
    assert ("/api/v1/pods?limit=500" in asked) == reads_everything
