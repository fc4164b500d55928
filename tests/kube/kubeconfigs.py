"""Writing kubeconfigs and login plugins, and asking who they log in as."""

import base64
import json
from pathlib import Path
from typing import Any

import yaml

from console.kube.connection import Connection
from tests.cluster import ControlPlane

Fields = dict[str, Any]

V1 = "client.authentication.k8s.io/v1"
WHOAMI = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def config(cluster: Fields, user: Fields, name: str = "main") -> Fields:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


def cluster_of(api: ControlPlane) -> Fields:
    return {"server": api.server, "certificate-authority": str(api.ca_file)}


def write(path: Path, content: Fields | str | bytes) -> str:
    text = yaml.safe_dump(content) if isinstance(content, dict) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return str(path)


def inline(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def exec_credential(status: Fields, version: str = V1) -> str:
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


def certificate_status(api: ControlPlane, user: str) -> Fields:
    certificate, key = api.client_cert(user)
    return {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}


class LoginPlugin:
    """A shell script that notes each run, and then prints whatever it was last told to answer."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "bin" / "login"
        self.runs_first("")

    def runs_first(self, commands: str) -> None:
        write(self.path, f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>"$0.runs"\n{commands}\ncat "$0.answer"\n')
        self.path.chmod(0o700)

    def answers(self, status: Fields, version: str = V1) -> None:
        self.path.with_suffix(".answer").write_text(exec_credential(status, version))

    def user(self, **settings: Any) -> Fields:
        return {"exec": {"apiVersion": V1, "command": str(self.path), "interactiveMode": "IfAvailable", **settings}}

    @property
    def runs(self) -> list[Fields]:
        """The `spec` that each run was given."""
        log = self.path.with_suffix(".runs")
        return [json.loads(line)["spec"] for line in log.read_text().splitlines() if line] if log.exists() else []


def service_account_token(api: ControlPlane, name: str) -> str:
    """A JWT that the server really accepts, for `system:serviceaccount:kube-system:NAME`."""
    accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
    api.request("POST", accounts, {"metadata": {"name": name}})
    return api.request("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]


async def whoami(connection: Connection) -> Fields:
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return json.loads(await connection.requests.review(WHOAMI, review))["status"]["userInfo"]
