"""The console in a terminal, on a real kubelet."""

import signal

from console.recording.reader import Recording
from tests.cluster import PYTHON, until
from tests.e2e.checking import GPU, KVM, Check
from tests.terminal import Terminal


def test_a_plugin_that_does_not_register_again_is_found_fixed_and_replayed(node_cluster, tmp_path):
    handler = node_cluster.add_plugin("virt-handler", KVM, "kubevirt-kvm.sock", 110)
    node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8, mode="reregister")
    old_pod, recording = handler.pod()["metadata"]["name"], tmp_path / "run.jsonl.zst"

    with Terminal("--context", "test", "--record", recording, cluster=node_cluster) as console:
        console.shows("test", "● live", "● rec", "read-write")
        console.shows("✔", "kvm 110 110 0 healthy", "registered ~present")
        node_cluster.restart("kubelet")
        console.shows("✖", "kvm 0 0 0 missed kubelet restart", "not registered ~missing", "was 110")
        console.shows("✔", "gpu 8 8 0 healthy")
        console.shows("The kubelet restarted at", old_pod)
        console.press("2")
        console.shows("plugin-not-registered", "virt-handler")
        console.shows("Findings ✖1")

        console.press("1")
        console.shows("R restarts the plugin")
        console.press("R")
        console.shows(f"Delete kube-system/{old_pod}")
        console.shows("ready · tab chooses")
        console.press("\t\r")
        console.shows("Restart the plugin on real-1 verified")
        console.shows("✔", "kvm 110 110 0 healthy")
        console.press("q")
        assert console.exit_code() == 0
        console.shows("devconsole replay")
    assert handler.pod()["metadata"]["name"] != old_pod

    with Terminal("replay", recording) as replay:
        replay.shows("REPLAY", "read-only")
        replay.shows("✔", "kvm 110 110 0 healthy")
        replay.press("n")
        replay.shows("✖", "kvm 0 0 0 missed kubelet restart", "not registered")
        replay.press("R")
        replay.shows("Nothing can be changed")
        replay.press("\x1b[1;2C")
        replay.shows("✔", "kvm 110 110 0 healthy")
        replay.press("5")
        replay.shows("restart verified")
        replay.shows("kvm went from 110/110 to 0/0")
    # The other plugin was at 0/0 for a while too, and that raised nothing.
    stories = [moment.story for moment in Recording(recording).timeline]
    shown = [(each.change, each.finding.code, each.finding.resources) for each in stories if hasattr(each, "finding")]
    assert shown == [(change, "plugin-not-registered", (KVM,)) for change in ("opened", "closed")]


def test_unhealthy_devices_appear_with_no_key_pressed_and_the_probe_names_their_holder(node_cluster):
    plugin = node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    with Terminal("--probe-image", PYTHON, cluster=node_cluster) as console:
        console.shows("✔", "gpu 8 8 0")
        plugin.say("XidCriticalError: Xid=94 on Device=dev-7 [/dev/nvidia7]")
        plugin.set_devices(8, unhealthy=["dev-7", "dev-8"])
        console.shows("▲", "gpu 8 6 0", "registered ~present", "was 8")
        console.shows("6 of 8 devices")
        console.shows("Xid=94")

        # With one healthy device at a time, we know which one each pod gets.
        for pod, device in (("first", "dev-1"), ("second", "dev-2")):
            plugin.set_devices(8, unhealthy=[f"dev-{n}" for n in range(int(device[-1]) + 1, 9)])
            until(
                lambda device=device: node_cluster.counts(GPU) == (8, int(device[-1])), what=f"{device} to be offered"
            )
            node_cluster.run_pod(pod, {GPU: 1})
        plugin.set_devices(8, unhealthy=["dev-2"])
        console.shows("▲", "gpu 8 7 2")
        console.shows("Any of 2 pods")

        console.press("P")
        console.shows(f"Run a pod of {PYTHON}")
        console.shows("ready · tab chooses")
        console.press("\t\r")
        console.shows("E evict")
        verdict = " ".join(console.text.replace("│", " ").split())
        assert "default/second holds the unhealthy device dev-2" in verdict
        assert "Any of" not in verdict
        console.shows("gpu", "registered present")
        plugin.crash("last words")
        console.shows("gpu", " stale")

        console.press("l")
        console.shows("last words")
        console.shows("──", "restarts: ", timeout=30)
        console.process.send_signal(signal.SIGHUP)
        assert console.exit_code() == 128 + signal.SIGHUP
    until(lambda: "devconsole-probe" not in node_cluster.kubectl("get", "pods", "--all-namespaces"))
    assert Check(node_cluster, "--observe", "0").json["warnings"] == []
