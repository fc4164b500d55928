"""An object's own words, and the profiles' signs that say what those words mean."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from console.diagnosis.health.log_lines import message_of, shortened, time_of
from console.model.findings import Cause, Evidence
from console.model.inspections import LogExcerpt
from console.model.workloads import Pod
from console.profiles import LogSign, Profiles
from console.state.cluster import State


class Quote(NamedTuple):
    source: str
    at: float
    text: str
    sign: LogSign | None = None

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.source, self.at, self.text)

    def cause(self, origin: str, lead: str = "", place: str = "") -> Cause:
        """`origin` is the 'Kind namespace/name' of the object that said this."""
        return Cause(origin, self.text, lead, place, self.sign.meaning if self.sign else "")

    def logged_by(self, pod: Pod) -> Cause:
        return self.cause(f"Pod {pod.key}", f"{pod.name} logs")


def quoted(source: str, at: float, line: str, sign: LogSign | None = None) -> Quote:
    """Quotes a line without its header. A log's line is dated by its own time, and not by `at`, when it was read."""
    return Quote(source, time_of(line, at) if source == "log" else at, shortened(message_of(line)), sign)


def log_of(state: State, pod: Pod) -> LogExcerpt | None:
    excerpt = state.get(LogExcerpt, pod.key)
    return excerpt if excerpt and excerpt.uid == pod.uid else None


@lru_cache(maxsize=1024)
def _signs_in(text: str, family: Profiles) -> tuple[LogSign, ...]:
    """Returns every sign that the text has, in the profiles' order. Many pods fail with the same words."""
    return tuple(sign for profile in family for sign in profile.log if re.search(sign.pattern, text))


def sign_of(text: str, family: Profiles) -> LogSign | None:
    return next(iter(_signs_in(text, family)), None)


def signed_lines(
    lines: Sequence[str], family: Profiles, counts: Callable[[LogSign, str], bool] = lambda *_: True
) -> list[tuple[LogSign, str]]:
    """Each sign in the lines, with its last line. Signs that rule out a restart come first, and vague signs last."""
    last = {id(sign): line for line in lines for sign in _signs_in(line, family) if counts(sign, line)}
    found = [(sign, last[id(sign)]) for profile in family if last for sign in profile.log if id(sign) in last]
    return sorted(found, key=lambda pair: (not pair[0].blocks_restart, pair[0].vague, not pair[0].advice))


def current_run(lines: Sequence[str], family: Profiles) -> Sequence[str]:
    """The lines since the plugin last started afresh, which it can do inside one process."""
    patterns = [profile.run_begins for profile in family if profile.run_begins]
    starts = [index for index, line in enumerate(lines) if any(re.search(pattern, line) for pattern in patterns)]
    return lines[starts[-1] :] if starts else lines
