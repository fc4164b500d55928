"""Reading afresh what concerns one pod or job: its owners, Events, logs and networks, and its controller's log."""

from console.diagnosis.devices.facts.plugins import words
from console.diagnosis.health.crashes import crashed_container, peer_in, signed_line, without_advice
from console.diagnosis.health.log_lines import (
    complaint,
    explanation,
    last_words,
    may_explain,
    mentions,
    message_of,
    shortened,
    without_usage,
)
from console.diagnosis.health.quotes import sign_of
from console.errors import ConsoleError
from console.inquiry.clues import Clue
from console.inquiry.subject import status_of
from console.model.inspections import PodWarning
from console.model.nodes import Event, EventList
from console.model.record import split_reference
from console.model.statuses import ObjectStatus
from console.model.workloads import Pod
from console.profiles import like, watched_kinds
from console.session import Session
from console.sources.crashes import read_crash
from console.sources.live.listing import answer
from console.sources.logs import event_list, events_excerpt, scrubbed, telling_container
from console.sources.wire.meta import Wire
from console.text.names import check_name
from console.text.phrases import age, in_quotes

MOST_OBJECTS, MOST_OWNERS, MOST_EVENTS, MOST_CONTROLLERS = 6, 3, 3, 3
_ROUTINE = (
    "BackOff",
    "Scheduled",
    "Pulled",
    "Created",
    "Started",
    "AddedInterface",
    "SuccessfulCreate",
    "ScalingReplicaSet",
)
_RESOURCE_OF_A_NETWORK = "k8s.v1.cni.cncf.io/resourceName"


class Annotations(Wire, frozen=True):
    annotations: dict[str, str] | None = None


class Network(Wire, frozen=True):
    metadata: Annotations = Annotations()


class FreshLook:
    """Each method returns the clues of one source. What could not be read is noted in `unread`."""

    def __init__(self, session: Session) -> None:
        self._session, self._state, self._lookups = session, session.state, session.lookups
        self.unread: dict[str, str] = {}
        """Why a source could not be read, by the source's name."""

    async def with_owners(self, objects: list[ObjectStatus], pods: list[Pod]) -> list[ObjectStatus]:
        """Returns the objects with those that own them or their pods, and with the queues that they wait in."""
        statuses, known = self._state.statuses, {each.reference: each for each in objects}
        owners = [f"{pod.owner_kind} {pod.namespace}/{pod.workload}" for pod in pods[:1] if pod.owner_kind]
        owners += [each.owner for each in objects[:1]]
        for _ in range(MOST_OWNERS):
            unknown = [each for each in dict.fromkeys(owners) if each and each not in known]
            found = [each for owner in unknown for each in statuses.referred_to[owner] or await self._named(owner)]
            known |= {each.reference: each for each in found}
            owners = [each.owner for each in found]
        nearer = list(filter(None, map(statuses.queue_of, known.values())))
        queues = (*nearer, *filter(None, map(statuses.queue_of, nearer)))
        return list((known | {each.reference: each for each in queues}).values())

    async def events(self, reference: str, since: float) -> list[Clue]:
        session = self._session
        try:
            listed = event_list(reference, session.now(), await self._lookups.events(reference))
        except ConsoleError as error:
            self.unread["Events"] = str(error)
            listed = self._state.get(EventList, reference) or event_list(reference, 0, ())
        else:
            # A pod's Events go in as an excerpt, from which the recorder removes the output of the pod's probes.
            if reference in self._state.statuses.referred_to:
                session.observe(listed)
            elif (
                (pod := self._state.get(Pod, reference.removeprefix("Pod ")))
                and pod.node
                and pod.job
                and not (pod.ready or pod.host)
            ):
                warnings = [
                    PodWarning(each.at, each.reason, each.message, each.repeats)
                    for each in listed.events
                    if each.is_warning and each.at >= since
                ]
                session.observe(events_excerpt(pod, listed.at, warnings))
        events = [each for each in listed.events if each.at >= since and each.reason not in _ROUTINE]
        shown = [each for each in events if each.is_warning][-MOST_EVENTS:] + [
            each for each in events[-1:] if not each.is_warning
        ]
        return [self._of_event(reference, each) for each in shown]

    async def log(self, pod: Pod) -> list[Clue]:
        profiles, container = self._session.profiles, crashed_container(pod)
        try:
            if container:
                lines = await read_crash(self._session, pod)
            else:
                users = pod.job.containers if pod.job and pod.ready else ()
                lines = await self._lookups.log(pod, next(iter(users), "") or telling_container(pod))
        except ConsoleError as error:
            self.unread["log"] = str(error)
            return []
        lines = without_advice(profiles, without_usage(scrubbed(lines)))
        known, line = signed_line(profiles, lines)
        if known is None:
            line = complaint(lines) if pod.ready else explanation(lines) or last_words(lines)
        if not line:
            return []
        quote, peer = shortened(message_of(line)), peer_in(self._state, pod, line)
        remarks = tuple(filter(None, (known.meaning if known else "", peer and f"That line names a pod on {peer}.")))
        return [Clue("Log", f"{pod.name} logs {in_quotes(quote)}.", known.advice if known else "", quote, remarks)]

    async def networks(self, pod: Pod) -> list[Clue]:
        clues = []
        for key in pod.networks[:MOST_OBJECTS]:
            namespace, _, name = key.partition("/")
            try:
                check_name(namespace)
                check_name(name)
                found = await self._lookups.objects(namespace, name, "NetworkAttachmentDefinition")
                annotations = [answer(each.body, Network).metadata.annotations or {} for each in found]
            except ConsoleError as error:
                self.unread["networks"] = str(error)
                continue
            if not found:
                clues.append(
                    Clue(
                        "Network",
                        f"{key} does not exist.",
                        "Create that NetworkAttachmentDefinition, or correct its name.",
                    )
                )
            elif (resource := annotations[0].get(_RESOURCE_OF_A_NETWORK)) and resource not in (pod.requests or ()):
                text = f"{key} needs {resource}, and the pod does not ask for that."
                clues.append(Clue("Network", text, f"Add {resource} to the pod's limits."))
        return clues

    async def controllers(self, objects: list[ObjectStatus], name: str) -> list[Clue]:
        """Returns the last errors that name the job in the logs of the controllers that act on its objects."""
        clues, pods = [], self._controller_pods(objects)[:MOST_CONTROLLERS]
        if not pods:
            self.unread["controller's log"] = "its pod was not found"
        for pod in pods:
            try:
                lines = scrubbed(await self._lookups.log(pod, telling_container(pod)))
            except ConsoleError as error:
                self.unread["controller's log"] = str(error)
                continue
            errors = dict.fromkeys(
                shortened(message_of(line)) for line in lines if may_explain(line) and mentions(line, name)
            )
            advice = (
                f"{pod.workload} raised this error as it handled the job. Remove what the error names, or correct it."
            )
            clues += [
                Clue("Controller", f"{pod.name} logs {in_quotes(each)}.", advice, each) for each in list(errors)[-1:]
            ]
        return clues

    def _controller_pods(self, objects: list[ObjectStatus]) -> list[Pod]:
        kinds = watched_kinds(self._session.profiles)
        queues = {each.queue.partition(" ")[0] for each in objects}
        patterns = [name for each in kinds.values() if each.kind in queues for name in each.controllers]
        patterns = patterns or [
            name for each in objects if each.resource in kinds for name in kinds[each.resource].controllers
        ]
        # The controller of a kind that no profile knows is usually named after the kind's API group.
        groups = set[str]().union(
            *(words(each.resource.partition(".")[2]) for each in objects if each.resource not in kinds)
        )

        def acts(namespace: str, workload: str) -> bool:
            is_a_controller = "controller" in workload or "operator" in workload
            return like(workload, patterns) or (is_a_controller and bool(groups & words(f"{namespace} {workload}")))

        workloads = sorted(each for each in self._state.pods_of.groups() if acts(*each))
        return [pod for each in workloads for pod in self._state.pods_of[each] if pod.has_started]

    async def _named(self, reference: str) -> list[ObjectStatus]:
        kind, namespace, name = split_reference(reference)
        try:
            return [
                status_of(each, self._session.profiles) for each in await self._lookups.objects(namespace, name, kind)
            ]
        except ConsoleError:
            return []

    def _of_event(self, reference: str, event: Event) -> Clue:
        quote, ago = shortened(event.message), age(self._session.now() - event.at)
        sign = sign_of(event.message, self._session.profiles) if event.is_warning else None
        return Clue(
            "Event", f"{reference}, {ago} ago, {event.reason}: {in_quotes(quote)}.", sign.advice if sign else "", quote
        )
