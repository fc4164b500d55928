"""The sections of a profile that are about watched objects and jobs: their kinds, their holds and their crashes."""

import re
from typing import Literal

from console.model.statuses import KindRole
from console.profiles.section import Section, check_pattern

Outlook = Literal["passes", "never", "on-purpose", "platform", "unknown"]
"""Whether a hold passes by waiting, lasts until the job is changed, is meant, or is a fault of the platform."""


class WatchedKind(Section, frozen=True):
    """A kind of object whose status is watched wherever the cluster serves the kind. Paths are dotted."""

    resource: str
    """The kind's resource as 'plural.group'."""
    kind: str
    role: KindRole
    job_kind: str = ""
    """The kind by which the pods of such an object name their job, where that is not `kind`."""
    controllers: tuple[str, ...] = ()
    """Patterns for the names of the Deployments that act on such objects, and write their status."""
    required: bool = False
    """Whether the operator installs nothing unless an object of this kind, or of another required kind, exists."""
    queue: tuple[str, str] | None = None
    """The kind of the queue that such an object waits in, and the path of the queue's name."""
    node: str = ""
    """The path of the name of the object's node."""
    node_states: str = ""
    """The path of a map from a node's name to the `status` of the operator's work on that node."""
    needs: str = ""
    """A device resource that every such object needs without asking for it."""
    settings: tuple[str, ...] = ()
    """The paths of other fields to keep."""
    makes_needless: dict[str, str] = {}
    """By the path of a switch, the device resource that no pod needs while that switch is true."""


class KnownHold(Section, frozen=True):
    """A known reason for which a job gets no pods. The pattern is searched for in conditions and Events."""

    pattern: str
    reason: str
    """The short word that `jobs[]` and the Workloads screen show."""
    outlook: Outlook
    advice: str

    def __post_init__(self) -> None:
        check_pattern("pattern", self.pattern)


class Signature(Section, frozen=True):
    """A known error in a job's own output, and whose fault the error is."""

    name: str
    pattern: str
    blame: Literal["node", "either", "job", "victim", "nothing"]
    """A victim only noticed a peer's failure. A line that blames "nothing" is advice, or wraps the real error."""
    meaning: str = ""
    advice: str = ""

    def __post_init__(self) -> None:
        check_pattern("pattern", self.pattern)

    def words_in(self, output: str) -> str:
        return words_of(self.pattern, output)


def words_of(pattern: str, output: str) -> str:
    """Returns the pattern's match in a job's output, with only the words that the pattern spells, and short numbers."""
    found, spelled = re.search(pattern, output), pattern.lower()

    def kept(word: re.Match[str]) -> str:
        return word[0] if word[0].lower() in spelled or (word[0].isdecimal() and len(word[0]) <= 3) else "…"

    return re.sub(r"\w+", kept, found[0]) if found else ""
