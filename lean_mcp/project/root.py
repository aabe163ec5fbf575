"""Decides which folder is the project."""

import os
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.manifest import lakefile_in
from lean_mcp.settings import Settings

SCRATCH_LAKEFILE = 'name = "scratch"\n\n[[lean_lib]]\nname = "Scratch"\n'


def scratch_root(settings: Settings) -> Path:
    return (settings.data_dir / "scratch").resolve()


def find_root(settings: Settings) -> Path:
    """The nearest Lake package at or above the `project` setting or the working directory.

    Failing that: the nearest folder with a `lean-toolchain`, the `project` folder itself, or the
    scratch project.
    """
    start = (settings.project or Path.cwd()).resolve()
    if start == scratch_root(settings):
        return start
    if not start.is_dir():
        raise LeanMcpError(f"The project folder {start} does not exist.")
    folders = (start, *start.parents)
    # A checked-out dependency belongs to the project around it.
    packages = iter(sorted(filter(lakefile_in, folders), key=lambda f: ".lake" in f.parts))
    pinned = (folder for folder in folders if (folder / "lean-toolchain").is_file())
    fallback = start if settings.project else scratch_root(settings)
    return next(packages, None) or next(pinned, fallback)


def create_scratch(root: Path) -> None:
    """Give it a lakefile if it has none. Changes that the user made are kept."""
    root.mkdir(parents=True, exist_ok=True)
    if lakefile_in(root) is None:
        draft = root / f".lakefile.{os.getpid()}"
        draft.write_text(SCRATCH_LAKEFILE, encoding="utf-8")
        draft.replace(root / "lakefile.toml")
