"""Exporting a recording, and checking that the result is diagnosed like its source."""

from collections import Counter, deque
from itertools import chain
from pathlib import Path

from console.modes.replay import Playhead
from console.profiles import Profiles
from console.recording.reader import Recording
from console.sharing.anonymizer import Anonymizer
from console.sharing.cut import Cut
from console.sharing.output import draft_of, write_recording
from console.text.phrases import listing, timestamp

MOST_NAMES = 20
_NO_PROMISE = (
    "Anonymizing cannot know every name. One that occurs only in a log or a message may remain, and so do times, "
    "counts, versions and hardware models. Read the export before you share it: zstd -dc prints it."
)


def export_recording(
    source: Path,
    out: Path,
    profiles: Profiles,
    *,
    since: float | None = None,
    until: float | None = None,
    anonymize: bool = False,
) -> list[str]:
    """Writes the export, and returns the remarks and warnings for the user."""
    with draft_of(out) as draft:
        recording = Recording(source)
        cut = Cut(recording, profiles, since, until)
        remarks = [f"Wrote {out}, from {timestamp(cut.since)} to {timestamp(cut.until)}."]
        if anonymize:
            anonymizer = Anonymizer(recording, profiles)
            write_recording(draft, anonymizer.header(cut.header), anonymizer.entries(cut.entries()))
            remarks += _limits(anonymizer)
        else:
            write_recording(draft, cut.header, cut.entries())
        before, after = (_findings(each, profiles, cut.until) for each in (recording, Recording(draft)))
    if codes := sorted({code for code, *_ in (before - after) + (after - before)}):
        remarks.append(f"Warning: at its end, the export is not diagnosed like its source. See {listing(codes, 5)}.")
    return [*(f"{source}: {warning}" for warning in recording.warnings), *remarks]


def _limits(anonymizer: Anonymizer) -> list[str]:
    limits = [
        (anonymizer.kept, "These names stay, being made of vendors' or Kubernetes' words and small numbers"),
        (anonymizer.ordinary, "These names are ordinary words too, and stay in sentences"),
    ]
    return [*(f"{text}: {listing(names, MOST_NAMES)}." for names, text in limits if names), _NO_PROMISE]


def _findings(recording: Recording, profiles: Profiles, at: float) -> Counter[tuple[str, str, int]]:
    """Returns the code, the severity and the number of nodes of each finding at a time. None of those holds a name."""
    playhead = Playhead(recording, profiles, near=at)
    deque(chain(playhead.skip_to(at), playhead.conclude()), maxlen=0)
    return Counter((each.code, each.severity, len(each.nodes)) for each in playhead.diagnosis.findings())
