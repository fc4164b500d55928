"""Gathering the names that a recording holds, from its fields and from the way its sentences introduce them."""

import re
from itertools import accumulate

from console.sharing.addresses import around_addresses
from console.sharing.fields import Role
from console.sharing.vocabulary import GLUE, Vocabulary, split, words_of

LONG_NUMBER = 11
"""A number with this many digits is taken for an account's id. A shorter number may be a size or a time."""

_PART_OF_A_VERSION = re.compile(r"(?:amzn|k3s|rke|[a-z]{0,3})\d\w*|[0-9a-f]{7,}")
_HOST = r"[a-z0-9][a-z0-9.-]*"
_START = r"(?<![\w.+-])"
_NAMES_A_SERIAL = (
    r"serial|guid|(?:asset|service)[ _-]?tag|(?:machine|board|chassis)[ _-]?id|hwaddr"
    r"|(?<![a-z])(?:s/?n|ww[pn]?n|mac(?:[ _-]?addr(?:ess)?)?)"
)
_IN_SENTENCES: tuple[tuple[Role, str], ...] = (
    ("identity", rf"{_START}([\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{{2,}})\b"),
    ("identity", r"""\buser(?:name)?\\?"?[ =:]+\\?["']([^"'\\]+)"""),
    ("identity", r"(?:\buser(?:name)?=|/home/|/Users/)([\w.-]+)"),
    ("identity", r"\b(arn:aws[\w:/@.+=-]+)"),
    ("identity", rf"(?:https?://|\blookup |\bdial tcp |\bresolve host:? )({_HOST})"),
    ("image", r"""\b(?:image|reference) \\?"([^"\\\s]+)"""),
    ("image", rf"{_START}([a-z0-9-]+(?:(?:\.[a-z0-9-]+)+(?::\d+)?|:\d+)/[\w./-]+)(?<!\.go)(?::\w|@sha256)"),
    ("node", r"\b((?:ip|ec2)(?:-\d{1,3}){4})\b"),
    ("node", rf"{_START}(\d{{1,3}}(?:-\d{{1,3}}){{3}})\.[a-z]"),
    ("node", r"""\bnodes?[ =]\\?"([\w.-]+)"""),
    ("namespace", r"""\bnamespaces?(?:[ =]\\?"|/)([\w-]+)"""),
    ("reference", r"""\b(?:pod|job|configmap|secret)s?[ =]\\?"([\w./-]+)"""),
    ("key", r"\btaint \{([\w./-]+):"),
    ("label", r"\btaint \{[\w./-]+: ([\w.-]+)\}"),
    ("serial", rf"(?:{_NAMES_A_SERIAL})(?:[ _-]?(?:number|num|no|id))?\W{{1,6}}(?=[\w-]*\d)(\w[\w-]{{5,}})"),
    # With nothing before it, a serial is known as capitals and many digits, or by its own SN.
    ("serial", r"(?<![^\W_])(sn\d\w{5,}|(?-i:(?=(?:[A-Z]*\d){8})[A-Z][A-Z0-9]{10,}))(?![^\W_])"),
    ("name", r"\b(i-[0-9a-f]{8,17})\b"),
)
_DOMAIN = re.compile(
    rf"{_START}(?:[a-z0-9-]+\.)+(?:com|net|org|io|ai|co|dev|edu|gov|cloud|internal|local|lan|corp|test|example"
    r"|eu|de|fr|uk|jp|cn)(?![\w-])",
    re.IGNORECASE,
)


def phrase_of(name: str) -> str:
    """Returns a name in the form in which it is looked up: in lower case, and without punctuation at its ends."""
    parts = split(name.lower())
    return "".join(parts[0 if parts[0] else 2 : None if parts[-1] else -2])


def beginnings(phrase: str) -> list[str]:
    """Returns the phrase's first word, its first two words, and so on up to the whole phrase."""
    return list(accumulate(split(phrase)))[::2]


class Names:
    """The names found in a recording, by what they name. Each set holds the names in the form of `phrase_of`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._seen: set[tuple[str, Role]] = set()
        self.all: set[str] = set()
        self.nodes: set[str] = set()
        self.serials: set[str] = set()
        self.namespaces: set[str] = set()
        self.quoted: set[str] = set()
        """The names that the diagnosis also reads out of sentences, so that they must get the same alias everywhere."""
        self.owners: set[str] = set()
        """The names of nodes, namespaces, users, clusters and hosts, which are likely to say whose cluster this is."""
        self.of_objects: set[str] = set()
        self.coined: set[str] = set()
        """The words of keys and versions that are taken for the site's own."""
        self._holders: set[str] = set()
        self.products: set[str] = set()
        """The words of hardware and software products, which are not replaced."""

    def learn(self, text: str, role: Role) -> str:
        """Notes the names in a string, and returns the string unchanged, as a walk's visitor must."""
        if (text, role) not in self._seen:
            self._seen.add((text, role))
            self._take(text, role)
        return text

    def holders_without_pods(self) -> set[str]:
        """The lock holders that match no pod. Those are hosts, such as the control plane's, which need not be nodes."""
        return {name for name in self._holders if self.of_objects.isdisjoint(beginnings(name))}

    def _take(self, text: str, role: Role) -> None:
        match role:
            case "node":
                self._node(text)
            case "namespace":
                self._add(text, self.namespaces, self.owners, self.of_objects)
            case "name":
                self._add(text, self.of_objects)
            case "quoted-name":
                self._add(text, self.quoted)
            case "holder":
                self._add(text, self.quoted)
                self._add(text.partition("_")[0], self.quoted, self._holders)
            case "reference":
                namespace, _, name = text.rpartition(" ")[2].rpartition("/")
                self.learn(namespace, "namespace")
                self.learn(name, "node" if text.startswith("Node ") else "name")
            case "identity":
                self._add(identity := text.removesuffix(" (local account)"), self.owners)
                for part in re.split(r"[/:@]", identity):
                    self._add(part)
            case "image":
                self._image(text)
            case "provider":
                for part in text.rpartition("://")[2].split("/"):
                    self._add(part)
            case "serial" if re.search(r"\d", text) and len(text) > 4:
                self._add(text, self.serials)
                self._add(re.sub(r"^(?:0x|sn)(?=\w{6})", "", text.lower()), self.serials)
            case "device":
                for word in words_of(" ".join(around_addresses(text))):
                    if len(word) >= 8 and len(re.findall(r"\d", word)) >= 4 and word.strip("0"):
                        self._add(word, self.serials)
            case "product":
                self.products.update(words_of(text))
            case "label":
                self._add(text)
            case "key" if not self._vocabulary.is_vendors_key(text):
                self._sentence(text)
                self._coined(self._vocabulary.coined_words(" ".join(around_addresses(text))))
            case "version":
                words = self._vocabulary.coined_words(text)
                self._coined([word for word in words if not _PART_OF_A_VERSION.fullmatch(word)])
            case "text" | "value":
                self._sentence(re.sub(GLUE, " ", text))

    def _add(self, name: str, *groups: set[str]) -> None:
        for piece in around_addresses(name):
            if phrase := phrase_of(piece):
                for group in (self.all, *groups):
                    group.add(phrase)

    def _coined(self, words: list[str]) -> None:
        for word in words:
            self._add(word, self.coined)

    def _node(self, name: str) -> None:
        """A lock's holder may have the host's name without the domain."""
        host, _, domain = name.partition(".")
        if name.startswith("pool/") or host.isdecimal() or len(around_addresses(name)) > 1:
            self._add(name.removeprefix("pool/"), self.quoted, self.owners)
        else:
            self._add(host, self.nodes, self.quoted, self.owners)
            self._add(domain, self.owners)

    def _image(self, image: str) -> None:
        """Its tag is a version, and stays."""
        *folders, last = image.partition("@")[0].split("/")
        if folders and re.search(r"[.:]", folders[0]):
            self._add(folders.pop(0).partition(":")[0], self.owners)
        for part in (*folders, last.partition(":")[0]):
            self._add(part)

    def _sentence(self, text: str) -> None:
        for role, pattern in _IN_SENTENCES:
            for name in re.findall(pattern, text, re.IGNORECASE):
                self.learn(name, role)
        for domain in _DOMAIN.findall(text):
            # A vendor's API groups and labels look like hosts, but have no numbers.
            labels = domain.lower().split(".")
            if ".".join(labels[-2:]) not in self._vocabulary.domains or re.search(r"\d", "".join(labels[:-2])):
                self._add(domain)
