"""The user's settings and profiles."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import platformdirs

from console.errors import ConsoleError
from console.profiles import Profile, Profiles, built_in
from console.profiles.device_tests import OwnCommand
from console.profiles.section import Section

T = TypeVar("T")
Name = Annotated[str, msgspec.Meta(pattern="^[a-z0-9][a-z0-9-]*$")]


class ProbeSettings(Section, frozen=True):
    image: Annotated[str, msgspec.Meta(min_length=1)] = "python:3.13.7-alpine3.22"
    namespace: Name = "kube-system"
    kubelet_root: Annotated[str, msgspec.Meta(pattern="^/")] = "/var/lib/kubelet"
    automatic: bool = False


TEST_IMAGE = "python:3.13.7-slim-bookworm"
"""The default image of a test pod. NVIDIA's libraries need glibc, which the probe's smaller image lacks."""


class DeviceTestSettings(Section, frozen=True):
    image: str = ""
    namespace: Name | None = None
    commands: dict[str, OwnCommand] = {}


class ContextSettings(Section, frozen=True):
    readonly: bool = False
    namespaces: tuple[Name, ...] = ()


class Config(Section, frozen=True):
    theme: str = "dark"
    batch_size: Annotated[int, msgspec.Meta(ge=1)] = 10
    confirm_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.25
    probe: ProbeSettings = ProbeSettings()
    test: DeviceTestSettings = DeviceTestSettings()
    contexts: dict[str, ContextSettings] = {}
    team_label: str = ""
    bell: bool = True


def config_folder() -> Path:
    return platformdirs.user_config_path("devconsole")


def read_toml(path: Path, schema: type[T]) -> T:
    try:
        data = path.read_bytes()
        return msgspec.convert(tomllib.loads(data.decode(json.detect_encoding(data))), schema)
    except OSError as error:
        raise ConsoleError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeDecodeError) as error:
        raise ConsoleError(f"{path}: {str(error).replace('`$.', '`')}") from None


def load_config() -> Config:
    path = config_folder() / "config.toml"
    return read_toml(path, Config) if path.exists() else Config()


def toml_files(folder: Path) -> list[Path]:
    """Returns the folder's TOML files, without the hidden files that editors and macOS leave beside them."""
    return sorted(path for path in folder.glob("*.toml") if not path.name.startswith("."))


def load_profiles() -> Profiles:
    """Returns the user's profiles and then the built-in profiles. A user's profile replaces one of the same name."""
    profiles: dict[str, Profile] = {}
    for profile in (*(read_toml(path, Profile) for path in toml_files(config_folder() / "profiles")), *built_in()):
        profiles.setdefault(profile.name, profile)
    return tuple(profiles.values())
