"""What is known about each vendor's plugin. The knowledge is in the TOML files; this is their schema."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import cache, lru_cache
from importlib.resources import files
from typing import Annotated, Literal

from msgspec import Meta, convert

from console.model.hardware import Repair
from console.model.selectors import matches, parse_selector
from console.profiles.device_tests import KnownTest
from console.profiles.jobs import KnownHold, Signature, WatchedKind
from console.profiles.section import Section, check_pattern, check_selectors


def like(name: str, patterns: Iterable[str]) -> bool:
    return _any_of(tuple(patterns)).match(name) is not None


@lru_cache(maxsize=4096)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def selected(labels: Mapping[str, str], selectors: Iterable[str]) -> str:
    """Returns the first of the selectors that matches the labels, or "" if none matches."""
    return next((text for text in selectors if matches(parse_selector(text), labels)), "")


class Rescan(Section, frozen=True):
    method: Literal["restart", "signal", "periodic"] = "restart"
    process: str = ""
    """The name of the program that takes SIGHUP."""
    period: int = 0
    except_for: tuple[str, ...] = ()
    """The resources that the plugin finds again only when it restarts."""

    def __post_init__(self) -> None:
        if self.method == "signal" and not re.fullmatch(r"[\w.-]+", self.process):
            raise ValueError("method 'signal' needs `process`, the name of a program")
        if self.method == "periodic" and self.period <= 0:
            raise ValueError("method 'periodic' needs `period`, in seconds")


class CountLabel(Section, frozen=True):
    """A node label that says how many devices there should be. `{resource}` stands for the resource's name."""

    resource: str
    label: str
    times: str = ""
    alone: bool = False
    """Whether the label is true only while the plugin advertises no other resource."""
    by_value: dict[str, int] = {}
    """For a label that is no number, such as the instance type: the count for each pattern of its values."""


class LogSign(Section, frozen=True):
    """A known error and its meaning. The pattern is searched for in logs, container statuses and Events."""

    pattern: str
    meaning: str
    blocks_restart: bool = False
    """Whether the fault is outside the plugin, so that a restart of the plugin will not help."""
    advice: str = ""
    names_resource: bool = False
    """Whether the line is about one resource, and counts only for the resource that it names."""
    lasting: bool = False
    """Whether the error never passes by itself, and so is reported without a wait, also on a new node."""
    proves_hardware: bool = False
    restart_loses_all: bool = False
    """Whether the plugin would not start again after a restart, so that the working devices would be lost too."""
    vague: bool = False
    """Whether the error has several possible causes, so that any other known error in the same log is preferred."""
    lists_empty: bool = False
    """Whether the plugin lists the resource on nodes without such devices, so that a count of zero is no loss."""
    at_fault: Literal["", "node", "job", "cluster"] = ""
    """Who is at fault when a job's pod fails with this error. If unset, the pattern of failing pods decides."""
    patience: Annotated[int, Meta(ge=0)] = 0
    """For how many seconds the error is normal in a job's pod that is starting."""

    def __post_init__(self) -> None:
        check_pattern("pattern", self.pattern)


class StackLink(Section, frozen=True):
    """A part of the driver stack that must be ready before the plugin can serve its devices."""

    name: str
    title: str
    """The part's name at the start of a sentence, such as "The NVIDIA driver"."""
    pods: tuple[str, ...] = ()
    """Patterns for the names of the part's pods. The pod with the most useful log comes first."""
    pod_labels: tuple[str, ...] = ()
    containers: tuple[str, ...] = ()
    """If given, the link is only these init containers of the pod."""
    needed_for: Literal["devices", "start", "placement", "next-link"] = "devices"
    """What fails without this part: the devices, the plugin's start, its pod's placement, or a later part."""
    builds: bool = False
    """Whether the part builds or loads a driver. Such a part may take long, and a single crash is a fault."""
    patience: Annotated[int, Meta(ge=0)] = 300
    anywhere: bool = False
    """Whether one pod, on any node, serves all the nodes, as an operator's pod does."""
    waits_for_plugin: tuple[str, ...] = ()
    """The init containers that wait for the plugin, so that their failure is an effect and no cause."""
    awaited_in: tuple[str, ...] = ()
    """The plugin's init containers that wait for this part, even while the part's own pod looks well."""
    advice: str = ""
    held_in: dict[str, str] = {}
    """Advice that replaces `advice` when the pod is stuck in a certain init container, by the container's name."""

    def __post_init__(self) -> None:
        if not (self.pods or self.pod_labels):
            raise ValueError("a link needs `pods` or `pod-labels`")
        check_selectors(self.pod_labels)


class Work(Section, frozen=True):
    """One state of somebody else's work on a node, and the mark that shows it."""

    actor: str
    """Who does the work, as the name starts a sentence."""
    doing: str
    """What the actor does, in words that follow "is", such as "upgrading the driver"."""
    label: str = ""
    annotation: str = ""
    taint: str = ""
    event: str = ""
    condition: str = ""
    """The type of a node condition that marks the work while it is True."""
    status_of: str = ""
    """The kind of the operator's object whose status has the state of each node."""
    values: tuple[str, ...] = ("*",)
    idle: tuple[str, ...] = ()
    """The values that mean that no work is under way. If set, this entry is for all the states that no other knows."""
    expect: Literal["nothing", "outage", "new-counts", "removal"] = "outage"
    """The loss that the work explains: none, a passing outage, any change of counts, or the whole node."""
    patience: Annotated[int, Meta(ge=0)] = 1800
    """How many seconds the work may take before it counts as stuck, or 0 for no limit."""
    failed: bool = False
    cordons: bool = False
    queued: bool = False
    """Whether the work has yet to begin. Queued work explains devices that are not there yet, but no crash."""
    dated_by: tuple[str, ...] = ()
    """The reasons of the Node Events whose times show the work's progress."""
    worker: str = ""
    """The name of the stack's part whose pod does the work."""
    restarts_worker: bool = False
    begins: str = ""
    """The line with which the worker's log starts this work."""
    advice: str = ""
    """The advice for when the work has failed or is overdue."""
    uncordon_risk: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.label, self.annotation, self.taint, self.event, self.condition, self.status_of))) != 1:
            raise ValueError("work needs one of `label`, `annotation`, `taint`, `event`, `condition` and `status-of`")
        check_pattern("begins", self.begins)


class HealthSign(Section, frozen=True):
    """A condition, label, taint or Event by which a health agent reports a hardware fault on a node."""

    agent: str
    condition: str = ""
    label: str = ""
    taint: str = ""
    event: str = ""
    values: tuple[str, ...] = ("True",)
    """Patterns for the values that mean a fault: of a condition's status, or of a label or a taint."""
    reasons: tuple[str, ...] = ("*",)
    """Patterns for a condition's reason, or for an Event's message."""
    blind: bool = False
    """Whether the mark only says that the agent cannot check the devices."""
    details: tuple[str, ...] = ()
    """Patterns for other labels that give details of the fault."""
    repair: Repair = "unknown"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.condition, self.label, self.taint, self.event))) != 1:
            raise ValueError("a health sign needs one of `condition`, `label`, `taint` and `event`")


class KnownFault(Section, frozen=True):
    """A hardware fault and the repair that it needs. A report is matched by its Xid, or else by `pattern`."""

    meaning: str
    repair: Repair
    xids: tuple[int, ...] = ()
    pattern: str = ""

    def __post_init__(self) -> None:
        check_pattern("pattern", self.pattern)


class Exporter(Section, frozen=True):
    workloads: tuple[str, ...]
    port: Annotated[int, Meta(ge=1, le=65535)]


class Series(Section, frozen=True):
    """Series of an exporter's page that say the same of a device. A name matches with any prefix before it."""

    names: tuple[str, ...]
    means: Literal["temperature", "last-xid", "recent-xid", "memory-errors", "is-healthy", "presence"]
    fault_from: float | None = None
    """The lowest value that means a hardware fault."""


class DraDriver(Section, frozen=True):
    driver: str
    workloads: tuple[str, ...] = ()
    container: str = ""
    """The container that serves this driver, in a pod that serves several DRA drivers."""
    replaces_plugin: bool = True
    """Whether the DRA driver serves the same devices as the profile's device plugin."""


class Profile(Section, frozen=True, eq=False):
    name: Annotated[str, Meta(min_length=1)]
    resources: tuple[str, ...]
    workloads: tuple[str, ...] = ()
    pod_labels: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    """The names of the plugin's sockets. `{domain}`, `{name}` and `{base64}` stand for forms of the resource's name."""
    primary: str = ""
    """The resource to show for a plugin that has never registered."""
    always: tuple[str, ...] = ()
    """The resources that the plugin advertises whenever it is connected to the kubelet."""
    optional: tuple[str, ...] = ()
    """Resources whose devices are all unhealthy on nodes without the hardware, apart from those in `always`."""
    unserved: tuple[str, ...] = ()
    """The resources whose names look like this plugin's, although no plugin serves them."""
    any_resource: bool = False
    """Whether the plugin's configuration can give its resources any name."""
    one_per_domain: bool = False
    """Whether each resource domain has a plugin of its own, whose name holds the first word of that domain."""
    modes: bool = False
    """Whether the plugin's resources are modes of the same hardware, so a zero beside another resource is normal."""
    registers_empty: bool = True
    """Whether the plugin registers with the kubelet even when it has found no devices."""
    lands_anywhere: bool = False
    """Whether the plugin also runs on nodes without the hardware, so that its presence proves nothing."""
    reads_config_once: bool = False
    managed_config: tuple[str, ...] = ()
    """The ConfigMaps whose changes an operator or a sidecar applies, so that a change needs no restart by hand."""
    serves_vfs: bool = False
    hardware_labels: tuple[str, ...] = ()
    paused_labels: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    """Names of the operator's Deployments and locks."""
    counts: tuple[CountLabel, ...] = ()
    rescan: Rescan = Rescan()
    restart_risks: tuple[str, ...] = ()
    log: tuple[LogSign, ...] = ()
    general: bool = False
    """Whether the profile's known errors, kinds of work and pool labels apply to every resource."""
    hardware_hints: tuple[str, ...] = ()
    """Like `hardware_labels`, for hardware that may not be meant for pods, such as a display adapter."""
    hardware_taints: tuple[str, ...] = ()
    instance_types: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    """The resource names under which other plugins offer the same hardware."""
    images: tuple[str, ...] = ()
    ignored_workloads: tuple[str, ...] = ()
    operator_labels: tuple[str, ...] = ()
    """Node labels that an operator sets, and a person must not."""
    pool_labels: tuple[str, ...] = ()
    rack_labels: tuple[str, ...] = ()
    join_time: Annotated[int, Meta(ge=0)] = 120
    """For how many seconds a running plugin on a new node may wait for its driver."""
    run_begins: str = ""
    """The line that the plugin logs whenever it reads its configuration and scans. Earlier lines no longer count."""
    config_label: str = ""
    """The node label whose value chooses a key of the plugin's ConfigMap."""
    config_containers: tuple[str, ...] = ()
    renamed_suffix: str = ""
    driver_advice: str = ""
    """Where to look when the plugin cannot see its devices, and no part of the stack says why."""
    unhealthy_advice: str = ""
    """The advice for unhealthy devices, for a plugin whose devices turn unhealthy for one reason only."""
    carries_migrations: bool = False
    stack: tuple[StackLink, ...] = ()
    """The parts that the plugin depends on, from the lowest to the highest."""
    work: tuple[Work, ...] = ()
    dra: tuple[DraDriver, ...] = ()
    kind: tuple[WatchedKind, ...] = ()
    hold: tuple[KnownHold, ...] = ()
    signature: tuple[Signature, ...] = ()
    try_in_pod: str = ""
    """A command that shows, inside a job's pod, whether the pod can use its device."""
    test: tuple[KnownTest, ...] = ()
    health: tuple[HealthSign, ...] = ()
    fault: tuple[KnownFault, ...] = ()
    exporter: Exporter | None = None
    series: tuple[Series, ...] = ()
    driver_version_labels: tuple[str, ...] = ()
    on_request_labels: tuple[str, ...] = ()
    """Selectors for nodes that get the device only if it is asked for at launch, so that similar nodes may differ."""
    no_room: str = ""
    """A pattern for what the vendor's scheduler says when all devices are taken, although the counts show some free."""

    def __post_init__(self) -> None:
        check_selectors((*self.pod_labels, *self.hardware_labels, *self.hardware_hints, *self.paused_labels))
        check_selectors(self.on_request_labels)
        check_pattern("no-room", self.no_room)
        check_pattern("run-begins", self.run_begins)
        for pattern in self.instance_types:
            check_pattern("instance-types", pattern)
        if unknown := {work.worker for work in self.work} - {"", *(link.name for link in self.stack)}:
            raise ValueError(f"`worker` names no link of the stack: {min(unknown)}")

    @property
    def operator_deployments(self) -> tuple[str, ...]:
        """Patterns for the names of the Deployments that install and repair the plugin."""
        named = tuple(name for each in self.kind if each.role == "operator" for name in each.controllers)
        return named or self.operators

    def sign(self, line: str) -> LogSign | None:
        return next((sign for sign in self.log if re.search(sign.pattern, line)), None)


NO_PROFILE = Profile(name="", resources=())

Profiles = tuple[Profile, ...]
"""All the profiles, in order of precedence."""


def profile_named(profiles: Profiles, name: str) -> Profile:
    return next((profile for profile in profiles if profile.name == name), NO_PROFILE)


@cache
def built_in() -> Profiles:
    paths = [path for path in files(__name__).iterdir() if re.fullmatch(r"\w+\.toml", path.name)]
    # Of the three that serve nvidia.com/gpu, NVIDIA's own speaks for the resource when its plugin is not known.
    paths.sort(key=lambda path: (path.name != "nvidia.toml", path.name))
    return tuple(convert(tomllib.loads(path.read_text(encoding="utf-8")), Profile) for path in paths)


@lru_cache(maxsize=4096)
def family_of(profiles: Profiles, resource: str, own: Profile) -> Profiles:
    """Returns the profiles that apply to a resource or a DRA driver. `own`, the profile of its plugin, comes first."""
    vendors = [
        profile
        for profile in profiles
        if any(each.driver == resource for each in profile.dra)
        # A plugin that can give its resources any name says nothing about another plugin's.
        or (like(resource, profile.resources) and (own is NO_PROFILE or not (profile.any_resource or own.any_resource)))
    ]
    general = [profile for profile in profiles if profile.general]
    return tuple(profile for profile in dict.fromkeys((own, *vendors, *general)) if profile is not NO_PROFILE)


@lru_cache(maxsize=4096)
def links_of(profiles: Profiles, pod_name: str, labels: tuple[tuple[str, str], ...] = ()) -> tuple[StackLink, ...]:
    """Returns the parts of the profiles' driver stacks that a pod with this name and these labels belongs to."""
    links = (link for profile in profiles for link in profile.stack)
    return tuple(link for link in links if like(pod_name, link.pods) or selected(dict(labels), link.pod_labels))


@lru_cache(maxsize=64)
def watched_kinds(profiles: Profiles) -> dict[str, WatchedKind]:
    """Returns the kinds that the profiles name, by resource. The first profile that names a kind decides."""
    return {each.resource: each for profile in reversed(profiles) for each in profile.kind}


@lru_cache(maxsize=4096)
def operated_by(profiles: Profiles, workload: str) -> Profiles:
    """Returns the profiles whose operator is the Deployment of this name."""
    return tuple(profile for profile in profiles if like(workload, profile.operator_deployments))


@lru_cache(maxsize=64)
def signatures(profiles: Profiles) -> dict[str, Signature]:
    """Returns the profiles' signatures by name, the most telling first: a node's, either's, a job's, a victim's."""
    named = {each.name: each for profile in reversed(profiles) for each in profile.signature}
    order = ("node", "either", "job", "victim", "nothing")
    return dict(sorted(named.items(), key=lambda pair: order.index(pair[1].blame)))


def signature_in(profiles: Profiles, output: str) -> Signature | None:
    telling = (each for each in signatures(profiles).values() if each.blame != "nothing")
    return next((each for each in telling if re.search(each.pattern, output)), None) if output else None


def counts_slots(profiles: Profiles, resource: str) -> bool:
    """Whether the resource's count is of the slots of one device that pods share, as with /dev/kvm."""
    entries = (each for profile in family_of(profiles, resource, NO_PROFILE) for each in profile.test)
    return next((each.asks == "slot" for each in entries if like(resource, each.resources)), False)


@lru_cache(maxsize=64)
def unserved_patterns(profiles: Profiles) -> tuple[str, ...]:
    """Returns patterns for the resources that no plugin serves, such as a share of a device's memory."""
    return tuple(pattern for profile in profiles for pattern in profile.unserved)
