"""200 nodes with the names that EKS, GKE, AKS and OpenShift give, in the middle of a messy shift."""

from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.world import GPU, KVM, LONG_AGO, NOW, VF, World

KUBEVIRT = (KVM, "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net")
EKS = [f"ip-10-112-{80 + n // 40}-{100 + n}.eu-central-1.compute.internal" for n in range(120)]
GKE = [f"gke-prod-east-a100-training-3f2a9c1d-x{n:02}k" for n in range(30)]
AKS = [f"aks-gpuinfer-31415926-vmss0000{n:02x}" for n in range(20)]
OPENSHIFT = [f"ocp-prod-7xk2p-worker-virt-eastus1-b{n:02}cd" for n in range(20)]
METAL = [f"worker-{n}.ran.telco.example.com" for n in range(10)]
OLD_KERNEL, NEW_KERNEL = "6.8.0-49-generic", "6.8.0-52-generic"

_POOLS = (
    (EKS, "h100", "p5.48xlarge", {GPU: 8}, "gpu-operator/nvidia-device-plugin-daemonset"),
    (GKE, "a100-training", "a2-highgpu-8g", {GPU: 8}, "gpu-operator/nvidia-device-plugin-daemonset"),
    (AKS, "gpuinfer", "Standard_NC24ads_A100_v4", {GPU: 1}, "gpu-operator/nvidia-device-plugin-daemonset"),
    (OPENSHIFT, "virt", "Standard_D64s_v5", dict.fromkeys(KUBEVIRT, 1000), "openshift-cnv/virt-handler"),
    (METAL, "ran", "", {VF: 16}, "openshift-sriov-network-operator/sriov-device-plugin"),
)


def cloud_fleet():
    world, nodes, plugins = World(), {}, {}
    for names, pool, instance_type, devices, daemonset in _POOLS:
        spec = {**objects.plugin_spec(), "nodeSelector": {"serves": daemonset.partition("/")[2]}}
        things = [objects.daemonset(daemonset, LONG_AGO, spec, len(names))]
        for number, name in enumerate(names):
            labels = spec["nodeSelector"] | {"karpenter.sh/nodepool": pool}
            labels["topology.kubernetes.io/zone"] = f"eu-central-1{'abc'[number % 3]}"
            labels |= {"node.kubernetes.io/instance-type": instance_type} if instance_type else {}
            labels |= {"nvidia.com/cuda.driver-version.full": "570.133.20"} if GPU in devices else {}
            nodes[name] = objects.node(name, LONG_AGO, {each: (n, n) for each, n in devices.items()}, labels)
            plugins[name] = objects.pod(f"{daemonset}-{pool[0]}{number:03}x", name, LONG_AGO, spec, "DaemonSet")
            things += [nodes[name], plugins[name], *_holder(name, pool, number, devices)]
        world.put(*things)
    world.now += 60
    _break_the_driver(world, nodes, plugins)
    _lose_the_kubelet(world, nodes)
    _report_an_xid(world, nodes[GKE[7]])
    _scale_down(world, nodes[AKS[10]])
    for _ in range(12):
        _renew_leases(world)
        world.wait(10)
    _renew_leases(world)
    return world


def _holder(node, pool, number, devices):
    resource, amount = next(iter(devices.items()))
    if node in (*EKS[3:6], AKS[10]):
        return []
    job = {GPU: f"foundation-models-research/pretrain-mixture-of-experts-{pool}", KVM: "virtual-machines/erp-database"}
    key = f"{job.get(resource, 'core-network/user-plane-function')}-{number}"
    return [objects.pod(key, node, LONG_AGO + 60, objects.workload_spec({resource: min(amount, 8)}), "StatefulSet")]


def _emptied(node):
    for counts in ("capacity", "allocatable"):
        node["status"][counts] = dict.fromkeys(node["status"][counts], "0")
    return node


def _break_the_driver(world, nodes, plugins):
    for number, name in enumerate(EKS[3:6]):
        nodes[name]["status"]["nodeInfo"]["kernelVersion"] = NEW_KERNEL
        key, spec = f"gpu-operator/nvidia-driver-daemonset-x7k{number}p", objects.workload_spec({})
        world.crashes(objects.pod(key, name, LONG_AGO, spec, "DaemonSet"), "Could not resolve Linux kernel version")
        world.put(_emptied(nodes[name]), objects.held_in_init(plugins[name], "toolkit-validation", NOW - 540))
    for rank in range(2):
        pod = objects.waiting_pod(f"foundation-models-research/llm-finetune-70b-workers-0-{rank}", NOW - 500, GPU, 8)
        pod["metadata"]["labels"] = {"jobset.sigs.k8s.io/jobset-name": "llm-finetune-70b"}
        world.put(pod)


def _lose_the_kubelet(world, nodes):
    for name in OPENSHIFT[1:3]:
        world.kubelet_start(node=name)
        world.put(_emptied(nodes[name]))


def _report_an_xid(world, node):
    xid = {"type": "AcceleratedHardwareReady", "status": "False", "reason": "NvidiaXID109Error"}
    world.with_status(node, conditions=[*node["status"]["conditions"], xid | {"lastTransitionTime": timestamp(NOW)}])


def _scale_down(world, node):
    taint = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule", "timeAdded": timestamp(world.now)}
    world.marked(_emptied(node), taints=[taint], unschedulable=True)


def _renew_leases(world):
    operator = "openshift-sriov-network-operator/sriov-network-operator"
    pod = objects.pod(f"{operator}-59b46b7949-x7k2p", EKS[0], LONG_AGO, objects.workload_spec({}), "ReplicaSet")
    uuid = "4f1c9a52-7d1e-4c1b-9b57-2a6f0c3e8d11"
    world.put(
        pod | {"metadata": pod["metadata"] | {"uid": "operator"}},
        objects.deployment(operator, LONG_AGO),
        objects.lease("kube-system/kube-controller-manager", f"{EKS[0]}_{uuid}", world.now, acquired=LONG_AGO),
        objects.lease(
            f"{operator.partition('/')[0]}/a56def2a.openshift.io",
            f"{pod['metadata']['name']}_{uuid}",
            world.now,
            acquired=LONG_AGO,
        ),
    )
