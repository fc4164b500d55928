"""Plans that would remove a pod which nothing can replace, on a real API server."""

import time

import pytest

from console.text.phrases import timestamp
from tests.actions.scene import GPU, Writes, add_node, add_plugin_pod, add_pod
from tests.cluster import ControlPlane
from tests.command import devconsole

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@pytest.fixture(scope="module")
def cluster(shared_api: ControlPlane) -> ControlPlane:
    add_node(shared_api, "gpu", {GPU: 8})
    add_plugin_pod(shared_api, "plugin", "gpu")
    add_pod(shared_api, "trainer", "gpu", devices={GPU: 1})
    return shared_api


@pytest.fixture
def dead_webhook(cluster):
    def install(**more):
        webhook = {
            "name": "pods.example.com",
            "clientConfig": {"service": {"namespace": "default", "name": "gone"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        cluster.request("POST", WEBHOOKS, {"metadata": {"name": "pods"}, "webhooks": [webhook | more]})

    yield install
    cluster.request("DELETE", f"{WEBHOOKS}/pods")


def test_a_restart_is_refused_and_a_drain_warns_behind_a_dead_webhook(cluster, dead_webhook):
    dead_webhook()
    writes = Writes(cluster)
    restart = devconsole("restart", "gpu", "--yes", cluster=cluster)
    assert (restart.returncode, writes.targets()) == (1, [])
    assert "pods.example.com" in restart.stderr
    assert "pods.example.com" in devconsole("drain", "gpu", "--ignore-daemonsets", "--dry-run", cluster=cluster).stdout


@pytest.mark.parametrize(
    ("more", "is_named"),
    [
        ({"failurePolicy": "Ignore"}, False),
        ({"objectSelector": {"matchLabels": {"app": "another"}}}, False),
        ({"matchConditions": [{"name": "never", "expression": "false"}]}, True),
    ],
)
def test_a_dead_webhook_that_may_let_the_pod_pass_refuses_no_restart(cluster, dead_webhook, more, is_named):
    dead_webhook(**more)
    restart = devconsole("restart", "gpu", "--dry-run", cluster=cluster)
    assert (restart.returncode, "pods.example.com" in restart.stdout) == (0, is_named)


@pytest.mark.parametrize(("ago", "warns"), [(0, False), (120, True)])
def test_a_restart_warns_of_a_kubelet_that_has_gone_silent(cluster, ago, warns):
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    renewed = timestamp(time.time() - ago).replace("Z", ".000000Z")
    cluster.apply(lease | {"metadata": {"name": "gpu", "namespace": "kube-node-lease"}, "spec": {"renewTime": renewed}})
    assert ("last renewed" in devconsole("restart", "gpu", "--dry-run", cluster=cluster).stdout) == warns
