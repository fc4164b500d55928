"""Whether anything answers behind a Service."""

from collections.abc import Iterable
from typing import NamedTuple

from console.diagnosis.health.containers import main_container
from console.diagnosis.health.log_lines import explanation, message_of, shortened
from console.diagnosis.health.pods import health_of
from console.diagnosis.health.quotes import log_of
from console.diagnosis.now import Now
from console.model.findings import Cause, Evidence, Link
from console.model.operators import Service
from console.model.workloads import Deployment, Pod
from console.state.cluster import State
from console.text.phrases import in_quotes

START_GRACE = 60


class Backend(NamedTuple):
    service: str
    ready: int | None
    """The number of the Service's ready endpoints, or None if that cannot be known."""
    problem: str = ""
    pods: tuple[Pod, ...] = ()
    starting: bool = False
    deployment: Deployment | None = None
    """The Deployment that should have pods behind the Service, and has none."""

    @property
    def down(self) -> bool:
        return self.ready == 0


def backend(state: State, service: str, now: Now) -> Backend:
    namespace, sources = service.partition("/")[0], state.sources
    found = state.get(Service, service)
    if not service or (found and found.external):
        return Backend(service, None, "is outside the cluster")
    if found is None and service not in state.endpoints_of:
        known = sources.covers("services", namespace)
        return Backend(service, 0, "does not exist") if known else Backend(service, None, "cannot be seen")
    if not sources.covers("endpointslices", namespace):
        return Backend(service, None, "has endpoints that cannot be seen")
    endpoints = [endpoint for piece in state.endpoints_of[service] for endpoint in piece.endpoints]
    if ready := sum(endpoint.ready for endpoint in endpoints):
        return Backend(service, ready)
    pods = tuple(filter(None, (state.get(Pod, key) for key in sorted({endpoint.pod for endpoint in endpoints}))))
    starting = any(not pod.restarts and now.before(pod.created + START_GRACE) for pod in pods)
    return Backend(service, 0, "has no ready endpoint", pods, starting, None if pods else _deployment_of(state, found))


def _deployment_of(state: State, service: Service | None) -> Deployment | None:
    if service is None or not service.selects:
        return None
    neighbours = (each for each in state.all(Deployment).values() if each.namespace == service.namespace)
    matching = (each for each in neighbours if set(service.selects) <= set(each.labels))
    return min(matching, key=lambda each: each.name, default=None)


def without_pods(dead: Backend) -> str:
    """Says in a phrase why the Deployment behind a Service has no pods, or returns "" if there is none."""
    if (deployment := dead.deployment) is None:
        return ""
    refusal = f": {in_quotes(shortened(deployment.refusal.message))}" if deployment.refusal else ""
    return f"Deployment {deployment.key} {f'has no pods{refusal}' if deployment.desired else 'is scaled to zero'}"


def explaining_line(state: State, pod: Pod) -> str:
    log = log_of(state, pod)
    return explanation(log.previous + log.current) if log else ""


def first_error(state: State, backends: Iterable[Backend]) -> Cause | None:
    lines = ((pod, explaining_line(state, pod)) for dead in backends for pod in dead.pods[:3])
    return next((Cause(f"Pod {pod.key}", shortened(message_of(line))) for pod, line in lines if line), None)


def backend_link(state: State, dead: Backend) -> Link:
    pods = []
    for pod in dead.pods[:3]:
        line = explaining_line(state, pod)
        text = f"Pod {pod.key} is {health_of(pod, main_container(pod)).label} and not ready"
        pods.append(Link(text, (Link(f"log: {line}"),) if line else ()))
    pods += [Link(without_pods(dead))] * bool(dead.deployment)
    return Link(f"Service {dead.service} {dead.problem}", tuple(pods))


def backend_evidence(state: State, backends: list[Backend]) -> Iterable[Evidence]:
    for dead in backends:
        if dead.down:
            yield Evidence("endpointslices", 0, f"Service {dead.service} {dead.problem}.")
        yield from (Evidence("log", 0, line) for pod in dead.pods[:3] if (line := explaining_line(state, pod)))
