"""Showing a plan, and getting the yes."""

from typing import ClassVar

from msgspec.structs import replace
from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Static

from console.actions.table import ACTIONS
from console.errors import ConsoleError
from console.planning.plan import LONGEST_REASON, Plan, Request
from console.screens.dialogs import BUTTON_KEYS, Decision, frame
from console.text.phrases import clean, listing
from console.views.details.finding import hanging
from console.views.marks import Cell
from console.views.theme import Role
from console.widgets.screen_context import ScreenContext

MOST_LINES = 100
_ROLES: dict[str, Role] = {
    "Refused": "failed",
    "Danger": "failed",
    "In the way": "degraded",
    "Risks": "degraded",
    "Not tested": "unknown",
}
_ACCEPT = "accept the loss"
_DRAIN_SWITCHES = {"force": "force", "delete_emptydir_data": "lose emptyDir", "devices_only": "devices only"}


class PlanDialog(Decision[Plan | Request | None]):
    """A dialog that shows a plan and asks for the yes. Its target stays fixed, whatever the table behind it does.

    The answer is the agreed plan, another request that the user wants to make first, or None.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)", show=False),
        Binding("down,j", "scroll(1)", show=False),
        Binding("up,k", "scroll(-1)", show=False),
        Binding("pagedown", "scroll(10)", show=False),
        Binding("pageup", "scroll(-10)", show=False),
        Binding("w", "why", show=False),
        Binding("T", "test_first", show=False),
        Binding("space", "tick", show=False),
        *BUTTON_KEYS,
    ]

    def __init__(self, screen_context: ScreenContext, request: Request, changed: Plan | None = None) -> None:
        """`changed` is a new plan that differs from the plan that the user agreed to, and needs a yes of its own."""
        super().__init__()
        self._screen_context, self._request, self._changed = screen_context, request, changed
        self.plan: Plan | None = None
        self._text = Static(markup=False)
        self._scroll = VerticalScroll(self._text, can_focus=False)
        self._typed = Input(placeholder=clean(f"type {screen_context.session.context} to go ahead"), compact=True)
        self._reason = Input(placeholder="w: say why, for whoever comes next", max_length=LONGEST_REASON, compact=True)
        self._reason.display = ACTIONS[request.verb].cordons and not changed
        self._confirm = Button(request.verb.capitalize(), id="confirm", compact=True, disabled=True)
        self._accept = Button(_switch(_ACCEPT, on=False), id="accept", compact=True)
        self._test = Button("T test first", id="test", compact=True)
        self._test.display = self._accept.display = self._accepted = False

    def compose(self) -> ComposeResult:
        request = self._request
        has_switches = ACTIONS[request.verb].evicts and not self._changed
        with frame(
            f"{request.heading} {listing(request.pods or request.nodes, 2)} in {self._screen_context.session.context}"
        ):
            yield self._scroll
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield self._confirm
                yield self._accept
                yield self._test
                for name, label in _DRAIN_SWITCHES.items() if has_switches else ():
                    yield Button(_switch(label, on=False), name=name, compact=True)
            yield self._typed
            yield self._reason

    def on_mount(self) -> None:
        if self._changed:
            self._show(self._changed)
        else:
            self._replan()

    def _replan(self) -> None:
        self.plan, self._confirm.disabled, self._typed.display = None, True, False
        self.hold("planning")
        self._text.update(
            self._screen_context.text(
                Cell(
                    "Reading the cluster afresh. For a restart, this waits to see the control plane renew its Leases…",
                    "muted",
                )
            )
        )
        self.run_worker(self._make_plan(), exclusive=True)

    async def _make_plan(self) -> None:
        assert self._screen_context.live
        try:
            self._show(await self._screen_context.live.planner.plan(self._request))
        except ConsoleError as error:
            self._text.update(self._screen_context.text(Cell(f"No plan can be made: {error}", "failed")))
            self.get_ready()

    def _show(self, plan: Plan) -> None:
        text = self._screen_context.text
        parts: list[RenderableType] = [text(Cell(f"Context {plan.context}, as {plan.actor}", "muted"))]
        if self._changed:
            parts.insert(0, text(Cell("The plan has changed since you agreed to it.", "degraded"), bold=True))
        for heading, lines in plan.sections():
            parts.append(text(Cell(heading, _ROLES.get(heading, "accent")), bold=True))
            more = [f"and {len(lines) - MOST_LINES} more; --dry-run prints them all"] if lines[MOST_LINES:] else []
            parts += [hanging(text(Cell("· ", "muted")), text(line)) for line in (*lines[:MOST_LINES], *more)]
        self._text.update(Group(*parts))
        # A few refused nodes need not hold up the rest, but a drain is all or nothing.
        self.plan = None if plan.refusals and ACTIONS[plan.request.verb].evicts else plan.without_refusals()
        if self.plan and plan.refusals:
            self._confirm.label = f"{plan.request.verb.capitalize()} the other {len(self.plan.request.nodes)}"
        self._typed.display = bool(self.plan and plan.sweeping)
        self._accept.display = bool(self.plan and self.plan.hazards)
        self._test.display = not self._changed and any(task.offers_test for task in plan.tasks)
        self._allow()
        self.get_ready()

    def _allow(self) -> None:
        plan = self.plan
        unnamed = plan is not None and bool(plan.sweeping) and self._typed.value != plan.context
        self._confirm.disabled = plan is None or unnamed or (bool(plan.hazards) and not self._accepted)

    def on_input_changed(self) -> None:
        self._allow()

    def on_input_submitted(self) -> None:
        if self.focused is self._typed:
            self._confirm.press()
        else:  # the end of a sentence is no yes
            self.set_focus(self._confirm if self._confirm.focusable else self.query_one("#cancel"))

    def action_tick(self) -> None:
        """Toggles the focused switch on Space. Space never presses the confirm button."""
        if isinstance(button := self.focused, Button) and (button.name or button is self._accept):
            button.press()

    def action_test_first(self) -> None:
        if self.plan and self._test.display:
            self.dismiss(Request("test", tuple(task.node for task in self.plan.tasks if task.offers_test)))

    def action_why(self) -> None:
        if self._reason.display:
            self._reason.focus()

    def _with_reason(self, plan: Plan) -> Plan:
        reason = clean(self._reason.value.strip())
        return replace(plan, request=replace(plan.request, reason=reason)) if reason else plan

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        if not self.is_ready:
            return
        if pressed.button is self._accept:
            self._accepted = not self._accepted
            self._accept.label = _switch(_ACCEPT, on=self._accepted)
            self._allow()
        elif pressed.button is self._test:
            self.action_test_first()
        elif name := pressed.button.name:
            on = not getattr(self._request.drain, name)
            pressed.button.label = _switch(_DRAIN_SWITCHES[name], on=on)
            self._request = replace(self._request, drain=replace(self._request.drain, **{name: on}))
            self._replan()
        else:
            self.dismiss(self._with_reason(self.plan) if self.plan and pressed.button is self._confirm else None)

    def on_resize(self) -> None:
        self._scroll.styles.max_height = max(3, self.size.height - 6 - self._reason.display)

    def action_scroll(self, lines: int) -> None:
        self._scroll.scroll_relative(y=lines, animate=False)


def _switch(label: str, *, on: bool) -> Content:
    """Returns a switch's label with [x] or [ ], because Textual's checkbox shows its state by colour alone."""
    return Content(f"[{'x' if on else ' '}] {label}")
