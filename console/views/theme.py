"""This module loads themes. A theme is a palette that gives a colour to each meaning, such as healthy or failed."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from console.config import config_folder, read_toml, toml_files
from console.errors import ConsoleError
from console.profiles.section import Section

Colour = Annotated[str, msgspec.Meta(pattern="^#[0-9a-fA-F]{6}$")]
Role = Literal["text", "muted", "accent", "healthy", "degraded", "failed", "unknown", "stale"]


class Palette(Section, frozen=True):
    dark: bool
    background: Colour
    surface: Colour
    selection: Colour
    text: Colour
    muted: Colour
    accent: Colour
    healthy: Colour
    degraded: Colour
    failed: Colour
    unknown: Colour
    stale: Colour

    def __getitem__(self, role: Role) -> str:
        colour: str = getattr(self, role)
        return colour


# For the shell, whose background is unknown: the terminal's own colours suit it.
TERMINAL = Palette(True, "", "", "", "default", "dim", "blue", "green", "yellow", "red", "magenta", "dim")


def _shipped() -> Path:
    """Returns the folder of built-in themes, which is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "themes" if (package / "themes").is_dir() else package.parent / "themes"


def theme_files() -> dict[str, Path]:
    return {path.stem: path for folder in (_shipped(), config_folder() / "themes") for path in toml_files(folder)}


def load_themes(chosen: str) -> tuple[dict[str, Palette], list[str]]:
    """Returns the palettes by name, and an error for each theme that fails to load. Raises if `chosen` fails."""
    files = theme_files()
    if chosen not in files:
        raise ConsoleError(f"there is no theme {chosen!r}; there are {', '.join(sorted(files))}")
    palettes, faults = {}, []
    for name, path in files.items():
        try:
            palettes[name] = read_toml(path, Palette)
        except ConsoleError as error:
            if name == chosen:
                raise
            faults.append(str(error))
    return palettes, faults
