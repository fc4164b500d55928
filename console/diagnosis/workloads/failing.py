"""Pods that have their node and their devices, and cannot start or end. Is it the node, or the job?"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from console.diagnosis.conclusions import Question, Shortfalls
from console.diagnosis.health.containers import failing_container
from console.diagnosis.health.jobs import unwell_pods
from console.diagnosis.health.log_lines import shortened
from console.diagnosis.health.origins import step_for
from console.diagnosis.health.pod_symptom import symptom_kind, symptom_of
from console.diagnosis.health.quotes import Quote, log_of, sign_of
from console.diagnosis.now import Now
from console.diagnosis.workloads.blame import Blame, Spread
from console.diagnosis.workloads.impact import workloads_of
from console.model import codes
from console.model.findings import Account, Cause, Evidence, Finding, Remedy
from console.model.nodes import Node
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.profiles import LogSign, Profiles
from console.state.cluster import State
from console.text.phrases import count, listing

TIME_TO_START, TIME_TO_END = 90, 300
SILENT_END = 1800
"""How long a pod may stay Terminating with no error to say why."""
RECENT = 600
"""For how many seconds a Failed pod still counts as evidence about its node."""
READ_AGAIN = 120
SUSPECTS = 9
MANY_TIMES = 5
WORDS_OF_A_LONG_ERROR = 12

_OF_THE_JOB = re.compile(
    r"\w*Volume\.|Multi-Attach|Unable to attach or mount|(?:Failed to \w+|Back-off pulling|Container) image"
    r"|Error: \w*Image|\d+/\d+ nodes are available|\w+ probe "
)
"""Matches the Events of a pod that waits for its own volumes or image, which have nothing to do with its devices."""
_OF_THE_DEFINITION = ("CreateContainerConfigError", "PostStartHookError")
_THE_PODS_OWN = re.compile(
    r"exec: |exec format error|unsatisfied condition|no command specified|OOM-killed|chdir to cwd"
    r"|executable file|volume-subpaths|no users found|unable to find (?:user|group)"
)
_ITS_OWN_NETWORK = "find a network-attachment-definition"
_VARIES = re.compile(r'"[^"]*"|\[[^\]]*\]|\S*\d\S*|\S+-[b-z]{5}\b\S*|(?<=\bpod )\S+')
_EXPLAINED_BY = (
    codes.DRIVER_STACK_DOWN,
    codes.NODE_NOT_READY,
    codes.PLUGIN_DOWN,
    codes.PLUGIN_NOT_REGISTERED,
    codes.TEST_FAILED,
)
_FIRST_STEP: dict[Remedy | None, str] = {
    "cordon": "Cordon the node, so that no more pods are sent there. ",
    "test": "Test the node's devices, to tell whether the node is at fault. ",
}


class Trouble(NamedTuple):
    verb: str
    """What the pod cannot do: "start" or "end"."""
    error: str
    source: str = "pods"
    is_the_pods_own: bool = False
    is_quote: bool = True
    """Whether `error` quotes the cluster. Otherwise the words are the console's."""

    @classmethod
    def of(cls, verb: str, message: str, source: str, *, is_own: bool = False) -> "Trouble":
        # A sandbox runs nothing of the pod's, so a program that is missing there is the node's runtime.
        is_own |= _ITS_OWN_NETWORK in message or ("sandbox" not in message and bool(_THE_PODS_OWN.search(message)))
        return cls(verb, shortened(message), source, is_own)

    @property
    def kind(self) -> str:
        """A key that is equal for errors that differ only in names and numbers."""
        # A shortened error is cut where the lengths of its names decide.
        words = re.findall(r"[a-z]+", _VARIES.sub("", self.error.rpartition("…")[2]).lower())
        whole = words[-WORDS_OF_A_LONG_ERROR:] if "…" in self.error else words
        return "-".join((self.verb, *words[-6:], f"{crc32(' '.join(whole).encode()):08x}"))


def own_trouble(state: State, pod: Pod) -> Trouble | None:
    """The error that keeps a pod from starting or ending, from its status or from its Events if those were read."""
    if symptom_kind(pod, failing_container(pod)) not in ("start", "end"):
        return None
    symptom = symptom_of(state, (), pod)
    if (quote := symptom.quote) is None:
        return None
    if quote.source != "events":
        is_misconfigured = symptom.container is not None and symptom.container.waiting in _OF_THE_DEFINITION
        return Trouble.of("start", quote.text, quote.source, is_own=is_misconfigured)
    assert symptom.log
    alike = [each for each in symptom.log.warnings if each.at == quote.at and not _OF_THE_JOB.match(each.message)]
    if not alike or pod.deleted:
        return Trouble.of("end", quote.text, "events") if alike and quote.at >= pod.created else None
    # An Event that is no longer repeated was a hiccup. After many repeats, the kubelet sends the Event only rarely.
    repeats = sum(each.repeats for each in symptom.log.warnings if each.reason == alike[0].reason)
    is_current = quote.at > symptom.log.at - (RECENT if repeats >= MANY_TIMES else READ_AGAIN)
    return Trouble.of("start", quote.text, "events") if is_current and _is_being_created(pod) else None


def _is_being_created(pod: Pod) -> bool:
    first = pod.held_by or next(iter(pod.containers), None)
    return pod.phase == "Pending" and (first is None or first.waiting in ("ContainerCreating", "PodInitializing"))


class Failures:
    def __init__(self, state: State, profiles: Profiles, faults: Shortfalls, now: Now) -> None:
        self._state, self._now = state, now
        late = [pod for pod in unwell_pods(state) if self._is_late(pod) and self._is_news(pod, faults)]
        self._attaching = [
            pod
            for pod in state.attaching[None]
            if not pod.deleted and self._is_late(pod) and self._is_news(pod, faults)
        ]
        self._own = {pod.key: own_trouble(state, pod) for pod in (*late, *self._attaching)}
        self._signs = {each: sign_of(each.error, profiles) for each in set(self._own.values()) if each}
        # A pod that asks for no device is ours only once its error is known to be about VFs.
        about_vfs = {sign for profile in profiles if profile.serves_vfs for sign in profile.log}
        late += [pod for pod in self._attaching if (own := self._own[pod.key]) and self._signs[own] in about_vfs]
        self._pods = [pod for pod in late if not self._is_passing(pod)]

    def _is_late(self, pod: Pod) -> bool:
        if pod.finished:
            return self._now.before(pod.failed_at + RECENT)
        return not self._now.before(
            pod.deleted + TIME_TO_END if pod.deleted else (pod.placed or pod.created) + TIME_TO_START
        )

    def _is_news(self, pod: Pod, faults: Shortfalls) -> bool:
        """Whether the pod's failure is not merely an effect of a finding that its node already has."""
        node = self._state.get(Node, pod.node)
        if node is None or node.ready is False:
            return False
        # The row of a resource with nothing allocatable says whether that is a fault, or a driver that is starting.
        if not (pod.deleted or pod.has_claims) and any(node.allocatable.get(name) == 0 for name in pod.requests or ()):
            return False
        rows = (
            row for row in faults.get(pod.node, ()) if row.resource in (pod.requests or ()) or "/" not in row.resource
        )
        is_explained = any(row.has_own_fault and row.finding and row.finding.code in _EXPLAINED_BY for row in rows)
        return bool(pod.deleted) or not is_explained

    def _is_passing(self, pod: Pod) -> bool:
        """Whether the error can be ignored: it is normal at start-up, or another pod has started on the node since."""
        trouble = self._own[pod.key]
        if trouble is None or (sign := self._signs[trouble]) is None:
            return False
        if not pod.finished:
            return self._now.before((pod.placed or pod.created) + sign.patience)
        neighbours = (each for each in self._state.pods_on.unordered(pod.node) if each.requests and each.ready)
        starts = (container.running_since for each in neighbours for container in each.containers)
        return sign.at_fault == "node" and not sign.restart_loses_all and any(at > pod.failed_at for at in starts)

    def questions(self) -> Iterator[Question]:
        """Asks for the Events of a few stuck pods of different jobs, on the nodes with the most stuck pods."""
        by_node = defaultdict[str, list[Pod]](list)
        for pod in (pod for pod in self._pods if pod.deleted or _is_being_created(pod)):
            by_node[pod.node].append(pod)
        suspects = [pod for pods in sorted(by_node.values(), key=len, reverse=True) for pod in _one_a_job(pods)[:2]]
        suspects += [pod for pod in _one_a_job(self._attaching) if _is_being_created(pod) and pod not in suspects]
        for rank, pod in enumerate(suspects[:SUSPECTS]):
            log = log_of(self._state, pod)
            if log is None or not self._now.before(log.at + READ_AGAIN):
                yield Question("events", pod.key, f"{codes.PODS_FAILING}/{rank // 3}")

    def findings(self) -> list[Finding]:
        return [finding for finding, _ in self._found]

    def blames(self) -> dict[str, dict[str, Finding]]:
        """For each node that is at fault, its share of the findings, by resource or DRA driver."""
        blames = defaultdict[str, dict[str, Finding]](dict)
        for finding, pod, witness in self._on_nodes_at_fault():
            for resource in {*(pod.requests or ()), *self._drivers_of(pod)} - blames[pod.node].keys():
                blames[pod.node][resource] = _share_of(finding, pod, resource, *witness)
        return dict(blames)

    def _on_nodes_at_fault(self) -> Iterator[tuple[Finding, Pod, tuple[Pod, Trouble]]]:
        """Yields each failing pod on a blamed node, with its finding and with the pod and error to quote for it."""
        for finding, group in self._found:
            at_fault = set(finding.nodes if finding.action == "cordon" else ())
            for pod, trouble in group:
                if pod.node in at_fault:
                    yield finding, pod, (pod, trouble) if self._own[pod.key] else group[0]

    @cached_property
    def _found(self) -> list[tuple[Finding, list[tuple[Pod, Trouble]]]]:
        return [(self._finding([pod for pod, _ in group], group[0][1]), group) for group in self._by_error()]

    def _by_error(self) -> list[list[tuple[Pod, Trouble]]]:
        # A pod whose Events are unread most likely shares the error of a neighbour, or of its own job.
        told: dict[str | JobKey, Trouble] = {}
        for pod in self._pods:
            if (trouble := self._own[pod.key]) and trouble.source == "events" and trouble.verb == "start":
                told.setdefault(pod.node, trouble)
                told.setdefault(pod.job_key, trouble)
        groups = defaultdict[str, list[tuple[Pod, Trouble]]](list)
        for pod in sorted(self._pods, key=lambda pod: self._own[pod.key] is None):
            trouble = self._own[pod.key] or (self._unreleased(pod) or self._unstopped(pod) if pod.deleted else None)
            if trouble is None and _is_being_created(pod) and not (pod.deleted or log_of(self._state, pod)):
                trouble = told.get(pod.node) or told.get(pod.job_key)
            if trouble:
                groups[trouble.kind].append((pod, trouble))
        return list(groups.values())

    def _drivers_of(self, pod: Pod) -> set[str]:
        claims = (claim for claim in self._state.claims_at[pod.node] if pod.key in self._state.holders_of(claim))
        return {device.driver for claim in claims for device in claim.devices}

    def _unreleased(self, pod: Pod) -> Trouble | None:
        """Returns a trouble if the Terminating pod's DRA driver is gone. The kubelet then waits without any Event."""
        gone = sorted(self._drivers_of(pod) - {piece.driver for piece in self._state.slices_at[pod.node]})
        text = f"The DRA driver {listing(gone)} must release the pod's device, but is not running"
        return Trouble("end", text, "resourceclaims", is_quote=False) if gone else None

    def _unstopped(self, pod: Pod) -> Trouble | None:
        """Returns a trouble if the pod's container still runs long after its grace period has ended."""
        if not any(each.running_since for each in pod.containers) or self._now.before(pod.deleted + SILENT_END):
            return None
        return Trouble("end", "its grace period is long over, and its container still runs", is_quote=False)

    def _finding(self, pods: list[Pod], trouble: Trouble) -> Finding:
        resources = sorted({name for pod in pods for name in pod.requests or ()})
        sign, first = self._signs.get(trouble), pods[0]
        blame = self._blame(pods, trouble, sign, resources)
        is_quote, verb = trouble.is_quote, "terminate" if trouble.verb == "end" else trouble.verb
        lead = f"{first.key} cannot {verb}"
        if is_quote:
            account = Account(cause=Quote(trouble.source, 0, trouble.error, sign).cause(f"Pod {first.key}", lead))
        else:
            account = Account(f"{lead}: {trouble.error}.")
        advice = (sign.advice if sign else "") or blame.advice or step_for(trouble.error)
        what = "devices" if first.uses_devices else "an SR-IOV network"
        return Finding(
            id=f"{codes.PODS_FAILING}/{trouble.kind}",
            code=codes.PODS_FAILING,
            severity=blame.severity,
            title=f"{count(len(pods), 'pod')} with {what} cannot {verb}",
            account=account.with_impact(blame.text),
            advice=_FIRST_STEP.get(blame.action, "") + advice,
            action=blame.action,
            since=min(pod.deleted or pod.placed or pod.created for pod in pods),
            nodes=tuple(blame.nodes),
            resources=tuple(resources),
            objects=tuple(f"Pod {pod.key}" for pod in pods),
            evidence=(Evidence(trouble.source, 0, f"{first.key} on {first.node}: {trouble.error}"),),
            pod=first.key,
            workloads=workloads_of(self._state, pods),
        )

    def _blame(self, pods: list[Pod], trouble: Trouble, sign: LogSign | None, resources: list[str]) -> Blame:
        nodes = sorted({pod.node for pod in pods})
        if trouble.verb == "end":
            advice = "Get the node's runtime or DRA driver working again. A process hung on a GPU needs a reboot."
            return Blame("warning", "The pod keeps its devices until then.", advice, nodes)
        # One whose error is only presumed is no witness against its node.
        witnesses = [(pod, own.error) for pod in pods if (own := self._own[pod.key])]
        spread = Spread(self._state, pods, witnesses, self._across_the_fleet(nodes, resources))
        if sign and sign.at_fault:
            return spread.as_the_error_says(sign.at_fault)
        return spread.of_the_pods_own_error() if trouble.is_the_pods_own else spread.by_who_fails_where()

    def _across_the_fleet(self, nodes: list[str], resources: list[str]) -> int:
        """Returns the number of affected nodes if that is most of the fleet, or else 0. Unread stuck pods count too."""
        unread = (pod for pod in self._pods if _is_being_created(pod) and not log_of(self._state, pod))
        affected = len({*nodes, *(pod.node for pod in unread)})
        fleet = max((self._state.listing.size(name) for name in resources), default=0)
        return affected if affected > max(2, fleet / 2) else 0


def _share_of(finding: Finding, pod: Pod, resource: str, witness: Pod, trouble: Trouble) -> Finding:
    """The finding as one node's row shows it. Counts are left out, so failures elsewhere do not dirty the row."""
    return Finding(
        id=finding.id,
        code=finding.code,
        severity=finding.severity,
        title="Pods with devices cannot start",
        account=Account(cause=Cause(f"Pod {witness.key}", trouble.error, f"{witness.key} fails with")),
        advice=finding.advice,
        action=finding.action,
        since=pod.placed or pod.created,
        nodes=(pod.node,),
        resources=(resource,),
        evidence=(Evidence(trouble.source, 0, f"{witness.key} on {witness.node}: {trouble.error}"),),
    )


def _one_a_job(pods: list[Pod]) -> list[Pod]:
    return list({pod.job_key: pod for pod in reversed(pods)}.values())
