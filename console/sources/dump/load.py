"""Reading a dump, and telling a session what it holds in the order in which a cluster would have."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from console.diagnosis.health.crashes import crash_of, crashed_container
from console.diagnosis.operators.suspects import plugin_owners, suspect_resources
from console.errors import ConsoleError
from console.model.locks import Lease
from console.model.nodes import Node
from console.model.observations import Observation, SourceStatus, Trouble
from console.model.operators import CustomResourceDefinition
from console.model.selectors import matches, parse_selector
from console.model.workloads import DaemonSet, Pod
from console.profiles import Profiles, watched_kinds
from console.recording.reader import starts_recording
from console.session import Session
from console.sources.dump.attachments import Logs, is_kubelet_metrics, kubelet_reports, pages_by_node
from console.sources.dump.described import Described
from console.sources.dump.descriptions import take_descriptions
from console.sources.dump.documents import documents, text_of
from console.sources.dump.files import STANDARD_INPUT, File, files_of
from console.sources.dump.inventory import Inventory
from console.sources.dump.limits import TOO_DEEP, Excess
from console.sources.dump.lookups import DumpLookups
from console.sources.exporter_page import exporter_report, is_exporters
from console.sources.kinds import owner_kind
from console.sources.live.inspector import BUDGET
from console.sources.logs import event_list, events_excerpt
from console.sources.wire.locks import MISSED_HEARTBEATS, silent_kubelets
from console.sources.wire.revisions import history_of
from console.state.cluster import State
from console.text.phrases import count, listing, timestamp
from console.text.time_of_day import TimeOfDay, dated

MOST_TROUBLES = 12


Progress = Callable[[str, float], None]
"""A callback that is given a file's name, and the share of that file that has been read."""


class Dump:
    def __init__(self, path: Path, profiles: Profiles, progress: Progress = lambda file, share: None) -> None:
        self._profiles = profiles
        self.troubles: list[str] = []
        self.inventory, self.logs = Inventory(self.troubles.append), Logs()
        self.described = Described(self.inventory, self.troubles.append)
        self.lookups = DumpLookups(self.inventory, self.logs)
        self.metrics: dict[PurePosixPath, str] = {}
        self.exporters: dict[PurePosixPath, str] = {}
        for file in files_of(path, self._damage):
            progress(str(file.name), 0)
            if starts_recording(file.data):
                self.troubles.append(f"{file.name} is a recording, which opens only as a file of its own.")
                continue
            try:
                self._read(file, partial(progress, str(file.name)))
            except Excess as excess:
                self._damage(f"{file.name} {excess}")
            except RecursionError:
                self._damage(f"{file.name} {TOO_DEEP}")
        for name, pod in self.inventory.lone_pods.items():
            self.logs.name_after(name, pod)

    def _read(self, file: File, progress: Callable[[float], None]) -> None:
        descriptions, text = take_descriptions(self.logs.take(file.name, text_of(file.data)))
        self.described.read(file.name, descriptions)
        faults: list[str] = []
        if found := list(documents(text, faults.append, progress)):
            self.inventory.read(file.name, found, intact=not faults)
        elif is_kubelet_metrics(text):
            self.metrics[file.name] = text
        elif is_exporters(self._profiles, text):
            self.exporters[file.name] = text
        # What ended the reading comes last, and matters most.
        for fault in faults if len(faults) <= MOST_TROUBLES else (faults[-1], faults[0]):
            self._damage(f"{file.name} {fault}")

    def _damage(self, fault: str) -> None:
        self.inventory.coverage.damaged = True
        self.troubles.append(f"{fault}.")


def read_dump(
    path: Path,
    profiles: Profiles,
    at: float | None = None,
    selector: str = "",
    progress: Progress = lambda file, share: None,
) -> Session:
    """Reads a dump into a session, whose clock stands still at `at`, or else at the time of capture."""
    parse_selector(selector)  # a mistake in it should not wait for a large dump
    name = "standard input" if path == STANDARD_INPUT else path.absolute().name
    dump = Dump(path, profiles, progress)
    if not dump.inventory.found:
        hint = "Save them with `kubectl get nodes,pods,daemonsets,leases,events -A -o json`."
        if dump.troubles:
            raise ConsoleError(f"nothing could be read: {dump.troubles[0]}")
        raise ConsoleError(f"{name} holds no Kubernetes objects that can be diagnosed. {hint}")
    captured, doubt = dump.inventory.clocks.capture()
    if at is None and not captured:
        raise ConsoleError(f"nothing in {name} says when it was taken; give the time with --at")
    if isinstance(at, TimeOfDay) and not captured:
        raise ConsoleError(f"nothing in {name} says on which day it was taken; give --at with a date")
    now = captured if at is None else dated(at, captured, captured)
    dump.described.date_events(captured, now)
    session = Session(name, "dump", profiles, selector=selector, clock=lambda: now)

    session.lookups = dump.lookups
    _observe_objects(session, dump)
    # Only now, so that the timeline shows what came before as reconstructed.
    for status in dump.inventory.coverage.statuses():
        session.observe(status)
    dump.troubles += dump.described.shortfalls(session.state)
    _observe_instances(session, dump.inventory)
    _observe_statuses(session, dump.inventory)
    _observe_heartbeats(session, dump.inventory)
    _answer_questions(session, dump)
    _observe_revisions(session, dump.inventory)
    session.settle()

    for trouble in dump.troubles[:MOST_TROUBLES]:
        session.observe(Trouble(trouble, omits=True))
    if more := len(dump.troubles[MOST_TROUBLES:]):
        session.observe(Trouble(f"The dump has {count(more, 'more fault')}."))
    if at is None and doubt:
        session.observe(Trouble(doubt))
    if at is None and session.diagnosis.statuses["settling"]:
        early = f"The dump's newest time is {timestamp(now)}, which is too early to judge some nodes."
        session.observe(Trouble(f"{early} If it was taken later, give that time with --at."))
    return session


def _observe_objects(session: Session, dump: Dump) -> None:
    inventory, selector, nodes = dump.inventory, parse_selector(session.selector), []
    for record in dump.described.completed([*inventory.records(), *inventory.slices_from_endpoints()]):
        if isinstance(record, Node):
            nodes.append(record.name)
        if not isinstance(record, Node) or matches(selector, record.labels):
            session.observe(record)
    _note_missing_nodes(session.state, dump, set(nodes))
    dump.troubles += inventory.coverage.distrust_filtered_pods(session.state, several_nodes=len(nodes) > 1)
    for report in kubelet_reports(dump.metrics, nodes, session.now(), dump.troubles.append):
        session.observe(report)
        session.observe(SourceStatus("kubelet-metrics", "live"))
    for node, page in pages_by_node(dump.exporters, nodes, dump.troubles.append):
        session.observe(exported := exporter_report(session.profiles, node, session.now(), page))
        if exported.error:
            dump.troubles.append(f"The exporter of {node} was not used: {exported.error}.")


def _note_missing_nodes(state: State, dump: Dump, nodes: set[str]) -> None:
    """Warns of plugin or driver pods that fail on nodes which the dump lacks. No rule would see those pods."""
    away = [pod for pod in state.all(Pod).values() if pod.node and pod.node not in nodes]
    away = [pod for pod in away if not (pod.finished or pod.deleted)]
    if away and dump.described.has_nodes:
        state.has_every_node = False
    failing = [pod for pod in away if not pod.ready and (pod.host or (pod.agent and state.links_of(pod)))]
    if failing:
        dump.troubles.append(
            f"The dump lacks {listing(sorted({pod.node for pod in failing}))}, where devices may be lost. "
            f"Not Ready there: {listing([pod.name for pod in failing])}. Add `kubectl get nodes -o json`."
        )


def _observe_revisions(session: Session, inventory: Inventory) -> None:
    if not inventory.revisions:
        return
    session.diagnosis.settle(session.now())
    for key in sorted({each.key for each in session.diagnosis.questions() if each.about == "revisions"}):
        if daemonset := session.state.get(DaemonSet, key):
            session.observe(history_of(daemonset, inventory.revisions[daemonset.namespace].values()))


def _observe_instances(session: Session, inventory: Inventory) -> None:
    """Gives the session the objects of other kinds that are being deleted, or that a live session would fetch."""
    suspects = set(suspect_resources(session.state, session.now()))
    for instance, has_record in inventory.instances():
        suspected = suspects & {(instance.resource, ""), (instance.resource, instance.namespace)}
        if suspected or (instance.deleted and not has_record):
            session.observe(instance)


def _observe_statuses(session: Session, inventory: Inventory) -> None:
    state = session.state
    owners = plugin_owners(state, session.profiles)
    kinds = [owner_kind(inventory.resource_of(group, kind), kind) for group, kind in owners]
    for kind in (*watched_kinds(session.profiles).values(), *kinds):
        objects = list(inventory.statuses(kind))
        for record in filter(None, (each.worth_keeping(kind) for each in objects)):
            session.observe(record)
        # kubectl prints nothing for a kind that has no objects, so a CRD shows that the kind was asked for.
        if objects or state.get(CustomResourceDefinition, kind.resource):
            session.observe(SourceStatus(kind.resource, "live"))


def _observe_heartbeats(session: Session, inventory: Inventory) -> None:
    """Judges each kubelet's Lease against the newest Lease, as the dump's other objects were read at other times."""
    locks = [each.spec.lock(each.metadata) for each in inventory.heartbeats]
    locks += [each.lock for each in session.state.all(Lease).values() if each.lock]
    newest = max((each.written or each.renewed for each in locks), default=0)
    for silent in silent_kubelets(inventory.heartbeats, min(newest, session.now()) - MISSED_HEARTBEATS):
        session.observe(silent)


def _answer_questions(session: Session, dump: Dump) -> None:
    """Gives the session the logs and Events that the diagnosis asks for, until no new question comes."""
    state, inventory, asked = session.state, dump.inventory, set[tuple[str, str]]()
    for key in sorted(+state.plugin_config_maps):
        if (config := inventory.configs.get(key)) and config.entries:
            session.observe(config)
    answered = Counter[str]()
    while answered["log"] < BUDGET:
        session.diagnosis.settle(session.now())
        if not (new := [each[:2] for each in session.diagnosis.questions() if each[:2] not in asked]):
            return
        asked.update(new)
        for about, key in dict.fromkeys(new):
            if answered[about] < BUDGET and (answer := _answer(session, dump, about, key)):
                session.observe(answer)
                answered[about] += 1
    dump.troubles.append(f"Only {BUDGET} pods' logs were read, so some causes may be missing. Choose nodes with -l.")


def _answer(session: Session, dump: Dump, about: str, key: str) -> Observation | None:
    at, events = session.now(), dump.inventory.events
    if about == "all-events":
        return event_list(key, at, [each.record() for each in events[key]])
    if about not in ("log", "events", "crash") or (pod := session.state.get(Pod, key)) is None:
        return None
    if about == "crash" and (container := crashed_container(pod)):
        lines = dump.lookups.saved_log(pod, container.name, previous=bool(container.running_since))
        return crash_of(session.state, session.profiles, pod, lines, at)
    warnings = [each for event in events[f"Pod {key}"] if (each := event.warning_about(pod))]
    return (
        events_excerpt(pod, at, warnings)
        if about == "events"
        else dump.logs.excerpt(session.profiles, pod, at, warnings)
    )
