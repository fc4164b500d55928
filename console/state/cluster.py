"""The fold: observations go in, and the parts of the diagnosis that they affect come out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, assert_never, cast, get_args

from msgspec.structs import asdict, replace

from console.model.crashes import Crash
from console.model.device_tests import DeviceTest
from console.model.hardware import ExporterReport
from console.model.inspections import KubeletReport, LogExcerpt, PluginConfig, ProbeReport
from console.model.locks import ConfigMap, Endpoints, Lease, LockObject
from console.model.nodes import (
    DeviceClass,
    DeviceTaintRule,
    Event,
    EventList,
    Node,
    NodeClock,
    ResourceClaim,
    ResourceSlice,
    SilentKubelet,
    SriovNodeState,
    physical_devices,
)
from console.model.observations import ActionStep, Gap, Gone, Observation, SourceStatus, Stored
from console.model.operators import (
    APIService,
    CustomResourceDefinition,
    EndpointSlice,
    Instance,
    MutatingWebhookConfiguration,
    Namespace,
    Service,
    ValidatingWebhookConfiguration,
    WebhookConfiguration,
)
from console.model.record import Object, tag_of
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet, Deployment, Pod, Revisions
from console.profiles import Profiles, StackLink, like, links_of, operated_by, unserved_patterns, watched_kinds
from console.state.census import Census
from console.state.history import LockHistory, Sample, extended
from console.state.index import Index
from console.state.jobs import Jobs, runs_on
from console.state.memory import Memory
from console.state.peers import Peers
from console.state.sources import PODS_OF_NODE, Sources
from console.state.statuses import Statuses, crash_of_machine
from console.state.traits import traits
from console.state.upgrades import node_upgrades, seen_rollout

T = TypeVar("T", bound=Object)

Scope = tuple[Literal["node", "every-node", "waiting", "elections", "operators", "workloads"], str]
EVERY_NODE: Scope = ("every-node", "")
WAITING: Scope = ("waiting", "")
"""The scope for what merged findings read: the jobs that they hit, the nodes to compare with, and recent changes."""
ELECTIONS: Scope = ("elections", "")
OPERATORS: Scope = ("operators", "")
WORKLOADS: Scope = ("workloads", "")
EVERYTHING = frozenset({EVERY_NODE, WAITING, ELECTIONS, OPERATORS, WORKLOADS})

DEVICE_SOURCES = ("nodes", "pods", "daemonsets", "events", "resourceslices", "resourceclaims", "deviceclasses")
MOST_CRASHES = 2000
_KINDS: dict[str, type[Object]] = {tag_of(kind): kind for kind in get_args(Stored)}


class State:
    """The cluster as the observations so far describe it.

    The same observations always give the same state, and `apply` names every scope whose diagnosis they can change.
    """

    def __init__(self, profiles: Profiles) -> None:
        """`profiles` say which pods and DaemonSets are parts of a driver stack."""
        self.seen = Memory()
        self._profiles = profiles
        self._anywhere = tuple(name for each in profiles for link in each.stack if link.anywhere for name in link.pods)
        self._objects: defaultdict[type[Object], dict[str, Any]] = defaultdict(dict)
        self.sources = Sources()
        self.locks: dict[str, LockObject] = {}
        self.peers, self.census = Peers(), Census()
        self.longest_wait: dict[str, float] = {}
        """By resource, the creation time of the oldest pod that waits for the resource."""
        self.plugin_config_maps = Counter[str]()
        self.traits = traits(profiles)
        self.is_dump = False
        self.has_every_node = True
        """Whether all the cluster's nodes are known. This is False where a selector chooses among them."""
        self.jobs = Jobs()
        self.listing = Index[str, Node](lambda node: node.capacity)
        """By resource, the nodes whose capacity lists the resource."""

        self.pods_on = Index[str, Pod](_home_of_device_pod)
        """By node, the pods that use devices or may serve devices."""
        self.agents_on = Index[str, Pod](_home_of_agent)
        """By node, the pods that a plugin may depend on: DaemonSets' pods, and any other pod that is not ready."""
        self.attaching = Index[None, Pod](lambda pod: (None,) if pod.awaits_networks else ())
        self.operator_pods = Index[None, Pod](lambda pod: (None,) if self._serves_all_nodes(pod) else ())
        """The pods of the profiles' operators, and of the other parts of a stack that serve all the nodes."""
        self.operators = Index[None, Deployment](lambda each: (None,) if operated_by(profiles, each.name) else ())
        self.troubled = Index[str, Pod](lambda pod: (pod.namespace,) if _is_troubled(pod) else ())
        """By namespace, the pods that are not Ready or have restarted, apart from the pods of device jobs."""
        self.statuses = Statuses()
        self.stack_daemonsets = Index[None, DaemonSet](lambda each: (None,) if self.links_of(each) else ())
        self.reboot_locks = Index[str, DaemonSet](lambda daemonset: dict(daemonset.rebooting))
        self.pods_of = Index[tuple[str, str], Pod](lambda pod: ((pod.namespace, pod.workload),))
        self.electing = Index[tuple[str, str], Pod](lambda pod: ((pod.namespace, pod.workload),) if pod.elects else ())
        self.waiting_for = Index[str, Pod](lambda pod: pod.starved_of)
        self.host_daemonsets = Index[None, DaemonSet](lambda daemonset: (None,) if daemonset.host else ())
        self.events_about = Index[str, Event](lambda event: (event.about,))
        self.slices_at = Index[str, ResourceSlice](lambda piece: (piece.home,))
        self.slices_by = Index[str, ResourceSlice](lambda piece: (piece.driver,))
        self.claims_at = Index[str, ResourceClaim](_homes_of_claim)
        self._claimants = Index[str, Pod](_claims_in_use)
        self.endpoints_of = Index[str, EndpointSlice](lambda piece: (piece.service,))
        self.deleting = Index[str, Instance](lambda instance: (instance.resource,) if instance.deleted else ())

    def all(self, kind: type[T]) -> dict[str, T]:
        return self._objects[kind]

    def get(self, kind: type[T], key: str) -> T | None:
        return self.all(kind).get(key)

    def objects(self) -> Iterator[Stored]:
        for objects in self._objects.values():
            yield from objects.values()

    def links_of(self, workload: Pod | DaemonSet) -> tuple[StackLink, ...]:
        if isinstance(workload, DaemonSet):
            labels = tuple((need.key, need.values[0]) for need in workload.selector if len(need.values) == 1)
            return links_of(self._profiles, f"{workload.name}-", labels)
        if workload.agent:
            return links_of(self._profiles, f"{workload.workload}-", workload.agent.labels)
        return links_of(self._profiles, workload.name)

    def _serves_all_nodes(self, pod: Pod) -> bool:
        is_operator = pod.owner_kind == "Deployment" and operated_by(self._profiles, pod.workload)
        return bool(is_operator or (not pod.agent and like(pod.name, self._anywhere)))

    def count_devices(self, requests: Mapping[str, int]) -> int:
        """Adds up requests, without the resources that only measure a share of a device, such as its memory."""
        shares = unserved_patterns(self._profiles)
        return sum(amount for name, amount in requests.items() if not like(name, shares))

    def holders_of(self, claim: ResourceClaim) -> list[str]:
        """Returns the keys of the pods that hold a claim's devices. A claim for a PodGroup does not name them."""
        pods = (*claim.pods, *(pod.key for pod in self._claimants[claim.key]))
        return list(dict.fromkeys(pods)) if claim.devices else []

    def tests_on(self, name: str) -> dict[str, DeviceTest]:
        """Returns the latest pass or failure of each resource, from the node's annotations and from this run."""
        node = self.get(Node, name)
        tests = (*(node.tests if node else ()), *self.seen.tests.get(name, ()))
        return {test.resource: test for test in sorted(tests, key=lambda test: test.at)}

    def homes(self) -> set[str]:
        """Returns the names that device rows are listed under: nodes, and DRA pools that belong to no node."""
        return self.all(Node).keys() | self.slices_at.groups()

    def apply(self, at: float, observation: Observation) -> set[Scope] | None:
        """Applies an observation. Returns the scopes to diagnose again, or None if the observation says nothing new."""
        match observation:
            case Object():
                return self.store(at, observation)
            case Gone(kind, key):
                return self._replace(at, _KINDS[kind], key, None) if kind in _KINDS else None
            case SourceStatus(name, namespace=namespace):
                covered = self.sources.covers(name, namespace)
                if not self.sources.update(at, observation):
                    return None
                if covered and self.sources.covers(name, namespace):
                    return set()
                if name == PODS_OF_NODE:
                    return {("node", namespace)}
                watched = watched_kinds(self._profiles).get(name)
                is_of_devices = name in DEVICE_SOURCES or (watched and watched.role == "operator")
                return set(EVERYTHING) if is_of_devices else {ELECTIONS, OPERATORS, WORKLOADS}
            case Gap(since, "asleep"):
                for status in self.sources.lost("asleep"):
                    self.sources.update(since, status)
            case ActionStep(verb="restart" | "rescan", stage="outcome", outcome="timed-out", nodes=nodes):
                self.seen.failed_restarts |= dict.fromkeys(nodes, at)
                return {("node", node) for node in nodes}
            case ActionStep(verb="rescan", stage="progress", nodes=nodes):
                self.seen.rescans |= dict.fromkeys(nodes, at)
                return {("node", node) for node in nodes}
            case ActionStep(test=DeviceTest() as test, nodes=(node,)) if test.passed or test.fault:
                others = (each for each in self.seen.tests.get(node, ()) if each.resource != test.resource)
                self.seen.tests[node] = (*others, test)
                return {("node", node), WORKLOADS}
        return set()

    def store(self, at: float, thing: Object) -> set[Scope] | None:
        return self._replace(at, type(thing), thing.key, thing)

    def memory(self) -> Memory:
        """Returns a copy of the history for a keyframe, which is encoded on another thread."""
        tables = {name: dict(value) for name, value in asdict(self.seen).items() if isinstance(value, dict)}
        tables["histories"] = {node: dict(by_resource) for node, by_resource in self.seen.histories.items()}
        return replace(self.seen, sources=self.sources.each(), **tables)

    def recall(self, memory: Memory) -> None:
        self.seen = replace(memory, sources=[], began=memory.began or self.seen.began)
        for source in memory.sources:
            self.sources.put(source)

    def forget(self, node: str) -> None:
        self.seen.forget(node)
        for kind in (KubeletReport, ProbeReport, NodeClock, ExporterReport, SilentKubelet):
            self._objects[kind].pop(node, None)

    def _replace(self, at: float, kind: type[Object], key: str, new: Any) -> set[Scope] | None:
        objects = self._objects[kind]
        old = objects.get(key)
        if old == new:
            return None
        if new is None:
            del objects[key]
        else:
            objects[key] = new
        changed = cast(Stored, new or old)
        match changed:
            case Pod():
                return self._pod_changed(at, key, old, new)
            case Node():
                return self._node_changed(at, key, old, new)
            case Lease() | ConfigMap() | Endpoints():
                return self._lock_changed(at, old, new)
            case Event(about=about):
                self.events_about.replace(key, old, new)
                about_kind, _, name = about.partition(" ")
                if about_kind == "Node":
                    return {("node", name), WAITING}
                return {EVERY_NODE, OPERATORS, WORKLOADS} if about_kind == "DaemonSet" else {ELECTIONS}
            case DaemonSet():
                return self._daemonset_changed(at, key, old, new)
            case Revisions():
                return {WAITING}
            case Deployment():
                return self._deployment_changed(key, old, new)
            case ObjectStatus():
                return self._status_changed(at, old, new)
            case Crash():
                if len(objects) > MOST_CRASHES:
                    del objects[min(objects, key=lambda key: (objects[key].ended, key))]
                return {WORKLOADS}
            case EventList():
                return {WORKLOADS}
            case ResourceSlice():
                return self._slice_changed(at, key, old, new)
            case ResourceClaim():
                return {WORKLOADS, WAITING, *(("node", home) for home in self.claims_at.replace(key, old, new))}
            case DeviceClass() | DeviceTaintRule():
                return {EVERY_NODE, WORKLOADS}
            case SriovNodeState():
                return {("node", key), WORKLOADS, OPERATORS}
            case KubeletReport() | ProbeReport() | NodeClock() | ExporterReport() | SilentKubelet():
                return {("node", key)}
            case LogExcerpt():
                pod = self.get(Pod, key)
                everywhere = pod is not None and pod in self.operator_pods.unordered(None)
                return (
                    {ELECTIONS, OPERATORS, WORKLOADS, EVERY_NODE if everywhere else ("node", pod.node)}
                    if pod
                    else set()
                )
            case PluginConfig():
                return {EVERY_NODE, OPERATORS}
            case EndpointSlice():
                self.endpoints_of.replace(key, old, new)
                return {OPERATORS}
            case Instance():
                self.deleting.replace(key, old, new)
                return {OPERATORS}
            case MutatingWebhookConfiguration() | ValidatingWebhookConfiguration():
                self._note_weakening(at, old, new)
                return {OPERATORS}
            case APIService() | Service() | Namespace() | CustomResourceDefinition():
                return {OPERATORS}
        assert_never(changed)  # a new kind of record must say which scopes it dirties

    def _pod_changed(self, at: float, key: str, old: Pod | None, new: Pod | None) -> set[Scope]:
        scopes: set[Scope] = {ELECTIONS, OPERATORS}
        self.pods_of.replace(key, old, new)
        self.electing.replace(key, old, new)
        for claim in filter(None, (self.get(ResourceClaim, name) for name in self._claimants.replace(key, old, new))):
            scopes.update(("node", home) for home in _homes_of_claim(claim))
        if self.jobs.replace(key, old, new) and not runs_on(old, new):
            scopes |= {WORKLOADS, WAITING}
        if self.attaching.replace(key, old, new):
            scopes.add(WORKLOADS)
        for node in self.pods_on.replace(key, old, new) + self.agents_on.replace(key, old, new):
            if not self.can_wait(node):
                scopes.add(("node", node))
        if self.operator_pods.replace(key, old, new):
            scopes |= {EVERY_NODE, WORKLOADS}
        if self.troubled.replace(key, old, new) and self.waiting_for.groups():
            scopes.add(WORKLOADS)  # a failing component may be why pods wait
        if _agent_of(old) != _agent_of(new):
            scopes.add(WAITING)  # findings compare their nodes' pods with those that work
        if (old and not old.node) or (new and not new.node):
            scopes |= self._unplaced_changed(key, old, new)
        if (old and old.host) or (new and new.host):
            self.plugin_config_maps.subtract(_config_maps_of(old))
            self.plugin_config_maps.update(_config_maps_of(new))
        if old and new is None:
            self._pod_left(at, old)
        return scopes

    def _deployment_changed(self, key: str, old: Deployment | None, new: Deployment | None) -> set[Scope]:
        scopes: set[Scope] = {ELECTIONS, OPERATORS}
        if new is None:
            self.seen.last_logs.pop(key, None)
        if self.operators.replace(key, old, new):
            scopes |= {EVERY_NODE, WORKLOADS}
        if self.statuses.replace(old.as_job if old else None, new.as_job if new else None):
            scopes |= {WORKLOADS, WAITING}
        return scopes

    def _status_changed(self, at: float, old: ObjectStatus | None, new: ObjectStatus | None) -> set[Scope]:
        changed = new or old
        assert changed
        self.statuses.replace(old, new)
        if new is None:
            self.all(EventList).pop(changed.reference, None)
        elif crash := crash_of_machine(new, self._profiles):
            self.store(at, crash)  # the object is deleted between two tries, and the evidence must stay
        if changed.role == "operator":
            return {OPERATORS, WORKLOADS, EVERY_NODE}
        return {WORKLOADS, OPERATORS if changed.role == "machine" else WAITING}

    def _unplaced_changed(self, key: str, old: Pod | None, new: Pod | None) -> set[Scope]:
        wanted = set(self.waiting_for.groups())
        if not (resources := self.waiting_for.replace(key, old, new)):
            return set()
        changed = [name for name in resources if self._wait_changed(name, old, new)]
        unserved = any(name not in self.census.resources for name in changed)
        return {WAITING if wanted == self.waiting_for.groups() and not unserved else EVERY_NODE}

    def _pod_left(self, at: float, pod: Pod) -> None:
        log = self.all(LogExcerpt).pop(pod.key, None)
        self.all(EventList).pop(f"Pod {pod.key}", None)
        if log and pod.owner_kind == "Deployment":
            self.seen.last_logs[f"{pod.namespace}/{pod.workload}"] = log
        if not self.get(Node, pod.node):
            return
        if pod.uses_devices:
            self.seen.freed[pod.node] = at
            if pod.has_started:
                self.seen.served[pod.node] = max(pod.placed, self.seen.served.get(pod.node, 0))
        if pod.host or (pod.agent and self.links_of(pod)):
            self.seen.departures[pod.node] = at

    def _note_weakening(self, at: float, old: WebhookConfiguration | None, new: WebhookConfiguration | None) -> None:
        after = {webhook.name: webhook for webhook in new.webhooks} if new else {}
        for webhook in old.webhooks if old else ():
            assert old
            key, now = old.key_of(webhook), after.get(webhook.name)
            answers = any(each.ready for piece in self.endpoints_of[webhook.service] for each in piece.endpoints)
            if now is None or now.fails_closed:
                self.seen.weakened.pop(key, None)
            elif webhook.fails_closed and not answers:
                self.seen.weakened[key] = at

    def _wait_changed(self, resource: str, old: Pod | None, new: Pod | None) -> bool:
        before = self.longest_wait.pop(resource, None)
        times = [new.created] if new and resource in new.starved_of else []
        if old and old.created == before and before not in times:
            times = [pod.created for pod in self.waiting_for.unordered(resource)]
        elif before is not None:
            times.append(before)
        if resource in self.waiting_for:
            self.longest_wait[resource] = min(times)
        return self.longest_wait.get(resource) != before

    def _daemonset_changed(self, at: float, key: str, old: DaemonSet | None, new: DaemonSet | None) -> set[Scope]:
        used = self.host_daemonsets.replace(key, old, new) + self.stack_daemonsets.replace(key, old, new)
        scopes: set[Scope] = {OPERATORS, *(("node", node) for node in self.reboot_locks.replace(key, old, new))}
        if new is None:
            self.seen.rollouts.pop(key, None)
            self.all(Revisions).pop(key, None)
        elif used and old and (rollout := seen_rollout(at, old, new, self.seen.rollouts.get(key))):
            self.seen.rollouts[key] = rollout
        if used:
            scopes.add(WAITING)
        if self.waiting_for.groups():
            scopes.add(WORKLOADS)
        return scopes | ({EVERY_NODE, WORKLOADS} if used and _template(old) != _template(new) else set())

    def can_wait(self, name: str) -> bool:
        """Whether the node's diagnosis can wait until all pods are listed, as the node's own status looks healthy."""
        if not self.sources.any_in("syncing", ("pods",)) or self.sources.covers(PODS_OF_NODE, name):
            return False
        node = self.get(Node, name)
        return node is not None and node.looks_whole and name not in self.slices_at

    def _node_changed(self, at: float, name: str, old: Node | None, new: Node | None) -> set[Scope]:
        if old and (new is None or new.uid != old.uid):
            self.forget(name)
        elif old and new:
            self.seen.note_marks(at, old, new)
            self.seen.note_upgrades(at, name, node_upgrades(old, new, self.traits["driver"]))
        self.seen.began = self.seen.began or at
        if new:
            for resource in new.capacity.keys() | (old.capacity if old and old.uid == new.uid else ()):
                self._sample(
                    name, resource, Sample(at, new.capacity.get(resource, 0), new.allocatable.get(resource, 0))
                )
        scopes: set[Scope] = {("node", node) for node in (name, *self.peers.replace(old, new))}
        self.listing.replace(name, old, new)
        if old and new and _intake(old) != _intake(new):
            self.seen.freed[name] = at
        return scopes | {WORKLOADS, OPERATORS, EVERY_NODE if self.census.replace(old, new) else WAITING}

    def _slice_changed(self, at: float, key: str, old: ResourceSlice | None, new: ResourceSlice | None) -> set[Scope]:
        drivers = set(self.slices_by.groups())
        self.slices_by.replace(key, old, new)
        homes = self.slices_at.replace(key, old, new)
        for piece in filter(None, (old, new)):
            published = physical_devices(self.current_slices(piece.home, piece.driver))
            self._sample(piece.home, piece.driver, Sample(at, published, published))
        if drivers != self.slices_by.groups():
            return {WORKLOADS, EVERY_NODE}
        return {WORKLOADS, WAITING, *(("node", home) for home in homes)}

    def current_slices(self, home: str, driver: str) -> list[ResourceSlice]:
        """Returns a driver's ResourceSlices for a node, leaving out the older generations of each pool."""
        slices = [piece for piece in self.slices_at[home] if piece.driver == driver]
        newest = {piece.pool: piece.generation for piece in sorted(slices, key=lambda piece: piece.generation)}
        return [piece for piece in slices if piece.generation == newest[piece.pool]]

    def _sample(self, home: str, resource: str, sample: Sample) -> None:
        histories = self.seen.histories.setdefault(home, {})
        histories[resource] = extended(histories.get(resource, ()), sample)

    def _lock_changed(self, at: float, old: LockObject | None, new: LockObject | None) -> set[Scope]:
        changed = new or old
        assert changed
        title, scopes = changed.title, set()
        if new and new.lock:
            self.locks[title] = new
            renewed = old and old.lock and self.seen.locks[title].after(at, old.lock, new.lock)
            self.seen.locks[title] = renewed or LockHistory(at)
            scopes.add(ELECTIONS)
        elif self.locks.pop(title, None):
            del self.seen.locks[title]
            scopes.add(ELECTIONS)
        if isinstance(changed, ConfigMap) and self.plugin_config_maps[changed.key]:
            scopes |= {EVERY_NODE, OPERATORS}
        return scopes


def _home_of_device_pod(pod: Pod) -> tuple[str, ...]:
    return (pod.node,) if pod.node and (pod.uses_devices or pod.host or pod.unhealthy) else ()


def _claims_in_use(pod: Pod) -> list[str]:
    return pod.claim_keys if pod.node and not pod.finished else []


def _home_of_agent(pod: Pod) -> tuple[str, ...]:
    unready = not (pod.ready or pod.requests or pod.is_test or pod.phase == "Succeeded")
    return (pod.node,) if pod.node and (pod.agent or unready) else ()


def _is_troubled(pod: Pod) -> bool:
    is_job = pod.is_test or (pod.job is not None and not pod.agent)
    return not is_job and pod.phase != "Succeeded" and (not pod.ready or any(each.last_exit for each in pod.containers))


def _intake(node: Node) -> object:
    return node.allocatable, node.cordoned, node.taints, node.labels, node.ready


def _config_maps_of(pod: Pod | None) -> list[str]:
    return [f"{pod.namespace}/{name}" for name in pod.host.config_maps] if pod and pod.host else []


def _agent_of(pod: Pod | None) -> object:
    return (pod.agent, pod.node, pod.created, pod.ready, pod.containers) if pod and pod.agent else None


def _homes_of_claim(claim: ResourceClaim) -> set[str]:
    pools = {device.pool for device in claim.devices}
    # A node's pool usually has its name, which finds the node where the claim does not say.
    return {f"pool/{pool}" for pool in pools} | ({claim.node} if claim.node else pools)


def _template(daemonset: DaemonSet | None) -> object:
    """Returns the parts of a DaemonSet that node rules read, so that a rollout's counts do not dirty every node."""
    if daemonset is None:
        return None
    rolling, works = daemonset.updated < daemonset.desired, daemonset.ready > 0
    template = daemonset.placement, daemonset.host, daemonset.selector
    return daemonset.uid, daemonset.deleted, daemonset.owner, template, rolling, works, daemonset.desired > 1
