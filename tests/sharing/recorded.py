"""Recordings to export, and what is read back from them."""

import re

from console.model.observations import SourceStatus
from console.modes.replay import Playhead
from console.recording.format import MAGIC, VERSION, Header
from console.recording.reader import Recording
from console.recording.writer import Recorder
from console.recording.zstd import zstd
from console.sharing.export import export_recording
from tests.recording.staging import PROFILES
from tests.world import World


class RecordedWorld(World):
    def __init__(self, path, context="test", selector=""):
        super().__init__()
        self.recorder = Recorder(path, Header(MAGIC, VERSION, context, self.now, selector=selector), PROFILES)
        for source in self.session.state.sources.each():
            self.recorder.append(self.now, SourceStatus(source.name, source.state))
        self.session.recorder = self.recorder

    def close(self):
        self.recorder.close(self.now, self.session.state)
        return self.recorder.path


def exported(source, folder, name="out.jsonl.zst", **options):
    """The export's path, and what the user is told."""
    return folder / name, " ".join(export_recording(source, folder / name, PROFILES, **options))


def played(path, at=None):
    recording = Recording(path)
    at = recording.ended if at is None else at
    playhead = Playhead(recording, PROFILES, near=at)
    list(playhead.play(at))
    list(playhead.conclude())
    assert not playhead.diagnosis.failures
    return playhead


def text_of(path):
    return zstd.decompress(path.read_bytes()).decode()


def found_in(path, names):
    text = text_of(path).lower()
    return sorted(name for name in names if re.search(rf"(?<![a-z0-9]){re.escape(name.lower())}(?![a-z0-9])", text))
