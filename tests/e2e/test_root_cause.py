"""Pods that fail as only a real kubelet and runtime make them fail. Each gets its cause, until it is mended."""

import shlex

import pytest

from tests.cluster import BUSYBOX, until
from tests.command import devconsole
from tests.e2e.checking import GPU, Check
from tests.terminal import Terminal

SPACE = "kube-system"
NO_HEADERS = "Could not resolve Linux kernel version"


@pytest.fixture
def plugin(node_cluster):
    node_cluster.kubectl("label", "node", node_cluster.node, "nvidia.com/gpu.present=true")
    return node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8, namespace=SPACE)


def blamed(cluster, console, code, words):
    """The one alarm, which the open console and a fresh `check` must both explain with those words."""
    console.shows(words, timeout=150)
    console.shows("✖", "gpu")
    check = Check(cluster)
    (alarm,) = check.alarms
    assert (check.exit_code, alarm["code"], alarm["action"]) == (1, code, None)
    assert words in alarm["cause"]["text"]
    return alarm


def mended(cluster, console):
    console.shows("✔", "gpu", "8 8 0", timeout=150)
    assert Check(cluster).exit_code == 0


@pytest.mark.timeout(600)
def test_a_plugin_that_cannot_start_says_why(node_cluster, plugin):
    cluster = node_cluster
    with Terminal(cluster=cluster, size=(200, 40)) as console:
        console.shows("✔", "gpu")
        mount = {"name": "plugin", "volumeMounts": [{"name": "config", "mountPath": "/config"}]}
        plugin.change(volumes=[{"name": "config", "configMap": {"name": "gpus"}}], containers=[mount])
        blamed(cluster, console, "plugin-down", 'configmap "gpus" not found')
        cluster.kubectl("-n", SPACE, "create", "configmap", "gpus")
        mended(cluster, console)

        cluster.apply(
            {
                "apiVersion": "node.k8s.io/v1",
                "kind": "RuntimeClass",
                "metadata": {"name": "nvidia"},
                "handler": "nvidia",
            }
        )
        plugin.change(runtimeClassName="nvidia")
        blamed(cluster, console, "plugin-down", 'no runtime for "nvidia"')
        plugin.change(runtimeClassName=None)
        mended(cluster, console)

        command = plugin.pod()["spec"]["containers"][0]["command"]
        plugin.change(containers=[{"name": "plugin", "command": ["/no-such-program"]}])
        blamed(cluster, console, "plugin-down", "/no-such-program")
        plugin.change(containers=[{"name": "plugin", "command": command}])
        mended(cluster, console)


@pytest.mark.timeout(300)
def test_a_rollout_from_before_launch_is_a_suspect_and_its_command_goes_back(node_cluster, plugin):
    cluster = node_cluster
    plugin.change(containers=[{"name": "plugin", "image": "images.test/plugin:typo"}])
    (alarm,) = until(lambda: [each for each in Check(cluster).alarms if each["code"] == "plugin-down"], timeout=150)
    (rollout,) = (change for change in alarm["changes"] if change["undo"])
    assert "plugin:typo" in rollout["text"]
    cluster.kubectl(*(word for word in shlex.split(rollout["undo"])[1:] if not word.startswith("--context")))
    until(lambda: Check(cluster).exit_code == 0, timeout=150)
    with Terminal(cluster=cluster, size=(200, 40)) as console:
        console.shows("✔", "gpu")
        plugin.set_devices(8, unhealthy=["dev-3"])
        console.shows("1 unhealthy")
        console.shows("was rolled back from")
        assert "undo" not in console.text


@pytest.mark.timeout(600)
def test_a_plugin_held_behind_a_crashing_driver_blames_the_driver(node_cluster, plugin):
    cluster, labels = node_cluster, {"app": "nvidia-driver-daemonset"}
    shared = cluster.directory / "run-nvidia"
    shared.mkdir()
    volumes = [{"name": "run", "hostPath": {"path": str(shared)}}]

    def container(name, script):
        mounts = [{"name": "run", "mountPath": "/run/nvidia"}]
        return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": mounts}

    def deploy_driver(script):
        pod = {
            "containers": [container("nvidia-driver-ctr", script)],
            "volumes": volumes,
            "terminationGracePeriodSeconds": 1,
        }
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        cluster.apply(
            {
                "apiVersion": "apps/v1",
                "kind": "DaemonSet",
                "metadata": {"name": labels["app"], "namespace": SPACE},
                "spec": spec,
            }
        )

    with Terminal(cluster=cluster, size=(200, 40)) as console:
        waiting = container("toolkit-validation", "until [ -f /run/nvidia/ready ]; do sleep 1; done")
        plugin.change(initContainers=[waiting], volumes=volumes)
        until(lambda: cluster.counts(GPU) == (8, 0), what="the plugin to go")
        deploy_driver(f"echo {NO_HEADERS}; echo Stopping NVIDIA persistence daemon; exit 1")
        alarm = blamed(cluster, console, "driver-stack-down", NO_HEADERS)
        assert alarm["cause"]["object"].startswith(f"Pod {SPACE}/nvidia-driver-daemonset-")
        assert NO_HEADERS in devconsole("logs", cluster.node, cluster=cluster).stdout
        console.press("l")
        console.shows("Stopping NVIDIA persistence daemon")
        console.press("\x1b")
        deploy_driver("touch /run/nvidia/ready; exec sleep 3600")
        mended(cluster, console)
