"""An anonymized export holds none of the original names, and is diagnosed like its source."""

import pytest

from console.config import Config
from console.model.nodes import Node
from console.model.operators import Namespace
from console.model.workloads import Pod
from console.modes.live import Options, open_demo
from console.recording.reader import Recording
from console.sharing.anonymizer import Anonymizer
from console.sources.demo import objects
from console.sources.demo.scenarios import SCENARIOS
from tests.recording.staging import PROFILES
from tests.sharing.recorded import exported, found_in, played, text_of
from tests.world import GPU, LONG_AGO, NOW

VENDORS = {"default", "kube-system", "gpu-operator", "kubevirt", "inteldeviceplugins-system"}
VENDORS |= {"virt-launcher", "virt-handler", "virt-controller", "virt-api", "inteldeviceplugins-controller-manager"}
CLOUDS = {
    "eks": "ip-10-112-87-{}.eu-central-1.compute.internal",
    "gke": "gke-zebracorp-a100-pool-1f2e3d4c-x7k{}",
    "aks": "aks-gpuzebra-31415926-vmss00000{}",
    "metal": "dgx{}.rack7.zebracorp.example.com",
    "by address": "10.20.30.{}",
    "plain": "gpu-{}",
}


def names_in(path):
    names = set()
    for entry in Recording(path).entries():
        match entry.record:
            case Node(name=name) | Namespace(name=name):
                names.add(name)
            case Pod() as pod:
                names |= {pod.name, pod.namespace, pod.job.name if pod.job else pod.name}
    return names - VENDORS


def facts(playhead, renamed=str):
    findings = [
        (
            (each.code, each.severity, each.action or "", each.since, len(each.evidence), len(each.steps)),
            (sorted(map(renamed, each.nodes)), each.resources, sorted(map(renamed, each.starved))),
            sorted((renamed(str(job)), job.pods, job.devices, job.waiting) for job in each.workloads),
            renamed(f"{each.id} {each.summary} {each.advice} {each.cause and each.cause.text}"),
        )
        for each in playhead.diagnosis.findings()
    ]
    rows = [
        (renamed(row.node), row.resource, row.status, renamed(row.plugin))
        for row in playhead.diagnosis.devices.values()
    ]
    elections = [(renamed(row.key), row.state, renamed(row.pod)) for row in playhead.diagnosis.elections()]
    return sorted(findings), sorted(rows), sorted(elections)


def renaming(source):
    """As an export does it. Addresses get their aliases as they come, so it has to see them all first."""
    anonymizer = Anonymizer(recording := Recording(source), PROFILES)
    list(anonymizer.entries(recording.entries()))
    return anonymizer.text


def check(source, folder, moments=(None,)):
    """Returns the export, and the codes of its findings at the last moment."""
    out, remarks = exported(source, folder, anonymize=True)
    renamed = renaming(source)
    for at in moments:
        assert facts(played(out, at)) == facts(played(source, at), renamed)
    assert "Warning" not in remarks
    assert names_in(source)
    assert found_in(out, {*names_in(source), "zebracorp", "210987654321"}) == []
    return out, sorted(each.code for each in played(out, moments[-1]).diagnosis.findings())


@pytest.mark.parametrize("scenarios", [*([name] for name in SCENARIOS), list(SCENARIOS)], ids="+".join)
async def test_the_demos_scenarios(scenarios, tmp_path):
    source = tmp_path / "demo.jsonl.zst"
    async with open_demo(Options(Config(), PROFILES, record=True, record_to=source), scenarios) as session:
        await session.concluded(wait=False)
    assert check(source, tmp_path)[1]


def test_a_recording_of_format_1(format_1, tmp_path):
    started = Recording(format_1).header.started
    out, codes = check(format_1, tmp_path, [started + seconds for seconds in (45, 30, 20, 10)])
    assert len(codes) == 5
    assert "nvidia-device-plugin" in text_of(out)


@pytest.mark.parametrize("pattern", CLOUDS.values(), ids=CLOUDS)
def test_a_fleet_with_a_clouds_names(world, tmp_path, pattern):
    nodes = [pattern.format(number) for number in (2, 3, 24, 25)]
    for number, name in enumerate(nodes):
        labels = {"nvidia.com/gpu.present": "true", "kubernetes.io/hostname": name.partition(".")[0]}
        world.node({GPU: "8/8"}, labels | {"karpenter.sh/nodepool": "zebracorp-training"}, name)
        spec = objects.plugin_spec()
        plugin = world.put(
            objects.pod(f"gpu-operator/nvidia-device-plugin-x7k2{'bcdf'[number]}", name, LONG_AGO, spec, "DaemonSet")
        )
        world.holder(f"okapi-finetune-{number}", GPU, 8, name)
    world.crashes(
        plugin, f"E0115 07:00:00.0 1 main.go:1] failed to get node {nodes[3]}: dial tcp 10.96.0.1:443: i/o timeout"
    )
    world.node({GPU: "0/0"}, labels, nodes[3])
    world.node({GPU: "8/7"}, labels, nodes[0])
    waiting = objects.waiting_pod("quants/ibex-sweep-0", NOW - 900, GPU)
    waiting["spec"]["nodeSelector"] = {"kubernetes.io/hostname": nodes[1].partition(".")[0]}
    world.put(waiting)

    # One lock is held under a node's name, and one by a pod that is gone.
    run = "_0b1c2d3e-1111-4222-8333-444455556666"
    world.put(objects.pod(f"kube-system/kube-scheduler-{nodes[1]}", nodes[1], LONG_AGO, objects.workload_spec({})))
    world.put(objects.lease("kube-system/kube-scheduler", nodes[1] + run, NOW))
    world.put(objects.deployment("quants/tapir-operator", LONG_AGO))
    world.put(objects.lease("quants/tapir-lock", f"tapir-operator-59b46b7949-zw4qp{run}", NOW))
    world.wait(200)

    out, codes = check(world.close(), tmp_path)
    assert {"plugin-down", "devices-unhealthy", "leader-stale", "pods-waiting"} <= set(codes)
    assert found_in(out, ["okapi", "ibex", "tapir", "10-112-87-2", "10.96.0.1", "rack7", "gpuzebra", run[1:]]) == []
    assert any(row.pod.startswith("kube-system/kube-scheduler-") for row in played(out).diagnosis.elections())


@pytest.mark.parametrize("name", ["running", "insufficient", "nvidia-smi", "node", "resource-slice", "healthy-devices"])
def test_a_pod_that_is_named_like_a_word_of_the_rules_changes_nothing(world, tmp_path, name):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    world.put(objects.pod(f"quants/{name}", "node-1", LONG_AGO, objects.workload_spec({GPU: 1})))
    world.put(objects.waiting_pod(f"quants/{name}-0", NOW - 900, GPU, 16))
    refused = world.refused(
        "Node didn't have enough resource: nvidia.com/gpu, requested: 1, used: 0, capacity: 0", at=NOW
    )
    world.with_status(refused, reason=f"OutOf{GPU}")
    world.remove(world.put(objects.waiting_pod(f"{name}/{name}", NOW - 900, GPU, 32)))
    world.wait(60)
    source = world.close()
    out, _ = exported(source, tmp_path, anonymize=True)
    assert facts(played(out)) == facts(played(source), renaming(source))
    assert len(played(out).diagnosis.findings()) == 2
    assert (name in {pod.name for pod in played(out).state.all(Pod).values()}) == (name == "node")


def test_a_diagnosis_that_does_change_is_pointed_out(world, tmp_path):
    """The profile knows the plugin by a part of a word, which is replaced whole."""
    world.node({"amd.com/gpu": "8/8"})
    world.crashes(world.plugin("ouramdgpudp", spec=objects.plugin_spec(["/var/lib/kubelet"])), "fatal error: no")
    world.wait(200)
    assert "not diagnosed like its source" in exported(world.close(), tmp_path, anonymize=True)[1]
