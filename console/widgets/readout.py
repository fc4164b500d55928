"""Text that is drawn from the session, and repainted only when it differs."""

from rich.text import Text
from textual import events
from textual.widgets import Static

from console.widgets.screen_context import ScreenContext

NARROW, TALL = 100, 32
"""A terminal with fewer columns than NARROW gets shorter words, and one with TALL lines gets more room."""


class Readout(Static):
    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(markup=False)
        self.screen_context, self.session, self.text = screen_context, screen_context.session, screen_context.text
        self._shown: list[Text] | None = None

    def lines(self) -> list[Text]:
        raise NotImplementedError

    def redraw(self) -> None:
        lines = self.lines()
        if lines != self._shown:
            # Laying the screen out again is the costly part, and is needed only if the height can change.
            resized = self._shown is None or len(lines) != len(self._shown) or self._wraps([*lines, *self._shown])
            self._shown, self.display = lines, bool(lines)
            self.update(Text("\n").join(lines), layout=resized)

    def _wraps(self, lines: list[Text]) -> bool:
        return self.has_class("wraps") and any(line.cell_len > self.width for line in lines)

    @property
    def width(self) -> int:
        return self.app.size.width - 2

    @property
    def is_narrow(self) -> bool:
        return self.app.size.width < NARROW


class Clickable(Readout):
    """A line of text whose parts can be clicked, which presses the key that each part stands for."""

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._keys: list[tuple[int, str]] = []

    def joined(self, parts: list[tuple[str, Text]], gap: int) -> Text:
        line, self._keys = Text(), []
        for key, text in parts:
            line += text + Text(" " * gap)
            self._keys.append((line.cell_len, key))
        line.rstrip()
        return line

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self._keys if event.x <= end), None):
            self.app.simulate_key(key)
