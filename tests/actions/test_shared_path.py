"""What every action goes through: the yes, the batches, the record, and writes that go wrong."""

import asyncio
import json
import resource
import socket
import stat
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress

import pytest

from console.actions.access import local_user
from console.actions.control_plane import halted_parts
from console.actions.executor import writer_of
from console.actions.journal import audit_path
from console.config import config_folder
from console.kube.api import Body, Refused, Unreachable
from console.model.observations import ActionStep
from console.modes.live import agree
from console.planning.plan import Request
from console.recording import library
from tests.actions.scene import (
    GPU,
    ON_CALL,
    PODS,
    Writes,
    add_node,
    add_plugin_pod,
    add_pod,
    audited,
    grant_printed_roles,
    is_cordoned,
    on_terminal,
    pods_on,
    session_on,
)
from tests.cluster import ControlPlane, RequestFailed, until
from tests.command import PROGRAM, devconsole, environment

Send = Callable[[], Awaitable[bytes]]
ADMISSION = "admissionregistration.k8s.io/v1"
NODE_UPDATES = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}]


@pytest.fixture(scope="module")
def cluster(shared_api: ControlPlane) -> ControlPlane:
    """It has a node to try things on, and refuses to change a node that is labelled `frozen`."""
    webhook = {
        "name": "freeze.example.com",
        "clientConfig": {"url": f"{shared_api.server}/no-webhook-here"},
        "rules": NODE_UPDATES,
        "objectSelector": {"matchLabels": {"frozen": "yes"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    shared_api.apply({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": "freeze"}, "webhooks": [webhook]})
    grant_printed_roles(shared_api)
    add_node(shared_api, "frozen", labels={"frozen": "yes"})
    add_node(shared_api, "gpu", {GPU: 8})
    add_plugin_pod(shared_api, "plugin", "gpu")
    add_pod(shared_api, "trainer", "gpu", devices={GPU: 1})
    until(lambda: refuses_changes(shared_api, "frozen"))
    return shared_api


def refuses_changes(cluster: ControlPlane, node: str) -> bool:
    with suppress(RequestFailed):
        cluster.request("PATCH", f"/api/v1/nodes/{node}?dryRun=All", {"spec": {"unschedulable": True}})
        return False
    return True


def configure(text: str) -> None:
    config_folder().mkdir(parents=True)
    (config_folder() / "config.toml").write_text(text)


def intercept(monkeypatch: pytest.MonkeyPatch, method: str, hook: Callable[[str, Send], Awaitable[bytes]]) -> None:
    """Passes each write of one kind to `hook`, with the name that its path ends in and a way to really send it."""

    def hooked_writer(connection):
        writer = writer_of(connection)
        send = getattr(writer, method)

        def hooked(path: str, body: Body) -> Awaitable[bytes]:
            return hook(path.rpartition("/")[2], lambda: send(path, body))

        setattr(writer, method, hooked)
        return writer

    monkeypatch.setattr("console.modes.live.writer_of", hooked_writer)


async def carry_out(cluster: ControlPlane, request: Request) -> dict[str, ActionStep]:
    """The outcome of each node."""
    steps: list[ActionStep] = []
    async with session_on(cluster) as session:
        await session.executor.carry_out(await session.planner.plan(request), agree, steps.append)
    return {node: step for step in steps if step.outcome for node in step.nodes}


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("restart gpu --yes --readonly", 2, "context 'test' is read-only here"),
        ("--readonly drain gpu --ignore-daemonsets --yes", 2, "context 'test' is read-only here"),
        ("restart gpu --yes --dry-run", 0, "-n default delete pod plugin"),
        ("drain gpu --ignore-daemonsets --yes --dry-run=server --readonly", 0, "evict default/trainer: holds 1"),
        ("cordon gpu", 2, "there is no terminal to ask on"),
        ("cordon gpu --yes --confirm prod", 2, "--confirm names 'prod', and the context is 'test'"),
        ("cordon gpu missing --yes", 1, "missing: There is no such node."),
        ("cordon gpu --yes --as reader", 1, "RBAC refuses reader: it needs patch on nodes."),
        ("cordon gpu --yes --context viewer", 2, "needs list and watch on nodes"),
        ("cordon -l rack=none --yes", 2, "no node matches rack=none"),
    ],
)
def test_nothing_is_written(cluster: ControlPlane, arguments: str, code: int, words: str) -> None:
    writes = Writes(cluster)

    done = devconsole(*arguments.split(), cluster=cluster, input="y\n")

    assert done.returncode == code, done.stderr
    assert words in (done.stdout if code == 0 else done.stderr)
    assert writes.targets() == []


def test_the_config_file_can_make_a_context_read_only(cluster: ControlPlane) -> None:
    configure("[contexts.test]\nreadonly = true\n")
    writes = Writes(cluster)

    done = devconsole("cordon", "gpu", "--yes", "--readonly=false", cluster=cluster)

    assert (done.returncode, writes.targets()) == (2, [])
    assert "read-only" in done.stderr


@pytest.mark.parametrize("answer", ["n", ""])
def test_no_is_the_default_answer(cluster: ControlPlane, answer: str) -> None:
    writes = Writes(cluster)
    with on_terminal("restart", "gpu", cluster=cluster) as terminal:
        terminal.expect("Restart the plugin on gpu in context test, as sre")
        terminal.answer("Go ahead? [y/N]", answer)
        terminal.expect("Nothing was changed.")
        assert terminal.exit_code() == 1
    assert writes.targets() == []


def test_a_yes_does_not_pass_to_another_pod(cluster: ControlPlane) -> None:
    add_node(cluster, "swapped", {GPU: 8})
    add_plugin_pod(cluster, "before", "swapped")
    writes = Writes(cluster)
    with on_terminal("restart", "swapped", cluster=cluster) as terminal:
        terminal.expect("Delete default/before")
        cluster.request("DELETE", f"{PODS}/before")
        add_plugin_pod(cluster, "after", "swapped")
        terminal.answer("Go ahead? [y/N]", "y")
        terminal.expect("restart failed. Nothing was changed here")
        assert terminal.exit_code() == 1
    assert writes.targets() == []


def test_a_changed_plan_can_be_declined(cluster: ControlPlane) -> None:
    add_node(cluster, "filling")
    writes = Writes(cluster)
    with on_terminal("drain", "filling", cluster=cluster) as terminal:
        terminal.expect("evict 0 pods")
        add_pod(cluster, "newcomer", "filling")
        terminal.answer("Go ahead? [y/N]", "y")
        terminal.expect("The plan has changed.")
        terminal.expect("evict default/newcomer")
        terminal.answer("Go ahead? [y/N]", "n")
        terminal.expect("drain cancelled.")
        assert terminal.exit_code() == 1
    assert writes.targets() == []


def test_the_audit_log_is_kept_without_a_recording(cluster: ControlPlane) -> None:
    add_node(cluster, "upgrading", labels={"nvidia.com/gpu-driver-upgrade-state": "drain-required"})

    done = devconsole("cordon", "node/upgrading", "--yes", "--no-record", ON_CALL, cluster=cluster)

    assert (done.returncode, done.stdout) == (0, "upgrading: cordon verified. The node is cordoned.\n")
    intent, outcome = audited()
    assert intent["lines"] == [
        "Cordon upgrading in context test, as on-call",
        "Effect",
        "  upgrading: Let no new pod be scheduled here. Running pods stay.",
        "Risks",
        "  The GPU operator is draining the node to upgrade the driver "
        "(label nvidia.com/gpu-driver-upgrade-state=drain-required), and may undo this.",
        "Notes",
        "  Your name, the time and any reason go in the annotation devconsole/cordon.",
        "Same as",
        "  kubectl --context=test --as=on-call cordon upgrading",
    ]
    assert outcome == {
        "format": 1,
        "at": outcome["at"],
        "context": "test",
        "user": local_user(),
        "type": "action",
        "id": intent["id"],
        "verb": "cordon",
        "actor": "on-call",
        "stage": "outcome",
        "text": "The node is cordoned.",
        "nodes": ["upgrading"],
        "outcome": "verified",
    }
    assert stat.S_IMODE(audit_path().stat().st_mode) == 0o600
    assert library.stored() == []


def test_nothing_is_written_that_cannot_be_recorded(cluster: ControlPlane) -> None:
    audit_path().mkdir(parents=True)
    writes = Writes(cluster)

    done = devconsole("cordon", "gpu", "--yes", "--no-record", cluster=cluster)

    assert (done.returncode, writes.targets()) == (2, [])
    assert "cannot write the audit log" in done.stderr


@pytest.mark.parametrize("recording", ["--no-record", "--record=run.jsonl.zst"])
def test_a_nearly_full_disk_stops_the_write_and_spoils_no_line(cluster: ControlPlane, recording: str, tmp_path) -> None:
    audit_path().parent.mkdir(parents=True)
    audit_path().write_text(earlier := '{"format":1}\n')
    writes = Writes(cluster)

    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    command = [PROGRAM, "cordon", "gpu", "--yes", recording]
    done = subprocess.run(command, env=environment(cluster), cwd=tmp_path, preexec_fn=limit_files, capture_output=True)

    assert (done.returncode, writes.targets(), audit_path().read_text()) == (2, [], earlier)


def test_half_a_line_in_the_audit_log_does_not_spoil_the_next(cluster: ControlPlane) -> None:
    add_node(cluster, "after-the-cut")
    audit_path().parent.mkdir(parents=True)
    audit_path().write_text('{"format":1,"at":')
    devconsole("cordon", "after-the-cut", "--yes", "--no-record", cluster=cluster)
    assert [json.loads(line)["stage"] for line in audit_path().read_text().splitlines()[1:]] == ["intent", "outcome"]


def test_a_drain_whose_cordon_is_refused_evicts_nothing(cluster: ControlPlane) -> None:
    add_pod(cluster, "tenant", "frozen")
    writes = Writes(cluster)

    done = devconsole("drain", "frozen", "--yes", cluster=cluster)

    assert done.returncode == 1
    assert done.stdout.startswith("frozen: drain failed. The node was not cordoned:")
    assert done.stdout.endswith("No pod was evicted.\n")
    assert writes.targets() == ["patch frozen"]
    assert (is_cordoned(cluster, "frozen"), pods_on(cluster, "frozen")) == (False, {"tenant"})


def test_many_nodes_go_one_first_then_in_batches_until_one_fails(cluster: ControlPlane) -> None:
    configure("batch-size = 2\n")
    for number in range(1, 8):
        add_node(cluster, f"a-{number}", labels={"rack": "a", "frozen": "yes" if number == 4 else "no"})
    writes = Writes(cluster)

    done = devconsole("cordon", "-l", "rack=a", "--yes", cluster=cluster)

    assert done.returncode == 1
    order = [target.removeprefix("patch a-") for target in writes.targets()]
    assert [order[:1], sorted(order[1:3]), sorted(order[3:])] == [["1"], ["2", "3"], ["4", "5"]]
    assert done.stdout.endswith("a-6 and a-7: cordon cancelled. Stopped, with 2 nodes not touched.\n")


def test_a_sweeping_plan_needs_the_name_of_the_context(cluster: ControlPlane) -> None:
    for number in range(8):
        add_node(cluster, f"b-{number}", {"example.com/tpu": 1}, {"pair": str(number // 2)})
    sweeping, writes = ("cordon", "-l", "pair in (0,1)"), Writes(cluster)

    done = devconsole(*sweeping, "--yes", cluster=cluster)
    assert done.returncode == 2
    assert "This takes out 4 of the 8 nodes with example.com/tpu. Add --confirm" in done.stderr
    with on_terminal(*sweeping, cluster=cluster) as terminal:
        terminal.answer("Type the context's name, test, to go ahead:", "y")
        assert terminal.exit_code() == 1
    assert writes.targets() == []

    assert devconsole(*sweeping, "--yes", "--confirm=test", cluster=cluster).returncode == 0
    assert devconsole("cordon", "-l", "pair=2", "--yes", cluster=cluster).returncode == 0
    assert sorted(writes.targets()) == [f"patch b-{number}" for number in range(6)]


def test_a_write_that_gets_no_answer_is_unknown(cluster: ControlPlane) -> None:
    add_node(cluster, "hanging", labels={"hanging": "yes"})
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        webhook = {
            "name": "hanging.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{never_answers.getsockname()[1]}"},
            "rules": NODE_UPDATES,
            "objectSelector": {"matchLabels": {"hanging": "yes"}},
            "timeoutSeconds": 3,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        configuration = {"metadata": {"name": "hanging"}, "webhooks": [webhook]}
        cluster.request("POST", f"/apis/{ADMISSION}/validatingwebhookconfigurations", configuration)

        done = devconsole("cordon", "hanging", "--yes", "--request-timeout=2s", "--timeout=1s", cluster=cluster)

    assert done.returncode == 1
    assert done.stdout.startswith("hanging: cordon unknown. The request may yet take effect (no answer within 2 s)")


@pytest.mark.parametrize("loss", [Unreachable("connection reset"), Refused(504, "gateway timeout")])
async def test_a_lost_answer_is_settled_by_looking(
    cluster: ControlPlane, monkeypatch: pytest.MonkeyPatch, loss: Exception
) -> None:
    async def lose_answer(_: str, send: Send) -> bytes:
        await send()
        raise loss

    node = type(loss).__name__.lower()
    add_node(cluster, node)
    intercept(monkeypatch, "patch", lose_answer)

    assert (await carry_out(cluster, Request("cordon", (node,))))[node].outcome == "verified"


async def test_a_delete_that_is_lost_is_unknown(cluster: ControlPlane, monkeypatch: pytest.MonkeyPatch) -> None:
    async def lose_request(_: str, send: Send) -> bytes:
        raise Unreachable("connection reset")

    intercept(monkeypatch, "delete", lose_request)

    step = (await carry_out(cluster, Request("restart", ("gpu",), timeout=1)))["gpu"]

    assert (step.outcome, step.text) == ("unknown", "default/plugin does not seem to have been deleted.")


async def test_a_namesake_that_comes_at_the_last_moment_is_not_deleted(
    cluster: ControlPlane, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def replace_first(name: str, send: Send) -> bytes:
        cluster.request("DELETE", f"{PODS}/{name}")
        add_plugin_pod(cluster, name, "raced")
        return await send()

    add_node(cluster, "raced", {GPU: 8})
    add_plugin_pod(cluster, "racer", "raced")
    intercept(monkeypatch, "delete", replace_first)

    step = (await carry_out(cluster, Request("restart", ("raced",))))["raced"]

    assert step.outcome == "failed"
    assert "replaced by someone else" in step.text
    assert pods_on(cluster, "raced") == {"racer"}


async def test_a_namesake_node_is_not_cordoned(cluster: ControlPlane, monkeypatch: pytest.MonkeyPatch) -> None:
    async def replace_first(name: str, send: Send) -> bytes:
        cluster.request("DELETE", f"/api/v1/nodes/{name}")
        add_node(cluster, name)
        return await send()

    add_node(cluster, "rebuilt")
    intercept(monkeypatch, "patch", replace_first)

    assert (await carry_out(cluster, Request("cordon", ("rebuilt",))))["rebuilt"].outcome == "failed"
    assert not is_cordoned(cluster, "rebuilt")


async def test_a_bug_on_one_node_leaves_every_node_with_an_outcome(
    cluster: ControlPlane, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def break_on_one(name: str, send: Send) -> bytes:
        if name == "c-2":
            raise ZeroDivisionError
        return await send()

    nodes = ("c-1", "c-2", "c-3")
    for node in nodes:
        add_node(cluster, node)
    intercept(monkeypatch, "patch", break_on_one)

    steps = await carry_out(cluster, Request("cordon", nodes))

    assert [steps[node].outcome for node in nodes] == ["verified", "unknown", "verified"]


async def test_our_own_outage_is_not_blamed_on_the_controller_manager(cluster: ControlPlane) -> None:
    leases, name = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", "kube-controller-manager"
    spec = {"holderIdentity": "master", "leaseDurationSeconds": 15}
    cluster.request("POST", leases, {"metadata": {"name": name}, "spec": spec})
    try:
        async with session_on(cluster) as session:
            await session.synced()
            waiting = asyncio.create_task(halted_parts(session, since=session.now()))
            await session.until(lambda: True)
            assert not waiting.done()
            session.streams.interrupt("the VPN dropped")
            assert await waiting is None
    finally:
        cluster.request("DELETE", f"{leases}/{name}")
