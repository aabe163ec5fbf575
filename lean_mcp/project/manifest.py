"""The packages of a workspace, read from Lake's manifest without running any of their code."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts
from lean_mcp.system.files import write_atomically

MANIFEST = "lake-manifest.json"
_STORE = ".lake/packages"
OVERRIDES = ".lake/package-overrides.json"
LAKEFILES = ("lakefile.lean", "lakefile.toml")  # In Lake's order of preference.


class ManifestEntry(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)  # Every command imports this file.

    name: str
    type: str
    dir: str = ""
    url: str = ""
    rev: str = ""
    subDir: str | None = None
    configFile: str = "lakefile"
    scope: str = ""
    inherited: bool = False
    copied: bool = Field(False, validation_alias="copy")  # Lake uses a copy of `dir`.


class _Manifest(BaseModel, defer_build=True):
    packagesDir: str | None = None
    packages: list[ManifestEntry] = []


@dataclass(frozen=True)
class Package:
    entry: ManifestEntry
    folder: Path
    checkout: Path | None  # The repository that holds `folder`, for a git dependency.
    editable: bool  # Part of the project's own files, so as little trusted as they are.
    original: Path | None = None  # What `folder` is a copy of.

    @property
    def fetched(self) -> bool:
        """Whether it is a clone that Lake made, for this project or for another."""
        in_store = self.folder.parent.match(_STORE) and not self.original
        return self.checkout is not None or (in_store and (self.folder / ".git").exists())

    def in_place(self, workspace: Path | None = None) -> ManifestEntry:
        """An entry with which Lake uses the folder as it is, and neither runs git nor copies."""
        place = os.path.relpath(self.folder, workspace) if workspace else str(self.folder)
        return self.entry.model_copy(update={"type": "path", "dir": place, "copied": False})


def lakefile_in(folder: Path) -> Path | None:
    return next((folder / name for name in LAKEFILES if (folder / name).is_file()), None)


def with_lake_dirs(packages: list[Path]) -> list[Path]:
    """These folders, and the places that their `.lake` or `.lake/build` links to."""
    folders = []
    for package in packages:
        linked = (package / name for name in (".lake", ".lake/build"))
        folders += [package.resolve(), *(link.resolve() for link in linked if link.is_symlink())]
    return folders


def read_packages(root: Path) -> list[Package]:
    """The dependencies, direct or not."""
    manifest, overrides = _read(root / MANIFEST), _read(root / OVERRIDES)
    entries = {entry.name: entry for entry in (*manifest.packages, *overrides.packages)}
    return [package_of(entry, root, manifest.packagesDir or _STORE) for entry in entries.values()]


def has_checkouts(root: Path) -> bool:
    return any((root / _STORE).glob("*"))


def package_of(entry: ManifestEntry, root: Path, packages_dir: str = _STORE) -> Package:
    store = (root / packages_dir).resolve()
    stored = store / ".".join(name_parts(entry.name))
    if entry.type == "git":
        return Package(entry, (stored / (entry.subDir or "")).resolve(), stored, editable=False)
    folder = (root / entry.dir).resolve()
    editable = folder.is_relative_to(root) and not folder.is_relative_to(store)
    if entry.copied:
        return Package(entry, stored.resolve(), None, editable, original=folder)
    return Package(entry, folder, None, editable)


def write_manifest(root: Path, entries: list[ManifestEntry], *, temporary: bool = False) -> None:
    """Write a manifest of path dependencies, in one step."""
    write_atomically(root / MANIFEST, manifest_text(entries).encode(), cache=temporary)


def manifest_text(entries: list[ManifestEntry]) -> str:
    fields = {"name", "type", "dir", "inherited", "configFile", "scope"}
    packages = [
        e.model_dump(include=fields) | ({"copy": True} if e.copied else {}) for e in entries
    ]
    manifest = {"version": "1.1.0", "packagesDir": _STORE, "packages": packages}
    return json.dumps(manifest, indent=1, ensure_ascii=False) + "\n"


def manifest_entries(text: str) -> list[ManifestEntry]:
    """Raises `ValueError`."""
    return _Manifest.model_validate_json(text).packages


def _read(file: Path) -> _Manifest:
    try:
        return _Manifest.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return _Manifest()
    except (OSError, ValidationError) as error:
        raise LeanMcpError(f"Cannot read {file}; `lake update` rewrites it.\n{error}") from error
