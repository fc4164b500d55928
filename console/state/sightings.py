"""Folding one run's findings and actions into what each node has been through."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

from msgspec.structs import replace

from console.model import codes
from console.model.findings import Finding
from console.model.hardware import HardwareFault, Reading
from console.model.nodes import Node
from console.model.observations import ActionStep, FindingChange, Story
from console.model.past import Deed, Run, Sighting
from console.text.phrases import in_quotes


def devices_named(node: Node | None, finding: Finding) -> tuple[str, ...]:
    """Returns the ids of the node's devices that the finding calls faulty."""
    if node is None or finding.witness not in ("", node.name):
        return ()
    faulty = [each.reading for each in finding.physical if each.health in ("faulty", "unhealthy")]
    named: list[Reading | HardwareFault] = [*faulty, *finding.hardware]
    ids = [each.uuid or each.pci for each in named]
    return tuple(dict.fromkeys(filter(None, (*ids, *finding.failed_devices))))


class Sightings:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        """`nodes` must be kept up to date by the caller, so that each sighting gets the machine of its time."""
        self._nodes = nodes
        self._open: dict[str, dict[str, Sighting]] = {}
        """The sightings that have not ended, by the finding's id and then by node."""
        self._ended = defaultdict[str, list[Sighting]](list)
        self._deeds = defaultdict[str, list[Deed]](list)
        self._births: dict[str, float] = {}

    def note(self, at: float, story: Story) -> None:
        match story:
            case FindingChange(change, finding):
                is_on = change != "closed" and finding.alarming and finding.code != codes.PODS_WAITING
                before = self._open.pop(finding.id, {})
                if is_on:
                    now = {node: self._sighting(at, node, finding, before.pop(node, None)) for node in finding.nodes}
                    self._open[finding.id] = now
                for node, sighting in before.items():
                    self._ended[node].append(replace(sighting, until=at, is_over=True))
            case ActionStep(stage="outcome"):
                for node in story.nodes:
                    self._deeds[node].append(deed_of(at, story, node, self._uid(node)))

    def _uid(self, name: str) -> str:
        if node := self._nodes.get(name):
            self._births[node.uid] = node.created
        return node.uid if node else ""

    def _sighting(self, at: float, node: str, finding: Finding, known: Sighting | None) -> Sighting:
        devices = devices_named(self._nodes.get(node), finding)
        if known and not (devices or finding.cause):
            return known
        text = f"{finding.title}{f': {in_quotes(finding.cause.text)}' if finding.cause else ''}"
        if known:
            return replace(known, text=text, devices=devices or known.devices)
        return Sighting(node, self._uid(node), finding.code, text, at, since=finding.since, devices=devices)

    def as_run(self, run: Run, only: str = "") -> Run:
        """Returns `run` with the sightings and the deeds of all nodes, or of the node `only`."""
        lasting = (
            each for by_node in self._open.values() for each in ([by_node.get(only)] if only else by_node.values())
        )
        sightings = [replace(each, until=run.ended) for each in lasting if each]
        sightings += self._ended.get(only, []) if only else chain.from_iterable(self._ended.values())
        deeds = self._deeds.get(only, []) if only else chain.from_iterable(self._deeds.values())
        return replace(run, sightings=tuple(sightings), deeds=tuple(deeds), births=self._births)


def deed_of(at: float, step: ActionStep, node: str, uid: str = "") -> Deed:
    return Deed(node, uid, at, step.id, step.verb, step.actor, step.outcome or "unknown", step.text)
