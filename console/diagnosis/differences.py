"""What the nodes of a finding have in common, and the nodes on which the same resource works do not have."""

from collections.abc import Iterator, Sequence

from console.model.findings import Finding
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State
from console.state.traits import Trait, traits
from console.text.phrases import count, listing

MOST_DIFFERENCES = 2


def differences(state: State, profiles: Profiles, parts: Sequence[Finding]) -> str:
    """Says in a sentence how the finding's nodes differ from working nodes, or returns "" if they do not."""
    names = {node for part in parts for node in part.nodes}
    broken = [node for name in sorted(names) if (node := state.get(Node, name))]
    resources = {resource for part in parts for resource in part.resources}
    found = []
    for title, trait in _traits(state, profiles, parts[0]):
        value = trait(broken[0]) if broken else ""
        working = _among_working(state, trait, value, names, resources) if value else set()
        if working and value not in working and all(trait(node) == value for node in broken):
            found.append(f"{title} {value} (working nodes: {listing(sorted(working), 2)})")
    if not found:
        return ""
    who = "This node has" if len(broken) == 1 else f"All {count(len(broken), 'node')} have"
    return f"{who} {listing(found[:MOST_DIFFERENCES])}."


def _among_working(state: State, trait: Trait, value: str, broken: set[str], resources: set[str]) -> set[str]:
    """Returns the trait's values on the working nodes. The search stops early if a working node has `value` too."""
    values = set[str]()
    for node in state.all(Node).values():
        other = "" if node.name in broken else trait(node)
        if other and other not in values and _works(state, node, resources):
            values.add(other)
            if other == value:
                break
    return values


def _traits(state: State, profiles: Profiles, finding: Finding) -> Iterator[tuple[str, Trait]]:
    yield "kernel", lambda node: node.kernel
    yield "OS image", lambda node: node.os_image
    if pod := state.get(Pod, finding.pod):
        yield "the image", _image_of(state, pod)
    yield "runtime", lambda node: node.runtime
    yield "the pool", traits(profiles)["pool"]


def _image_of(state: State, like: Pod) -> Trait:
    def image(node: Node) -> str:
        kin = (pod for pod in state.agents_on.unordered(node.name) if pod.workload == like.workload)
        return max((pod.agent.image.rpartition("/")[2] for pod in kin if pod.agent), default="")

    return image


def _works(state: State, node: Node, resources: set[str]) -> bool:
    offers = any(node.allocatable.get(resource) for resource in resources)
    publishes = any(piece.devices and piece.driver in resources for piece in state.slices_at.unordered(node.name))
    return node.ready is not False and (offers or publishes)
