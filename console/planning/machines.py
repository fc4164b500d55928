"""What an eviction does to a KubeVirt virtual machine: it migrates, is shut down, or holds up the drain."""

from collections.abc import Iterable

from msgspec.structs import replace

from console.model.statuses import ObjectStatus
from console.planning.facts import Facts
from console.planning.plan import Fate

MACHINES = "virtualmachineinstances.kubevirt.io"
_OWN_STRATEGY, _DEFAULT_STRATEGY = "spec.evictionStrategy", "spec.configuration.evictionStrategy"


def default_strategy(operators: Iterable[ObjectStatus]) -> str:
    """Returns the eviction strategy that the KubeVirt object sets for machines that have none of their own."""
    return next(filter(None, (each.settings.get(_DEFAULT_STRATEGY) for each in operators)), "")


def of_a_machine(fate: Fate, facts: Facts, *, deletes: bool) -> Fate:
    """Returns the fate of a virtual machine's pod, with what becomes of the machine. Other pods keep their fate."""
    pod = fate.pod
    if fate.fate != "evict" or pod.job_key.kind != "VMI" or pod.finished:
        return fate
    machine = facts.machines.get(pod.job_key)
    if deletes:
        return _told(fate, "its VM is shut down")
    if machine is None:
        return _told(fate, "its VM cannot be read, and may migrate, be shut down or hold up the eviction")
    strategy = machine.settings.get(_OWN_STRATEGY) or facts.eviction_strategy
    stuck = next(
        (each for each in machine.conditions if each.type == "LiveMigratable" and each.status == "False"), None
    )
    cannot = f"cannot migrate ({stuck.reason or stuck.message})" if stuck else ""
    if strategy == "External":
        return _told(fate, "its VM stays until an external controller moves it")
    if strategy == "LiveMigrate" and stuck:
        return Fate(pod, "block", f"its VM must migrate, and {cannot}; stop the VM first")
    if strategy.startswith("LiveMigrate"):
        return (
            _told(fate, f"its VM {cannot}, and is shut down")
            if stuck
            else replace(_told(fate, "its VM migrates"), migrates=True)
        )
    return _told(fate, "its VM is shut down, as it has no evictionStrategy that migrates")


def _told(fate: Fate, sentence: str) -> Fate:
    return replace(fate, why=f"{sentence}; {fate.why}" if fate.why else sentence)
