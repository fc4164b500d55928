"""The fleet as a picture: a band for each group, and a cell for each node."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from rich.text import Text

from console.model.findings import WORST_FIRST, Status
from console.text.phrases import clean
from console.views.marks import MARKS, Cell
from console.widgets.columns import Column, fitted
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

Bands = Mapping[str, Sequence[Status]]
"""By the name of a group, the status of each of its nodes, in the order of the nodes' names."""

WIDEST_LABEL = 26
_CELLS: dict[Status, Cell] = {**MARKS, "healthy": Cell("▪", "healthy")}
_LABEL = Column("", keep_both_ends=True)


class FleetMap(Readout):
    def __init__(self, screen_context: ScreenContext, bands: Callable[[], tuple[str, str, Bands]]) -> None:
        """`bands` gives the trait by which the nodes are grouped, the selected group's name, and the groups."""
        super().__init__(screen_context)
        self._bands = bands

    def lines(self) -> list[Text]:
        trait, selected, bands = self._bands()
        if not bands:
            return []
        room, margin = (
            max(3, self.app.size.height // 3 - 1),
            min(WIDEST_LABEL, max(len(name or "none") for name in bands)),
        )
        width = max(1, self.width - margin - 2)
        first = max(0, list(bands).index(selected) - room + 1)
        shown = dict(list(bands.items())[first : first + room])
        each = 1
        while sum(math.ceil(len(nodes) / each / width) for nodes in shown.values()) > room:
            each += 1
        scale = f"the worst of {each} nodes" if each > 1 else "a node"
        more = f", {len(shown)} of {len(bands)} groups" * (len(shown) < len(bands))
        lines = [self.text(Cell(f"By {trait}{more}. Each cell is {scale}.", "muted"))]
        for name, nodes in shown.items():
            cells = [min(nodes[at : at + each], key=WORST_FIRST.__getitem__) for at in range(0, len(nodes), each)]
            for at in range(0, len(cells), width):
                label = fitted(clean(name or "none") * (not at), _LABEL, margin)
                runs = ((_CELLS[status], len(list(alike))) for status, alike in groupby(cells[at : at + width]))
                marks = (Cell(mark.text * length, mark.role) for mark, length in runs)
                lines.append(self.text(Cell(f"{label}  ", "accent" if name == selected else "muted"), *marks))
        return lines
