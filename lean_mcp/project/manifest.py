"""The packages of a workspace, read from Lake's manifest without running any of their code."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts

MANIFEST = "lake-manifest.json"
OVERRIDES = ".lake/package-overrides.json"
LAKEFILES = ("lakefile.lean", "lakefile.toml")  # In Lake's order of preference.


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    type: str
    dir: str = ""
    url: str = ""
    rev: str = ""
    subDir: str | None = None
    configFile: str = "lakefile"
    scope: str = ""


class _Manifest(BaseModel):
    packagesDir: str | None = None
    packages: list[Entry] = []


@dataclass(frozen=True)
class Package:
    entry: Entry
    folder: Path
    checkout: Path | None  # The repository that holds `folder`, for a git dependency.
    editable: bool  # Part of the project's own files, so as little trusted as they are.


def lakefile_in(folder: Path) -> Path | None:
    return next((folder / name for name in LAKEFILES if (folder / name).is_file()), None)


def read_packages(root: Path) -> list[Package]:
    """The dependencies, direct or not."""
    manifest, overrides = _read(root / MANIFEST), _read(root / OVERRIDES)
    store = (root / (manifest.packagesDir or ".lake/packages")).resolve()
    packages = []
    for entry in {e.name: e for e in (*manifest.packages, *overrides.packages)}.values():
        checkout = store / ".".join(name_parts(entry.name)) if entry.type == "git" else None
        folder = (checkout / (entry.subDir or "") if checkout else root / entry.dir).resolve()
        editable = (
            checkout is None and folder.is_relative_to(root) and not folder.is_relative_to(store)
        )
        packages.append(Package(entry, folder, checkout, editable))
    return packages


def _read(file: Path) -> _Manifest:
    try:
        return _Manifest.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return _Manifest()
    except (OSError, ValidationError) as error:
        raise LeanMcpError(f"Cannot read {file}; `lake update` rewrites it.\n{error}") from error
