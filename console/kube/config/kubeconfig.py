"""Chooses the cluster and the user that kubectl would choose, given the same files, flags and environment."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from console.errors import ConsoleError
from console.kube.config.entries import Cluster, Document, Entry, User, read_document
from console.kube.config.proxies import proxy_for
from console.kube.config.validation import cluster_problems, impersonation_problems, user_problems

IN_CLUSTER = "in-cluster"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Flags(msgspec.Struct, frozen=True):
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    request_timeout: float = 30.0
    """The limit for one request in seconds, or 0 for no limit."""


class Origin(msgspec.Struct, frozen=True):
    """The kubeconfig file, and the entry in that file, in which a cluster, user or context is defined."""

    file: Path
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}: {self.kind} {self.name!r}"

    def locate(self, path: str) -> str:
        """Resolves a path from the folder of the kubeconfig file that defines the entry."""
        return path and os.path.normpath(self.file.absolute().parent / path)

    def reject(self, problems: Iterable[str]) -> None:
        for problem in problems:
            raise ConsoleError(f"{self}: {problem}")


class Target(msgspec.Struct, frozen=True):
    """Everything needed to connect. Its paths are absolute, and its proxy takes the environment into account."""

    context: str
    server: str
    namespace: str
    cluster: Cluster
    user: User
    user_origin: Origin | None
    request_timeout: float


def resolve(flags: Flags) -> Target:
    files = _read_files(flags.kubeconfig)
    name = flags.context or next((file.current_context for file in files.values() if file.current_context), "")
    if name:
        target = _from_context(name, files, flags)
    elif not _names(files) and _in_pod():
        target = _from_service_account(flags)
    else:
        raise ConsoleError(_no_context(files, "`current-context` is not set, so pass --context"))

    user = replace(
        target.user, as_user=flags.as_user or target.user.as_user, as_groups=flags.as_groups or target.user.as_groups
    )
    for problem in impersonation_problems(user):
        raise ConsoleError(f"context {target.context!r}: {problem}")
    cluster = replace(target.cluster, proxy_url=target.cluster.proxy_url or proxy_for(target.server, os.environ))
    return replace(target, cluster=cluster, user=user)


def context_names(kubeconfig: str | None) -> list[str]:
    return _names(_read_files(kubeconfig))


def _read_files(explicit: str | None) -> dict[Path, Document]:
    """Reads the kubeconfig files in order of precedence. Only a file that --kubeconfig names has to exist."""
    if explicit:
        paths = [Path(explicit)]
    else:
        listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
        paths = [Path(part) for part in listed.split(os.pathsep) if part and os.access(part, os.F_OK)]
    return {path: read_document(path) for path in paths}


def _names(files: dict[Path, Document]) -> list[str]:
    return sorted({entry.name for file in files.values() for entry in file.contexts})


def _find(files: dict[Path, Document], kind: str, name: str) -> tuple[Origin, Entry] | None:
    """Returns the first entry of that kind and name. Fields are never merged across files."""
    for path, file in files.items():
        for entry in getattr(file, f"{kind}s"):
            if entry.name == name:
                return Origin(path, kind, name), entry
    return None


def _no_context(files: dict[Path, Document], problem: str) -> str:
    if not files:
        return "no kubeconfig found: set KUBECONFIG or pass --kubeconfig, or try `devconsole demo` without a cluster"
    where = ", ".join(map(str, files))
    if names := _names(files):
        return f"{where}: {problem}; known contexts: {', '.join(names)}"
    return f"{where}: `contexts` is empty; try `devconsole demo` without a cluster"


def _from_context(name: str, files: dict[Path, Document], flags: Flags) -> Target:
    if not (found := _find(files, "context", name)):
        raise ConsoleError(_no_context(files, f"no context named {name!r}"))
    origin, context = found[0], found[1].context

    if not (found := _find(files, "cluster", context.cluster)):
        raise ConsoleError(f"{origin}: `cluster` names {context.cluster!r}, which is not defined")
    cluster = _cluster(*found)

    found = _find(files, "user", context.user)
    if not cluster.server.startswith("https:"):
        user = _impersonation_only(found[1].user) if found else User()
    elif found:
        user = _user(*found)
    elif context.user:
        raise ConsoleError(f"{origin}: `user` names {context.user!r}, which is not defined")
    else:
        user = User()
    return Target(
        context=name,
        server=cluster.server,
        namespace=context.namespace or "default",
        cluster=cluster,
        user=user,
        user_origin=found[0] if found else None,
        request_timeout=flags.request_timeout,
    )


def _cluster(origin: Origin, entry: Entry) -> Cluster:
    server = entry.cluster.server
    cluster = replace(
        entry.cluster,
        server=server if "://" in server else f"http://{server}",
        certificate_authority=origin.locate(entry.cluster.certificate_authority),
    )
    origin.reject(cluster_problems(cluster))
    # The server is shown and recorded, so a password in its URL must not come along.
    url = urlsplit(cluster.server)
    return replace(cluster, server=f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}")


def _user(origin: Origin, entry: Entry) -> User:
    plugin = entry.user.plugin
    if plugin and os.sep in plugin.command:
        plugin = replace(plugin, command=origin.locate(plugin.command))
    user = replace(
        entry.user,
        token_file=origin.locate(entry.user.token_file),
        client_certificate=origin.locate(entry.user.client_certificate),
        client_key=origin.locate(entry.user.client_key),
        plugin=plugin,
    )
    origin.reject(user_problems(user))
    return user


def _impersonation_only(user: User) -> User:
    """Returns the user without any credential, for a server on plain HTTP, to which kubectl sends none either."""
    return User(as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups, as_user_extra=user.as_user_extra)


def _in_pod() -> bool:
    announced = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    return bool(announced) and os.access(SERVICE_ACCOUNT / "token", os.F_OK)


def _from_service_account(flags: Flags) -> Target:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    authority, namespace_file = SERVICE_ACCOUNT / "ca.crt", SERVICE_ACCOUNT / "namespace"
    namespace = namespace_file.read_text().strip() if namespace_file.exists() else ""
    return Target(
        context=IN_CLUSTER,
        server=server,
        namespace=os.environ.get("POD_NAMESPACE") or namespace or "default",
        cluster=Cluster(server=server, certificate_authority=str(authority) if authority.exists() else ""),
        user=User(token_file=str(SERVICE_ACCOUNT / "token")),
        user_origin=None,
        request_timeout=flags.request_timeout,
    )
