"""Jobs and queues, in the shapes that their controllers write."""

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, LONG_AGO, NOW

KUEUE = "kueue.x-k8s.io/v1beta2"


def condition(name, status, message="", reason="", at=NOW - 600):
    return {
        "type": name,
        "status": str(status),
        "message": message,
        "reason": reason,
        "lastTransitionTime": timestamp(at),
    }


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}]}


def template(amount=1, resource=GPU):
    return {"spec": objects.workload_spec({resource: amount} if amount else {})}


def job(name, *, queue="", suspend=False, created=NOW - 600, amount=1, status=None, metadata=None):
    metadata = {"labels": {"kueue.x-k8s.io/queue-name": queue} if queue else {}, **(metadata or {})}
    spec = {"suspend": suspend, "template": template(amount)}
    return objects.new("batch/v1", "Job", f"ml/{name}", created, metadata=metadata, spec=spec, status=status or {})


def pod_of(name, node, started=NOW - 600, number=0, namespace="ml"):
    pod = objects.pod(f"{namespace}/{name}-{number}", node, started, objects.workload_spec({GPU: 1}), "Job")
    pod["metadata"]["labels"] = {"job-name": name}
    return pod


def workload(kind, name, message=""):
    status = {"conditions": [condition("QuotaReserved", not message, message)]}
    spec = {"queueName": "batch", "podSets": [{"count": 1, "template": template()}]}
    return objects.new(
        KUEUE, "Workload", f"ml/for-{name}", NOW - 600, metadata=owned_by(kind, name), spec=spec, status=status
    )


def queues(trouble=""):
    local = {"conditions": [condition("Active", not trouble, "Can't submit new workloads to clusterQueue")]}
    return (
        objects.new(KUEUE, "LocalQueue", "ml/batch", LONG_AGO, spec={"clusterQueue": "gpus"}, status=local),
        objects.new(
            KUEUE, "ClusterQueue", "gpus", LONG_AGO, status={"conditions": [condition("Active", not trouble, trouble)]}
        ),
    )


def machine(name, node, phase="Running", *conditions, strategy=None):
    spec = {"evictionStrategy": strategy, "domain": {"devices": {"hostDevices": [{"deviceName": "acme.example/card"}]}}}
    status = {"phase": phase, "nodeName": node, "conditions": list(conditions)}
    return objects.new("kubevirt.io/v1", "VirtualMachineInstance", f"vms/{name}", NOW - 600, spec=spec, status=status)


def launcher(name, node):
    pod = objects.pod(
        f"vms/virt-launcher-{name}-abcde",
        node,
        NOW - 600,
        objects.workload_spec({"devices.kubevirt.io/kvm": 1}),
        "VirtualMachineInstance",
    )
    pod["metadata"] |= {"labels": {"kubevirt.io": "virt-launcher"}, "annotations": {"kubevirt.io/domain": name}}
    return pod
