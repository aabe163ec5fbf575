"""The libraries that the judge trusts: where they are, and whether they are still the same."""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import orjson
from cachetools import LRUCache

from lean_mcp.project.header import module_files, module_name
from lean_mcp.project.project import Project
from lean_mcp.system.stamps import Stamps, signature
from safeverify.facts import Module

_PARTS = (".olean", ".olean.server", ".olean.private", ".ir")
_MARKS: LRUCache[object, tuple[Stamps, str]] = LRUCache(8)
_MARKS_LOCK = threading.Lock()


def trusted_path(project: Project, *, pinned: bool = False) -> list[Path]:
    """The search path without anything that is built from files that an agent can edit.

    The exception is for a problem that has `pinned` their build. It comes last, to hide nothing.
    """
    path = [*dependencies(project), project.toolchain.prefix / "lib" / "lean"]
    return [*path, *project.own_lib_dirs] if pinned else path


def hides_toolchain(project: Project) -> bool:
    """Whether a dependency has an `Init` or `Std` of its own, which Lean would load instead."""
    roots = ("Init", "Init.olean", "Std", "Std.olean")
    return any((folder / root).exists() for folder in dependencies(project) for root in roots)


def in_no_library(project: Project, modules: Iterable[Module]) -> list[str]:
    libraries, names = trusted_path(project), sorted(map(module_name, modules))
    return [name for name in names if not any(module_files(libraries, name, ".olean"))]


def from_mathlib(modules: Iterable[str]) -> list[str]:
    return [module for module in modules if module.partition(".")[0] == "Mathlib"]


def dependencies(project: Project) -> tuple[Path, ...]:
    """The folders of the compiled modules that are neither the project's nor the toolchain's."""
    return _outside(project.lean_path, (*project.own_lib_dirs, project.toolchain.prefix))


@lru_cache(16)
def _outside(folders: tuple[Path, ...], others: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(folder for folder in folders if not any(map(folder.is_relative_to, others)))


def versions(project: Project, modules: Iterable[Module]) -> dict[str, str]:
    """The `build_hashes` of those modules that are a dependency's."""
    return build_hashes(project, map(module_name, modules), dependencies(project))


def build_hashes(project: Project, names: Iterable[str], folders: Sequence[Path]) -> dict[str, str]:
    """The Lean commit, and for each module in these folders a hash of all that it is built from."""
    found = {"Lean": project.toolchain.githash or project.toolchain.version}
    for name in names:
        if olean := next(module_files(folders, name, ".olean"), None):
            trace = str(olean.with_suffix(".trace"))
            found[f"import {name}"] = _build_hash(trace, signature(trace)) or repr(
                sorted(project.revisions().items())
            )
    return found


def own_digest(project: Project, modules: Iterable[str]) -> str:
    """A hash of these modules of the project as they are built, code and notation included."""
    files = _built(project.own_lib_dirs, modules)
    return _contents(tuple((file, signature(str(file))) for file in files))


@lru_cache(16)
def _contents(files: tuple[tuple[Path, object], ...]) -> str:
    digest = hashlib.sha256()
    for file, _version in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def build_mark(project: Project, modules: tuple[str, ...]) -> str:
    """It changes whenever a built file of these modules of the project is written. None is read."""
    key = (project.own_lib_dirs, modules)
    with _MARKS_LOCK:
        if key not in _MARKS or not _MARKS[key][0].current():
            files = _built(*key)
            snapshot = Stamps(files)
            # Not the inode, which a container's file system may number anew.
            marks = repr([(signature(str(file)) or ())[:3] for file in files])
            _MARKS[key] = snapshot, hashlib.sha256(marks.encode()).hexdigest()
        return _MARKS[key][1]


def _built(folders: Sequence[Path], modules: Iterable[str]) -> list[Path]:
    return [f for module in modules for part in _PARTS for f in module_files(folders, module, part)]


@lru_cache(1024)
def _build_hash(trace: str, _version: object) -> str | None:
    try:
        return str(orjson.loads(Path(trace).read_bytes())["depHash"])
    except (OSError, orjson.JSONDecodeError, KeyError, TypeError):
        return None
