"""What was written with format 1 must open, whole, for ever. Never make these fixtures again."""

import json
from pathlib import Path

import msgspec

from console.config import load_profiles
from console.model.observations import ActionStep, FindingChange, Note
from console.modes.replay import ReplaySession
from console.recording.format import Entry, Header
from console.recording.reader import Recording
from tests.world import KVM

FIXTURES = Path(__file__).parents[1] / "fixtures"


async def test_a_recording_of_format_1_tells_its_whole_story():
    recording = Recording(FIXTURES / "format-1.jsonl.zst")
    assert (recording.header.version, recording.warnings, bool(recording.keyframes)) == (1, [], True)
    (note,) = (moment for moment in recording.timeline if isinstance(moment.story, Note))
    steps = [moment.story for moment in recording.timeline if isinstance(moment.story, ActionStep)]
    assert [(step.verb, step.nodes, step.outcome) for step in steps if step.outcome] == [
        ("probe", ("gpu-03",), "verified"),
        ("restart", ("app-node-02",), "verified"),
        ("restart", ("app-node-05",), "verified"),
    ]

    session = ReplaySession(recording, load_profiles())
    await session.move_to(note.at)
    assert [finding.code for finding in session.diagnosis.findings()] == [
        "plugin-not-registered",
        "deletion-stuck",
        "devices-undiscovered",
        "devices-unhealthy",
        "leader-flapping",
    ]
    assert session.diagnosis.totals[KVM].allocatable == 440
    await session.move_to(recording.ended)
    assert session.diagnosis.totals[KVM].allocatable == 660


def test_no_tag_or_field_of_format_1_is_lost_and_none_has_become_required():
    """Unknown fields are skipped in silence, so a renamed one would not fail on the recording above."""
    now = msgspec.json.schema_components([Header, Entry])[1]
    for name, then in json.loads((FIXTURES / "format-1-fields.json").read_text()).items():
        fields = now[name].get("properties", {})
        assert set(then["fields"].split()) <= set(fields), name
        assert set(now[name].get("required", ())) <= set(then["fields"].split()), name
        assert fields.get("type", {}).get("enum", [None]) == [then.get("tag")], name


def test_findings_of_format_1_get_their_parts_and_read_as_they_were_shown():
    stories = [moment.story for moment in Recording(FIXTURES / "format-1.jsonl.zst").timeline]
    findings = [story.finding for story in stories if isinstance(story, FindingChange)]
    assert any(finding.details for finding in findings)
    for finding in findings:
        assert finding.title
        assert (finding.summary, finding.detail) == (finding.shown_summary, finding.shown_detail)
