"""The fleet's jobs besides those that run: a long history, a queue in Kueue, and pods that have just crashed."""

from benchmarks import fleet
from console.sources.demo import objects
from console.sources.demo.objects import Json
from console.text.phrases import timestamp
from tests.jobs import KUEUE, condition

FINISHED, QUEUED, CRASHING = 4, 0.4, 0.4
"""How many finished Jobs, queued Jobs and crashed pods there are for each node."""
CUSTOM_KINDS = {
    "ClusterPolicy": ("clusterpolicies", "nvidia.com/v1", "Cluster"),
    "ClusterQueue": ("clusterqueues", KUEUE, "Cluster"),
    "LocalQueue": ("localqueues", KUEUE, "Namespaced"),
    "Workload": ("workloads", KUEUE, "Namespaced"),
}
_NO_QUOTA = (
    f"couldn't assign flavors to pod set main: insufficient unused quota for {fleet.GPU} in flavor h100, 8 more needed"
)


def definition(kind: str) -> Json:
    plural, api_version, scope = CUSTOM_KINDS[kind]
    group, _, version = api_version.partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    return objects.new(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", fleet.BORN, spec=spec
    )


def queues() -> list[Json]:
    active = {"conditions": [condition("Active", True, at=fleet.BORN)]}
    local = {"spec": {"clusterQueue": "gpus"}, "status": active}
    return [
        objects.new(KUEUE, "ClusterQueue", "gpus", fleet.BORN, status=active),
        *(objects.new(KUEUE, "LocalQueue", f"{team}/research", fleet.BORN, **local) for team in fleet.TEAMS),
    ]


def _job(name: str, number: int, **spec: object) -> Json:
    pod_spec = fleet.filled(objects.workload_spec({fleet.GPU: 8}), "trainer:v1") | {"restartPolicy": "Never"}
    key, labels = f"{fleet.TEAMS[number % len(fleet.TEAMS)]}/{name}-{number}", {"kueue.x-k8s.io/queue-name": "research"}
    return objects.new(
        "batch/v1", "Job", key, fleet.BORN, metadata={"labels": labels}, spec={"template": {"spec": pod_spec}, **spec}
    )


def finished_job(number: int) -> Json:
    ended = [condition(name, True, at=fleet.BORN) for name in ("SuccessCriteriaMet", "Complete")]
    at = timestamp(fleet.BORN)
    return _job("finished", number) | {
        "status": {"startTime": at, "completionTime": at, "succeeded": 1, "conditions": ended}
    }


def queued_job(number: int) -> Json:
    return _job("queued", number, suspend=True)


def workload_of(job: Json) -> Json:
    meta = job["metadata"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": meta["name"], "uid": meta["uid"], "controller": True}
    return objects.new(
        KUEUE,
        "Workload",
        f"{meta['namespace']}/job-{meta['name']}-5d7f2",
        fleet.BORN,
        metadata={"ownerReferences": [owner]},
        spec={"queueName": "research", "podSets": [{"name": "main", "count": 1, "template": job["spec"]["template"]}]},
        status={"conditions": [condition("QuotaReserved", False, _NO_QUOTA, "Pending", fleet.BORN)]},
    )


def crashing_pod(number: int, nodes: int, at: float) -> Json:
    """A pod that has just failed. Each such job has four, on four nodes."""
    made = fleet.job_pod(2 * 10**6 + 16 * (number // 4) + number % 4, number * 2 % nodes, "running")
    return objects.ended(made, at)
