"""What the state alone says about a pod beyond its verdict: its claims, its node, and how it differs from others."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from shlex import join
from typing import NamedTuple

from console.diagnosis.devices.facts.plugins import profile_for, words
from console.model.findings import Finding
from console.model.nodes import ResourceClaim
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State
from console.text.address import Address, addressed
from console.text.phrases import listing

MOST_PEERS = 200


class Clue(NamedTuple):
    label: str
    """Where the clue comes from, in one word."""
    text: str
    advice: str = ""
    quote: str = ""
    """The outside words within `text`. A clue whose words the verdict has already quoted is not shown."""
    remarks: tuple[str, ...] = ()
    """Sentences that follow `text`, each unless the verdict has it too."""

    def beside(self, verdict: str) -> "Clue":
        return self._replace(text=" ".join((self.text, *(each for each in self.remarks if each not in verdict))))


def of_claims(state: State, pod: Pod) -> Iterator[Clue]:
    for name in pod.claims if state.sources.covers("resourceclaims", pod.namespace) and not pod.finished else ():
        claim = state.get(ResourceClaim, f"{pod.namespace}/{name}")
        if claim is None:
            yield Clue("Claim", f"The ResourceClaim {name} does not exist.", "Create the claim, or correct its name.")
        elif not claim.devices:
            yield Clue("Claim", f"{name} asks for {listing(claim.wanted) or 'devices'}, and is not allocated.")
        else:
            held = listing([f"{each.device} of {each.driver}" for each in claim.devices])
            is_reserved = pod.key in claim.pods or pod.has_started
            yield Clue("Claim", f"{name} has {held}{'' if is_reserved else ', and is not reserved for the pod'}.")


def of_nodes(findings: Iterable[Finding], pods: Iterable[Pod], told: Finding | None) -> Iterator[Clue]:
    nodes = {pod.node for pod in pods}
    for finding in findings:
        if finding.alarming and finding != told and (shared := nodes.intersection(finding.nodes)):
            yield Clue("Node", f"{finding.summary_on(shared)}.", finding.advice * finding.traits.harms_holders)


def of_differences(state: State, pod: Pod) -> Iterator[Clue]:
    """Compares the pod with the Ready pods of other jobs that use the same devices, and with its own job's pods."""
    if (own := pod.job) is None or not own.containers:
        return
    others = (next(iter(state.jobs.pods.unordered(job))) for job in state.jobs.pods.groups() if job != pod.job_key)
    alike = (each for each in others if each.ready and (each.requests or {}).keys() & (pod.requests or {}).keys())
    working = [each.job for each in islice(alike, MOST_PEERS) if each.job]
    for field, read in (("runtimeClassName", attrgetter("runtime_class")), ("schedulerName", attrgetter("scheduler"))):
        if len(values := set(map(read, working))) == 1 and (usual := values.pop()) != read(own):
            text = f"The pod has {field} {read(own) or 'unset'}. Other jobs that run have {usual or 'none'}."
            yield Clue("Differs", text, f"Try the pod with {field} {usual or 'unset'}.")
    siblings = {each.job.image for each in state.jobs.pods.unordered(pod.job_key) if each.ready and each.job}
    if siblings and own.image not in siblings:
        text = f"The pod has the image {own.image}. The job's pods that run have {listing(sorted(siblings))}."
        yield Clue("Differs", text, "Go back to the image that runs.")


def settling_command(profiles: Profiles, pod: Pod, address: Address) -> str:
    """Returns the command that shows whether a running pod can use its device."""
    resources = list(pod.requests or ())
    # A pool of VFs has any name, which may still say what the VFs are for.
    by_word = (each for each in profiles for name in resources if each.name in words(name.rpartition("/")[2]))
    by_name = (profile_for(profiles, name) for name in resources)
    check = next((each.try_in_pod for each in chain(by_word, by_name) if each.try_in_pod), "ls -l /dev")
    container = ("-c", pod.job.containers[0]) if pod.job and pod.job.containers else ()
    return addressed(f"kubectl {join(['-n', pod.namespace, 'exec', pod.name, *container])} -- {check}", address)
