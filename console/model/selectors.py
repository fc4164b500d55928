"""Label selectors, in the API's structured form and in kubectl's written one."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from console.errors import ConsoleError
from console.model.record import Record

_CLAUSE = re.compile(
    r"""\s*(?: !\s*(?P<absent>[\w./-]+)
             | (?P<key>[\w./-]+) (?: \s*(?P<sign>==|!=|=|<|>)\s*(?P<value>[\w.-]*)
                                   | \s+(?P<word>in|notin)\s*\((?P<values>[\w\s.,-]*)\) )?
        )\s*(?:,|$)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", "<": "Lt", ">": "Gt"}


class Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            actual, bound = int(value or ""), int(self.values[0])
        except (ValueError, IndexError):
            return False
        return actual > bound if self.operator == "Gt" else actual < bound

    def __str__(self) -> str:
        match self.operator, self.values:
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case operator, (value,):
                return self.key + {"In": "=", "NotIn": "!=", "Gt": ">"}.get(operator, "<") + value
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


Selector = tuple[Requirement, ...]


def matches(selector: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels) for requirement in selector)


def spelled(selector: Selector) -> str:
    return ",".join(map(str, selector))


@cache
def parse_selector(text: str) -> Selector:
    requirements, position = [], 0
    while position < len(text.rstrip()):
        clause = _CLAUSE.match(text, position)
        if not clause:
            raise ConsoleError(f"{text!r} is not a label selector: cannot read {text[position:].strip()!r}")
        if clause["absent"]:
            requirements.append(Requirement(clause["absent"], "DoesNotExist"))
        elif operator := clause["sign"] or clause["word"]:
            values = (clause["value"] or clause["values"] or "").split(",")
            requirements.append(Requirement(clause["key"], _OPERATORS[operator], tuple(map(str.strip, values))))
        else:
            requirements.append(Requirement(clause["key"], "Exists"))
        position = clause.end()
    return tuple(requirements)
