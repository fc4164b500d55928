"""Webhooks, aggregated APIs, their backends, and things that are being deleted."""

import re

from console.model.operators import (
    APIService,
    CustomResourceDefinition,
    Endpoint,
    EndpointSlice,
    Instance,
    MutatingWebhookConfiguration,
    Namespace,
    Rule,
    Service,
    ValidatingWebhookConfiguration,
    Webhook,
)
from console.sources.wire.meta import (
    ConditionStatus,
    LabelledMeta,
    Labels,
    LabelSelector,
    Named,
    Wire,
    WireObject,
    message,
    seconds,
    shared,
)


class Backend(Wire, frozen=True):
    service: Named | None = None

    @property
    def key(self) -> str:
        return self.service.key if self.service else ""


class WireRule(Wire, frozen=True):
    api_groups: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    scope: str = "*"


class WireWebhook(Wire, frozen=True):
    name: str = ""
    client_config: Backend = Backend()
    failure_policy: str = "Fail"
    match_policy: str = "Equivalent"
    match_conditions: tuple[Wire, ...] = ()
    rules: tuple[WireRule, ...] = ()
    namespace_selector: LabelSelector = LabelSelector()
    object_selector: LabelSelector = LabelSelector()

    def webhook(self) -> Webhook:
        return Webhook(
            name=self.name,
            service=self.client_config.key,
            fails_closed=self.failure_policy == "Fail",
            exact=self.match_policy == "Exact",
            conditional=bool(self.match_conditions),
            rules=tuple(
                Rule(rule.api_groups, rule.api_versions, rule.resources, rule.operations, rule.scope)
                for rule in self.rules
            ),
            namespace_selector=self.namespace_selector.selector(),
            object_selector=self.object_selector.selector(),
        )


class WireWebhooks(WireObject, frozen=True):
    webhooks: tuple[WireWebhook, ...] | None = None

    def fields(self) -> tuple[float, tuple[Webhook, ...]]:
        return seconds(self.metadata.creation_timestamp), tuple(each.webhook() for each in self.webhooks or ())


class WireMutatingWebhooks(WireWebhooks, frozen=True):
    def record(self) -> MutatingWebhookConfiguration:
        return MutatingWebhookConfiguration(*self.fields(), name=self.metadata.name)


class WireValidatingWebhooks(WireWebhooks, frozen=True):
    def record(self) -> ValidatingWebhookConfiguration:
        return ValidatingWebhookConfiguration(*self.fields(), name=self.metadata.name)


class WireAPIService(WireObject, frozen=True):
    spec: Backend = Backend()
    status: ConditionStatus = ConditionStatus()

    def record(self) -> APIService:
        available = self.status.condition("Available")
        return APIService(
            name=self.metadata.name,
            service=self.spec.key,
            available={"True": True, "False": False}.get(available.status),
            changed=seconds(available.last_transition_time),
            message=message(available.message),
        )


class ServiceSpec(Wire, frozen=True):
    type: str = ""
    selector: Labels = None


class WireService(WireObject, frozen=True):
    spec: ServiceSpec = ServiceSpec()

    def record(self) -> Service:
        selects = tuple((self.spec.selector or {}).items())
        return Service(**self.metadata.identity, external=self.spec.type == "ExternalName", selects=selects)


class EndpointConditions(Wire, frozen=True):
    ready: bool | None = None


class WireEndpoint(Wire, frozen=True):
    conditions: EndpointConditions = EndpointConditions()
    target_ref: Named = Named()


class WireEndpointSlice(WireObject, frozen=True):
    metadata: LabelledMeta
    endpoints: tuple[WireEndpoint, ...] | None = None

    def record(self) -> EndpointSlice:
        meta = self.metadata
        return EndpointSlice(
            **meta.identity,
            service=f"{meta.namespace}/{(meta.labels or {}).get('kubernetes.io/service-name', '')}",
            # The API says to take an absent `ready` as true.
            endpoints=tuple(
                Endpoint(each.conditions.ready is not False, each.target_ref.key) for each in self.endpoints or ()
            ),
        )


class WireDeletable(WireObject, frozen=True):
    metadata: LabelledMeta

    def fields(self) -> tuple[dict[str, str], float, tuple[str, ...]]:
        return shared(self.metadata.labels), seconds(self.metadata.deletion_timestamp), self.metadata.finalizers

    def instance(self, resource: str, kind: str, version: str) -> Instance:
        return Instance(*self.fields(), resource, kind, version, **self.metadata.identity)


class WireCustomResourceDefinition(WireDeletable, frozen=True):
    def record(self) -> CustomResourceDefinition:
        return CustomResourceDefinition(*self.fields(), name=self.metadata.name)


class WireNamespace(WireDeletable, frozen=True):
    status: ConditionStatus = ConditionStatus()

    def record(self) -> Namespace:
        troubles = {each.type: each.message for each in self.status.conditions or () if each.status == "True"}
        remaining = re.findall(r"([\w.-]+?)\.? has \d+ resource", troubles.get("NamespaceContentRemaining", ""))
        return Namespace(
            *self.fields(),
            name=self.metadata.name,
            remaining=tuple(remaining),
            troubles=tuple(map(message, troubles.values())),
            discovery_failed="NamespaceDeletionDiscoveryFailure" in troubles,
        )
