import shlex

import pytest

from console.model.observations import SourceStatus
from console.sources.demo import objects
from console.text.phrases import timestamp
from console.views.details.finding import tree
from tests.world import GPU, LONG_AGO, NOW, World

SERVICE = "acme/acme-webhook"


def webhook(world, policy="Fail", operation="UPDATE", **more):
    hook = {**objects.webhook("check.acme.example", SERVICE, "acme.example", "widgets", policy, operation), **more}
    return world.put(
        objects.new(
            "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "acme", LONG_AGO, webhooks=[hook]
        )
    )


def widget(world, deleted, name="one"):
    metadata = {
        "finalizers": ["acme.example/cleanup"],
        **({"deletionTimestamp": timestamp(deleted)} if deleted else {}),
    }
    return world.put(objects.new("acme.example/v1", "Widget", f"team/{name}", LONG_AGO, metadata=metadata))


def namespace(world, deleted, *conditions):
    status = {"conditions": [{"type": name, "status": "True", "message": name} for name in conditions]}
    return world.put(
        objects.new(
            "v1", "Namespace", "team", LONG_AGO, metadata={"deletionTimestamp": timestamp(deleted)}, status=status
        )
    )


def api_service(world, changed):
    status = {"conditions": [{"type": "Available", "status": "False", "lastTransitionTime": timestamp(changed)}]}
    spec = {"service": {"namespace": "acme", "name": "api"}}
    return world.put(
        objects.new("apiregistration.k8s.io/v1", "APIService", "v1.acme.example", LONG_AGO, spec=spec, status=status)
    )


def chain(world):
    return [text for _, text in tree(world.alarm.chain)]


def test_a_fail_webhook_whose_service_is_gone_is_down_although_nothing_is_terminating(world):
    webhook(world, operation="DELETE")
    assert (world.alarm.code, chain(world)[-1]) == ("webhook-down", f"Service {SERVICE} does not exist")


def test_webhooks_that_block_nothing(world):
    webhook(world, "Ignore")
    webhook(world, clientConfig={"url": "https://acme.example"})
    world.put(objects.new("v1", "Service", SERVICE, LONG_AGO, spec={"type": "ExternalName"}))
    webhook(world)
    world.put(
        objects.endpoint_slice(SERVICE, LONG_AGO, {"a": False, "b": True}),
        objects.new("v1", "Service", SERVICE, LONG_AGO),
    )
    assert world.ever_raised == []


def test_a_backend_that_cannot_be_seen_is_not_called_dead():
    world = World(without=["services", "endpointslices"])
    webhook(world)
    assert (world.findings, [row.status for row in world.session.diagnosis.components()]) == ([], ["unknown"])


def test_an_object_inside_its_grace_period_holds_its_namespace_without_blame(world):
    widget(world, NOW + 3000)
    namespace(world, NOW - 600)
    world.wait(60)
    assert world.ever_raised == []


def test_an_operators_own_resource_is_stuck_while_its_crd_is_not_being_deleted(world):
    widget(world, NOW - 100)
    assert world.findings == []
    world.wait(30)
    assert (world.alarm.code, chain(world)) == (
        "deletion-stuck",
        ["Widget team/one", "finalizers acme.example/cleanup"],
    )


@pytest.mark.parametrize(
    ("selectors", "blocks"),
    [
        ({}, True),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"checked": "yes"}}}, False),
        ({"objectSelector": {"matchExpressions": [{"key": "checked", "operator": "Exists"}]}}, False),
        ({"rules": [{"apiGroups": ["*"], "operations": ["*"], "resources": ["*/*"]}]}, True),
        ({"rules": [{"apiGroups": ["*"], "operations": ["*"], "resources": ["widgets/status"]}]}, False),
        ({"rules": [{"apiGroups": ["*"], "operations": ["*"], "resources": ["*"], "scope": "Cluster"}]}, False),
        ({"rules": [{"apiGroups": ["*"], "operations": ["CREATE"], "resources": ["*"]}]}, False),
    ],
)
def test_only_webhooks_whose_rules_and_selectors_match_are_in_the_chain(world, selectors, blocks):
    webhook(world, **selectors)
    widget(world, NOW - 900)
    stuck = next(finding for finding in world.alarms if finding.code == "deletion-stuck")
    assert ("Webhook check.acme.example" in stuck.objects, len(world.alarms)) == (blocks, 1 if blocks else 2)


def test_a_namespace_whose_objects_a_dead_webhook_will_not_let_be_deleted(world):
    webhook(world, operation="DELETE")
    widget(world, None)
    namespace(world, NOW - 30)
    assert chain(world)[:3] == [
        "Namespace team",
        "Widget team/one cannot be deleted",
        "Webhook check.acme.example (Fail)",
    ]


def test_an_aggregated_api_that_is_down_and_then_holds_a_namespace(world):
    api_service(world, NOW)
    assert world.findings == []
    world.wait(31)
    assert world.alarm.code == "apiservice-down"
    namespace(world, NOW, "NamespaceDeletionDiscoveryFailure")
    assert chain(world) == [
        "Namespace team",
        "APIService v1.acme.example is not available",
        "Service acme/api does not exist",
    ]


def test_a_hostile_name_stays_one_word_in_the_printed_command(world):
    widget(world, NOW - 900, name="x; rm -rf $HOME 'y'")
    assert shlex.split(world.alarm.steps[-1].commands[0])[5] == "x; rm -rf $HOME 'y'"


def test_a_deletion_stays_open_while_its_way_out_is_walked_and_a_weakened_webhook_stays_in_sight(world):
    webhook(world)
    stuck = widget(world, NOW - 20)
    before = world.alarm
    webhook(world, "Ignore")
    after, reminder = world.alarms
    assert (after.id, [step.done for step in after.steps]) == (before.id, [False, True, False])
    assert (reminder.code, reminder.steps[0].commands) == ("webhook-weakened", before.steps[1].undo)
    world.remove(stuck)
    assert world.alarm.code == "webhook-weakened"
    webhook(world)
    assert world.alarm.code == "webhook-down"


def test_a_deletion_is_not_over_because_its_webhook_is(world):
    configuration, stuck = webhook(world), widget(world, NOW - 20)
    identity = world.alarm.id
    world.remove(configuration)
    assert not world.session.is_over(identity)
    world.wait(101)
    assert (world.alarm.id, world.ever_raised.count("deletion-stuck")) == (identity, 1)
    world.remove(stuck)
    assert world.session.is_over(identity)


def test_an_operator_that_relaxes_its_own_working_webhook_raises_nothing(world):
    world.put(objects.endpoint_slice(SERVICE, LONG_AGO, {"a": True}))
    webhook(world)
    webhook(world, "Ignore")
    assert world.ever_raised == []


def test_a_webhook_whose_backend_cannot_be_seen_is_a_suspect_and_is_tried_before_any_finalizer(world):
    webhook(world, clientConfig={"url": "https://acme.example"})
    widget(world, NOW - 900)
    assert "check.acme.example" in chain(world)[-1]
    *_, trial, last = world.alarm.steps
    assert ("--dry-run=server" in trial.commands[0], "finalizers" in last.commands[0]) == (True, True)


def test_thirty_like_branches_are_one(world):
    webhook(world)
    for number in range(30):
        widget(world, NOW - 900, f"widget-{number}")
    assert (len(chain(world)), "27 more" in chain(world)[0]) == (4, True)


def test_a_watch_that_is_no_longer_needed_is_forgotten(world):
    for state in ("live", "not-collected"):
        world.session.observe(SourceStatus("instances/widgets.acme.example", state))
    assert not any(source.name.startswith("instances/") for source in world.session.state.sources.each())


def test_a_backend_that_panics_is_quoted_by_its_panic_and_not_by_a_stack_frame(world):
    pod = objects.pod("acme/api-x7k2p", "node-1", LONG_AGO, objects.workload_spec({}), "StatefulSet", ready=False)
    world.put(pod, objects.new("v1", "Service", SERVICE, LONG_AGO))
    world.put(objects.endpoint_slice(SERVICE, LONG_AGO, {"api-x7k2p": False}))
    webhook(world)
    world.log(
        pod, "panic: assignment to entry in nil map", "goroutine 1 [running]:", "\t/go/runtime/panic.go:884 +0x212"
    )
    assert world.alarm.cause.text == "panic: assignment to entry in nil map"


POD_CREATION = [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]
NOT_ITS_OWN = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["acme"]}]}


@pytest.mark.parametrize(
    ("more", "severity", "first_has_undo"),
    [({}, "critical", True), ({"namespaceSelector": NOT_ITS_OWN}, "warning", False)],
)
def test_a_webhook_that_refuses_its_own_backend_must_be_opened_first(world, more, severity, first_has_undo):
    webhook(world, rules=POD_CREATION, **more)
    assert (world.alarm.severity, bool(world.alarm.steps[0].undo)) == (severity, first_has_undo)


@pytest.mark.parametrize(("ago", "status"), [(60, "warning"), (3000, "settling")])
def test_a_daemonset_whose_pods_are_refused_is_not_merely_rolling_out(world, ago, status):
    error = 'failed calling webhook "check.acme.example": dial tcp 198.19.0.7:443: connect: connection refused'
    world.node({GPU: "8/0"})
    daemonset = objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, objects.plugin_spec(), 1)
    world.with_status(daemonset, updatedNumberScheduled=0)
    world.put(objects.event("DaemonSet", "kube-system/nvidia-device-plugin", NOW - ago, "FailedCreate", error))
    assert [each.status for each in world.session.diagnosis.components()] == [status]
    assert ("webhook" if status == "warning" else "controller-manager") in world.alarm.advice


def test_many_webhooks_of_a_deployment_at_zero_are_one_finding_with_a_few_commands(world):
    deployment = objects.deployment("acme/controller", LONG_AGO)
    deployment["spec"] |= {"replicas": 0, "template": {"metadata": {"labels": {"app": "acme"}}}}
    hooks = [objects.webhook(f"v{number}.acme.example", SERVICE, "acme.example", "widgets") for number in range(40)]
    world.put(
        deployment | {"status": {}},
        objects.new("v1", "Service", SERVICE, LONG_AGO, spec={"selector": {"app": "acme"}}),
        objects.new(
            "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "acme", LONG_AGO, webhooks=hooks
        ),
    )
    assert "Deployment acme/controller is scaled to zero" in world.alarm.account.text
    assert [len(step.commands) for step in world.alarm.steps] == [1, 1]
