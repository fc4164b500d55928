"""What is saved before a pod is removed holds the words of the kubelet and the runtime, and none of a job's output."""

import pytest

from console.model.observations import ActionStep
from console.modes.live import agree
from console.planning.plan import Request
from tests.actions.scene import GPU, add_node, add_pod, audited, session_on
from tests.cluster import ControlPlane
from tests.cluster.control_plane import Object

OUTPUT = "patient 4711 is overdue"
CRASH = {"terminated": {"exitCode": 3, "reason": "Error", "message": OUTPUT}}
OF_THE_RUNTIME = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")


def container(name: str, state: Object, last_state: Object | None = None) -> Object:
    return {"name": name, "state": state, "lastState": last_state}


async def evidence_of(cluster: ControlPlane, request: Request) -> str:
    """The steps that go to the recording, which must also be the steps in the audit log."""
    steps: list[ActionStep] = []
    async with session_on(cluster) as session:
        assert await session.executor.carry_out(await session.planner.plan(request), agree, steps.append) == "verified"
    saved = [[step.text, *step.lines] for step in steps if step.stage == "evidence"]
    assert saved == [[step["text"], *step.get("lines", ())] for step in audited("evidence")]
    assert OUTPUT not in f"{steps} {audited()}"
    return "\n".join(line for lines in saved for line in lines)


@pytest.mark.parametrize("verb", ["evict", "drain", "clean"])
async def test_a_failed_pod_leaves_its_reasons_and_exit_codes(shared_api: ControlPlane, verb: str) -> None:
    ends = {"main": CRASH, "killed": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": OUTPUT}}}
    for reason in OF_THE_RUNTIME:
        ends[reason.lower()] = {"terminated": {"exitCode": 128, "reason": reason, "message": f"words of {reason}"}}
    statuses = [container(name, state) for name, state in ends.items()]
    status = {"phase": "Failed", "message": "The node was low on memory.", "containerStatuses": statuses}
    add_node(shared_api, verb, {GPU: 8})
    add_pod(shared_api, verb, verb, status=status, devices={GPU: 1})

    saved = await evidence_of(shared_api, Request(verb, (verb,), pods=(f"default/{verb}",)))

    assert "main exited with code 3 (Error). killed exited with code 137 (OOMKilled)." in saved
    assert "The node was low on memory." in saved
    assert all(f"({reason}). words of {reason}" in saved for reason in OF_THE_RUNTIME)


async def test_the_state_of_a_crashing_pod_keeps_its_waiting_message(shared_api: ControlPlane) -> None:
    backing_off = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s"}}
    hook = {"waiting": {"reason": "PostStartHookError", "message": f"Exec lifecycle hook failed: {OUTPUT}"}}
    status = {
        "phase": "Pending",
        "containerStatuses": [container("main", backing_off, CRASH), container("hooked", hook)],
        "initContainerStatuses": [container("setup", CRASH)],
    }
    add_node(shared_api, "crashing")
    spec = {"initContainers": [{"name": "setup", "image": "images.test/none"}]}
    add_pod(shared_api, "crashing", "crashing", spec=spec, status=status)

    saved = await evidence_of(shared_api, Request("evict", ("crashing",), pods=("default/crashing",)))

    assert "back-off 5m0s" in saved
    assert saved.count('"code":3,"reason":"Error"') == 2


async def test_a_job_that_mounts_the_kubelets_directory_does_not_pass_for_a_plugin(shared_api: ControlPlane) -> None:
    mount = {"name": "kubelet", "mountPath": "/var/lib/kubelet"}
    spec = {
        "containers": [{"name": "main", "image": "images.test/none", "volumeMounts": [mount]}],
        "volumes": [{"name": "kubelet", "hostPath": {"path": mount["mountPath"]}}],
    }
    add_node(shared_api, "backup")
    add_pod(shared_api, "backup", "backup", spec=spec, status={"containerStatuses": [container("main", CRASH)]})

    assert "Log of" not in await evidence_of(shared_api, Request("evict", ("backup",), pods=("default/backup",)))
