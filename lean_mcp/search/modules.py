"""The names of modules, as searches compare them."""

from pathlib import Path

from lean_mcp.project.header import module_name, name_parts
from lean_mcp.project.project import Project


def toolchain_libraries(project: Project) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("Init", *project.settings.search_toolchain)))


def module_of(project: Project, path: Path) -> str | None:
    """The name that `path` has under the deepest source folder that holds it."""
    file = str(path)
    holders = [f"{folder}/" for folder in project.source_dirs if file.startswith(f"{folder}/")]
    if not holders:
        return None
    return module_name(tuple(file[max(map(len, holders)) :].removesuffix(".lean").split("/")))


def canonical(module: str) -> str:
    """One spelling for a module's name, whether Lean printed it or a path gave it."""
    return module_name(name_parts(module))
