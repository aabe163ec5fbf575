"""Changes to the lakefile, the dependencies and the toolchain."""

import difflib
import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from lean_mcp.problems.audit.findings import ReviewItem
from lean_mcp.problems.audit.private_copy import digest
from lean_mcp.project.manifest import LAKEFILES, MANIFEST, manifest_entries
from lean_mcp.project.project import Project
from lean_mcp.project.revision import committed_files, is_source
from lean_mcp.system.files import on_disk
from lean_mcp.system.git import work_tree_of

_TOOLCHAIN = "lean-toolchain"


def configuration_changes(
    project: Project, commit: str, before: Mapping[str, str], now: Mapping[str, str]
) -> list[ReviewItem]:
    found = []
    for path in sorted(before.keys() | now.keys()):
        old, new, name = before.get(path, ""), now.get(path, ""), posixpath.basename(path)
        if name in (*LAKEFILES, _TOOLCHAIN) and _lines(old) != _lines(new):
            found.append(_differing(path, old, new))
    if MANIFEST in before:  # Otherwise the lakefile alone says what is required.
        old, new = (_versions(side.get(MANIFEST, "")) for side in (before, now))
        found += [_differing(MANIFEST, old, new)] if old != new else []
    return [*found, *_beside_the_project(project, commit)]


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _differing(path: str, old: str, new: str) -> ReviewItem:
    """With the lines that differ."""
    olds, news = old.splitlines(), new.splitlines()
    blocks = [b for b in difflib.SequenceMatcher(None, olds, news).get_opcodes() if b[0] != "equal"]
    before = "\n".join(line for _, i, j, _, _ in blocks for line in olds[i:j])
    after = "\n".join(line for _, _, _, i, j in blocks for line in news[i:j])
    return ReviewItem("configuration", "", path, blocks[0][3] + 1, "", before, after)


def _versions(manifest: str) -> str:
    try:
        entries = manifest_entries(manifest or "{}")
    except ValueError:
        return manifest
    described = (filter(None, (e.name, e.url or e.dir, e.subDir, e.rev)) for e in entries)
    return "\n".join(sorted(map(" ".join, described)))


def _beside_the_project(project: Project, commit: str) -> Iterator[ReviewItem]:
    """Both sides are built with these as they are now, so no comparison would show a change."""
    top = work_tree_of(project.root) or project.root
    for package in project.layout.packages:
        folder = package.original or package.folder
        if not package.editable and not package.fetched and work_tree_of(folder) == top:
            old = committed_files(folder, commit, is_source)
            edited = [name for name, data in old.items() if not _holds(folder / name, data)]
            if edited := edited + sorted({*_lean_files(folder)} - old.keys()):
                note = f"the dependency {package.entry.name} has changed: {', '.join(edited)}"
                yield ReviewItem("configuration", "", MANIFEST, 1, note)
    pins = (up / _TOOLCHAIN for up in (project.root, *project.root.parents))
    pin = next((file for file in pins if file.is_relative_to(top) and file.is_file()), None)
    if pin and pin.parent != project.root:
        was = committed_files(pin.parent, commit, _TOOLCHAIN.__eq__).get(_TOOLCHAIN, b"")
        if not _holds(pin, was):
            path = posixpath.relpath(pin, project.root)
            yield _differing(path, was.decode(errors="replace"), pin.read_text(encoding="utf-8"))


def _lean_files(folder: Path) -> Iterator[str]:
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name[0] != "."]
        files = (Path(parent, name) for name in names if name.endswith(".lean"))
        yield from (file.relative_to(folder).as_posix() for file in files if file.is_file())


def _holds(file: Path, data: bytes) -> bool:
    return digest(on_disk(file) or b"") == digest(data)
