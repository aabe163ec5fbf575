"""Makes a Lake project that depends on the one that is served, as each named token has, or a copy.

Lean code can read its own project's files, so only separate projects keep tokens apart. The sandbox
and the path checks then do the rest, and the served project is a read-only library to each.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lakefile import Options
from lean_mcp.project.manifest import OVERRIDES, ManifestEntry, manifest_text, write_manifest
from lean_mcp.project.pin import read_pin
from lean_mcp.project.project import Project
from lean_mcp.project.revision import Files
from lean_mcp.system.files import write_atomically


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def create_dependent_project(served: Project, name: str, options: Options | None = None) -> Path:
    """Its folder, with the served project's toolchain, packages and options as they are now.

    `options` take the place of the root package's.
    """
    root = _root_of(served, name)
    layout = served.layout
    entries = [package.in_place() for package in layout.packages]
    lakefile = ['name = "leanMcpTenant"']
    if layout.lakefile and not served.scratch:
        entries.append(ManifestEntry(name=layout.lakefile.name, type="path", dir=str(served.root)))
        chosen = (layout.lakefile.build_options({}, None) if options is None else options).items()
        tables = (f"{{name = {_toml(key)}, value = {_toml(value)}}}" for key, value in chosen)
        lakefile.append(f"leanOptions = [{', '.join(tables)}]")
    _require_outside(served, root, entries)
    for entry in entries:
        lakefile += ["[[require]]", f"name = {_toml(entry.name)}", f"path = {_toml(entry.dir)}"]
    lakefile += ["[[lean_lib]]", 'name = "Scratch"']
    with _creating(name, root):
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(root / "lakefile.toml", "\n".join([*lakefile, ""]).encode())
        write_manifest(root, entries)
        _pin_like(served, root)
    return root


def create_project_copy(served: Project, name: str, files: Files) -> Path:
    """Its folder. It gets `files` when it is first made, and uses the dependencies in place."""
    root = _root_of(served, name)
    entries = [package.in_place() for package in served.layout.packages if not package.editable]
    _require_outside(served, root, entries)
    with _creating(name, root):
        if not root.exists():
            draft = root.with_name(f"{name}.new")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True, mode=0o700)
            for path, data in files.items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_bytes(data)
            draft.rename(root)
        (root / OVERRIDES).parent.mkdir(exist_ok=True)
        write_atomically(root / OVERRIDES, manifest_text(entries).encode())
        if "lean-toolchain" not in files:
            _pin_like(served, root)
    return root


def _root_of(served: Project, name: str) -> Path:
    digest = hashlib.sha256(os.fsencode(served.root)).hexdigest()[:16]
    return served.settings.data_dir / "tenants" / digest / name


def _require_outside(served: Project, root: Path, entries: list[ManifestEntry]) -> None:
    for folder in (*(Path(entry.dir) for entry in entries), *served.settings.sandbox_read):
        if root.is_relative_to(folder):
            raise LeanMcpError(
                f"Every token can read {folder}, and data_dir is inside it. Set data_dir elsewhere."
            )


def _pin_like(served: Project, root: Path) -> None:
    if pin := read_pin(served.root):
        write_atomically(root / "lean-toolchain", f"{pin}\n".encode())
    else:
        (root / "lean-toolchain").unlink(missing_ok=True)


@contextmanager
def _creating(name: str, root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LeanMcpError(f"Cannot create the project of {name} in {root}: {error}") from error
