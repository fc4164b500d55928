"""One kubeconfig file, read into typed entries. No error here quotes the file, because any line may be a secret."""

import json
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import field

from console.errors import ConsoleError


class Confidential(msgspec.Struct, frozen=True, rename="kebab"):
    """A record that may hold a credential, and so shows none of its fields in a log or a traceback."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def __rich_repr__(self) -> list[Any]:
        return []


class Extension(Confidential, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(Confidential, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(Confidential, frozen=True):
    name: str
    value: str = ""


class Plugin(Confidential, frozen=True, rename="camel"):
    api_version: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(Confidential, frozen=True):
    name: str = ""
    config: dict[str, str] = {}


class User(Confidential, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    plugin: Plugin | None = field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(Confidential, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Entry(Confidential, frozen=True):
    """An item of `clusters`, `users` or `contexts`. Only the field that matches its list is filled."""

    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: Context = Context()


class Document(Confidential, frozen=True):
    api_version: str = field(default="v1", name="apiVersion")
    kind: str = "Config"
    current_context: str = ""
    clusters: tuple[Entry, ...] = ()
    users: tuple[Entry, ...] = ()
    contexts: tuple[Entry, ...] = ()


def read_document(path: Path) -> Document:
    try:
        data = path.read_bytes()
        document = msgspec.convert(_normalised(_parse(data.decode(json.detect_encoding(data))) or {}), Document)
    except OSError as error:
        raise ConsoleError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConsoleError(f"{path}: not UTF-8 or UTF-16 text") from None
    except msgspec.ValidationError as error:
        raise ConsoleError(f"{path}: {str(error).replace('`$.', '`')}") from None
    except Exception as error:  # Besides its own errors, PyYAML lets built-in ones out that quote the value.
        mark = getattr(error, "problem_mark", None)
        raise ConsoleError(f"{path}: not valid YAML or JSON" + (f" at line {mark.line + 1}" if mark else "")) from None

    if document.kind not in ("Config", "") or document.api_version not in ("v1", ""):
        raise ConsoleError(f"{path}: not a kubeconfig: `kind` must be Config and `apiVersion` v1")
    for key in ("clusters", "users", "contexts"):
        names = [entry.name for entry in getattr(document, key)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ConsoleError(f"{path}: `{key}` has more than one entry named {repeated[0]!r}")
    return document


class _Loader(yaml.SafeLoader):
    """A YAML loader that leaves dates as text, because a context may well be named 2026-01-31."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _parse(text: str) -> Any:
    # JSON goes first because YAML forbids the tabs that it is often indented with.
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return next(yaml.load_all(text, _Loader), None)


def _normalised(value: Any, key: object = "") -> Any:
    """A kubeconfig's value without its nulls and without line breaks in base64, both of which kubectl allows."""
    match value:
        case dict():
            return {name: _normalised(item, name) for name, item in value.items() if item is not None}
        case list():
            return [_normalised(item) for item in value if item is not None]
        case str() if key in ("certificate-authority-data", "client-certificate-data", "client-key-data"):
            return "".join(value.splitlines())
        case _:
            return value
