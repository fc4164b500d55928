"""The words that give nothing away, and that the diagnosis may depend on."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from console.profiles import Profiles

# What can stand directly before a name: an escape in quoted JSON or a URL, and the kubelet's OutOf before a resource.
GLUE = r"\\[nrt]|\\u00[0-9a-fA-F]{2}|%[0-9][0-9A-Fa-f]|\b[Oo]ut[Oo]f(?=[a-z0-9-]+[./])"
_BETWEEN_WORDS = re.compile(rf"((?:{GLUE}|[\W_])+)")
_COUNTER = re.compile(r"\d{1,4}(?:[kmgt]i?b?)?|\d?[a-z]|v\d{1,3}(?:(?:alpha|beta)\d)?|")
_COMPOUND = re.compile(r"[a-z0-9]+(?:[-_.][a-z0-9]+)*")
_DOMAIN = re.compile(r"([a-z0-9-]+\.[a-z]+)/")
DISCOVERED = re.compile(
    r"feature\.node\.kubernetes\.io/(?:cpu-(?:cpuid|cstate|pstate|rdt|model|security|coprocessor|power)\."
    r"|cpu-hardware_multithreading$|kernel-(?:config|selinux|version)\.|memory-(?:numa$|swap$|nv\.|hugepages\.)"
    r"|network-sriov\.|(?:pci|usb)-[0-9a-f_]+\.|storage-nonrotationaldisk$|system-os_release\.|rdma\.)"
)
"""Matches node feature discovery's own labels. The other labels in its domain come from a site's rules."""
_PACKAGES_THAT_READ_OR_WRITE_TEXT = ("model", "state", "diagnosis", "planning", "actions")


def split(text: str) -> list[str]:
    """Splits a text into words at the even positions and separators at the odd ones. The outer words may be empty."""
    return _BETWEEN_WORDS.split(text)


def words_of(text: str) -> list[str]:
    return [word for word in split(text.lower())[::2] if word]


class Vocabulary:
    """The words that anonymizing keeps, because Kubernetes, a vendor or a rule uses them. All are in lower case."""

    def __init__(self, profiles: Profiles) -> None:
        texts = list(_strings_in(profiles))
        # What a profile says of jobs' errors is in everyday words, which may well be somebody's names.
        about_devices = _strings_in(
            tuple(replace(each, signature=(), hold=(), series=(), try_in_pod="", test=()) for each in profiles)
        )
        terms = " ".join(text for text in about_devices if " " not in text or " in (" in text)
        self.public = set(words_of(terms)) | _listed_in("public_words.txt")
        """Vendors' and Kubernetes' words, which stay even inside a name."""
        self.ordinary = _tokens(" ".join(texts)) | _consoles_own()
        """What a rule may look for in a sentence: words, and compounds such as nvidia-smi."""
        self.domains = {"k8s.io", "x-k8s.io", *_DOMAIN.findall(terms)}
        self._stock = _listed_in("stock_words.txt")
        self._key_starts = tuple(text[:-1] for text in texts if re.fullmatch(r"\S+/\S*\w\*", text))

    def is_public(self, word: str) -> bool:
        return word in self.public or _COUNTER.fullmatch(word) is not None

    def coined_words(self, text: str) -> list[str]:
        """The words of a key or a version that neither Kubernetes, a vendor nor a rule is known to use."""
        unknown = (word for word in words_of(text) if not self.is_public(word))
        return [word for word in unknown if word not in self.ordinary and word not in self._stock]

    def is_vendors_key(self, key: str) -> bool:
        """Whether a label's key is a vendor's or Kubernetes' own. Under the latter, every word must be known."""
        domain = ".".join(key.rpartition("/")[0].split(".")[-2:])
        if DISCOVERED.match(key) or key.startswith(self._key_starts):
            return True
        if domain in ("kubernetes.io", "k8s.io"):
            return not (key.startswith("feature.node.") or self.coined_words(key))
        return domain in self.domains or key.endswith("ClusterAutoscaler")


def _listed_in(file: str) -> set[str]:
    return set(words_of(re.sub("#.*", "", files(__package__).joinpath(file).read_text(encoding="utf-8"))))


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct):
        yield from _strings_in(astuple(value))
    elif isinstance(value, dict | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _strings_in(each)


def _tokens(text: str) -> set[str]:
    """Returns the words and compounds of a text, which may be a regular expression."""
    text = re.sub(r"\\[A-Za-z]", " ", text).replace("\\.", ".").lower()
    return {*_COMPOUND.findall(text), *words_of(text)}


@cache
def _consoles_own() -> set[str]:
    """Returns the words in the console's own string literals, read from its source so that no list can fall behind."""
    packages = (files("console").joinpath(name) for name in _PACKAGES_THAT_READ_OR_WRITE_TEXT)
    return _tokens(" ".join(text for package in packages for text in _literals_under(package)))


def _literals_under(folder: Traversable) -> Iterator[str]:
    for path in folder.iterdir():
        if path.is_dir():
            yield from _literals_under(path)
        elif path.name.endswith(".py"):
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    yield node.value
