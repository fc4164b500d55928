import json
import stat
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from console.errors import ConsoleError
from console.model.nodes import Node
from console.model.observations import ActionStep, Change, Gap, Note
from console.modes.replay import Playhead
from console.recording import writer
from console.recording.reader import Recording
from tests.cluster import until
from tests.recording.staging import PROFILES, START, Stage, fill_the_disk_for_a_while


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "run.jsonl.zst"


def stories(path):
    return [moment.story for moment in Recording(path).timeline]


def test_only_its_owner_can_read_it(path):
    Stage(path).close()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_nothing_is_overwritten_or_written_through_a_link(tmp_path):
    (existing := tmp_path / "existing").write_text("precious")
    (link := tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    for path in (existing, link, existing / "below"):
        with pytest.raises(ConsoleError, match="already exists"):
            Stage(path)
    assert existing.read_text() == "precious"
    assert not (tmp_path / "elsewhere").exists()


def test_zstd_and_jq_read_it(path):
    stage = Stage(path)
    stage.observe(Note("sre", "paged"))
    stage.tick()
    text = subprocess.run(["zstd", "-dc", stage.close()], capture_output=True, check=True).stdout
    printed = subprocess.run(["jq", "-c", "."], input=text, capture_output=True, check=True).stdout
    assert [json.loads(line) for line in printed.splitlines()] == [
        {"format": "devconsole-recording", "version": 1, "context": "staged", "started": START},
        {"at": START, "record": {"type": "note", "author": "sre", "text": "paged"}},
        {"at": START + 1, "record": {"type": "end"}},
    ]


def test_stray_bytes_in_a_text_cost_only_themselves(path):
    stage = Stage(path, context="caf\udce9")
    stage.observe(Note("sre", "é \udcff"), Note("sre", "next"))
    stage.close()
    assert Recording(path).header.context == "caf?"
    assert stories(path) == [Note("sre", "é ?"), Note("sre", "next")]


def test_a_record_that_cannot_be_encoded_leaves_a_trouble_in_its_place(path):
    stage = Stage(path)
    stage.observe(Note("sre", object()), Note("sre", "next"))
    trouble, following = stories(stage.close())
    assert trouble.text.startswith("One Note could not be recorded")
    assert following == Note("sre", "next")


def test_the_thread_outlives_any_exception_and_says_so(path, monkeypatch):
    def fail(*_):
        raise MemoryError

    stage = Stage(path)
    with monkeypatch.context() as patch:
        patch.setattr(writer.os, "pwrite", fail)
        stage.observe(Note("sre", "kept"))
        assert until(lambda: stage.recorder.error) == "MemoryError()"
    stage.recorder.offer_keyframe(stage.at, stage.session.state)
    until(lambda: not stage.recorder.error)
    assert stories(stage.close()) == [Note("sre", "kept"), Gap(START, "not-recorded", "MemoryError()")]


def in_another_process(work, *args):
    """A limit on the size of files would also hit pytest's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def test_recording_resumes_after_a_full_disk_with_a_gap_and_all_notes_and_actions(path):
    assert in_another_process(fill_the_disk_for_a_while, path, None) == ["File too large", ""]
    kept = [story for story in stories(path) if not isinstance(story, Change)]
    assert [type(story) for story in kept] == [Note, ActionStep, Gap]
    assert kept[-1] == Gap(START, "not-recorded", "File too large")
    recording = Recording(path)
    assert not recording.warnings
    assert [moment.at for moment in recording.timeline] == sorted(moment.at for moment in recording.timeline)
    playhead = Playhead(recording, PROFILES)
    list(playhead.play(recording.ended))
    assert len(playhead.state.all(Node)) == 500


def test_a_disk_with_no_room_for_a_keyframe_still_gets_the_notes_at_the_end(path):
    assert in_another_process(fill_the_disk_for_a_while, path, 6000) == ["File too large"] * 2
    assert [type(story) for story in stories(path) if not isinstance(story, Change)] == [Note, ActionStep, Gap]
