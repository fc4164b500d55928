"""A plan reports an exporter's alarm that the diagnosis has not judged."""

from msgspec.structs import replace

from console.model.hardware import ExporterReport, Reading
from console.planning.hardware import unread_evidence
from tests.planning.samples import row
from tests.world import World

FAILED_REMAP = "DCGM_FI_DEV_ROW_REMAP_FAILURE"


def test_an_alarm_is_a_risk_although_the_row_is_only_informational() -> None:
    session, rows = World().session, [replace(row("0/0", "info"), exporter="ns/exporter")]
    session.observe(ExporterReport(1, (Reading(index="0"),), name="n1"))
    assert unread_evidence(session.state, session.profiles, "n1", rows) == ()

    session.observe(ExporterReport(2, (Reading(index="0", alarms=(FAILED_REMAP,)),), name="n1"))
    [risk] = unread_evidence(session.state, session.profiles, "n1", rows)
    assert FAILED_REMAP in risk
