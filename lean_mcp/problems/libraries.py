"""The libraries that the judge trusts: where they are, and whether they are still the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import orjson

from lean_mcp.project.header import module_files, module_name
from lean_mcp.project.project import Project
from safeverify.facts import Module


def trusted_path(project: Project) -> list[Path]:
    """The search path without anything that is built from files that an agent can edit."""
    dependencies = [folder for folder in project.lean_path if folder not in project.own_lib_dirs]
    return [*dependencies, project.toolchain.prefix / "lib" / "lean"]


def versions(project: Project, modules: Iterable[Module]) -> dict[str, str]:
    """The Lean commit, and for each module of a dependency a hash of all that it is built from."""
    found = {"Lean": project.toolchain.githash or project.toolchain.version}
    dependencies = [
        d for d in trusted_path(project) if not d.is_relative_to(project.toolchain.prefix)
    ]
    for name in map(module_name, modules):
        if olean := next(module_files(dependencies, name, ".olean"), None):
            found[f"import {name}"] = _build_hash(olean) or repr(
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


def _build_hash(olean: Path) -> str | None:
    try:
        return str(orjson.loads(olean.with_suffix(".trace").read_bytes())["depHash"])
    except (OSError, orjson.JSONDecodeError, KeyError, TypeError):
        return None
