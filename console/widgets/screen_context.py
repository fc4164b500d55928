"""What every screen and widget is given: the session, the palette, and the actions that are running."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from rich.text import Text
from textual.app import App
from textual.screen import Screen

from console.model.nodes import Node
from console.model.observations import ActionStep, FindingChange
from console.model.verbs import Verb
from console.modes.live import LiveSession
from console.modes.replay import ReplaySession
from console.planning.plan import Plan
from console.session import Session
from console.views.marks import Cell, styled
from console.views.theme import Palette
from console.widgets.names import DOTTED_NAME, NodeNames, short_resource

T = TypeVar("T")


@dataclass
class Work:
    """An action that is running, or has ended and is still shown."""

    plan: Plan
    task: asyncio.Task[None] | None = None
    latest: ActionStep | None = None
    verified: set[str] = field(default_factory=set)
    failure: ActionStep | None = None
    ended: float = 0

    def step(self, step: ActionStep) -> None:
        self.latest = step
        if step.outcome == "verified":
            self.verified.update(step.nodes)
        elif step.outcome and (self.failure is None or self.failure.outcome == "not-tested"):
            self.failure = step


@dataclass
class ScreenContext:
    session: Session
    palette: Palette
    work: list[Work] = field(default_factory=list)
    app: App[Any] | None = None
    """The app that is showing now. Actions outlive an app that crashes, and the next app takes them over."""
    team_label: str = ""
    search: str = ""
    """A filter that was typed on another screen and matches jobs, for the Workloads screen to take over."""
    _answers: list[asyncio.Future[Any]] = field(default_factory=list)
    bell: bool = True
    _critical: set[str] = field(default_factory=set)
    _node_names: NodeNames = field(default_factory=NodeNames)

    def short_node(self, name: str) -> str:
        return self._node_names.short(name, self.session.state.all(Node))

    def short_resource(self, name: str) -> str:
        return short_resource(name, self.session.diagnosis.totals)

    def with_short_nodes(self, text: str) -> str:
        nodes = self.session.state.all(Node)
        return DOTTED_NAME.sub(lambda name: self.short_node(name[0]) if name[0] in nodes else name[0], text)

    def ring_for(self, _: float, change: FindingChange) -> None:
        """Rings the bell once for each finding, when the finding opens as critical or becomes critical."""
        finding = change.finding
        if change.change == "closed":
            self._critical.discard(finding.id)
        elif finding.severity == "critical" and finding.id not in self._critical:
            self._critical.add(finding.id)
            if self.bell and self.app:
                self.app.bell()

    async def ask(self, dialog: Callable[[], Screen[T]]) -> T | None:
        """Shows a dialog and returns its result, or None if the app crashes before there is an answer."""
        app, answer = self.app, asyncio.get_running_loop().create_future()
        if app is None:
            return None
        self._answers = [*(each for each in self._answers if not each.done()), answer]
        app.call_later(
            lambda: app.push_screen(dialog(), lambda given: None if answer.done() else answer.set_result(given))
        )
        return cast(T | None, await answer)

    def lose_app(self) -> None:
        self.app = None
        for answer in (each for each in self._answers if not each.done()):
            answer.set_result(None)

    @property
    def live(self) -> LiveSession | None:
        return self.session if isinstance(self.session, LiveSession) else None

    @property
    def replay(self) -> ReplaySession | None:
        return self.session if isinstance(self.session, ReplaySession) else None

    @property
    def can_write(self) -> bool:
        return self.live is not None and bool(self.live.permitted)

    def may(self, verb: Verb) -> bool:
        return self.live is not None and verb in self.live.permitted

    @property
    def running(self) -> list[Work]:
        return [work for work in self.work if not work.ended]

    def text(self, *parts: str | Cell, bold: bool = False) -> Text:
        return styled(self.palette, *parts, bold=bold)
