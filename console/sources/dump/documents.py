"""Finding the JSON and YAML documents in a file, among whatever else the terminal caught."""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import yaml

from console.encoding import decode_text

LONGEST_PREAMBLE = 20_000

_START = re.compile(
    r"""^[ \t]*(?: (?P<json>[{\[]\s*["{}]) | (?:-[ ])?["']?(?:apiVersion|kind|items|metadata)["']?[ ]*: )""",
    re.MULTILINE | re.VERBOSE,
)
# Warnings, prompts and code fences start in the first column, where data has only brackets and top-level keys.
_NOT_JSON = re.compile(r'^(?:[^\s{}\[\]"]|\[\w).*', re.MULTILINE)
_NOT_YAML = re.compile(r"""^(?!(?!error:|warning:)["']?[a-z]\w*["']? *:(?:\s|$)|-(?:\s|--|$)|\s).+""", re.MULTILINE)
_TOP_KEY = re.compile(r"^(?:---.*|\w+:)", re.MULTILINE)
_VALUES = msgspec.json.Decoder(msgspec.Raw)

Complain = Callable[[str], None]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """To Kubernetes, `2026-12-25` and `=` are strings. YAML 1.1 has types for them."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":timestamp", ":value"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def text_of(data: bytes) -> str:
    # A file that was cut may end in the middle of a character, and a log may hold any bytes.
    for end in (None, -1):
        with suppress(UnicodeDecodeError):
            text = decode_text(data[:end])
            break
    else:
        text = data.decode(errors="replace")
    # Files that were joined keep their BOMs.
    return re.sub(r"\r+\n?", "\n", text).replace("\ufeff", "")


def documents(text: str, complain: Complain) -> Iterator[msgspec.Raw]:
    """Each as JSON. One that is cut or damaged is left out whole, because a part of a list would pass for the list."""
    start = _START.search(text, 0, LONGEST_PREAMBLE)
    if start is None or not re.search(r"""\b(?:apiVersion|kind|items|metadata)["']? *:""", text):
        return
    # Blank lines take the place of the rest, so that line numbers stay true.
    text = "\n" * text.count("\n", 0, start.start()) + text[start.start() :]
    yield from _json_documents(text, complain) if start["json"] else _yaml_documents(text, complain)


def _json_documents(text: str, complain: Complain) -> Iterator[msgspec.Raw]:
    try:
        yield from _VALUES.decode_lines(text)
        return
    except (msgspec.DecodeError, RecursionError):
        pieces = re.split(r"^(?=\{)", _NOT_JSON.sub("", text), flags=re.MULTILINE)
    line = 1
    for piece in pieces:
        try:
            yield from _VALUES.decode_lines(piece.rstrip())
        except (msgspec.DecodeError, RecursionError) as error:
            if byte := re.search(r"\(byte (\d+)\)", str(error)):
                wrong = line + piece.encode().count(b"\n", 0, int(byte[1]))
                complain(f"is not valid JSON at line {wrong}")
            else:
                complain(f"is cut short: the document that starts at line {line} has no end")
        line += piece.count("\n")


def _yaml_documents(text: str, complain: Complain) -> Iterator[msgspec.Raw]:
    if text.lstrip("\n").startswith(" "):
        text = textwrap.dedent(text)
    line = 1
    for piece in _yaml_pieces(_NOT_YAML.sub("", text)):
        try:
            value = yaml.load(piece, _Loader)
            # kubectl sorts its keys, so a list's kind comes after its items.
            if isinstance(value, dict) and value.keys() == {"apiVersion", "items"}:
                complain(f"is cut short: the list that starts at line {line} has no end")
            elif "*" in piece and _size(value, {}) > 10 * len(piece):
                complain(f"has aliases that expand without measure, from line {line}")
            else:
                yield msgspec.Raw(msgspec.json.encode(value))
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            # The parser's own message quotes the text, which may be a Secret's.
            mark = getattr(error, "problem_mark", None)
            wrong = mark.line if mark else 0
            at_end = mark and wrong >= piece.rstrip().count("\n")
            complain(f"is {'cut short' if at_end else 'not valid YAML'} at line {line + wrong}")
        line += piece.count("\n")


def _yaml_pieces(text: str) -> Iterator[str]:
    """`>>` puts no `---` between two outputs, and a parser would keep only the last. A key that repeats parts them."""
    start, keys = 0, set[str]()
    for key in _TOP_KEY.finditer(text):
        if key[0] in keys or key[0].startswith("---"):
            yield text[start : key.start()]
            start, keys = key.start(), set()
        keys.add(key[0])
    yield text[start:]


def _size(value: Any, known: dict[int, int]) -> int:
    """With every alias written out."""
    if not isinstance(value, dict | list):
        return 1 + len(str(value)) // 10
    if id(value) not in known:
        known[id(value)] = 1 + sum(
            _size(each, known) for each in (value.values() if isinstance(value, dict) else value)
        )
    return known[id(value)]
