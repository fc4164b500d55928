"""Cutting a pod's log down to the lines that may explain something."""

import re
from collections.abc import Iterable, Sequence

from console.diagnosis.devices.facts.plugins import plugin_of
from console.diagnosis.elections.lost_election import ELECTION_LINE
from console.diagnosis.health.containers import keeps_crashing, main_container
from console.diagnosis.health.log_lines import may_explain, message_of, without_usage
from console.model.inspections import ContainerLog, LogExcerpt, PodWarning
from console.model.nodes import Event, EventList
from console.model.record import split_reference
from console.model.workloads import Pod
from console.profiles import NO_PROFILE, Profile, Profiles
from console.text.credentials import scrub

TAIL = 1000
LONGEST_LINE = 1000
MOST_CONTAINERS, MOST_WARNINGS, MOST_SIGNS, MOST_ERRORS = 3, 6, 30, 15


def telling_container(pod: Pod) -> str:
    """The container whose log matters most: a stuck init container, the plugin's, or the one that crashed last."""
    container = pod.held_by or (main_container(pod) if pod.host else None)
    if container is None and pod.containers:
        container = max(
            pod.containers,
            key=lambda each: (
                not each.running_since,
                each.last_exit.at if each.last_exit else 0,
                "proxy" not in each.name,
            ),
        )
    return container.name if container else ""


def scrubbed(lines: Sequence[str]) -> tuple[str, ...]:
    """Returns the lines cut short and with credentials hidden. They are scrubbed as one text, as a key spans lines."""
    return tuple(
        line[:LONGEST_LINE] for line in scrub("\n".join(line[: 4 * LONGEST_LINE] for line in lines)).splitlines()
    )


def telling_containers(pod: Pod) -> list[str]:
    """Returns the container whose log matters most, and then the others that serve devices or keep crashing."""
    serving = pod.host.containers if pod.host else ()
    others = [each.name for each in pod.containers if each.name in serving or keeps_crashing(each)]
    return list(dict.fromkeys([telling_container(pod), *([] if pod.held_by else others)]))[:MOST_CONTAINERS]


def pod_excerpt(
    profiles: Profiles, pod: Pod, at: float, logs: Sequence[ContainerLog], warnings: Iterable[PodWarning] = ()
) -> LogExcerpt:
    """Cuts whole logs down to the lines that may explain a fault. `logs` come in the order of `telling_containers`."""
    plugin = plugin_of(profiles, pod)
    own = plugin.profile if plugin and not pod.held_by else NO_PROFILE
    vendors = [
        each for each in profiles if own in (each, NO_PROFILE) or each.general or each.primary == own.primary != ""
    ]
    first, *others = (
        ContainerLog(log.container, _telling(log.current, vendors), _telling(log.previous, vendors)) for log in logs
    )
    return LogExcerpt(
        name=pod.name,
        namespace=pod.namespace,
        at=at,
        uid=pod.uid,
        restarts=pod.all_restarts,
        container=first.container,
        current=first.current,
        previous=first.previous,
        others=tuple(others),
        warnings=tuple(sorted(warnings, key=lambda warning: warning.at)[-MOST_WARNINGS:]),
    )


def events_excerpt(pod: Pod, at: float, warnings: Iterable[PodWarning]) -> LogExcerpt:
    return pod_excerpt((), pod, at, [ContainerLog("")], warnings)


def _telling(log: Sequence[str], vendors: Sequence[Profile]) -> tuple[str, ...]:
    lines = scrubbed(without_usage(log[-TAIL:]))
    # A loop that repeats one line must not push out the others.
    latest = sorted({message_of(line): index for index, line in enumerate(lines)}.values())
    starts = [each.run_begins for each in vendors] + [work.begins for each in vendors for work in each.work]
    began = [index for index in latest if any(start and re.search(start, lines[index]) for start in starts)]
    signs = [index for index in latest if any(vendor.sign(lines[index]) for vendor in vendors)]
    errors = [index for index in latest if ELECTION_LINE.search(lines[index]) or may_explain(lines[index])]
    kept = {*began[-1:], *signs[-MOST_SIGNS:], *errors[-MOST_ERRORS:], *range(len(lines))[-3:]}
    return tuple(lines[index] for index in sorted(kept))


def event_list(reference: str, at: float, events: Iterable[Event]) -> EventList:
    """Keeps the latest Event of each reason and sender. `reference` is the object, as 'Kind namespace/name'."""
    kind, namespace, name = split_reference(reference)
    latest = {
        (each.reason, each.is_warning, each.component): each
        for each in sorted(events, key=lambda each: (each.at, each.name))
    }
    kept = sorted(latest.values(), key=lambda each: each.at)[-MOST_WARNINGS:]
    return EventList(kind, at, tuple(kept), name=name, namespace=namespace)
