"""What is known about each vendor's plugin. The knowledge is in the TOML files; this is their schema."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

from console.errors import ConsoleError
from console.model.selectors import matches, parse_selector


def like(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def selected(labels: Mapping[str, str], selectors: Iterable[str]) -> str:
    """The first of the selectors that matches, or nothing."""
    return next((text for text in selectors if matches(parse_selector(text), labels)), "")


class Section(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Rescan(Section, frozen=True):
    method: Literal["restart", "signal", "periodic"] = "restart"
    process: str = ""
    """The name of the program that takes SIGHUP."""
    period: int = 0
    except_for: tuple[str, ...] = ()
    """Resources that only a restart rescans."""

    def __post_init__(self) -> None:
        if self.method == "signal" and not re.fullmatch(r"[\w.-]+", self.process):
            raise ValueError("method 'signal' needs `process`, the name of a program")
        if self.method == "periodic" and self.period <= 0:
            raise ValueError("method 'periodic' needs `period`, in seconds")


class CountLabel(Section, frozen=True):
    """A node label that says how many devices there should be. `{resource}` stands for the resource's name."""

    resource: str
    label: str
    times: str = ""
    alone: bool = False
    """The label holds only while the plugin advertises nothing else."""


class LogSign(Section, frozen=True):
    pattern: str
    meaning: str
    blocks_restart: bool = False
    """The fault is outside the plugin, so that restarting it will not help."""

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"`pattern` is not a regular expression: {error}") from None


class Profile(Section, frozen=True, eq=False):
    name: Annotated[str, Meta(min_length=1)]
    resources: tuple[str, ...]
    workloads: tuple[str, ...] = ()
    pod_labels: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    """`{domain}` and `{name}` stand for the parts of the resource's name, and `{base64}` for all of it."""
    primary: str = ""
    """The resource to show for a plugin that has never registered."""
    always: tuple[str, ...] = ()
    """Resources that it advertises whenever it is connected."""
    optional: tuple[str, ...] = ()
    """Resources whose devices are all unhealthy on nodes without the hardware, apart from those in `always`."""
    unserved: tuple[str, ...] = ()
    """Resources that look like its own and have no plugin."""
    any_resource: bool = False
    """Its configuration can give resources any name."""
    one_per_domain: bool = False
    """There is a plugin for each of its domains, and the domain's first word is in that plugin's name."""
    modes: bool = False
    """Its resources are modes of the same hardware, so that one at zero beside another is normal."""
    registers_empty: bool = True
    """Whether it can be connected while it has no devices."""
    lands_anywhere: bool = False
    """Its node selector says nothing about the hardware."""
    reads_config_once: bool = False
    managed_config: tuple[str, ...] = ()
    """ConfigMaps whose changes something else takes care of."""
    serves_vfs: bool = False
    hardware_labels: tuple[str, ...] = ()
    paused_labels: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    """Names of the operator's Deployments and locks."""
    counts: tuple[CountLabel, ...] = ()
    rescan: Rescan = Rescan()
    restart_risks: tuple[str, ...] = ()
    log: tuple[LogSign, ...] = ()

    def __post_init__(self) -> None:
        for selector in (*self.pod_labels, *self.hardware_labels, *self.paused_labels):
            try:
                parse_selector(selector)
            except ConsoleError as error:
                raise ValueError(str(error)) from None

    def sign(self, line: str) -> LogSign | None:
        return next((sign for sign in self.log if re.search(sign.pattern, line)), None)


NO_PROFILE = Profile(name="", resources=())

Profiles = tuple[Profile, ...]
"""In order of precedence."""


def profile_named(profiles: Profiles, name: str) -> Profile:
    return next((profile for profile in profiles if profile.name == name), NO_PROFILE)
