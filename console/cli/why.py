"""`devconsole why`: why one pod or one job does not run."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli.options import SavedPath, Time, cluster_flags, live_options, output_flag
from console.text.names import check_name

if TYPE_CHECKING:
    from console.inquiry.answer import Answer
    from console.inquiry.subject import Name, Subject
    from console.modes.live import LiveSession
    from console.session import Session


@click.command()
@click.argument("name", metavar="[NAMESPACE/[KIND/]]NAME")
@output_flag("table", "json")
@click.option("--from", "path", type=SavedPath(), help="Read a dump or a recording, not a cluster.")
@click.option("--at", type=Time(), help="With --from: the moment to judge at, in UTC.")
@cluster_flags
def why(name: str, output: str, path: Path | None, at: float | None) -> None:
    """Say why a pod, or a job of any kind, does not run."""
    from console.cli.process import run

    if path is None and at is not None:
        raise click.UsageError("--at needs --from")
    run(explain(_parsed(name), output, path, at))


def _parsed(text: str) -> Name:
    from console.inquiry.subject import Name

    if (parts := re.fullmatch(r"(?:([^/]+)/(?:([\w.]+)/)?)?([^/]+)", text)) is None:
        raise click.UsageError(f"{text!r} is not NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME")
    name = Name(*parts.groups(""))
    for part in filter(None, (name.namespace, name.name)):
        check_name(part)
    return name


async def explain(name: Name, output: str, path: Path | None, at: float | None) -> int:
    from dataclasses import replace

    from console.cli.check import read_file
    from console.modes.live import LiveSession, connected
    from console.sources.live.focus import focus_on

    if path:
        return _print(*await _inquire(await read_file(path, at), name), output)
    async with connected(live_options(record=False)) as (cluster, options):
        if not options.extent.namespaces and (
            focus := await focus_on(cluster.requests, options.profiles, name.namespace, name.name)
        ):
            narrow = replace(options, extent=replace(options.extent, focus=focus))
            async with LiveSession(cluster, narrow).running() as session:
                await _load(session)
                _, subject, answer = await _inquire(session, name)
                if answer.stands_alone and focus.has(subject.pods(session.state)):
                    return _print(session, subject, answer, output)
        async with LiveSession(cluster, options).running() as session:
            await _load(session)
            return _print(*await _inquire(session, name), output)


async def _load(session: LiveSession) -> None:
    await session.concluded(wait=False)
    await session.recall_briefly()


async def _inquire(session: Session, name: Name) -> tuple[Session, Subject, Answer]:
    from console.inquiry.answer import Inquiry
    from console.inquiry.subject import find_subject

    subject = await find_subject(session, name)
    inquiry = Inquiry(session, subject)
    await inquiry.look()
    session.settle()
    return session, subject, inquiry.answer()


def _print(session: Session, subject: Subject, answer: Answer, output: str) -> int:
    from console.cli.process import say
    from console.views.blind_spots import blind_spots

    for line in (*blind_spots(session), *session.troubles):
        say(line)
    (_print_json if output == "json" else _print_text)(session, subject, answer)
    return 0


def _print_json(session: Session, subject: Subject, answer: Answer) -> None:
    from console.cli.process import print_json
    from console.views.as_json import SCHEMA
    from console.views.details.pod import job_json, pod_json

    about = pod_json(subject.pod, answer.why) if subject.pod else job_json(session.state, subject.job, answer.why)
    clues = [{"source": each.label.lower(), "text": each.text} for each in answer.clues]
    advice = f"{answer.advice} {answer.command}".strip()
    print_json({"schema": SCHEMA, "context": session.context, **about, "advice": advice, "clues": clues})


def _print_text(session: Session, subject: Subject, answer: Answer) -> None:
    from console.cli.process import shell
    from console.diagnosis.workloads.impact import queue_of, ranked, sized
    from console.text.phrases import age
    from console.views.briefing import Part, of_job, with_parts
    from console.views.labelled import briefing_lines, command_line
    from console.views.marks import MARKS, Cell, styled
    from console.views.theme import TERMINAL

    job, queue, reason = (
        sized(*ranked(session.state, [subject.job])),
        queue_of(session.state, subject.job),
        answer.why.reason,
    )
    job += f", queue {queue}" if queue else ""
    if pod := subject.pod:
        phase = "Terminating" if pod.deleted else pod.phase or "Pending"
        title, more = f"{pod.key} is {phase}, and {age(session.now() - pod.created)} old", [Part("Of", job)]
    else:
        title, more = job, []
    briefing, mark, console = of_job(session, answer.why, answer.advice), MARKS[answer.why.status], shell()
    again = [Part("History", f"This is the node's {briefing.recurrence}.")] if briefing.recurrence else []
    briefing = with_parts(briefing, [*more, *(Part(each.label, each.text) for each in answer.clues), *again])
    lines = [styled(TERMINAL, Cell(f"{mark.text} {title}. Reason: {reason}.", mark.role), bold=True)]
    # In a pipe each part stays on one line, for grep.
    lines += briefing_lines(TERMINAL, briefing, console.width if console.is_terminal else 10_000)
    if answer.command:
        lines.append(command_line(TERMINAL, answer.command))
    for line in lines:
        console.print(line, soft_wrap=True)
