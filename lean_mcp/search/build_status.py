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

import anyio
import orjson

from lean_mcp.project.header import module_files, module_name
from lean_mcp.project.project import Project
from lean_mcp.search.modules import canonical, module_of

_MAX_UNBUILT = 40
_LARGE_PROJECT = 500  # files
_KEEP_LARGE_SECONDS = 10


@dataclass(frozen=True)
class BuildStatus:
    libraries: tuple[str, ...]  # the built root modules of dependencies
    built: tuple[str, ...]  # importing these imports every own module that is up to date
    unbuilt: tuple[Path, ...]  # the other own files, the last edited first
    version: int  # changes when an own module is built
    large: bool  # reading it takes too long to repeat in every call

    @property
    def mostly_built(self) -> bool:
        """Whether unbuilt files are worth elaborating, which also builds their imports."""
        return len(self.unbuilt) <= _MAX_UNBUILT


class RecentBuildStatus:
    """A small project's is read each time. A large one's is read in a thread, and kept a while."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._last: BuildStatus | None = None
        self._keep_until = 0.0
        self._reading = anyio.Lock()

    async def get(self) -> BuildStatus:
        if self._last and not self._last.large:
            self._last = read_build_status(self._project)
            return self._last
        async with self._reading:
            if not (self._last and self._last.large and time.monotonic() < self._keep_until):
                self._last = await anyio.to_thread.run_sync(read_build_status, self._project)
                self._keep_until = time.monotonic() + _KEEP_LARGE_SECONDS
            return self._last


def read_build_status(project: Project) -> BuildStatus:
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
    unbuilt = [path for path, module in modules.items() if module not in ready]
    return BuildStatus(
        tuple(_libraries(project)),
        tuple(sorted(ready - covered)),
        tuple(sorted(unbuilt, key=lambda path: -files[path])),
        hash(tuple(builds)),
        len(files) > _LARGE_PROJECT,
    )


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
