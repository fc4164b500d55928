"""Why a working scheduler does not try to place a pod: a gate, a missing claim, or a gang that is not complete."""

from console.diagnosis.workloads.room import Room
from console.model.findings import Wait
from console.model.nodes import ResourceClaim
from console.model.workloads import Pod, Scheduling
from console.state.jobs import Need
from console.text.phrases import count, listing

FIRST_LOOK = 60
"""A scheduler gets this many seconds to look at a new pod."""


def held_back(room: Room, need: Need, pod: Pod) -> Wait | None:
    """Explains a pod that is kept out of the scheduler's queue. `pod` is the oldest of the pods with the need."""
    if (scheduling := need.scheduling) is None:
        return None
    if gates := scheduling.gates:
        text = f"The scheduling gate {listing(gates)} holds the pod, so no scheduler tries to place it yet."
        if any("kueue" in gate for gate in gates):
            return Wait("queued", text, "Look at the job's Workload in Kueue.")
        return Wait("gated", text, "Ask the controller that owns the gate.")
    if any("scheduling gates" in each for each in need.objections):
        text = "The pod's gate has just been lifted, and no scheduler has tried to place it yet."
        return Wait("new", text, status="settling")
    if scheduling.tried:
        return None
    # The scheduler leaves the following pods alone, without a condition or an Event.
    if wait := _without_claim(room, pod, scheduling):
        return wait
    if scheduling.group:
        pods = count(room.state.jobs.waiting.size(need), "pod")
        text = f"The scheduler holds the gang {scheduling.group} back until it is complete. It has {pods} here."
        return Wait("gang", text, "Compare the number of pods with the PodGroup's minCount, and check that it exists.")
    return None


def _without_claim(room: Room, pod: Pod, scheduling: Scheduling) -> Wait | None:
    if not room.state.sources.covers("resourceclaims", pod.namespace) or room.now.before(pod.created + FIRST_LOOK):
        return None
    for name in pod.claims:
        if (claim := room.state.get(ResourceClaim, f"{pod.namespace}/{name}")) is None or claim.deleted:
            text = f"The ResourceClaim {name} {'is being deleted' if claim else 'does not exist'}."
            return Wait("claims", text, "Create the claim again, or correct its name in the pod.")
    if len(pod.claims) < len(scheduling.claims):
        text = f"No ResourceClaim has been made for the pod from {listing(scheduling.claims)}."
        return Wait("claims", text, "Check that the ResourceClaimTemplate exists, and read the pod's Events.")
    return None
