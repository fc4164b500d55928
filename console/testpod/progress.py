"""Reading the steps of a test from its pod's status, Events and log."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from console.diagnosis.devices.rules.admission import is_about_the_request
from console.diagnosis.health.log_lines import shortened
from console.diagnosis.health.quotes import sign_of
from console.diagnosis.workloads.failing import Trouble
from console.model.device_tests import StepResult
from console.model.workloads import Container, Exit, Pod
from console.planning.plan import PodOrder
from console.profiles import Profiles
from console.state.jobs import schedulers_words

NO_ROOM_AFTER, NO_SCHEDULER_AFTER, STUCK_AFTER = 10, 30, 45
"""The seconds after which a pod that the scheduler refuses, ignores, or has placed counts as unable to start."""
ASKS_TOO_MUCH = re.compile(r"Topology locality|maximum request size")
"""Matches the refusals of a kubelet that would give the pod one device, but not several."""

_ALLOCATED, _STARTED = StepResult("allocated", "passed"), StepResult("started", "passed")
_NOT_EXECUTED = (126, 127)


def steps_so_far(
    pod: Pod, order: PodOrder, profiles: Profiles, *, waited: float, warning: str, log: Sequence[str]
) -> list[StepResult]:
    """The last step has only begun if the test is not over. `warning` is the pod's latest Warning Event."""
    if not pod.node:
        is_late = waited > (NO_ROOM_AFTER if pod.message else NO_SCHEDULER_AFTER)
        words = schedulers_words(pod.message) or "no scheduler has looked at the pod"
        return [StepResult("allocated", "not-run" if is_late else "began", f"The pod was not placed: {words}")]
    if pod.refused:
        is_fault = pod.reason == "UnexpectedAdmissionError" and not is_about_the_request(pod.message)
        return [StepResult("allocated", "failed" if is_fault else "not-run", shortened(pod.message))]
    container = next(iter(pod.containers), Container("test", waiting="ContainerCreating"))
    ended = container.last_exit
    if not (container.running_since or (ended and ended.reason not in ("StartError", "ContainerCannotRun"))):
        return _before_the_start(pod, container, profiles, warning if waited > STUCK_AFTER else "")
    steps = [_of_command(ended, log)] if order.command else _of_script(ended, log)
    if _was_interrupted(pod, ended) and not any(step.is_fault for step in _printed(log)):
        steps[-1] = replace(steps[-1], result="not-run", words=_interruption(pod, container))
    return [_ALLOCATED, _STARTED, *steps]


def _before_the_start(pod: Pod, container: Container, profiles: Profiles, warning: str) -> list[StepResult]:
    if "Image" in container.waiting:
        words = f"The image cannot be pulled ({container.waiting}). Name another with --image"
        return [_ALLOCATED, StepResult("started", "not-run", words)]
    is_creating = container.waiting == "ContainerCreating"
    error = warning if is_creating else container.message
    if pod.reason or pod.deleted:
        return [_ALLOCATED, StepResult("started", "not-run", _interruption(pod, container))]
    if not error:
        return [_ALLOCATED, StepResult("started", "began", "The pod has not started")]
    if "prepare dynamic resources" in error:
        return [StepResult("allocated", "failed", shortened(error))]
    if sign := sign_of(error, profiles):
        is_fault = sign.at_fault not in ("job", "cluster")
    else:  # a sandbox, a volume and the image's program have nothing to do with the devices
        is_the_runtimes = not is_creating and container.waiting != "CreateContainerConfigError"
        is_fault = is_the_runtimes and not Trouble.of("start", error, "pods").is_the_pods_own
    return [_ALLOCATED, StepResult("started", "failed" if is_fault else "not-run", shortened(error))]


def _was_interrupted(pod: Pod, ended: Exit | None) -> bool:
    return bool(pod.reason or pod.deleted or (ended and (ended.reason == "OOMKilled" or ended.code in (137, 143))))


def _interruption(pod: Pod, container: Container) -> str:
    reason = pod.reason or ("deleted" if pod.deleted else container.waiting)
    return f"The pod was stopped ({reason}). {pod.message}".strip()


def _of_command(ended: Exit | None, log: Sequence[str]) -> StepResult:
    if ended is None:
        return StepResult("command", "began", "The command has not ended")
    lines = [line for line in log if line.strip()]
    words = ": ".join([f"exit code {ended.code}", *map(shortened, lines[-1:])])
    if ended.code in _NOT_EXECUTED:
        return StepResult("command", "not-run", f"The command did not run, with {words}")
    return StepResult("command", "failed" if ended.code else "passed", words)


def _of_script(ended: Exit | None, log: Sequence[str]) -> list[StepResult]:
    printed = _printed(log)
    steps = [step for step in printed[:-1] if step.result != "began"] + printed[-1:]
    if steps and steps[-1].result not in ("began", "passed"):
        return steps
    if ended is None:
        last = steps.pop() if steps else StepResult("opens", "began")
        return [*steps, replace(last, result="began", words=f"The step {last.name} has not ended")]
    if not steps:
        return [StepResult("opens", "not-run", f"The pod printed no result. {shortened(''.join(log[-1:]))}".strip())]
    if ended.code:
        steps[-1] = replace(steps[-1], result="failed", words=f"the program crashed with exit code {ended.code}")
    elif steps[-1].result == "began":
        steps[-1] = replace(steps[-1], result="not-run", words="The end of the pod's log is missing")
    return steps


def _printed(log: Sequence[str]) -> list[StepResult]:
    steps = []
    for line in log:
        with suppress(msgspec.DecodeError):  # a driver prints its own lines too
            step = msgspec.json.decode(line, type=StepResult)
            steps.append(replace(step, words=shortened(step.words)))
    return steps
