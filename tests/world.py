"""A session with no cluster and a clock of its own, fed with objects as the API would serve them."""

import copy
import functools

import msgspec

from console.config import load_profiles
from console.diagnosis.devices.facts.expectations import configured
from console.diagnosis.devices.facts.node_facts import NodeFacts
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.health.crashes import crash_of
from console.diagnosis.now import Now
from console.model.device_tests import DeviceTest, StepResult
from console.model.inspections import (
    ContainerLog,
    HostView,
    KubeletReport,
    PluginConfig,
    PodWarning,
    ProbeReport,
    Socket,
)
from console.model.nodes import Event, Node
from console.model.observations import ActionStep, Gone, SourceStatus
from console.model.record import tag_of
from console.model.workloads import Pod
from console.profiles import watched_kinds
from console.session import Session
from console.sources.demo import objects
from console.sources.kinds import KINDS, any_kind, status_kind
from console.sources.logs import event_list, pod_excerpt, telling_container
from console.sources.wire.plugin_config import WirePluginConfig
from console.text.phrases import timestamp

NOW = 1_800_000_000
DAY = 86400
LONG_AGO = NOW - 30 * DAY
KVM, GPU, VF = "devices.kubevirt.io/kvm", "nvidia.com/gpu", "intel.com/sriov_netdevice"
DEVICE_PLUGINS, REGISTRY = "/var/lib/kubelet/device-plugins", "/var/lib/kubelet/plugins_registry"

_profiles = functools.cache(load_profiles)
_BY_KIND = {kind.kind: kind for kind in KINDS}


def record_of(thing):
    group, _, version = thing["apiVersion"].rpartition("/")
    for watched in watched_kinds(_profiles()).values():
        if (watched.kind, watched.resource.partition(".")[2]) == (thing["kind"], group) and thing[
            "kind"
        ] not in _BY_KIND:
            return status_kind(watched, version, namespaced=True).read(msgspec.json.encode(thing))
    kind = _BY_KIND.get(thing["kind"]) or any_kind(f"{thing['kind'].lower()}s.{group}", thing["kind"], version)
    return kind.read(msgspec.json.encode(thing))


class World:
    def __init__(self, *, without=(), mode="live"):
        self.now = NOW
        self.session = Session("test", mode, _profiles(), clock=lambda: self.now)
        for source in (*(kind.source for kind in KINDS), *watched_kinds(_profiles())):
            self.session.observe(SourceStatus(source, "forbidden" if source in without else "live"))

    def put(self, *things):
        for thing in things:
            if record := record_of(thing):
                self.session.observe(record)
        self.session.settle()
        return things[0]

    def remove(self, thing):
        record = record_of(thing)
        self.session.observe(Gone(tag_of(type(record)), record.key))
        self.session.settle()

    def wait(self, seconds, step=1):
        """Diagnoses along the way, so that an alarm that opens and closes again is still seen."""
        for _ in range(seconds // step):
            self.now += step
            self.session.settle()

    def node(self, devices, labels=None, name="node-1", created=LONG_AGO):
        """`devices` has "capacity/allocatable" for each resource."""
        counts = {resource: tuple(map(int, text.split("/"))) for resource, text in devices.items()}
        node = objects.node(name, created, counts, labels or {})
        node["metadata"]["uid"] = name
        return self.put(node)

    def plugin(self, name, started=LONG_AGO, node="node-1", spec=None, daemonset=None):
        """`daemonset` is added to the template of its DaemonSet."""
        spec = spec or objects.plugin_spec()
        self.put(objects.daemonset(f"kube-system/{name}", LONG_AGO, {**spec, **(daemonset or {})}, 1))
        return self.put(objects.pod(f"kube-system/{name}-{node.replace('-', '')}", node, started, spec, "DaemonSet"))

    def agent(self, daemonset, started=LONG_AGO, node="node-1", image="agent:v1", **spec):
        """A DaemonSet's pod that is no plugin, ready since it started."""
        key, spec = f"{daemonset}-{node.replace('-', '')}", {"containers": [{"name": "main", "image": image}], **spec}
        return self.ready(objects.pod(key, node, started, spec, "DaemonSet"), True, started)

    def ready(self, pod, ready, since):
        return self.with_status(
            pod, conditions=[{"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp(since)}]
        )

    def crashes(self, pod, *last_words, restarts=5):
        """It is backing off after a run that has just failed."""
        pod = self.ready(objects.restarted(pod, restarts, (self.now - 12, self.now - 10)), False, self.now - 600)
        self.log(pod, *last_words)
        return pod

    def waits(self, pod, reason, message=""):
        """Its container has never started."""
        waiting = [{"name": "main", "state": {"waiting": {"reason": reason, "message": message}}}]
        return self.with_status(pod, phase="Pending", conditions=[], containerStatuses=waiting)

    def warned(self, pod, *events):
        """Each Event is a reason and a message, and the last is the newest."""
        record = self.session.state.get(Pod, objects.key_of(pod))
        warnings = [PodWarning(self.now - len(events) + index, *each) for index, each in enumerate(events)]
        self.session.observe(pod_excerpt(self.session.profiles, record, self.now, [ContainerLog("main")], warnings))
        self.session.settle()

    def marked(self, node, labels=None, annotations=None, **spec):
        changed = copy.deepcopy(node)
        changed["metadata"]["labels"].update(labels or {})
        changed["metadata"].setdefault("annotations", {}).update(annotations or {})
        changed["spec"].update(spec)
        return self.put(changed)

    def configure(self, key, data, changed=LONG_AGO - DAY):
        """A ConfigMap, as it is watched and then read."""
        fields = [{"time": timestamp(changed), "fieldsV1": {"f:data": {f"f:{name}": {} for name in data}}}]
        thing = self.put(
            objects.new("v1", "ConfigMap", key, LONG_AGO - DAY, metadata={"managedFields": fields}, data=data)
        )
        earlier = self.session.state.get(PluginConfig, key)
        self.session.observe(msgspec.convert(thing, WirePluginConfig).config(earlier))
        self.session.settle()

    def holder(self, name, resource, amount=1, node="node-1", started=LONG_AGO + DAY):
        return self.put(objects.pod(f"default/{name}", node, started, objects.workload_spec({resource: amount})))

    def refused(self, message, *, at, created=None, node="node-1"):
        pod = objects.pod(f"default/refused-on-{node}", node, created or at, objects.workload_spec({GPU: 1}))
        status = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
        return self.put({**pod, "status": {**status, "startTime": timestamp(at)}})

    def with_status(self, thing, **status):
        changed = copy.deepcopy(thing)
        changed["status"].update(status)
        return self.put(changed)

    def kubelet_start(self, ago=0, node="node-1"):
        self.put(objects.kubelet_start(node, self.now - ago))

    def metrics(self, *registered, started=LONG_AGO - DAY, sockets=()):
        self.session.observe(KubeletReport(self.now, started, registered, sockets, name="node-1"))
        self.session.settle()

    def probe(self, sockets, **view):
        """`sockets` has a state for each name, with its directory where that is not device-plugins."""
        found = tuple(Socket(*f"device-plugins/{name}".split("/")[-2:], state) for name, state in sockets.items())
        self.session.observe(ProbeReport(self.now, "running", view=HostView(found, **view), name="node-1"))
        self.session.settle()

    def log(self, pod, *current, previous=()):
        record = self.session.state.get(Pod, objects.key_of(pod))
        log = ContainerLog(telling_container(record), current, tuple(previous))
        self.session.observe(pod_excerpt(self.session.profiles, record, self.now, [log]))
        self.session.settle()

    def dies(self, pod, *lines, ago=0, code=1):
        """The job's pod fails for good, and its log is read."""
        pod = self.put(objects.ended(pod, self.now - ago, code))
        state = self.session.state
        if crash := crash_of(state, self.session.profiles, state.get(Pod, objects.key_of(pod)), lines, self.now):
            self.session.observe(crash)
        self.session.settle()
        return pod

    def tested(self, resource, error="", *, node="node-1", asked=8, devices=()):
        """A test of some of the node's 8 devices passes, or fails with `error`."""
        steps = (StepResult("opens", "passed"), StepResult("memory", "failed" if error else "passed", error))
        test = DeviceTest(resource, self.now, "sre", steps, asked, 8, tuple(devices))
        self.session.observe(ActionStep("id", "test", "sre", "outcome", str(test), (node,), test=test))
        self.session.settle()

    def events(self, reference, *events):
        """Answers the question for an object's Events. Each Event is a type, a reason and a message."""
        records = [
            Event(reference, reason, message, at=self.now, is_warning=kind == "Warning", name=reason)
            for kind, reason, message in events
        ]
        self.session.observe(event_list(reference, self.now, records))
        self.session.settle()

    def expected(self, resource, node="node-1"):
        """How many devices the rules think that there should be."""
        state = self.session.state
        facts = NodeFacts(state, self.session.profiles, state.get(Node, node), Now(self.now))
        return configured(ResourceFacts(facts, resource, facts.served_by[resource])).devices

    def row(self, resource, node="node-1"):
        return self.session.diagnosis.devices[node, resource]

    @property
    def findings(self):
        assert not self.session.diagnosis.failures
        return self.session.diagnosis.findings()

    @property
    def alarms(self):
        return [finding for finding in self.findings if finding.alarming]

    @property
    def alarm(self):
        (only,) = self.alarms
        return only

    @property
    def wording(self):
        """For a snapshot, which is the only place where a test depends on our own sentences."""
        return "\n".join(f"{each.summary}\n  {each.detail}\n  Next: {each.advice}" for each in self.findings)

    @property
    def ever_raised(self):
        """The codes of all the alarms that have opened, even for a moment."""
        assert not self.session.diagnosis.failures
        stories = (moment.story for moment in self.session.timeline)
        return [
            each.finding.code for each in stories if getattr(each, "change", "") == "opened" and each.finding.alarming
        ]
