import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.diagnosis import engine
from console.diagnosis.engine import Diagnosis
from console.model.observations import SourceStatus
from console.sources.demo import objects
from console.state.cluster import EVERYTHING
from console.text import timestamp
from tests.world import DEVICE_PLUGINS, GPU, KVM, LONG_AGO, REGISTRY, VF, World

NODES = [f"node-{number}" for number in range(1, 6)]
PLUGINS = ["virt-handler", "nvidia-device-plugin", "sriov-device-plugin", "acme-plugin", "gpu-dra-driver"]


def anything(world, dice):
    """One change of any kind that a rule reads."""
    pick, now = dice.choice, world.now
    node, resource, plugin = pick(NODES), pick([KVM, GPU, VF]), pick(PLUGINS)
    spec = objects.plugin_spec([REGISTRY] if "dra" in plugin else [DEVICE_PLUGINS], "config")
    recently = now - pick([0, 10, 100, 10_000])
    pod = objects.pod(f"kube-system/{plugin}-{node[-1]}", node, recently, spec, "DaemonSet")
    devices = [{"name": f"gpu-{number}"} for number in range(pick([1, 2]))]
    piece = {"driver": "gpu.example.com", "nodeName": node, "pool": {"name": node}, "devices": devices}
    allocation = {"devices": {"results": [{"driver": "gpu.example.com", "pool": node, "device": "gpu-0"}]}}
    deleting = {"deletionTimestamp": timestamp(recently), "finalizers": ["acme.example/cleanup"]}
    hook = objects.webhook("hook", "kube-system/hook", "acme.example", "widgets")
    counts = {
        name: pick([(8, 8), (8, 8), (8, 8), (6, 6), (8, 6), (8, 0), (0, 0)]) for name in pick([[GPU], [GPU], [KVM, VF]])
    }
    machine = objects.node(node, LONG_AGO, counts, {"node.kubernetes.io/instance-type": "large", "pool": pick("aaab")})
    machine["metadata"]["uid"] = node
    thing = pick(
        [
            *[machine] * 4,
            *[pod] * 2,
            objects.restarted(pod, 3, (recently - 5, recently)),
            objects.daemonset(
                f"kube-system/{plugin}", recently, {**spec, "nodeSelector": pick([{}, {"pool": "a"}])}, 1
            ),
            objects.pod(f"default/user-{node}", node, recently, objects.workload_spec({resource: pick([1, 9])})),
            objects.waiting_pod(f"default/waiting-{pick('ab')}", recently, resource),
            objects.kubelet_start(node, recently),
            objects.event("DaemonSet", f"kube-system/{plugin}", recently, "FailedCreate", "quota"),
            objects.new("v1", "ConfigMap", "kube-system/config", recently),
            objects.lease("kube-system/lock", f"{plugin}-{node[-1]}_{pick('abc')}", recently),
            objects.new("resource.k8s.io/v1", "ResourceSlice", node, recently, spec=piece),
            objects.new(
                "resource.k8s.io/v1", "ResourceClaim", "default/claim", recently, status={"allocation": allocation}
            ),
            objects.new("acme.example/v1", "Widget", "default/one", LONG_AGO, metadata=deleting),
            objects.new(
                "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "acme", recently, webhooks=[hook]
            ),
            objects.endpoint_slice("kube-system/hook", recently, {pod["metadata"]["name"]: pick([True, False])}),
        ]
    )
    pick(
        [
            *[lambda: world.put(thing)] * 12,
            *[lambda: world.remove(thing)] * 2,
            *[lambda: setattr(world, "now", now + pick([1, 12, 40, 400]))] * 3,
            lambda: world.metrics(resource, started=recently),
            lambda: world.probe({"nvidia-gpu.sock": pick(["present", "stale"])}),
            lambda: world.session.observe(SourceStatus(pick(["pods", "events"]), pick(["live", "live", "forbidden"]))),
        ]
    )()
    world.session.settle()


def conclusions(diagnosis):
    assert diagnosis.failures == {}
    return diagnosis.devices, diagnosis.totals, diagnosis.findings(), diagnosis.elections(), diagnosis.components()


@settings(max_examples=12)
@given(st.integers())
def test_diagnosing_only_what_changed_always_equals_diagnosing_everything(seed):
    world, dice = World(), random.Random(seed)
    for _ in range(150):
        anything(world, dice)
        afresh = Diagnosis(world.session.state, world.session.profiles)
        afresh.invalidate(EVERYTHING)
        afresh.settle(world.now)
        assert conclusions(world.session.diagnosis) == conclusions(afresh)


@pytest.mark.parametrize("before", ["8/8", "8/6"])
def test_no_finding_opens_or_closes_while_a_source_is_stale(before):
    world = World()
    world.node({GPU: before})
    shown = world.findings
    world.session.observe(SourceStatus("pods", "stale"))
    world.node({GPU: "8/6" if before == "8/8" else "8/8"})
    world.wait(60)
    assert world.findings == shown
    world.session.observe(SourceStatus("pods", "live"))
    world.wait(1)
    assert len(world.findings) == 1 - len(shown)


def test_a_finding_stays_open_while_its_plugin_restarts():
    world = World()
    pod = world.plugin("virt-handler")
    world.node({KVM: "0/0"})
    world.remove(pod)
    world.plugin("virt-handler", started=world.now)
    world.wait(10)
    world.node({KVM: "110/110"})
    changes = [(moment.at, moment.story.change) for moment in world.session.timeline if hasattr(moment.story, "change")]
    assert changes == [(world.now - 10, "opened"), (world.now, "closed")]


def test_a_rule_that_raises_costs_one_node_its_verdict_and_is_reported(monkeypatch):
    real = engine.diagnose_node
    monkeypatch.setattr(engine, "diagnose_node", lambda *args: 1 / 0 if args[2] == "node-1" else real(*args))
    world = World()
    world.node({GPU: "8/8"})
    world.node({GPU: "8/6"}, name="node-2")
    assert (world.row(GPU).status, world.row(GPU, "node-2").status) == ("unknown", "warning")
    assert "ZeroDivisionError" in world.session.troubles[0]
