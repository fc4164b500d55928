"""Choosing another context, with each cluster's verdict on request."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from console.report.clusters import Look, look_at
from console.screens.dialogs import Picker
from console.views.marks import MARKS, Cell
from console.widgets.screen_context import ScreenContext


class ContextPicker(Picker):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "check", show=False, priority=True)]
    KEYS = "↑ ↓ choose · enter picks · ctrl+r checks those shown · esc cancels"

    def __init__(self, screen_context: ScreenContext, names: Sequence[str]) -> None:
        super().__init__("Switch to context", names, screen_context.session.context)
        self._screen_context = screen_context
        self._looks: dict[str, Look | None] = {}
        """The result of each context that was asked for, or None while that check runs."""

    def label(self, name: str) -> Content:
        if name not in self._looks:
            return super().label(name)
        look, width = self._looks[name], max(map(len, self._looks))
        mark = MARKS[look.status if look else "settling"]
        findings = look.document.get("findings", ()) if look else ()
        worst = f": {findings[0]['summary']}" if findings and findings[0]["severity"] != "info" else ""
        cordons = f", {len(each):,} cordoned" if look and (each := look.document.get("cordons")) else ""
        verdict = Cell(f"{look.verdict}{cordons}{worst}" if look else "checking", mark.role)
        return Content.from_rich_text(self._screen_context.text(mark, f" {name:{width}}  ", verdict))

    def action_check(self) -> None:
        live = self._screen_context.live
        assert live
        self._looks = dict.fromkeys(self.shown)
        self.run_worker(look_at(list(self._looks), live.options, self._note), exclusive=True)
        self.relist()

    def _note(self, look: Look) -> None:
        self._looks[look.context] = look
        ranks = {name: each.rank for name, each in self._looks.items() if each}
        self.names.sort(key=lambda name: (name not in ranks, ranks.get(name, (0, 0, name))))
        self.relist()
