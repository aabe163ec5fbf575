"""What a project can import without a long build, judged from its files alone.

This only chooses where to look. Lake still decides what is stale, and Lean confirms every hit.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import orjson

from lean_mcp.project.header import module_files, module_name, name_parts
from lean_mcp.project.project import Project

_MAX_LOOSE = 40
_LARGE_PROJECT = 500  # files
_LARGE_PROJECT_SECONDS = 10


@dataclass(frozen=True)
class Survey:
    libraries: tuple[str, ...]  # the built root modules of dependencies
    built: tuple[str, ...]  # importing these imports every own module that is up to date
    loose: tuple[Path, ...]  # the other own files, the last edited first
    version: int  # changes when an own module is built
    keep_until: float  # on the monotonic clock: walking a large project takes too long to repeat

    @property
    def mostly_built(self) -> bool:
        """Whether loose files are worth elaborating, which also builds their imports."""
        return len(self.loose) <= _MAX_LOOSE


def survey(project: Project) -> Survey:
    files = dict(_own_files(project.root))
    imports: dict[str, tuple[str, ...]] = {}
    builds = []
    modules = {path: module_of(project, path) for path in files}
    for path, module in modules.items():
        # Lake rewrites the .ilean at every build, even when it can keep the .olean.
        for ilean in module_files(project.own_lib_dirs, module or "", ".ilean"):
            built = ilean.stat().st_mtime_ns
            builds.append(built)
            if module and built >= files[path]:
                imports[module] = _direct_imports(ilean, built)
    ready = _with_ready_imports(imports, set(modules.values()))
    covered = {name for module in ready for name in imports[module]}
    loose = [path for path, module in modules.items() if module not in ready]
    return Survey(
        tuple(_libraries(project)),
        tuple(sorted(ready - covered)),
        tuple(sorted(loose, key=lambda path: -files[path])),
        hash(tuple(builds)),
        time.monotonic() + (_LARGE_PROJECT_SECONDS if len(files) > _LARGE_PROJECT else 0),
    )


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


def _own_files(folder: Path) -> Iterator[tuple[Path, int]]:
    try:
        entries = list(os.scandir(folder))
        if any(entry.name == "pyvenv.cfg" for entry in entries):
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("lakefile.lean", "node_modules"):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _own_files(folder / entry.name)
            elif entry.name.endswith(".lean") and entry.is_file(follow_symlinks=False):
                yield folder / entry.name, entry.stat().st_mtime_ns
    except (FileNotFoundError, PermissionError):
        return


@lru_cache(maxsize=1 << 15)
def _direct_imports(ilean: Path, _modified: int) -> tuple[str, ...]:
    try:
        listed = orjson.loads(ilean.read_bytes()).get("directImports", [])
    except (OSError, orjson.JSONDecodeError):  # Lake is writing it now.
        return ()
    return tuple(canonical(entry[0]) for entry in listed)


def _with_ready_imports(imports: dict[str, tuple[str, ...]], own: set[str | None]) -> set[str]:
    """The modules in `imports` that reach no own module outside it."""
    ready: set[str] = set()
    try:
        order = list(TopologicalSorter(imports).static_order())
    except CycleError:  # Left by builds of different versions of the sources.
        return ready
    for module in order:
        if module in imports and all(name in ready or name not in own for name in imports[module]):
            ready.add(module)
    return ready


def _libraries(project: Project) -> Iterator[str]:
    for folder in project.lean_path:
        if folder not in project.own_lib_dirs and folder != project.toolchain.lib_dir:
            for olean in sorted(folder.glob("*.olean")):
                # A package's executables are modules too, but they all declare `main`.
                if olean.stem != "Main":
                    yield module_name((olean.stem,))
