"""Mathlib takes hours to compile and minutes to download, so lean-mcp does not compile it."""

from pathlib import Path

from lean_mcp.project.lakelog import ImportFailure, ImportsFailed
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import Package, read_packages
from lean_mcp.project.toolchain import Toolchain

NAME = "mathlib"


def folder_in(layout: Layout) -> Path | None:
    """The package of that name, if it is a clone or has the program that downloads its build."""
    folders = {package.entry.name: package.folder for package in layout.packages}
    folder = layout.root if layout.lakefile and layout.lakefile.name == NAME else folders.get(NAME)
    return folder if folder and any((folder / n).exists() for n in (".git", "Cache")) else None


def packages_of(root: Path, packages: list[Package]) -> set[str]:
    """The names of Mathlib and of what it requires, if it is a dependency or the project itself."""
    folders = [package.folder for package in packages if package.entry.name == NAME]
    if (root / "Mathlib.lean").is_file():
        folders.append(root)
    return {NAME, *(package.entry.name for d in folders for package in read_packages(d))}


def advice(toolchain: Toolchain) -> str:
    how = "run `lake exe cache get` in the project"
    return f"install elan, {how}, then `lean-mcp stop`" if toolchain.from_conda else how


def not_built(toolchain: Toolchain) -> ImportsFailed:
    message = (
        f"Mathlib's build is missing or out of date: {advice(toolchain)}. If there is no download "
        "for this Mathlib, `lake build` compiles it."
    )
    return ImportsFailed([ImportFailure(None, 1, 1, message)])
