"""Diagnosing what stands behind the plugins: operators, webhooks, aggregated APIs and deletions."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from console.diagnosis.components import Components
from console.diagnosis.conclusions import Conclusions, Question, Shortfalls
from console.diagnosis.devices.facts.configuration import config_questions
from console.diagnosis.now import Now
from console.diagnosis.operators.backends import (
    START_GRACE,
    Backend,
    backend,
    backend_evidence,
    backend_link,
    first_error,
    without_pods,
)
from console.diagnosis.operators.chain import Chain
from console.diagnosis.operators.deadlock import Deadlocks, title
from console.diagnosis.operators.manual_steps import close_gates, open_gates, open_then_revive, revive, unregister
from console.diagnosis.operators.rows import Found, aggregated_apis, components
from console.diagnosis.operators.unexplained import unexplained
from console.diagnosis.operators.webhooks import Gate, gates, is_sure_to_be_called, pod_blockers
from console.model import codes
from console.model.findings import Account, Evidence, Finding, Link
from console.model.inspections import LogExcerpt
from console.model.operators import APIService
from console.profiles import Profiles
from console.state.cluster import State
from console.text.phrases import count, listing

BLIP = 30


def diagnose_operators(
    state: State, profiles: Profiles, known: Iterable[Finding], rows: Shortfalls, now: Now
) -> Conclusions:
    """`known` are the findings of all the other scopes, and `rows` the device rows that are not in order."""
    every_gate = gates(state, now)
    shut, weakened = [gate for gate in every_gate if gate.shut], [gate for gate in every_gate if gate.weakened]
    dead_apis = [api for api in aggregated_apis(state) if api.available is False]
    dead = {gate.backend.service: gate.backend for gate in shut}
    dead |= {api.service: backend(state, api.service, now) for api in dead_apis}

    found = Found({}, {}, _webhooks_weakened(weakened) if weakened else None)
    # A deadlock accounts for everything that has the same dead Service at its root.
    for deadlock in Deadlocks(state, [*shut, *weakened], dead_apis, now).found:
        _note_deadlock(found, Chain(state, deadlock, _involved(every_gate), now))
    for service, down in dead.items():
        if service not in found.by_service and (finding := _backend_down(state, down, shut, dead_apis, now)):
            _note_backend(found, dead, down, finding)

    findings = list(
        {
            each.id: each for each in (*found.by_thing.values(), *found.by_service.values(), found.weakening) if each
        }.values()
    )
    near = Components(state, profiles, now)
    is_loading = state.sources.any_in("syncing", ("nodes", "pods", "daemonsets", "events"))
    failing = [] if is_loading else list(unexplained(state, near, chain(known, findings), rows))
    own = [each.finding(state, harms=False) for each in failing]
    return Conclusions(
        findings=(*findings, *own),
        questions=(
            *_log_questions(state, dead),
            *config_questions(state, profiles),
            *(question for each in failing for question in each.questions(state)),
        ),
        components=tuple(components(state, profiles, now, every_gate, found._replace(failing=own), near)),
        undecided=not dead.keys() <= found.by_service.keys(),
    )


def _involved(every_gate: list[Gate]) -> list[Gate]:
    return [gate for gate in every_gate if gate.shut or gate.weakened or gate.is_suspect]


def _note_deadlock(found: Found, stuck: Chain) -> None:
    finding = stuck.finding()
    found.by_thing.update(dict.fromkeys(map(title, stuck.things), finding))
    found.by_service.update(dict.fromkeys((each.service for each in stuck.backends), finding))


def _note_backend(found: Found, dead: dict[str, Backend], down: Backend, finding: Finding) -> None:
    """Services that are down for want of the same Deployment share the finding of the first."""
    kin = [name for name, each in dead.items() if down.deployment and each.deployment == down.deployment]
    if first := next((found.by_service[name] for name in kin if name in found.by_service), None):
        account = first.account.with_impact(f"{finding.title}.")
        finding = replace(first, account=account, objects=(*first.objects, *finding.objects))
        found.by_service.update({name: finding for name, each in found.by_service.items() if each is first})
    found.by_service[down.service] = finding


def _backend_down(
    state: State, down: Backend, shut: list[Gate], dead_apis: list[APIService], now: Now
) -> Finding | None:
    hooks = [gate for gate in shut if gate.backend.service == down.service]
    served = [api for api in dead_apis if api.service == down.service and not now.before(api.changed + BLIP)]
    # An operator that is being installed makes its webhooks before its pod is ready.
    new = down.starting and all(now.before(gate.configuration.created + START_GRACE) for gate in hooks)
    if state.sources.any_in("syncing", ("pods",)):
        return None
    if hooks and not new and not _being_replaced(down, now):
        return _webhook_down(state, down, hooks)
    return _apiservice_down(state, down, served) if served else None


def _log_questions(state: State, dead: dict[str, Backend]) -> Iterator[Question]:
    for service, down in dead.items():
        for pod in down.pods[:3]:
            log = state.get(LogExcerpt, pod.key)
            if log is None or log.restarts != pod.all_restarts or not log.current:
                yield Question("log", pod.key, service)


def _being_replaced(down: Backend, now: Now) -> bool:
    return down.starting and any(now.before(pod.created + BLIP) for pod in down.pods)


def _webhook_down(state: State, down: Backend, hooks: list[Gate]) -> Finding:
    rules = [rule for gate in hooks for rule in gate.webhook.rules]
    operations = sorted({operation for rule in rules for operation in rule.operations})
    resources = sorted({resource for rule in rules for resource in rule.resources})
    names = [gate.webhook.name for gate in hooks]
    locked_out = _keep_their_backend_away(state, down, hooks)
    detail = f"{listing(operations, 4)} of {listing(resources)} must pass {listing(names)} (failurePolicy Fail)."
    account = Account(detail, first_error(state, [down]))
    advice = "Bring the backend back."
    if down.deployment:
        account = account.because(Account(f"{without_pods(down)}."))
        advice = advice if down.deployment.desired else f"Scale up Deployment {down.deployment.key}."
    if locked_out:
        account = account.with_impact("The backend's own pod must pass too, so it cannot be created.")
        advice = "Let writes past the webhook, and then bring the backend back."
    return Finding(
        id=f"{codes.WEBHOOK_DOWN}/{down.service}",
        code=codes.WEBHOOK_DOWN,
        severity="critical" if locked_out else "warning",
        title=f"Writes are refused by webhooks whose Service {down.service} {down.problem}",
        account=account,
        advice=f"{advice} If the operator was uninstalled, remove the webhook configuration.",
        objects=(
            *(f"Webhook {name}" for name in names),
            *dict.fromkeys(gate.owner for gate in hooks),
            f"Service {down.service}",
            *(f"Pod {pod.key}" for pod in down.pods),
        ),
        evidence=tuple(backend_evidence(state, [down])),
        chain=(Link(f"Webhook {listing(names)} (Fail)", (backend_link(state, down),)),),
        steps=open_then_revive(state, down, hooks) if locked_out else (revive(state, down), open_gates(hooks)),
        pod=down.pods[0].key if down.pods else "",
    )


def _keep_their_backend_away(state: State, down: Backend, hooks: list[Gate]) -> bool:
    """Whether the dead webhooks would surely refuse a new pod of their own backend."""
    sure = [gate for gate in hooks if is_sure_to_be_called(state, gate.webhook) and not gate.webhook.object_selector]
    return not down.pods and bool(pod_blockers(state, sure, down.service.partition("/")[0], {}))


def _webhooks_weakened(weakened: list[Gate]) -> Finding:
    names = [gate.webhook.name for gate in weakened]
    return Finding(
        id=codes.WEBHOOK_WEAKENED,
        code=codes.WEBHOOK_WEAKENED,
        severity="warning",
        title=f"{count(len(names), 'webhook')} went from failurePolicy Fail to Ignore",
        account=Account(f"Writes pass {listing(names)} unchecked whenever the backend does not answer."),
        advice="Set failurePolicy back to Fail once the backend runs. "
        "If the operator was uninstalled, remove the webhook configuration.",
        since=min(gate.weakened for gate in weakened),
        objects=(*(f"Webhook {name}" for name in names), *dict.fromkeys(gate.owner for gate in weakened)),
        steps=(close_gates(weakened),),
    )


def _apiservice_down(state: State, down: Backend, apis: list[APIService]) -> Finding:
    names = listing([api.name for api in apis])
    return Finding(
        id=f"{codes.APISERVICE_DOWN}/{down.service}",
        code=codes.APISERVICE_DOWN,
        severity="warning",
        title=f"The aggregated APIs {names} are not available"
        if apis[1:]
        else f"The aggregated API {names} is not available",
        account=Account(
            f"{without_pods(down) or apis[0].message.removesuffix('.') or f'Service {down.service} does not answer'}.",
            impact=("Discovery is incomplete, so no namespace can finish deleting.",),
        ),
        advice="Bring the backend back. If the operator was uninstalled, remove the APIService.",
        since=min(api.changed for api in apis),
        objects=(*(f"APIService {api.name}" for api in apis), f"Service {down.service}"),
        evidence=(
            *(Evidence("apiservices", api.changed, api.message) for api in apis),
            *backend_evidence(state, [down]),
        ),
        chain=(Link(f"APIService {names}", (backend_link(state, down),)),) if down.down else (),
        steps=(revive(state, down), *map(unregister, apis)),
    )
