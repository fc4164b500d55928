"""What operators install around themselves, and what can get stuck when they are removed."""

from console.model.record import Object, Record
from console.model.selectors import Selector


class Rule(Record, frozen=True):
    groups: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    scope: str = "*"


class Webhook(Record, frozen=True):
    name: str
    service: str = ""
    """The key of the Service behind the webhook, or "" for a webhook that is called by URL."""
    fails_closed: bool = True
    exact: bool = False
    """Whether matchPolicy is Exact, so that a request for another version of a resource skips the webhook."""
    conditional: bool = False
    """Whether the webhook has matchConditions. Those are CEL expressions, which the console does not evaluate."""
    rules: tuple[Rule, ...] = ()
    namespace_selector: Selector = ()
    object_selector: Selector = ()


class WebhookConfiguration(Object, frozen=True):
    created: float = 0
    webhooks: tuple[Webhook, ...] = ()

    def key_of(self, webhook: Webhook) -> str:
        return f"{type(self).__name__} {self.name}/{webhook.name}"


class MutatingWebhookConfiguration(WebhookConfiguration, frozen=True, tag="mutating-webhooks"):
    pass


class ValidatingWebhookConfiguration(WebhookConfiguration, frozen=True, tag="validating-webhooks"):
    pass


class APIService(Object, frozen=True, tag="apiservice"):
    service: str = ""
    """The key of the Service behind the API, or "" if the API server serves the API itself."""
    available: bool | None = None
    changed: float = 0
    message: str = ""


class Service(Object, frozen=True, tag="service"):
    external: bool = False
    selects: tuple[tuple[str, str], ...] = ()
    """The labels of the pods that the Service sends to."""


class Endpoint(Record, frozen=True):
    ready: bool
    pod: str = ""


class EndpointSlice(Object, frozen=True, tag="endpoint-slice"):
    service: str = ""
    endpoints: tuple[Endpoint, ...] = ()


class Deletable(Object, frozen=True):
    labels: dict[str, str] = {}
    deleted: float = 0
    finalizers: tuple[str, ...] = ()


class Namespace(Deletable, frozen=True, tag="namespace"):
    remaining: tuple[str, ...] = ()
    """The resources, as 'plural.group', of which the deleted namespace still has objects."""
    troubles: tuple[str, ...] = ()
    """The messages of the namespace's conditions that are True."""
    discovery_failed: bool = False


class CustomResourceDefinition(Deletable, frozen=True, tag="crd"):
    pass


class Instance(Deletable, frozen=True, tag="instance"):
    """An object of any kind, of which only the metadata is read."""

    resource: str = ""
    """The object's resource as 'plural.group', or as 'plural' in the core group."""
    kind: str = ""
    version: str = ""

    @property
    def key(self) -> str:
        return f"{self.resource}/{self.namespace}/{self.name}"

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"
