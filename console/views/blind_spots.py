"""This module says in sentences what the console cannot see, which a reader must know to trust a diagnosis."""

from console.diagnosis.operators.suspects import plugin_owners
from console.model import codes
from console.model.hardware import ExporterReport
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import watched_kinds
from console.session import Session
from console.sources.kinds import KINDS
from console.state.chronicle import MAIN_SOURCES
from console.state.sources import Source
from console.text.phrases import age, count, listing

_IN_THE_READ_ROLE = {"logs", *(kind.source for kind in KINDS)}
_FAILED = ("syncing", "stale", "forbidden", "unavailable")


def stale_sources(session: Session) -> list[Source]:
    return [source for source in session.state.sources.summary() if source.state == "stale"]


def failed_sources(session: Session) -> list[Source]:
    """Returns the sources of the read role, and of the plugins' owners, that cannot be read, essential first."""
    failed = [each for each in session.state.sources.summary() if each.state in _FAILED]
    owned = {group for group, _ in plugin_owners(session.state, session.profiles)}
    in_role = _IN_THE_READ_ROLE | watched_kinds(session.profiles).keys()
    in_role |= {each.name for each in failed if "/" not in each.name and each.name.partition(".")[2] in owned}
    return sorted((each for each in failed if each.name in in_role), key=lambda each: each.name not in MAIN_SOURCES)


def loading(session: Session) -> list[str]:
    return [source.name for source in session.state.sources.summary() if source.state == "syncing"]


def progress(session: Session) -> str:
    """Returns a line that counts the nodes and pods loaded so far, or "" once both have loaded."""
    if not (waiting := [name for name in loading(session) if name in ("nodes", "pods")]):
        return ""
    nodes, pods = session.state.all(Node), session.state.all(Pod)
    return f"Loading {listing(waiting)}: {count(len(nodes), 'node')} and {count(len(pods), 'pod')} so far"


def blind_spots(session: Session) -> list[str]:
    return [*_staleness(session), *lasting_blind_spots(session), *_no_node_selected(session)]


def _staleness(session: Session) -> list[str]:
    if not (stale := stale_sources(session)):
        return []
    names = [source.name for source in stale]
    what = "everything" if set(names) >= set(MAIN_SOURCES) else listing(names)
    waited = age(session.now() - min(source.since for source in stale))
    return [f"Stale for {waited} ({what}): {stale[0].detail}. This is the last known state; retrying."]


def lasting_blind_spots(session: Session) -> list[str]:
    """Returns sentences about forbidden, unavailable, slow or partial sources. None holds an age that would change."""
    sources, lines = session.state.sources, []
    # The essential sources come first, because a long list is cut short.
    ranked = sorted(sources.summary(), key=lambda source: source.name not in MAIN_SOURCES)
    if wants := [source.lacks or source.name for source in ranked if source.state == "forbidden"]:
        lines.append(f"Forbidden, so shown as unknown: {listing(dict.fromkeys(wants), 4)}. See `devconsole rbac`.")
    if failed := [source for source in ranked if source.state == "unavailable"]:
        lines.append(f"Unavailable: {listing([source.name for source in failed])} ({failed[0].detail}).")
    if session.mode != "dump" and (polled := [each for each in ranked if each.state == "live" and each.detail]):
        lines.append(f"Slow to update: {listing([source.name for source in polled])} ({polled[0].detail}).")
    if session.mode == "dump" and (absent := [name for name in MAIN_SOURCES if sources.get(name).state != "live"]):
        lines.append(f"Not collected: {listing(absent)}.")
    if only := sources.namespaces("pods"):
        lines.append(f"Pods are known only in {listing(only)}, so devices in use are unknown.")
    return lines


def warnings(session: Session) -> list[str]:
    return [*session.troubles, *_no_node_selected(session)]


def _no_node_selected(session: Session) -> list[str]:
    is_empty = session.selector and session.state.sources.covers("nodes") and not session.state.all(Node)
    return [f"No node matches -l {session.selector}."] if is_empty else []


def unread_exporters(session: Session) -> str:
    """Returns a sentence that says how many GPU exporters have not been read, or "" if all have been read."""
    exporters, reports = session.diagnosis.exporters, session.state.all(ExporterReport)
    errors = [report.error for node, report in reports.items() if report.error and node in exporters]
    if not (unread := len(exporters.keys() - reports.keys()) + len(errors)):
        return ""
    why = f" ({errors[0]})" if errors else ""
    return f"Not read: {unread:,} of {count(len(exporters), 'GPU exporter')}{why}. Some faults show only there."


def unseen(session: Session) -> list[str]:
    """Returns a sentence for each thing that should have been read and was not. Any of these rules out an all-clear."""
    diagnosis, sources = session.diagnosis, session.state.sources
    lines = [*_no_node_selected(session), *session.omissions, *diagnosis.failures.values()]
    unread = [name for name in ("nodes", "pods") if not sources.covers(name)]
    unread += [source.name for source in failed_sources(session)]
    if not (session.state.has_every_node or session.selector):
        unread.append("nodes")
    if unread:
        lines.append(f"Not read in full: {listing(dict.fromkeys(unread), 6)}.")
    if rows := [row for row in diagnosis.devices.values() if row.lacks_data]:
        row = min(rows, key=lambda row: row.key)
        lines.append(
            f"{count(len(rows), 'row')} could not be judged for want of data, such as {row.resource} on {row.node}."
        )
    return list(dict.fromkeys(lines))


def unjudged(session: Session) -> list[str]:
    """Returns a sentence for everything unread or undecided, however slight. `check --strict` exits 3 on any."""
    diagnosis, sources = session.diagnosis, session.state.sources
    # The role that we print leaves out the kubelet's metrics, and a row says so where that matters.
    unread = [each.name for each in sources.summary() if each.state in _FAILED and each.name != "kubelet-metrics"]
    unread += [name for name in MAIN_SOURCES if not sources.covers(name)]
    lines = [f"Not read in full: {listing(dict.fromkeys(unread), 6)}."] if unread else []
    lines += filter(None, [unread_exporters(session)])
    if rows := diagnosis.statuses["settling"] + diagnosis.statuses["unknown"]:
        lines.append(f"{count(rows, 'row')} could not be judged.")
    work = (each for each in diagnosis.findings() if each.code == codes.MAINTENANCE and not each.since)
    lines += [f"{each.summary}. The start of that work is not known, so it may be stuck." for each in work]
    if locks := [row.key for row in diagnosis.elections() if row.state == "unknown"]:
        lines.append(f"Not judged: {listing(locks)}.")
    return list(dict.fromkeys((*lines, *diagnosis.failures.values(), *warnings(session), *session.omissions)))
