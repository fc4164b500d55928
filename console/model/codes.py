"""The finding codes, and what the rest of the program needs to know about each. docs/findings.md explains them."""

from typing import Literal, NamedTuple, NewType

Code = NewType("Code", str)


class Traits(NamedTuple):
    about: Literal["plugin", "node", "pods", "election", "operator"]
    loses: Literal["nothing", "allocatable", "capacity"] = "nothing"
    """The device count that falls while such a finding is open. The postmortem adds these losses up."""
    starves: bool = True
    """Whether pods that wait for the finding's resources count as its victims."""
    needs_all_pods: bool = True
    """Whether the finding rests on a pod's absence, and so must wait until the list of pods is complete."""
    needs_evidence: bool = True
    """Whether the plugin's log and the kubelet's metrics are fetched for such a finding."""
    compares_nodes: bool = False
    """Whether the finding says what its nodes have in common that the healthy nodes lack."""
    harms_holders: bool = False
    """Whether pods that already hold their devices may fail too."""

    @property
    def has_device_row(self) -> bool:
        return self.about in ("plugin", "node")

    @property
    def on_first_screen(self) -> bool:
        """Whether the first screen shows the finding as a device row or in the line about leaders."""
        return self.has_device_row or self.about == "election"


CODES: dict[str, Traits] = {}


def _code(name: str, traits: Traits) -> Code:
    CODES[name] = traits
    return Code(name)


HARDWARE_FAULT = _code("hardware-fault", Traits("plugin", "allocatable", harms_holders=True))
DRIVER_STACK_DOWN = _code("driver-stack-down", Traits("plugin", "allocatable", compares_nodes=True, harms_holders=True))
PLUGIN_NOT_REGISTERED = _code(
    "plugin-not-registered", Traits("plugin", "allocatable", needs_all_pods=False, compares_nodes=True)
)
PLUGIN_DOWN = _code("plugin-down", Traits("plugin", "allocatable", needs_all_pods=False, compares_nodes=True))
PLUGIN_MISSING = _code("plugin-missing", Traits("plugin", "allocatable"))
DEVICES_UNHEALTHY = _code(
    "devices-unhealthy", Traits("plugin", "allocatable", needs_all_pods=False, harms_holders=True)
)
DEVICES_UNDISCOVERED = _code("devices-undiscovered", Traits("plugin", "capacity", compares_nodes=True))
DEVICES_LOST = _code("devices-lost", Traits("plugin", "capacity", harms_holders=True))
CONFIG_STALE = _code("config-stale", Traits("plugin", starves=False))
RESOURCE_RETIRED = _code("resource-retired", Traits("plugin", needs_evidence=False))
NODE_NOT_READY = _code("node-not-ready", Traits("node", needs_all_pods=False, needs_evidence=False, harms_holders=True))
MAINTENANCE = _code("maintenance", Traits("node", needs_evidence=False))
MAINTENANCE_STUCK = _code("maintenance-stuck", Traits("node", "allocatable", needs_evidence=False))
TEST_FAILED = _code("test-failed", Traits("node", needs_all_pods=False, needs_evidence=False, harms_holders=True))
ADMISSION_FAILURES = _code("admission-failures", Traits("pods", starves=False))
PODS_FAILING = _code("pods-failing", Traits("pods", starves=False, compares_nodes=True))
PODS_WAITING = _code("pods-waiting", Traits("pods", starves=False))
JOB_BLOCKED = _code("job-blocked", Traits("pods", starves=False))
JOBS_CRASHING = _code("jobs-crashing", Traits("pods", starves=False, compares_nodes=True))
COMPONENT_FAILING = _code("component-failing", Traits("operator"))
LEADER_STALE = _code("leader-stale", Traits("election"))
LEADER_FLAPPING = _code("leader-flapping", Traits("election"))
WEBHOOK_DOWN = _code("webhook-down", Traits("operator"))
WEBHOOK_WEAKENED = _code("webhook-weakened", Traits("operator"))
APISERVICE_DOWN = _code("apiservice-down", Traits("operator"))
DELETION_STUCK = _code("deletion-stuck", Traits("operator"))

_UNKNOWN = Traits("operator")


def traits_of(code: str) -> Traits:
    """Returns the traits of a finding code, or neutral traits for an unknown code from a later release's recording."""
    return CODES.get(code, _UNKNOWN)
