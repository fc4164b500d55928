"""Why a pod does not work, from its status, its Events and its log."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from console.diagnosis.health.containers import PULLING, failing_container, has_crashed, keeps_crashing
from console.diagnosis.health.log_lines import explanation, last_words, shortened, without_usage
from console.diagnosis.health.origins import BY_THE_PROGRAM, step_for
from console.diagnosis.health.pods import health_of
from console.diagnosis.health.quotes import Quote, current_run, log_of, quoted, sign_of, signed_lines
from console.diagnosis.health.symptom import Symptom
from console.model.findings import Account, Evidence
from console.model.inspections import LogExcerpt, PodWarning
from console.model.workloads import Container, Exit, Pod
from console.profiles import Profiles
from console.state.cluster import State

LONGEST_BACKOFF = 330
"""A container that keeps crashing is not tried again for up to five minutes."""
CRASH_LOOP = 3
"""A container that has restarted this many times is not merely starting."""
_NOT_CREATED = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PostStartHookError")
_NOT_STARTED = ("StartError", "ContainerCannotRun")
_MERE_REPEAT = re.compile(r"Error: \w+$|Unable to (attach or )?mount")
"""Matches an Event's message that only repeats that something else has failed."""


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

_CRASHED_ONCE = ("has crashed", "crashed")


@dataclass(frozen=True, kw_only=True)
class PodSymptom(Symptom):
    pod: Pod
    container: Container | None
    kind: SymptomKind
    status: Evidence
    lasting: bool
    """Whether the fault is in the pod's own definition, so that no wait will mend it."""
    log: LogExcerpt | None

    @property
    def pods(self) -> tuple[Pod, ...]:
        return (self.pod,)

    @property
    def container_name(self) -> str:
        return self.container.name if self.container else ""

    @property
    def is_crash_loop(self) -> bool:
        return self.kind == "crash" and self.container is not None and self.container.restarts >= CRASH_LOOP

    @property
    def evidence(self) -> list[Evidence]:
        return [self.status, *super().evidence]

    def account(self, who: str) -> Account:
        pod, container = self.pod, self.container
        # Before its sandbox is made, or its volumes are mounted, no container is more to blame than another.
        is_to_blame = (
            container and self.kind != "end" and (self.kind != "start" or container.last_exit or container.message)
        )
        place = ", ".join([pod.name] * (who != pod.name) + [f"container {self.container_name}"] * bool(is_to_blame))
        ended = container.last_exit if container and self.kind == "crash" and not self.sign else None
        code = f"The container last exited with code {ended.code} ({ended.reason})." if ended else ""
        if not self.quote:
            return Account(f"{who} {self.state}{f' ({place})' if place else ''}. {code}".strip())
        return Account(cause=self.quote.cause(f"Pod {pod.key}", f"{who} {self.state}", place)).with_note(code)

    def advice(self, of_the_part: str = "") -> str:
        if known := super().advice() or of_the_part:
            return known
        if self.quote:
            return BY_THE_PROGRAM
        if self.log and not self.log.error:
            return "The pod's log shows no error. Compare the pod with one that works, and read the node's journal."
        return "Read the pod's log and its previous log. A restart does not help until the cause is fixed."


def symptom_of(state: State, family: Profiles, pod: Pod, container: Container | None = None) -> PodSymptom:
    """Reads the symptom of a pod that is not well. Without `container`, the container that is worst off is read."""
    container = container or failing_container(pod)
    kind, log = symptom_kind(pod, container), log_of(state, pod)
    found = (_signed(quote, family) for quote in _quotes(pod, container, kind, log, family) if quote.text)
    quotes = tuple({quote.text: quote for quote in found}.values())[:3]
    has_lasting_sign = bool(quotes and quotes[0].sign and quotes[0].sign.lasting)
    lasting = has_lasting_sign or (container is not None and _is_lasting(container, kind))
    words = _CRASHED_ONCE if kind == "crash" and container and not _has_repeated(container) else _WORDS[kind]
    return PodSymptom(
        object=f"Pod {pod.key}",
        state=words[0],
        brief=words[1],
        quotes=quotes,
        since=_since(pod, container, kind),
        step=_step(container, kind, quotes),
        pod=pod,
        container=container,
        kind=kind,
        status=_status(pod, container, kind),
        lasting=lasting,
        log=log,
    )


def _has_repeated(container: Container) -> bool:
    return container.restarts > 1 or container.waiting == "CrashLoopBackOff"


def _step(container: Container | None, kind: SymptomKind, quotes: Sequence[Quote]) -> str:
    """Returns the step for a fault outside the pod's program, or "" for a fault of the program itself."""
    if kind == "end":
        return "Look at the kubelet and the container runtime on the node."
    if kind == "pull":
        return "Check that the image exists for this node, then the pull secret and the node's route to the registry."
    if kind == "crash" and container and container.last_exit and container.last_exit.reason == "OOMKilled":
        return f"Raise the memory limit of the container {container.name}."
    if kind not in ("start", "ended"):
        return ""
    return step_for(quotes[0].text) if quotes else "Read the pod's Events. It has not started, so it has no log."


def symptom_kind(pod: Pod, container: Container | None) -> SymptomKind:
    if pod.deleted and not pod.finished:
        return "end"
    if container is None:
        return "ended" if pod.finished else "unready" if pod.phase == "Running" else "start"
    if container.waiting in PULLING:
        return "pull"
    if pod.finished and pod.reason:
        return "ended"
    if container.waiting in _NOT_CREATED or _failed_start(container):
        return "start"
    if has_crashed(pod, container):
        return "crash"
    if not container.running_since:
        return "start"
    return "init" if container is pod.held_by else "unready"


def _failed_start(container: Container) -> Exit | None:
    ended = container.last_exit
    return ended if ended and ended.reason in _NOT_STARTED and not container.running_since else None


def _is_lasting(container: Container, kind: SymptomKind) -> bool:
    # A first failed pull is often a registry's hiccup, and is tried again within seconds.
    return container.waiting != "ErrImagePull" if kind == "pull" else kind == "start" and keeps_crashing(container)


def _since(pod: Pod, container: Container | None, kind: SymptomKind) -> float:
    """When the pod was made, if it has never worked. Otherwise 0, because a pod keeps no time of its first crash."""
    if container is None or (ended := container.last_exit) is None:
        return pod.created if kind in ("pull", "start") and not pod.all_restarts else 0
    has_always_crashed = keeps_crashing(container) and ended.at - pod.created < container.restarts * LONGEST_BACKOFF
    return pod.created if has_always_crashed else 0


def _status(pod: Pod, container: Container | None, kind: SymptomKind) -> Evidence:
    if container is None or kind == "end":
        health = health_of(pod)
        return Evidence("pods", health.since, f"{pod.key} is {health.label}.")
    label, ended = "Running" if container.running_since else container.waiting or "waiting", container.last_exit
    text = f"{pod.key}: {container.name} is {label}, restarts: {container.restarts}."
    if ended and kind == "crash":
        text += f" The container last exited with code {ended.code} ({ended.reason})."
    return Evidence("pods", container.running_since or (ended.at if ended else pod.created), text)


def _signed(quote: Quote, family: Profiles) -> Quote:
    return quote._replace(text=shortened(quote.text), sign=quote.sign or sign_of(quote.text, family))


def _quotes(
    pod: Pod, container: Container | None, kind: SymptomKind, log: LogExcerpt | None, family: Profiles
) -> Iterator[Quote]:
    warnings = [each for each in reversed(log.warnings if log else ()) if each.reason != "BackOff"]
    if kind == "end":
        yield from _of_events([each for each in warnings if each.reason == "FailedKillPod"])
        return
    if kind == "pull":
        yield from _of_events([each for each in warnings if "to pull image" in each.message])
    yield from _of_status(pod, container, kind)
    if kind in ("start", "pull", "ended"):
        yield from _of_events([each for each in warnings if each.reason != "Unhealthy"])
    elif container:
        yield from _of_output(container, kind, log, family)
        yield from _of_events([each for each in warnings if each.reason in ("Unhealthy", "FailedPostStartHook")])


def _of_status(pod: Pod, container: Container | None, kind: SymptomKind) -> Iterator[Quote]:
    if kind == "ended" or container is None:
        yield Quote("pods", pod.failed_at, pod.message)
    if container is None:
        return
    if ended := _failed_start(container):
        yield Quote("pods", ended.at, ended.message)
    if container.waiting in (*PULLING, *_NOT_CREATED, *_NOT_STARTED):
        yield Quote("pods", 0, container.message)
    if kind == "crash" and container.last_exit and container.last_exit.reason == "OOMKilled":
        yield Quote("pods", container.last_exit.at, "OOMKilled")


def _of_events(newest_first: Sequence[PodWarning]) -> list[Quote]:
    telling = [each for each in newest_first if not _MERE_REPEAT.match(each.message)]
    return [Quote("events", each.at, each.message) for each in (telling or newest_first)[:1]]


def _of_output(container: Container, kind: SymptomKind, log: LogExcerpt | None, family: Profiles) -> list[Quote]:
    """Quotes the run that failed. A container that is running again has that run in its previous log."""
    runs: list[tuple[str, float, Sequence[str]]] = []
    if log:
        own = log.of(container.name)
        earlier = own.previous if kind == "crash" else ()
        ordered = (earlier, own.current) if container.running_since else (own.current, earlier)
        runs += [("log", log.at, lines) for lines in ordered if lines]
    if kind == "crash" and container.last_exit:
        runs.append(("pods", container.last_exit.at, without_usage(container.last_exit.message.splitlines())))
    for source, at, lines in runs:
        known = signed_lines(current_run(lines, family), family) or signed_lines(lines, family)
        quotes = [quoted(source, at, line, sign) for sign, line in known[:1]]
        if line := explanation(lines):
            quotes.append(quoted(source, at, line))
        if quotes:
            return [quotes[0], *(quote for quote in quotes[1:] if quote.text != quotes[0].text)]
    return [quoted(source, at, last_words(lines)) for source, at, lines in runs[:1]]
