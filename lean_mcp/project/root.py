"""Decides which folder is the project."""

import os
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import elan
from lean_mcp.project.manifest import LAKEFILES, lakefile_in
from lean_mcp.settings import Settings
from lean_mcp.system.files import write_atomically

SCRATCH_LAKEFILE = 'name = "scratch"\n\n[[lean_lib]]\nname = "Scratch"\n'


def scratch_root(settings: Settings) -> Path:
    return (settings.data_dir / "scratch").resolve()


def start_folder(settings: Settings) -> Path:
    return (settings.project or Path.cwd()).resolve()


def find_root(settings: Settings) -> Path:
    """The nearest Lake package at or above the `project` setting or the working directory.

    Failing that: the nearest folder that names a toolchain, the `project` folder itself, the only
    package just below the working directory, or the scratch project.
    """
    start = start_folder(settings)
    if start == scratch_root(settings):
        return start
    if not start.is_dir():
        raise LeanMcpError(f"The project folder {start} does not exist.")
    folders = (start, *start.parents)
    # A checked-out dependency belongs to the project around it.
    packages = iter(sorted(filter(lakefile_in, folders), key=lambda f: ".lake" in f.parts))
    if found := next(packages, None) or next(filter(_is_pinned, folders), None):
        return found
    return start if settings.project else _only_package_below(start) or scratch_root(settings)


def _is_pinned(folder: Path) -> bool:
    file = folder / "lean-toolchain"
    return os.path.isfile(file) or folder in elan.overrides()  # noqa: PTH113 (Path's can raise)


def holds_home(folder: Path) -> bool:
    """A client that starts there, as desktop apps do, has not chosen the projects below it."""
    return Path.home().resolve().is_relative_to(folder)


def _only_package_below(start: Path) -> Path | None:
    if holds_home(start):
        return None
    for depth in ("[!.]*", "[!.]*/[!.]*"):
        if found := {file.parent for name in LAKEFILES for file in start.glob(f"{depth}/{name}")}:
            return found.pop().resolve() if len(found) == 1 else None
    return None


def root_below(start: Path, file: Path) -> Path:
    """The project of a file under `start`, when `start` itself may be in none.

    The outermost package counts: a build can leave anything, a `lean-toolchain` too, inside it.
    """
    folders = [folder for folder in file.parents if folder.is_relative_to(start)]
    package = next(filter(lakefile_in, reversed(folders)), None)
    return package or next(filter(_is_pinned, folders), start)


def create_scratch(root: Path) -> None:
    """Give it a lakefile if it has none. Changes that the user made are kept."""
    root.mkdir(parents=True, exist_ok=True)
    if lakefile_in(root) is None:
        write_atomically(root / "lakefile.toml", SCRATCH_LAKEFILE.encode())
