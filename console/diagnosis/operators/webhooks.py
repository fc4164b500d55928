"""Which admission webhooks a write to an object would have to pass."""

from collections.abc import Mapping
from typing import NamedTuple

from console.diagnosis.now import Now
from console.diagnosis.operators.backends import Backend, backend
from console.model.operators import (
    Instance,
    MutatingWebhookConfiguration,
    Namespace,
    Rule,
    ValidatingWebhookConfiguration,
    Webhook,
    WebhookConfiguration,
)
from console.model.selectors import matches
from console.state.cluster import State


class Gate(NamedTuple):
    """A webhook, where it is configured, and what is behind it."""

    configuration: WebhookConfiguration
    webhook: Webhook
    backend: Backend
    weakened: float = 0
    """When the console saw the webhook's failure policy set to Ignore, or 0."""

    @property
    def shut(self) -> bool:
        return self.webhook.fails_closed and self.backend.down and bool(self.webhook.rules)

    @property
    def is_suspect(self) -> bool:
        return self.webhook.fails_closed and self.backend.ready is None and bool(self.webhook.rules)

    @property
    def owner(self) -> str:
        return f"{type(self.configuration).__name__} {self.configuration.name}"


def configurations(state: State) -> list[WebhookConfiguration]:
    """Returns the webhook configurations in the order in which the API server calls them."""
    mutating, validating = state.all(MutatingWebhookConfiguration), state.all(ValidatingWebhookConfiguration)
    return [*(mutating[name] for name in sorted(mutating)), *(validating[name] for name in sorted(validating))]


def gates(state: State, now: Now) -> list[Gate]:
    return [
        Gate(
            configuration,
            webhook,
            backend(state, webhook.service, now),
            state.seen.weakened.get(configuration.key_of(webhook), 0),
        )
        for configuration in configurations(state)
        for webhook in configuration.webhooks
    ]


def blockers(state: State, shut: list[Gate], instance: Instance, operation: str) -> list[Gate]:
    """All the dead webhooks that would intercept this write. The API server's own error names only the first."""
    return [gate for gate in shut if _intercepts(state, gate.webhook, instance, operation)]


def pod_blockers(state: State, shut: list[Gate], namespace: str, labels: Mapping[str, str]) -> list[Gate]:
    """Returns the dead webhooks that a new pod with these labels would have to pass."""
    pod = Instance(name="", namespace=namespace, labels=dict(labels), resource="pods", version="v1")
    return blockers(state, shut, pod, "CREATE")


def is_sure_to_be_called(state: State, webhook: Webhook) -> bool:
    """Whether a matching write surely reaches the webhook: no CEL condition or unread namespace could exempt it."""
    return not webhook.conditional and (state.sources.covers("namespaces") or not webhook.namespace_selector)


def _intercepts(state: State, webhook: Webhook, instance: Instance, operation: str) -> bool:
    if not any(_covers(rule, webhook, instance, operation) for rule in webhook.rules):
        return False
    if instance.namespace and webhook.namespace_selector:
        namespace = state.get(Namespace, instance.namespace)
        labels = {"kubernetes.io/metadata.name": instance.namespace, **(namespace.labels if namespace else {})}
        if not matches(webhook.namespace_selector, labels):
            return False
    return matches(webhook.object_selector, instance.labels)


def _covers(rule: Rule, webhook: Webhook, instance: Instance, operation: str) -> bool:
    plural, _, group = instance.resource.partition(".")
    return (
        _allows(rule.operations, operation)
        and _allows(rule.groups, group)
        and (_allows(rule.resources, plural) or "*/*" in rule.resources or f"{plural}/*" in rule.resources)
        and (not webhook.exact or _allows(rule.versions, instance.version))
        and rule.scope in ("*", "Namespaced" if instance.namespace else "Cluster")
    )


def _allows(patterns: tuple[str, ...], value: str) -> bool:
    return "*" in patterns or value in patterns
