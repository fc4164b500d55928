"""This module splits a recording into incidents (chapters), and picks the incidents that the user asked for."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from shlex import quote
from typing import NamedTuple

from console.errors import ConsoleError
from console.model.findings import WORST_FIRST, RecentChange
from console.model.observations import ActionStep, FindingChange, Moment
from console.profiles import Profiles
from console.recording.reader import Recording
from console.report.postmortem.episodes import Episode
from console.report.postmortem.incident import Extract, Incident, extract_of
from console.report.postmortem.losses import LONGEST_GRACE
from console.report.postmortem.outages import CALM, incidents_of
from console.report.postmortem.shares import Share, share_out
from console.text.phrases import listing, moment, timestamp
from console.text.time_of_day import dated

MOST_IDS = 20


class Choice(NamedTuple):
    """Selects the incidents that overlap the time range and have any of the finding ids. Each is reported whole."""

    since: float | None = None
    until: float | None = None
    findings: Sequence[str] = ()


class Chapter(Incident):
    """A chapter holds the figures of one incident, which has one root cause."""

    def __init__(self, recording: Recording, profiles: Profiles, everything: Extract, share: Share) -> None:
        super().__init__(recording, profiles, _extract(everything, [share]))
        self.share, self.root = share, share.root
        self.number = 0
        """The incident's position, from 1, among all incidents of the recording, whichever are selected."""
        self.start = self.times.began or share.since
        self.severity = min((each.finding.severity for each in self.episodes), key=WORST_FIRST.__getitem__)

    @property
    def findings(self) -> dict[str, list[Episode]]:
        """Maps each finding id to its episodes, with the root cause first. A flapping finding has many episodes."""
        by_id: dict[str, list[Episode]] = {self.root.finding.id: []}
        for episode in self.episodes:
            by_id.setdefault(episode.finding.id, []).append(episode)
        return by_id

    def summary_of(self, identity: str) -> str:
        """Returns the summary of the finding with this id, worded for every node that the finding ever named."""
        episodes = self.findings[identity]
        return episodes[0].finding.summary_on({node for episode in episodes for node in episode.spans})

    @property
    def title(self) -> str:
        return self.summary_of(self.root.finding.id)

    @property
    def changes(self) -> list[RecentChange]:
        """Lists the changes just before the incident, oldest first: from the findings, or else from the timeline."""
        if named := self.root.changes or next((each.changes for each in self.episodes if each.changes), ()):
            return sorted(named, key=lambda change: change.at)
        earlier = takewhile(lambda row: row.line.at <= self.start, self.rows)
        # A fall in a device count is the fault itself, and not a change that led to the fault.
        rows = (row for row in earlier if row.line.kind == "change" and row.nodes and " went from " not in row.text)
        return [RecentChange(row.line.at, f"On {listing(row.nodes, 2)}: {row.text}") for row in rows]


class Postmortem:
    def __init__(self, recording: Recording, profiles: Profiles, choice: Choice) -> None:
        everything = extract_of(recording, profiles)
        groups = incidents_of(everything.episodes, everything.losses, recording.ended)
        shares = [Share(outages, recording.ended) for outages in groups]
        others = share_out(recording.timeline, shares)
        chapters = [Chapter(recording, profiles, everything, share) for share in shares]
        chapters.sort(key=lambda chapter: (chapter.start, chapter.title))
        for number, chapter in enumerate(chapters, 1):
            chapter.number = number
        self.in_recording = len(chapters)
        self.chapters = chapters
        chosen = everything
        if choice.findings or (choice.since, choice.until) != (None, None):
            self.chapters = _chosen(recording, chapters, choice)
            shares = [chapter.share for chapter in self.chapters]
            others = _during(shares, others)
            chosen = _extract(everything, shares, others)
        self.total = Incident(recording, profiles, chosen)
        """Holds the combined figures of all the selected incidents."""
        self.others = Incident(recording, profiles, chosen._replace(episodes=[], losses=[], timeline=others))
        """Holds the notes and actions that belong to no incident."""


def _extract(everything: Extract, shares: Sequence[Share], others: Iterable[Moment] = ()) -> Extract:
    since, until = min(each.since for each in shares), max(each.until for each in shares)
    first, last = everything.window
    start, end = max(first, since - LONGEST_GRACE), min(last, until + LONGEST_GRACE)
    moments = {id(each): each for each in (*(each for share in shares for each in share.moments), *others)}
    return Extract(
        everything.ledger,
        sorted((each for share in shares for each in share.episodes), key=lambda episode: episode.opened),
        sorted((each for share in shares for each in share.losses), key=lambda loss: loss.since),
        sorted(moments.values(), key=lambda each: each.at),
        [hole for hole in everything.holes if (hole.since or first) <= until and since <= (hole.until or last)],
        [span for span in everything.blind if span.since <= end and start <= (span.until or last)],
        (start, end),
    )


def _during(shares: Sequence[Share], moments: Sequence[Moment]) -> list[Moment]:
    """Returns the moments during an incident or up to CALM after. All steps of an action count as at its start."""
    kept, began = [], dict[str, float]()
    for each in moments:
        at = began.setdefault(each.story.id, each.at) if isinstance(each.story, ActionStep) else each.at
        if any(share.since <= at <= share.until + CALM for share in shares):
            kept.append(each)
    return kept


def _chosen(recording: Recording, chapters: list[Chapter], choice: Choice) -> list[Chapter]:
    first, last = recording.header.started, recording.ended
    until = None if choice.until is None else dated(choice.until, first, last)
    since = None if choice.since is None else dated(choice.since, first, max(first, min(until or last, last)))
    if since is not None and until is not None and since > until:
        raise ConsoleError(f"--since {timestamp(since)} is after --until {timestamp(until)}")
    for identity in choice.findings:
        _check_finding(recording, chapters, identity)
    named = [each for each in chapters if not choice.findings or each.findings.keys() & set(choice.findings)]
    # Times are printed without their fraction of a second.
    chosen = [
        each
        for each in named
        if (since is None or since <= each.share.until) and (until is None or int(each.start) <= until)
    ]
    if not chosen:
        raise _no_such_incident(recording, named, Choice(since, until, choice.findings))
    return chosen


def _no_such_incident(recording: Recording, others: Sequence[Chapter], choice: Choice) -> ConsoleError:
    first, last = recording.header.started, recording.ended
    bounds = {"since": choice.since, "until": choice.until}
    span = " ".join(f"{word} {timestamp(at)}" for word, at in bounds.items() if at is not None)
    which = f" with {' or '.join(choice.findings)}" if choice.findings else ""
    times = [f"{moment(each.start, first)} to {moment(each.share.until, first)}" for each in others]
    return ConsoleError(
        f"there is no incident{which} {span}. The recording runs from {timestamp(first)} to "
        f"{timestamp(last)}, and has {f'incidents{which} from {listing(times, 6)}' if times else 'no incident'}"
    )


def _check_finding(recording: Recording, chapters: Sequence[Chapter], identity: str) -> None:
    known = dict.fromkeys(name for chapter in chapters for name in chapter.findings)
    if identity in known:
        return
    stories = (each.story for each in recording.timeline)
    if any(isinstance(story, FindingChange) and story.finding.id == identity for story in stories):
        problem = f"the finding {identity!r} was only ever info, which makes no incident"
    else:
        problem = f"the recording has no finding {identity!r}"
    hint = (
        f"The findings of its incidents are {listing([quote(each) for each in known], MOST_IDS)}"
        if known
        else "The recording has no incident"
    )
    raise ConsoleError(f"{problem}. {hint}")
