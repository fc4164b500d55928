"""How a job stands, by the standing of its pods."""

from collections import Counter
from dataclasses import dataclass, field

from console.diagnosis.health.pods import Standing, health_of
from console.model.nodes import ResourceClaim
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.state.cluster import State

SAMPLES = 5


@dataclass(slots=True)
class Tally:
    pods: Counter[Standing] = field(default_factory=Counter)
    devices: Counter[str] = field(default_factory=Counter)
    """The devices that the job's unfinished pods hold or want, by resource."""
    claims: set[str] = field(default_factory=set)
    unnamed_claims: int = 0
    nodes: Counter[str] = field(default_factory=Counter)
    unfinished: int = 0
    samples: list[Pod] = field(default_factory=list)
    """A few pods of each standing other than "running" and "done". A job's pods are alike, so these speak for all."""


def tally_of(state: State, job: JobKey) -> Tally:
    return state.jobs.pods.summary(job, _tally)


def devices_of(state: State, job: JobKey) -> int:
    """Counts the devices that a job holds or wants. A claim that cannot be read counts as one device."""
    tally = tally_of(state, job)
    if not tally.unfinished:
        return max((state.count_devices(each.requests) for each in state.statuses.of_job.unordered(job)), default=0)
    claims = (state.get(ResourceClaim, key) for key in tally.claims)
    claimed = sum(len(claim.devices) or sum(claim.wanted.values()) if claim else 1 for claim in claims)
    return state.count_devices(tally.devices) + claimed + tally.unnamed_claims


def unwell_pods(state: State) -> list[Pod]:
    """The device pods that are starting, failing or ending on a node. Pods that the kubelet refused are left out."""
    return [pod for pod in state.jobs.unready[None] if not pod.refused and health_of(pod).standing != "running"]


def _tally(pods: list[Pod]) -> Tally:
    tally = Tally()
    for pod in pods:
        tally.pods[standing := health_of(pod).standing] += 1
        if standing not in ("running", "done") and tally.pods[standing] <= SAMPLES:
            tally.samples.append(pod)
        if not pod.finished:
            tally.unfinished += 1
            tally.devices.update(pod.requests or {})
            tally.claims.update(() if pod.requests else pod.claim_keys)
            tally.unnamed_claims += not (pod.requests or pod.claims)
            if pod.node:
                tally.nodes[pod.node] += 1
    return tally
