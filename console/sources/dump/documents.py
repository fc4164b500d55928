"""Finding the JSON and YAML documents in a file, among whatever else the terminal caught."""

import json
import re
from collections.abc import Callable, Iterator

import msgspec
import yaml

from console.sources.dump.limits import TOO_DEEP, Entries, Excess, refuse_filler
from console.sources.dump.prompts import is_prompt
from console.sources.dump.transcoding import transcode

LONGEST_PREAMBLE = 20_000

_KEYS = "(?:apiVersion|kind|items|metadata)"
_KYAML = re.compile(rf"\{{\s*(?:\#.*\n\s*)*{_KEYS}:")
_START = re.compile(
    rf"""^(?P<indent>[ \t]*+)(?: (?P<braces>[{{\[]\s*["{{}}]|{_KYAML.pattern}) | (?:-[ ])?["']?{_KEYS}["']?[ ]*: )""",
    re.MULTILINE | re.VERBOSE,
)
# Far into a file, which may be a log, only the first lines that kubectl or the API server prints count as a start.
_LATE_START = re.compile(
    r"""^(?P<indent>)(?P<braces>\{\s*(?:"kind": ?"\w+",\s*)?)?"?apiVersion"?: ?"?(?:[\w.]+/)?v1\b""", re.MULTILINE
)
# Where an output in the other format was appended. JSON may lack its last line end.
_TO_BRACES = re.compile(rf"""^(?:\{{|\[(?=\s*\{{))(?:[ {{]*$|.*?{_KEYS}"? *:)""", re.MULTILINE)
_TO_BLOCKS = re.compile(rf"(?<=\n)(?:- )?{_KEYS}:(?=\s)|(?<=\}})apiVersion: \S+\n")
# Signs that text which is about to be dropped as a warning or a prompt is some command's output.
_OUTPUT = re.compile(r'\{"(?:apiVersion":|kind":"\w+","apiVersion":)|\bName: {2,}\S+$|^# TYPE \w+ \w+$', re.MULTILINE)
# Warnings, prompts and code fences start in the first column, where data has only brackets and top-level keys.
_NOT_JSON = re.compile(r'^(?:[^\s{}\[\]"]|\[\w).*', re.MULTILINE)
_NOT_YAML = re.compile(r"""^(?!(?!error:|warning:)["']?[a-z]\w*["']? *:(?:\s|$)|-(?:\s|--|$)|\s).+""", re.MULTILINE)
_TOP_KEY = re.compile(r"^(?:---.*|\w+:)", re.MULTILINE)
_YAML_LINE = re.compile(r"""\s*(?:-(?: |$)|["']?[\w./-]+["']?:(?: |$))""")
_LAST_OF_A_LIST = re.compile(r"""(?:kind: \w*List|metadata: \{\}|  (?:resourceVersion|selfLink): ["'].*["'])\s*$""")
_LONGEST_EPILOGUE = 2000
_SAVE_APART = ", which is left out. Save that output to a file of its own"
_VALUES = msgspec.json.Decoder(msgspec.Raw)

Complain = Callable[[str], None]


def text_of(data: bytes) -> str:
    # A file that was cut may end in the middle of a character, and a log may hold any bytes.
    text = data.decode(json.detect_encoding(data), errors="replace").removesuffix("\ufffd")
    if "\r" in text:
        # A terminal that was given CRLF adds a CR of its own.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined keep their BOMs.
    return text.replace("\ufeff", "")


def has_document(text: str) -> bool:
    return _START.search(text) is not None


def unindented(text: str, indent: str) -> str:
    """Removes an indent from every line, such as the indent that a paste into a ticket has added."""
    return text.removeprefix(indent).replace(f"\n{indent}", "\n") if indent else text


def documents(
    text: str, complain: Complain, progress: Callable[[float], None] = lambda share: None
) -> Iterator[msgspec.Raw]:
    """Yields each document of a text as JSON. A damaged document is left out whole."""
    blank = len(text) - len(text.lstrip("\n"))  # where logs or descriptions were taken out
    start = _START.search(text, blank, blank + LONGEST_PREAMBLE) or ("apiVersion" in text and _LATE_START.search(text))
    if not start or not re.search(rf"""{_KEYS}["']? *:""", text):
        return
    try:
        refuse_filler(text)
        reader = _Reader(len(text), complain, progress)
        reader.skip(text[: start.start()])
        text = unindented(text[start.start() :], start["indent"])
        yield from reader.read(text, in_braces=bool(start["braces"]))
    except Excess as excess:
        complain(str(excess))
    except RecursionError:
        complain(TOO_DEEP)


class _Reader:
    def __init__(self, length: int, complain: Complain, progress: Callable[[float], None]) -> None:
        self._length, self._complain, self._progress = length, complain, progress
        self._line, self._offset = 1, 0
        """The line and the offset at which the piece that is being read starts."""
        self._entries = Entries()

    def skip(self, preamble: str) -> None:
        if found := _OUTPUT.search(preamble):
            self._left_out(preamble, found.start())
        self._line += preamble.count("\n")

    def read(self, text: str, *, in_braces: bool) -> Iterator[msgspec.Raw]:
        """Yields the documents of a text as JSON. Appended outputs may alternate between JSON and YAML."""
        try:
            values = _VALUES.decode_lines(text) if in_braces else []
        except msgspec.DecodeError:
            values = []
        if values:
            yield from self._counted(values)
            return
        start = 0
        while start < len(text):
            turn = (_TO_BLOCKS if in_braces else _TO_BRACES).search(text, start + 1)
            end = turn.start() if turn else len(text)
            yield from (self._in_braces if in_braces else self._in_blocks)(text[start:end])
            start, in_braces = end, not in_braces

    def _in_braces(self, text: str) -> Iterator[msgspec.Raw]:
        """Yields the documents of a text in JSON or KYAML, which both start with a brace."""
        for piece in _braced_pieces(self._without(_NOT_JSON, text)):
            if _KYAML.match(piece):
                # The parser would stop at the closing brace, and say nothing of what follows.
                document, brace, piece = piece.partition("\n}")
                yield from self._counted(self._yaml(document + brace))
                self._passed(document + brace)
                yield from self._counted(self._json(piece)) if _has_output(piece) else ()
            else:
                yield from self._counted(self._json(piece))
            self._passed(piece)

    def _in_blocks(self, text: str) -> Iterator[msgspec.Raw]:
        for piece in _yaml_pieces(text):
            yield from self._counted(self._yaml(_without_epilogue(self._without(_NOT_YAML, piece))))
            self._passed(piece)

    def _without(self, noise: re.Pattern[str], text: str) -> str:
        outputs = list[int]()

        def drop(line: re.Match[str]) -> str:
            if _OUTPUT.search(line[0]):
                outputs.append(line.start())
            return ""

        rest = noise.sub(drop, text)
        if outputs:
            self._left_out(text, outputs[0])
        return rest

    def _left_out(self, text: str, offset: int) -> None:
        line = self._line + text.count("\n", 0, offset)
        self._complain(f"has another command's output at line {line}{_SAVE_APART}")

    def _counted(self, values: list[msgspec.Raw]) -> list[msgspec.Raw]:
        for value in values or [msgspec.Raw()]:
            self._entries.add(value)
        return values

    def _passed(self, piece: str) -> None:
        self._line += piece.count("\n")
        self._offset += len(piece)
        self._reached(0)

    def _reached(self, offset: int) -> None:
        self._progress((self._offset + offset) / self._length)

    def _json(self, piece: str) -> list[msgspec.Raw]:
        data = piece.rstrip().encode()
        try:
            return _VALUES.decode_lines(data)
        except msgspec.DecodeError as error:
            byte = _byte_of(error)
        if before := _before_prompt(data):
            return [before]
        if byte is None:
            self._complain(f"is cut short: the document that starts at line {self._line} has no end")
        else:
            wrong = self._line + data.count(b"\n", 0, byte)
            self._complain(f"is not valid JSON at line {wrong}")
        return []

    def _yaml(self, piece: str) -> list[msgspec.Raw]:
        try:
            value = transcode(piece, self._entries, self._reached)
        except (yaml.YAMLError, ValueError) as error:
            if "nesting depth" in (getattr(error, "problem", None) or ""):  # newer libyamls have a limit of their own
                raise Excess(TOO_DEEP) from None
            # The parser's own message quotes the text, which may be a Secret's.
            mark = getattr(error, "problem_mark", None)
            wrong = mark.line if mark else 0
            at_end = mark and wrong >= piece.rstrip().count("\n")
            self._complain(f"is {'cut short' if at_end else 'not valid YAML'} at line {self._line + wrong}")
            return []
        # kubectl sorts its keys, so a list's kind comes after its items.
        if isinstance(value, dict) and value.keys() == {"apiVersion", "items"}:
            self._complain(f"is cut short: the list that starts at line {self._line} has no end")
            return []
        # An indented output that follows a list reads as more of the list's metadata.
        if isinstance(value, dict) and isinstance(meta := value.get("metadata"), dict) and {"kind", "Name"} & set(meta):
            self._complain(f"has an indented output after the list that starts at line {self._line}{_SAVE_APART}")
        return [] if value is None else [msgspec.Raw(msgspec.json.encode(value))]


def _has_output(text: str) -> bool:
    return has_document(text) or _OUTPUT.search(text) is not None


def _byte_of(error: msgspec.DecodeError) -> int | None:
    found = re.search(r"\(byte (\d+)\)", str(error))
    return int(found[1]) if found else None


def _before_prompt(data: bytes) -> msgspec.Raw | None:
    """Returns the JSON document at the start of the data, if only stray text such as a shell prompt follows it."""
    try:
        return _VALUES.decode(data)
    except msgspec.DecodeError as error:
        if "trailing characters" not in str(error):
            return None
        end = (_byte_of(error) or 1) - 1
    rest = data[end:].decode(errors="replace")
    return None if _has_output(rest) or re.search(r'"\s*:', rest) else _VALUES.decode(data[:end])


def _braced_pieces(text: str) -> Iterator[str]:
    start = 0
    while (end := text.find("\n{", start) + 1) > 0:
        yield text[start:end]
        start = end
    yield text[start:]


def _yaml_pieces(text: str) -> Iterator[str]:
    """Splits YAML into documents, also where only a repeated key shows that `>>` has appended another."""
    start, keys = 0, set[str]()
    for key in _TOP_KEY.finditer(text):
        if _NOT_YAML.match(text, key.start()):
            continue
        if key[0] in keys or key[0].startswith("---"):
            yield text[start : key.start()]
            start, keys = key.start(), set()
        keys.add(key[0])
    yield text[start:]


def _without_epilogue(piece: str) -> str:
    """Removes a shell prompt or other stray lines from the end of a YAML document."""
    end = position = len(piece)
    for line in reversed(piece[-_LONGEST_EPILOGUE:].splitlines(keepends=True)[1:]):
        if _YAML_LINE.match(line):
            end = position if _LAST_OF_A_LIST.match(line) else end
            break
        position -= len(line)
        if is_prompt(line.rstrip("\n")) and not line.rstrip().endswith(("'", '"')):
            end = position
    return piece[:end] if piece[end:].strip() and not _has_output(piece[end:]) else piece
