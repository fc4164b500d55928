"""The last word: every failing component that no other finding accounts for becomes a finding of its own."""

from collections.abc import Iterable, Iterator

from console.diagnosis.components import Components, Failing
from console.diagnosis.conclusions import Shortfalls
from console.diagnosis.health.pod_symptom import PodSymptom
from console.model.findings import Device, Finding
from console.model.workloads import Pod
from console.state.cluster import State


def unexplained(state: State, components: Components, known: Iterable[Finding], rows: Shortfalls) -> Iterator[Failing]:
    """Yields the failing components that are neither the cause nor an effect of the `known` findings."""
    if not components.failing:
        return
    named = {title for finding in known for title in (*finding.objects, finding.cause and finding.cause.object)}
    # The replicas of a Deployment fail alike, so a finding about one of them speaks for all.
    pods = (state.get(Pod, title.removeprefix("Pod ")) for title in named if title)
    workloads = {f"{pod.namespace}/{pod.workload}" for pod in pods if pod and not pod.agent}
    for failing in components.failing:
        title = failing.symptom.object
        if title in named or failing.identity in workloads:
            continue
        if reason := _by_its_node(failing, rows.get(failing.node, ())):
            components.excused[title] = reason
        else:
            yield failing


def _by_its_node(failing: Failing, rows: Iterable[Device]) -> str:
    """Says that the component fails because of a fault of its node's devices, or returns "" if it does not."""
    has_run = isinstance(failing.symptom, PodSymptom) and failing.symptom.kind not in ("init", "start", "pull")
    for row in rows:
        depends_on_row = failing.family or not (has_run and row.allocatable)
        if depends_on_row and (row.has_own_fault or row.status == "settling"):
            return f"It depends on {row.resource}: {row.brief}."
    return ""
