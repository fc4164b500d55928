"""A symptom is an object that does not work, a time, and the object's own words."""

from dataclasses import dataclass

from console.diagnosis.health.quotes import Quote
from console.model.findings import Account, Evidence
from console.model.workloads import Pod
from console.profiles import LogSign


@dataclass(frozen=True, kw_only=True)
class Symptom:
    object: str
    """The object, as 'Kind namespace/name'."""
    state: str
    """What is wrong, in words that follow the object's name in a sentence."""
    brief: str
    """The same in a word or two, for a table."""
    quotes: tuple[Quote, ...] = ()
    """The object's own words, with the most telling quote first."""
    since: float = 0
    """When the symptom began, or 0 if the object does not say."""
    step: str = ""
    """The next step, unless a profile knows the error."""

    @property
    def quote(self) -> Quote | None:
        return self.quotes[0] if self.quotes else None

    @property
    def sign(self) -> LogSign | None:
        return self.quote.sign if self.quote else None

    @property
    def pods(self) -> tuple[Pod, ...]:
        """The pods whose logs and Events tell more."""
        return ()

    @property
    def container_name(self) -> str:
        return ""

    @property
    def evidence(self) -> list[Evidence]:
        return [quote.evidence for quote in self.quotes]

    def account(self, who: str) -> Account:
        """`who` starts the sentence. It is the object's name, or says what the object is."""
        lead = f"{who} {self.state}"
        return Account(cause=self.quote.cause(self.object, lead)) if self.quote else Account(f"{lead}.")

    def advice(self, of_the_part: str = "") -> str:
        """`of_the_part` is the profile's advice for this part of the stack, whatever its error."""
        if self.sign and (self.sign.advice or self.sign.blocks_restart):
            return self.sign.advice or self.sign.meaning
        return self.step or of_the_part
