"""Making up names. An alias comes from a name's form and its place among the others, and never from its letters."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from itertools import count
from random import Random
from string import ascii_lowercase, digits

Form = tuple[str, ...]
"""The form of an alias: for each position, the characters that may stand there."""

_ORDERED = 4
"""The first this many characters of an alias decide where the alias sorts."""
_CONSONANTS, _VOWELS = "bdfghjklmnprstvz", "aeiou"
_GENERATED = "bcdfghjklmnpqrstvwxz"
"""The letters that Kubernetes uses, with the digits from 2, for the random endings of pods' names."""


def numbered(prefix: str, names: Collection[str], taken: Container[str]) -> dict[str, str]:
    """Gives each name an alias of the prefix and a number, in the names' order, so that sorted lists stay sorted."""
    width = max(3, len(str(2 * len(names))))
    free = (alias for number in count(1) if (alias := f"{prefix}{number:0{width}}") not in taken)
    return dict(zip(sorted(names), free, strict=False))


def made_up(words: Iterable[str], taken: Container[str]) -> dict[str, str]:
    """Gives each word a made-up word of the same form. Similar words keep their order."""
    by_start = defaultdict[Form, list[str]](list)
    for word in sorted(words):
        by_start[_form_of(word)[:_ORDERED]].append(word)
    random, used, aliases = Random(0), set[str](), dict[str, str]()

    def drawn(form: Form) -> str:
        return "".join(map(random.choice, form))

    for form, group in by_start.items():
        for word, start in zip(group, sorted(drawn(form) for _ in group), strict=True):
            rest = _form_of(word)[_ORDERED:]
            # It grows only when those of its own length are used up.
            tries = (start + drawn(rest + rest[-1:] * (attempt // 100)) for attempt in count())
            aliases[word] = next(alias for alias in tries if alias not in used and alias not in taken)
            used.add(aliases[word])
    return aliases


def _form_of(word: str) -> Form:
    """The form that a word's alias must keep, as rules recognise pod endings and hashes by length and alphabet."""
    has_digit = re.search(r"\d", word) is not None
    if re.fullmatch(rf"[{_GENERATED}2-9]{{5}}|[{_GENERATED}2-9]{{8,10}}", word):
        return (*(_GENERATED,) * (len(word) - 1), "23456789" if has_digit else _GENERATED)
    if word.isdecimal():
        return (digits,) * max(8, len(word))
    if has_digit and len(word) == 5:
        return (_VOWELS, *(ascii_lowercase,) * 3, digits)
    length = len(word) if len(word) in (5, 8, 9, 10) else 8 if len(word) > 10 else 6
    letters = ((_CONSONANTS, _VOWELS) * 5)[:length]
    return (*letters[:-1], digits) if has_digit else letters
