"""Naming a pod's job from the pod alone, so that no custom resource has to be read."""

from collections.abc import Mapping
from sys import intern

from console.model.workloads import Job
from console.sources.wire.meta import one_copy
from console.sources.wire.podspec import PodSpec

# Outer controllers first, because their pods carry the inner one's labels too. No kind means the owner's.
_NAMED_BY = (
    ("LeaderWorkerSet", "leaderworkerset.sigs.k8s.io/name"),
    ("JobSet", "jobset.sigs.k8s.io/jobset-name"),
    ("", "training.kubeflow.org/job-name"),
    ("RayCluster", "ray.io/cluster"),
    ("VolcanoJob", "volcano.sh/job-name"),
    ("Job", "batch.kubernetes.io/job-name"),
    ("Job", "job-name"),
)
_QUEUES = (
    "kueue.x-k8s.io/queue-name",
    "kueue.x-k8s.io/local-queue-name",
    "volcano.sh/queue-name",
    "kai.scheduler/queue",
)
_OF_ONE_POD = ("index", "hash", "uid", "UID", "pod-name", "created-by", "-key", "nodeName", "/id")


def job_of(labels: Mapping[str, str], owner_kind: str, workload: str, machine: str, spec: PodSpec) -> Job:
    """Returns the pod's job. `machine` is the annotation that names a KubeVirt pod's virtual machine."""
    kind, name = owner_kind or "Pod", workload
    if machine and labels.get("kubevirt.io") == "virt-launcher":
        kind, name = "VMI", machine
    elif named := next(((each, labels[key]) for each, key in _NAMED_BY if key in labels), None):
        # Some operators put the labels of a Job on the pods of their own kinds.
        kind, name = kind if owner_kind and workload == named[1] and named[0] == "Job" else named[0] or kind, named[1]
    queue = next((labels[key] for key in _QUEUES if key in labels), "")
    shared = tuple([each for each in labels.items() if not each[0].endswith(_OF_ONE_POD)])
    users = spec.device_containers() or spec.containers[:1]
    containers, image = tuple([intern(each.name) for each in users]), intern(users[0].image) if users else ""
    settings = intern(spec.runtime_class_name), intern(spec.scheduler_name)
    return one_copy(Job(kind, name, queue, shared, containers, image, *settings))
