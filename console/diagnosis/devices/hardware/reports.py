"""What a node's health agents, its driver and its exporter say about its hardware."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import get_args

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.health.log_lines import message_of, shortened, time_of
from console.model.hardware import ExporterReport, HardwareFault, Repair
from console.model.nodes import Event, Node
from console.model.statuses import Condition
from console.profiles import HealthSign, KnownFault, Profiles, like

GRAVITY: tuple[Repair, ...] = get_args(Repair)
EVENT_LIFE = 3600
PLUGINS_LOG, EXPORTER = "The plugin's log", "The exporter"
"""The names of the two sources of hardware faults that are not health agents."""

_XID = re.compile(
    r'(?i)\bxid(?: \(PCI:[^)]*\))?["=: _-]*(\d+)|ErrorCode:(\d+)\b|EventData:(\d+)|"(\d+)":true|NvidiaXID(\d+)'
)
_INDEX = re.compile(r"\bGPU[: #]+(\d{1,2})\b(?![:.]\w)|\.gpu\.(\d+)\.")
_UUID = re.compile(r"\bGPU-[0-9a-f]{8}[0-9a-f-]*")
_PCI = re.compile(r"\b[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\.\d)?")
_IN_THE_LOG = re.compile(r"XidCriticalError: Xid=|Skipping event .*EventData:[1-9]")


def hardware_faults(facts: ResourceFacts) -> list[HardwareFault]:
    """Returns the faults that agents, the plugin's log and the exporter report for the resource, the gravest first."""
    found = [*_of_agents(facts), *_of_the_driver(facts), *_of_the_exporter(facts)]
    return sorted(found, key=lambda each: (each.kind != "fault", -GRAVITY.index(each.repair), -each.at))


@lru_cache(maxsize=256)
def _signs(family: Profiles, kind: str) -> tuple[HealthSign, ...]:
    return tuple(sign for profile in family for sign in profile.health if getattr(sign, kind))


@lru_cache(maxsize=4096)
def _sign_for(family: Profiles, kind: str, key: str, value: str | None, reason: str = "") -> HealthSign | None:
    fitting = (
        sign for sign in _signs(family, kind) if like(key, (getattr(sign, kind),)) and like(reason, sign.reasons)
    )
    return next((sign for sign in fitting if value is None or like(value, sign.values)), None)


@lru_cache(maxsize=256)
def _marking_labels(family: Profiles, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if like(key, [sign.label for sign in _signs(family, "label")])]


def is_known(profiles: Profiles, condition: Condition) -> bool:
    named = any(
        sign.condition != "*" and like(condition.type, (sign.condition,)) for sign in _signs(profiles, "condition")
    )
    return named or condition.reason.endswith(("IsHealthy", "IsNotHealthy"))


def is_grave(family: Profiles, text: str) -> bool:
    """Whether the text names a hardware fault that needs a repair, whoever wrote the text."""
    return any(map(_is_grave, _read(family, "", "", text, 0)))


def is_mild(family: Profiles, fault: HardwareFault) -> bool:
    """Whether the profiles' table says that the fault needs no repair, whatever the agent that reported it thinks."""
    return _known(family, fault.xid, fault.text).repair in ("none", "application")


def _of_agents(facts: ResourceFacts) -> Iterator[HardwareFault]:
    if any(profile.health for profile in facts.family):
        events = facts.state.events_about[f"Node {facts.node.name}"]
        booted = max([each.at for each in events if each.reason == "Rebooted"], default=0)
        yield from _in_conditions(facts, booted)
        yield from _in_labels_and_taints(facts)
        yield from _in_events(facts, events, max(booted, facts.node.created))


def _in_conditions(facts: ResourceFacts, booted: float) -> Iterator[HardwareFault]:
    node, family = facts.node, facts.family
    for condition in node.conditions:
        sign = _sign_for(family, "condition", condition.type, condition.status, condition.reason)
        is_strange = not (sign or condition.is_good or is_known(facts.node_facts.profiles, condition))
        if is_strange and is_grave(family, condition.message):
            sign = HealthSign(f"The condition {condition.type}", condition.type)
        if sign:
            for fault in _marked(family, sign, condition.type, _entries(family, condition), condition.since):
                yield replace(fault, kind="old") if _is_from_an_earlier_boot(node, condition, booted) else fault


def _in_labels_and_taints(facts: ResourceFacts) -> Iterator[HardwareFault]:
    node, family = facts.node, facts.family
    for key in _marking_labels(family, tuple(node.labels)):
        if sign := _sign_for(family, "label", key, node.labels[key]):
            names = sorted(name for name in node.labels if name == key or like(name, sign.details))
            words = " ".join(f"{name}={node.labels[name]}" for name in names)
            yield from _marked(
                family, sign, sign.label, [words], facts.state.seen.marked.get(node.name, {}).get(key, 0)
            )
    for taint in node.taints:
        if sign := _sign_for(family, "taint", taint.key, taint.value):
            yield from _marked(family, sign, taint.key, [f"taint {taint}"], taint.added)


def _in_events(facts: ResourceFacts, events: list[Event], since: float) -> Iterator[HardwareFault]:
    for event in events:
        sign = _sign_for(facts.family, "event", event.reason, None, event.message)
        if event.is_warning and not sign and is_grave(facts.family, event.message):
            sign = HealthSign(event.component or "An Event", event=event.reason)
        if sign and event.at > since and facts.now.before(event.at + EVENT_LIFE):
            for fault in _read(facts.family, sign.agent, event.reason, f"{event.reason}: {event.message}", event.at):
                # An agent keeps its Events for what it does not think fatal, so it takes a grave Xid to overrule that.
                yield fault if fault.xid and _is_grave(fault) else replace(fault, kind="harmless")


def _entries(family: Profiles, condition: Condition) -> list[str]:
    """Splits a condition's message into its faults. Agents append a message for each, and keep only the last reason."""
    parts = [part.strip() for part in condition.message.split(";") if part.strip()]
    faults = [part for part in parts if _INDEX.search(part) or _UUID.search(part) or _names_a_fault(family, part)]
    last = parts[-1] if faults else condition.message
    return [
        *(part for part in faults if part != last),
        f"{condition.type} ({condition.reason}): {last}".removesuffix(": "),
    ]


def _names_a_fault(family: Profiles, text: str) -> bool:
    return any(each.xid or each.meaning for each in _read(family, "", "", text, 0))


def _is_from_an_earlier_boot(node: Node, condition: Condition, booted: float) -> bool:
    # GKE's message is the id of the boot in which it happened.
    if node.boot_id and re.fullmatch(r"[0-9a-f-]{36}", condition.message):
        return condition.message != node.boot_id
    return 0 < condition.since < booted - 60


def _marked(family: Profiles, sign: HealthSign, name: str, entries: list[str], at: float) -> Iterator[HardwareFault]:
    """Yields the faults of an agent's mark. The agent calls them fatal, which our table may sharpen and not soften."""
    for entry in entries:
        for fault in _read(family, sign.agent, name, entry, at):
            if sign.blind and not (fault.xid or fault.meaning):
                yield replace(fault, kind="blind")
            else:
                yield replace(fault, kind="fault", repair=max(sign.repair, fault.repair, key=GRAVITY.index))


def _of_the_driver(facts: ResourceFacts) -> Iterator[HardwareFault]:
    for taint, text in facts.device_taints:
        sign = _sign_for(facts.family, "taint", taint.key, None)
        for fault in _read(facts.family, "The DRA driver", "taint", text, 0):
            if sign and sign.blind:
                yield replace(fault, kind="blind")
            elif fault.xid or fault.meaning:
                yield fault
    for line in filter(_IN_THE_LOG.search, facts.log_lines if facts.started and facts.log else ()):
        assert facts.log
        yield from _read(facts.family, PLUGINS_LOG, "log", message_of(line), time_of(line, facts.log.at))


def _of_the_exporter(facts: ResourceFacts) -> Iterator[HardwareFault]:
    """Yields the faults in the exporter's alarms and recent Xids. The Xid gauge is ignored, as it may be months old."""
    report = facts.state.get(ExporterReport, facts.node.name)
    for reading in report.readings if report and any(profile.exporter for profile in facts.family) else ():
        assert report
        recent = [f"The exporter has counted Xid {xid}" for xid in reading.recent_xids]
        for text in (*reading.alarms, *recent):
            for fault in _read(facts.family, EXPORTER, text, text, report.at):
                yield replace(fault, index=reading.index, uuid=reading.uuid, pci=reading.pci)


def _read(family: Profiles, source: str, name: str, text: str, at: float) -> Iterator[HardwareFault]:
    """Yields a fault for each Xid in the text, or a single fault if the text has no Xid."""
    index, uuid, pci = (pattern.search(text) for pattern in (_INDEX, _UUID, _PCI))
    xids = dict.fromkeys(
        int(number) for match in _XID.finditer(text) for number in match.groups() if number and len(number) < 4
    )
    for xid in xids or [0]:
        known = _known(family, xid, text)
        fault = HardwareFault(
            source=source,
            text=shortened(text),
            name=f"xid-{xid}" if xid else name,
            at=at,
            xid=xid,
            meaning=known.meaning,
            repair=known.repair,
            index=index[1] or index[2] if index else "",
            uuid=uuid[0] if uuid else "",
            pci=pci[0] if pci else "",
        )
        yield replace(fault, kind="harmless") if fault.repair in ("none", "application") else fault


def _known(family: Profiles, xid: int, text: str) -> KnownFault:
    table = [each for profile in family for each in profile.fault]
    by_xid = next((each for each in table if xid in each.xids), KnownFault("", "unknown"))
    by_words = next((each for each in table if each.pattern and re.search(each.pattern, text)), by_xid)
    # An agent that asks for more than the Xid alone does may have seen it recur.
    return KnownFault(
        by_xid.meaning or by_words.meaning,
        max(by_xid.repair, by_words.repair, key=lambda each: (each != "unknown", GRAVITY.index(each))),
    )


def _is_grave(fault: HardwareFault) -> bool:
    return GRAVITY.index(fault.repair) > GRAVITY.index("unknown")
