"""Finding where a file changes its encoding, as it does when PowerShell appends to what another shell wrote.

A file is decoded in one encoding, so whatever was written in another would be dropped as noise.
"""

import json
import re

_WORDS_OF_AN_OUTPUT = ("metadata:", 'metadata":', "Name:  ", "# TYPE ")
_IN_UTF_8 = re.compile("|".join(_WORDS_OF_AN_OUTPUT).encode())
_IN_UTF_16 = re.compile("|".join(map("\0".join, _WORDS_OF_AN_OUTPUT)).encode())
_ASCII = re.compile(rb"[\t\r\n -~]{12}")


def line_of_second_encoding(data: bytes) -> int | None:
    """Returns the line at which a file changes its encoding, as where UTF-16 was appended to UTF-8, or None."""
    if b"\0" not in data or b"\0\0\0" in data[:64]:  # plain UTF-8, or no text at all
        return None
    if json.detect_encoding(data).startswith("utf-8"):
        offset = data.find(b"\0") if _IN_UTF_16.search(data) else None
    elif _IN_UTF_8.search(data) and (narrow := _ASCII.search(data)):
        offset = narrow.start() + 1  # a big-endian line ends in a byte that is ASCII too
    else:
        # In the other byte order, the letters stand at the other half of the offsets.
        is_big_endian = data[0] in b"\0\xfe"
        offset = next((word.start() for word in _IN_UTF_16.finditer(data) if word.start() % 2 != is_big_endian), None)
    return None if offset is None else data.count(b"\n", 0, offset) + 1
