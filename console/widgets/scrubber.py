"""Where a replay is, among the moments that matter."""

from rich.text import Text
from textual import events

from console.model.observations import ActionStep, FindingChange
from console.modes.replay import ReplaySession
from console.text.phrases import clock
from console.views.marks import Cell
from console.views.moments import is_landmark, line_of
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

_LEAD = len("▶ 300x 00:00:00Z ")
_TAIL = len(" 00:00:00Z")


class Scrubber(Readout):
    def __init__(self, screen_context: ScreenContext, replay: ReplaySession) -> None:
        super().__init__(screen_context)
        self._replay = replay
        self._start, self._end = replay.recording.header.started, replay.recording.ended
        self._landmarks = list(filter(is_landmark, replay.timeline))

    @property
    def _slots(self) -> int:
        return max(2, self.width - _LEAD - _TAIL)

    def _slot(self, at: float) -> int:
        share = (at - self._start) / max(self._end - self._start, 0.001)
        return round(min(1, max(0, share)) * (self._slots - 1))

    def lines(self) -> list[Text]:
        replay, head = self._replay, self._slot(self._replay.target)
        track = [Cell("━", "accent")] * head + [Cell("─", "muted")] * (self._slots - head)
        for moment in self._landmarks:
            sign = {FindingChange: "▲", ActionStep: "◆"}.get(type(moment.story), "■")
            track[self._slot(moment.at)] = Cell(sign, line_of(moment).role)
        track[head] = Cell("●", "text")
        lead = Cell(f"{'▶' if replay.playing else '‖'} {replay.speed:>3g}x ", "accent")
        return [self.text(lead, Cell(f"{clock(self._start)} ", "muted"), *track, Cell(f" {clock(self._end)}", "muted"))]

    def on_click(self, event: events.Click) -> None:
        slot = event.x - 1 - _LEAD
        if slot < 0:
            self.app.simulate_key("space")
        else:
            self._replay.seek(self._start + (self._end - self._start) * slot / (self._slots - 1))
