"""`devconsole why`: why one pod does not run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli.options import PodName, SavedPath, Time, cluster_flags, live_options, output_flag
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.model.workloads import Pod
    from console.session import Session


@click.command()
@click.argument("pod", metavar="NAMESPACE/POD", type=PodName())
@output_flag("table", "json")
@click.option("--from", "path", type=SavedPath(), help="Read a dump or a recording, not a cluster.")
@click.option("--at", type=Time(), help="With --from: the moment to judge at, in UTC.")
@cluster_flags
def why(pod: str, output: str, path: Path | None, at: float | None) -> None:
    """Say why a pod is not running, and whose job it is."""
    from console.cli.process import run

    if path is None and at is not None:
        raise click.UsageError("--at needs --from")
    run(explain(pod, output, path, at))


async def explain(key: str, output: str, path: Path | None, at: float | None) -> int:
    from console.cli.check import read_file
    from console.modes.live import open_live

    if path:
        return _print(await read_file(path, at), key, output)
    async with open_live(live_options(record=False, operators=False)) as session:
        await session.concluded(wait=False)
        pod = find_pod(session, key)
        if pod.node and (pod.deleted or not pod.ready) and not pod.host:
            await session.inspector.read_events(key)
            session.settle()
        return _print(session, key, output)


def find_pod(session: Session, key: str) -> Pod:
    from difflib import get_close_matches

    from console.model.workloads import Pod

    state, namespace = session.state, key.partition("/")[0]
    if pod := state.get(Pod, key):
        return pod
    if not state.sources.covers("pods", namespace):
        raise ConsoleError(f"the pods of {namespace} cannot be seen. {state.sources.get('pods').detail}".strip())
    neighbours = [each for each in state.all(Pod) if each.startswith(f"{namespace}/")]
    similar = [each for each in neighbours if each.startswith(key)][:1] or get_close_matches(
        key, neighbours[:2000], n=1
    )
    raise ConsoleError(f"there is no pod {key}{f'; the nearest is {similar[0]}' if similar else ''}")


def _print(session: Session, key: str, output: str) -> int:
    from console.cli.process import print_json, say
    from console.diagnosis.workloads.impact import sized, workloads_of
    from console.text.phrases import age, clean
    from console.views.as_json import SCHEMA
    from console.views.blind_spots import blind_spots
    from console.views.details.pod import Reasons, pod_json

    pod = find_pod(session, key)
    found = Reasons(session).of_pod(pod)
    for line in (*blind_spots(session), *session.troubles):
        say(line)
    if output == "json":
        print_json({"schema": SCHEMA, "context": session.context, **pod_json(pod, found), "advice": found.advice})
        return 0
    (job,) = workloads_of(session.state, [pod])
    phase = "Terminating" if pod.deleted else pod.phase or "Pending"
    lines = [
        f"{pod.key} is {phase}, and {age(session.now() - pod.created)} old. Reason: {found.reason}.",
        found.text,
        f"Job: {sized(job)}{f', queue {pod.job.queue}' if pod.job and pod.job.queue else ''}",
        *([f"Next: {found.advice}"] if found.advice else []),
    ]
    for line in lines:
        click.echo(clean(line))
    return 0
