"""What no cluster's objects look like. A small file that is built otherwise can take minutes and gigabytes to read."""

from collections.abc import Sized

MOST_DEPTH = 200
MOST_VALUES = 1_000_000
LONGEST_OBJECT = 16 * 2**20
"""The most characters that one object may have. etcd stores nothing over 1.5 MiB, before indenting."""
SMALLEST_OBJECT = len('{"metadata":{"name":"a"}}')
MOST_EMPTY = 1000
MOST_ALIAS_GROWTH = 10

TOO_DEEP = "is nested too deeply"


class Excess(Exception):
    """Raised when a file passes a limit, so the rest is not read. The message follows the file's name in a sentence."""


class Entries:
    """Counts a file's documents and list items, to refuse a file that consists mostly of empty or repeated entries."""

    def __init__(self) -> None:
        self._spare = MOST_EMPTY
        self._last: Sized = ""

    def add(self, entry: Sized) -> None:
        """Counts one entry, and raises if too many were empty. Each real entry allows one empty entry."""
        self._spare += 1 if len(entry) >= SMALLEST_OBJECT and entry != self._last else -1
        self._last = entry
        if self._spare < 0:
            raise Excess(f"has over {MOST_EMPTY:,} documents or items that are empty, damaged or repeated")


def refuse_filler(text: str) -> None:
    """Raises if the text has a stretch that is longer than any object and lacks the word `metadata`."""
    position = 0
    while position + LONGEST_OBJECT < len(text):
        position = text.rfind("metadata", position + 1, position + LONGEST_OBJECT)
        if position < 0:
            raise Excess(f"has over {LONGEST_OBJECT // 2**20} MiB of empty documents or other text without an object")
