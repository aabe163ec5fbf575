"""The libraries that the judge trusts: where they are, and whether they are still the same."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import orjson

from lean_mcp.project.header import module_files, module_name
from lean_mcp.project.project import Project
from lean_mcp.project.snapshot import signature
from safeverify.facts import Module


def trusted_path(project: Project) -> list[Path]:
    """The search path without anything that is built from files that an agent can edit."""
    return [*_dependencies(project), project.toolchain.prefix / "lib" / "lean"]


def _dependencies(project: Project) -> tuple[Path, ...]:
    return _outside(project.lean_path, (*project.own_lib_dirs, project.toolchain.prefix))


@lru_cache(16)
def _outside(folders: tuple[Path, ...], others: tuple[Path, ...]) -> tuple[Path, ...]:
    return tuple(folder for folder in folders if not any(map(folder.is_relative_to, others)))


def versions(project: Project, modules: Iterable[Module]) -> dict[str, str]:
    """The `build_hashes` of those modules that are a dependency's."""
    return build_hashes(project, map(module_name, modules), _dependencies(project))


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
    digest = hashlib.sha256()
    for module in modules:
        for suffix in (".olean", ".olean.server", ".olean.private", ".ir"):
            for file in module_files(project.own_lib_dirs, module, suffix):
                digest.update(file.read_bytes())
    return digest.hexdigest()


@lru_cache(1024)
def _build_hash(trace: str, _version: object) -> str | None:
    try:
        return str(orjson.loads(Path(trace).read_bytes())["depHash"])
    except (OSError, orjson.JSONDecodeError, KeyError, TypeError):
        return None
