"""An operator's custom resource, on a real API server with the real DaemonSet controller."""

import asyncio
import time

import pytest

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.modes.live import Options, open_live
from console.sources.demo import objects
from console.text.phrases import timestamp
from console.views.blind_spots import blind_spots
from tests.actions.scene import grant_printed_roles, session_on
from tests.cluster import eventually
from tests.e2e.checking import Check
from tests.e2e.kubelets import DAEMONSETS, Kubelets
from tests.gpu_operator import owned, status_with
from tests.sources.live.watching import CRDS, grant

ERROR = "Failed to reconcile: the quux has no version"


class CustomResource:
    def __init__(self, cluster, kind, resource):
        plural, _, group = resource.partition(".")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        version = {"name": "v1", "served": True, "storage": True, "schema": schema}
        spec = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]}
        cluster.request("POST", CRDS, {"metadata": {"name": resource}, "spec": spec})
        cluster.kubectl("wait", "--for=condition=Established", "crd", resource)
        body = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "main"}}
        made = cluster.request("POST", f"/apis/{group}/v1/{plural}", body)
        self._cluster, self._path = cluster, f"/apis/{group}/v1/{plural}/main"
        self.ownership = owned({"metadata": {}}, f"{group}/v1", kind, "main", made["metadata"]["uid"])["metadata"]

    def says(self, error, ago=0):
        self._cluster.request("PATCH", self._path, {"status": status_with(error, time.time() - ago)})


@pytest.mark.parametrize(
    ("kind", "resource"), [("ClusterPolicy", "clusterpolicies.nvidia.com"), ("QuuxStack", "quuxstacks.acme.example")]
)
async def test_the_owner_of_a_plugin_opens_and_closes_a_finding_once_it_may_be_read(plane, kind, resource):
    owner, kubelets = CustomResource(plane, kind, resource), Kubelets(plane)
    kubelets.deploy("nvidia-device-plugin", objects.plugin_spec(), owner.ownership)
    kubelets.join("gpu-0")
    await eventually(kubelets.work)
    grant_printed_roles(plane)
    role = plane.get("clusterrole", "devconsole-read")
    role["rules"] = [rule for rule in role["rules"] if "nvidia.com" not in rule["apiGroups"]]
    plane.request("PUT", "/apis/rbac.authorization.k8s.io/v1/clusterroles/devconsole-read", role)
    owner.says(ERROR, ago=600)

    def quotes():
        return [finding.cause.text for finding in session.diagnosis.findings()]

    options = Options(Config(), load_profiles(), Flags(str(plane.kubeconfig), as_user="reader"))
    async with open_live(options) as session:
        await eventually(lambda: any(resource in line for line in blind_spots(session)), what="the missing right")
        await session.synced()
        assert (quotes(), dict(+session.diagnosis.statuses)) == ([], {"healthy": 1})
        assert (await asyncio.to_thread(Check, plane, "--as=reader")).exit_code == 3

        grant(plane, "reader", [resource.partition(".")[0]])
        await eventually(lambda: quotes() == [ERROR], what="the finding to open")
        assert blind_spots(session) == []
        owner.says("")
        await eventually(lambda: quotes() == [], what="the finding to close")


async def test_a_normal_install_and_upgrade_raise_nothing(plane):
    owner, kubelets = CustomResource(plane, "ClusterPolicy", "clusterpolicies.nvidia.com"), Kubelets(plane)

    async def becomes(state, image):
        await eventually(lambda: kubelets.work() == {image: 4}, what=image)
        await eventually(lambda: policy() == state, what=f"the policy to be {state}")

    def policy():
        return next((each.state for each in session.diagnosis.components() if each.kind == "ClusterPolicy"), "")

    async with session_on(plane) as session:
        for number in range(4):
            kubelets.join(f"gpu-{number}")
        for image in ("nvidia-device-plugin:v1", "plugin:v2"):
            owner.says("ClusterPolicy is not ready; states not ready: [state-device-plugin]")
            if image.endswith("v1"):
                kubelets.deploy("nvidia-device-plugin", objects.plugin_spec(), owner.ownership)
            else:
                patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]
                plane.request("PATCH", f"{DAEMONSETS}/nvidia-device-plugin", patch, "application/json-patch+json")
            await becomes("notReady", image)
            owner.says("")
            await becomes("ready", image)
        assert [each.story for each in session.timeline if getattr(each.story, "change", "") == "opened"] == []


def test_check_does_not_pass_a_node_whose_kubelet_has_stopped_renewing(api):
    kubelets = Kubelets(api)
    kubelets.join("gpu-0")
    kubelets.report("gpu-0", devices=8)
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(time.time() - 3600)}
    api.request("PATCH", "/api/v1/nodes/gpu-0/status", {"status": {"conditions": [ready]}})

    def renewed(ago):
        at = timestamp(time.time() - ago)
        spec = {"holderIdentity": "gpu-0", "leaseDurationSeconds": 40, "renewTime": at.replace("Z", ".000000Z")}
        # An empty entry clears the managed fields, which would date the write by the server's clock.
        api.kubectl("-n", "kube-node-lease", "delete", "lease", "gpu-0", "--ignore-not-found")
        leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
        api.request("POST", leases, {"metadata": {"name": "gpu-0"}, "spec": spec})
        api.request("PATCH", f"{leases}/gpu-0", {"metadata": {"managedFields": [{}]}})
        return [each["code"] for each in Check(api).alarms]

    assert (renewed(ago=0), renewed(ago=300)) == ([], ["node-not-ready"])
