"""Which Lean a project names, by the rules of elan."""

import os
import re
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import elan
from lean_mcp.project.manifest import lakefile_in
from lean_mcp.project.toolchain import RECOMMENDED_PIN


class Pin(str):
    """The name of a toolchain, or the absolute path of its folder."""

    origin: str
    """Where it is written."""


def pin_files(root: Path) -> list[Path]:
    """The files on which `read_pin` depends."""
    return [elan.settings_file(), *(folder / "lean-toolchain" for folder in (root, *root.parents))]


def read_pin(root: Path) -> Pin | None:
    """The toolchain that elan would choose in `root`, short of its default."""
    if name := os.environ.get("ELAN_TOOLCHAIN"):
        return _pin(name, "ELAN_TOOLCHAIN", Path.cwd())
    overrides = elan.overrides()
    for folder in (root, *root.parents):
        if folder in overrides:
            return _pin(overrides[folder], f"The elan override for {folder}", folder)
        file = folder / "lean-toolchain"
        if file.is_file():
            try:
                first_line = file.read_text(encoding="utf-8-sig").strip().partition("\n")[0]
            except (OSError, UnicodeDecodeError) as error:
                raise LeanMcpError(f"Cannot read {file}: {error}") from error
            return _pin(first_line.strip(), str(file), folder)
    return None


def _pin(name: str, origin: str, base: Path) -> Pin:
    """As in elan, any name is first tried as a path from `base`."""
    lean = base / name / "bin" / "lean"
    if name and os.path.isfile(lean):  # noqa: PTH113 (Path's raises if the name is too long)
        prefix = (base / name).resolve()
        # Lean runs outside the sandbox too, so code inside it must not be able to replace Lean.
        if any(map(_is_build_folder, (prefix, *prefix.parents))):
            raise LeanMcpError(
                f"{origin} names {prefix}, where a Lake build could replace it. Move that Lean."
            )
        name = str(prefix)
    elif name.startswith(("/", "./", "../")):
        raise LeanMcpError(f"{origin} names the folder {name}, but {lean} does not exist.")
    elif not re.fullmatch(r"(?!-)(?:[\w-]+/[\w-]+:)?[\w.-]+", name):
        raise LeanMcpError(
            f"{origin} should hold one name, such as {RECOMMENDED_PIN}, or a toolchain's folder."
        )
    pin = Pin(name)
    pin.origin = origin
    return pin


def _is_build_folder(folder: Path) -> bool:
    return folder.name == ".lake" or ((folder / "ir").is_dir() and bool(lakefile_in(folder.parent)))


def pinned_version(pin: str) -> str | None:
    """The official release that a pin names. None for a channel, a fork or a linked build."""
    release = r"v?(\d+\.\d+\.\d+(?:-\w+)?)|(nightly-\d{4}-\d\d-\d\d)"
    match = re.fullmatch(rf"(?:leanprover/lean4(?:-nightly)?:)?(?:{release})", pin)
    return match and (match[1] or match[2])
