"""The section of a profile that says how to test a resource."""

from typing import Literal

from console.profiles.section import Section, check_pattern, check_selectors


class OwnCommand(Section, frozen=True):
    """A command that replaces the built-in steps, and the image that has it."""

    image: str = ""
    command: tuple[str, ...] = ()


class KnownTest(OwnCommand, frozen=True):
    resources: tuple[str, ...] = ("*",)
    """Patterns for those of the profile's resources and DRA drivers that this entry is for."""
    node_labels: tuple[str, ...] = ()
    """If given, the entry is only for the nodes that one of these selectors matches."""
    asks: Literal["all", "one", "slot"] = "all"
    """Whether the pod asks for all the free devices, for one of them, or for one slot of a single shared device."""
    files: tuple[str, ...] = ()
    """Regular expressions for the files under /dev that the container must have."""
    variable: str = ""
    """A regular expression for the environment variables that list the devices' addresses."""

    def __post_init__(self) -> None:
        check_selectors(self.node_labels)
        check_pattern("variable", self.variable)
        for pattern in self.files:
            check_pattern("files", pattern)
