"""One cause, one finding."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from console.model.findings import Finding
from console.state.cluster import State
from console.text import count

NODES_WITH_EVIDENCE = 3


def merged(parts: Sequence[Finding], state: State) -> Finding:
    """`parts` have the same id, and are in the order of their nodes."""
    first = parts[0]
    if not first.nodes:
        return first
    nodes = tuple(dict.fromkeys(node for part in parts for node in part.nodes))
    resources = tuple(sorted({resource for part in parts for resource in part.resources}))
    starved = [pod for part in parts for pod in part.starved]
    if first.alarming and first.code not in ("admission-failures", "config-stale"):
        starved += [pod.key for resource in resources for pod in state.waiting_for[resource]]
    # The lead should be a node that the remedy would help, if there is one.
    lead = next((part for part in parts if part.action), first)
    single = len(nodes) == 1
    return replace(
        lead,
        summary=f"{first.summary} on {nodes[0] if single else count(len(nodes), 'node')}",
        detail=lead.detail if single else f"{lead.nodes[0]}: {lead.detail}",
        since=min((part.since for part in parts if part.since), default=0),
        nodes=nodes,
        resources=resources,
        objects=tuple(dict.fromkeys(name for part in parts for name in part.objects)),
        starved=tuple(dict.fromkeys(starved)),
        evidence=tuple(
            dict.fromkeys(
                each if single else replace(each, text=f"{part.nodes[0]}: {each.text}")
                for part in takewhile(lambda part: part.nodes[0] in nodes[:NODES_WITH_EVIDENCE], parts)
                for each in part.evidence
            )
        ),
    )
