"""Testing a node's devices: run the pod, follow its steps, remove it, and note the result on the node."""

import asyncio
import re
from contextlib import suppress
from http import HTTPStatus
from pathlib import PurePosixPath

import msgspec
from msgspec.structs import replace

from console.actions.access import is_denial
from console.actions.fresh import read_priority_classes
from console.actions.own_pods import OwnPod, remove_pod
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import Result, TaskRun
from console.config import TEST_IMAGE, ProbeSettings
from console.diagnosis.devices.rules.tested import after_a_failure
from console.kube.api import KubeError, Refused
from console.model import codes
from console.model.device_tests import TEST_ANNOTATION, TEST_LABEL, DeviceTest, StepResult
from console.model.nodes import DeviceClass, Node
from console.model.workloads import Pod
from console.planning.device_test import Setting, plan_tests
from console.planning.plan import PodOrder, Task
from console.sources.kinds import NODES, RESOURCE_CLAIMS
from console.sources.live.logs import read_log
from console.sources.logs import scrubbed
from console.testpod.manifest import claim_manifest, pod_manifest
from console.testpod.progress import ASKS_TOO_MUCH, STUCK_AFTER, steps_so_far
from console.text.phrases import listing

POLL = 0.5
LONGEST_RUN = 86400
"""The kubelet ends the pod after this many seconds, even in a test that has no time limit."""
TIME_TO_LEAVE = 15.0
LAST_LINES = 30


async def plan(inputs: PlanInputs) -> list[Task]:
    config, state = inputs.config, inputs.state
    # A site that has named an image for the probe may have no way to the default's registry.
    has_own_probe = config.probe.image != ProbeSettings().image
    ready = (
        next((pod for pod in state.jobs.pods.unordered(job) if pod.ready), None) for job in state.jobs.pods.groups()
    )
    setting = Setting(
        namespace=config.test.namespace or next(iter(inputs.namespaces), "default"),
        image=config.test.image or (config.probe.image if has_own_probe else TEST_IMAGE),
        commands=config.test.commands,
        priority_classes=await read_priority_classes(inputs.reader),
        device_classes=list(state.all(DeviceClass).values()),
        working=list(filter(None, ready)),
        with_files={test.resource for node in state.all(Node).values() for test in node.tests if _has_opened(test)},
    )
    return plan_tests(inputs.request, await inputs.facts_with_pods(every_daemonset=False), setting)


def _has_opened(test: DeviceTest) -> bool:
    return StepResult("opens", "passed") in test.steps


async def test(run: TaskRun) -> Result:
    order = run.task.order
    assert order
    run.standing = "The test was stopped, and its pod removed."
    if run.task.method == "skip":
        return _result(run, _record(run, order, [StepResult("allocated", "not-run", run.task.effect)]))
    for fate in run.task.fates:
        await remove_pod(run.session, run.writer, fate.pod.key, fate.pod.uid)

    found = await Attempt(run, order).carry_out()
    if "PodSecurity" in found.steps[-1].words:
        run.say("Pod security refuses the image's own user. Trying again as nobody.")
        found = await Attempt(run, order := replace(order, as_nobody=True)).carry_out()
    if ASKS_TOO_MUCH.search(found.steps[-1].words) and order.amount > 1:
        run.say("The kubelet gives no pod that many devices. Trying again with one.")
        found = await Attempt(run, replace(order, amount=1)).carry_out()
    found = _unless_a_failure_stands(run, found)
    if found.passed or found.fault:
        await _annotate(run, found)
    return _result(run, found)


class Attempt:
    """One pod of a test, from its creation to its removal."""

    def __init__(self, run: TaskRun, order: PodOrder) -> None:
        self._run, self._order = run, order
        self._pod = OwnPod(run.session, run.reader, run.writer, order.namespace, TEST_LABEL[1])
        self._steps = [StepResult("allocated", "began", "The pod was not created")]
        self._log: list[str] = []
        self._device_ids: tuple[str, ...] = ()

    async def carry_out(self) -> DeviceTest:
        try:
            async with asyncio.timeout(self._run.remaining):
                await self._create()
                await self._follow()
        except TimeoutError:
            self._give_up(f"{self._steps[-1].words}, and the time is up")
        except KubeError as error:
            self._give_up(f"The pod cannot be run or read: {error}")
        finally:
            await self._remove()
        if self._order.command and self._log:
            self._run.journal.evidence(self._run.task.node, "Last lines of the command", self._log)
        return _record(self._run, self._order, self._steps, self._device_ids)

    def _give_up(self, why: str) -> None:
        self._steps[-1] = replace(self._steps[-1], result="not-run", words=why)

    async def _create(self) -> None:
        pod, deadline = self._pod, int(self._run.remaining or LONGEST_RUN) + int(TIME_TO_LEAVE)
        await pod.create(pod_manifest(pod.name, self._run.task.node, self._order, deadline))
        self._run.say(f"Created {pod.namespace}/{pod.name}.")
        for version in RESOURCE_CLAIMS.versions if self._order.device_class else ():
            claim = claim_manifest(pod.name, pod.uid, self._order, version)
            try:
                await self._run.writer.create(RESOURCE_CLAIMS.path(pod.namespace, version=version), claim)
            except Refused as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
            else:
                return

    async def _follow(self) -> None:
        began, told = self._run.session.now(), set[StepResult]()
        while self._steps[-1].result == "began":
            await asyncio.sleep(POLL)
            try:
                await self._look(self._run.session.now() - began)
            except KubeError as error:
                if is_denial(error) or (isinstance(error, Refused) and error.status == HTTPStatus.NOT_FOUND):
                    raise
                self._steps[-1] = replace(self._steps[-1], words=f"The pod cannot be read ({error})")
            for step in self._steps:
                if step.result != "began" and step not in told:
                    told.add(step)
                    self._run.say(f"{self._order.resource} {step}")

    async def _look(self, waited: float) -> None:
        session, pod, warning = self._run.session, await self._pod.read(), ""
        if pod.has_started and not self._order.command:
            self._log = await read_log(self._run.reader, pod, tail=None)
        elif pod.has_started and any(each.last_exit for each in pod.containers):
            with suppress(KubeError):  # the exit code alone is a result
                self._log = list(scrubbed(await read_log(self._run.reader, pod, tail=LAST_LINES)))
        elif pod.node and waited > STUCK_AFTER:
            with suppress(KubeError):
                events = [each for each in await session.lookups.events(f"Pod {pod.key}") if each.is_warning]
                latest = max(events, key=lambda each: each.at, default=None)
                warning = latest.message if latest and latest.reason != "FailedScheduling" else ""
        self._device_ids = pod.device_ids or self._device_ids
        self._steps = steps_so_far(pod, self._order, session.profiles, waited=waited, warning=warning, log=self._log)

    async def _remove(self) -> None:
        await self._pod.remove()
        key, state = f"{self._pod.namespace}/{self._pod.name}", self._run.session.state
        if self._pod.uid and not await self._run.session.until(lambda: not state.get(Pod, key), TIME_TO_LEAVE):
            self._run.say(f"{key} is still there, and may keep its devices.")


def _record(run: TaskRun, order: PodOrder, steps: list[StepResult], device_ids: tuple[str, ...] = ()) -> DeviceTest:
    """Keeps one result for each kind of step, so that the record fits an annotation on a node with many devices."""
    named = [step.device for step in steps if step.device and not step.device.startswith("/dev/")]
    latest = {step.name: replace(step, device="") for step in steps[:-1] if step.name != steps[-1].name}
    last = replace(steps[-1], device="") if steps[-1].result == "passed" else steps[-1]
    return DeviceTest(
        resource=order.resource,
        at=run.session.now(),
        who=run.journal.actor,
        steps=(*latest.values(), last),
        asked=order.amount,
        total=order.total,
        device_ids=tuple(dict.fromkeys(named or device_ids)),
        program=PurePosixPath(order.command[0]).name if order.command else "",
    )


def _unless_a_failure_stands(run: TaskRun, found: DeviceTest) -> DeviceTest:
    """A pass on other devices must not close the failure of a device that a job holds by now."""
    earlier = run.session.state.tests_on(run.task.node).get(found.resource)
    if found.passed and earlier and not found.clears(earlier):
        suspects = listing(earlier.suspects) or "all the devices"
        words = f"The test passed on {found.extent}, but did not get {suspects}, on which an earlier test failed"
        return replace(found, steps=(*found.steps, StepResult("allocated", "not-run", words)))
    return found


async def _annotate(run: TaskRun, found: DeviceTest) -> None:
    name = re.sub(r"[^\w.-]", "_", found.resource)[-63:].lstrip("_.-")
    annotations = {TEST_ANNOTATION + name: msgspec.json.encode(found).decode()}
    try:
        patch = {"metadata": {"uid": run.task.node_uid, "annotations": annotations}}
        await run.writer.patch(NODES.path(name=run.task.node), patch)
    except KubeError as error:
        run.say(f"Later runs will not know this result, as the node cannot be annotated: {str(error).rstrip('.')}.")


def _result(run: TaskRun, found: DeviceTest) -> Result:
    if found.fault:
        return Result("failed", f"{found} {after_a_failure(run.session.profiles, found)[1]}", found)
    if not found.passed:
        return Result("not-tested", str(found), found)
    rows = (row for row in run.devices if row.resource == found.resource and row.has_own_fault)
    others = [row.finding.title for row in rows if row.finding and row.finding.code != codes.TEST_FAILED]
    return Result("verified", " ".join([str(found), *(f"This still holds: {title}." for title in others)]), found)
