"""One YAML document as JSON, an object at a time.

A YAML loader builds a tree of the whole document, at 40 times its size, and recurses in C until the stack ends.
So this takes the parser's events, and encodes each item of a list as soon as it is complete.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from console.sources.dump.limits import MOST_ALIAS_GROWTH, MOST_DEPTH, MOST_VALUES, TOO_DEEP, Entries, Excess

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SCALARS = yaml.SafeLoader("")
# To Kubernetes, `2026-12-25` and `=` are strings. YAML 1.1 has types for them.
_NOT_TEXT = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_LONGEST_NUMBER = 32
_MERGE = "<<"


def transcode(text: str, entries: Entries, reached: Callable[[int], None]) -> Any:
    """Parses the first YAML document, with a list's items as JSON. `reached` is told the offset of each item."""
    return _Document(text, entries, reached).read()


class _Slices:
    """A file-like view of a text that hands out slices, so that the YAML parser need not copy the whole text."""

    def __init__(self, text: str) -> None:
        self._text, self._offset = text, 0

    def read(self, size: int = 2**16, /) -> str:
        self._offset += size
        return self._text[self._offset - size : self._offset]


class _Document:
    def __init__(self, text: str, entries: Entries, reached: Callable[[int], None]) -> None:
        self._next: Callable[[], Any] = _PARSER(_Slices(text)).get_event
        self._entries, self._reached = entries, reached
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        """Roughly how many characters have been read so far, with every YAML alias written out."""
        self._values = 0
        """How many values the object that is being read has had so far."""

    def read(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), 0, has_items=True)
        self._next()  # what cannot follow the value is an error only now
        return value

    def _value(self, event: Any, depth: int, has_items: bool = False) -> Any:
        kind, before = type(event), self._size
        self._values += 1
        if self._values > MOST_VALUES:
            raise Excess(f"has an object of over {MOST_VALUES:,} values")
        if kind is yaml.ScalarEvent:
            value = event.value
            self._size += len(value) + 1
            if (event.implicit[0] or event.tag in _NOT_TEXT) and len(value) <= _LONGEST_NUMBER:
                value = _typed(value)
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= MOST_DEPTH:
            raise Excess(TOO_DEEP)
        else:
            self._size += 1
            if kind is yaml.MappingStartEvent:
                value = self._mapping(depth)
            else:
                value = self._items(depth) if has_items else self._sequence(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is yaml.ScalarEvent and not event.anchor:
                key = event.value
                self._size += len(key) + 1
            elif isinstance(key := self._value(event, depth + 1), dict | list | msgspec.Raw):
                raise _invalid(event)
            value = self._value(self._next(), depth + 1, depth == 0 and key == "items")
            if key == _MERGE and type(event) is yaml.ScalarEvent and event.implicit[0]:
                for other in reversed(value) if isinstance(value, list) else (value,):
                    if not isinstance(other, dict):
                        raise _invalid(event)
                    merged |= other
            else:
                mapping[str(key)] = value
        return merged | mapping if merged else mapping

    def _sequence(self, depth: int) -> list[Any]:
        sequence = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            sequence.append(self._value(event, depth + 1))
        return sequence

    def _items(self, depth: int) -> msgspec.Raw:
        array = bytearray(b"[")
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            item, self._values = msgspec.json.encode(self._value(event, depth + 1)), 0
            array += b"," + item if len(array) > 1 else item
            self._entries.add(item)
            self._reached(event.start_mark.index)
        array += b"]"
        return msgspec.Raw(array)

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _invalid(event)
        value, size = self._anchors[event.anchor]
        self._size += size
        if self._size > MOST_ALIAS_GROWTH * event.end_mark.index:
            raise Excess(f"has aliases that make it over {MOST_ALIAS_GROWTH} times as long")
        return value


@lru_cache(maxsize=4096)
def _typed(word: str) -> Any:
    tag = _SCALARS.resolve(yaml.ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    return _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, word)) if tag in _NOT_TEXT else word


def _invalid(event: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem_mark=event.start_mark)
