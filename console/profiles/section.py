"""What all the sections of a profile share."""

import re

from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


def check_pattern(key: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"`{key}` is not a regular expression: {error}") from None
