"""The lines around every screen: where we are, what we cannot see, what is running, and the keys."""

from collections import Counter
from collections.abc import Callable, Sequence

from rich.text import Text

from console.session import Session
from console.text.phrases import age, clock, listing
from console.views.blind_spots import blind_spots, loading, progress, stale_sources
from console.views.marks import MARKS, Cell
from console.widgets.readout import TALL, Clickable, Readout
from console.widgets.screen_context import ScreenContext, Work

TABS = ("Devices", "Findings", "Leaders", "Operators", "Timeline", "Workloads")
_SHORT_TABS = {"Operators": "Ops", "Timeline": "Time", "Workloads": "Jobs"}
BUSY = 500
"""With more than this many nodes left to diagnose, the status line says "loading"."""
LINGER = 30
"""For how many seconds a successful action stays on screen. A failure stays until it is dismissed."""


class StatusLine(Readout):
    def lines(self) -> list[Text]:
        screen_context, session = self.screen_context, self.session
        right = Text("  ").join(screen_context.text(cell) for cell in self._facts())
        name = screen_context.text(session.context, bold=True)
        badge = (
            Text()
            if session.mode == "live"
            else screen_context.text(Cell(f" {session.mode.upper()} ", "degraded"), bold=True)
        )
        badge.stylize("reverse")
        extras = [
            screen_context.text(Cell(text, "muted"))
            for text in (session.selector and f"-l {session.selector}", session.version)
        ]
        room = self.width - right.cell_len - 1
        # The context's name matters most: it says which cluster a key would change.
        parts = [screen_context.text(Cell("devconsole", "accent"), bold=True), badge, name, *extras]
        for spare in (parts[-1], parts[0], parts[-2]):
            if Text("  ").join(filter(None, parts)).cell_len > room:
                parts = [part for part in parts if part is not spare]
        left = Text("  ").join(filter(None, parts))
        if left.cell_len > room:
            left = Text("…") + left[-max(1, room - 1) :]
        left.truncate(max(0, room), pad=True)
        return [left + Text(" ") + right]

    def _facts(self) -> list[Cell]:
        screen_context, session = self.screen_context, self.session
        now, facts = session.now(), []
        if stale := stale_sources(session):
            facts.append(Cell(f"✖ stale {age(now - min(source.since for source in stale))}", "failed"))
        elif loading(session) or session.diagnosis.backlog > BUSY:
            facts.append(Cell("◌ loading", "unknown"))
        elif screen_context.live:
            blind = session.state.sources.get("nodes").state != "live"
            facts.append(Cell("? no data", "unknown") if blind else Cell("● live", "healthy"))
        if recorder := session.recorder:
            minutes, seconds = divmod(int(now - recorder.started), 60)
            facts.append(
                Cell("✖ rec", "failed") if recorder.error else Cell(f"● rec {minutes:02}:{seconds:02}", "muted")
            )
        elif screen_context.live:
            facts.append(Cell("○ no rec", "muted"))
        facts.append(Cell("read-write", "degraded") if screen_context.can_write else Cell("read-only", "muted"))
        return [*facts, Cell(clock(now))]


class Tabs(Clickable):
    def __init__(self, screen_context: ScreenContext, current: str) -> None:
        super().__init__(screen_context)
        self._current = current

    def lines(self) -> list[Text]:
        screen_context, tabs = self.screen_context, []
        severities = Counter(
            finding.severity for finding in screen_context.session.diagnosis.findings() if finding.alarming
        )
        for number, title in enumerate(TABS, 1):
            active = title == self._current
            name = _SHORT_TABS.get(title, title) if self.is_narrow and not active else title
            label = screen_context.text(Cell(name, "accent" if active else "text"), bold=active)
            label.stylize("underline" if active else "")
            tab = screen_context.text(Cell(f"{number} ", "muted")) + label
            for severity, findings in severities.items() if title == "Findings" else ():
                tab += screen_context.text(Cell(f" {MARKS[severity].text}{findings}", MARKS[severity].role))
            if title == "Workloads" and (waiting := screen_context.session.state.jobs.count_waiting()):
                tab += screen_context.text(Cell(f" {waiting:,}", "degraded"))
            tabs.append((str(number), tab))
        spare = self.width - sum(tab.cell_len for _, tab in tabs)
        return [self.joined(tabs, max(1, min(3, spare // (len(tabs) - 1))))]


class Banner(Readout):
    """What cannot be seen. A short terminal has one line for that, and the help has the rest."""

    DEFAULT_CLASSES = "wraps"

    def lines(self) -> list[Text]:
        cells = notices(self.session)
        if not cells or self.app.size.height >= TALL or (len(cells) == 1 and len(cells[0].text) <= self.width):
            return [self.text(cell) for cell in cells]
        more = self.text(Cell(f" ? shows {f'all {len(cells)}' if cells[1:] else 'it'}", "muted"))
        first = self.text(cells[0])
        first.truncate(max(1, self.width - more.cell_len), overflow="ellipsis")
        return [first + more]


def notices(session: Session) -> list[Cell]:
    cells = [Cell(f"▲ {line}", "degraded") for line in blind_spots(session)]
    if session.recorder and session.recorder.error:
        cells.insert(0, Cell(f"✖ Not recording: {session.recorder.error}. It resumes when it can.", "failed"))
    if session.troubles:
        others = f" (and {len(session.troubles) - 1} more)" if len(session.troubles) > 1 else ""
        cells.append(Cell(f"▲ {session.troubles[-1]}{others}  esc dismisses", "degraded"))
    if so_far := progress(session):
        cells.append(Cell(f"◌ {so_far}", "unknown"))
    return cells


class WorkLines(Readout):
    DEFAULT_CLASSES = "wraps"

    def lines(self) -> list[Text]:
        screen_context, now = self.screen_context, self.session.now()
        screen_context.work[:] = [
            work for work in screen_context.work if not work.ended or work.failure or now < work.ended + LINGER
        ]
        return [self._line(work) for work in screen_context.work[-2:]]

    def _line(self, work: Work) -> Text:
        nodes, step = work.plan.request.nodes, work.failure or work.latest
        tally = f" ({len(work.verified)} of {len(nodes)} verified)" if len(nodes) > 1 else ""
        if not work.ended:
            lead, hint = Cell(f"◌ {work.plan.title}{tally}: ", "accent"), "  x cancels"
        elif work.failure and work.failure.outcome == "not-tested":
            lead, hint = Cell(f"? {work.plan.title}{tally}: ", "unknown"), "  esc dismisses"
        elif work.failure:
            lead, hint = Cell(f"✖ {work.plan.title} {work.failure.outcome}{tally}: ", "failed"), "  esc dismisses"
        else:
            lead, hint = Cell(f"✔ {work.plan.title} verified{tally}: ", "healthy"), ""
        said = "checking the plan again" if step is None or step.stage == "intent" else step.text
        where = f"{listing(step.nodes, 1)}: " if step and tally and step.stage != "intent" else ""
        short = self.screen_context.with_short_nodes
        return self.text(Cell(short(lead.text), lead.role), short(where + said), Cell(hint, "muted"))


class KeyBar(Clickable):
    """The line of key hints. Hints that do not fit are dropped from the end, and the help key always stays."""

    def __init__(self, screen_context: ScreenContext, hints: Callable[[], Sequence[tuple[str, str]]]) -> None:
        super().__init__(screen_context)
        self._hints = hints

    def lines(self) -> list[Text]:
        def hint(key: str, label: str) -> tuple[str, Text]:
            pressed = {"?": "question_mark", "/": "slash", "+": "plus", "esc": "escape"}.get(key, key)
            return pressed, self.text(Cell(key, "accent"), bold=True) + self.text(f" {label}")

        hints, last = [hint(*each) for each in self._hints()], hint("?", "help")
        while hints and self.joined([*hints, last], 2).cell_len > self.width:
            hints.pop()
        return [self.joined([*hints, last], 2)]
