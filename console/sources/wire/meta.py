"""The parts that all kinds share."""

import math
import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from sys import intern
from typing import TypedDict, TypeVar, cast

from msgspec import Struct

from console.model.nodes import CLASS_RESOURCE, Counts
from console.model.observations import Stored
from console.model.record import Record
from console.model.selectors import Requirement, Selector
from console.model.statuses import Condition
from console.text.credentials import scrub

R = TypeVar("R", bound=Record)
Time = datetime | None
Labels = dict[str, str] | None
Quantities = dict[str, str | float] | None

_QUANTITY = re.compile(r"(\+?[\d.]+(?:[eE][+-]?\d{1,2})?)([a-zA-Z]*)")
_SUFFIXES = {"": Decimal(1), "m": Decimal("0.001")}
_SUFFIXES |= {suffix: Decimal(1000**power) for power, suffix in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{suffix}i": Decimal(1024**power) for power, suffix in enumerate("KMGTPE", 1)}


class Wire(Struct, rename="camel", frozen=True, gc=False):
    pass


class Identity(TypedDict):
    name: str
    namespace: str


class Meta(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: Time = None
    deletion_timestamp: Time = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def identity(self) -> Identity:
        return {"name": self.name, "namespace": intern(self.namespace)}


class LabelledMeta(Meta, frozen=True):
    labels: Labels = None
    finalizers: tuple[str, ...] = ()


class WireObject(Wire, frozen=True):
    metadata: Meta

    def record(self) -> Stored:
        raise NotImplementedError


class WireCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time = None

    def record(self) -> Condition:
        words = message(self.reason), message(self.message)
        return Condition(intern(self.type), intern(self.status), *words, seconds(self.last_transition_time))


class ConditionStatus(Wire, frozen=True):
    conditions: tuple[WireCondition, ...] | None = None

    def condition(self, name: str) -> WireCondition:
        return next((condition for condition in self.conditions or () if condition.type == name), _NO_CONDITION)


_NO_CONDITION = WireCondition()


class Named(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    kind: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Owner(Named, frozen=True):
    api_version: str = ""
    controller: bool | None = None
    uid: str = ""


class OwnedMeta(LabelledMeta, frozen=True):
    generation: int = 0
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)

    @property
    def owner(self) -> str:
        """The object's controller, or else its first owner, as 'Kind namespace/name'."""
        owner = self.controller or next(iter(self.owner_references), None)
        return f"{owner.kind} {self.namespace}{'/' * bool(self.namespace)}{owner.name}" if owner else ""


class LabelSelector(Wire, frozen=True):
    match_labels: Labels = None
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None

    def selector(self) -> Selector:
        equal = (Requirement(key, "In", (value,)) for key, value in (self.match_labels or {}).items())
        return (*equal, *(self.match_expressions or ()), *(self.match_fields or ()))


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[LabelSelector, ...] | None = None

    def terms(self) -> tuple[Selector, ...]:
        return tuple(term.selector() for term in self.node_selector_terms or ())


def seconds(time: Time) -> float:
    if time is None:
        return 0
    return max(0, (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())


def shared(labels: Labels) -> dict[str, str]:
    """Returns the labels with interned strings, because thousands of nodes have the same labels."""
    return {intern(key): intern(value) for key, value in (labels or {}).items()}


def one_copy(record: R) -> R:
    """Returns a shared copy of an equal record, because the pods of one controller repeat the same records."""
    return cast(R, _first_seen(record))


_first_seen = lru_cache(maxsize=8192)(lambda record: record)


@lru_cache(maxsize=1024)
def message(text: str) -> str:
    """Returns free text from the cluster, cut short and with credentials hidden."""
    return scrub(text[:2000])


@lru_cache(maxsize=1024)
def quantity(spelling: str | float) -> int:
    return math.ceil(_decimal(spelling))


@lru_cache(maxsize=1024)
def fraction(spelling: str | float) -> float:
    """Parses a quantity of CPUs or memory. An unreadable quantity gives 0, because these only refine a verdict."""
    try:
        return float(_decimal(spelling))
    except (ValueError, ArithmeticError):
        return 0


def _decimal(spelling: str | float) -> Decimal:
    parts = _QUANTITY.fullmatch(str(spelling))
    if not parts or parts[2] not in _SUFFIXES or parts[1].count(".") > 1:
        raise ValueError(f"{spelling!r} is not a quantity")
    return Decimal(parts[1]) * _SUFFIXES[parts[2]]


def devices(quantities: Quantities) -> Counts:
    """Returns the counts of the extended resources, which have a domain other than Kubernetes', or name a class."""
    return {
        intern(name): quantity(amount)
        for name, amount in (quantities or {}).items()
        if "/" in name and ("kubernetes.io/" not in name or name.startswith(CLASS_RESOURCE))
    }
