"""Finding what `kubectl describe` printed, and splitting it into sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from console.sources.dump.documents import LONGEST_PREAMBLE, has_document, unindented
from console.sources.dump.limits import Entries
from console.sources.dump.prompts import is_prompt

_NAME = re.compile(r"^Name:[^\S\n]+(\S+)[^\S\n]*$", re.MULTILINE)
_FIRST_NAME = re.compile(r"^([ \t]*+)Name:[^\S\n]+\S+[^\S\n]*\n+\1[A-Z][\w -]*:", re.MULTILINE)
_TITLE = re.compile(r"([A-Z][\w -]{0,60}):(?:\s|$)")
_OTHER_OUTPUT = re.compile(
    r"""(?:- )?apiVersion:|kind: \w+$|items:$|[{\[]+$|\[?\{"(?:apiVersion|kind|items|metadata)"|---$|```"""
    r"|NAME(?:SPACE)? |# (?:HELP|TYPE) "
)
# A message's further lines start in the first column, and may look like titles. So only these end a table of messages.
_AFTER_MESSAGES = {
    "Conditions": ("Addresses", "Capacity", "Allocatable", "System Info", "Volumes", "Events"),
    "Events": (),
}
_LONGEST = 2**20


@dataclass
class Description:
    name: str
    sections: dict[str, list[str]]
    """The lines of each section by its title. The first line has spaces in place of the title."""

    @property
    def kind(self) -> str:
        """The described object's kind, inferred from its sections, or "" for a kind that the console has no use for."""
        titles = self.sections.keys()
        if "Desired Number of Nodes Scheduled" in titles:
            return "DaemonSet"
        if "Namespace" in titles:
            return "Pod" if {"Node", "Containers"} <= titles else ""
        # A PersistentVolume has its one capacity beside the title.
        return "Node" if titles & {"Roles", "Taints", "Allocatable"} or self.fields("Capacity") else ""

    def value(self, title: str) -> str:
        return next(iter(self.lines(title)), "").strip()

    def lines(self, title: str) -> list[str]:
        return [line for line in self.sections.get(title, ()) if line.strip() not in ("", "<none>")]

    def fields(self, title: str) -> dict[str, str]:
        """Returns the `key: value` lines of the section with this title."""
        pairs = (line.partition(":") for line in self.sections.get(title, ())[1:])
        return {key.strip(): value.strip() for key, colon, value in pairs if colon}


def take_descriptions(text: str) -> tuple[list[Description], str]:
    """Returns the `kubectl describe` outputs in a text, and the rest of the text with blank lines in their place."""
    if "Name:" not in text:
        return [], text
    # A description that is indented inside a document is only one of its values.
    if (first := _FIRST_NAME.search(text, 0, LONGEST_PREAMBLE)) and not has_document(text[: first.start()]):
        text = unindented(text, first[1])
    found, rest, position, entries = list[Description](), list[str](), 0, Entries()
    for name, end in _spans(text):
        lines = text[name.start() : min(end, name.start() + _LONGEST)].split("\n")
        sections, used = _sections(lines)
        length = min(sum(len(line) + 1 for line in lines[:used]), end - name.start())
        description = Description(name[1], sections)
        entries.add("\n".join(lines[:used]))
        found.append(description)
        rest += text[position : name.start()], "\n" * text.count("\n", name.start(), name.start() + length)
        position = name.start() + length
    return found, "".join([*rest, text[position:]]) if found else text


def _spans(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Yields each `Name:` line that starts a description, with the offset at which the next description starts."""
    name = _NAME.search(text) if text.startswith("Name:") or "\nName:" in text else None
    while name:
        following = _NAME.search(text, name.end())
        yield name, following.start() if following else len(text)
        name = following


def _sections(lines: list[str]) -> tuple[dict[str, list[str]], int]:
    """Splits lines into a description's sections. Also returns how many of the lines belong to the description."""
    sections: dict[str, list[str]] = {}
    title = ""
    for number, line in enumerate(lines):
        line = line.replace("\xa0", " ").rstrip()  # as a browser copies runs of spaces
        if title not in (*_AFTER_MESSAGES, "Annotations") and is_prompt(line):
            return sections, number
        if line[:1].strip():
            heading = _TITLE.match(line)
            if heading and heading[1] in _AFTER_MESSAGES.get(title, heading.groups()):
                title = heading[1]
                sections[title] = [line[len(title) + 1 :].rjust(len(line))]
                continue
            if _OTHER_OUTPUT.match(line) or (title == "Events" and is_prompt(line)):
                return sections, number
            if title not in _AFTER_MESSAGES:
                continue
        sections[title].append(line)
    return sections, len(lines)
