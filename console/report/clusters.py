"""Several clusters side by side. No cluster holds up another, and a cluster that was not seen is never healthy."""

import asyncio
import resource
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec
from rich.console import Console
from rich.text import Text

from console.errors import ConsoleError
from console.kube.config.kubeconfig import context_names
from console.model.findings import WORST_FIRST, Status
from console.model.observations import Trouble
from console.modes.live import Options, open_live
from console.report.check import check_json, exit_code, finding_lines, headline
from console.views.as_json import Json
from console.views.grid import print_grid
from console.views.marks import MARKS, Cell, number, styled
from console.views.theme import TERMINAL

EXIT_CODES_WORST_FIRST = (1, 2, 3, 0)
TIME_TO_PRINT = 0.15
"""The share of the request timeout that is kept for starting up, closing the connections and printing."""


class Look(NamedTuple):
    """One cluster's result."""

    context: str
    exit_code: int
    status: Status
    verdict: str
    document: Json
    worst: Sequence[Text] = ()
    """The cluster's worst finding, in lines."""

    @property
    def rank(self) -> tuple[int, int, str]:
        return EXIT_CODES_WORST_FIRST.index(self.exit_code), WORST_FIRST[self.status], self.context


def contexts_matching(patterns: str, kubeconfig: str | None) -> list[str]:
    known, chosen = context_names(kubeconfig), dict[str, None]()
    for pattern in filter(None, map(str.strip, patterns.split(","))):
        if not (found := [name for name in known if name == pattern or fnmatchcase(name, pattern)]):
            raise ConsoleError(f"no context matches {pattern!r}; known contexts: {', '.join(known) or 'none'}")
        chosen |= dict.fromkeys(found)
    if not chosen:
        raise ConsoleError("--contexts needs a name or a pattern")
    return list(chosen)


async def look_at(
    contexts: Iterable[str],
    options: Options,
    on_look: Callable[[Look], None],
    *,
    observe: float | None = None,
    strict: bool = False,
    width: int = 120,
) -> list[Look]:
    """Checks the contexts side by side, and returns the worst first. Each must load within the request timeout."""
    with suppress(ValueError, OSError):  # each cluster has some thirty watches, and macOS allows 256 files
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_000 if hard < 0 else min(hard, 10_000)), hard))

    async def look(context: str) -> Look:
        flags = msgspec.structs.replace(options.flags, context=context)
        own = replace(options, flags=flags, readonly=True, record=False, record_to=None, attended=False)
        try:
            result = await _look(own, observe, strict, width)
        except Exception as error:  # a failure on one cluster must not cost the verdicts of the others
            why = str(error) if isinstance(error, ConsoleError) else repr(error)
            result = Look(context, 2, "unknown", f"not checked: {why}", {"context": context, "error": why})
        on_look(result)
        return result

    return sorted(await asyncio.gather(*map(look, contexts)), key=lambda each: each.rank)


async def _look(options: Options, observe: float | None, strict: bool, width: int) -> Look:
    limit = options.flags.request_timeout
    deadline = asyncio.get_running_loop().time() + limit * (1 - TIME_TO_PRINT) + (observe or 0) if limit else None
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout_at(deadline):
                session = await stack.enter_async_context(open_live(options))
        except TimeoutError:
            raise ConsoleError(f"no login or no answer within {limit:g} s") from None
        try:
            # A cluster that has loaded in time may wait out its grace periods, as in a check of its own.
            async with asyncio.timeout_at(deadline) as time_limit:
                await session.examine(observe, on_wait=lambda: time_limit.reschedule(None))
        except TimeoutError:
            session.observe(Trouble(f"The check was cut short after {limit:g} s; see --request-timeout.", omits=True))
            session.settle()
        code, mark = exit_code(session, strict=strict), headline(session)
        alarms = [each for each in session.diagnosis.findings() if each.alarming]
        worst = finding_lines(session, alarms[0], width) if alarms else ()
        return Look(session.context, code, *mark, check_json(session), worst)


def print_looks(console: Console, looks: Sequence[Look]) -> None:
    def cells(look: Look) -> list[Cell]:
        nodes = len({row["node"] for row in look.document.get("devices", ())})
        cordoned = len(look.document.get("cordons", ()))
        mark = MARKS[look.status]
        verdict = "not checked" if "error" in look.document else look.verdict
        return [
            mark,
            Cell(look.context),
            *(Cell(number(each or None, "")) for each in (nodes, cordoned)),
            Cell(verdict, mark.role),
        ]

    print_grid(console, ("", "CONTEXT", "NODES", "CORDONED", "VERDICT"), map(cells, looks))
    for look in (look for look in looks if look.exit_code):
        console.print()
        console.print(styled(TERMINAL, Cell(look.context, "accent"), bold=True))
        reasons = [look.document["error"]] if "error" in look.document else look.document["unseen"]
        if not (reasons or look.worst):
            reasons = look.document["unjudged"]
        for line in (*look.worst, *(styled(TERMINAL, Cell(reason, "degraded")) for reason in reasons[:3])):
            console.print(line)
