"""Which pods are near the devices, whether or not a profile lists them, and when such a pod has failed for long."""

from console.diagnosis.devices.facts.plugins import plugin_of, words
from console.diagnosis.health.pod_symptom import PodSymptom, symptom_of
from console.diagnosis.health.pods import is_steady
from console.diagnosis.now import Now
from console.model.nodes import Node
from console.model.workloads import Pod
from console.profiles import Profiles
from console.state.cluster import State

SETTLING = 120
"""For this many seconds after its node has become Ready, a pod may fail because the node is still coming up."""
SLOW_START = 600
_SHARED_NAMESPACES = ("kube-system", "default")
# Everybody's agents have these words in their names.
_COMMON_WORDS = {"aws", "amazon", "amazonaws", "eks", "gke", "google", "azure", "node", "agent", "manager", "sh", "ds"}


class Nearby:
    """Knows the namespaces of the plugins and their operators, and the words in the names of their vendors' agents."""

    def __init__(self, state: State, profiles: Profiles) -> None:
        self._state = state
        plugins = [each for each in state.host_daemonsets[None] if plugin_of(profiles, each)]
        names = (*(each.name for each in plugins), *state.census.resources, *state.slices_by.groups())
        self._words = set[str]().union(*map(words, names)) - _COMMON_WORDS
        homes = (*plugins, *state.stack_daemonsets[None], *state.operators[None])
        self.namespaces = sorted({each.namespace for each in homes} | {"kube-system"})

    def includes(self, namespace: str, workload: str) -> bool:
        """Whether a workload is the platform's. In a namespace that others use too, that takes a name that fits."""
        if namespace not in self.namespaces:
            return False
        is_own = namespace.endswith(("-system", "-operator")) or not self._words.isdisjoint(words(namespace))
        is_a_driver = "driver" in workload and "csi" not in workload
        fits = is_a_driver or not self._words.isdisjoint(words(workload))
        return fits or (is_own and namespace not in _SHARED_NAMESPACES)

    def has(self, pod: Pod) -> bool:
        is_job = not pod.agent and (pod.uses_devices or pod.owner_kind in ("", "Job"))
        return bool(self._state.links_of(pod)) or (not is_job and self.includes(pod.namespace, pod.workload))

    def unwell_pods(self, now: Now) -> list[Pod]:
        pods = (pod for namespace in self.namespaces for pod in self._state.troubled[namespace])
        return [pod for pod in pods if not (pod.finished or is_steady(pod, now)) and self.has(pod)]


def lasting_symptom(state: State, family: Profiles, pod: Pod, now: Now) -> PodSymptom | None:
    """Returns the symptom of a pod that should run, unless the pod runs, or may still be starting or ending."""
    if is_steady(pod, now):
        return None
    symptom, node = symptom_of(state, family, pod), state.get(Node, pod.node)
    if symptom.lasting or symptom.is_crash_loop:
        return None if node and now.before(node.ready_changed + SETTLING) else symptom
    patience = max([SLOW_START, *(link.patience for link in state.links_of(pod))])
    running_since = max((each.running_since for each in pod.containers), default=0)
    began = max(pod.created, pod.deleted, pod.ready_changed, running_since, node.ready_changed if node else 0)
    return None if now.before(began + patience) else symptom
