"""What a drain does to each virtual machine."""

import pytest

from console.model.nodes import Node
from console.planning.drain import plan_drain
from console.planning.facts import Facts, Resident
from console.planning.plan import DrainOptions, Request
from tests.jobs import condition, launcher, machine
from tests.world import NOW, record_of


@pytest.mark.parametrize(
    ("own", "default", "can_migrate", "deletes", "fate", "says"),
    [
        ("LiveMigrate", "", True, False, "evict", "migrates"),
        (None, "LiveMigrate", True, False, "evict", "migrates"),
        ("LiveMigrate", "", False, False, "block", "HostDeviceNotLiveMigratable"),
        ("LiveMigrateIfPossible", "", False, False, "evict", "is shut down"),
        ("None", "LiveMigrate", True, False, "evict", "is shut down"),
        ("External", "", True, False, "evict", "external controller"),
        ("LiveMigrate", "", False, True, "evict", "is shut down"),
    ],
)
def test_a_machine_migrates_is_shut_down_or_blocks(own, default, can_migrate, deletes, fate, says):
    migratable = condition("LiveMigratable", can_migrate, reason="" if can_migrate else "HostDeviceNotLiveMigratable")
    status = record_of(machine("db", "virt-1", "Running", migratable, strategy=own))
    facts = Facts(
        at=NOW,
        kubectl=("kubectl",),
        node=Node(name="virt-1"),
        residents=(Resident(record_of(launcher("db", "virt-1"))),),
        machines={status.job_key: status},
        eviction_strategy=default,
    )
    task = plan_drain(Request("drain", ("virt-1",), drain=DrainOptions(disable_eviction=deletes)), facts)
    (planned,) = task.fates
    assert (planned.fate, planned.migrates, bool(task.refusal)) == (fate, says == "migrates", fate == "block")
    assert says in planned.why
