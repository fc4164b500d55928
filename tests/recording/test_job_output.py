"""What an application wrote as it died stays out of recordings, and out of exports of older ones."""

import json

import msgspec
import pytest

from console.model.inspections import PodWarning
from console.model.observations import ActionStep
from console.recording.format import Entry
from console.recording.zstd import zstd
from console.sharing.export import export_recording
from console.sources.demo import objects
from console.sources.logs import events_excerpt
from tests.recording.staging import HEADER, PROFILES, START, Stage, lines, write_frames
from tests.world import GPU, record_of

PRIVATE = "patient Smithson has id 88231907"


def ended(message, spec=None, reason="Error", state="state"):
    pod = objects.pod("clinic/scan-1", "node-1", START, spec or objects.workload_spec({GPU: 1}))
    pod["status"]["containerStatuses"][0] = {
        "name": "main",
        state: {"terminated": {"exitCode": 1, "reason": reason, "message": message}},
    }
    return pod


def text_of(path):
    return zstd.decompress(path.read_bytes()).decode()


def recorded(tmp_path, *things):
    stage = Stage(tmp_path / "run.jsonl.zst")
    stage.put(*things)
    stage.recorder.error = "force a keyframe"
    stage.recorder.offer_keyframe(START, stage.session.state)
    stage.recorder.flush()
    stage.put(*({**thing, "metadata": {**thing["metadata"], "name": "again"}} for thing in things))
    text = text_of(stage.close())
    assert '"snapshot"' in text
    assert '"again"' in text
    return text


@pytest.mark.parametrize("state", ["state", "lastState"])
@pytest.mark.parametrize("requests", [{GPU: 1}, {}])
def test_an_applications_last_words_are_not_recorded(tmp_path, state, requests):
    text = recorded(tmp_path, ended(PRIVATE, objects.workload_spec(requests), state=state))
    assert "Smithson" not in text
    assert '"reason":"Error"' in text


def test_only_the_signature_of_a_known_error_is_recorded(tmp_path):
    text = recorded(tmp_path, ended(f"{PRIVATE}\nFailed to initialize NVML: Driver/library version mismatch {PRIVATE}"))
    assert "version mismatch" in text
    assert "Smithson" not in text


@pytest.mark.parametrize(("spec", "reason"), [(objects.plugin_spec(), "Error"), (None, "StartError")])
def test_the_words_of_a_plugin_and_of_the_runtime_are_recorded(tmp_path, spec, reason):
    assert "no such hook" in recorded(tmp_path, ended("no such hook", spec, reason))


@pytest.mark.parametrize("anonymize", [False, True])
def test_an_export_drops_what_an_earlier_release_recorded(tmp_path, anonymize):
    pod = record_of(ended(PRIVATE))
    old = [
        pod,
        events_excerpt(pod, START, [PodWarning(START, "Unhealthy", f"Liveness probe failed: {PRIVATE}")]),
        ActionStep("1", "evict", "sre", "evidence", "State of the pods", (), (msgspec.json.encode(pod).decode(),)),
        ActionStep(
            *("1", "clean", "sre", "evidence", "Messages of failed pods", ()),
            (f"{pod.key}: main exited with code 1 (Error). {PRIVATE}",),
        ),
    ]
    entries = (json.loads(msgspec.json.encode(Entry(START + 1, each))) for each in old)
    source = write_frames(tmp_path / "old.jsonl.zst", lines(HEADER), lines(*entries))
    export_recording(source, tmp_path / "out.jsonl.zst", PROFILES, anonymize=anonymize)
    assert "Smithson" not in (text := text_of(tmp_path / "out.jsonl.zst"))
    assert "exited with code 1" in text
