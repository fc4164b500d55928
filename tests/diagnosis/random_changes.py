"""Random changes to a small cluster, of every kind of record that the state keeps."""

import json

from console.model.hardware import ExporterReport, Reading
from console.model.nodes import Event, NodeClock, SilentKubelet
from console.model.observations import SourceStatus
from console.model.workloads import Pod, Revision, Revisions
from console.sources.demo import objects
from console.sources.logs import event_list
from console.text.phrases import timestamp
from tests import jobs
from tests.gpu_operator import cluster_policy
from tests.world import DEVICE_PLUGINS, GPU, KVM, LONG_AGO, REGISTRY, VF

NODES = ["node-1", "node-1", "node-1", "node-2", "node-3", "node-4"]
PLUGINS = ["virt-handler", "nvidia-device-plugin", "sriov-device-plugin", "acme-plugin", "gpu-dra-driver"]
COUNTS = [(8, 8), (8, 8), (8, 8), (6, 6), (8, 6), (8, 0), (0, 0)]
UPGRADING = {"nvidia.com/gpu-driver-upgrade-state": "pod-restart-required"}
STACK = ["nvidia-driver-daemonset", "nvidia-container-toolkit-daemonset", "node-feature-discovery-master"]
DRA, DRIVER = "resource.k8s.io/v1", "gpu.example.com"


def _machine(pick, node):
    counts = {name: pick(COUNTS) for name in pick([[GPU], [GPU], [KVM, VF]])}
    machine = objects.node(node, LONG_AGO, counts, {"node.kubernetes.io/instance-type": "large", "pool": pick("aaab")})
    machine["metadata"]["uid"] = node
    machine["metadata"]["labels"] |= pick([{}, {}, {}, {"nvidia.com/gpu.present": "true"}, UPGRADING])
    machine["status"]["nodeInfo"]["kernelVersion"] = pick(["6.8.0-49", "6.8.0-52"])
    machine["status"]["nodeInfo"]["bootID"] = pick("aaab")
    return machine


def _of_devices(pick, node, recently):
    plugin, resource = pick(PLUGINS), pick([KVM, GPU, VF])
    spec = objects.plugin_spec([REGISTRY] if "dra" in plugin else [DEVICE_PLUGINS], "config")
    spec["containers"][0]["image"] = pick(["plugin:v1", "plugin:v1", "plugin:v2"])
    pod = objects.pod(f"kube-system/{plugin}-{node[-1]}", node, recently, spec, "DaemonSet")
    vfs = {"interfaces": [{"vfGroups": [{"resourceName": "sriov_netdevice", "vfRange": pick(["0-7", "0-15"])}]}]}
    return [
        *[_machine(pick, node)] * 4,
        *[pod] * 2,
        objects.restarted(pod, 3, (recently - 5, recently)),
        objects.daemonset(f"kube-system/{plugin}", recently, {**spec, "nodeSelector": pick([{}, {"pool": "a"}])}, 1),
        objects.pod(f"default/user-{node}", node, recently, objects.workload_spec({resource: pick([1, 9])})),
        objects.waiting_pod(f"default/waiting-{pick('ab')}", recently, resource),
        _that_cannot_start(pick, node, recently, resource),
        objects.kubelet_start(node, recently),
        objects.event("DaemonSet", f"kube-system/{plugin}", recently, "FailedCreate", "quota"),
        *[objects.new("v1", "ConfigMap", "kube-system/config", recently)] * 3,
        objects.new("sriovnetwork.openshift.io/v1", "SriovNetworkNodeState", f"sriov/{node}", recently, spec=vfs),
    ]


def _that_cannot_start(pick, node, recently, resource):
    pod = objects.pod(f"default/stuck-{pick('abc')}", node, recently, objects.workload_spec({resource: 1}))
    waiting = {"reason": pick(["RunContainerError", "ContainerCreating"]), "message": "unresolvable CDI devices"}
    return {
        **pod,
        "status": {"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting": waiting}}]},
    }


def _of_jobs(pick, node, recently):
    name = pick("abc")
    serving = objects.deployment("ml/serve", LONG_AGO, 0, pick([1, 2]))
    serving["spec"]["template"] = jobs.template()
    error = jobs.condition("Synchronized", False, "group 1 is not viable", at=recently)
    return [
        jobs.job(name, queue=pick(["", "batch"]), suspend=pick([True, False])),
        jobs.workload("Job", name, pick(["", "insufficient unused quota"])),
        pick(jobs.queues(pick(["", "a flavor is missing"]))),
        pick([serving, jobs.machine(name, node, "Failed", error)]),
        jobs.pod_of(name, node, number=pick([0, 1])),
    ]


def _of_the_stack(pick, node, recently):
    name, spec = f"gpu-operator/{pick(STACK)}", objects.workload_spec({})
    pod = objects.pod(f"{name}-{node[-1]}", node, recently, spec, "DaemonSet", ready=pick([True, False]))
    return [pod, objects.restarted(pod, 3, (recently - 5, recently)), objects.daemonset(name, recently, spec, 1)]


def _of_dra(pick, node, recently):
    devices = [{"name": f"gpu-{number}"} for number in range(pick([1, 2]))]
    piece = {"driver": DRIVER, "nodeName": node, "pool": {"name": node}, "devices": devices}
    allocation = {"devices": {"results": [{"driver": DRIVER, "pool": node, "device": "gpu-0"}]}}
    rule = {"deviceSelector": {"device": pick(["gpu-0", "gpu-9"])}, "taint": {"key": "bad", "effect": "NoSchedule"}}
    return [
        objects.new(DRA, "ResourceSlice", node, recently, spec=piece),
        objects.new(DRA, "ResourceClaim", "default/claim", recently, status={"allocation": allocation}),
        objects.new(DRA, "DeviceClass", DRIVER, recently, spec={"extendedResourceName": pick(["", GPU])}),
        objects.new(DRA, "DeviceTaintRule", "rule", recently, spec=rule),
    ]


def _of_elections(pick, recently):
    holder = f"gpu-operator-59b46b7949-x7k2p_{pick('abc')}"
    old_style = {"control-plane.alpha.kubernetes.io/leader": json.dumps(objects.claim(holder, LONG_AGO, recently))}
    return [
        objects.lease("kube-system/lock", holder, recently),
        *(
            objects.new("v1", kind, "kube-system/old-lock", recently, metadata={"annotations": old_style})
            for kind in ("Endpoints", "ConfigMap")
        ),
        objects.deployment("kube-system/gpu-operator", recently, pick([0, 1]), pick([0, 1])),
        cluster_policy(pick(["", "Failed to reconcile: no such version"]), recently),
    ]


def _of_operators(pick, recently):
    deleting = {"deletionTimestamp": timestamp(recently), "finalizers": ["acme.example/cleanup"]}
    hooks = [objects.webhook("hook", "kube-system/hook", "acme.example", "widgets")]
    served = {"conditions": [{"type": "Available", "status": pick(["True", "False"])}]}
    backend = {"service": {"namespace": "kube-system", "name": "hook"}}
    kind = f"{pick(['Validating', 'Mutating'])}WebhookConfiguration"
    return [
        objects.new("acme.example/v1", "Widget", "default/one", LONG_AGO, metadata=deleting),
        objects.new("admissionregistration.k8s.io/v1", kind, "acme", recently, webhooks=hooks),
        objects.endpoint_slice("kube-system/hook", recently, {"virt-handler-1": pick([True, False])}),
        objects.new("v1", "Service", "kube-system/hook", recently, spec={"type": pick(["ClusterIP", "ExternalName"])}),
        objects.new("apiregistration.k8s.io/v1", "APIService", "v1.acme", recently, spec=backend, status=served),
        objects.new("v1", "Namespace", "default", LONG_AGO, metadata=pick([{}, deleting])),
        objects.new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.acme", 1, metadata=deleting),
    ]


def _log(world, pick):
    if pods := sorted(world.session.state.all(Pod)):
        namespace, name = pick(pods).split("/")
        line = pick(["No devices found", "failed to start", "no devices in device pool"])
        world.log({"metadata": {"namespace": namespace, "name": name}}, line)


def _revisions(world, recently):
    history = (Revision(1, LONG_AGO, (("main", "plugin:v1"),)), Revision(2, recently, (("main", "plugin:v2"),)))
    for plugin in PLUGINS:
        world.session.observe(Revisions(0, history, namespace="kube-system", name=plugin))


def _autoscaler_declines(world, pick):
    event = Event(
        reason="NotTriggerScaleUp", message=pick(["no group fits", "max size reached"]), at=world.now, name="e"
    )
    for key in world.session.state.all(Pod):
        if "waiting" in key:
            world.session.observe(event_list(f"Pod {key}", world.now, [event]))


def change_anything(world, dice):
    pick, now = dice.choice, world.now
    node, recently = pick(NODES), now - pick([0, 0, 10, 10, 100, 100, 10_000, 10_000, -600])
    thing = pick(
        [
            *_of_devices(pick, node, recently),
            *_of_the_stack(pick, node, recently),
            *_of_jobs(pick, node, recently),
            *_of_dra(pick, node, recently),
            *_of_elections(pick, recently),
            *_of_operators(pick, recently),
        ]
    )
    pick(
        [
            *[lambda: world.put(thing)] * 16,
            *[lambda: world.remove(thing)] * 2,
            *[lambda: setattr(world, "now", now + pick([1, 12, 40, 400]))] * 3,
            lambda: world.metrics(pick([KVM, GPU, VF]), started=recently),
            lambda: world.probe({"nvidia-gpu.sock": pick(["present", "stale"])}),
            lambda: _log(world, pick),
            lambda: _revisions(world, recently),
            lambda: world.session.observe(
                ExporterReport(now, (Reading("0", alarms=pick([(), ("DBE_VOL",)])),), name=node)
            ),
            lambda: world.session.observe(SilentKubelet(now, recently, name=node)),
            lambda: world.tested(pick([GPU, KVM]), pick(["", "GPU is lost"]), node=node, asked=pick([1, 8])),
            lambda: _autoscaler_declines(world, pick),
            lambda: world.dies(jobs.pod_of(pick("abc"), node), pick(["GPU is lost", "CUDA error: unknown error", ""])),
            lambda: world.session.observe(NodeClock(pick([200, 20_000]), now, name=node)),
            lambda: world.configure("kube-system/config", {"pools": json.dumps({"resourceName": pick([VF, "other"])})}),
            lambda: world.session.observe(SourceStatus(pick(["pods", "events"]), pick(["live", "live", "forbidden"]))),
        ]
    )()
    world.session.settle()
