"""Choosing incidents on the command line."""

import json
import shutil
from pathlib import Path

import pytest

from console.model.findings import Finding
from console.model.observations import Note
from console.recording import library
from tests.command import devconsole
from tests.report.postmortem.stage import KVM, Stage, at, node, plugin

UNHEALTHY, UNREGISTERED = f"devices-unhealthy/{KVM}", "plugin-not-registered/kubevirt/virt-handler"


@pytest.fixture
def recording(tmp_path: Path) -> Path:
    """Incidents from 03:01:40 to 03:07:40, from 03:03:20 to 03:15:20, and from 05:00:00 to 05:06:00."""
    stage = Stage(tmp_path, node("a", 110), plugin("a"), node("b", 110), plugin("b", suffix="qljsd"))
    stage.show(50, Finding(id="maintenance/kured", code="maintenance", severity="info", title="A reboot"))
    stage.lose("a", 100.5)
    stage.at(200, node("b", 110, 100))
    stage.at(300, Note("sre", "Two faults at once."))
    stage.mend("a", 450)
    stage.at(920, node("b", 110))
    stage.at(7200, node("b", 110, 100))
    stage.at(7560, node("b", 110))
    stage.end(8000)
    return stage.path


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        (("--finding", UNHEALTHY), [2, 3]),
        (("--finding", UNHEALTHY, "--finding", UNREGISTERED), [1, 2, 3]),
        (("--since", "03:10:00Z"), [2, 3]),
        (("--until", "03:01:40Z"), [1]),
        (("--since", at(600), "--until", "04:00"), [2]),
        (("--finding", UNHEALTHY, "--since", "04:00:00Z"), [3]),
    ],
)
def test_flags_choose_incidents_which_keep_their_numbers(recording: Path, flags: tuple, numbers: list[int]) -> None:
    report = json.loads(devconsole("report", recording, "-o", "json", *flags).stdout)
    assert [each["number"] for each in report["incidents"]] == numbers
    assert len(report["causes"]) == len(numbers)


def test_a_chosen_incident_is_told_whole_and_alone(recording: Path) -> None:
    flags = "--since", "03:10:00Z", "--until", "03:11:00Z"
    report = json.loads(devconsole("report", recording, "-o", "json", *flags).stdout)
    assert (report["times"]["began"], report["times"]["recovered"]) == (at(200), at(920))
    assert (report["impact"]["nodes"], report["actions"]) == (["b"], [])
    markdown = devconsole("report", recording, *flags).stdout
    assert "incident 2 of the 3" in markdown
    assert "Two faults at once." in markdown
    assert "not registered" not in markdown


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--finding", "plugin-down"), ("no finding 'plugin-down'", UNHEALTHY, UNREGISTERED)),
        (("--finding", "maintenance/kured"), ("only ever info",)),
        (("--since", "04:00:00Z", "--until", "03:30:00Z"), ("is after --until",)),
        (("--since", "04:00:00Z", "--until", "04:30:00Z"), ("no incident since", "05:00:00Z to 05:06:00Z")),
        (("--since", "2030-01-01"), ("no incident since", at(8000))),
        (("--finding", UNREGISTERED, "--since", "04:00:00Z"), (f"no incident with {UNREGISTERED}",)),
        (("--until", "noon"), ("is not a time",)),
    ],
)
def test_a_choice_of_nothing_is_an_error_that_says_what_there_is(recording: Path, flags: tuple, words: tuple) -> None:
    done = devconsole("report", recording, *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert [each for each in words if each not in done.stderr] == []


def test_latest_is_the_newest_recording(recording: Path) -> None:
    path = library.new_path("prod", 1_798_167_600)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(recording, path)
    assert "incident 3 of the 3" in devconsole("report", "latest", "--since", "05:00:00Z").stdout
