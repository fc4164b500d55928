import os

import pytest

from console.cli.options import SavedPath, Time
from console.errors import ConsoleError
from console.recording import library
from console.text.phrases import timestamp
from console.text.time_of_day import dated


def seconds(text):
    return Time().convert(text, None, None)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("23:50:00Z", "2026-12-24T23:50:00Z"),
        ("00:10:05", "2026-12-25T00:10:05Z"),
        ("00:10", "2026-12-25T00:10:00Z"),
        ("01:10+01:00", "2026-12-25T00:10:00Z"),
        ("23:00:00Z", "2026-12-24T23:00:00Z"),
        ("02:00:00Z", "2026-12-25T02:00:00Z"),
        ("2026-12-20 08:46:10Z", "2026-12-20T08:46:10Z"),
    ],
)
def test_a_time_of_day_takes_its_date_from_a_recording_that_crosses_midnight(typed, meant):
    first, last = seconds("2026-12-24T23:40:00Z"), seconds("2026-12-25T00:30:00Z")
    assert timestamp(dated(seconds(typed), first, last)) == meant


def test_latest_is_the_newest_recording_and_an_error_if_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "folder", lambda: tmp_path)
    with pytest.raises(ConsoleError, match="no latest recording"):
        SavedPath().convert("latest", None, None)
    paths = [library.new_path(context, at) for context, at in (("z", 1000), ("a", 2000))]
    for path in paths:
        path.touch()
    assert SavedPath().convert("latest", None, None) == paths[1]
    os.utime(paths[1], (2005, 2005))  # a short command, which ended while the console went on
    assert SavedPath().convert("latest", None, None) == paths[0]
    assert SavedPath().convert("./latest", None, None).name == "latest"


@pytest.mark.parametrize(("later", "chosen"), [(60, 0), (2 * 86400, 1)])
def test_latest_passes_over_an_action_command_unless_no_console_ran_that_day(later, chosen):
    library.folder().mkdir(parents=True)
    paths = [library.new_path("a+b", 1000), library.new_path("a+b", 1000 + later, "cordon")]
    for path, ended in zip(paths, (1000, 1000 + later), strict=True):
        path.touch()
        os.utime(path, (ended, ended))
    assert SavedPath().convert("latest", None, None) == paths[chosen]
