"""Replacing names in every string of a recording.

A name is replaced word by word, and a word has one alias everywhere. So a pod's name still starts with its job's, and
a lock's holder still names its pod. Nodes and serials are replaced whole, because their numbers tell them apart.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from console.model.observations import ActionStep, Note
from console.model.selectors import parse_selector
from console.profiles import Profiles
from console.recording.format import Entry, Header
from console.recording.reader import Recording
from console.sharing.addresses import AddressAliases, find_addresses
from console.sharing.aliases import made_up, numbered
from console.sharing.fields import Role, Walk
from console.sharing.names import LONG_NUMBER, Names, beginnings
from console.sharing.vocabulary import Vocabulary, split, words_of
from console.text.credentials import scrub

_NOT_ONE_NAME: tuple[Role, ...] = ("text", "key", "version", "product", "image", "device", "provider")
# The timeline, findings and plans quote a cordon's reason. Nothing marks its end, so the rest of the text goes with it.
_QUOTED_REASON = re.compile(r"(was cordoned by .*?|cordoned the node at \S+): .*", re.DOTALL)


class Anonymizer:
    def __init__(self, recording: Recording, profiles: Profiles) -> None:
        """Learns the names from the whole recording, as a sentence in one part may name a pod that is long gone."""
        self._vocabulary = vocabulary = Vocabulary(profiles)
        names = _names_in(recording, vocabulary)
        vocabulary.public |= _spared_words(names, vocabulary)
        private = {word for name in names.all for word in words_of(name) if not vocabulary.is_public(word)}
        taken = private | vocabulary.public | vocabulary.ordinary
        hosts = {name for name in names.holders_without_pods() if private.isdisjoint(words_of(name))}
        nodes = {name for name in names.nodes | hosts if not _is_a_vendors(name, vocabulary)}

        self._names, self._namespaces = names.all, names.namespaces
        self._beginnings = {start for name in names.all for start in beginnings(name)[:-1]}
        self._whole = numbered("serial", names.serials, taken) | numbered("node", nodes, taken)
        self._words = made_up(private, taken)
        self._telling = {word for word in private - vocabulary.ordinary if _is_telling(word)}
        """The private words that are distinctive enough to be replaced wherever they occur, also outside a name."""
        self._addresses = AddressAliases()
        self._done: dict[tuple[str, bool], str] = {}
        self._walk = Walk(vocabulary, self._visit)

        own = names.of_objects | names.owners
        self.kept = sorted(name for name in own if name not in self._whole and private.isdisjoint(words_of(name)))
        """The names that stay unchanged, because they consist only of public words and small numbers."""
        self.ordinary = sorted(own.intersection(vocabulary.ordinary).difference(self.kept))
        """The names that are ordinary words too. They are replaced in fields, and stay in sentences."""

    def header(self, header: Header) -> Header:
        return replace(self._walk.over(header), anonymized=True)

    def entries(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if not isinstance(record := entry.record, Note):
                yield Entry(
                    entry.at, self._walk.over(_without_reason(record) if type(record) is ActionStep else record)
                )

    def text(self, text: str) -> str:
        return self._visit(text, "text")

    def _visit(self, text: str, role: Role) -> str:
        if role == "reason":
            return ""
        key = text, role not in _NOT_ONE_NAME and text.lower() in self._names
        if (done := self._done.get(key)) is None:
            done = self._done[key] = self._replaced(*key)
        return done

    def _replaced(self, text: str, is_a_name: bool) -> str:
        if not is_a_name:
            text = scrub(text)  # the release that made the recording may have known fewer credentials
        if "cordoned" in text:
            text = _QUOTED_REASON.sub(r"\1", text)
        pieces, position = [], 0
        for found in find_addresses(text):
            pieces += [self._renamed(text[position : found.start()], is_a_name), self._addresses.of(found)]
            position = found.end()
        return "".join([*pieces, self._renamed(text[position:], is_a_name)])

    def _renamed(self, text: str, is_a_name: bool) -> str:
        parts = split(text)
        lower = [part.lower() for part in parts]
        named_until = replaced_until = after_namespace = -1
        for start in range(0, len(parts), 2):
            whole = None
            for end, name in self._names_from(lower, start):
                starts_a_key = name in self._namespaces and lower[end + 1 : end + 2] == ["/"]
                in_a_key = start == after_namespace or (starts_a_key and not (start and lower[start - 1] == "."))
                if name in self._whole:
                    whole = end, self._whole[name]
                elif is_a_name or in_a_key or name not in self._vocabulary.ordinary:
                    named_until = max(named_until, end)
                if starts_a_key and start != after_namespace:
                    after_namespace = end + 2
            if start <= replaced_until:
                continue
            if whole:
                replaced_until, alias = whole
                parts[start : replaced_until + 1] = [alias, *[""] * (replaced_until - start)]
            elif start <= named_until or lower[start] in self._telling:
                parts[start] = self._words.get(lower[start], parts[start])
        return "".join(parts)

    def _names_from(self, parts: list[str], start: int) -> Iterator[tuple[int, str]]:
        """Yields each known name that begins at `start`, with the position of its last word, shortest first."""
        phrase, end = parts[start], start
        while True:
            if phrase in self._names:
                yield end, phrase
            if phrase not in self._beginnings or end + 2 >= len(parts):
                return
            phrase, end = phrase + parts[end + 1] + parts[end + 2], end + 2


def _names_in(recording: Recording, vocabulary: Vocabulary) -> Names:
    names = Names(vocabulary)
    walk = Walk(vocabulary, names.learn)
    walk.over(recording.header)
    walk.over(parse_selector(recording.header.selector))
    for entry in recording.entries():
        # A note's words are not learned: it is dropped, and would only be a source of mistakes.
        walk.over(replace(entry.record, text="") if isinstance(entry.record, Note) else entry.record)
    return names


def _spared_words(names: Names, vocabulary: Vocabulary) -> set[str]:
    """Returns the words of this recording that need no alias besides the public words, such as hardware models."""
    owners = {word for name in names.owners | names.of_objects for word in words_of(name)}
    models = {word for word in names.products if re.search(r"\d", word)}
    quoted = {word for name in names.quoted & vocabulary.ordinary for word in words_of(name)}
    return models | (names.products - owners - names.coined) | quoted


def _is_a_vendors(node: str, vocabulary: Vocabulary) -> bool:
    """Whether a node's name is only a vendor's word, such as "gpu", which nvidia.com/gpu must keep."""
    words = words_of(node)
    is_numbered = len(words) > 1 and any(word[0].isdecimal() or len(word) == 1 for word in words)
    return not is_numbered and vocabulary.public.issuperset(words)


def _is_telling(word: str) -> bool:
    return len(word) >= (LONG_NUMBER if word.isdecimal() else 3)


def _without_reason(step: ActionStep) -> ActionStep:
    """Returns an action's step without the cordon's reason, which a plan lists under the heading "Reason"."""
    lines = (line for before, line in pairwise(("", *step.lines)) if "Reason" not in (before, line))
    return replace(step, lines=tuple(lines)) if step.stage == "intent" else step
