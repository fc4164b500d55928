"""DRA objects, on a real API server. No DRA driver runs: the test writes what one would."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from console.sources.demo import objects
from tests.cluster import ControlPlane, until
from tests.cluster.programs import KUBERNETES
from tests.command import devconsole
from tests.e2e.checking import Check
from tests.e2e.kubelets import Kubelets

DRIVER = "gpu.example.com"
DRA = "resource.k8s.io/v1"


@pytest.fixture
def cluster(tmp_path):
    if KUBERNETES < "1.34":
        pytest.skip("resource.k8s.io/v1 is served from 1.34 on")
    flags = ("--feature-gates=DRADeviceTaints=true", "--runtime-config=resource.k8s.io/v1alpha3=true")
    with ControlPlane(tmp_path, controllers=False, flags=flags) as cluster:
        yield cluster


def resource_slice(name, generation, devices):
    pool = {"name": "node-1", "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": "node-1", "pool": pool, "devices": devices}
    return {"apiVersion": DRA, "kind": "ResourceSlice", "metadata": {"name": name}, "spec": spec}


def claim(cluster, device):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    cluster.apply(
        {
            "apiVersion": DRA,
            "kind": "ResourceClaim",
            "metadata": {"name": "gpu"},
            "spec": {"devices": {"requests": [request]}},
        }
    )
    on_node = {
        "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}]
    }
    result = {"request": "gpu", "driver": DRIVER, "pool": "node-1", "device": device}
    status = {
        "allocation": {"devices": {"results": [result]}, "nodeSelector": on_node},
        "reservedFor": [{"resource": "pods", "name": "trainer", "uid": "1"}],
    }
    cluster.request("PATCH", f"/apis/{DRA}/namespaces/default/resourceclaims/gpu/status", {"status": status})


def test_slices_claims_and_taints_are_rows_like_any_other(cluster):
    devices = [{"name": f"gpu-{number}"} for number in range(4)]
    devices[3]["taints"] = [{"key": "example.com/xid", "effect": "NoSchedule"}]
    cluster.apply(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}},
        resource_slice("outdated", 1, [{"name": "gone"}]),
        resource_slice("current", 2, devices),
    )
    claim(cluster, "gpu-3")
    check = Check(cluster)
    assert check.verdict(DRIVER) == ("4/3", "unknown", "unknown", "devices-unhealthy")
    assert check.json["devices"][0]["inUse"] == 1
    assert (
        "gpu-3 has the taint example.com/xid:NoSchedule. The device is held by default/trainer"
        in check.alarms[0]["detail"]
    )

    spec = {"deviceSelector": {"driver": DRIVER, "device": "gpu-0"}, "taint": {"key": "repair", "effect": "NoSchedule"}}
    cluster.apply(
        {
            "apiVersion": "resource.k8s.io/v1alpha3",
            "kind": "DeviceTaintRule",
            "metadata": {"name": "repair"},
            "spec": spec,
        }
    )
    assert Check(cluster).verdict(DRIVER)[0] == "4/2"

    cluster.kubectl("delete", "resourceslices", "--all")
    assert Check(cluster).verdict(DRIVER) == ("0/0", "unknown", "unknown", "devices-lost")


def test_a_test_pod_gets_the_free_devices_through_a_claim_that_goes_with_it(plane):
    if KUBERNETES < "1.34":
        pytest.skip("resource.k8s.io/v1 is served from 1.34 on")
    Kubelets(plane).join("node-1")
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}'"}}
    plane.apply(
        {"apiVersion": DRA, "kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {"selectors": [selector]}},
        resource_slice("current", 1, [{"name": f"gpu-{number}"} for number in range(3)]),
    )
    claim(plane, "gpu-0")
    plane.kubectl("cordon", "node-1")
    pods = "/api/v1/namespaces/default/pods"
    with ThreadPoolExecutor() as thread:
        running = thread.submit(
            devconsole, "test", "node-1", "--yes", "--resource", DRIVER, "--", "true", cluster=plane
        )
        (pod,) = until(lambda: [each for each in plane.request("GET", pods)["items"] if "nodeName" in each["spec"]])
        name = pod["metadata"]["name"]
        results = plane.get("resourceclaim", name)["status"]["allocation"]["devices"]["results"]
        plane.request("PATCH", f"{pods}/{name}/status", {"status": objects.ended(pod, 1, 0)["status"]})
    assert sorted(each["device"] for each in results) == ["gpu-1", "gpu-2"]
    assert "passed on 2 of 3 devices" in running.result().stdout
    until(lambda: name not in plane.kubectl("get", "pods,resourceclaims"), what="the pod and its claim to go")
