"""What `record` tells its reader while it runs: the findings, and whether it can see the cluster."""

import sys

from console.cli.outlet import outlet_of
from console.cli.process import print_json, say
from console.model.observations import FindingChange
from console.session import Session
from console.text.phrases import count, listing, timestamp
from console.views.as_json import Json, change_json, notice_json
from console.views.blind_spots import failed_sources, lasting_blind_spots

MOST_BACKLOG = 16 * 2**20
"""At most this many bytes are kept for a stalled reader. Later lines are only counted."""


class Feed:
    def __init__(self, session: Session, *, as_json: bool) -> None:
        self._session, self._as_json, self._outlet = session, as_json, outlet_of(sys.stdout)
        self._said: set[str] = set()
        self._blindness: set[str] = set()
        """The states of the failed sources, as last announced."""
        self._skipped = 0
        session.on_finding = self._print_change

    async def run(self) -> None:
        # On every round of diagnosis, so that a short loss of sight is not missed.
        await self._session.until(self.report)

    def report(self) -> None:
        if self._skipped and not self._outlet.backlog:
            text = f"The reader fell behind, and missed {count(self._skipped, 'line')}. The recording is whole."
            self._skipped = 0
            self._announce("skipped", text)
            self._announce_sight()  # the missed lines may have been about sight
        self._report_sight()
        news = self._news()
        for line in sorted(news - self._said):
            say(f"{timestamp(self._session.now())} {line}")
        self._said = news

    def _report_sight(self) -> None:
        states: set[str] = {source.state for source in failed_sources(self._session)}
        # A source that is being read, at the start or after an outage, has not yet shown whether it works.
        if "syncing" in states:
            states = (states - {"syncing"}) | self._blindness
        if states != self._blindness:
            self._blindness = states
            self._announce_sight()

    def _announce_sight(self) -> None:
        failed, sentences = failed_sources(self._session), []
        for state in sorted({source.state for source in failed}):
            alike = [source for source in failed if source.state == state]
            why = f" ({alike[0].detail})" if alike[0].detail else ""
            sentences.append(f"The view of {listing([source.name for source in alike], 6)} is {state}{why}.")
        self._announce("blind" if self._blindness else "seeing", " ".join(sentences) or "The cluster is in view again.")

    def _news(self) -> set[str]:
        """The present alarms and blind spots, in words that stay the same while each lasts, so each is said once."""
        session = self._session
        news = {finding.summary for finding in session.diagnosis.findings() if finding.alarming}
        news.update(lasting_blind_spots(session))
        if session.recorder and session.recorder.error:
            news.add(f"Not recording: {session.recorder.error}.")
        if self._outlet.error:
            news.add(f"Findings are no longer printed: {self._outlet.error}. The recording goes on.")
        return news

    def _announce(self, change: str, text: str) -> None:
        at = self._session.now()
        say(f"{timestamp(at)} {text}")
        self._print(notice_json(self._session.context, at, change, text))

    def _print_change(self, at: float, change: FindingChange) -> None:
        self._print(change_json(self._session.context, at, change, self._session.address))

    def _print(self, line: Json) -> None:
        if not self._as_json:
            return
        if self._skipped or self._outlet.backlog > MOST_BACKLOG:
            self._skipped += 1
        else:
            print_json(line, indent=None)
