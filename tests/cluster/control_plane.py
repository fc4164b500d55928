"""A real Kubernetes control plane on loopback."""

import base64
import json
import secrets
import signal
import socket
import ssl
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self

from tests.cluster.credentials import Authority, signing_key, write_kubeconfig
from tests.cluster.daemon import Daemon, tail
from tests.cluster.programs import MINOR, kubernetes_program

Object = dict[str, Any]
Command = list[str | Path]

# Whoever loses its Lease exits, as it does whenever a test keeps the API server away for ten seconds.
# In a real cluster the kubelet then starts it again.
RESTARTING = ["sh", "-c", 'while true; do "$@"; sleep 1; done', "restarting"]


class RequestFailed(Exception):
    def __init__(self, request: str, status: int, answer: str) -> None:
        super().__init__(f"{request} answered {status}: {answer}")
        self.status = status


class ControlPlane:
    """etcd and an API server, with the controller-manager and the scheduler unless `controllers` is false.

    `kubeconfig` is for the code under test: context `test` is the admin `sre`, and context `viewer` has no roles.
    The methods here log in as `harness`, whom the audit log leaves out. `flags` are added to the API server's.
    """

    def __init__(self, directory: Path, controllers: bool = True, flags: Sequence[str] = ()) -> None:
        self.directory = directory.absolute()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port, self._etcd_port, self._etcd_peer_port = _free_ports(3)
        self.server = f"https://127.0.0.1:{self.port}"
        self.kubectl_path = kubernetes_program("kubectl")
        self._controllers = controllers
        self._flags = flags
        self._daemons: dict[str, Daemon] = {}

        self._authority = Authority(self.directory)
        self.ca_file = self._authority.file
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        (self.directory / "service-accounts.key").write_bytes(signing_key())

        self.admin_token, viewer_token, self._harness_token = (secrets.token_hex(16) for _ in range(3))
        (self.directory / "tokens.csv").write_text(
            f"{self.admin_token},sre,sre,system:masters\n"
            f"{viewer_token},viewer,viewer\n"
            f"{self._harness_token},harness,harness,system:masters\n"
        )
        self.kubeconfig = self.directory / "kubeconfig"
        logins = {"test": ("sre", self.admin_token), "viewer": ("viewer", viewer_token)}
        write_kubeconfig(self.kubeconfig, self.server, self.ca_file, logins)
        self.harness_kubeconfig = self.directory / "harness.kubeconfig"
        logins = {"harness": ("harness", self._harness_token)}
        write_kubeconfig(self.harness_kubeconfig, self.server, self.ca_file, logins)

    def __enter__(self) -> Self:
        try:
            self._boot()
        except BaseException as error:
            error.add_note(self.log_tails())
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._daemons:
            self._daemons.popitem()[1].kill()

    def kubectl(self, *args: str, input: str | None = None, check: bool = True) -> str:  # noqa: A002
        """What kubectl printed on standard output."""
        settings = [f"--kubeconfig={self.harness_kubeconfig}", f"--cache-dir={self.directory / 'kubectl'}"]
        done = subprocess.run([self.kubectl_path, *settings, *args], input=input or "", capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"kubectl {' '.join(args)} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    def apply(self, *manifests: Object) -> None:
        # Validating on the client would download and parse the OpenAPI schema first.
        self.kubectl("apply", "--validate=false", "--filename=-", input="\n".join(map(json.dumps, manifests)))

    def get(self, kind: str, name: str | None = None, namespace: str | None = None) -> Object:
        """One object or, without `name`, a list. As in kubectl, no `namespace` means `default`."""
        target = [kind, name] if name else [kind]
        return json.loads(self.kubectl("get", *target, f"--namespace={namespace or 'default'}", "--output=json"))

    def request(self, method: str, api_path: str, body: object = None, content_type: str | None = None) -> Object:
        """Far quicker than kubectl. A PATCH is a merge patch unless `content_type` says otherwise."""
        usual_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return json.loads(self._send(method, api_path, body, content_type or usual_type))

    def answers(self, api_path: str) -> bool:
        """Whether a GET succeeds just now."""
        with suppress(OSError, HTTPException, RequestFailed):
            return bool(self._send("GET", api_path))
        return False

    def client_cert(self, user: str, groups: Iterable[str] = ()) -> tuple[Path, Path]:
        """The files of a certificate, and of its key, that log in as `user`."""
        return self._authority.client_cert(user, groups)

    def audit(self) -> list[Object]:
        """The requests of the code under test. A watch shows twice: when it starts and when it ends."""
        *whole_lines, _ = (self.directory / "audit.jsonl").read_bytes().split(b"\n")
        return [json.loads(line) for line in whole_lines]

    def log_tails(self) -> str:
        return "\n\n".join(f"{log}:\n{tail(log)}" for log in sorted(self.directory.glob("*.log")))

    def start(self, part: str) -> None:
        """Starts etcd, apiserver, controllers or scheduler. The first two are answering when this returns."""
        self._launch(part, self._command(part))
        if part == "etcd":
            self._daemons[part].wait_until(self._etcd_answers)
        elif part == "apiserver":
            self._daemons[part].wait_until(lambda: self.answers("/readyz"))

    def stop(self, part: str) -> None:
        """Kills the part, as a crash would: it closes nothing and gives up no Lease."""
        self._daemons.pop(part).kill()

    def restart(self, part: str) -> None:
        self.stop(part)
        self.start(part)

    def pause(self, part: str) -> None:
        """Freezes the part: its connections stay open and say nothing."""
        self._daemons[part].send(signal.SIGSTOP)

    def resume(self, part: str) -> None:
        self._daemons[part].send(signal.SIGCONT)

    def compact(self) -> None:
        """Makes every resourceVersion seen so far answer 410. Restarts the API server, to empty its watch cache."""
        if "apiserver" in self._daemons:
            self.stop("apiserver")
        # A watch may resume from the revision just before the compacted one, so it takes two writes to get clear.
        for _ in range(2):
            written = self._etcd("put", {"key": base64.b64encode(b"compaction").decode()})
        self._etcd("compaction", {"revision": written["header"]["revision"]})
        self.start("apiserver")

    def _boot(self) -> None:
        self.start("etcd")
        self.start("apiserver")
        if self._controllers:
            self.start("controllers")
            self.start("scheduler")
            self._await_controllers()

    def _await_controllers(self) -> None:
        self._daemons["controllers"].wait_until(
            lambda: self.answers("/api/v1/namespaces/default/serviceaccounts/default")
        )
        self._daemons["scheduler"].wait_until(
            lambda: self.answers("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler")
        )

    def _launch(self, part: str, command: Command, pass_fds: Sequence[int] = ()) -> None:
        assert part not in self._daemons, f"{part} is running already"
        self._daemons[part] = Daemon(command, self.directory / f"{part}.log", pass_fds)

    def _command(self, part: str) -> Command:
        """Relative paths are in `directory`."""
        etcd_url = f"http://127.0.0.1:{self._etcd_port}"
        client_flags = [f"--kubeconfig={self.harness_kubeconfig}", "--secure-port=0", *["--port=0"] * (MINOR < 22)]
        match part:
            case "etcd":
                return [
                    kubernetes_program("etcd"),
                    "--data-dir=etcd",
                    f"--listen-client-urls={etcd_url}",
                    f"--advertise-client-urls={etcd_url}",
                    f"--listen-peer-urls=http://127.0.0.1:{self._etcd_peer_port}",
                    "--unsafe-no-fsync",
                    # Even a lone member sits out an election timeout before it serves.
                    "--heartbeat-interval=20",
                    "--election-timeout=100",
                ]
            case "apiserver":
                return [kubernetes_program("kube-apiserver"), f"--etcd-servers={etcd_url}", *self._apiserver_flags()]
            case "controllers":
                return [
                    *RESTARTING,
                    kubernetes_program("kube-controller-manager"),
                    *client_flags,
                    f"--root-ca-file={self.ca_file}",
                    "--service-account-private-key-file=service-accounts.key",
                    # These two would mark made-up nodes unreachable and evict their pods. Up to 1.28 they are one.
                    "--controllers=*,-nodelifecycle" + ",-taint-eviction-controller" * (MINOR >= 29),
                    "--kube-api-qps=200",
                    "--kube-api-burst=400",
                    # It would otherwise create this directory under /usr.
                    "--flex-volume-plugin-dir=flex-volumes",
                ]
            case "scheduler":
                return [*RESTARTING, kubernetes_program("kube-scheduler"), *client_flags]
        raise ValueError(f"this cluster has no part named {part!r}")

    def _apiserver_flags(self) -> list[str]:
        certificate, key = self._authority.server_cert("127.0.0.1", "localhost", "api.cluster.test")
        kubelet_certificate, kubelet_key = self.client_cert("harness", ["system:masters"])
        return [
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self.ca_file}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://api.cluster.test",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            f"--kubelet-client-certificate={kubelet_certificate}",
            f"--kubelet-client-key={kubelet_key}",
            "--kubelet-preferred-address-types=InternalIP",
            # There is no Service network. Routing by endpoints keeps webhook calls from dialling a cluster IP.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=198.19.0.0/24",
            "--enable-aggregator-routing",
            "--allow-privileged",
            # Both count on controllers that may be off: to create accounts, and to lift the not-ready taint.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            f"--audit-policy-file={Path(__file__).with_name('audit-policy.yaml')}",
            "--audit-log-path=audit.jsonl",
            *["--insecure-port=0"] * (MINOR < 20),
            *self._flags,
        ]

    def _send(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> bytes:
        connection = HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)
        headers = {"Authorization": f"Bearer {self._harness_token}", "Content-Type": content_type}
        return _exchange(connection, method, path, body, headers)

    def _etcd(self, operation: str, body: Object) -> Object:
        connection = HTTPConnection("127.0.0.1", self._etcd_port, timeout=60)
        return json.loads(_exchange(connection, "POST", f"/v3/kv/{operation}", body, {}))

    def _etcd_answers(self) -> bool:
        with suppress(OSError, HTTPException, RequestFailed):
            return bool(self._etcd("range", {"key": base64.b64encode(b"any").decode()}))
        return False


def _exchange(connection: HTTPConnection, method: str, path: str, body: object, headers: dict[str, str]) -> bytes:
    with closing(connection):
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = response.read()
    if response.status >= 300:
        raise RequestFailed(f"{method} {path}", response.status, answer.decode())
    return answer


def _free_ports(count: int) -> list[int]:
    """From below the ephemeral range, so that no outgoing connection takes a port while its server is stopped."""
    ports: set[int] = set()
    while len(ports) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_300 + secrets.randbelow(22_000))) as trial:
            ports.add(trial.getsockname()[1])
    return list(ports)
