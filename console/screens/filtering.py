"""The filter that `/` opens, on lists and on logs."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.widgets import Input

from console.model.nodes import Node
from console.screens.base import ConsoleScreen
from console.state.traits import Trait
from console.widgets.screen_context import ScreenContext

_LABEL = re.compile(r"([\w./-]+)(!=|==?)([^=,]*)")


class _Term(NamedTuple):
    word: str
    label: tuple[str, ...]
    """The label's key, operator and value, if the word has the form of a label requirement."""
    is_wanted: bool

    @classmethod
    def of(cls, typed: str) -> "_Term":
        word = typed.removeprefix("!") or typed
        label = _LABEL.fullmatch(word)
        return cls(word, label.groups() if label else (), word == typed)


@lru_cache(maxsize=256)
def _labels_called(key: str, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if f"/{name}".lower().endswith(f"/{key}")]


class Query:
    """Words to find, !words to leave out, and `key=value` or `key!=value` for what a row's nodes must have."""

    def __init__(self, text: str, traits: Mapping[str, Trait]) -> None:
        self.words = [term for word in text.lower().split() for term in _terms(word)]
        self._traits = {filter_key(title): trait for title, trait in traits.items()}
        self._terms = [_Term.of(word) for word in self.words]

    def __bool__(self) -> bool:
        return bool(self.words)

    def finds(self, text: str, nodes: Callable[[], Iterable[Node]] = tuple) -> bool:
        text = text.lower()
        for word, label, is_wanted in self._terms:
            if (word in text or bool(label and any(self._has(node, *label) for node in nodes()))) != is_wanted:
                return False
        return True

    def _has(self, node: Node, key: str, operator: str, value: str) -> bool:
        """Whether the node meets a label requirement. The label's key may be given without its domain."""
        values = {node.labels[name] for name in _labels_called(key, tuple(node.labels))}
        if key in self._traits:
            values.add(self._traits[key](node))
        return (value in ({each.lower() for each in values if each} or {""})) != (operator == "!=")


def filter_key(title: str) -> str:
    return title.replace(" ", "-")


def _terms(word: str) -> list[str]:
    """Splits a word at its commas if every part is a label requirement, as in kubectl's selectors."""
    terms = word.split(",")
    return terms if all(map(_LABEL.fullmatch, terms)) else [word]


class FilteredScreen(ConsoleScreen):
    PLACEHOLDER: ClassVar[str] = "filter: words to find, !words to leave out"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "filter", "Filter; ! before a word leaves it out")]

    def __init__(self, screen_context: ScreenContext) -> None:
        super().__init__(screen_context)
        self._filter = Input(placeholder=self.PLACEHOLDER, compact=True, select_on_focus=False)
        self._filter.display = False

    @property
    def wanted(self) -> Query:
        return Query(self._filter.value, self.session.state.traits)

    @property
    def is_typing(self) -> bool:
        return self.focused is self._filter

    def filter_by(self, text: str) -> None:
        self._filter.value, self._filter.display = text, bool(text)

    def on_input_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self._leave_filter(self._filter.value)

    def _leave_filter(self, text: str = "") -> None:
        self.filter_by(text)
        self.set_focus(self.query_one(self.AUTO_FOCUS or "*"))

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_back(self) -> None:
        if self._filter.display:
            self._leave_filter()
            self.redraw()
        else:
            super().action_back()
