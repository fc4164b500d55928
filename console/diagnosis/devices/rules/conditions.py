"""A node's bad conditions and Warning Events that no profile knows, and that name no known hardware fault."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from console.diagnosis.devices.facts.plugins import words
from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.hardware.reports import EVENT_LIFE, is_known
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.statuses import condition_symptom, own_words
from console.diagnosis.health.symptom import Symptom
from console.model import codes

_DEVICE_WORDS = {"accelerat", "xid", "nvlink", "ecc"}
_CAPITALS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def with_conditions(facts: ResourceFacts, verdict: Verdict) -> Verdict:
    """A condition that speaks of these devices is a finding. Any other symptom of the node is told beside the row."""
    for symptom in _symptoms(facts):
        account = symptom.account("The node")
        is_ours = _is_about_devices(facts, f"{symptom.brief} {symptom.quotes[0].text}")
        if is_ours and symptom.since and not verdict.code:
            verdict = replace(
                verdict.blaming(symptom, account.with_impact(verdict.text)),
                status="warning",
                code=codes.COMPONENT_FAILING,
                identity=f"condition/{symptom.brief}",
                title=f"The condition {symptom.brief} is set",
                brief=symptom.brief,
                advice=symptom.advice(),
                since=symptom.since,
            )
        elif is_ours or symptom.since:
            verdict = replace(verdict.with_note(str(account)), evidence=[*verdict.evidence, *symptom.evidence])
    return verdict


def _symptoms(facts: ResourceFacts) -> Iterator[Symptom]:
    """Yields the conditions, which last and so have a time of beginning, and then the Events, which have none."""
    node = facts.node
    for condition in node.conditions if node.alerts else ():
        if condition.is_bad and not is_known(facts.node_facts.profiles, condition):
            yield condition_symptom(node.name, replace(condition, since=condition.since or node.created), facts.family)
    warnings = (each for each in facts.state.events_about.unordered(f"Node {node.name}") if each.is_warning)
    latest = {each.reason: each for each in sorted(warnings, key=lambda each: (each.at, each.name))}
    for reason, event in latest.items():
        if facts.now.before(event.at + EVENT_LIFE):
            quote = own_words("events", event.at, event.message, facts.family)
            yield Symptom(object=f"Node {node.name}", state=f"had the Event {reason}", brief=reason, quotes=(quote,))


def _is_about_devices(facts: ResourceFacts, text: str) -> bool:
    # By their beginnings, because capitals run together, as in NVIDIAGRIDStatus.
    beginnings = tuple(word for word in words(facts.resource) | _DEVICE_WORDS if len(word) > 2)
    return any(word.startswith(beginnings) for word in words(_CAPITALS.sub(" ", text)))
