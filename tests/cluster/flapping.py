"""An operator that really loses its Lease."""

from tests.cluster.control_plane import Object
from tests.cluster.images import PYTHON
from tests.cluster.node_cluster import NodeCluster
from tests.cluster.programs import kubernetes_program

NAMESPACE = "inteldeviceplugins-system"
DEPLOYMENT = "inteldeviceplugins-controller-manager"
LEASE = "flapper.intel.com"


def flapping_operator(cluster: NodeCluster, qps: float) -> list[Object]:
    """Manifests that run kube-controller-manager in the part of an operator, with its client limited to `qps`.

    At 0.05 it wins the Lease on its burst allowance, is throttled past the renewal deadline, exits and starts over.
    At 20 it keeps the Lease.
    """
    program = kubernetes_program("kube-controller-manager")
    host_files = {"program": program, "kubeconfig": cluster.harness_kubeconfig, "ca": cluster.ca_file}
    container = {
        "name": "manager",
        "image": PYTHON,  # For its dynamic loader, which the program needs.
        "env": [{"name": "QPS", "value": str(qps)}],
        "command": [str(program)],
        "args": [
            f"--kubeconfig={cluster.harness_kubeconfig}",
            "--secure-port=0",
            "--controllers=ttl-controller",  # It must run one, and this one only annotates nodes.
            f"--leader-elect-resource-namespace={NAMESPACE}",
            f"--leader-elect-resource-name={LEASE}",
            "--kube-api-qps=$(QPS)",
            "--kube-api-burst=6",
        ],
        "volumeMounts": [{"name": name, "mountPath": str(path), "readOnly": True} for name, path in host_files.items()],
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": str(path)}} for name, path in host_files.items()],
        "hostNetwork": True,  # The API server listens only on the node's loopback.
        "nodeSelector": {"kubernetes.io/hostname": cluster.node},
        "terminationGracePeriodSeconds": 1,
    }
    labels = {"control-plane": "controller-manager"}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": DEPLOYMENT, "namespace": NAMESPACE},
            "spec": {
                "strategy": {"type": "Recreate"},
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        },
    ]
