"""A symptom is an object that does not work, a time, and the object's own words."""

from typing import Literal, NamedTuple

from console.diagnosis.health.quotes import Quote
from console.model.findings import Account, Evidence
from console.model.inspections import LogExcerpt
from console.model.workloads import Container, Pod
from console.profiles import LogSign

SymptomKind = Literal["pull", "start", "crash", "init", "unready", "ended", "end"]
_WORDS: dict[SymptomKind, tuple[str, str]] = {
    "pull": ("cannot pull its image", "image pull fails"),
    "start": ("cannot start", "cannot start"),
    "crash": ("keeps crashing", "crash-loops"),
    "init": ("is stuck in an init container", "stuck in Init"),
    "unready": ("does not become Ready", "not Ready"),
    "ended": ("has failed", "pod Failed"),
    "end": ("is stuck Terminating", "stuck Terminating"),
}


class Symptom(NamedTuple):
    pod: Pod
    container: Container | None
    kind: SymptomKind
    quotes: tuple[Quote, ...]
    """The object's own words, with the most telling quote first."""
    status: Evidence
    since: float
    """When the symptom began, or 0 if the object does not say."""
    lasting: bool
    """The fault is in the object's own definition, so no wait will mend it."""
    log: LogExcerpt | None

    @property
    def quote(self) -> Quote | None:
        return self.quotes[0] if self.quotes else None

    @property
    def sign(self) -> LogSign | None:
        return self.quote.sign if self.quote else None

    @property
    def container_name(self) -> str:
        return self.container.name if self.container else ""

    @property
    def state(self) -> str:
        """What is wrong, in words that follow the object's name in a sentence."""
        return _WORDS[self.kind][0]

    @property
    def brief(self) -> str:
        return _WORDS[self.kind][1]

    @property
    def evidence(self) -> list[Evidence]:
        return [self.status, *(quote.evidence for quote in self.quotes)]

    def account(self, who: str) -> Account:
        """`who` starts the sentence. It is the pod's name, or says what the pod is."""
        pod, container = self.pod, self.container
        # Before its sandbox is made, or its volumes are mounted, no container is more to blame than another.
        is_to_blame = (
            container and self.kind != "end" and (self.kind != "start" or container.last_exit or container.message)
        )
        place = ", ".join([pod.name] * (who != pod.name) + [f"container {self.container_name}"] * bool(is_to_blame))
        ended = container.last_exit if container and self.kind == "crash" and not self.sign else None
        notes = (f"The container last exited with code {ended.code} ({ended.reason}).",) if ended else ()
        if self.quote:
            return Account(cause=self.quote.cause(f"Pod {pod.key}", f"{who} {self.state}", place), impact=notes)
        return Account(f"{who} {self.state}{f' ({place})' if place else ''}.", impact=notes)

    def advice(self, of_the_part: str = "") -> str:
        """`of_the_part` is the profile's advice for this part of the stack, whatever its error."""
        ended = self.container.last_exit if self.container else None
        if self.sign and (self.sign.advice or self.sign.blocks_restart):
            return self.sign.advice or self.sign.meaning
        if self.kind == "end":
            return "Look at the kubelet and the container runtime on the node."
        if self.kind == "pull":
            return (
                "Check that the image exists for this node, then the pull secret and the node's route to the registry."
            )
        if self.kind == "crash" and ended and ended.reason == "OOMKilled":
            return f"Raise the memory limit of the container {self.container_name}."
        if self.kind in ("start", "ended"):
            return (
                "Fix the quoted error."
                if self.quote
                else "Read the pod's Events. It has not started, so it has no log."
            )
        if self.quote or of_the_part:
            return of_the_part or "Fix the quoted error. A restart does not help until then."
        if self.log and not self.log.error:
            return "The pod's log shows no error. Compare the pod with one that works, and read the node's journal."
        return "Read the pod's log and its previous log. A restart does not help until the cause is fixed."
