import asyncio
import base64
import json
import os
import pty
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from console.kube.api import LoginFailed, Refused
from console.kube.writes import writer
from tests.cluster import eventually
from tests.kube.kubeconfigs import certificate_status, cluster_of, config, service_account_token, whoami, write

PAST = {"expirationTimestamp": "2001-01-01T00:00:00Z"}


class Gate:
    """A server that accepts one token."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.seen: list[str] = []

    async def __call__(self, request):
        self.seen.append(request.headers["Authorization"].removeprefix("Bearer "))
        return web.Response(status=200 if self.seen[-1] == self.token else 401, text="answer")


async def test_a_token_is_kept_until_it_expires(bench, plugin):
    plugin.answers({"token": "first", "expirationTimestamp": "2999-01-01T00:00:00Z"})
    connection = await bench.connect_to(Gate("first"), plugin.user())
    await connection.watches.get("/")
    await connection.requests.get("/")
    assert len(plugin.runs) == 1


async def test_an_expired_token_is_never_sent(bench, plugin):
    plugin.answers({"token": "first"} | PAST)
    connection = await bench.connect_to(gate := Gate("second"), plugin.user())
    plugin.answers({"token": "second"})
    await connection.requests.get("/")
    assert gate.seen == ["second"]


async def test_many_401s_cause_one_renewal(bench, plugin):
    plugin.answers({"token": "first"})
    connection = await bench.connect_to(Gate("second"), plugin.user())
    plugin.answers({"token": "second"})

    async def streamed():
        async with connection.watches.stream("/") as lines:
            return await anext(lines)

    answers = await asyncio.gather(*(streamed() for _ in range(10)), connection.requests.get("/"))
    assert set(answers) == {b"answer"}
    assert len(plugin.runs) == 2


async def test_a_second_401_is_final(bench, plugin):
    plugin.answers({"token": "first"})
    connection = await bench.connect_to(gate := Gate("other"), plugin.user())
    with pytest.raises(Refused, match="401"):
        await connection.requests.get("/")
    assert len(gate.seen) == 2


async def test_a_write_that_meets_a_401_renews_the_token_but_is_not_resent(bench, plugin):
    plugin.answers({"token": "first"})
    writes = writer(await bench.connect_to(gate := Gate("second"), plugin.user()))
    plugin.answers({"token": "second"})
    with pytest.raises(Refused):
        await writes.create("/", {})
    await writes.create("/", {})
    assert gate.seen == ["first", "second"]


async def test_a_watch_misses_nothing_when_its_token_is_replaced(real_api, bench, plugin):
    maps = "/api/v1/namespaces/kube-public/configmaps"
    plugin.answers({"token": real_api.admin_token} | PAST)
    connection = await bench.connect(cluster_of(real_api), plugin.user())
    watch = {"watch": "1", "resourceVersion": "0", "fieldSelector": "metadata.name=late"}
    async with connection.watches.stream(maps, watch) as lines:
        plugin.answers({"token": service_account_token(real_api, "successor")})
        assert (await whoami(connection))["username"].endswith(":successor")
        real_api.request("POST", maps, {"metadata": {"name": "late"}})
        assert json.loads(await anext(lines))["type"] == "ADDED"


async def test_a_plugins_certificate_rotates(real_api, bench, plugin):
    plugin.answers(certificate_status(real_api, "before") | PAST)
    connection = await bench.connect(cluster_of(real_api), plugin.user())
    assert (await whoami(connection))["username"] == "before"
    plugin.answers(certificate_status(real_api, "after"))
    assert (await whoami(connection))["username"] == "after"


async def test_a_token_file_is_reread_after_a_401(bench, tmp_path):
    connection = await bench.connect_to(gate := Gate("second"), {"tokenFile": write(tmp_path / "token", "first")})
    write(tmp_path / "token", "second")
    await connection.requests.get("/")
    assert gate.seen == ["first", "second"]


async def test_a_token_file_is_reread_in_time_and_may_vanish(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("console.kube.auth.login.REREAD_AFTER", 0)
    connection = await bench.connect_to(gate := Gate("second"), {"tokenFile": write(tmp_path / "token", "first")})
    write(tmp_path / "token", "second")
    await connection.requests.get("/")
    (tmp_path / "token").unlink()
    await connection.requests.get("/")
    assert gate.seen == ["second", "second"]


async def test_an_expired_oidc_token_is_left_to_kubectl_and_then_reread(bench):
    def id_token(expires):
        claims = json.dumps({"exp": int(expires), "name": "???>>>???"}).encode()
        return f"head.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"

    def user(token):
        return {"auth-provider": {"name": "oidc", "config": {"id-token": token}}}

    renewed = id_token(time.time() + 7200)
    connection = await bench.connect_to(Gate(renewed), user(id_token(time.time() + 3600)))
    write(Path(os.environ["KUBECONFIG"]), config({}, user(id_token(1))))
    with pytest.raises(LoginFailed, match="run any kubectl command"):
        await connection.requests.get("/")
    write(Path(os.environ["KUBECONFIG"]), config({}, user(renewed)))
    assert await connection.requests.get("/") == b"answer"


async def test_only_the_first_run_of_a_plugin_reaches_the_screen(bench, plugin, capfd):
    plugin.runs_first("echo open the browser >&2")
    plugin.answers({"token": "first"})
    connection = await bench.connect(await bench.serve(gate := Gate("first")), plugin.user(), interactive=True)
    assert "open the browser" in capfd.readouterr().err

    gate.token = "second"
    plugin.runs_first("echo session over >&2; exit 1")
    with pytest.raises(LoginFailed, match="exited with code 1: session over"):
        await connection.requests.get("/")
    assert capfd.readouterr().err == ""

    plugin.runs_first("")
    plugin.answers({"token": "second"})
    assert await connection.requests.get("/") == b"answer"


def test_a_plugin_may_prompt_on_a_terminal_but_not_when_renewing(real_api, plugin, tmp_path):
    plugin.runs_first('if [ -t 0 ]; then read code; [ "$code" = 1234 ] || exit 1; fi')
    plugin.answers({"token": real_api.admin_token} | PAST)
    program = (
        "import asyncio\n"
        "from console.kube import connection\n"
        "from console.kube.config import kubeconfig\n"
        "async def main():\n"
        "    async with connection.connect(kubeconfig.resolve(kubeconfig.Flags())): pass\n"
        "asyncio.run(main())"
    )
    write(Path(os.environ["KUBECONFIG"]), config(cluster_of(real_api), plugin.user()))
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"1234\n")
        subprocess.run([sys.executable, "-c", program], stdin=terminal, check=True)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert [run["interactive"] for run in plugin.runs] == [True, False]


async def test_a_hung_plugin_is_ended_with_its_children(bench, plugin, monkeypatch):
    plugin.answers({"token": "first"})
    connection = await bench.connect_to(Gate("second"), plugin.user())
    monkeypatch.setattr("console.kube.auth.exec_credential.DEADLINE", 1)
    plugin.runs_first('echo visit the login page >&2; sleep 600 & echo $! >"$0.child"; wait')
    with pytest.raises(LoginFailed, match="did not finish in 1 s: visit the login page"):
        await connection.requests.get("/")

    def child_ended():
        try:
            return psutil.Process(int(plugin.path.with_suffix(".child").read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(child_ended)


async def test_a_cancelled_request_does_not_cancel_the_renewal_for_others(bench, plugin):
    plugin.answers({"token": "first"})
    connection = await bench.connect_to(Gate("second"), plugin.user())
    plugin.answers({"token": "second"})
    plugin.runs_first('until [ -e "$0.go" ]; do sleep 0.01; done')
    impatient = asyncio.create_task(connection.requests.get("/"))
    await eventually(lambda: len(plugin.runs) == 2)
    impatient.cancel()
    plugin.path.with_suffix(".go").touch()
    assert await connection.requests.get("/") == b"answer"
    assert len(plugin.runs) == 2


@pytest.mark.parametrize(
    ("policy", "runs"),
    [
        ("credentialPluginPolicy: DenyAll", False),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{command: sh}}]", False),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{command: '{}'}}]", True),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{name: '{}'}}]", True),
        ("credentialPluginPolicy: [", False),
        ("aliases: []", True),
    ],
)
async def test_a_kuberc_decides_which_plugins_run(bench, plugin, policy, runs):
    plugin.answers({"token": "first"})
    user, kuberc = plugin.user(), Path.home() / ".kube/kuberc"
    kuberc.parent.mkdir(exist_ok=True)
    kuberc.write_text("kind: Preference\n" + policy.format(user["exec"]["command"]), encoding="utf-8-sig")
    with nullcontext() if runs else pytest.raises(LoginFailed, match="kuberc"):
        await bench.connect_to(Gate("first"), user)
    assert len(plugin.runs) == runs
