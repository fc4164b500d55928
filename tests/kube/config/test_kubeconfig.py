import os
import subprocess
import sys
from pathlib import Path

import pytest

from console.errors import ConsoleError
from console.kube.config import kubeconfig
from console.kube.config.kubeconfig import Flags, context_names, resolve
from console.kube.config.proxies import proxy_for
from console.kube.connection import connect
from tests.kube.kubeconfigs import config, service_account_token, whoami, write


def test_without_a_kubeconfig_the_demo_is_suggested():
    with pytest.raises(ConsoleError, match="devconsole demo"):
        resolve(Flags())


def test_a_file_named_by_the_flag_must_exist(tmp_path):
    with pytest.raises(ConsoleError, match="gone: No such file"):
        resolve(Flags(kubeconfig=str(tmp_path / "gone")))


def test_contexts_are_listed_from_every_file_without_a_current_one(tmp_path, monkeypatch):
    files = [write(tmp_path / name, config({}, {}, name) | {"current-context": None}) for name in ("west", "east")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert context_names(None) == ["east", "west"]
    assert context_names(files[0]) == ["west"]


@pytest.mark.parametrize(("given", "expected"), [(None, "default"), ("gpus", "gpus")])
def test_the_namespace_is_the_contexts(tmp_path, dead_server, given, expected):
    content = config({"server": dead_server}, {})
    content["contexts"][0]["context"]["namespace"] = given
    assert resolve(Flags(write(tmp_path / "config", content))).namespace == expected


async def test_a_pod_uses_its_service_account(real_api, tmp_path, monkeypatch):
    # kubectl looks only in the real folder, so it cannot take part here.
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(real_api.port))
    write(tmp_path / "token", service_account_token(real_api, "pod"))
    write(tmp_path / "ca.crt", real_api.ca_file.read_bytes())
    write(tmp_path / "namespace", "kube-system")

    target = resolve(Flags())
    assert (target.context, target.server, target.namespace) == ("in-cluster", real_api.server, "kube-system")
    async with connect(target) as connection:
        assert (await whoami(connection))["username"] == "system:serviceaccount:kube-system:pod"

    write(Path(os.environ["KUBECONFIG"]), config({"server": real_api.server}, {}))
    assert resolve(Flags()).context == "main"


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("localhost", "", True),
        ("[::1]", "", True),
        ("api.corp.test", "", False),
        ("api.corp.test", "CORP.test", True),
        ("corp.test", "corp.test", True),
        ("notcorp.test", "corp.test", False),
        ("api.corp.test", "*.corp.test", True),
        ("corp.test", ".corp.test", False),
        ("corp.test", "corp.test:443", True),
        ("corp.test:6443", "corp.test:443", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "198.51.100.0/24,,", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    chosen = proxy_for(f"https://{host}", {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy})
    assert chosen == ("" if direct else "http://proxy.test:3128")


def test_the_transport_is_not_imported_before_connecting():
    check = "import sys, console.kube.writes; assert not {'aiohttp', 'kubernetes_asyncio'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
