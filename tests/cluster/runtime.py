"""The settings of a containerd and a kubelet that have no cgroups, no firewall and no network beyond their own."""

import json
from pathlib import Path

from tests.cluster.images import BUSYBOX
from tests.cluster.programs import runtime_program

# From the block reserved for benchmarks. Only the node's private network namespace knows these addresses.
NODE_IP = "198.18.0.1"
POD_SUBNET = "198.18.1.0/24"

CONTAINERD_SOCKET = "/run/containerd/containerd.sock"


def write_containerd_config(directory: Path) -> Path:
    # Told that it is rootless, runc does without the cgroups that it is not allowed to make.
    runc = directory / "runc"
    runc.write_text(f'#!/bin/sh\nexec "{runtime_program("runc")}" --rootless=true "$@"\n')
    runc.chmod(0o755)

    networks = directory / "cni"
    networks.mkdir(exist_ok=True)
    pod_network = {"type": "ptp", "ipam": {"type": "host-local", "subnet": POD_SUBNET}}
    (networks / "pods.conflist").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [pod_network]})
    )

    config = directory / "containerd.toml"
    config.write_text(f"""
        version = 2
        disabled_plugins = [
            "io.containerd.internal.v1.opt",  # Creates /opt/containerd.
            "io.containerd.snapshotter.v1.aufs",  # Tries to load a kernel module.
        ]

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{BUSYBOX}"
        disable_cgroup = true
        disable_apparmor = true
        restrict_oom_score_adj = true
        cni.bin_dir = "{runtime_program("ptp").parent}"
        cni.conf_dir = "{networks}"

        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        options.BinaryName = "{runc}"
    """)
    return config


def write_kubelet_config(directory: Path, ca_file: Path, status_period: str) -> Path:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(ca_file)}},
        "nodeStatusUpdateFrequency": status_period,
        "nodeStatusReportFrequency": "5m",  # The default, which setting the line above would otherwise replace.
        # Leave the host alone.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": int(Path("/proc/self/oom_score_adj").read_text()),
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "resolvConf": "",
        "clusterDNS": ["198.19.0.10"],
        # Take no notice of the state the host is in.
        "failSwapOn": False,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
    }
    config = directory / "kubelet.json"
    config.write_text(json.dumps(settings, indent=2))
    return config
