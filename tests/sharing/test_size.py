"""Whatever an export holds, its file is within the limits of a reader."""

import msgspec
import pytest

from console.model.nodes import Node
from console.model.observations import Note
from console.recording import reader
from console.recording.format import End, Entry
from console.recording.frame import MOST_RATIO, packed
from console.recording.reader import Recording
from console.recording.zstd import zstd
from tests.recording.staging import HEADER, START, lines, write_frames
from tests.sharing.recorded import exported


def recorded(path, records):
    """A frame for each, as a recorder writes what happens slowly."""
    entries = [Entry(START + number, record) for number, record in enumerate([*records, End()])]
    return write_frames(path, lines(HEADER), *(msgspec.json.encode(entry) + b"\n" for entry in entries))


@pytest.mark.parametrize("anonymize", [False, True])
def test_a_long_recording_of_like_nodes_is_exported(tmp_path, anonymize):
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{number}": "true" for number in range(200)}
    nodes = [Node(name=f"gpu-{number % 9}", labels=labels) for number in range(3000)]
    out, remarks = exported(recorded(tmp_path / "day", nodes), tmp_path, anonymize=anonymize)
    assert "Warning" not in remarks
    assert [entry.record.labels for entry in Recording(out).entries() if entry.record != End()] == [labels] * 3000
    assert out.stat().st_size < (tmp_path / "day").stat().st_size


def test_large_entries_do_not_add_up_to_a_frame_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LARGEST_FRAME", 2**21)
    out, _ = exported(recorded(tmp_path / "run", [Note("sre", "x" * 2**16)] * 50), tmp_path)
    assert len(Recording(out).timeline) == 50


def test_even_one_repeated_byte_is_packed_within_the_limit():
    data = packed(text := b" " * 2**22)
    assert len(text) <= MOST_RATIO * len(data)
    assert zstd.decompress(data) == text
