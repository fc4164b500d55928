"""The operator that installs a plugin, and whether it is able to: its pods, its replicas and its custom resource."""

from dataclasses import replace
from functools import cached_property

from console.diagnosis.devices.facts.nearby import lasting_symptom
from console.diagnosis.health.pods import is_steady
from console.diagnosis.health.statuses import refusal_of, status_symptom
from console.diagnosis.health.symptom import Symptom
from console.diagnosis.now import Now
from console.model.statuses import ObjectStatus
from console.model.workloads import DaemonSet
from console.profiles import Profile, Profiles, like
from console.state.cluster import State
from console.text.phrases import listing


class Operator:
    def __init__(self, state: State, profile: Profile, family: Profiles, now: Now) -> None:
        self._state, self.profile, self._family, self._now = state, profile, family, now
        patterns = profile.operator_deployments
        self._kinds = [each for each in profile.kind if each.role == "operator"]
        self._deployments = [each for each in state.operators[None] if like(each.name, patterns) and not each.deleted]
        pods = (pod for pod in state.operator_pods[None] if like(pod.workload, patterns))
        self.pods = [pod for pod in pods if not (pod.finished or pod.deleted)]
        resources = {each.resource for each in self._kinds}
        self.objects = [each for each in state.statuses.of_role["operator"] if each.resource in resources]

    @property
    def is_installed(self) -> bool:
        return bool(self._deployments or self.pods or self.objects)

    @property
    def name(self) -> str:
        """The operator's name at the start of a sentence."""
        names = [*(each.name for each in self._deployments), *(pod.workload for pod in self.pods)]
        return f"The operator {names[0]}" if names else "The operator"

    @property
    def is_at_work(self) -> bool:
        """Whether a replica runs, or none can be seen. Only then is the status of its custom resources current."""
        return any(is_steady(pod, self._now) for pod in self.pods) or not (self._deployments or self.pods)

    @cached_property
    def outage(self) -> Symptom | None:
        """Why no replica of the operator runs, although it should have some."""
        if self.is_at_work:
            return None
        failures = (lasting_symptom(self._state, self._family, pod, self._now) for pod in self.pods)
        refusals = (refusal_of(self._state, self._family, each, self._now) for each in self._deployments)
        return next(filter(None, (*failures, *refusals)), None)

    def complaint(self, status: ObjectStatus) -> Symptom | None:
        """Returns the error that the operator has written into one of its custom resources."""
        symptom = status_symptom(status, self._family) if self.is_at_work else None
        step = f"The operator raised this error as it applied {status.reference}. Correct that, or what it refers to."
        return symptom and replace(symptom, step=step)

    def fault(self) -> tuple[str, Symptom] | None:
        """Returns who is failing, and how: the operator itself, or else one of its custom resources."""
        if self.outage:
            return self.name, self.outage
        complaints = ((each.reference, self.complaint(each)) for each in self.objects)
        return next(((who, symptom) for who, symptom in complaints if symptom), None)

    def idleness(self) -> tuple[str, Symptom] | None:
        """Returns why a sound operator installs nothing. Somebody may want that, until devices are missed."""
        if self._deployments and not any(each.desired for each in self._deployments):
            title = f"Deployment {self._deployments[0].key}"
            step = f"Scale up {title}. The operator then makes what is missing."
            return self.name, Symptom(object=title, state="is scaled to zero", brief="has no replica", step=step)
        required = [each for each in self._kinds if each.required]
        served = [each.kind for each in required if self._state.sources.covers(each.resource)]
        owners = (each.owner.partition(" ")[0] for each in self._state.all(DaemonSet).values())
        if served and {*owners, *(each.kind for each in self.objects)}.isdisjoint(served):
            step = f"Create the {served[0]} again, as the operator's chart does. The operator then installs the plugin."
            return self.name, Symptom(object=served[0], state=f"has no {served[0]}", brief=f"no {served[0]}", step=step)
        return None

    @property
    def where_to_look(self) -> str:
        """The step for a plugin that a sound operator has not installed."""
        configuration = listing([each.reference for each in self.objects]) or "its custom resource"
        return (
            f"{self.name} installs the plugin. Check that {configuration} enables it here, and read the operator's log."
        )


def operators_of(state: State, family: Profiles, now: Now) -> list[Operator]:
    """Returns the installed operators of the profiles that apply to a resource."""
    found = (Operator(state, profile, family, now) for profile in family if profile.operator_deployments)
    return [each for each in found if each.is_installed]


def through_the_operator(state: State, key: str) -> str:
    """Says where to change a DaemonSet, given by its key, if an operator owns that DaemonSet. Otherwise returns ""."""
    daemonset = state.get(DaemonSet, key)
    owner = daemonset.owner if daemonset else ""
    return f"Make any change to the pod in {owner}: the operator undoes edits of the DaemonSet." if owner else ""
