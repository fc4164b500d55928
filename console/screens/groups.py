"""The nodes that have devices, by pool, zone, instance type, kernel and driver, so that a pattern shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from textual.widget import Widget

from console.model.findings import WORST_FIRST, Status
from console.model.nodes import Node
from console.screens.base import Hints
from console.screens.filtering import filter_key
from console.screens.listing import ListScreen
from console.text.phrases import count, listing
from console.views.briefing import plainly
from console.views.charts import gauge
from console.views.marks import MARKS, STALE, Cell, number
from console.widgets.columns import Column
from console.widgets.fleet_map import Bands, FleetMap
from console.widgets.screen_context import ScreenContext
from console.widgets.verdict import Explanation

Key = tuple[str, str]
"""The key of a group: the name of a trait, such as "kernel", and the trait's value."""


@dataclass
class Group:
    nodes: int = 0
    status: Status = "info"
    causes: Counter[str] = field(default_factory=Counter)
    """By cause, how many of the group's nodes are broken."""

    def add(self, status: Status, cause: str, nodes: int) -> None:
        self.nodes += nodes
        self.status = min(self.status, status, key=WORST_FIRST.__getitem__)
        if status in ("critical", "warning"):
            self.causes[cause or status] += nodes

    @property
    def broken(self) -> int:
        return self.causes.total()

    @property
    def share(self) -> float:
        return self.broken / self.nodes

    @property
    def weight(self) -> float:
        """A score that is high if the group has many broken nodes and few working nodes."""
        return self.broken * self.share


class GroupsScreen(ListScreen[Key]):
    COLUMNS = (
        Column(""),
        Column("BY"),
        Column("GROUP", least=20, keep_both_ends=True),
        Column("NODES", "right"),
        Column("BROKEN", "right"),
        Column("SHARE", spare=1),
        Column("MOSTLY", least=20),
    )
    GUIDE = (
        ("BY", "What the group's nodes have in common. That which best sets the broken ones apart comes first."),
        ("BROKEN", "Its nodes with a critical fault or a warning."),
        ("MOSTLY", "The most common cause among them."),
    )

    def __init__(self, screen_context: ScreenContext, show_nodes: Callable[[str], None]) -> None:
        """`show_nodes` is called with a filter for the group that the user chooses."""
        super().__init__(screen_context)
        self._show_nodes = show_nodes
        self._groups: dict[Key, Group] = {}
        self._fleet = Group()
        self._map = FleetMap(screen_context, self._bands)
        self._statuses: list[tuple[tuple[str, ...], Status]] = []
        """The traits and the status of each node with devices, in the order of the nodes' names."""
        self._traits: dict[str, tuple[Node, tuple[str, ...]]] = {}

    def body(self) -> Iterable[Widget]:
        return self._map, *super().body()

    def on_table_moved(self) -> None:
        self._map.redraw()

    def _bands(self) -> tuple[str, str, Bands]:
        """Groups the nodes by the selected row's trait, with the groups in the order of the table."""
        if (selected := self.table.selected) is None:
            return "", "", {}
        bands: dict[str, list[Status]] = {value: [] for title, value in self.table.keys if title == selected[0]}
        place, is_stale = list(self.session.state.traits).index(selected[0]), self.session.diagnosis.held("node")
        for values, status in self._statuses:
            bands.get(values[place], []).append("unknown" if is_stale else status)
        return *selected, bands

    def version(self) -> object:
        return self.session.revision if self.screen_context.live is None else self.session.now() // 2

    def _likes(self) -> Counter[tuple[tuple[str, ...], Status, str]]:
        """Counts the nodes by their traits and by the status and the cause of their worst row."""
        state, likes, known = self.session.state, Counter[tuple[tuple[str, ...], Status, str]](), self._traits
        self._statuses = []
        for name, node in sorted(state.all(Node).items()):
            if rows := self.session.diagnosis.devices_on(name):
                if name not in known or known[name][0] is not node:
                    known[name] = node, tuple(trait(node) for trait in state.traits.values())
                worst = min(rows, key=lambda row: WORST_FIRST[row.status]) if rows[1:] else rows[0]
                cause = (
                    " + ".join(sorted({row.brief for row in rows if row.status == worst.status}))
                    if rows[1:]
                    else worst.brief
                )
                likes[known[name][1], worst.status, cause] += 1
                self._statuses.append((known[name][1], worst.status))
        return likes

    def keys(self) -> list[Key]:
        groups, self._fleet = defaultdict[Key, Group](Group), Group()
        for (values, status, cause), nodes in self._likes().items():
            for group in (self._fleet, *(groups[key] for key in zip(self.session.state.traits, values, strict=True))):
                group.add(status, cause, nodes)
        self._groups, best = groups, dict[str, float]()
        for (title, value), group in groups.items():
            if value:
                best[title] = max(best.get(title, 0), group.weight)
        shown = (key for key in groups if key[0] in best)
        return sorted(shown, key=lambda key: (-best[key[0]], key[0], -groups[key].weight, key[1]))

    def cells(self, key: Key) -> Sequence[Cell]:
        group = self._groups[key]
        mark = STALE if self.session.diagnosis.held("node") else MARKS[group.status]
        return (
            mark,
            Cell(key[0], "muted"),
            Cell(key[1]) if key[1] else Cell("none", "muted"),
            Cell(number(group.nodes)),
            Cell(number(group.broken), mark.role if group.broken else "muted"),
            Cell(f"{gauge(group.share, 8)} {group.share:4.0%}" if group.broken else "", mark.role),
            Cell("".join(cause for cause, _ in group.causes.most_common(1)), mark.role),
        )

    def amounts(self, key: Key) -> Mapping[str, float]:
        group = self._groups[key]
        return {"NODES": group.nodes, "BROKEN": group.broken, "SHARE": group.share}

    def is_fault(self, key: Key) -> bool:
        return self._groups[key].status not in ("healthy", "info")

    def explain(self, key: Key) -> Explanation:
        (title, value), group, fleet = key, self._groups[key], self._fleet
        which = f"with {title} {value}" if value else f"that show no {title}"
        causes = listing([f"{cause} ({nodes:,})" for cause, nodes in group.causes.most_common()])
        text = f"Broken: {group.broken:,} of the {count(group.nodes, 'node')} {which}"
        if others := fleet.nodes - group.nodes:
            text += f", and {fleet.broken - group.broken:,} of the other {others:,}"
        return Explanation(
            _as_filter(key), plainly(f"{text}. Causes: {causes}." if causes else f"{text}."), "its nodes"
        )

    def nothing(self) -> str:
        return "No node with devices shows a pool, a zone, an instance type, a kernel or a driver version."

    def hints(self) -> Hints:
        return [("esc", "back"), ("enter", "nodes"), *super().hints()]

    def open(self, key: Key) -> None:
        if self.is_active:
            self._show_nodes(_as_filter(key))
            self.app.pop_screen()


def _as_filter(key: Key) -> str:
    return f"{filter_key(key[0])}={key[1]}"
