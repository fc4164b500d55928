"""`devconsole export`, and what it does with bad input."""

import json
import resource
import shutil
import subprocess

import pytest

from console.errors import ConsoleError
from console.recording import library
from console.recording.reader import Recording
from console.sharing.output import draft_of
from console.text.phrases import clock
from tests.command import PROGRAM, devconsole
from tests.sharing.recorded import exported


@pytest.fixture
def out(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports/out.jsonl.zst"


def codes(*arguments):
    report = json.loads(devconsole("check", "-o", "json", "--from", *arguments).stdout)
    return sorted(finding["code"] for finding in report["findings"])


def test_latest_is_cut_at_times_of_day_and_opens_in_other_commands(format_1, out):
    library.folder().mkdir(parents=True)
    shutil.copy(format_1, library.folder())
    started = int(Recording(format_1).header.started)
    since, until = clock(started + 10), clock(started + 20)
    done = devconsole("export", "latest", out, "--since", since, "--until", until, "--anonymize")
    assert (done.returncode, done.stdout) == (0, "")
    assert "cannot know every name" in done.stderr
    assert (Recording(out).header.started, Recording(out).ended) == (started + 10, started + 20)
    assert (list(out.parent.iterdir()), out.stat().st_mode & 0o777) == ([out], 0o600)
    assert codes(out) == codes(format_1, "--at", until) != []
    assert "deletion-stuck" in devconsole("report", out).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since", "06:58:20Z", "--until", "06:58:10Z"], "is not before --until"),
        (["--since", "2030-01-01T00:00:00Z"], "runs from 2026-12-25T06:57:54Z to 2026-12-25T06:58:41Z"),
        (["--until", "05:00:00Z"], "the range is empty"),
        (["--since", "noon"], "is not a time"),
    ],
)
def test_a_bad_range_is_refused_and_leaves_nothing(format_1, out, flags, message):
    done = devconsole("export", format_1, out, *flags)
    assert (done.returncode, message in done.stderr, list(out.parent.iterdir())) == (2, True, [])


def test_neither_the_source_nor_another_file_is_overwritten(format_1, out):
    shutil.copy(format_1, out)
    for source in (out, format_1):
        done = devconsole("export", source, out, "--anonymize")
        assert (done.returncode, "already exists" in done.stderr) == (2, True)
    assert (out.read_bytes(), list(out.parent.iterdir())) == (format_1.read_bytes(), [out])


def test_a_file_that_appears_during_the_export_is_not_overwritten(out):
    with pytest.raises(ConsoleError, match="already exists"), draft_of(out):
        out.write_text("theirs")
    assert (out.read_text(), list(out.parent.iterdir())) == ("theirs", [out])


def test_a_full_disk_leaves_no_part_of_a_file(format_1, out):
    done = subprocess.run(
        [PROGRAM, "export", format_1, out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, f"cannot write {out}" in done.stderr, list(out.parent.iterdir())) == (2, True, [])


def test_a_wrong_source_or_folder_is_named(format_1, out, tmp_path):
    (dump := tmp_path / "nodes.json").write_text("{}")
    assert "is not a devconsole recording" in devconsole("export", dump, out).stderr
    assert "cannot read" in devconsole("export", tmp_path / "missing", out).stderr
    assert "No such file or directory" in devconsole("export", format_1, tmp_path / "missing/out").stderr
    assert list(out.parent.iterdir()) == []


def test_a_damaged_recording_is_exported_up_to_the_damage_and_does_not_pass_for_whole(format_1, out, tmp_path):
    (damaged := tmp_path / "damaged.jsonl.zst").write_bytes(format_1.read_bytes()[:-5000])
    late = devconsole("export", damaged, out, "--since", "06:58:41Z")
    assert (late.returncode, "cut or damaged" in late.stderr) == (2, True)
    done = devconsole("export", damaged, out)
    assert (done.returncode, "cut or damaged" in done.stderr) == (0, True)
    assert list(Recording(out).entries()) == list(Recording(damaged).entries())
    assert "no end mark" in Recording(out).damage


def test_the_header_says_that_an_export_is_anonymized_and_a_cut_of_that_export_does_too(format_1, tmp_path):
    plain, _ = exported(format_1, tmp_path, "plain")
    anonymized, _ = exported(format_1, tmp_path, "anonymized", anonymize=True)
    again, _ = exported(anonymized, tmp_path, "again")
    assert [Recording(path).header.anonymized for path in (plain, anonymized, again)] == [False, True, True]
