"""Leader elections and teardown deadlocks, on the real control plane."""

import json
import shlex
import time

import yaml

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.modes.live import Options, open_live
from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.cluster import BUSYBOX, eventually, flapping_operator, until
from tests.cluster.flapping import LEASE, NAMESPACE
from tests.e2e.checking import Check

GROUP, INSTANCES = "kubevirt.io", "virtualmachineinstances"
MISSING = "the server could not find the requested resource (get virtualmachinerestores.snapshot.kubevirt.io)"


def watching(cluster):
    return open_live(Options(Config(), load_profiles(), Flags(str(cluster.kubeconfig)), readonly=True))


def codes(session):
    return [finding.code for finding in session.diagnosis.findings()]


def test_a_controller_that_loses_its_lease_to_throttling_is_flapping_for_that_cause(node_cluster):
    node_cluster.apply(*flapping_operator(node_cluster, 0.05))

    def restarts():
        pods = node_cluster.get("pods", namespace=NAMESPACE)["items"]
        return sum(status["restartCount"] for pod in pods for status in pod["status"].get("containerStatuses", ()))

    until(lambda: restarts() >= 2, timeout=240, what="the controller to lose its Lease twice")
    check = until(lambda: (check := Check(node_cluster)).election(LEASE) == "flapping" and check, what="flapping")
    (finding,) = check.alarms
    assert finding["code"] == "leader-flapping"
    assert "Client-side throttling" in finding["detail"]
    assert "client of its own" in finding["advice"]
    assert any("rate limiter" in evidence["text"] for evidence in finding["evidence"])


async def test_a_stopped_controller_manager_turns_stale_although_no_event_arrives(plane):
    async with watching(plane) as session:

        def manager():
            return next((row for row in session.diagnosis.elections() if row.name == "kube-controller-manager"), None)

        await eventually(lambda: manager() and manager().renewal_seen, what="a renewal")
        plane.stop("controllers")
        await eventually(lambda: codes(session), what="a finding")
        assert codes(session) == ["leader-stale"]
        assert session.now() > manager().renewed + manager().duration
    check = Check(plane)
    assert (check.exit_code, check.election("kube-controller-manager")) == (1, "stale")
    assert check.election("kube-scheduler") == "healthy"


async def test_a_holder_whose_clock_is_off_and_locks_that_nobody_needs_raise_nothing(api):
    def lease(name, **spec):
        return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}

    def skewed(name, minutes):
        renewed = timestamp(time.time() + 60 * minutes).replace("Z", ".000000Z")
        return lease(name, holderIdentity=f"{name}_1", leaseDurationSeconds=4, renewTime=renewed, leaseTransitions=900)

    def renew():
        api.apply(skewed("behind", -10), skewed("ahead", 10))

    old = json.dumps(objects.claim("old-operator-7d9f8b6c5d-x7k2p_1", 86400, 86400))
    annotations = {"control-plane.alpha.kubernetes.io/leader": old}
    container = {"containers": [{"name": "main", "image": BUSYBOX}]}
    api.apply(
        *(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": container}
            for name in ("behind", "ahead")
        ),
        lease("released", holderIdentity="", leaseDurationSeconds=1),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old-style", "annotations": annotations}},
    )
    renew()
    async with watching(api) as session:
        await session.synced()
        end = session.now() + 15  # long enough for either lock to expire twice over, were it judged by its own time

        def renewed_for_long_enough():
            renew()
            assert codes(session) == []
            return session.now() > end

        await eventually(renewed_for_long_enough)
        states = {row.name: row.state for row in session.diagnosis.elections()}
    assert states == {"behind": "healthy", "ahead": "healthy", "released": "released", "old-style": "abandoned"}


def definition(kind):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def finalized(kind, namespace, name):
    metadata = {"name": name, "namespace": namespace, "finalizers": ["kubevirt.io/foregroundDelete"]}
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": metadata}


def webhooks(kind, name, *hooks):
    required = {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hooks = [{**objects.webhook(f"{hook}.{GROUP}", "virt/virt-api", GROUP, *rest), **required} for hook, *rest in hooks]
    configuration = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{kind}WebhookConfiguration"}
    return {**configuration, "metadata": {"name": name}, "webhooks": hooks}


def stage_teardown(cluster):
    cluster.apply(*map(definition, ("KubeVirt", "VirtualMachineInstance")))
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    backend = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", f"echo 'Failed to watch: {MISSING}'; sleep 9999"],
        "readinessProbe": {"exec": {"command": ["false"]}},
    }
    meta = {"name": "virt-api", "namespace": "virt", "labels": {"app": "virt-api"}}
    cluster.apply(
        *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in ("virt", "vms")),
        {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": {"containers": [backend]}},
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": meta,
            "spec": {"selector": meta["labels"], "ports": [{"port": 443}]},
        },
        finalized("KubeVirt", "virt", "kubevirt"),
        finalized("VirtualMachineInstance", "vms", "fedora"),
        finalized("VirtualMachineInstance", "default", "debian"),
        webhooks("Mutating", "mutators", ("first", INSTANCES)),
        webhooks(
            "Validating",
            "validators",
            ("other-kind", "virtualmachines"),
            ("second", INSTANCES),
            ("ignored", "*", "Ignore"),
        ),
    )
    for thing in (("-n", "virt", "kubevirt", "kubevirt"), ("crd", f"{INSTANCES}.{GROUP}"), ("namespace", "vms")):
        cluster.kubectl("delete", *thing, "--wait=false")


def has_chain_to_the_log(check):
    chains = [json.dumps(each["chain"]) for each in check.findings if each["code"] == "deletion-stuck"]
    return any(MISSING in chain and "Namespace vms" in chain for chain in chains) and check


async def test_a_teardown_deadlock_is_one_chain_and_its_commands_clear_it(node_cluster, tmp_path):
    stage_teardown(node_cluster)
    check = until(lambda: has_chain_to_the_log(Check(node_cluster)), what="the whole chain")
    (finding,) = check.findings
    chain = json.dumps(finding["chain"])
    for name in ("Namespace vms", f"{INSTANCES}.{GROUP}", "vms/fedora", "default/debian", "KubeVirt virt/kubevirt"):
        assert name in chain
    for link in (
        f"Webhook first.{GROUP}",
        f"Webhook second.{GROUP}",
        "Service virt/virt-api",
        "Pod virt/virt-api",
        MISSING,
    ):
        assert link in chain
    assert "other-kind" not in json.dumps(finding)
    assert "ignored" not in json.dumps(finding)

    # The commands must work with a context that may do nothing as kubectl's current one.
    elsewhere = tmp_path / "kubeconfig"
    elsewhere.write_text(
        yaml.safe_dump({**yaml.safe_load(node_cluster.kubeconfig.read_text()), "current-context": "viewer"})
    )

    def run(commands):
        for command in commands:
            arguments = [f"--kubeconfig={elsewhere}", *shlex.split(command)[1:]]
            # The API server takes a moment to notice a changed webhook.
            until(lambda arguments=arguments: node_cluster.kubectl(*arguments, check=False), what=command)

    assert MISSING in finding["cause"]["text"]
    look, weaken, strip = finding["steps"]
    async with watching(node_cluster) as session:
        await eventually(lambda: codes(session) == ["deletion-stuck"], what="the finding, with no survey")
        run([*look["commands"], *weaken["commands"]])
        await eventually(
            lambda: [step.done for step in session.diagnosis.finding(finding["id"]).steps] == [False, True, False]
        )
        run(strip["commands"])
        await eventually(lambda: session.is_over(finding["id"]), timeout=120, what="the finding to close")
        until(lambda: "vms" not in node_cluster.kubectl("get", "namespaces"), what="the namespace to go")
        assert "webhook-weakened" in codes(session)
        run(weaken["undo"])
        await eventually(lambda: "webhook-weakened" not in codes(session), what="the webhooks to be put back")
