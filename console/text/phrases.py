"""Turning values, and text that came from outside, into something safe to show."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import humanize

# C0 and C1 controls, direction overrides, line separators and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


# A digest, a container's id or a UUID. A GPU's UUID names the device, and stays.
_HASH = re.compile(r"\b(?:[0-9a-f]{24,}|(?<!GPU-)(?<!MIG-)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b")
LATEST = 2**37


def clean(text: str, limit: int = 4000) -> str:
    """Returns the text as one line without control characters. The result must still never be parsed as markup."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    if text.isascii() and text.isprintable():
        return text
    return _UNSAFE.sub("\ufffd", re.sub(r"\r?\n|\t", " ", text))


def inert(lines: Iterable[str]) -> str:
    """The lines as shell comments. A line with special characters is quoted too, as zsh's prompt has no comments."""

    def quoted(line: str) -> str:
        return "'" + line.replace("'", "\u2019") + "'" if re.search(r"""[$`;|&<>(){}!\\'"]""", line) else line

    return "\n".join(f"# {quoted(clean(line))}" for line in lines)


def _sane(seconds: float) -> float:
    """Clamps a time to the range that a date can show, because a damaged file can hold any number."""
    return min(max(0, seconds), LATEST)


def clock(at: float) -> str:
    return datetime.fromtimestamp(_sane(at), UTC).strftime("%H:%M:%SZ")


def moment(at: float, beside: float) -> str:
    """Formats a time of day, with its date if that differs from the date of `beside`."""
    return (
        clock(at)
        if at // 86400 == beside // 86400
        else f"{datetime.fromtimestamp(_sane(at), UTC):%Y-%m-%d} {clock(at)}"
    )


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(_sane(at), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def age(seconds: float) -> str:
    """Formats a duration in its largest unit only, such as "3h", to fit a column."""
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def duration(seconds: float) -> str:
    return humanize.precisedelta(round(_sane(seconds)), format="%d")


def roughly(seconds: float) -> str:
    return humanize.naturaldelta(_sane(seconds))


def count(number: int, noun: str) -> str:
    return f"{humanize.intcomma(number)} {noun}{'' if number == 1 else 's'}"


def listing(names: Collection[str], most: int = 3) -> str:
    """Joins names as 'a, b and c', or as 'a, b, c and 5 more' beyond `most`."""
    shown = list(names)[:most]
    if len(names) > most:
        shown.append(f"{humanize.intcomma(len(names) - most)} more")
    return humanize.natural_list(shown) if shown else ""


def in_quotes(text: str) -> str:
    """Puts the text in quotation marks without its final full stop, so that the quote can end a sentence."""
    return f'"{text.removesuffix(".")}"'


def abridged(text: str, limit: int) -> str:
    """Shortens an error to `limit` characters. Its hashes go first, and then whole words from its middle."""
    if len(text) > limit:
        text = _HASH.sub("…", text)
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 4], text[len(text) - (limit - limit // 4 - 3) :]
    return f"{head.rpartition(' ')[0] or head} … {tail.partition(' ')[2] or tail}"
