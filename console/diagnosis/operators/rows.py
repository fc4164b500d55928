"""The rows of the Operators screen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from console.diagnosis.components import Components
from console.diagnosis.devices.facts.plugins import plugin_of
from console.diagnosis.health.statuses import refusal_of, status_symptom
from console.diagnosis.now import Now
from console.diagnosis.operators.backends import (
    Backend,
    backend,
)
from console.diagnosis.operators.deadlock import being_deleted, kind_and_name, title
from console.diagnosis.operators.webhooks import Gate
from console.model.findings import WORST_FIRST, Component, Finding, Status
from console.model.operators import APIService
from console.model.workloads import DaemonSet, Deployment, Pod
from console.profiles import Profiles, like
from console.state.cluster import State
from console.text.phrases import count

MOST_DELETIONS = 200


class Found(NamedTuple):
    """The operators' findings, keyed by the stuck object or the Service whose row shows each."""

    by_thing: dict[str, Finding]
    by_service: dict[str, Finding]
    weakening: Finding | None
    failing: Sequence[Finding] = ()


def components(
    state: State, profiles: Profiles, now: Now, every_gate: list[Gate], found: Found, near: Components
) -> list[Component]:
    """Returns the rows of the Operators screen, worst first."""
    by_id = {each.id.partition("/")[2]: each for each in reversed(found.failing)}
    rows = [*_controllers(state, profiles, now, near, by_id), *_statuses(state, profiles, near, by_id)]
    rows += [
        _webhook_row(gate, found.weakening if gate.weakened else found.by_service.get(gate.backend.service))
        for gate in every_gate
    ]
    rows += [_api_row(state, api, found.by_service, now) for api in aggregated_apis(state)]
    rows += _deletions(state, found.by_thing)
    return sorted(rows, key=lambda row: WORST_FIRST[row.status])


def aggregated_apis(state: State) -> list[APIService]:
    return [api for _, api in sorted(state.all(APIService).items()) if api.service]


def _controllers(
    state: State, profiles: Profiles, now: Now, near: Components, failing: dict[str, Finding]
) -> Iterator[Component]:
    pods = ((state.get(Pod, name.removeprefix("Pod ")), reason) for name, reason in near.excused.items())
    excuses = {f"{pod.namespace}/{pod.workload}": f". {pod.name}: {reason}" for pod, reason in pods if pod}
    operators = [pattern for profile in profiles for pattern in profile.operators]
    daemonsets = [each for each in state.host_daemonsets[None] if plugin_of(profiles, each)]
    daemonsets += [*state.stack_daemonsets[None], *filter(None, (state.get(DaemonSet, key) for key in failing))]
    deployments = (each for _, each in sorted(state.all(Deployment).items()))
    listed = (each for each in deployments if like(each.name, operators) or each.key in failing)
    controllers: list[DaemonSet | Deployment] = [*{each.key: each for each in daemonsets}.values(), *listed]
    for each in controllers:
        status, detail = _progress(state, each, now)
        finding = failing.get(each.key)
        yield Component(
            kind=type(each).__name__,
            name=each.key,
            status=finding.severity if finding else status if each.desired else "info",
            state=f"{each.ready}/{each.desired} ready",
            detail="being deleted" if each.deleted else detail and detail + excuses.get(each.key, ""),
            finding=finding,
        )


def _statuses(state: State, profiles: Profiles, near: Components, failing: dict[str, Finding]) -> Iterator[Component]:
    for status in (*state.statuses.of_role["operator"], *state.statuses.of_role["machine"]):
        symptom, excuse = status_symptom(status, profiles), near.excused.get(status.reference, "")
        is_silent = not (status.state or status.conditions) or (excuse and not symptom)
        yield Component(
            kind=status.kind,
            name=status.place,
            status="unknown" if is_silent else "healthy" if symptom is None else "settling" if excuse else "warning",
            state=status.state or ("no status" if is_silent else "not ready" if symptom else "ready"),
            detail=f"{excuse} {symptom.quotes[0].text if symptom else ''}".strip(),
            finding=failing.get(status.reference.replace(" ", "/")),
        )


def _progress(state: State, controller: DaemonSet | Deployment, now: Now) -> tuple[Status, str]:
    if controller.updated < controller.desired:
        if refusal := refusal_of(state, (), controller, now):
            return "warning", f"cannot create pods: {refusal.quotes[0].text}"
        return "settling", f"rolling out: {controller.updated} updated"
    unready = controller.desired - controller.ready
    return ("warning", f"{count(unready, 'pod')} not Ready") if unready > 0 else ("healthy", "")


def _endpoints(behind: Backend) -> tuple[str, str]:
    state = "unknown" if behind.ready is None else f"{behind.ready} ready"
    return state, f"Service {behind.service} {behind.problem}".strip() if behind.service else "called by URL"


def _webhook_row(gate: Gate, related: Finding | None) -> Component:
    finding = related if gate.shut or gate.weakened else None
    status: Status = "healthy" if gate.backend.ready else "unknown"
    if gate.backend.down or finding:
        status = finding.severity if finding else "settling" if gate.shut else "info"
    state, detail = _endpoints(gate.backend)
    return Component(
        kind="Webhook",
        name=f"{gate.configuration.name}/{gate.webhook.name}",
        status=status,
        state=state,
        detail=f"{'Fail' if gate.webhook.fails_closed else 'Ignore'}; {detail}",
        finding=finding,
    )


def _api_row(state: State, api: APIService, by_service: dict[str, Finding], now: Now) -> Component:
    finding = by_service.get(api.service) if api.available is False else None
    status: Status = "healthy" if api.available else "unknown" if api.available is None else "settling"
    endpoints, detail = _endpoints(backend(state, api.service, now))
    return Component(
        kind="APIService",
        name=api.name,
        status=finding.severity if finding else status,
        state=endpoints,
        detail=detail if api.available else api.message,
        finding=finding,
    )


def _deletions(state: State, by_thing: dict[str, Finding]) -> Iterator[Component]:
    things = being_deleted(state)
    if more := len(things[MOST_DELETIONS:]):
        yield Component(kind="More", name=count(more, "other deletion"), status="unknown", state="not listed")
    for thing in things[:MOST_DELETIONS]:
        kind, name = kind_and_name(thing)
        finding = by_thing.get(title(thing))
        yield Component(
            kind=kind,
            name=name,
            status=finding.severity if finding else "settling",
            state="stuck" if finding else "deleting",
            detail=", ".join(thing.finalizers),
            finding=finding,
        )
