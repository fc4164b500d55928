"""Whatever fails near the devices and is no other finding's cause or effect: a pod, a controller or a status."""

from collections.abc import Iterator
from typing import NamedTuple

from console.diagnosis.conclusions import Question
from console.diagnosis.devices.facts.marks import marks_on
from console.diagnosis.devices.facts.nearby import Nearby, lasting_symptom
from console.diagnosis.devices.facts.operators import Operator, operators_of, through_the_operator
from console.diagnosis.health.log_lines import may_explain
from console.diagnosis.health.pod_symptom import PodSymptom
from console.diagnosis.health.quotes import log_of
from console.diagnosis.health.statuses import refusal_of, status_symptom
from console.diagnosis.health.symptom import Symptom
from console.diagnosis.now import Now
from console.model import codes
from console.model.findings import Finding
from console.model.nodes import Node, SriovNodeState
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet, Deployment, Pod
from console.profiles import NO_PROFILE, Profiles, family_of
from console.state.cluster import State
from console.text.phrases import listing

STATUS_LAG = 120
"""An operator gets this many seconds to bring a status up to date, or to mend what the status complains of."""
MACHINE_LAUNCH = 900


class Failing(NamedTuple):
    """A lasting symptom near the devices."""

    who: str
    """The component's name at the start of a sentence."""
    identity: str
    """The component's key, which all its pods share."""
    symptom: Symptom
    family: Profiles = ()
    """The profiles whose devices depend on the component."""
    node: str = ""
    is_vital: bool = False
    """Whether the component is an operator that can no longer install or repair anything."""
    advice: str = ""

    def finding(self, state: State, *, harms: bool) -> Finding:
        """`harms` says that device work waits for the component."""
        symptom = self.symptom
        advice = f"{symptom.advice(self.advice)} {through_the_operator(state, self.identity)}".strip()
        impact = "Nothing repairs the plugin or its driver meanwhile." if self.is_vital else ""
        return Finding(
            id=f"{codes.COMPONENT_FAILING}/{self.identity}",
            code=codes.COMPONENT_FAILING,
            severity="warning" if harms or self.is_vital else "info",
            title=f"{self.who} {symptom.state}",
            account=symptom.account(self.who).with_impact(impact),
            advice=advice,
            since=symptom.since,
            nodes=(self.node,) if self.node else (),
            objects=(symptom.object,),
            evidence=tuple(symptom.evidence),
            pod=next((pod.key for pod in symptom.pods), ""),
            container=symptom.container_name,
            log_read=any(log_of(state, pod) for pod in symptom.pods),
        )

    def questions(self, state: State) -> Iterator[Question]:
        for pod in self.symptom.pods:
            if (log := log_of(state, pod)) is None or log.restarts != pod.all_restarts:
                yield Question("log", pod.key, self.identity)


class Components:
    """Reads every object near the devices. Each unwell object is either `failing`, or has a reason in `excused`."""

    def __init__(self, state: State, profiles: Profiles, now: Now) -> None:
        self._state, self._profiles, self._now = state, profiles, now
        self._nearby = Nearby(state, profiles)
        self.excused: dict[str, str] = {}
        """Why an unwell object is no fault, by the object's title."""
        operators = operators_of(state, profiles, now)
        self._outages = {each.outage.object: each for each in operators if each.outage}
        self.failing = [*self._pods(), *self._controllers(), *self._operators_statuses(operators), *self._machines()]

    def _excuse(self, title: str, reason: str) -> bool:
        if reason:
            self.excused[title] = reason
        return bool(reason)

    def _pods(self) -> Iterator[Failing]:
        for pod in self._nearby.unwell_pods(self._now):
            symptom = lasting_symptom(self._state, self._profiles, pod, self._now)
            reason = self._excuse_for(symptom) if symptom else "It is starting or ending."
            if not self._excuse(f"Pod {pod.key}", reason) and symptom:
                yield self._failing(pod, symptom, pod.node if pod.agent else "")

    def _excuse_for(self, symptom: PodSymptom) -> str:
        state, pod = self._state, symptom.pod
        if (node := state.get(Node, pod.node)) and symptom.object not in self._outages:
            if node.ready is False:
                return "Its node is NotReady."
            if marks := marks_on(self._profiles, node, state.get(SriovNodeState, node.name)):
                return f"{marks[0].work.actor} is at work on its node."
        replicas = () if pod.agent else state.pods_of.unordered((pod.namespace, pod.workload))
        if symptom.kind == "unready" and any(each.ready for each in replicas):
            return "It stands by for a replica that is Ready."
        return ""

    def _controllers(self) -> Iterator[Failing]:
        controllers: list[DaemonSet | Deployment] = [*self._state.all(DaemonSet).values()]
        controllers += [each for each in self._state.all(Deployment).values() if each.refusal]
        for each in sorted((each for each in controllers if each.ready < each.desired), key=lambda each: each.key):
            is_short = self._state.pods_of.size((each.namespace, each.name)) < each.desired
            is_near = is_short and self._nearby.includes(each.namespace, each.name)
            if is_near and (symptom := refusal_of(self._state, self._profiles, each, self._now)):
                yield self._failing(each, symptom)

    def _failing(self, thing: Pod | DaemonSet | Deployment, symptom: Symptom, node: str = "") -> Failing:
        workload = thing.workload if isinstance(thing, Pod) else thing.name
        identity = f"{thing.namespace}/{workload}"
        if operator := self._outages.get(symptom.object):
            return Failing(operator.name, identity, symptom, (operator.profile,), is_vital=True)
        links = () if isinstance(thing, Deployment) else self._state.links_of(thing)
        family = tuple(
            profile for profile in self._profiles if not set(map(id, links)).isdisjoint(map(id, profile.stack))
        )
        if not links:
            return Failing(workload, identity, symptom, family, node)
        is_parked = links[0].builds and isinstance(symptom, PodSymptom) and symptom.kind == "init"
        advice = "If the node's image has a driver of its own, turn this one off." if is_parked else links[0].advice
        return Failing(links[0].title, identity, symptom, family, node, advice=advice)

    def _operators_statuses(self, operators: list[Operator]) -> Iterator[Failing]:
        for status in self._state.statuses.of_role["operator"]:
            known = (each for each in operators if status in each.objects)
            operator = next(known, None) or Operator(self._state, NO_PROFILE, self._profiles, self._now)
            if not operator.is_at_work:
                self._excuse(status.reference, "Its operator does not run, so its status is out of date.")
            elif symptom := operator.complaint(status):
                # An error is shown at once, and is an alarm only once the operator has had its time to recover.
                lag, is_error = self._lag(status, symptom), may_explain(symptom.quotes[0].text)
                if is_error or not self._excuse(status.reference, lag):
                    identity = status.reference.replace(" ", "/")
                    yield Failing(status.reference, identity, symptom, (operator.profile,), is_vital=not lag)

    def _lag(self, status: ObjectStatus, symptom: Symptom) -> str:
        """Says why an operator's complaint is not a fault of its own, or returns "" if the complaint is."""
        state = self._state
        owned = [each for each in state.all(DaemonSet).values() if each.owner == f"{status.kind} {status.name}"]
        if unready := sorted(each.name for each in owned if min(each.ready, each.updated) < each.desired):
            return f"It waits for {listing(unready)}."
        pods = (pod for each in owned for pod in state.pods_of.unordered((each.namespace, each.name)))
        changed = max([symptom.since, status.created, *(pod.ready_changed for pod in pods)])
        return "Its operator is still at work." if self._now.before(changed + STATUS_LAG) else ""

    def _machines(self) -> Iterator[Failing]:
        for status in self._state.statuses.of_role["machine"]:
            symptom = status_symptom(status, self._profiles)
            is_young = self._now.before(status.created + MACHINE_LAUNCH)
            if symptom and not self._excuse(status.reference, "Its machine is being launched." * is_young):
                family = tuple(each for name in status.requests for each in family_of(self._profiles, name, NO_PROFILE))
                advice = "The autoscaler raised this error as it launched the machine. Check its node class and quota."
                yield Failing(f"A {status.kind}", status.kind, symptom, family, status.node, advice=advice)
