"""Whatever fails near the devices is a cause, an effect, excused, or a finding. Each alarm has a healthy twin."""

import pytest

from console.diagnosis.health.jobs import devices_of
from console.model.nodes import SilentKubelet
from console.model.statuses import JobKey
from console.sources.demo import objects
from console.sources.logs import event_list
from console.text.phrases import timestamp
from tests.gpu_operator import HAS_GPU, cluster_policy, operator, owned, serving_node
from tests.world import GPU, KVM, LONG_AGO, NOW, World, record_of

ERROR = "Failed to reconcile state-driver: the quux has no version"


def codes(world):
    return [(each.code, each.severity) for each in world.findings]


def wait_of(world):
    (wait,) = world.session.diagnosis.waits().values()
    return wait


def test_the_custom_resources_error_is_why_a_node_has_no_plugin(world):
    operator(world)
    world.node({}, HAS_GPU)
    world.put(cluster_policy(ERROR))
    assert (world.alarm.cause.object, world.alarm.cause.text) == ("ClusterPolicy cluster-policy", ERROR)
    assert (world.alarm.nodes, "Install" in world.alarm.advice) == (("node-1",), False)


def test_a_status_is_not_believed_once_its_operator_is_dead(world):
    world.node({}, HAS_GPU)
    world.put(cluster_policy(ERROR))
    world.crashes(operator(world), "panic: out of quuxes")
    assert world.alarm.cause.text == "panic: out of quuxes"
    assert ERROR not in world.wording


@pytest.mark.parametrize(("replicas", "says"), [(0, "scaled to zero"), (1, "has no ClusterPolicy")])
def test_an_idle_operator_matters_only_once_devices_are_missed(world, replicas, says):
    operator(world, replicas)
    serving_node(world)
    assert world.findings == []
    bare = World()
    operator(bare, replicas)
    bare.node({}, HAS_GPU)
    assert says in bare.alarm.summary


def test_a_policy_that_cannot_be_read_is_not_called_missing():
    world = World(without=["clusterpolicies.nvidia.com", "gpuclusters.nvidia.com"])
    operator(world)
    world.node({}, HAS_GPU)
    assert "has no ClusterPolicy" not in world.wording
    assert "gpu-operator installs the plugin" in world.alarm.advice


def test_an_operators_error_beside_working_devices_is_a_note_first_and_then_an_alarm(world):
    operator(world)
    serving_node(world)
    world.put(cluster_policy(ERROR, NOW))
    assert codes(world) == [("component-failing", "info")]
    world.wait(130, step=10)
    assert codes(world) == [("component-failing", "warning")]
    world.put(cluster_policy())
    assert world.findings == []


def test_a_policy_that_only_waits_for_its_pods_raises_nothing(world):
    operator(world)
    serving_node(world)
    exporter = owned(objects.daemonset("gpu-operator/nvidia-dcgm-exporter", NOW, objects.workload_spec({}), 1))
    world.with_status(exporter, numberReady=0)
    world.put(cluster_policy("ClusterPolicy is not ready; states not ready: [state-dcgm-exporter]", NOW - 400))
    assert world.findings == []
    (row,) = (each for each in world.session.diagnosis.components() if each.kind == "ClusterPolicy")
    assert (row.status, "waits for nvidia-dcgm-exporter" in row.detail) == ("settling", True)


def test_a_crashing_operator_is_an_alarm_at_full_counts(world):
    serving_node(world)
    world.crashes(operator(world), "Error: the quux is broken")
    assert (world.alarm.code, world.alarm.cause.text) == ("component-failing", "Error: the quux is broken")


@pytest.mark.parametrize(
    ("daemonset", "expected"),
    [("gpu-operator/quux", [("component-failing", "info")]), ("kube-system/log-shipper", []), ("web/quux", [])],
)
def test_an_unlisted_agent_counts_only_near_the_devices(world, daemonset, expected):
    operator(world)
    serving_node(world)
    world.crashes(world.agent(daemonset), "Error: no quux")
    assert codes(world) == expected


def test_an_unlisted_agent_is_the_cause_where_the_plugin_has_no_error_of_its_own(world):
    world.node({GPU: "0/0"}, HAS_GPU)
    world.plugin("nvidia-device-plugin")
    world.crashes(world.agent("kube-system/nvidia-fabricmanager"), "Error: the switch is not trained")
    assert (world.alarm.cause.text, world.alarm.action) == ("Error: the switch is not trained", None)
    assert len(world.findings) == 1


@pytest.mark.parametrize(
    ("condition", "status", "message", "expected"),
    [
        ("GPUProblem", "True", "Xid 79: fallen off the bus", ["hardware-fault"]),
        ("GPUProblem", "True", "the quux is loose", ["component-failing"]),
        ("AcceleratorsHealthy", "False", "the quux is loose", ["component-failing"]),
        ("NVIDIAGRIDStatusInvalid", "True", "the licence has ended", ["component-failing"]),
        ("GPUProblem", "False", "no Xid 79 seen", []),
        ("AcceleratorsHealthy", "True", "", []),
        ("NTPProblem", "True", "ntpd is down", []),
    ],
)
def test_a_condition_of_either_polarity_is_an_alarm_if_it_is_about_the_devices(
    world, condition, status, message, expected
):
    world.with_status(world.node({GPU: "8/8"}), conditions=[{"type": condition, "status": status, "message": message}])
    assert [each.code for each in world.alarms] == expected
    assert all(message in each.detail for each in world.alarms)


@pytest.mark.parametrize(("ready_since", "alarms"), [(LONG_AGO, ["node-not-ready"]), (NOW - 20, [])])
def test_a_kubelet_that_stopped_renewing_its_lease_is_not_green(world, ready_since, alarms):
    world.ready(world.node({GPU: "8/8"}), True, ready_since)
    world.session.observe(SilentKubelet(NOW, NOW - 200, name="node-1"))
    world.session.settle()
    assert [each.code for each in world.alarms] == alarms


def test_a_waiting_pod_leads_to_discovery_that_is_down(world):
    operator(world)
    world.put(cluster_policy())
    world.node({})
    world.crashes(world.agent("gpu-operator/gpu-operator-node-feature-discovery-worker"), "Error: no quux")
    assert world.alarms == []
    world.put(objects.waiting_pod("work/train-0", NOW - 900, GPU))
    assert (world.alarm.cause.text, world.alarm.starved) == ("Error: no quux", ("work/train-0",))
    assert wait_of(world).findings == (world.alarm.id,)


@pytest.mark.parametrize(("wanted", "is_a_typo"), [(GPU, False), ("nvidia.con/gpu", True)])
def test_only_a_name_that_nothing_serves_is_called_a_mistake(world, wanted, is_a_typo):
    operator(world)
    world.put(cluster_policy())
    world.node({})
    world.put(objects.waiting_pod("work/train-0", NOW - 900, wanted))
    assert ("resource's name" in wait_of(world).advice, world.alarms) == (is_a_typo, [])


def test_the_autoscalers_refusal_is_quoted_from_a_normal_event(world):
    world.node({})
    world.put(objects.waiting_pod("work/train-0", NOW - 900, GPU))
    assert ("all-events", "Pod work/train-0") in [each[:2] for each in world.session.diagnosis.questions()]
    event = objects.event("Pod", "work/train-0", NOW, "NotTriggerScaleUp", "1 max node group size reached")
    world.session.observe(event_list("Pod work/train-0", NOW, [record_of(event)]))
    world.session.settle()
    assert "max node group size reached" in wait_of(world).text


def test_a_pod_that_waits_for_a_new_nodes_driver_is_told_to_wait(world):
    world.node({}, HAS_GPU, created=NOW - 100)
    world.ready(world.agent("gpu-operator/nvidia-driver-daemonset", NOW - 90), False, NOW - 90)
    world.put(objects.waiting_pod("work/train-0", NOW - 900, GPU))
    assert (wait_of(world).reason, world.alarms) == ("installing", [])


@pytest.mark.parametrize(
    ("error", "who"),
    [
        ("OCI runtime create failed: error running prestart hook #0: signal: killed", "A hook"),
        ("failed to setup network for sandbox: plugin type=quux failed", "The CNI"),
        ("container has runAsNonRoot and image will run as root", "The kubelet"),
    ],
)
def test_the_step_for_an_unknown_error_says_who_raised_it(world, error, who):
    world.node({GPU: "8/0"})
    world.waits(world.plugin("nvidia-device-plugin"), "CreateContainerError", error)
    assert world.alarm.advice.startswith(who)


def test_under_an_operator_the_step_goes_through_its_custom_resource(world):
    world.node({GPU: "8/0"})
    pod = world.plugin("nvidia-device-plugin")
    world.put(owned(objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, objects.plugin_spec(), 1)))
    world.waits(pod, "ImagePullBackOff", "Back-off pulling image")
    assert "ClusterPolicy cluster-policy" in world.alarm.advice


def test_the_error_above_a_usage_text_is_quoted_with_its_own_time(world):
    world.node({GPU: "8/0"})
    error = f"{timestamp(NOW - 500)} Error: the quux must be even"
    usage = ["Usage:", "  plugin [flags]", "Flags:", "  --fail-on-error  exit with an error if nothing is found"]
    world.crashes(world.plugin("nvidia-device-plugin"), error, *usage)
    assert world.alarm.cause.text == "Error: the quux must be even"
    assert [each.at for each in world.alarm.evidence if each.source == "log"] == [NOW - 500]


def test_a_failed_upgrade_quotes_the_operators_latest_line_about_a_pod_on_the_node(world):
    world.marked(world.node({GPU: "8/8"}), {"nvidia.com/gpu-driver-upgrade-state": "upgrade-failed"})
    for name in ("train", "notebook"):
        world.holder(name, GPU)
    line = '{{"level":"error","msg":"drain failed","node":"{}","error":"{}"}}'.format
    world.log(
        operator(world),
        line("node-1", "cannot evict default/train"),
        line("node-1", "no controller: default/notebook"),
        line("node-10", "cannot evict default/other"),
        line("node-1", "giving up"),
    )
    assert world.alarm.cause.text == "drain failed: no controller: default/notebook"


@pytest.mark.parametrize(("plugin_started", "alarms"), [(NOW - 3000, []), (LONG_AGO, ["driver-stack-down"])])
def test_a_driver_pod_in_init_is_no_alarm_if_the_devices_have_worked_since(world, plugin_started, alarms):
    world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin", plugin_started)
    driver = world.agent("gpu-operator/nvidia-driver-daemonset", NOW - 7200)
    world.put(objects.held_in_init(driver, "k8s-driver-manager", NOW - 7200))
    assert [each.code for each in world.alarms] == alarms


@pytest.mark.parametrize(("emulates", "alarms"), [(True, 0), (False, 1)])
def test_no_kvm_is_no_loss_where_kubevirt_emulates(world, emulates, alarms):
    spec = {"configuration": {"developerConfiguration": {"useEmulation": emulates}}}
    world.put(objects.new("kubevirt.io/v1", "KubeVirt", "kubevirt/kubevirt", LONG_AGO, spec=spec))
    world.node({KVM: "1000/0", "devices.kubevirt.io/tun": "1000/1000"})
    world.plugin("virt-handler")
    assert len(world.alarms) == alarms


def test_a_taint_that_daemonsets_do_not_tolerate_by_themselves_is_named(world):
    taint = {"key": "node.kubernetes.io/network-unavailable", "effect": "NoSchedule"}
    world.marked(world.node({GPU: "8/0"}), taints=[taint])
    world.put(objects.daemonset("kube-system/nvidia-device-plugin", LONG_AGO, objects.plugin_spec(), 0))
    assert taint["key"] in world.alarm.detail


def test_a_resource_is_not_confused_with_a_longer_name():
    pod = objects.waiting_pod("work/router", NOW, "acme.example/net10")
    pod["spec"] = objects.workload_spec({"acme.example/net1": 1, "acme.example/net10": 1})
    assert record_of(pod).starved_of == ["acme.example/net10"]


def test_two_errors_that_end_alike_stay_two_findings(world):
    ending = "and so the container of this pod could not be created on the node"
    for number, error in enumerate(("the hook was killed", "the mount is absent")):
        world.node({GPU: "8/8"}, name=f"node-{number}")
        world.waits(world.holder(f"job-{number}", GPU, node=f"node-{number}"), "RunContainerError", f"{error} {ending}")
    assert len(world.findings) == 2


def test_the_schedulers_message_is_quoted_past_its_first_sentence(world):
    world.node({GPU: "8/8"})
    pod = objects.waiting_pod("work/train-0", NOW - 900, GPU)
    pod["status"]["conditions"][0]["message"] = "0/1 nodes are available: 1 quux. The rack is closed. preemption: no"
    world.put(pod)
    assert "The rack is closed" in wait_of(world).text


def test_a_share_of_memory_is_no_device_and_a_claim_counts_all_its_devices(world):
    world.put(objects.pod("work/shared", "node-1", NOW, objects.workload_spec({GPU: 1, "nvidia.com/gpumem": 3000})))
    claims = {"resourceClaims": [{"name": "gpus", "resourceClaimName": "four"}]}
    world.put(objects.pod("work/claiming", "node-1", NOW, {**objects.workload_spec({}), **claims}))
    spec = {"devices": {"requests": [{"exactly": {"deviceClassName": "gpu.nvidia.com", "count": 4}}]}}
    world.put(objects.new("resource.k8s.io/v1", "ResourceClaim", "work/four", NOW, spec=spec))
    jobs = (JobKey("Pod", "work", name) for name in ("shared", "claiming"))
    assert [devices_of(world.session.state, job) for job in jobs] == [1, 4]
