"""What all the sections of a profile share."""

import re
from collections.abc import Iterable

from msgspec import Struct

from console.errors import ConsoleError
from console.model.selectors import parse_selector


class Section(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


def check_pattern(key: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"`{key}` is not a regular expression: {error}") from None


def check_selectors(selectors: Iterable[str]) -> None:
    try:
        for selector in selectors:
            parse_selector(selector)
    except ConsoleError as error:
        raise ValueError(str(error)) from None
