import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.errors import ConsoleError
from console.model.nodes import Node
from console.model.observations import Note
from console.modes.replay import Playhead, ReplaySession
from console.recording import reader, writer
from console.recording.format import MAGIC
from console.recording.reader import Recording, is_recording
from console.recording.zstd import zstd
from console.sources.demo import objects
from tests.recording.staging import HEADER, PROFILES, START, Stage, lines, write_frames

END = {"at": START + 9, "record": {"type": "end"}}


def note(text, **extra):
    return {"at": START + 1, "record": {"type": "note", "author": "sre", "text": text, **extra}}


def notes(recording):
    return [moment.story.text for moment in recording.timeline if isinstance(moment.story, Note)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A small recording with keyframes, and how many entries it had at each size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "FEWEST_ENTRIES_BETWEEN_KEYFRAMES", 3)
        stage = Stage(tmp_path_factory.mktemp("whole") / "whole.jsonl.zst")
        counts = {}
        for number in range(4):
            stage.put(objects.node("gpu", 1, {"nvidia.com/gpu": (8, number)}, {}))
            stage.observe(Note("sre", f"note {number}"))
            stage.tick()
            counts[stage.recorder.size] = len(list(Recording(stage.path).entries()))
        recording = Recording(stage.close())
    assert recording.keyframes
    assert not recording.warnings
    return recording, counts


def opens_up_to_the_damage(whole, data, intact):
    """Returns the recording, or None if it was refused."""
    original, counts = whole
    path = original.path.with_name("damaged")
    path.write_bytes(data)
    due = max((count for size, count in counts.items() if size <= intact), default=0)
    try:
        recording = Recording(path)
    except ConsoleError as error:
        refusal = str(error)
    else:
        entries, expected = list(recording.entries()), list(original.entries())
        assert len(entries) >= due
        assert entries == expected[: len(entries)]
        assert recording.damage or entries == expected
        assert not recording.skipped
        list(Playhead(recording, PROFILES, near=recording.ended).play(recording.ended))
        return recording
    assert not due
    assert refusal in (f"{path} is not a devconsole recording", f"{path} is cut or damaged before its first record")
    return None


def test_a_file_cut_at_any_byte_opens_up_to_there_and_says_so(whole):
    data = whole[0].path.read_bytes()
    for size in range(len(data)):
        recording = opens_up_to_the_damage(whole, data[:size], size)
        assert recording is None or recording.damage


@pytest.mark.parametrize("bits", [0x01, 0x04, 0xFF])
def test_a_file_with_any_byte_damaged_opens_up_to_there(whole, bits):
    data = whole[0].path.read_bytes()
    for offset, byte in enumerate(data):
        opens_up_to_the_damage(whole, data[:offset] + bytes([byte ^ bits]) + data[offset + 1 :], offset)


@given(st.floats(0, 1), st.binary(min_size=1, max_size=40))
def test_a_file_with_a_stretch_overwritten_opens_up_to_there(whole, where, junk):
    data = whole[0].path.read_bytes()
    offset = int(where * len(data))
    opens_up_to_the_damage(whole, data[:offset] + junk + data[offset + len(junk) :], offset)


def test_a_file_opens_as_zstd_leaves_it_unpacked_or_packed_again(whole, tmp_path):
    original = whole[0]
    text = subprocess.run(["zstd", "-dc", original.path], capture_output=True, check=True).stdout
    (plain := tmp_path / "plain.jsonl").write_bytes(text)
    for path in (plain, write_frames(tmp_path / "again.zst", text)):
        assert is_recording(path)
        assert list(Recording(path).entries()) == list(original.entries())
        assert not Recording(path).warnings

    plain.write_bytes(text[:-9])
    assert Recording(plain).warnings == ["It is cut or damaged, and is read up to 08:00:03Z."]


def test_unknown_fields_are_ignored_and_unknown_records_counted(tmp_path):
    unknown = {"at": START + 1, "record": {"type": "from-the-future"}}
    text = lines(note("before", colour="red"), unknown, note("after") | {"extra": 1}, END)
    recording = Recording(write_frames(tmp_path / "newer", lines(HEADER | {"extra": 1}), text))
    assert notes(recording) == ["before", "after"]
    assert list(ReplaySession(recording, PROFILES).troubles) == ["Skipped 1 record that this release cannot read."]


async def test_a_known_record_that_cannot_be_read_is_counted_once_it_has_been_played(tmp_path):
    odd = {"at": START + 1, "record": {"type": "node", "name": ["gpu"]}}
    session = ReplaySession(Recording(write_frames(tmp_path / "newer", lines(HEADER), lines(odd, END))), PROFILES)
    await session.move_to(session.recording.ended)
    assert list(session.omissions) == ["Skipped 1 record that this release cannot read."]


def test_an_unknown_kind_in_a_keyframe_costs_only_itself(tmp_path):
    memory = {"sources": [{"name": "nodes", "state": "live"}]}
    keyframe = {"type": "keyframe", "parts": 1, "memory": memory, "after_gap": True}
    snapshot = {"type": "snapshot", "objects": [{"type": "from-the-future"}, {"type": "node", "name": "gpu"}]}
    text = lines({"at": START + 1, "record": keyframe}, {"at": START + 1, "record": snapshot})
    recording = Recording(write_frames(tmp_path / "newer", lines(HEADER), text, lines(END)))
    assert (recording.skipped, len(recording.keyframes)) == (1, 1)
    playhead = Playhead(recording, PROFILES)
    list(playhead.play(recording.ended))
    assert list(playhead.state.all(Node)) == ["gpu"]
    assert playhead.state.sources.covers("nodes")


def test_a_line_that_is_no_entry_is_damage_and_not_a_newer_record(tmp_path):
    text = lines(note("before")) + b"{}\n" * 3_000_000 + lines(note("after"))
    recording = Recording(write_frames(tmp_path / "junk", lines(HEADER), text, lines(END)))
    assert notes(recording) == ["before"]
    assert recording.warnings == ["It is cut or damaged, and is read up to 08:00:01Z."]
    assert len(list(recording.entries())) == 1


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        (b"", "is not a devconsole recording"),
        (b"\x89PNG\r\n" + bytes(range(256)), "is not a devconsole recording"),
        (b'{"kind": "List", "items": []}', "is not a devconsole recording"),
        (b'{"x":' + b"[" * 100_000, "is not a devconsole recording"),
        (zstd.compress(bytes(2**26)), "is not a devconsole recording"),
        (zstd.compress(lines(HEADER | {"started": 1e300})), "is not a devconsole recording"),
        (zstd.compress(lines({"format": MAGIC, "version": 2, "started": "at noon"})), "has format 2.*upgrade"),
    ],
    ids=["empty", "image", "dump", "nested", "other zstd", "no such time", "newer"],
)
def test_other_files_are_refused(tmp_path, content, refusal):
    (path := tmp_path / "other").write_bytes(content)
    with pytest.raises(ConsoleError, match=refusal):
        Recording(path)


def test_what_is_no_file_is_refused(tmp_path):
    for path, why in ((tmp_path, "Is a directory"), (tmp_path / "absent", "No such file")):
        with pytest.raises(ConsoleError, match=f"cannot read .*{why}"):
            Recording(path)


def test_a_pipe_is_not_looked_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert not is_recording(pipe)


@pytest.mark.parametrize(("frames", "size"), [(1, 2**26), (10_000, 2**20)])
def test_a_bomb_is_refused(tmp_path, frames, size):
    (path := tmp_path / "bomb").write_bytes(zstd.compress(lines(HEADER)) + zstd.compress(b" " * size) * frames)
    with pytest.raises(ConsoleError, match="expands past the limit of 16 MiB plus 200 times its size"):
        Recording(path)


def test_no_frame_may_be_larger_than_the_limit_however_large_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LARGEST_FRAME", 2**20)
    with pytest.raises(ConsoleError, match="1 MiB in one frame"):
        Recording(write_frames(tmp_path / "large", lines(HEADER), b" " * 2**21))
